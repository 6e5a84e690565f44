import assert from "node:assert/strict";
import { test } from "node:test";
import { sandbox } from "../support/sandbox.ts";
import { data, FILES, inProcess, outline, plugin, ROUTER, read, reasonFor, SETTINGS, skill, tree } from "./support.ts";

const SERVER = { mcpServers: { db: { command: "${CLAUDE_PLUGIN_ROOT}/db" } } };

test("skills are hidden by folder name, and a value of the user's or a plugin's skill gets no override", async (t) => {
  const box = sandbox(t);
  box.write(SETTINGS, { skillOverrides: { chosen: "on" } });
  box.config({ exclude: ["skill:excluded"] });
  skill(box, "~/.claude/skills/folder", "other-name");
  skill(box, "~/.claude/skills/manual", "manual", "disable-model-invocation: Yes\n");
  for (const name of ["chosen", "kept", "excluded", "group/deep"]) skill(box, `~/.claude/skills/${name}`);
  skill(box, ".claude/skills/of-project");
  skill(box, `${plugin(box, "kit", { "hooks/hooks.json": {} })}/skills/of-plugin`);

  const outcome = await inProcess(box).adopt("claude", { keepSkills: ["kept"] });

  assert.deepEqual(data(box, SETTINGS).skillOverrides, { chosen: "on", folder: "name-only" });
  assert.match(reasonFor(outcome, "kit@market"), /it has hooks, which would stop/);
});

test("a routed plugin stays in the catalog until it is restored, and turning it off then counts", async (t) => {
  const box = sandbox(t);
  plugin(box, "kit", { ".mcp.json": SERVER });
  const original = tree(box.home);
  const { adopt, restore, workspace } = inProcess(box);

  assert.deepEqual(outline(await adopt("claude", { isServersOnly: true })), []);
  assert.deepEqual(outline(await adopt("claude")), ["register autorouter", "route kit@market"]);
  assert.deepEqual(data(box, SETTINGS).enabledPlugins, { "kit@market": false });
  assert.deepEqual([...workspace().servers.keys()], ["kit:db"]);

  await restore("claude");
  assert.deepEqual(tree(box.home), original);
  box.write(SETTINGS, { enabledPlugins: { "kit@market": false } });
  assert.deepEqual(workspace().plugins, []);
});

for (const [why, files, reason, config] of [
  [
    "an unreachable server in its root .mcp.json",
    { ".mcp.json": { db: { command: "dead" } } },
    /its server kit:db: it ended/,
  ],
  ["a file of servers that is broken", { ".mcp.json": "{ broken" }, /servers are not known/],
  [
    "a bundle of servers",
    { ".claude-plugin/plugin.json": { mcpServers: "https://example.test/a.mcpb" } },
    /servers are not known/,
  ],
  ["hooks in its manifest", { ".claude-plugin/plugin.json": { hooks: "./h.json" } }, /hooks/],
  ["the router in it", { ".mcp.json": { r: ROUTER } }, /starts the router/],
  ["servers that we do not import", { ".mcp.json": SERVER }, /not imported/, { import: ["claude"] }],
]) {
  test(`a plugin with ${why} stays on, even with --force`, async (t) => {
    const box = sandbox(t);
    plugin(box, "kit", files);
    box.config(config ?? {});
    assert.match(reasonFor(await inProcess(box).adopt("claude", { isForced: true }), "kit@market"), reason);
    assert.deepEqual(data(box, SETTINGS).enabledPlugins, { "kit@market": true });
  });
}

test("the backups of autorouter-mcp are restored, newest first, and later edits stay", async (t) => {
  const box = sandbox(t);
  plugin(box, "kit");
  const settings = read(box, SETTINGS);
  const backup = (name, files) =>
    box.write(`~/.autorouter/adopted/${name}.json`, {
      harness: name.split("-")[0],
      files: Object.fromEntries(Object.entries(files).map(([path, text]) => [box.path(path), text])),
    });
  const state = (...names) =>
    JSON.stringify({ mcpServers: Object.fromEntries(names.map((name) => [name, { command: name }])) });
  const toml = '# mine\n[mcp_servers.a]\ncommand = "a" # why\n';
  backup("claude-2026-01-01T10-00-00-000Z", { [FILES.claude]: state("a"), [SETTINGS]: settings });
  backup("claude-2026-02-01T10-00-00-000Z", { [FILES.claude]: state("b") });
  backup("codex-2026-01-01T10-00-00-000Z", { [FILES.codex]: toml });
  box.write(FILES.claude, state("later"));
  box.write(SETTINGS, { enabledPlugins: { "kit@market": false }, skillOverrides: { notes: "name-only" } });
  box.write(FILES.codex, "[mcp_servers]\n");
  const { restore, workspace } = inProcess(box);
  assert.equal(workspace().plugins.length, 1);

  assert.deepEqual(outline(await restore("claude-desktop")), []);
  assert.deepEqual(outline(await restore("claude")), ["restore b"]);
  assert.deepEqual(outline(await restore("claude")), ["restore a", "restore notes", "restore kit@market"]);
  await restore("codex");

  assert.deepEqual(Object.keys(data(box, FILES.claude).mcpServers), ["later", "b", "a"]);
  assert.deepEqual([read(box, SETTINGS), read(box, FILES.codex)], [settings, toml]);
});

test("a journal and an adoption record of the first release are read", async (t) => {
  const box = sandbox(t);
  const [file, config] = [
    box.write(FILES.cursor, '{"mcpServers": {}}'),
    box.config({ servers: { a: { command: "a", adoptedFrom: { cursor: { name: "a" } } } } }),
  ];
  box.write(
    "~/.autorouter/adopted/cursor-2026-12-25T20-00-00-000Z-v2.json",
    `{"version": 2, "harness": "cursor", "files": {"${file}": "older text", "${config}": "older text"}, "edits": [
      {"path": "${config}", "role": "config", "digest": "0", "changes": [
        {"kind": "server", "path": ["servers", "a"], "harness": "cursor", "origin": {"name": "a"}, "entry": {"command": "a"}, "depth": 0,
         "from": {"file": "${file}", "path": ["mcpServers", "a"], "value": {"command": "a"}}}]},
      {"path": "${file}", "role": "harness", "digest": "0", "changes": [
        {"kind": "member", "path": ["mcpServers", "a"], "before": {"command": "a"}, "source": "{\\"command\\": \\"a\\" /* mine */}", "depth": 2}]}]}`,
  );
  plugin(box, "kit");
  box.write(SETTINGS, { enabledPlugins: { "kit@market": false } });
  box.write(
    "~/.autorouter/adoption.json",
    `{"plugins": {"${box.path(SETTINGS)}": ["kit@market"]}, "held": {"claude": {"servers": ["x"]}}}`,
  );
  const { restore, workspace } = inProcess(box);

  await restore("cursor");

  assert.match(read(box, file), /"a": \{"command": "a" \/\* mine \*\/\}/);
  assert.deepEqual([data(box, config), workspace().plugins.length], [{}, 1]);
});

test("a router that runs as a plugin does not lend its own root to a plugin that it routes", async (t) => {
  const box = sandbox(t);
  const root = box.path(plugin(box, "kit", { ".mcp.json": SERVER }));
  const { adopt, workspace } = inProcess(box, { CLAUDE_PLUGIN_ROOT: "/the/router" });
  await adopt("claude");
  assert.equal(workspace().servers.get("kit:db").spec.command, `${root}/db`);
  assert.equal(workspace().machine.env.CLAUDE_PLUGIN_ROOT, undefined);
});
