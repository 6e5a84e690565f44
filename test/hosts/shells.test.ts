// Types the README's commands, and remedies that the product has printed, into real shells.
import "./support/isolation.ts";
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import fc from "fast-check";
import { formsOf, quoteArgument, quoteCommand } from "../../engine/base/shell-quoting.ts";
import { shellWord } from "../../engine/base/text.ts";
import { codeSpansOf, examplesOf } from "../docs/pages.ts";
import { offering, offeringAs } from "../support/offering.ts";
import { ENTRY, ROOT, sandbox } from "../support/sandbox.ts";
import { logged } from "../support/servers.ts";
import { awkwardWords, KNOWN_WORDS } from "../support/shell-words.ts";
import { gitRepository } from "../support/workspace.ts";
import { installAs, runIn } from "./support/shells.ts";

const SHELLS = ["bash", "zsh", "fish", "PowerShell"];
const CONFIG = "~/.config/autorouter/config.json";

/** PowerShell reaches the router through npm's `.ps1` shim, as it does on Windows. */
async function withRouter(t, shell, options) {
  const box = sandbox(t, options);
  await installAs(box, "autorouter", ENTRY, { isShim: shell.startsWith("PowerShell") });
  return box;
}

async function assertAllSucceed(box, shell, lines) {
  const results = await runIn(box, shell, lines);
  for (const [at, { output, status }] of results.entries()) assert.equal(status, 0, `${lines[at]}\n${output}`);
  return results.map(({ output }) => output);
}

describe("the README's commands work as typed", { concurrency: 2 }, () => {
  const blocks = examplesOf("README.md").flatMap(({ language, text }) =>
    text.split("\n").flatMap((line) => (language === "sh" ? line : (/^\$ (.*)/.exec(line)?.[1] ?? [])) || []),
  );
  const spans = codeSpansOf("README.md").filter((span) => /^(autorouter|npm)( |$)/.test(span));
  // Without a terminal, "autorouter" alone is a server. It ends with its input.
  const lines = [...blocks, ...spans];

  for (const shell of SHELLS) {
    test(`in ${shell}`, async (t) => {
      const box = await withRouter(t, shell);
      // This `npm` only shows what it is given. test/install runs the real one with those arguments.
      box.program("npm", `printf '%s\\n' npm "$@"`);
      box.program("npx", `[ "$1" = -y ] && exec node "${ROOT}/node_modules/$2/dist/index.js"`);
      offeringAs(box, "notes-mcp", ["add_note"]);
      box.write("~/.claude.json", { mcpServers: { notes: { command: "notes-mcp" } } });

      const results = await runIn(box, shell, lines);
      const outputOf = (start) => results[lines.findIndex((line) => line.startsWith(start))].output;
      // There is no terminal here, so `adopt` stops where it would ask.
      const failed = lines.filter((_, at) => results[at].status !== 0);
      assert.deepEqual(failed, ["autorouter adopt"], failed.map(outputOf).join("\n"));
      for (const line of lines.filter((it) => it.startsWith("npm ")))
        assert.deepEqual(outputOf(line).trim().split("\n"), line.split(" "));
      assert.match(outputOf("autorouter adopt"), /move +server notes.*nobody could be asked/s);
      assert.match(outputOf("autorouter add"), /everything offers \d+ capabilities/);
      assert.match(outputOf("autorouter search"), /^1\. mcp:everything\/get-sum/);
      assert.match(outputOf("autorouter call"), /The sum of 19 and 23 is 42\./);
    });
  }
});

