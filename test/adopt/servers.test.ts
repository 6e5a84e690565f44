import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { test } from "node:test";
import { PROXY_VARIABLES } from "../../engine/base/http/network.ts";
import { isGuarded } from "../../engine/capability/guards.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";
import { unruly } from "../support/servers.ts";
import { CONFIG, data, FILES, inProcess, outline, plugin, ROUTER, read, reasonFor, SETTINGS, tree } from "./support.ts";

const DB = { command: "db" };
const codexDb = (more = "") => `[mcp_servers.db]\ncommand = "db"\n${more}`;

function guard(workspace, kind, tool) {
  const capability = { id: `mcp:db/${tool}`, kind: "tool", name: tool };
  return isGuarded(kind, capability, workspace.settings, workspace.servers.get("db"));
}

const RULES = {
  claude: { [FILES.claude]: { mcpServers: { db: DB } }, [SETTINGS]: { permissions: { deny: ["mcp__db__drop"] } } },
  codex: { [FILES.codex]: codexDb('disabled_tools = ["drop"]') },
  cursor: {
    [FILES.cursor]: { mcpServers: { db: DB } },
    "~/.cursor/cli-config.json": { permissions: { deny: ["Mcp(db:drop)"] } },
  },
  gemini: { [FILES.gemini]: { mcpServers: { db: { ...DB, includeTools: ["query"] } } } },
  opencode: { [FILES.opencode]: { mcp: { db: { type: "local", command: ["db"] } }, permission: { db_drop: "deny" } } },
};

for (const [target, files] of Object.entries(RULES)) {
  test(`a tool denied in ${target} stays denied, even once its files are emptied`, async (t) => {
    const box = sandbox(t);
    for (const [path, content] of Object.entries(files)) box.write(path, content);
    const { adopt, workspace } = inProcess(box);
    assert.deepEqual(outline(await adopt(target)), ["register autorouter", "move db"]);
    for (const path of Object.keys(files)) box.write(path, "");
    assert.deepEqual(
      ["drop", "query"].map((tool) => guard(workspace(), "exclude", tool)),
      [true, false],
    );
  });
}

