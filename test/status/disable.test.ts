import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { test } from "node:test";
import { connect, connectInProcess, hitIds } from "../support/mcp-host.ts";
import { offering, tool } from "../support/offering.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, isAlive } from "../support/servers.ts";
import { gitRepository, workspaceIn } from "../support/workspace.ts";
import { counter, folder, states, statusOf } from "./world.ts";

const STORE = "~/.autorouter/disabled.json";
const QUIET = { autoAdopt: false, autoAdoptProject: false };
const textOf = (path) => readFileSync(path, "utf8");

test("an idle session stops a disabled server, drops its real tools, and says how to enable it", async (t) => {
  const box = sandbox(t);
  const notes = counter(box);
  box.config({ ...QUIET, alwaysExpose: ["notes/count"], servers: { notes: notes.entry } });
  await box.json(["reindex"]);
  const host = await connect(box, { refetches: true });
  const isListed = () => host.tools.some(({ name }) => name === "notes__count");
  assert.ok(isListed());
  await host.call("mcp:notes/count");

  assert.deepEqual(await box.json(["disable", "notes"]), { name: "notes", disabled: true, changed: true });
  await eventually(() => !notes.pids().some(isAlive) && !isListed());
  const said = /notes \(disabled\).*Run: autorouter enable notes/s;
  assert.match(await host.find("count"), said);
  assert.match((await host.call("mcp:notes/count")).text, said);
  assert.match((await host.tool("notes__count", {})).text, said);
  assert.match((await box.run(["doctor"])).stdout, /disabled +notes: .*autorouter enable notes/s);
  assert.deepEqual([(await statusOf(box, "notes")).state, notes.pids().length], ["disabled", 2]);
  assert.equal(statSync(box.path(STORE)).mode & 0o777, 0o600);

  await box.json(["enable", "notes"]);
  assert.match((await host.call("mcp:notes/count")).text, /count 1/);
  await eventually(isListed);
});

test("the next call is refused, and one under way finishes, even while another file is broken", async (t) => {
  const box = sandbox(t);
  const notes = counter(box);
  box.config({ ...QUIET, servers: { notes: notes.entry } });
  box.write("~/.cursor/mcp.json", "{");
  const host = await connect(box);
  const waiting = host.call("mcp:notes/wait", { file: box.path("~/go") });
  await eventually(() => notes.got("tools/call").length === 1);
  await box.json(["disable", "notes"]);
  assert.match((await host.call("mcp:notes/count")).text, /disabled/);
  box.write("~/go", "");
  assert.match((await waiting).text, /waited/);
  await eventually(() => !notes.pids().some(isAlive));
});

test("every kind of server can be disabled and enabled, and no other file changes", async (t) => {
  const box = sandbox(t);
  const entry = (name) => ({ command: name });
  const plugin = box.path("~/plugin");
  const files = [
    box.config({
      servers: { own: entry("own"), "-dash": entry("dash") },
      projects: { [box.project]: { servers: { local: entry("local") } } },
      accounts: { acme: { servers: { crm: entry("crm") } } },
      access: [{ path: box.project, accounts: ["acme"] }],
    }),
    box.write("~/.claude.json", { mcpServers: { imported: entry("imported") } }),
    box.write(".mcp.json", { mcpServers: { theirs: entry("theirs"), waiting: entry("waiting") } }),
    box.write("~/.claude/settings.json", { enabledPlugins: { "kit@market": true } }),
    box.write("~/.claude/plugins/installed_plugins.json", {
      version: 2,
      plugins: { "kit@market": [{ scope: "user", installPath: plugin }] },
    }),
    box.write(`${plugin}/.mcp.json`, { mcpServers: { tool: entry("tool") } }),
  ];
  await box.run(["approve", "theirs", "--yes"]);
  files.push(box.path("~/.autorouter/trust.json"));
  const [texts, before] = [files.map(textOf), await states(box)];
  assert.deepEqual(Object.keys(before), [
    "-dash",
    "acme__crm",
    "imported",
    "kit:tool",
    "local",
    "own",
    "theirs",
    "waiting",
  ]);
  assert.deepEqual([before.theirs, before.waiting], ["stopped", "unapproved"]);
  for (const name of Object.keys(before)) {
    for (const flags of [[], ["--project"]]) {
      await box.run(["disable", ...flags, "--", name]);
      assert.deepEqual(await states(box), { ...before, [name]: "disabled" });
      assert.ok(!workspaceIn(box).names.includes(name));
      await box.run(["enable", ...flags, "--", name]);
      assert.deepEqual(await states(box), before);
    }
  }
  assert.deepEqual(files.map(textOf), texts);
  assert.deepEqual(JSON.parse(textOf(box.path(STORE))), { servers: [] });
});