describe("printed remedies do what they say", { concurrency: 2 }, () => {
  const DISABLED = ["-dash.ed", "Bob’s & Zoë's"];
  const WAITING = ["@team,ops", "x'$(echo ran >ran)\"`echo ran >ran`!!"];
  const FOLDER = "Zoë's R&D (100%) $work, old";

  for (const shell of SHELLS) {
    test(`in ${shell}`, async (t) => {
      const box = await withRouter(t, shell, { project: FOLDER });
      gitRepository(box);
      const entries = (names) => Object.fromEntries(names.map((name) => [name, offering(box, ["a"]).entry]));
      const printed = async (args, start) => {
        const { stdout, stderr } = await box.run(args);
        const commands = (stdout + stderr).match(new RegExp(`autorouter ${start} .*`, "g"));
        return commands ?? assert.fail(`No "${start}" in:\n${stdout}${stderr}`);
      };
      box.config({ servers: entries([...DISABLED, "-shared"]) });
      box.write(".mcp.json", { mcpServers: entries(WAITING) });
      const remedies = await printed(["status"], "approve");
      remedies.push(...(await printed(["share", "--", "-shared"], "share")));
      for (const name of DISABLED) remedies.push(...(await printed(["disable", "--project", "--", name], "enable")));
      remedies.push(...(await printed(["add", "crm", "--account", "acme", "--", "node", "crm.js"], "route allow")));

      await assertAllSucceed(box, shell, remedies);
      const { servers } = await box.json(["status"]);
      assert.deepEqual(
        Object.fromEntries(servers.map(({ name, state }) => [name, state])),
        Object.fromEntries([...WAITING, ...DISABLED, "-shared", "acme__crm"].map((name) => [name, "stopped"])),
      );
      assert.equal(JSON.parse(readFileSync(box.path(CONFIG), "utf8")).servers["-shared"].share, "off");
      assert.ok(!existsSync(box.path("ran")));
    });
  }

  test("the audit's advice sets a variable in each shell", async (t) => {
    const box = sandbox(t);
    const [[, usual], [, inPowerShell]] = formsOf("export SOME_LIMIT=5000");
    for (const shell of SHELLS) {
      const lines = [shell === "PowerShell" ? inPowerShell : usual, "node -p process.env.SOME_LIMIT"];
      assert.equal((await assertAllSucceed(box, shell, lines))[1], "5000\n");
    }
  });
});

describe("through npm's shim for PowerShell", { concurrency: 2 }, () => {
  test("a command whose -- was dropped is refused if it has two readings, and taken with the quotes that the error shows", async (t) => {
    const box = await withRouter(t, "PowerShell");
    const server = offeringAs(box, "notes-mcp", ["add_note"]);
    const [refused] = await runIn(box, "PowerShell", ["autorouter add notes -- notes-mcp --env A=1"]);
    assert.deepEqual([refused.status, server.starts()], [1, 0]);
    const [, dashes] = /--env may be a flag of "add".*after (\S+),/s.exec(refused.output);
    await assertAllSucceed(box, "PowerShell", [`autorouter add notes ${dashes} notes-mcp --env A=1 ${dashes} last`]);
    const { servers } = JSON.parse(readFileSync(box.path(CONFIG), "utf8"));
    assert.deepEqual(servers.notes, { command: "notes-mcp", args: ["--env", "A=1", "--", "last"] });
  });

  test("JSON that 5.1 has stripped is named as that, and the form in the remedy gets through", async (t) => {
    const box = await withRouter(t, "PowerShell 5.1");
    box.config({ servers: { db: offering(box, ["query"]).entry } });
    const lines = [
      `autorouter call mcp:db/query --args '{"sql": "select 1"}'`,
      `autorouter add --json '{"mcpServers": {"a b": {"command": "a"}}}'`,
    ];
    const results = await runIn(box, "PowerShell 5.1", lines);
    for (const { output } of results) assert.match(output, /lacks its double quotes/);
    const [, json] = /PowerShell 5\.1 ('\S+')/.exec(results[0].output);
    const [output] = await assertAllSucceed(box, "PowerShell 5.1", [`autorouter call mcp:db/query --args ${json}`]);
    assert.match(output, /"arguments":\{"a":1\}/);
  });
});

