// Compares our reading of Gemini CLI's servers with the real program's. It is slow to start, so set ALL_HOSTS=1.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import { isRefusedInEntry } from "../../engine/harness/gemini/environment.ts";
import { harnessNamed } from "../../engine/harness/registry.ts";
import { data, FILES, reasonFor, tree } from "../adopt/support.ts";
import { geminiDriver, OFFLINE } from "./support/gemini-driver.ts";
import { assertSameLimits, keysUsed, LIMIT_MS, SLOW_SERVER, subsetsOf, textsOf } from "./support/generated.ts";
import { harness } from "./support/harness.ts";
import { installed } from "./support/launches.ts";
import { assertSameServers, witnesses } from "./support/readers.ts";
import { administeredSandbox } from "./support/system-files.ts";

const skip = !process.env.ALL_HOSTS && "set ALL_HOSTS=1";
const BUNDLE = installed("@google", "gemini-cli", "bundle");

/** The text of a declaration at the top level of Gemini CLI's code, which is not minified. */
function declaration(name) {
  for (const file of readdirSync(BUNDLE).filter((it) => it.startsWith("chunk-"))) {
    const code = readFileSync(`${BUNDLE}/${file}`, "latin1");
    const start = code.indexOf(`\nvar ${name} = `);
    if (start >= 0) return /^.*?\n[\]}]/s.exec(code.slice(start + 1))[0];
  }
  assert.fail(`Gemini CLI no longer declares ${name}`);
}
const namesIn = (name) => [...declaration(name).matchAll(/^ {2}"(\w+)"/gm)].map(([, it]) => it);

