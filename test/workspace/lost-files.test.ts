import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { isOnAllowList } from "../../engine/workspace/allow-list.ts";
import { LiveWorkspace } from "../../engine/workspace/live-workspace.ts";
import { manualClock } from "../support/clock.ts";
import { listed, tool } from "../support/listed.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { reindex } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";
import { gitRepository, workspaceIn } from "../support/workspace.ts";
import { DAMAGE, mend } from "./damage.ts";

const QUIET = { selector: { mode: "off" }, autoAdopt: false, activation: "off" };
const SETTINGS = "~/.claude/settings.json";
const DENY = { permissions: { deny: ["mcp__db__drop"] } };
const at = (name) => ({ type: "http", url: `https://${name}.example/mcp`, headers: { Authorization: "Key k" } });

/** A session whose every call sees the files as they are. */
async function session(box, options) {
  const clock = manualClock();
  const host = await connectInProcess(box, { clock, ...options });
  return async (id, via = "call_capability") => {
    await clock.advance(60);
    return (await host.tool(via, { id })).text;
  };
}

async function claudeDb(t, settings = DENY) {
  const box = sandbox(t);
  const server = listed(box, [tool("count"), tool("drop")]);
  box.config(QUIET);
  box.write("~/.claude.json", { mcpServers: { db: server.entry } });
  const path = box.write(SETTINGS, settings);
  return { box, server, path };
}

/** Gives each routed name with the first label of its address, or its command. */
function following(box) {
  const live = new LiveWorkspace(box.machine, () => {});
  const names = () => {
    live.use(live.current());
    const target = ({ url, command }) => (url ? new URL(url).host.split(".")[0] : command);
    return Object.fromEntries([...live.last.servers].map(([name, { spec }]) => [name, target(spec)]));
  };
  const gap = (name) => live.current().withheld.find(({ server }) => server === name);
  return { live, names, gap };
}

