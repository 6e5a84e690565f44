// Presses Tab in real shells, then Enter, and compares the arguments that the program gets.
import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { findProgram } from "../../engine/base/programs.ts";
import { ODD_NAMES } from "../support/odd-names.ts";
import { offering, tool } from "../support/offering.ts";
import { ENTRY, sandbox } from "../support/sandbox.ts";
import { eventually, logged } from "../support/servers.ts";
import { gitRepository } from "../support/workspace.ts";
import { startInTmux } from "./support/tmux.ts";

const program = (name) => findProgram(name, process.env) ?? assert.fail(`These tests need ${name}.`);
const PROMPT = "ready>";
/** What the shells run, at their start and to clear the screen. */
const HELPERS = ["clear", "mkdir", "mv", "uname"];

/** Each writes the files of one way to install the script, and gives the command that starts the shell. */
const SHELLS = {
  bash(box) {
    const rc = box.write("~/.bashrc", `PS1='${PROMPT} '\nset -u\neval "$(autorouter completion bash)"\n`);
    return [program("bash"), "--noprofile", "--rcfile", rc];
  },
  "zsh, sourced"(box) {
    box.write("~/.zshrc", `PS1='${PROMPT} '\neval "$(autorouter completion zsh)"\n`);
    return [program("zsh"), "--no-globalrcs"];
  },
  async "zsh, from fpath"(box) {
    box.write("~/functions/_autorouter", (await box.run(["completion", "zsh"])).stdout);
    box.write("~/.zshrc", `PS1='${PROMPT} '\nfpath=(~/functions $fpath)\nautoload -Uz compinit\ncompinit -u\n`);
    return [program("zsh"), "--no-globalrcs"];
  },
  fish(box) {
    // Without this folder, fish would start to read every manual page.
    box.write("~/.local/share/fish/generated_completions/none", "");
    const lines = [`function fish_prompt; echo -n '${PROMPT} '; end`, "set fish_autosuggestion_enabled 0"];
    box.write("~/.config/fish/config.fish", [...lines, "autorouter completion fish | source"].join("\n"));
    return [program("fish")];
  },
};

async function prepare(t) {
  const box = sandbox(t);
  const log = join(box.dir, "ran.log");
  const note = `require("fs").appendFileSync("${log}", JSON.stringify(process.argv.slice(2)) + "\\n")`;
  const noter = box.write("~/note.cjs", note);
  box.program("autorouter", `[ "$1" = completion ] && exec node "${ENTRY}" "$@"\nexec node "${noter}" "$@"`);
  for (const name of HELPERS) symlinkSync(program(name), join(box.bin, name));
  const query = tool("query", "Runs SQL", { sql: { type: "string" }, "max rows": { type: "integer" } });
  const servers = {
    db: offering(box, [query, "twin one", "twin$two", "it's\n$1 a", "it's\n$1 b"]),
    odd: offering(box, ODD_NAMES),
    large: offering(
      box,
      Array.from({ length: 10_000 }, (_, at) => `tool_${at}_x`),
    ),
  };
  const entries = Object.fromEntries(Object.entries(servers).map(([name, { entry }]) => [name, entry]));
  box.config({ pinTools: "off", servers: { ...entries, resting: { command: "resting", disabled: true } } });
  await box.run(["reindex"]);
  gitRepository(box);
  box.write("my folder/inner/file", "");
  box.write("~/at home/report.html", "");
  return { box, runs: () => logged(log), starts: () => Object.values(servers).map((server) => server.starts()) };
}