test("a choice for one project covers its folders and worktrees, and wins over the one for all", async (t) => {
  const box = sandbox(t);
  const git = gitRepository(box);
  git("commit", "--allow-empty", "-qm", "first");
  git("worktree", "add", "-q", box.path("~/tree"));
  box.write("src/file", "");
  box.config({ servers: { db: { command: "db" } } });
  const places = [box.project, box.path("src"), box.path("~/tree"), folder(box, "other")];
  const after = async (...args) => {
    await box.json(args, { cwd: box.path("src") });
    return places.map((dir) => workspaceIn(box, { dir }).names.length).join("");
  };
  assert.equal(await after("disable", "db", "--project"), "0001");
  assert.match(
    (await box.run(["enable", "db"], { cwd: places[3] })).stdout,
    /not disabled here.*stays disabled in .*project/s,
  );
  assert.equal(await after("enable", "db"), "1111");
  assert.equal(await after("disable", "db"), "0000");
  assert.equal(await after("enable", "db", "--project"), "1110");
  assert.equal(await after("disable", "db"), "0000");
  assert.equal((await box.json(["disable", "db"])).changed, false);
});

test("no id or name of a disabled server reaches a namesake", async (t) => {
  const box = sandbox(t);
  const [first, second, global, local, acme, beta] = Array.from({ length: 6 }, () =>
    offering(box, [tool("add_contact", "Add a contact")]),
  );
  box.config({
    ...QUIET,
    servers: { db: first.entry, wiki: global.entry },
    projects: { [box.project]: { servers: { wiki: local.entry } } },
    accounts: { acme: { servers: { crm: acme.entry } }, beta: { servers: { crm: beta.entry } } },
    access: [{ path: box.project, accounts: ["acme", "beta"] }],
  });
  box.write("~/.cursor/mcp.json", { mcpServers: { db: second.entry } });
  const running = await connectInProcess(box);
  await running.find("contact");
  assert.match((await box.run(["disable", "crm"])).stderr, /Choose one of acme__crm, beta__crm/);
  for (const name of ["db", "wiki", "acme__crm"]) await box.json(["disable", name, "--project"]);

  for (const host of [running, await connectInProcess(box)]) {
    for (const id of [
      "mcp:db/add_contact",
      "mcp:wiki/add_contact",
      "mcp:acme__crm/add_contact",
      "mcp__crm__add_contact",
      "mcp__db__add_contact",
    ])
      assert.match((await host.call(id)).text, /\(disabled\)/, id);
    assert.deepEqual(hitIds(await host.find("add contact")).sort(), [
      "mcp:beta__crm/add_contact",
      "mcp:db-2/add_contact",
    ]);
    assert.match(
      await host.find("add contact", { server: "crm", auto: true, arguments: {} }),
      /acme__crm was not searched/,
    );
  }
  assert.match((await box.run(["logout", "crm"])).stderr, /Choose one of/);
  assert.deepEqual(
    [first, second, global, local, acme, beta].flatMap((it) => it.calls()),
    [],
  );
  await running.call("mcp:db-2/add_contact");
  assert.deepEqual(second.calls(), ["add_contact"]);
});

test("a session that knows a server by another name disables the one that the command meant", async (t) => {
  const box = sandbox(t);
  const [older, newer] = [offering(box, ["ask"]), offering(box, ["ask"])];
  box.write("~/.cursor/mcp.json", { mcpServers: { db: older.entry } });
  const host = await connectInProcess(box);
  await host.find("ask");
  box.config({ servers: { db: newer.entry } });
  await box.json(["disable", "db"]);
  assert.deepEqual(hitIds(await host.find("ask")), ["mcp:db/ask"]);
  await host.call("mcp:db/ask");
  assert.deepEqual([older.calls(), newer.calls()], [["ask"], []]);
});