describe("a file that is lost in mid-session", () => {
  test("keeps its restrictions and is named, until a valid edit lifts them", async (t) => {
    const { box, path } = await claudeDb(t);
    const call = await session(box);
    for (const damage of ["removed", "emptied", "lists as text", "lists as objects", "a link to nothing", "null"]) {
      mend(path, JSON.stringify(DENY));
      assert.match(await call("mcp:db/count"), /ran count/);
      DAMAGE[damage](path);
      const refusal = await call("mcp:db/drop");
      assert.ok(refusal.includes(path) && /new session|[Mm]end/.test(refusal), `${damage}: ${refusal}`);
    }
    mend(path, "{}");
    assert.match(await call("mcp:db/drop"), /ran drop/);
  });

  test("grants nothing, stops no other tool, and lets edits to other files apply", async (t) => {
    const { box, path } = await claudeDb(t, { permissions: { ...DENY.permissions, allow: ["mcp__db"] } });
    const call = await session(box, { name: "claude-code" });
    assert.match(await call("mcp:db/count", "call_allowed"), /ran count/);
    rmSync(path);
    assert.match(await call("mcp:db/count", "call_allowed"), /not allowed to run without a prompt/);
    box.config({ ...QUIET, exclude: ["count"] });
    assert.doesNotMatch(await call("mcp:db/count"), /ran count/);
    box.config(QUIET);
    assert.match(await call("mcp:db/count"), /ran count/);
    assert.doesNotMatch(await call("mcp:db/drop"), /ran drop/);
    assert.match(await (await session(box))("mcp:db/drop"), /ran drop/);
  });

  test("is the last sound version, even if it was broken before it was removed", (t) => {
    const box = sandbox(t);
    const path = box.config({ exclude: ["drop"], import: [] });
    box.write("~/.cursor/mcp.json", { mcpServers: { db: at("cursor") } });
    const { live, names } = following(box);
    box.config('{"exclude": [');
    assert.throws(() => live.current(), /config.json/);
    rmSync(path);
    assert.deepEqual(names(), {});
    assert.deepEqual(live.current().settings.exclude, ["drop"]);
  });

  test("includes TOML that is cut within a line and still parses, but not one that loses its last line", (t) => {
    const box = sandbox(t);
    const head = '[mcp_servers.db]\nurl = "https://a.example/mcp"\n# Never drop\n';
    const path = box.write("~/.codex/config.toml", `${head}disabled_tools = ["drop"]\n`);
    const { live } = following(box);
    const isRuled = () => JSON.stringify(live.current().servers.get("db").policies).includes("drop");
    box.write(path, head.slice(0, -4));
    assert.ok(isRuled());
    box.write(path, head);
    assert.ok(!isRuled());
  });

  test("does not include a table of rules that becomes one action", (t) => {
    const box = sandbox(t);
    const write = (permission) =>
      box.write("~/.config/opencode/opencode.json", { mcp: { db: { ...at("a"), type: "remote" } }, permission });
    write({ db_drop: "deny" });
    const { live } = following(box);
    write("allow");
    assert.deepEqual(live.current().faults(), []);
  });

  test("is not mentioned if only a key that holds no rule has changed its type", (t) => {
    const box = sandbox(t);
    box.write("~/.claude.json", { mcpServers: { db: at("one") }, cache: {} });
    const { live, names } = following(box);
    box.write("~/.claude.json", { mcpServers: { db: at("two"), more: at("more") }, cache: null });
    assert.deepEqual([names(), live.last.faults(), live.last.problems], [{ db: "two", more: "more" }, [], []]);
  });

  test("is named when a key that held an approval changes its type", async (t) => {
    const box = sandbox(t);
    box.write(".cursor/mcp.json", { mcpServers: { cloned: at("cloned") } });
    await box.run(["approve", "cloned"]);
    const call = await session(box);
    const path = box.write("~/.autorouter/trust.json", { version: 1, repositories: [] });
    assert.ok((await call("mcp:cloned/ping")).includes(path));
  });

  test("does not release a held tool, if it is the file of pins", async (t) => {
    const { box, server } = await claudeDb(t, {});
    box.config({ ...QUIET, pinTools: "block" });
    await reindex(box);
    server.offer([tool("drop", "Something else")]);
    await reindex(box);
    const call = await session(box);
    assert.match(await call("mcp:db/drop"), /is held/);
    const folder = box.path("~/.autorouter/pins");
    const path = join(folder, readdirSync(folder)[0]);
    const text = readFileSync(path, "utf8");
    for (const damage of ["emptied", "a list", "a link to nothing", "removed"]) {
      mend(path, text);
      DAMAGE[damage](path);
      assert.match(await call("mcp:db/drop"), /is held/, damage);
    }
  });

  test("keeps a skill from models, though an edit can lift that", async (t) => {
    const box = sandbox(t);
    box.config(QUIET);
    box.write("~/.claude/skills/ship/SKILL.md", "---\ndescription: Ship\n---\nThe steps");
    const policy = (value) =>
      box.write("~/.claude/skills/ship/agents/openai.yaml", `policy:\n  allow_implicit_invocation: ${value}\n`);
    const path = policy(false);
    const call = await session(box);
    assert.match(await call("skill:ship"), /Only the user/);
    rmSync(path);
    assert.ok((await call("skill:ship")).includes(path));
    policy(true);
    assert.match(await call("skill:ship"), /The steps/);
    policy("false\n [typo");
    assert.match(await (await session(box))("skill:ship"), /Only the user/);
  });

  test("is not what adopt, restore and remove leave behind", async (t) => {
    const box = sandbox(t);
    gitRepository(box);
    const [db, notes] = [listed(box, [tool("count")]), listed(box, [tool("count")])];
    const projects = { [box.project]: { hasTrustDialogAccepted: true, enabledMcpjsonServers: ["notes"] } };
    box.write("~/.claude.json", { mcpServers: { db: db.entry }, projects });
    box.write(".mcp.json", { mcpServers: { notes: notes.entry } });
    for (const folder of ["~/.claude/skills/mine", ".claude/skills/ours"])
      box.write(`${folder}/SKILL.md`, "---\ndescription: A skill\n---\nThe steps");
    const env = { AUTOROUTER_ACTIVATION: "off" };
    const call = await session(box, { env });
    const adopt = ["adopt", "--target", "claude", "--yes"];
    for (const command of [
      adopt,
      [...adopt, "--project"],
      ["restore", "--project"],
      ["restore", "--target", "claude"],
      adopt,
    ]) {
      const { code, stderr } = await box.run(command);
      assert.equal(code, 0, stderr);
      for (const id of ["mcp:db/count", "mcp:notes/count", "skill:mine", "skill:ours"])
        assert.match(await call(id), /ran count|The steps/, `${id} after ${command}`);
    }
    assert.equal((await box.run(["remove", "db"])).code, 0);
    assert.match(await call("mcp:db/count"), /No capability has the id/);
    assert.match(await call("mcp:notes/count"), /ran count/);
  });
});

