import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { describe, test } from "node:test";
import fc from "fast-check";
import { flagsOf } from "../../cli/command.ts";
import { COMMANDS } from "../../cli/command-table.ts";
import { bash } from "../../cli/completion/bash.ts";
import { offerFor } from "../../cli/completion/candidates.ts";
import { readLine } from "../../cli/completion/shell-words.ts";
import { tree } from "../adopt/support.ts";
import { ODD_NAMES } from "../support/odd-names.ts";
import { offering, tool } from "../support/offering.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";
import { gitRepository } from "../support/workspace.ts";

/** The words that are offered at the end of a line, or which paths. */
function offered(box, line, commands = COMMANDS) {
  const offer = offerFor(commands, box.machine, readLine(`autorouter ${line}`));
  return offer.paths ?? offer.map(({ word }) => word).sort();
}

function assertOffers(box, expected) {
  for (const [line, words] of Object.entries(expected)) assert.deepEqual(offered(box, line), words, line);
}

async function withServers(t, tools, settings) {
  const box = sandbox(t);
  const entries = Object.entries(tools).map(([name, its]) => [name, offering(box, its).entry]);
  box.config({ servers: Object.fromEntries(entries), ...settings });
  await box.run(["reindex"]);
  return box;
}

describe("completion", { concurrency: 3 }, () => {
  test("offers every command and flag of the table", (t) => {
    const box = sandbox(t);
    for (const command of COMMANDS) {
      const words = command.name.split(" ");
      for (const [at, word] of words.entries())
        assert.ok(offered(box, [...words.slice(0, at), ""].join(" ")).includes(word), command.name);
      const flags = [...flagsOf(command).map(({ name }) => `--${name}`), "--help"];
      assert.deepEqual(offered(box, `${command.name} -`), flags.sort());
    }
  });

  test("follows the place in the line", (t) => {
    assertOffers(sandbox(t), {
      "-": ["--help", "--version"],
      "bench ": ["compaction", "retrieval", "speed"],
      "help secret m": ["migrate"],
      "status ": ["--help", "--json", "--watch"],
      "status --watch --": ["--help", "--json"],
      "add x --env A=1 --url u --e": ["--env"],
      "add x --url u --u": [],
      "rm --g": ["--global"],
      "init --target c": ["claude", "claude-desktop", "codex", "copilot", "cursor"],
      "uninstall --move-to=v": ["--move-to=vscode"],
      "bench --harness ": ["claude", "codex"],
      "adopt --skill-mode o": ["off"],
      "search a b --kind p": ["prompt"],
      "search --limit ": [],
      "search -- -": [],
      "share --json db ": ["off", "project", "user"],
      "completion ": ["bash", "fish", "zsh"],
      "adopt --project ": "folders",
      "adopt --project --dr": ["--dry-run"],
      "audit --html ": "files",
      "export > ": "files",
      "add x -- ./": "files",
      "route a": ["account", "add", "allow", "auth"],
      "route allow ": "folders",
    });
  });

  test("needs nothing more for a new command", async (t) => {
    const box = await withServers(t, { db: ["query"] });
    const commands = [{ name: "poke", words: "<name> <id> [soft|hard]", flags: { "in DIR": "Where" } }];
    const lines = ["p", "poke ", "poke db ", "poke db x h", "poke --in "];
    assert.deepEqual(
      lines.map((line) => offered(box, line, commands)),
      [["poke"], ["db"], ["mcp:db/query"], ["hard"], "folders"],
    );
  });

  test("offers the servers, accounts and secrets that each command can take", async (t) => {
    const box = sandbox(t);
    gitRepository(box);
    const servers = {
      db: { command: "db", env: { KEY: { keychain: "db-key" } } },
      web: { url: "https://web.example/mcp" },
      resting: { command: "resting", disabled: true },
    };
    box.config({ servers, allow: ["db/read_*"] });
    const names = ["lint", "docs", "--yes"];
    box.write(".mcp.json", { mcpServers: Object.fromEntries(names.map((name) => [name, { command: name }])) });
    await box.run(["approve", "docs", "--yes"]);
    await box.run(["route", "add", "acme", "crm", "https://crm.example/mcp"]);
    assertOffers(box, {
      "logs ": ["db", "docs", "lint", "resting", "web"],
      "enable ": ["resting"],
      "login ": ["web"],
      "approve ": ["lint"],
      "approve lint ": [],
      "approve -- -": ["--yes"],
      "approve --revoke ": ["docs"],
      "add ": [],
      "adopt --keep db,w": ["db,web"],
      "adopt --keep=db,w": ["--keep=db,web"],
      "add x --account ": ["acme"],
      "route remove acme ": ["crm"],
      "secret remove ": ["db-key"],
      "allow --remove ": ["db/read_*"],
    });
  });

  test("offers ids and their keys, but none that is excluded", async (t) => {
    const query = tool("query", "Runs SQL", { sql: {}, limit: {}, "--yes": {}, "a=b": {} });
    const box = await withServers(t, { db: [query, "drop", "*"] }, { exclude: ["db/drop", "skill:hidden"] });
    for (const name of ["notes", "hidden"]) box.write(`~/.claude/skills/${name}/SKILL.md`, "Do it.");
    assertOffers(box, {
      "describe ": ["mcp:db/*", "mcp:db/query", "skill:notes"],
      "allow ": ["mcp:db/query"],
      "call mcp:db/query ": ["limit=", "sql="],
      "call --yes 'mcp:db/query' sql=1 ": ["limit="],
      "call mcp:db/drop ": [],
      "call skill:notes ": ["arguments="],
      "adopt --keep-skill n": ["notes"],
    });
  });

  test("offers the server first when there are many ids", async (t) => {
    const many = Array.from({ length: 50 }, (_, at) => `tool_${at}`);
    const box = await withServers(t, { large: many, small: ["one"] });
    assertOffers(box, { "call ": ["mcp:large/", "mcp:small/"], "call mcp:s": ["mcp:small/one"] });
    assert.equal(offered(box, "call mcp:l").length, 50);
  });

  test("offers the servers and kinds of a large catalog, and then its ids", async (t) => {
    const many = Array.from({ length: 700 }, (_, at) =>
      tool(`t${at}`, "Does", { a: { description: "x".repeat(2000) } }),
    );
    assertOffers(await withServers(t, { large: many, small: ["one"] }), {
      "call ": ["agent:", "command:", "mcp:large/", "mcp:small/", "prompt:", "resource:", "skill:"],
      "allow m": ["mcp:large/", "mcp:small/"],
      "call mcp:s": ["mcp:small/one"],
      "call mcp:large/t699": ["mcp:large/t699"],
    });
  });

  test("starts nothing, writes nothing and prints no error", async (t) => {
    const box = sandbox(t);
    const server = offering(box, ["read"]);
    box.program("fetch-key", `: > "${box.path("fetched")}"`);
    box.config({ servers: { s: { ...server.entry, env: { KEY: { command: ["fetch-key"] } } } } });
    const ask = async (line) => {
      const before = tree(box.home);
      const input = `autorouter ${line}\0${line.split(" ").at(-1)}`;
      const { code, stdout, stderr } = await box.run(["completion", "bash", "--candidates"], { input });
      assert.deepEqual([code, stderr, tree(box.home)], [0, "", before], line);
      return stdout.trim();
    };
    assert.deepEqual([await ask("logs "), await ask("call m"), await ask("call mcp:s/read ")], ["s", "", ""]);
    assert.deepEqual([server.starts(), existsSync(box.path("fetched"))], [0, false]);
    box.config("{ broken");
    const lines = ["logs ", "nonsense ", "audit --html missing/", "sta"];
    for (const line of lines) assert.equal(await ask(line), line === "sta" ? "status" : "");
  });

  test("refuses a shell that it does not know", async (t) => {
    const { code, stdout, stderr } = await sandbox(t).run(["completion", "constructor"]);
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /takes bash, zsh or fish/);
  });
});