test("a merged server is disabled under each of its names, and keeps its rules", async (t) => {
  const box = sandbox(t);
  box.write("~/.claude.json", { mcpServers: { github: { command: "hub" } } });
  box.write("~/.claude/settings.json", { permissions: { deny: ["mcp__github__delete"] } });
  await box.json(["disable", "github"]);
  box.config({ servers: { gh: { command: "hub" } } });
  assert.deepEqual(await states(box), { gh: "disabled" });
  await box.json(["enable", "gh"]);
  assert.deepEqual(workspaceIn(box).covered("exclude", "gh", ["delete", "read"]), ["delete"]);
});

test("enable removes the flag from the user's config, and lifts nothing of a harness's or a repository's", async (t) => {
  const box = sandbox(t);
  const config = (flag, stub) =>
    `{\n  // mine\n  "servers": {\n${stub}    "db": {\n${flag}      "command": "db"\n    }\n  }\n}\n`;
  const file = box.config(config('      "disabled": true,\n', '    "wiki": { "enabled": false },\n'));
  const others = [
    box.write("~/.cursor/mcp.json", { mcpServers: { wiki: { command: "wiki" } } }),
    box.write("~/.codex/config.toml", '[mcp_servers.off]\ncommand = "off"\nenabled = false\n'),
    box.write("autorouter.json", { servers: { theirs: { disabled: true } } }),
  ];
  const texts = others.map(textOf);
  const host = await connectInProcess(box);
  assert.doesNotMatch(await host.find("anything"), /disabled/);
  assert.match(await host.find("anything", { server: "db" }), /db \(disabled\).*autorouter enable db/s);
  assert.match((await host.call("mcp:db/query")).text, /db \(disabled\).*autorouter enable db/s);

  assert.match((await box.run(["enable", "db", "--project"])).stderr, /for every project.*nothing is changed/);
  for (const name of ["db", "wiki"]) await box.json(["enable", name]);
  assert.equal(textOf(file), config("", ""));
  for (const [name, cause] of [
    ["off", /turned off in Codex/],
    ["theirs", /turned off in .*autorouter\.json/],
  ]) {
    const { code, stderr } = await box.run(["enable", name]);
    assert.equal(code, 1);
    assert.match(stderr, cause);
  }
  assert.deepEqual(await states(box), { db: "stopped", off: "disabled", theirs: "disabled", wiki: "stopped" });
  assert.deepEqual(others.map(textOf), texts);
});

test("a mistyped name changes nothing, and a server that has gone can still be enabled", async (t) => {
  const box = sandbox(t);
  box.config({ servers: { notes: { command: "notes" } } });
  for (const command of ["disable", "enable"])
    assert.match((await box.run([command, "ntoes"])).stderr, /Did you mean "notes"/);
  assert.ok(!existsSync(box.path(STORE)));
  await box.json(["disable", "notes"]);
  box.config({});
  assert.equal((await box.json(["enable", "notes"])).changed, true);
});

test("a damaged or removed record of what is disabled starts nothing", async (t) => {
  const box = sandbox(t);
  const notes = counter(box);
  box.config({ servers: { notes: notes.entry } });
  await box.json(["disable", "notes"]);
  const host = await connectInProcess(box);
  for (const damage of ["{", '{"servers": ["notes"]}']) {
    box.write(STORE, damage);
    assert.match(
      (await box.run(["call", "mcp:notes/count"])).stderr,
      /disabled\.json.*remove it to enable every server/s,
    );
    assert.ok((await host.call("mcp:notes/count")).isError);
  }
  rmSync(box.path(STORE));
  assert.match((await host.call("mcp:notes/count")).text, /\(disabled\)/);
  assert.deepEqual(notes.pids(), []);
});