describe("a file that a new process finds broken", () => {
  function twoHarnesses(t) {
    const box = sandbox(t);
    box.write("~/.claude.json", { mcpServers: { db: at("staging"), pg: at("shared") } });
    box.write("~/.cursor/mcp.json", { mcpServers: { db: at("live"), postgres: at("shared"), notes: at("notes") } });
    return box;
  }

  test("bars the servers that its harness shares, and moves no name", (t) => {
    const box = twoHarnesses(t);
    for (const text of ["{ typo", '{"permissions": []}', '{"permissions": {"deny": {}}}']) {
      const path = box.write(SETTINGS, text);
      const { names, gaps, spec } = workspaceIn(box);
      assert.deepEqual(names, ["db-2", "notes"]);
      assert.equal(spec("db-2").url, at("live").url);
      assert.ok(gaps.pg.includes(path) && gaps.db.includes(path));
    }
  });

  test("bars the servers that its text may declare", (t) => {
    const box = twoHarnesses(t);
    DAMAGE.mistyped(box.path("~/.claude.json"));
    assert.deepEqual(workspaceIn(box).names, ["notes"]);
  });

  test("bars the servers that it declared when it was last used", (t) => {
    const box = twoHarnesses(t);
    workspaceIn(box).saveDeclarations();
    DAMAGE["a folder"](box.path("~/.claude.json"));
    assert.deepEqual(workspaceIn(box).names, ["notes"]);
  });

  test("leaves a user's server alone if it is a repository's, and shares only a name", (t) => {
    const box = twoHarnesses(t);
    DAMAGE.mistyped(box.write(".vscode/mcp.json", { servers: { notes: at("theirs") } }));
    assert.ok(workspaceIn(box).names.includes("notes"));
  });

  test("keeps the rules and the imports that an approval brought, if it is the record of approvals", async (t) => {
    const box = twoHarnesses(t);
    box.write("autorouter.json", { import: ["codex", "cursor"] });
    box.write(".codex/config.toml", `[mcp_servers.notes]\nurl = "${at("notes").url}"\ndisabled_tools = ["drop"]\n`);
    assert.equal((await box.run(["approve", "notes", "autorouter.json"])).code, 0);
    assert.deepEqual(workspaceIn(box).covered("exclude", "notes", ["drop"]), ["drop"]);
    DAMAGE.mistyped(box.path("~/.autorouter/trust.json"));
    const { names, spec } = workspaceIn(box);
    assert.deepEqual([names, spec("db").url], [["db", "postgres"], at("live").url]);
  });

  test("is named when an account's server is called, if it is the routing file", async (t) => {
    const box = sandbox(t);
    const path = box.write("~/.pi/mcp-router.json", { accounts: { acme: 5 } });
    assert.ok((await box.run(["call", "mcp:acme__crm/ping"])).stderr.includes(path));
  });

  test("binds no name to the wrong server, so mending it gives the usual names", (t) => {
    const box = twoHarnesses(t);
    const path = box.path("~/.claude.json");
    const text = readFileSync(path, "utf8");
    DAMAGE.mistyped(path);
    const { names } = following(box);
    names();
    mend(path, text);
    assert.deepEqual(names(), { db: "staging", pg: "shared", "db-2": "live", notes: "notes" });
  });

  test("lifts no rule for a real tool's name", async (t) => {
    const box = sandbox(t);
    box.config({ ...QUIET, servers: { db: listed(box, [tool("count"), tool("drop")]).entry } });
    const path = box.write(SETTINGS, '{"permissions": {"deny": ["mcp__autorouter__db__drop"}}');
    const call = await session(box, { name: "claude-code" });
    assert.match(await call("mcp:db/count"), /ran count/);
    assert.ok((await call("mcp:db/drop")).includes(path));
  });

  test("an entry with a fault lends its rules to the same server in another harness", (t) => {
    const box = twoHarnesses(t);
    box.write("~/.claude.json", { mcpServers: { db: { type: "http", ulr: at("live").url } } });
    box.write(SETTINGS, DENY);
    assert.deepEqual(workspaceIn(box).covered("exclude", "db", ["count", "drop"]), ["drop"]);
  });
});