test("a line is read as its shell would, without expanding anything", () => {
  const words = (line, options) => Object.values(readLine(line, options)).flat();
  assert.deepEqual(words(String.raw`a\ b "c\"\d" '' $(x) $'\x41\n\033' 'e\f`), [
    "a b",
    'c"\\d',
    "",
    "$(x)",
    "A\n\x1b",
    "e\\f",
    "'",
  ]);
  assert.deepEqual(words("a \\\n b\\"), ["a", "b", ""]);
  assert.deepEqual(words(String.raw`'a\'b' c\nd\e "e`, { isFish: true }), ["a'b", "c\nd\x1b", "e", '"']);
});

test("what bash is given to insert is one printable line, which reads back as the name", () => {
  const names = fc.oneof(fc.constantFrom(...ODD_NAMES), fc.string({ unit: "binary" }), fc.string());
  return check(
    fc.property(names, fc.constantFrom("", "'", '"', "$'"), (name, quote) => {
      const [word, typed] = [`id:x${name}`, `autorouter call ${quote}id:x`];
      const tail = quote ? "id:x" : "x";
      const inserted = bash.answer(`${typed}\0${tail}`, () => [{ word }]);
      assert.doesNotMatch(inserted, /\p{Cc}/u);
      assert.deepEqual(readLine(`${typed.slice(0, -tail.length)}${inserted} `).before, ["autorouter", "call", word]);
    }),
  );
});