async function openShell({ box, runs }, start) {
  const tmux = await startInTmux(box, [...(await start(box)), "-i"], box.env);
  const screen = async () => (await tmux("capture-pane", "-p")).trimEnd();
  const until = (condition) => eventually(condition, 30_000).catch(async () => assert.fail(await screen()));
  const atPrompt = () => until(async () => (await screen()).endsWith(PROMPT));
  const type = (keys) => tmux("send-keys", "-l", "--", keys);
  await atPrompt();
  return {
    screen,
    /** Types a line in which each tab is the key, and gives the arguments with which it runs. */
    async run(keys) {
      const at = runs().length;
      await type(`autorouter ${keys}\r`);
      const args = await until(() => runs()[at]);
      await atPrompt();
      return args;
    },
    /** Types, waits until the screen shows `pattern`, and drops the line. */
    async shows(keys, pattern) {
      await type(`\fautorouter ${keys}`);
      await until(async () => pattern.test(await screen()));
      await type("\x03");
      await atPrompt();
    },
  };
}

describe("Tab", { concurrency: 2 }, () => {
  for (const [name, start] of Object.entries(SHELLS)) {
    test(`completes in ${name}`, async (t) => {
      const world = await prepare(t);
      const shell = await openShell(world, start);
      const tabs = name === "bash" ? "\t\t" : "\t";
      const gives = async (keys, ...args) => assert.deepEqual(await shell.run(keys), args, await shell.screen());

      await t.test("commands, flags and their values", async () => {
        await gives("sec\tmig\t--dr\t", "secret", "migrate", "--dry-run");
        await gives("route acc\tr\t", "route", "account", "remove");
        await gives("adopt --tar\tgem\t--keep db,la\t", "adopt", "--target", "gemini", "--keep", "db,large");
        await gives("list --kind=res\t--server d\t", "list", "--kind=resource", "--server", "db");
        await gives("share la\tp\t", "share", "large", "project");
        await gives("enable \t", "enable", "resting");
        await gives("completion bash >/dev/null; autorouter ena\t\t", "enable", "resting");
        await gives("logs nothing\t", "logs", "nothing");
        await shell.shows(
          `secret ${tabs}`,
          name === "bash" ? /list +migrate +remove +set/ : /migrate .*Move your plain/,
        );
      });

      await t.test("paths", async () => {
        await gives("audit --project my\tin\tx", "audit", "--project", "my folder/inner/x");
        await gives("audit --project=my\tx", "audit", "--project=my folder/x");
        await gives("audit --html ~/at\tr\t", "audit", "--html", world.box.path("~/at home/report.html"));
      });

      await t.test("ids, server first, and a tool's arguments", async () => {
        await gives("call m\td\tq\ts\t1 m\t2", "call", "mcp:db/query", "sql=1", "max rows=2");
        await gives("describe mcp:db/twin\\ \t", "describe", "mcp:db/twin one");
        await gives("allow mcp:la\t\t9999\t", "allow", "mcp:large/tool_9999_x");
      });

      await t.test("names as text, also inside quotes", async () => {
        for (const quote of ["", "'", '"']) {
          for (const odd of ODD_NAMES)
            await gives(`describe ${quote}mcp:odd/${odd.slice(0, 2)}\t`, "describe", `mcp:odd/${odd}`);
          // The first Tab stops inside the quoting of what two names have in common.
          await gives(`describe ${quote}mcp:db/i\tb\t`, "describe", "mcp:db/it's\n$1 b");
          for (const server of ["'$(echo ran >ran)", '"$(echo ran >ran)', "~", "~root", "=node", "#x", "%self"]) {
            world.box.write(".mcp.json", { mcpServers: { [server]: { command: "a" } } });
            if (name === "fish" && server.startsWith("~")) await gives("approve \t", "approve");
            else await gives(`approve ${quote}\t`, "approve", server);
          }
        }
        // A terminal that was sent the escape itself would not show its end.
        await shell.shows(`describe mcp:odd/a${tabs}`, /\[31m/);
        assert.ok(!existsSync(world.box.path("ran")));
      });

      await t.test("nothing from a broken config, and without an error", async () => {
        world.box.config("{ broken");
        await gives("\flogs d\t --js\t", "logs", "d", "--json");
        assert.doesNotMatch(await shell.screen(), /config\.json/);
      });
      assert.deepEqual(world.starts(), [1, 1, 1]);
    });
  }
});
