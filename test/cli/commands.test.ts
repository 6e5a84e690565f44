import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { describe, test } from "node:test";
import { listedIds, offering, received, tool } from "../support/offering.ts";
import { ENTRY, sandbox } from "../support/sandbox.ts";
import { unruly } from "../support/servers.ts";

const CONFIG = "~/.config/autorouter/config.json";
const savedServers = (box) => JSON.parse(readFileSync(box.path(CONFIG), "utf8")).servers;

describe("the command line", { concurrency: 3 }, () => {
  test("search, describe and list print their reports, as text and as JSON", async (t) => {
    const box = sandbox(t);
    const offered = tool("agent_007", "Finds\na spy \u001b[31m\u009b", { name: { type: "string" } });
    box.config({ servers: { s: offering(box, [offered, "other"]).entry } });
    const { hits, considered } = await box.json(["search", "spy"]);
    const { id, kind, server, description, inputSchema, approxTokens } = hits[0].capability;
    assert.deepEqual([considered, id, kind, server], [2, "mcp:s/agent_007", "tool", "s"]);
    assert.deepEqual([description, inputSchema, approxTokens > 0], [offered.description, offered.inputSchema, true]);
    const [raw] = await box.json(["search", "--raw", "007"]);
    assert.deepEqual([raw.id, raw.score > 0, raw.lexical], [id, true, raw.score]);
    assert.deepEqual((await box.json(["describe", id])).capability, hits[0].capability);
    for (const args of [["search", "spy"], ["describe", id], ["list"], ["list", "--json"]]) {
      const { stdout } = await box.run(args);
      assert.ok(stdout.includes(id) && !/[^\P{Cc}\n]/u.test(stdout), args.join(" "));
    }
    assert.deepEqual(await box.run(["search", "zzzz"]), {
      code: 0,
      stdout: "No match among 2 capabilities.\n",
      stderr: "",
    });
    assert.deepEqual(await listedIds(box, ["--kind=skill"]), []);
    assert.equal((await box.run(["describe", "mcp:s/nope"])).code, 1);
  });

  test("a long list is one JSON array, and its reader may leave at any point", async (t) => {
    const box = sandbox(t);
    const names = Array.from({ length: 1500 }, (_, n) => `t${1000 + n}`);
    box.config({ servers: { s: offering(box, names).entry } });
    await box.run(["reindex"]);
    assert.deepEqual(
      await listedIds(box),
      names.map((name) => `mcp:s/${name}`),
    );
    const child = box.spawn(["list", "--json"]);
    child.stdout.once("data", () => child.stdout.destroy());
    assert.deepEqual(await once(child, "close"), [0, null]);
  });

  test("call types key=value by the schema", async (t) => {
    const box = sandbox(t);
    const properties = {
      zip: { type: "string" },
      n: { $ref: "#/$defs/n" },
      on: { anyOf: [{ type: "boolean" }] },
      tags: { type: "array" },
    };
    const server = offering(box, [tool("put", "Puts", properties, { $defs: { n: { type: "integer" } } })]);
    box.config({ servers: { s: server.entry } });
    const args = ["zip=007", "n=7", "on=false", 'tags=["a=b"]', "free=1.5", "--args", '{"n": 1, "kept": null}'];
    const { source, content, isError } = await box.json(["call", "mcp:s/put", ...args]);
    assert.deepEqual([source, isError], ["s/put", false]);
    assert.deepEqual(received(content[0].text), { zip: "007", n: 7, on: false, tags: ["a=b"], free: 1.5, kept: null });
    assert.match(
      (await box.run(["call", "mcp:s/put", "n=9007199254740993"])).stdout,
      /^\[s\/put\]\n.*"n":9007199254740993/,
    );
    assert.equal((await box.run(["call", "mcp:s/put", "n=1.5"])).stderr, 'autorouter: n takes integer, not "1.5".\n');
    assert.equal(server.calls().length, 2);
  });

  test("call warns of a name that the schema lacks, and types one that it leaves open", async (t) => {
    const box = sandbox(t);
    const labels = tool("label", "Labels", { path: {} }, { additionalProperties: { type: "string" } });
    box.config({ servers: { s: offering(box, [tool("put", "Puts", { path: {} }), labels]).entry } });
    const slip = await box.run(["call", "mcp:s/put", "pth=a"]);
    assert.match(slip.stderr, /no argument "pth".*\n {2}Did you mean path\?\n$/);
    const open = await box.run(["call", "mcp:s/label", "build=5"]);
    assert.deepEqual([received(slip.stdout), received(open.stdout), open.stderr], [{ pth: "a" }, { build: "5" }, ""]);
  });

  test("call exits 1 on a tool's error and on a guard, and --yes confirms", async (t) => {
    const box = sandbox(t);
    box.config({ servers: { u: unruly(box).entry }, confirm: ["echo"], ask: ["counter"] });
    const codeOf = async (...args) => (await box.run(["call", ...args])).code;
    assert.equal(await codeOf("mcp:u/tool_error"), 1);
    assert.deepEqual([await codeOf("mcp:u/echo", "text=a"), await codeOf("mcp:u/echo", "text=a", "--yes")], [1, 0]);
    assert.equal(await codeOf("mcp:u/counter", "--yes"), 1);
  });

  test("add saves to the user's config at 0600, never the repository's, and remove undoes it", async (t) => {
    const box = sandbox(t);
    const { command, args } = offering(box, ["read"]).entry;
    const repository = box.write("autorouter.json", "{}");
    const added = await box.run(["add", "s", "--", command, ...args, "--help", "007", "./data"]);
    assert.deepEqual([added.code, added.stdout.split("\n")[1]], [0, "s offers 1 capability."]);
    assert.deepEqual(savedServers(box).s, { command, args: [...args, "--help", "007", box.path("data")] });
    assert.deepEqual([statSync(box.path(CONFIG)).mode & 0o777, readFileSync(repository, "utf8")], [0o600, "{}"]);
    assert.deepEqual([(await box.json(["rm", "s"])).removed, (await box.json(["remove", "s"])).removed], [true, false]);
    assert.deepEqual(savedServers(box), {});
  });

  test("add checks the server that it saved, whatever name that has here", async (t) => {
    const box = sandbox(t);
    const { entry } = offering(box, ["read"]);
    box.config({ servers: { s: entry }, projects: { [box.project]: { servers: { own: entry } } } });
    const { stdout, stderr, code } = await box.run([
      "add",
      "--json",
      JSON.stringify({ twin: entry, own: { command: "x" } }),
    ]);
    assert.deepEqual([code, stdout.split("\n")[2]], [1, "twin goes by the name s, and offers 1 capability."]);
    assert.match(stderr, /cannot use own \(failed\)/);
  });

  test("add keeps a server that does not answer, and exits 1", async (t) => {
    const box = sandbox(t);
    const snippet = '{"mcpServers": {"a": {"command": "nowhere"}, "b": {"command": "absent"},}}';
    const { code, stderr } = await box.run(["add", "--json", snippet]);
    assert.deepEqual([code, stderr.match(/Saved, but cannot use/g).length], [1, 2]);
    await box.run(["add", "a", "--json", '{"command": "other"}']);
    await box.run(["add", "c", "--command", "'my server' --flag=\"a b\""]);
    assert.deepEqual(savedServers(box), {
      a: { command: "other" },
      b: { command: "absent" },
      c: { command: "my server", args: ["--flag=a b"] },
    });
  });

  test("add takes variables before a command, and a snippet from stdin, and says what it will not use", async (t) => {
    const box = sandbox(t);
    const server = offering(box, ["read"]);
    await box.run(["add", "s", "--", "KEY=a=b", server.entry.command, ...server.entry.args, "X=1"]);
    assert.deepEqual([server.events("start")[0].env.KEY, savedServers(box).s.args.at(-1)], ["a=b", "X=1"]);
    const input = JSON.stringify({ off: { command: "x", disabled: true, excludeTools: ["rm"] } });
    const { code, stderr } = await box.run(["add", "--json", "-"], { input: `\ufeff${input}\r\n` });
    assert.equal(code, 0);
    assert.match(stderr, /entry of off turns it off.*\n.*servers\.off\.excludeTools: unknown key, ignored/);
  });

  for (const [args, cause] of [
    [["serch", "x"], /Unknown command "serch"\.\n {2}Did you mean "autorouter search"\?/],
    [["list", "--jsn"], /Unknown flag --jsn\.\n {2}Did you mean --json\?/],
    [["approve", "--project", "--json"], /--project needs a value/],
    [["search", "x", "--json=false"], /--json takes no value/],
    [["search", "x", "--limit", "0"], /--limit takes a whole number/],
    [["search", "x", "--limit=1", "--limit=2"], /--limit is given twice/],
    [["list", "--kind", "tools"], /--kind takes one of tool, /],
    [["search"], /needs <words\.\.\.>/],
    [["describe", "a", "b"], /Unexpected argument "b"/],
    [["call", "mcp:a/b", "--args", "{"], /--args is not JSON/],
    [["call", "mcp:a/b", '{"q": "a=b"}'], /Put --args before JSON/],
    [["--json", "list"], /Expected a command before "--json"/],
    [["add", "x", "npx", "-y", "server"], /no program on PATH\.\n.*put '--' before it/],
    [["add", "x", "--", "KEY=1"], /no program/],
    [["add", "x"], /Give one of/],
    [["add", "x", "--url", "ftp://host"], /url is not http/],
    [["add", "a/b", "--", "run"], /cannot be empty, or hold a slash/],
    [["add", "x", "--", "npx", "-y", "autorouter-mcp"], /it is the router itself/],
    [["add", "--json", '{"command": "x"}'], /names no server/],
  ]) {
    test(`"${args.join(" ")}" is refused in a line or two, and writes nothing`, async (t) => {
      const box = sandbox(t);
      const { code, stdout, stderr } = await box.run(args);
      assert.deepEqual([code, stdout, existsSync(box.path(CONFIG))], [1, "", false]);
      assert.match(stderr, cause);
      assert.match(stderr, /^autorouter: .*\n( {2}.*\n)?$/);
    });
  }

  test("a broken config stops serve before it speaks", async (t) => {
    const box = sandbox(t);
    const path = box.config("{\n  exclude: []\n}");
    const { code, stdout, stderr } = await box.run([]);
    assert.deepEqual([code, stdout, stderr.startsWith(`autorouter: ${path}:2:3: `)], [1, "", true]);
  });

  test("version prints, and help shows a command's flags and what can follow its name", async (t) => {
    const box = sandbox(t);
    assert.equal((await box.run(["-v"])).stdout, `autorouter ${(await box.json(["version"])).version}\n`);
    for (const [args, shown] of [
      [["-h"], /search {2,}Find tools[\s\S]*version/],
      [["help", "search"], /autorouter search <words\.\.\.>[\s\S]*--limit/],
      [["bench", "--help"], /bench speed[\s\S]*--days/],
      [["route", "add", "--help"], /route allow PATH ACCOUNT/],
      [["embeddings", "--help"], /--model/],
    ]) {
      assert.match((await box.launch(args)).stdout, shown);
    }
  });

  test("a closed stdout or stderr is no error, and a server goes on without its log", async (t) => {
    const box = sandbox(t);
    box.config({ somethingToWarnOf: true });
    const [list, server] = [box.spawn(["list"]), box.spawn(["serve"])];
    for (const pipe of [list.stdout, list.stderr, server.stderr]) pipe.destroy();
    server.stdin.write('{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
    server.stdout.once("data", () => server.stdin.end());
    const codes = await Promise.all([list, server].map(async (child) => (await once(child, "close"))[0]));
    assert.deepEqual(codes, [0, 0]);
  });

  test("a working folder that was removed is named as the cause", (t) => {
    const box = sandbox(t);
    const script = `require("fs").rmdirSync(process.cwd());
      require("child_process").spawnSync("node", [${JSON.stringify(ENTRY)}, "list"], { stdio: "inherit" })`;
    mkdirSync(box.path("gone"));
    const { stderr } = spawnSync("node", ["-e", script], { cwd: box.path("gone"), env: box.env, encoding: "utf8" });
    assert.match(stderr, /^autorouter: The working folder is gone\./);
  });

  test("AUTOROUTER_HOME moves every path", async (t) => {
    const box = sandbox(t);
    box.write("~/.cursor/mcp.json", { mcpServers: { left: offering(box, ["a"]).entry } });
    box.write("~/móved/.cursor/mcp.json", { mcpServers: { moved: offering(box, ["b"]).entry } });
    assert.deepEqual(await listedIds(box, [], { env: { AUTOROUTER_HOME: box.path("~/móved") } }), ["mcp:moved/b"]);
    assert.deepEqual(
      [existsSync(box.path("~/.cache")), existsSync(box.path("~/móved/.cache/autorouter"))],
      [false, true],
    );
  });
});
