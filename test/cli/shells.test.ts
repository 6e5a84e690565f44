// Command lines as PowerShell and cmd pass them on, and commands that are printed to be pasted.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { parseArguments } from "../../cli/arguments.ts";
import { offering, offeringAs, tool } from "../support/offering.ts";
import { sandbox } from "../support/sandbox.ts";

const CONFIG = "~/.config/autorouter/config.json";

test("add reads a line without its -- as it does with it", () => {
  for (const line of [
    "add x -- npx -y @scope/server --port 1",
    "add --env A=1 x --global -- B=2 node server.js",
    "add x --project=work -- uvx server",
    "add x --project work --env A=1 -- uvx server",
  ]) {
    const words = line.split(" ");
    const dropped = parseArguments(words.filter((word) => word !== "--"));
    assert.deepEqual(dropped, { ...parseArguments(words), isRestUnmarked: true });
  }
  assert.equal(parseArguments(["add", "x", "npx", "--help"]).command.name, "help");
});

test("add without -- saves a program that is there, by its name or by a path", async (t) => {
  const box = sandbox(t);
  offeringAs(box, "notes-mcp", ["add_note"]);
  for (const [program, command] of [
    ["notes-mcp", "notes-mcp"],
    ["../bin/notes-mcp", `${box.bin}/notes-mcp`],
  ]) {
    const { code, stderr } = await box.run(["add", "notes", "A=1", program, "-q"]);
    assert.equal(code, 0, stderr);
    const { servers } = JSON.parse(readFileSync(box.path(CONFIG), "utf8"));
    assert.deepEqual(servers.notes, { command, args: ["-q"], env: { A: "1" } });
  }
});

test("add without -- refuses a line that has another reading, shows the quoted form, and repeats no word", async (t) => {
  const box = sandbox(t);
  for (const [line, cause] of [
    ["x --env TOKEN s3cret", /no program on PATH/],
    ["x --url http://127.0.0.1:9/mcp node", /Unexpected argument\./],
    ["x --command node node", /Unexpected argument\./],
    ["x node --env=A=s3cret", /--env may be a flag of "add", or of the command/],
    ["x node -h s3cret", /-h may be a flag/],
    ["x --project node s3cret.js", /after --project may be a folder/],
    ["x --project npx -y s3cret", /Unknown flag -y/],
    ["x node s3cret -- more", /Unexpected argument\./],
  ]) {
    const { code, stderr } = await box.run(["add", ...line.split(" ")]);
    assert.deepEqual([code, existsSync(box.path(CONFIG))], [1, false], line);
    assert.match(stderr, cause);
    assert.match(stderr, /'--'/);
    assert.doesNotMatch(stderr, /s3cret/);
  }
});

test("JSON whose quotes cmd or PowerShell 5.1 has removed is refused with that cause", async (t) => {
  const box = sandbox(t);
  const query = tool("query", "Runs SQL", { where: { type: "object" }, columns: { type: "array" } });
  box.config({ servers: { db: offering(box, [query]).entry } });
  for (const args of [
    ["call", "mcp:db/query", "--args", "{key: s3cret}"],
    ["call", "mcp:db/query", "--args", "'{key:", "s3cret}'"],
    ["call", "mcp:db/query", "where={key:s3cret}"],
    ["call", "mcp:db/query", "columns=[s3cret,b]"],
    ["add", "--json", "'{", "mcpServers:", "{a:", "{command:", "s3cret}}}'"],
    ["add", "--json", "a: {command: s3cret}"],
    ["add", "db", "--env", "TOKEN={keychain: s3cret}"],
  ]) {
    const { code, stderr } = await box.run(args);
    assert.equal(code, 1);
    assert.match(stderr, /lacks its double quotes\. cmd and PowerShell 5\.1 remove them\.\n {2}In cmd write/);
    assert.doesNotMatch(stderr, /s3cret/);
  }
  assert.equal((await box.run(["call", "mcp:db/query", "--args", "{ }", "columns=[true]"])).code, 0);
});

test("a list that PowerShell has joined with spaces moves nothing", async (t) => {
  const box = sandbox(t);
  const { entry } = offering(box, ["a"]);
  box.write("~/.claude.json", { mcpServers: { notes: entry, calendar: entry } });
  const { code, stderr } = await box.run(["adopt", "--target", "claude", "--keep", "notes calendar"]);
  assert.deepEqual([code, existsSync(box.path(CONFIG))], [1, false]);
  assert.match(stderr, /Quote a list: --keep 'notes,calendar'/);
});

test("status prints a long command on one line", async (t) => {
  const box = sandbox(t);
  const name = "a server whose name is so long that its command is wider than the terminal";
  box.write(".mcp.json", { mcpServers: { [name]: { command: "a" } } });
  const { stdout } = await box.run(["status"]);
  assert.ok(stdout.split("\n").includes(`    autorouter approve '${name}'`), stdout);
});