describe("quoted words", { concurrency: 2 }, () => {
  const { PROPERTY_SEED = 1, PROPERTY_RUNS = 1500 } = process.env;
  const generated = fc.sample(awkwardWords, { seed: Number(PROPERTY_SEED), numRuns: Number(PROPERTY_RUNS) });
  // PowerShell never passes on `--%`, however it is quoted.
  const words = [...KNOWN_WORDS, ...generated].filter((word) => word !== "--%");
  const WORDS_PER_LINE = 100;
  const NEXT = "NEXT";

  /** For each word, the arguments that a program gets in its place. */
  async function arrivals(t, shell, platform, some, options) {
    const box = sandbox(t);
    const log = join(box.dir, "arguments.log");
    const source = `require("fs").appendFileSync("${log}", JSON.stringify(process.argv.slice(2)) + "\\n")`;
    const script = box.write(join(box.dir, "note.cjs"), `#!/usr/bin/env node\n${source}`);
    if (options) await installAs(box, "note", script, options);
    else box.program("note", `exec node "${script}" "$@"`);
    const lines = [];
    for (let at = 0; at < some.length; at += WORDS_PER_LINE) {
      const marked = some.slice(at, at + WORDS_PER_LINE).flatMap((word) => [word, NEXT]);
      lines.push(`note ${quoteCommand(marked, platform)}`);
    }
    // Windows expands no `*`. Elsewhere the shim does, so its folder has nothing to match.
    const cwd = join(box.dir, "cwd");
    mkdirSync(cwd);
    if (!options) box.write(join(cwd, "a"), "");
    for (const { output, status } of await runIn(box, shell, lines, cwd)) assert.deepEqual([output, status], ["", 0]);
    assert.ok(!existsSync(join(cwd, "ran")));
    const groups = [[]];
    for (const argument of logged(log).flat()) argument === NEXT ? groups.push([]) : groups.at(-1).push(argument);
    assert.equal(groups.length - 1, some.length);
    return some.map((word, at) => ({ word, typed: quoteArgument(word, platform), got: groups[at] }));
  }

  const changed = (all) => all.filter(({ word, got }) => got.length !== 1 || got[0] !== word);

  for (const shell of ["sh", "bash", "zsh", "fish"]) {
    test(`arrive unchanged in ${shell}`, async (t) => {
      assert.deepEqual(changed(await arrivals(t, shell, "linux", words)), []);
    });
  }

  test("arrive unchanged in PowerShell on Linux, but for the two kinds that docs/cli.md names, which stay text", async (t) => {
    const hasNoCommonForm = (word) =>
      /\\(\\|$)/.test(word) || (/^[^\p{L}\d_/]/u.test(word) && /['‘’‚‛]/.test(word) && /["“”„$`!]/.test(word));
    const others = changed(await arrivals(t, "PowerShell", "linux", words));
    const plain = (text) => text.replace(/\\+/g, "\\");
    assert.deepEqual(
      others.filter(({ word, got }) => !hasNoCommonForm(word) || plain(got.join("")) !== plain(word)),
      [],
    );
  });

  test("in their Windows form arrive unchanged in PowerShell, through npm's shim", async (t) => {
    // The shim lets PowerShell on Linux expand `~`, and wildcards in a path that exists.
    const some = words.filter((word) => !/^~|^[./\\].*[*?[]/.test(word));
    assert.deepEqual(changed(await arrivals(t, "PowerShell", "win32", some, { isShim: true })), []);
  });

  test("in their Windows form arrive unchanged in Git Bash, unless they have what it reads otherwise", async (t) => {
    const some = words.filter(
      (word) => !/"|\\([\\$]|$)|!\\/.test(word) && !quoteArgument(word, "win32").startsWith("("),
    );
    assert.deepEqual(changed(await arrivals(t, "bash", "win32", some)), []);
  });

  test("in their Windows form run nothing in Git Bash", async (t) => {
    const box = sandbox(t);
    // With `eval`, a line that bash cannot parse does not end the script.
    const lines = words.map((word) => `eval ${shellWord(`: ${quoteCommand([word, "&echo ran >ran&"], "win32")}`)}`);
    for (const { output } of await runIn(box, "bash", lines)) assert.match(output, /^$|syntax error/);
    assert.deepEqual(readdirSync(box.project), []);
  });
});
