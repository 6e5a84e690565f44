import assert from "node:assert/strict";
import { test } from "node:test";
import { modelOf } from "../../engine/search/embedding/model.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import { data, FILES } from "../adopt/support.ts";
import { assertSucceeds } from "../auth/support.ts";
import { listen } from "../support/http-server.ts";
import { sandbox } from "../support/sandbox.ts";
import { scripted } from "../support/servers.ts";
import { proofOf, TOKEN, tokenServer } from "./support.ts";

const URL = "https://crm.example/mcp";
const OURS = "~/.config/autorouter/config.json";
const ours = (crm) => [OURS, { servers: { crm } }];
const local = (value) => ({ command: "crm", env: { KEY: value } });

function missingIn(box, env = {}) {
  const [server] = resolveWorkspace({ ...box.machine, env: { ...box.env, ...env } }, box.project).servers.values();
  return server.spec.missing;
}

for (const [title, [file, content]] of Object.entries({
  env: ours(local("${NEED}")),
  "env of the same name": ours({ command: "crm", env: { NEED: "${NEED}" } }),
  args: ours({ command: "crm", args: ["--key=${NEED}"] }),
  command: ours({ command: "${NEED}/crm" }),
  cwd: ours({ command: "crm", cwd: "/${NEED}" }),
  url: ours({ url: `${URL}?key=\${NEED}` }),
  headers: ours({ url: URL, headers: { Key: "${NEED}" } }),
  oauth: ours({ url: URL, oauth: { clientId: "${NEED}" } }),
  bearerTokenEnv: ours({ url: URL, bearerTokenEnv: "NEED" }),
  "a secret's command": ours(local({ command: ["pass", "${NEED}"] })),
  "Claude Code": [FILES.claude, { mcpServers: { crm: local("${NEED}") } }],
  Codex: [FILES.codex, `[mcp_servers.crm]\nurl = "${URL}"\nbearer_token_env_var = "NEED"`],
  "Gemini CLI": [FILES.gemini, { mcpServers: { crm: local("$NEED${OTHER:-x}${THIRD-y}") } }],
  Cursor: [FILES.cursor, { mcpServers: { crm: local("${env:NEED}") } }],
  opencode: [FILES.opencode, { mcp: { crm: { type: "local", command: ["crm", "{env:NEED}"] } } }],
})) {
  test(`an unset variable is noticed in ${title}`, (t) => {
    const box = sandbox(t);
    box.write(file, content);
    assert.deepEqual([missingIn(box), missingIn(box, { NEED: "set" })], [["NEED"], undefined]);
  });
}

test("an unset variable is noticed in the routing file", (t) => {
  const box = sandbox(t);
  const crm = { url: URL, bearerTokenEnv: "ONE", headers: { Key: "$env:TWO" } };
  box.write("~/.pi/mcp-router.json", {
    accounts: { acme: { servers: { crm } } },
    access: [{ path: box.project, accounts: ["acme"] }],
  });
  assert.deepEqual(missingIn(box).toSorted(), ["ONE", "TWO"]);
});

test("a variable is not missing if it has a default, is only text, or is the program's to fill in", (t) => {
  for (const [file, content] of [
    ours(local("${NEED:-}")),
    ours({ ...local("${NEED}"), expand: false }),
    ours({ command: "mcp-remote", args: ["Authorization:${AUTH}"], env: { AUTH: { keychain: "crm" } } }),
    [FILES.codex, '[mcp_servers.crm]\ncommand = "crm"\nargs = ["${NEED}"]'],
  ]) {
    const box = sandbox(t);
    box.write(file, content);
    assert.equal(missingIn(box), undefined);
  }
});

test("doctor names an unset variable, in text and in JSON", async (t) => {
  const box = sandbox(t);
  box.config({ servers: { crm: { ...scripted(box), env: { KEY: "${CRM_KEY}" } } } });
  assertSucceeds(await box.run(["doctor"]), /crm needs the variable CRM_KEY, which is not set/);
  assert.deepEqual((await box.json(["doctor"])).servers[0].missing, ["CRM_KEY"]);
  assert.deepEqual((await box.json(["doctor"], { env: { CRM_KEY: "set" } })).problems, []);
});

test("a vault's token is passed to the router for its secrets, and reaches no server", async (t) => {
  const box = sandbox(t);
  const shell = { OP_SERVICE_ACCOUNT_TOKEN: TOKEN };
  assertSucceeds(await box.run(["init", "--target", "codex", "--yes"], { env: shell }));
  const { env, env_vars } = data(box, FILES.codex).mcp_servers.autorouter;
  assert.ok(env_vars.includes("OP_SERVICE_ACCOUNT_TOKEN"));
  assert.deepEqual((await box.json(["init", "--target", "codex"], { env: shell })).steps, []);

  box.program("op", 'echo "$OP_SERVICE_ACCOUNT_TOKEN"');
  box.config({ servers: { crm: tokenServer(box, { TOKEN: { command: ["op"] } }).entry } });
  const proof = (name) => box.run(["call", "mcp:crm/proof", `name=${name}`], { env: { ...shell, ...env } });
  assertSucceeds(await proof("TOKEN"), new RegExp(proofOf(TOKEN)));
  assertSucceeds(await proof("OP_SERVICE_ACCOUNT_TOKEN"), /lacks it/);
});

