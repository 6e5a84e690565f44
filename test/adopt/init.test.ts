import assert from "node:assert/strict";
import { test } from "node:test";
import { locatingVariables } from "../../engine/config/store-variables.ts";
import { HARNESSES, harnessNamed } from "../../engine/harness/registry.ts";
import { execute, prepare } from "../../engine/setup/apply/execute.ts";
import { missingReadPermission, planInit } from "../../engine/setup/plan/init.ts";
import { readPlanContext } from "../../engine/setup/plan/plan-context.ts";
import { sandbox } from "../support/sandbox.ts";
import { data, FILES, inProcess, launcherEntry, ROUTER, read, SETTINGS, tree } from "./support.ts";

const init = (box, target, options = {}, env = {}) =>
  execute(inProcess(box, env).request(target), `init-${target}`, (context) => planInit(context, options));

const ENTRIES = {
  claude: { type: "stdio", ...ROUTER, alwaysLoad: true },
  codex: {
    ...ROUTER,
    startup_timeout_sec: 60,
    required: true,
    omit_tools_from: ["deferred"],
    env_vars: [...HARNESSES.flatMap(({ homeVariable }) => homeVariable ?? []), ...locatingVariables(process)],
  },
  cursor: ROUTER,
  vscode: { type: "stdio", ...ROUTER },
  gemini: { ...ROUTER, env: { PASSWORD_STORE_DIR: "${PASSWORD_STORE_DIR}" } },
  opencode: { type: "local", command: [ROUTER.command, ...ROUTER.args] },
  "claude-desktop": ROUTER,
};
const PRIMERS = {
  codex: "~/.codex/AGENTS.md",
  cursor: ".cursor/rules/autorouter.mdc",
  vscode: ".github/copilot-instructions.md",
};

for (const [target, entry] of Object.entries(ENTRIES)) {
  test(`init registers the router in ${target}, once`, async (t) => {
    const box = sandbox(t);
    if (target === "opencode") box.write(FILES.opencode, "");
    await init(box, target);
    assert.deepEqual(data(box, FILES[target]), { [harnessNamed(target).key]: { autorouter: entry } });
    assert.equal(Object.keys({ ...tree(box.home), ...tree(box.project) }).length, PRIMERS[target] ? 2 : 1);
    if (PRIMERS[target])
      assert.match(read(box, PRIMERS[target]), /<!-- autorouter -->\n.*find_capabilities.*\n<!-- \/autorouter -->\n$/s);
    assert.deepEqual((await init(box, target)).edits, []);
  });
}

test("init renews an old entry and an old primer in place, and keeps what the user added", async (t) => {
  const box = sandbox(t);
  const old = "<!-- autorouter -->\r\nold words\r\n<!-- /autorouter -->";
  box.write(
    FILES.codex,
    '[mcp_servers.hub] # mine\ncommand = "npx"\nargs = ["autorouter-mcp"]\n[mcp_servers.hub.env]\nA = "1"\n',
  );
  box.write(FILES.claude, { mcpServers: { db: { command: "db", env: { K: "${DB_TOKEN}" } } } });
  box.write(PRIMERS.codex, `Before\r\n${old}\r\nAfter\r\n`);
  box.write("~/.claude/CLAUDE.md", `Mine\r\n\r\n${old}\r\n`);

  await init(box, "codex", { selectorModel: "mini" });
  await init(box, "claude");

  const env = { A: "1", AUTOROUTER_SELECTOR_MODEL: "mini" };
  assert.deepEqual(data(box, FILES.codex).mcp_servers, {
    hub: { ...ENTRIES.codex, env, env_vars: [...ENTRIES.codex.env_vars, "DB_TOKEN"] },
  });
  for (const name of ["CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"]) {
    assert.ok(data(box, FILES.codex).mcp_servers.hub.env_vars.includes(name), name);
  }
  assert.match(read(box, FILES.codex), /# mine/);
  assert.match(read(box, PRIMERS.codex), /^Before\r\n<!-- autorouter -->\r\nMCP tools.*-->\r\nAfter\r\n$/s);
  assert.equal(read(box, "~/.claude/CLAUDE.md"), "Mine\r\n");
});

test("Codex is told to pass on the variables that the configured providers read, and no other key", async (t) => {
  for (const [config, names] of [
    [{ embeddings: { provider: "voyage" }, selector: { provider: "openai" } }, ["VOYAGE_API_KEY", "VOYAGE_API_BASE"]],
    [{ embeddings: { provider: "ollama" }, selector: { apiKeyEnv: "MY_KEY" } }, ["MY_KEY", "OLLAMA_HOST"]],
    [{ selector: { mode: "api", provider: "anthropic" } }, ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"]],
  ]) {
    const box = sandbox(t);
    box.config(config);
    await init(box, "codex");
    assert.deepEqual(data(box, FILES.codex).mcp_servers.autorouter.env_vars, [...ENTRIES.codex.env_vars, ...names]);
  }
});

test('with expose: "all" the marks that always load the tools go', async (t) => {
  const box = sandbox(t);
  for (const target of ["claude", "codex"]) await init(box, target);
  box.config({ expose: "all" });
  for (const target of ["claude", "codex"]) await init(box, target);
  assert.doesNotMatch(
    read(box, FILES.claude) + read(box, FILES.codex) + read(box, PRIMERS.codex),
    /alwaysLoad|omit_tools_from|find_cap/,
  );
});

test("the rule for reading results is printed without a terminal, and written only on a yes", async (t) => {
  const box = sandbox(t);
  const rule = "Read(~/.cache/autorouter/results/**)";
  const { stdout } = await box.run(["init", "--target", "claude", "--yes"]);
  assert.deepEqual([stdout.includes(rule), read(box, SETTINGS).includes(rule)], [true, false]);
  assert.deepEqual(data(box, FILES.claude).mcpServers.autorouter, { ...ENTRIES.claude, ...launcherEntry(box) });

  await init(box, "claude", { allowsReading: true });
  assert.equal(data(box, SETTINGS).permissions.allow.at(-1), rule);
  box.config({ resultsDir: "/srv/results" });
  assert.equal(missingReadPermission(readPlanContext(inProcess(box).request("claude"))).rule, "Read(//srv/results/**)");
});

test("a config that the environment names is written into the entry, for a harness that has no shell", async (t) => {
  const box = sandbox(t);
  await init(box, "cursor", {}, { AUTOROUTER_CONFIG: "mine.json" });
  assert.deepEqual(data(box, FILES.cursor).mcpServers.autorouter.env, { AUTOROUTER_CONFIG: box.path("mine.json") });
});

test("a direct entry for a copy in the cache of npx warns that the harness may lose it", async (t) => {
  const request = inProcess(sandbox(t)).request("cursor");
  const launch = {
    command: "node",
    args: ["/home/me/.npm/_npx/1a/node_modules/autorouter-engine/dist/autorouter.cjs"],
  };
  const notesOf = async (its) => (await prepare(its, (context) => planInit(context, { allowsReading: false }))).notes;
  assert.match((await notesOf({ ...request, launch }))[0].message, /cache of npx/);
  assert.deepEqual(await notesOf(request), []);
});