test("a denied tool is refused by a running router, and never reaches the server", async (t) => {
  const box = sandbox(t);
  const server = unruly(box);
  box.write(FILES.claude, { mcpServers: { db: server.entry } });
  box.write(SETTINGS, { permissions: { deny: ["mcp__db__counter"], ask: ["mcp__db__sleep"] } });
  await box.json(["adopt", "--target", "claude"]);
  const host = await connectInProcess(box);
  assert.match((await host.call("mcp:db/echo", { text: "hello" })).text, /hello/);
  assert.equal((await host.call("mcp:db/counter", {})).isError, true);
  assert.match((await host.call("mcp:db/sleep", { ms: 1 })).text, /needs a person's approval/);
  assert.deepEqual(
    server.received("tools/call").map(({ params }) => params.name),
    ["echo"],
  );
});

test("what Claude Code says later, or in one project only, applies to an adopted server", async (t) => {
  const box = sandbox(t);
  box.write(FILES.claude, { mcpServers: { db: DB } });
  const { adopt, workspace } = inProcess(box);
  await adopt("claude");

  box.write(".claude/settings.json", { permissions: { deny: ["mcp__db__drop"] } });
  assert.deepEqual(
    [box.project, box.home].map((dir) => guard(workspace(dir), "exclude", "drop")),
    [true, false],
  );
  box.write(SETTINGS, "{ broken");
  assert.match(workspace().withheld[0].message, /rules of claude cannot be read/);
  box.write(SETTINGS, {});
  box.write(FILES.claude, { projects: { [box.project]: { disabledMcpServers: ["db"] } } });
  assert.deepEqual(
    [box.project, box.home].map((dir) => workspace(dir).servers.has("db")),
    [false, true],
  );
});

test("add keeps the rules of the adopted entry that it replaces", async (t) => {
  const box = sandbox(t);
  box.write(FILES.codex, codexDb('disabled_tools = ["drop"]'));
  const { adopt, workspace } = inProcess(box);
  await adopt("codex");
  await box.run(["add", "db", "--", "newer-db"]);
  assert.deepEqual([data(box, CONFIG).servers.db.command, guard(workspace(), "exclude", "drop")], ["newer-db", true]);
});

const hook = (event, matcher) => ({
  hooks: { [event]: [{ matcher, hooks: [{ type: "command", command: "check" }] }] },
});
const claude = (settings) => ({ [FILES.claude]: { mcpServers: { db: DB } }, [SETTINGS]: settings });
const withPlugin = (path, content) => (box) => {
  box.write(FILES.claude, { mcpServers: { db: DB } });
  plugin(box, "guard", { [path]: content });
};
const STAYS = [
  [
    "a rule on arguments",
    "claude",
    claude({ permissions: { deny: ["mcp__db__query(sql:DROP*)"] } }),
    /depends on arguments/,
  ],
  ["a hook on the server", "claude", claude(hook("PreToolUse", "mcp__db__.*")), /PreToolUse hook/],
  ["a hook on a tool of any server", "claude", claude(hook("PostToolUse", "mcp__.*__drop")), /PostToolUse hook/],
  [
    "a subagent's tool list",
    "claude",
    { ...claude({}), "~/.claude/agents/a.md": "---\ndisallowedTools: mcp__db__drop\n---\n" },
    /subagent/,
  ],
  [
    "a hook that names a tool in its condition",
    "claude",
    claude({ hooks: { PreToolUse: [{ hooks: [{ type: "command", command: "check", if: "mcp__db__drop" }] }] } }),
    /PreToolUse hook for every tool/,
  ],
  [
    "a hook that calls it",
    "claude",
    claude({ hooks: { Stop: [{ hooks: [{ type: "mcp_tool", server: "db", tool: "query" }] }] } }),
    /Stop hook .* calls it/,
  ],
  ["a plugin's hook", "claude", withPlugin("hooks/hooks.json", hook("PostToolUse", "mcp__.*__drop")), /hooks\.json/],
  ["a plugin's subagent", "claude", withPlugin("agents/a.md", "---\ntools: mcp__db\n---\n"), /subagent/],
  [
    "a subagent in a subfolder, which lists servers",
    "claude",
    { ...claude({}), ".claude/agents/team/a.md": "---\r\nmcpServers:\r\n  - web\r\n  - db\r\nmodel: haiku\r\n---\r\n" },
    /subagent/,
  ],
  [
    "an agent's file",
    "codex",
    { [FILES.codex]: codexDb(), "~/.codex/agents/a.toml": "[mcp_servers.db]\nenabled = false" },
    /a\.toml also has an entry/,
  ],
  [
    "an agent's file",
    "gemini",
    { [FILES.gemini]: { mcpServers: { db: DB } }, "~/.gemini/agents/a.md": "---\ntools: [mcp_db_query]\n---\n" },
    /subagent/,
  ],
  [
    "an agent's file",
    "opencode",
    {
      [FILES.opencode]: { mcp: { db: { command: ["db"] } } },
      ".opencode/agent/a.md": '---\ntools:\n  "db_*": false\n---\n',
    },
    /subagent/,
  ],
  [
    "a guard on its numbered name",
    "codex",
    {
      [FILES.claude]: { mcpServers: { db: { command: "other" } } },
      [FILES.codex]: codexDb(),
      [CONFIG]: { exclude: ["db-2.drop"] },
    },
    /it is db-2 here.*"db-2\.drop"/,
  ],
  [
    "a tool that needs confirming",
    "gemini",
    { [FILES.gemini]: { mcpServers: { db: DB }, tools: { confirmationRequired: ["mcp_db_drop"] } } },
    /asks before each call of drop/,
  ],
  ["alwaysExpose", "claude", { ...claude({}), [CONFIG]: { alwaysExpose: ["*.query"] } }, /alwaysExpose/],
  ["a name that is taken", "claude", { ...claude({}), [CONFIG]: { servers: { db: { command: "other" } } } }, /clashes/],
  [
    "a name that we turned off",
    "claude",
    { ...claude({}), [CONFIG]: { servers: { db: { enabled: false } } } },
    /clashes/,
  ],
  [
    "another harness's rule",
    "codex",
    { ...claude({ permissions: { deny: ["mcp__db"] } }), [FILES.codex]: codexDb() },
    /denies it/,
  ],
  ["being turned off", "codex", { [FILES.codex]: codexDb("enabled = false") }, /turned off/],
  [
    "a project's adjustment",
    "codex",
    { [FILES.codex]: codexDb(), ".codex/config.toml": "[mcp_servers.db]\ndisabled_tools = []" },
    /builds on/,
  ],
  [
    "a prompted input",
    "vscode",
    { [FILES.vscode]: { servers: { db: { ...DB, env: { K: "${input:key}" } } } } },
    /only the editor/,
  ],
  [
    "an env file",
    "vscode",
    { [FILES.vscode]: { servers: { db: { ...DB, envFile: "${userHome}/.env" } } }, "~/.env": "K=secret" },
    /envFile/,
  ],
  [
    "mixed variables",
    "cursor",
    { [FILES.cursor]: { mcpServers: { db: { ...DB, args: ["${env:A}", "${B}"] } } } },
    /looks like one/,
  ],
  [
    "a hook",
    "gemini",
    { [FILES.gemini]: { mcpServers: { db: DB }, ...hook("BeforeTool", "mcp_db_.*") } },
    /BeforeTool hook/,
  ],
  [
    "a secret in a file",
    "opencode",
    { [FILES.opencode]: { mcp: { db: { command: ["db", "{file:~/key}"] } } }, "~/key": "secret" },
    /refer to a file/,
  ],
  [
    "an ask rule",
    "opencode",
    { [FILES.opencode]: { mcp: { db: { command: ["db"] } }, permission: { db_drop: "ask" } } },
    /cannot show our question/,
  ],
  [
    "an agent's rule",
    "opencode",
    { [FILES.opencode]: { mcp: { db: { command: ["db"] } }, agent: { plan: { tools: { "db*": false } } } } },
    /agent plan/,
  ],
];

for (const [why, target, files, reason] of STAYS) {
  test(`${why} keeps a server in ${target}, even with --force`, async (t) => {
    const box = sandbox(t);
    if (typeof files === "function") files(box);
    else for (const [path, content] of Object.entries(files)) box.write(path, content);
    const original = tree(box.home);
    assert.match(reasonFor(await inProcess(box).adopt(target, { isForced: true, isServersOnly: true }), "db"), reason);
    assert.deepEqual(tree(box.home), original);
  });
}

test("a hook in another of Claude Code's projects keeps a server, and one on every tool does not", async (t) => {
  const box = sandbox(t);
  box.write(FILES.claude, {
    mcpServers: { db: DB, web: { command: "web" } },
    projects: { [box.path("~/other")]: {}, "/gone": {} },
  });
  box.write("~/other/.claude/settings.json", hook("PreToolUse", "mcp__db__drop"));
  box.write(SETTINGS, hook("PreToolUse", "mcp__.*"));
  assert.deepEqual(outline(await inProcess(box).adopt("claude")), ["register autorouter", "skip db", "move web"]);
});

const url = "https://example.test/mcp";
const REFERENCES = {
  claude: {
    mcpServers: {
      a: { command: "a", args: ["${TOKEN}", "${UNSET:-d}"], cwd: "/ignored" },
      b: { type: "sse", url, headers: { K: "${TOKEN}" } },
    },
  },
  codex: `[mcp_servers.a]\ncommand = "a"\nargs = ["\${TOKEN}"]\nenv_vars = ["A_KEY"]\nstartup_timeout_sec = 5
[mcp_servers.b]\nurl = "${url}"\nbearer_token_env_var = "TOKEN"\nenv_http_headers = { K = "B_KEY" }`,
  cursor: {
    mcpServers: { a: { command: "a", args: ["${workspaceFolder}${/}x", "${userHome}"], env: { K: "${env:TOKEN}" } } },
  },
  vscode: {
    servers: {
      a: { type: "http", url, headers: { K: "${env:TOKEN}" } },
      b: { command: "b", args: ["${TOKEN}"], env: { N: null } },
    },
  },
  gemini: {
    mcpServers: {
      a: { command: "a", env: { K: "x$TOKEN" }, timeout: 9000 },
      b: { httpUrl: `${url}/sse`, headers: { K: "${TOKEN}" } },
    },
  },
  opencode: {
    mcp: {
      a: { type: "local", command: ["a", "{env:TOKEN}"], environment: { K: "v" } },
      b: { type: "remote", url, headers: { K: "{env:TOKEN}" } },
    },
  },
  "claude-desktop": { mcpServers: { a: { command: "a", args: ["${TOKEN}"] } } },
};

for (const [target, content] of Object.entries(REFERENCES)) {
  test(`an entry from ${target} keeps its variables as references, and its meaning in any environment`, async (t) => {
    const box = sandbox(t);
    box.write(FILES[target], content);
    mkdirSync(box.path("~/other"));
    const later = [{ TOKEN: "rotated", B_KEY: "b" }, { TOKEN: "" }].map((env) => inProcess(box, env));
    const specs = () =>
      later.map(({ workspace }) => [...workspace(box.path("~/other")).servers.values()].map(({ spec }) => spec));
    const before = specs();

    const { steps } = await inProcess(box, { TOKEN: "the-secret" }).adopt(target);

    assert.deepEqual(
      steps.filter(({ action }) => action === "skip"),
      [],
    );
    assert.deepEqual(specs(), before);
    assert.doesNotMatch(Object.values(tree(box.home, /^$/)).join(), /the-secret/);
  });
}

test("a harness that withholds variables is told to hand the router those that its servers need", async (t) => {
  const box = sandbox(t);
  box.write(
    FILES.codex,
    `${REFERENCES.codex}\n[mcp_servers.mine]\ncommand = "autorouter"\nenv_vars = ["OLD"] # mine\n`,
  );
  box.write(FILES.gemini, REFERENCES.gemini);
  const original = tree(box.home);
  const { adopt, restore } = inProcess(box);
  await adopt("codex");
  const { mine, ...others } = data(box, FILES.codex).mcp_servers;
  assert.deepEqual(
    [mine.command, mine.env_vars, others],
    ["autorouter", ["OLD", "A_KEY", "B_KEY", "TOKEN", ...PROXY_VARIABLES], {}],
  );
  await restore("codex");
  await adopt("gemini");
  assert.deepEqual(data(box, FILES.gemini).mcpServers.autorouter.env, {
    TOKEN: "${TOKEN}",
    PASSWORD_STORE_DIR: "${PASSWORD_STORE_DIR}",
  });
  await restore("gemini");
  assert.deepEqual(tree(box.home), original);
});

test("a server from Codex gets only the variables that it got there", async (t) => {
  const box = sandbox(t);
  const { command, args } = unruly(box).entry;
  box.write(
    FILES.codex,
    `[mcp_servers.db]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}\nenv_vars = ["GIVEN"]`,
  );
  await box.json(["adopt", "--target", "codex"]);
  const { stdout } = await box.run(["call", "mcp:db/client_info"], { env: { GIVEN: "1", WITHHELD: "1" } });
  assert.deepEqual([/GIVEN/.test(stdout), /WITHHELD/.test(stdout)], [true, false]);
});

for (const order of [
  ["codex", "claude"],
  ["claude", "codex"],
]) {
  test(`two harnesses share one entry with the rules of both, until ${order.join(" and ")} are restored`, async (t) => {
    const box = sandbox(t);
    box.write(FILES.codex, codexDb('disabled_tools = ["drop"]'));
    for (const [path, content] of Object.entries(claude({ permissions: { ask: ["mcp__db__query"] } })))
      box.write(path, content);
    const { adopt, restore, workspace } = inProcess(box);
    await adopt("codex");
    await adopt("claude");
    assert.deepEqual(Object.keys(data(box, CONFIG).servers), ["db"]);
    assert.deepEqual([guard(workspace(), "exclude", "drop"), guard(workspace(), "ask", "query")], [true, true]);
    assert.equal(workspace().servers.get("db").spec.inherit, "all");

    await restore(order[0]);
    assert.deepEqual(Object.keys(data(box, CONFIG).servers.db.adoptedFrom), [order[1]]);
    await restore(order[1]);
    assert.deepEqual(data(box, CONFIG).servers ?? {}, {});
  });
}

test("a project's private servers stay private, in every project, and one that hid a global server still does", async (t) => {
  const box = sandbox(t);
  const other = box.path("~/other");
  mkdirSync(other);
  const projects = { [other]: { mcpServers: { db: { command: "dev-db" }, web: { command: "web" } } } };
  box.write(FILES.claude, { mcpServers: { db: DB, web: { command: "dead" } }, projects });
  const { adopt, workspace } = inProcess(box);
  assert.deepEqual(outline(await adopt("claude")).slice(1), ["move db", "skip web", "move db", "skip web"]);
  assert.deepEqual(
    [box.project, other].map((dir) => workspace(dir).servers.get("db").spec.command),
    ["db", "dev-db"],
  );
});

test("the router is known by its command, and a server that only has its name is not taken for it", async (t) => {
  const box = sandbox(t);
  box.write(FILES.cursor, { mcpServers: { hub: ROUTER, autorouter: { command: "something-else" } } });
  assert.deepEqual(outline(await inProcess(box).adopt("cursor")), ["move autorouter"]);
  assert.deepEqual(data(box, FILES.cursor).mcpServers, { hub: ROUTER });
});

test("autorouter-mcp gives way to this router once a rule has to be carried", async (t) => {
  const box = sandbox(t);
  const old = { command: "npx", args: ["-y", "autorouter-mcp"] };
  box.write(FILES.claude, { mcpServers: { autorouter: old, db: DB } });
  box.write(SETTINGS, RULES.claude[SETTINGS]);
  await inProcess(box).adopt("claude");
  assert.deepEqual(data(box, FILES.claude).mcpServers.autorouter.args, ROUTER.args);
});

test("nothing moves if the harness's router would not start, or reads another config", async (t) => {
  const box = sandbox(t);
  box.write(FILES.gemini, { mcpServers: { db: DB }, mcp: { allowed: ["db"] } });
  box.write(FILES.cursor, {
    mcpServers: { db: DB, autorouter: { ...ROUTER, env: { AUTOROUTER_CONFIG: "/elsewhere.json" } } },
  });
  box.write(FILES.codex, codexDb('[mcp_servers.autorouter]\ncommand = "autorouter"\nenabled = false'));
  await assert.rejects(inProcess(box).adopt("gemini"), /would not use the router/);
  await assert.rejects(inProcess(box).adopt("cursor"), /reads \/elsewhere\.json/);
  await assert.rejects(inProcess(box).adopt("codex"), /is turned off/);
});

for (const [target, files] of [
  ["gemini", { [FILES.gemini]: { mcpServers: { db: DB }, tools: { core: ["mcp_db_*"] } } }],
  ["claude", claude({ permissions: { deny: ["mcp__*__call_*"] } })],
  ["claude", claude({ ...hook("PreToolUse", "mcp__autorouter__.*"), permissions: { deny: ["mcp__autorouter"] } })],
  [
    "codex",
    { [FILES.codex]: codexDb(), "../system/etc/codex/requirements.toml": 'mcp_servers.db.identity.command = "db"' },
  ],
]) {
  test(`nothing moves from ${target} under rules that allow a server and not the router`, async (t) => {
    const box = sandbox(t);
    for (const [path, content] of Object.entries(files)) box.write(path, content);
    await assert.rejects(inProcess(box).adopt(target), /would not use the router/);
  });
}

test("a server stays if a project uses it and has turned the router off", async (t) => {
  const box = sandbox(t);
  const other = dirname(box.write("~/other/file", ""));
  box.write(FILES.claude, {
    mcpServers: { autorouter: ROUTER, db: DB, web: { command: "web" } },
    projects: { [other]: { mcpServers: { own: { command: "own" } }, disabledMcpServers: ["autorouter", "web"] } },
  });
  box.write(SETTINGS, { ...hook("PreToolUse", "mcp__autorouter__.*") });
  const outcome = await inProcess(box).adopt("claude");
  assert.deepEqual(outline(outcome), ["skip db", "move web", "skip own"]);
  assert.match(reasonFor(outcome, "db"), /would not use the router in .*other/);
});

test("a shared entry waits as long as either harness did, and both restores take it out", async (t) => {
  const box = sandbox(t);
  box.write(FILES["claude-desktop"], { mcpServers: { db: DB } });
  box.write(FILES.codex, codexDb("tool_timeout_sec = 900\nstartup_timeout_sec = 5"));
  const original = tree(box.home);
  const { adopt, restore, workspace } = inProcess(box);
  for (const target of ["claude-desktop", "codex"]) await adopt(target);
  const { toolTimeoutSec, maxCallSec, startupTimeoutSec } = workspace().servers.get("db").spec;
  assert.deepEqual(
    [Math.min(toolTimeoutSec ?? Infinity, maxCallSec ?? Infinity), startupTimeoutSec === 5],
    [900, false],
  );
  for (const target of ["claude-desktop", "codex"]) await restore(target);
  assert.deepEqual(tree(box.home), original);
});

for (const [target, file] of Object.entries({
  cursor: { mcpServers: { db: { url, auth: { CLIENT_ID: "${env:ID}", scopes: ["read"] } } } },
  gemini: { mcpServers: { db: { httpUrl: url, oauth: { enabled: true, clientId: "$ID", scopes: ["read"] } } } },
  opencode: { mcp: { db: { url, oauth: { clientId: "{env:ID}", scope: "read" } } } },
  codex: `[mcp_servers.db]\nurl = "${url}"\nscopes = ["read"]\noauth.client_id = "mine"`,
})) {
  test(`the OAuth client and scopes of an entry in ${target} serve before an adopt and after it`, async (t) => {
    const box = sandbox(t);
    box.write(FILES[target], file);
    const { adopt, workspace } = inProcess(box, { ID: "mine" });
    const { oauth } = workspace().servers.get("db").spec;
    assert.deepEqual([oauth.clientId, oauth.scopes], ["mine", ["read"]]);
    assert.ok(outline(await adopt(target)).includes("move db"));
    assert.deepEqual([workspace().servers.get("db").spec.oauth, workspace().problems], [oauth, []]);
  });
}

test("adopt tells of what it could not read, and of what is still to do", async (t) => {
  const box = sandbox(t);
  box.write(FILES.cursor, { mcpServers: { db: DB } });
  box.write(".cursor/cli.json", "{,");
  const { notes } = await inProcess(box).plan("cursor");
  assert.deepEqual(
    notes.map(({ message }) => /cli\.json:1|tell the model|switched off|prompt/.exec(message)?.[0]),
    ["cli.json:1", "tell the model", "switched off", "prompt"],
  );
});

test("remove takes the server that an adopt kept for this project, and then the global one", async (t) => {
  const box = sandbox(t);
  const projects = { [box.project]: { servers: { db: DB } }, "/other": { servers: { db: DB } } };
  box.config({ servers: { db: DB }, projects });
  assert.equal((await box.json(["remove", "db"])).project, box.project);
  assert.deepEqual(data(box, CONFIG).servers, { db: DB });
  await box.json(["remove", "db"]);
  assert.deepEqual(data(box, CONFIG), { servers: {}, projects: { ...projects, [box.project]: { servers: {} } } });
});

test("repeated restores step back through the adopts", async (t) => {
  const box = sandbox(t);
  box.write(FILES.cursor, { mcpServers: { a: { command: "a" }, b: { command: "b" } } });
  const { adopt, restore } = inProcess(box);
  const states = [tree(box.home)];
  await adopt("cursor", { keep: ["b"] });
  states.push(tree(box.home));
  await adopt("cursor");
  for (const state of states.reverse()) {
    await restore("cursor");
    assert.deepEqual(tree(box.home), state);
  }
  assert.deepEqual((await restore("cursor")).edits, []);
});

test("restore overwrites neither a new server of the same name nor an edit to ours", async (t) => {
  const box = sandbox(t);
  box.write(FILES.cursor, { mcpServers: { autorouter: ROUTER, a: { command: "a" }, b: { command: "b" } } });
  const { adopt, restore } = inProcess(box);
  await adopt("cursor");
  box.write(FILES.cursor, { mcpServers: { autorouter: ROUTER, a: { command: "new-a" } } });
  box.config(read(box, CONFIG).replace('"command": "b"', '"command": "new-b"'));

  const { notes } = await restore("cursor");

  const commands = (table) => [table.a.command, table.b.command];
  assert.deepEqual(commands(data(box, FILES.cursor).mcpServers), ["new-a", "b"]);
  assert.deepEqual(commands(data(box, CONFIG).servers), ["a", "new-b"]);
  assert.equal(notes.length, 3);
});

test("an unreachable server stays with its remedy and exit code 1, and --force moves it", async (t) => {
  const box = sandbox(t);
  box.write("~/elsewhere/.claude.json", {
    mcpServers: { up: unruly(box).entry, down: { command: "no-such-program" } },
  });
  const adopt = (...flags) =>
    box.run(["adopt", "--harness", "claude", ...flags], { env: { CLAUDE_CONFIG_DIR: box.path("~/elsewhere") } });
  const original = [box.home, box.env.TMPDIR].map((dir) => tree(dir, /^$/));

  const dry = await adopt("--dry-run");
  assert.deepEqual(
    [box.home, box.env.TMPDIR].map((dir) => tree(dir, /^$/)),
    original,
  );
  const real = await adopt();
  assert.deepEqual([dry.code, real.code], [0, 1]);
  assert.match(real.stdout, /skip +server down: .*not found.*\n +Install it/);
  const [planned, done] = [dry, real].map(({ stdout }) => stdout.replace(/\d+ MiB/, ""));
  assert.ok(done.startsWith(planned.replace(/Dry run.*\n/, "")), done);

  assert.equal((await adopt("--force")).code, 0);
  assert.deepEqual(Object.keys(data(box, "~/elsewhere/.claude.json").mcpServers), ["autorouter"]);
  assert.equal(read(box, FILES.claude), undefined);
});

test("a mistyped --keep moves nothing", async (t) => {
  const box = sandbox(t);
  box.write(FILES.cursor, { mcpServers: { github: DB } });
  await assert.rejects(inProcess(box).adopt("cursor", { keep: ["gihtub"] }), { fix: 'Did you mean "github"?' });
});

test("the harness waits for the router's calls as long as the slowest server may take to start and answer", async (t) => {
  const box = sandbox(t);
  box.write(FILES.codex, codexDb("tool_timeout_sec = 900"));
  await inProcess(box).adopt("codex");
  assert.equal(data(box, FILES.codex).mcp_servers.autorouter.tool_timeout_sec, 930);
});

test("a server that we have no grant for stays, and the remedy is to log in", async (t) => {
  const box = sandbox(t);
  const server = createServer((_, response) => response.writeHead(401, { "www-authenticate": "Bearer" }).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  box.defer(() => server.close().closeAllConnections());
  box.write(FILES.cursor, { mcpServers: { db: { url: `http://127.0.0.1:${server.address().port}/mcp` } } });
  const { code, stdout } = await box.run(["adopt", "--target", "cursor"]);
  assert.match(stdout, /skip +server db: .*\n +Run: autorouter login db/);
  assert.deepEqual([code, Object.keys(data(box, FILES.cursor).mcpServers)], [1, ["db"]]);
});

test("at a terminal adopt asks first, and a no changes nothing", async (t) => {
  const box = sandbox(t);
  box.write(FILES.cursor, { mcpServers: { db: DB } });
  const [original, adopt] = [
    tree(box.home),
    (input) => box.run(["adopt", "--target", "cursor", "--force"], { terminals: ["stdin", "stderr"], input }),
  ];
  const declined = await adopt("n\n");
  assert.match(declined.stderr, /move +server db.*Go ahead/s);
  assert.deepEqual([declined.code, tree(box.home)], [1, original]);
  assert.deepEqual([(await adopt("y\n")).code, Object.keys(data(box, CONFIG).servers)], [0, ["db"]]);
});

test("restore does not undo the adopt of another folder than the one it is given", async (t) => {
  const box = sandbox(t);
  box.write("~/work/.claude.json", { mcpServers: { db: DB } });
  await box.json(["adopt", "--target", "claude", "--force", "--config-dir", "~/work"]);
  const restore = async (dir) => (await box.run(["restore", "--target", "claude", "--config-dir", dir])).code;
  assert.deepEqual([await restore("~/home"), await restore("~/work")], [1, 0]);
  assert.deepEqual(data(box, "~/work/.claude.json"), { mcpServers: { db: DB } });
});

test("adopting a server again adds its new rules to those that it first brought", async (t) => {
  const box = sandbox(t);
  const { adopt, workspace } = inProcess(box);
  for (const tool of ["drop", "query"]) {
    box.write(FILES.codex, codexDb(`disabled_tools = ["${tool}"]`));
    await adopt("codex");
  }
  assert.deepEqual(
    ["drop", "query"].map((tool) => guard(workspace(), "exclude", tool)),
    [true, true],
  );
});