test("doctor says if an older entry withholds what a secret needs, and init mends that", async (t) => {
  const box = sandbox(t);
  box.write(FILES.codex, '[mcp_servers.autorouter]\ncommand = "autorouter"\n');
  const env = { GNUPGHOME: box.path("~/gnupg") };
  const problems = async () => JSON.stringify((await box.json(["doctor"], { env })).problems);
  assert.doesNotMatch(await problems(), /GNUPGHOME/);
  box.config({ servers: { crm: local({ command: ["pass", "crm"] }) } });
  assert.match(await problems(), /Codex withholds GNUPGHOME from the router/);
  await box.run(["init", "--target", "codex", "--yes"]);
  assert.doesNotMatch(await problems(), /GNUPGHOME/);
});

test("a provider's usual key goes to the gateway that its variable names", async (t) => {
  const box = sandbox(t);
  const got = [];
  const { origin } = await listen(t, ({ url, headers }, response) => {
    got.push([url, headers.authorization ?? headers["x-api-key"]]);
    response.writeHead(401).end();
  });
  const tools = ["a", "b", "c", "d"].map((it) => ({
    name: `search_${it}`,
    description: "Search notes",
    inputSchema: { type: "object" },
  }));
  for (const [provider, env] of [
    ["openai", { OPENAI_API_KEY: "one", OPENAI_BASE_URL: `${origin}/v1` }],
    ["anthropic", { ANTHROPIC_API_KEY: "two", ANTHROPIC_BASE_URL: origin }],
  ]) {
    box.config({ selector: { mode: "api", provider }, servers: { notes: scripted(box, { "tools/list": { tools } }) } });
    await box.run(["search", "search notes"], { env });
  }
  assert.deepEqual(got, [
    ["/v1/chat/completions", "Bearer one"],
    ["/v1/messages", "two"],
  ]);
});

test("embeddings follow the gateway too, but not with another key or a configured address", (t) => {
  const { machine } = sandbox(t);
  const env = { OPENAI_API_KEY: "a", MINE: "b", OPENAI_BASE_URL: "https://gateway.example/v1" };
  const urlOf = (settings, more) =>
    modelOf({ provider: "openai", ...settings }, { ...machine, env: { ...env, ...more } }).endpoint.url;
  assert.equal(urlOf({}), "https://gateway.example/v1/embeddings");
  assert.equal(urlOf({}, { OPENAI_BASE_URL: "" }), "https://api.openai.com/v1/embeddings");
  assert.equal(urlOf({ apiKeyEnv: "MINE" }), "https://api.openai.com/v1/embeddings");
  assert.equal(urlOf({ baseUrl: "https://own.example" }), "https://own.example/embeddings");
});

test("Codex is told to pass on what accounts need, whichever folder init runs in", async (t) => {
  const box = sandbox(t);
  const crm = { url: URL, bearerTokenEnv: "ONE", headers: { Key: "$env:TWO" } };
  const env = { PI_MCP_ROUTER_CONFIG: box.write("~/routes.json", { accounts: { acme: { servers: { crm } } } }) };
  box.config({ accounts: { home: { servers: { notes: local("${THREE}") } } } });
  assertSucceeds(await box.run(["init", "--target", "codex", "--yes"], { env }));
  const { env_vars } = data(box, FILES.codex).mcp_servers.autorouter;
  for (const name of ["ONE", "TWO", "THREE", "HTTPS_PROXY", "PI_MCP_ROUTER_CONFIG"])
    assert.ok(env_vars.includes(name), name);
  box.write("~/routes.json", "{ broken");
  assertSucceeds(await box.run(["init", "--target", "gemini", "--yes"], { env }));
});

test("no harness is told to pass a key on without its address", async (t) => {
  const box = sandbox(t);
  box.config({ selector: { mode: "api" }, servers: { crm: local("${VOYAGE_API_KEY}") } });
  const env = { AUTOROUTER_EMBEDDINGS_BASE_URL: "https://own.example" };
  await box.run(["init", "--target", "codex", "--yes"], { env });
  const { env_vars } = data(box, FILES.codex).mcp_servers.autorouter;
  for (const name of ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "VOYAGE_API_BASE", ...Object.keys(env)])
    assert.ok(env_vars.includes(name), name);
});

test("the selector's Claude Code gets the gateway of the settings that it runs without", async (t) => {
  const box = sandbox(t);
  const tools = ["a", "b", "c", "d"].map((it) => ({
    name: `search_${it}`,
    description: "Search notes",
    inputSchema: { type: "object" },
  }));
  box.config({ selector: { mode: "cli" }, servers: { notes: scripted(box, { "tools/list": { tools } }) } });
  box.write("~/.claude/settings.json", { env: { ANTHROPIC_BASE_URL: "https://gateway.example" } });
  box.program("claude", 'echo "address=$ANTHROPIC_BASE_URL"; exit 1');
  const { stdout, stderr } = await box.run(["search", "search notes"], { env: { ANTHROPIC_API_KEY: "made-up" } });
  assert.match(stdout + stderr, /address=https:\/\/gateway\.example/);
});