test("adopt leaves a disabled server unstarted, and repair and export take no notice of one", async (t) => {
  const box = sandbox(t);
  gitRepository(box);
  const [moved, staying, theirs] = [counter(box), counter(box), counter(box)];
  const claude = box.write("~/.claude.json", { mcpServers: { moved: moved.entry, staying: staying.entry } });
  box.write(".mcp.json", { mcpServers: { theirs: theirs.entry } });
  await box.json(["disable", "staying"]);
  const { steps } = await box.json(["adopt", "--target", "claude", "--force"]);
  const { action, fix } = steps.find(({ name }) => name === "staying");
  assert.deepEqual([action, fix], ["skip", "autorouter enable staying"]);
  await box.run(["approve", "theirs", "--yes"]);
  await box.json(["adopt", "--project"]);
  assert.match(textOf(box.path(".claude/settings.local.json")), /theirs/);

  const [exported, before] = [(await box.run(["export"])).stdout, textOf(claude)];
  const starts = [moved, theirs].map((it) => it.pids().length);
  for (const name of ["moved", "theirs"]) await box.json(["disable", name]);
  assert.deepEqual((await box.json(["repair"])).steps, []);
  assert.deepEqual((await box.json(["doctor"])).pendingRepair, []);
  assert.deepEqual([(await box.run(["export"])).stdout, textOf(claude)], [exported, before]);
  assert.deepEqual(
    [moved, theirs, staying].map((it) => it.pids().length),
    [...starts, 0],
  );
});

test("adopt does not move a numbered server into the name of a disabled one", async (t) => {
  const box = sandbox(t);
  box.write("~/.claude.json", { mcpServers: { db: counter(box).entry } });
  box.write("~/.cursor/mcp.json", { mcpServers: { db: counter(box).entry } });
  await box.json(["disable", "db"]);
  const { steps } = await box.json(["adopt", "--target", "cursor"]);
  assert.match(steps.find(({ name }) => name === "db").reason, /db-2 here.*disabled/);
});

test("add does not take a disabled server's name for an account's", async (t) => {
  const box = sandbox(t);
  box.config({
    accounts: { acme: { servers: { crm: { command: "ours" } } } },
    access: [{ path: box.project, accounts: ["acme"] }],
  });
  box.write("~/.cursor/mcp.json", { mcpServers: { crm: { command: "imported" } } });
  await box.json(["disable", "crm"]);
  assert.match((await box.run(["add", "crm", "--", "another"])).stderr, /Several servers here are named crm/);
});

test("uninstall does not hand a disabled server to a harness unasked", async (t) => {
  const box = sandbox(t);
  box.config({ servers: { notes: counter(box).entry } });
  await box.json(["init", "--target", "cursor"]);
  await box.json(["disable", "notes"]);
  const { stdout, stderr } = await box.run(["uninstall", "--move-to", "cursor", "--yes"]);
  assert.match(stdout + stderr, /would not apply "autorouter disable notes"/);
});

test("doctor does not call a disabled server's guard mistyped", async (t) => {
  const box = sandbox(t);
  box.config({ exclude: ["notes/say", "ntoes/say"], servers: { notes: counter(box).entry } });
  await box.json(["disable", "notes"]);
  assert.deepEqual((await box.json(["doctor"])).idlePatterns, [{ setting: "exclude", pattern: "ntoes/say" }]);
});

test("a call that a person approves after the server was disabled does not run, and leaves no process", async (t) => {
  const box = sandbox(t);
  const notes = counter(box);
  box.config({ ...QUIET, ask: ["notes/count"], servers: { notes: notes.entry } });
  await box.json(["reindex"]);
  const approve = async ({ requestedSchema }) => {
    await box.json(["disable", "notes"]);
    await host.find("count");
    const content = Object.fromEntries(Object.keys(requestedSchema.properties).map((key) => [key, true]));
    return { action: "accept", content };
  };
  const host = await connect(box, { capabilities: { elicitation: {} }, answers: { "elicitation/create": approve } });
  assert.match((await host.call("mcp:notes/count")).text, /\(disabled\)/);
  await eventually(() => !notes.pids().some(isAlive));
  assert.deepEqual(notes.got("tools/call"), []);
});

test("an entry that is off is told apart from an account's server of its name", async (t) => {
  const box = sandbox(t);
  box.config({
    servers: { crm: { command: "global", disabled: true } },
    accounts: { acme: { servers: { crm: { command: "ours" } } } },
    access: [{ path: box.project, accounts: ["acme"] }],
  });
  assert.deepEqual(await states(box), { acme__crm: "stopped", crm: "disabled" });
  await box.json(["enable", "crm"]);
  assert.deepEqual(await states(box), { acme__crm: "stopped", crm: "stopped" });
});