/** The keys of an entry, from Gemini CLI's schema. That leaves most of `oauth` to its manual. */
function schemaKeys() {
  const [schema] = /MCPServerConfig: \{.*?\n {2}\}/s.exec(declaration("SETTINGS_SCHEMA_DEFINITIONS"));
  const manual = readFileSync(`${BUNDLE}/docs/tools/mcp-server.md`, "utf8");
  const [oauth] = /#### OAuth configuration properties.*?####/s.exec(manual);
  return [
    ...[...schema.matchAll(/^ {6}(\w+): \{/gm)].map(([, key]) => key),
    ...[...oauth.matchAll(/^- \*\*`(\w+)`/gm)].map(([, key]) => `oauth.${key}`),
  ];
}

function scenario(box, variables) {
  const env = { ...harness(box, "gemini").environment("http://127.0.0.1:1"), ...variables };
  const session = (script) => geminiDriver.run(box, { script, args: ["--approval-mode", "yolo"], env: variables });
  return {
    target: "gemini",
    env,
    run: (script) => session([...script, { text: "done" }]),
    ownVariables: /^GEMINI_CLI(_NO_RELAUNCH)?$/,
    sessionVariables: /^GOOGLE_GEMINI_BASE_URL$/,
  };
}

const VARIABLES = {
  PLAIN: "plain",
  EMPTY: "",
  MY_TOKEN: "withheld-by-name",
  PROXY_LOGIN: "https://me:withheld-by-value@proxy.example",
  CLIENT_ID: "withheld-by-list",
  MYSQL_PASS: "not-withheld",
  MIXED: "pa$PLAIN$&word",
  LIMIT: "45000",
};
const CARRIED_FORMS = ["$PLAIN", "${PLAIN}", "${PLAIN:-d}", "${UNSET:-d e}", "${UNSET}", "$EMPTY", "$1", "5$"];
const SECRET_FORMS = ["$MY_TOKEN", "${PROXY_LOGIN}", "$CLIENT_ID", "$MYSQL_PASS"];
/** Each of these keeps a server where it is. */
const OTHER_FORMS = [
  ...["${EMPTY:-d}", "${UNSET-d}", "${PLAIN:+set}", "${UNSET:+set}", "${UNSET:-$PLAIN}", "${UNSET:-$MY_TOKEN}"],
  ...["\\$UNSET", "$MIXED", "${MY_TOKEN:-d}", "$UNSET", "${UNSET_KEY}", "$FILE_KEY", "${workspaceFolder}"],
];
/** The keys that the router does not carry, and with which Gemini CLI still reaches a server that needs no sign-in. */
const OTHER_KEYS = {
  tcp: "127.0.0.1:1",
  targetAudience: "audience",
  targetServiceAccount: "me@example.com",
  ...Object.fromEntries(
    ["authorizationUrl", "issuer", "tokenUrl"].map((key) => [`oauth.${key}`, "http://localhost:1/x"]),
  ),
  "oauth.authorizationResponseIssParameterSupported": false,
  "oauth.tokenParamName": "token",
  "oauth.audiences": ["audience"],
  "oauth.allowPrivateNetwork": true,
};

function generated(seen) {
  const text = textsOf([...CARRIED_FORMS, ...SECRET_FORMS]);
  const local = (label, ...args) => ({ command: "node", args: [...seen.args(label), ...args] });
  const common = (label) => ({
    timeout: 45_000,
    trust: true,
    description: "costs $5",
    includeTools: [`witness_${label}`, "echo"],
    excludeTools: ["other"],
    authProviderType: "dynamic_discovery",
  });
  const only = (keys, all) => Object.fromEntries(Object.entries(all).filter(([key]) => keys.includes(key)));
  const moving = {};
  for (const [at, keys] of subsetsOf(["type", "env", "cwd", ...Object.keys(common())], 4).entries()) {
    const label = `local${at}`;
    const all = { type: "stdio", env: { ONE: text(), TWO: text(), PLAIN: text() }, cwd: "$PLAIN/..", ...common(label) };
    moving[label] = { ...local(label, text(), text(), text()), ...only(keys, all) };
  }
  const addresses = [
    (label) => ({ httpUrl: `${seen.url(label)}&v=$PLAIN`, url: seen.sseUrl("unused"), type: "sse" }),
    (label) => ({ url: seen.url(label), type: "http", ...local("unused") }),
    (label) => ({ url: `${seen.url(label)}&v=\${MY_TOKEN}` }),
    (label) => ({ url: seen.url(label), type: "stdio" }),
    (label) => ({ url: seen.sseUrl(label), type: "sse" }),
    (label) => ({ url: seen.sseUrl(label) }),
  ];
  for (const [at, keys] of subsetsOf(["oauth", ...Object.keys(common())], addresses.length).entries()) {
    const label = `remote${at}`;
    const oauth = {
      enabled: true,
      clientId: "$PLAIN",
      clientSecret: "${MY_TOKEN}",
      scopes: ["read"],
      redirectUri: "http://localhost:1/x",
    };
    const headers = { "X-One": text(), "X-Two": text() };
    moving[label] = { ...addresses[at](label), headers, ...only(keys, { oauth, ...common(label) }) };
  }

  const staying = {};
  for (const [at, form] of OTHER_FORMS.entries()) {
    const label = `form${at}`;
    staying[label] = { ...local(label, `<${form}>`), env: { VALUE: `<${form}>` } };
  }
  for (const [key, value] of Object.entries(OTHER_KEYS)) {
    const [outer, inner] = key.split(".");
    staying[inner ?? outer] = { httpUrl: seen.url(inner ?? outer), [outer]: inner ? { [inner]: value } : value };
  }
  staying.headers = {
    url: seen.url("headers"),
    headers: { A: "<$UNSET>", B: "${UNSET-d}", C: "$FILE_KEY", D: "$MIXED" },
  };
  staying.refused = { ...local("refused"), env: { PYTHONPATH: "/lib", node_path: "/lib", KEPT: "1" } };
  staying.limit = { ...local("limit"), timeout: "$LIMIT" };
  staying.marked = { ...local("marked"), extension: { name: "kit", isActive: true } };
  return { moving, staying, local };
}

const DOTENV = [
  "FILE_KEY=from-the-file",
  "PLAIN=the environment wins",
  "export REGION = eu # a comment",
  'LINES="one\\ntwo # kept"',
  "RAW='one\\ntwo'",
  "BLOCK=`one",
  "two`",
  "COLON: value",
  "BLANK=",
  "HASH=a#b",
  "not an assignment",
  "DEBUG=kept in this file",
].join("\r\n");

test("every key and variable form of an entry", { skip }, async (t) => {
  const box = administeredSandbox(t);
  const seen = await witnesses(t, box);
  const { moving, staying } = generated(seen);
  const mcpServers = { ...moving, ...staying };
  const used = keysUsed(Object.values(mcpServers), ["oauth"]);
  assert.deepEqual(
    [...schemaKeys(), ...harnessNamed("gemini").carries.entryKeys].filter((key) => !used.has(key)),
    [],
    "keys that no entry of this test has",
  );
  box.write(FILES.gemini, { ...OFFLINE, mcpServers });
  box.write("~/.gemini/.env", DOTENV);
  box.write("~/.env", "UNREAD=1\n");
  box.write("plain/file", "");

  const unread = ["targetServiceAccount", "marked"];
  const stays = Object.keys(staying).filter((label) => !unread.includes(label));
  const { direct } = await assertSameServers(box, seen, { ...scenario(box, VARIABLES), unread, stays });

  assert.deepEqual(Object.keys(direct).sort(), Object.keys(mcpServers).sort());
  assert.doesNotMatch(JSON.stringify(data(box, "~/.config/autorouter/config.json")), /withheld|from-the-file/);
});

test("every layer, and every variable that it withholds", { skip }, async (t) => {
  const box = administeredSandbox(t);
  const seen = await witnesses(t, box);
  // Gemini CLI starts an administrator's server only if root alone can change its script, so these are remote.
  const remote = (label) => ({ httpUrl: seen.url(label) });
  const local = (label, more) => ({ command: "node", args: seen.args(label), ...more });
  assert.deepEqual(
    namesIn("BLOCKED_EXECUTION_ENVS").filter((name) => !isRefusedInEntry(name)),
    [],
  );
  const names = [
    ...namesIn("NEVER_ALLOWED_ENVIRONMENT_VARIABLES"),
    ...declaration("NEVER_ALLOWED_NAME_PATTERNS")
      .match(/(?<=\/)\w+(?=\/i)/g)
      .map((word) => `My_${word.toLowerCase()}_1`),
    ...["GEMINI_CLI_MY_KEY", "GIT_CONFIG_KEY_7", "SESSION_COOKIE", "SIGNAL", "LET_IN_KEY", "KEPT_OUT"],
  ].filter((name) => name !== "GOOGLE_CLOUD_PROJECT");
  const values = [
    ...["-----BEGIN EC PRIVATE KEY-----", "-----BEGIN CERTIFICATE-----", "ftp://a:b@c", "postgres://a:b@c"],
    ...[`ghp_${"a".repeat(36)}`, `AIzaSy${"a".repeat(33)}`, `AKIA${"A".repeat(16)}`, "eyJa.b.c", "eyJa.b"],
    ...[`sk_live_${"a".repeat(24)}`, "xoxb-1"],
  ];
  assert.equal(declaration("NEVER_ALLOWED_VALUE_PATTERNS").match(/^ {2}\/[^/]/gm).length, 9, "patterns of values");
  const variables = Object.fromEntries([
    ...names.map((it) => [it, "v"]),
    ...values.map((it, at) => [`VALUE_${at}`, it]),
  ]);

  box.policy("gemini-cli/system-defaults.json", {
    mcpServers: { defaults: remote("defaults"), mine: remote("lost_to_user") },
    advanced: { excludedEnvVars: ["LEFT_OUT"] },
  });
  box.policy("gemini-cli/settings.json", {
    mcpServers: {
      fixed: remote("fixed"),
      muted: { trust: false },
      unsafe: local("unsafe", { command: `${box.bin}/run` }),
    },
  });
  box.program("run", 'exec node "$@"');
  box.write(FILES.gemini, {
    ...OFFLINE,
    security: { ...OFFLINE.security, environmentVariableRedaction: { allowed: ["let_in_key"], blocked: ["kept_out"] } },
    mcp: { excluded: ["excluded"], serverCommand: ["node", ...seen.args("mcp")].join(" ") },
    mcpServers: {
      plain: local("plain"),
      mine: local("mine"),
      blocked: local("blocked", { env: { VALUE: "$KEPT_OUT" } }),
      fixed: local("lost_to_system"),
      muted: local("muted"),
      excluded: local("excluded"),
      mcp: local("lost_to_command"),
    },
  });
  box.write("~/.env", "REGION=eu\nDEBUG=1\nLEFT_OUT=1\n");
  box.write("~/.gemini/extensions/kit/gemini-extension.json", {
    name: "kit",
    version: "1.0.0",
    mcpServers: { of_kit: local("of_kit") },
  });

  const { plan } = await assertSameServers(box, seen, {
    ...scenario(box, variables),
    unread: ["mcp", "of_kit"],
    stays: ["defaults", "fixed", "mine", "blocked"],
  });
  assert.match(reasonFor(plan, "kit"), /plugin/);
});

test("a project's .env serves its own servers, and an adopted one as before", { skip }, async (t) => {
  const box = administeredSandbox(t);
  const seen = await witnesses(t, box);
  const mcpServers = { db: { command: "node", args: seen.args("db"), env: { A: "$DB_KEY", B: "$REGION" } } };
  box.write(FILES.gemini, { ...OFFLINE, mcpServers });
  box.write("~/.gemini/.env", "ONLY_AT_HOME=1\n");
  box.write(".env", "DB_KEY=of-the-project\nREGION=eu\n");
  box.write(".gemini/settings.json", { mcpServers: { web: { url: seen.url("web"), headers: { Key: "$DB_KEY" } } } });
  const { env, run } = scenario(box, {});
  const launches = async (script) => {
    await run(script);
    const all = seen.take();
    delete all.db.env.GOOGLE_GEMINI_BASE_URL;
    return all;
  };
  const adopt = async () => reasonFor(await box.json(["adopt", "--target", "gemini"], { env, cwd: box.home }), "db");

  const before = await launches([]);
  assert.equal(before.db.env.A, "of-the-project");
  await box.json(["approve", "web", "--yes"], { env });
  await box.run(["reindex"], { env });
  assert.deepEqual(seen.take(), { web: before.web });

  assert.match(await adopt(), /DB_KEY, REGION from .*\.env/);
  // Without Gemini CLI's list of its projects, we do not know of this one.
  rmSync(box.path("~/.gemini/projects.json"));
  assert.equal(await adopt(), undefined);
  seen.take();
  assert.deepEqual(await launches([{ tool: "call_capability", input: { id: "mcp:db/witness_db" } }]), before);
});

test("progress does not extend a call's limit, with or without the router", { skip }, async (t) => {
  const box = administeredSandbox(t);
  const [command, ...args] = SLOW_SERVER;
  box.write(FILES.gemini, { ...OFFLINE, mcpServers: { slow: { command, args, timeout: LIMIT_MS } } });
  const { env, run } = scenario(box, {});
  await assertSameLimits({
    run: async (script) => (await run(script)).requests.at(-1).results,
    adopt: () => box.json(["adopt", "--target", "gemini"], { env }),
    expected: { brief: "answered", silent: "cut", reporting: "cut" },
  });
});

test("the check after an adopt starts no server, and undoes what Gemini CLI rejects", { skip }, async (t) => {
  const box = administeredSandbox(t);
  const seen = await witnesses(t, box);
  const { env } = scenario(box, {});
  const mcpServers = { db: { command: "node", args: seen.args("db") }, kept: { httpUrl: seen.url("kept") } };
  const text = JSON.stringify({ ...OFFLINE, general: { disableAutoUpdate: true }, mcpServers });
  const adopt = () => box.run(["adopt", "--target", "gemini", "--keep", "kept"], { env });

  // We read a trailing comma, and Gemini CLI does not.
  box.write(FILES.gemini, text.replace(/\}$/, ",}"));
  const original = tree(box.path("~/.gemini"));
  assert.match((await adopt()).stderr, /was undone.*settings\.json does not load/s);
  assert.deepEqual(tree(box.path("~/.gemini")), original);

  box.write(FILES.gemini, text);
  assert.equal((await adopt()).code, 0);
  assert.deepEqual(Object.keys(seen.take()), ["db"]);
  assert.deepEqual(Object.keys(tree(box.path("~/.gemini"))).sort(), ["policies/zz-autorouter.toml", "settings.json"]);
  assert.deepEqual(data(box, FILES.gemini).general, { disableAutoUpdate: true });
});