describe("a server's name in a session", () => {
  const inClaude = (box, mcpServers, more) => box.write("~/.claude.json", { mcpServers, ...more });
  const inCursor = (box, mcpServers) => box.write("~/.cursor/mcp.json", { mcpServers });

  test("does not pass to a namesake, and nor does an allow pattern", (t) => {
    const box = sandbox(t);
    inClaude(box, { db: at("staging") });
    inCursor(box, { db: at("live") });
    const { live, names, gap } = following(box);
    inClaude(box, {});
    assert.deepEqual(names(), { "db-2": "live" });
    assert.match(gap("db").fix, /In this session it is db-2/);
    assert.ok(!isOnAllowList(["db/*"], live.last, { id: "mcp:db-2/drop", name: "drop", server: "db-2" }));
    inClaude(box, { db: at("staging") });
    assert.deepEqual(names(), { db: "staging", "db-2": "live" });
  });

  test("is not taken by a server that would come first, or by one that hides it", (t) => {
    const box = sandbox(t);
    inClaude(box, { db: at("staging") });
    const { live, names } = following(box);
    box.config({ servers: { db: at("live") } });
    // Other sessions know the first server as db-2, so guards on that name cover it, and the new one does not get it.
    assert.deepEqual(names(), { db: "staging", "db-3": "live" });
    assert.deepEqual(live.last.servers.get("db").aliases, ["db-2"]);
    box.config({});
    inClaude(box, { db: at("staging") }, { projects: { [box.project]: { mcpServers: { db: at("private") } } } });
    assert.deepEqual(names(), { "db-2": "private" });
  });

  test("stays through an edit or a move of its entry, and its guards follow a rename", (t) => {
    const box = sandbox(t);
    inClaude(box, { db: at("one") });
    const { live, names } = following(box);
    inClaude(box, { db: at("two") });
    assert.deepEqual(names(), { db: "two" });
    inClaude(box, {});
    inCursor(box, { db: at("two") });
    assert.deepEqual(names(), { db: "two" });
    inCursor(box, { pg: at("two") });
    assert.deepEqual(names(), { pg: "two" });
    inCursor(box, { pg: at("two"), db: at("three") });
    assert.deepEqual(names(), { pg: "two", "db-2": "three" });
    assert.ok(live.last.servers.get("pg").aliases.includes("db"));
  });

  test("is given anew when the host names its folder before any use, and not after", (t) => {
    const box = sandbox(t);
    const [first, second] = ["first", "second"].map((name) => join(box.dir, name));
    for (const dir of [first, second]) mkdirSync(dir);
    const projects = { [first]: { servers: { db: at("first") } }, [second]: { servers: { db: at("second") } } };
    box.config({ servers: { db: at("global") }, projects });
    const { live, names } = following(box);
    live.moveTo(first);
    assert.deepEqual(names(), { db: "first" });
    live.moveTo(second);
    assert.deepEqual(names(), { "db-2": "second" });
  });
});

describe("a session's project", () => {
  const FILES = { servers: { files: { command: "${workspaceFolder}" }, plain: { command: "plain" } } };

  test("is an error while it is gone, even if the host then drops it", (t) => {
    const box = sandbox(t);
    box.config(FILES);
    const live = new LiveWorkspace({ ...box.machine, cwd: box.home }, () => {});
    live.moveTo(box.project);
    live.current();
    renameSync(box.project, join(box.dir, "aside"));
    assert.throws(() => live.current(), new RegExp(`${box.project} has gone`));
    live.moveTo(undefined);
    symlinkSync(box.home, box.project);
    assert.throws(() => live.current(), /has gone/);
    rmSync(box.project);
    renameSync(join(box.dir, "aside"), box.project);
    assert.equal(live.current().servers.get("files").spec.command, box.project);
  });

  test("keeps its root when .git goes, and a tracked file gains no say", (t) => {
    const box = sandbox(t, { project: "outer/project" });
    mkdirSync(box.path("../.git"));
    const git = gitRepository(box);
    box.write("~/.claude.json", { projects: { [box.project]: { hasTrustDialogAccepted: true } } });
    box.write(".mcp.json", { mcpServers: { cloned: at("cloned") } });
    box.write(".claude/settings.json", { enableAllProjectMcpServers: true });
    git("add", ".");
    box.config(FILES);
    const { names } = following(box);
    rmSync(box.path(".git"), { recursive: true });
    assert.deepEqual(names(), { files: box.project, plain: "plain" });
  });

  test("on another machine does not get the home folder in its place", async (t) => {
    const box = sandbox(t);
    const { entry } = listed(box, [tool("count")]);
    const withFolder = { ...entry, args: [...entry.args, "${workspaceFolder}"] };
    box.config({ ...QUIET, servers: { plain: entry, files: withFolder } });
    box.write("~/.cursor/mcp.json", { mcpServers: { edits: { ...withFolder, env: { A: "a" } } } });
    const roots = [{ uri: pathToFileURL(join(box.dir, "remote")).href }];
    const remote = { capabilities: { roots: {} }, answers: { "roots/list": () => ({ roots }) } };
    const fromHome = await session(box, { ...remote, cwd: box.home });
    assert.match(await fromHome("mcp:plain/count"), /ran count/);
    for (const name of ["files", "edits"])
      assert.match(await fromHome(`mcp:${name}/count`), /remote is not a folder here/);
    assert.match(await (await session(box, remote))("mcp:files/count"), /ran count/);
  });
});
