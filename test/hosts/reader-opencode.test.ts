// Compares our reading of opencode's servers with the real program's. It is slow to start, so set ALL_HOSTS=1.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { harnessNamed } from "../../engine/harness/registry.ts";
import { data, FILES, read, reasonFor, tree } from "../adopt/support.ts";
import { gitRepository } from "../support/workspace.ts";
import { assertSameLimits, keysUsed, LIMIT_MS, SLOW_SERVER, subsetsOf, textsOf } from "./support/generated.ts";
import { harness } from "./support/harness.ts";
import { LAUNCHES } from "./support/launches.ts";
import { assertSameServers, witnesses } from "./support/readers.ts";
import { administeredSandbox } from "./support/system-files.ts";

const skip = !process.env.ALL_HOSTS && "set ALL_HOSTS=1";
const DIR = "~/.config/opencode";
/** The scripted model is named in the user's file, which leaves `OPENCODE_CONFIG` to the tests. */
const BASE = {
  $schema: "https://opencode.ai/config.json",
  share: "disabled",
  provider: { anthropic: { options: { baseURL: "{env:MODEL_URL}/v1", apiKey: "sk-ant-dummy" } } },
};
const LAUNCH = {
  ...LAUNCHES.opencode,
  session: (_, { url }) => ({ args: ["run", "-m", "anthropic/claude-sonnet-4-5", "go"], env: { MODEL_URL: url } }),
};

/** The keys of an entry in both formats, from the schemas in opencode's program. Their code is minified. */
function schemaKeys() {
  const program = readFileSync(LAUNCH.program);
  const keysBetween = (first, last, prefix = "") => {
    const start = program.indexOf(first);
    assert.ok(start >= 0, `opencode no longer has ${first}`);
    const code = program.toString("latin1", start, program.indexOf(last, start));
    const plain = code.replace(/"[^"]*"/g, '""').replace(/\(\{(description|identifier|minimum):[^}]*\}\)/g, "");
    return [...plain.matchAll(/(\w+):/g)].map(([, key]) => prefix + key);
  };
  return [
    ...keysBetween('type:U("local").annotate', '"McpLocalConfig"}'),
    ...keysBetween('type:U("remote").annotate', '"McpRemoteConfig"}'),
    ...keysBetween('clientId:c(o).annotate({description:"OAuth', '"McpOAuthConfig"}', "oauth."),
    ...keysBetween('type:U("local"),command:M(o),cwd', "})])"),
    ...keysBetween("client_id:c(o),client_secret", "}),Bt=", "oauth."),
    ...keysBetween("startup:c(at),catalog", "})", "timeout."),
  ].filter((key) => !key.endsWith("identifier"));
}

function scenario(box, variables = {}) {
  const opencode = harness(box, "opencode", LAUNCH);
  return {
    target: "opencode",
    env: { ...opencode.environment(), ...variables },
    run: (script) => opencode.session({ script, env: variables }),
    ownVariables: /^(AGENT|OPENCODE)$/,
    // The last one is set once opencode has begun to install packages, in the background.
    sessionVariables: /^(MODEL_URL|OPENCODE_PID|npm_config_user_agent)$/,
  };
}

const launchers = (seen) => ({
  local: (label, more, ...args) => ({ type: "local", command: ["node", ...seen.args(label), ...args], ...more }),
  remote: (label, more) => ({ type: "remote", url: seen.url(label), ...more }),
});

const VARIABLES = {
  PLAIN: "plain",
  EMPTY: "",
  MY_TOKEN: "a-secret",
  DOLLAR: "$&${PLAIN}",
  ESCAPED: "a\\\\b",
  NAME: "key",
};
const CARRIED_FORMS = [
  "{env:PLAIN}",
  "{env:MY_TOKEN}",
  "{env:EMPTY}",
  "{env:UNSET}",
  "{env:DOLLAR}",
  "$PLAIN",
  "{x:y}",
];
/** Each of these keeps a server where it is. */
const OTHER_FORMS = [
  "{file:key}",
  "{file:~/key}",
  "{file:{env:NAME}}",
  "{env:ESCAPED}",
  "{env:A-B}",
  "${PLAIN}{env:PLAIN}",
];

function generated(seen) {
  const { local, remote } = launchers(seen);
  const text = textsOf(CARRIED_FORMS);
  const only = (keys, all) => Object.fromEntries(Object.entries(all).filter(([key]) => keys.includes(key)));
  const moving = {};
  for (const [at, keys] of subsetsOf(["environment", "cwd", "enabled", "timeout"], 4).entries()) {
    const all = { environment: { ONE: text(), PLAIN: text() }, cwd: "{env:PLAIN}", enabled: true, timeout: 45_000 };
    moving[`local${at}`] = local(`local${at}`, only(keys, all), text(), text());
  }
  for (const [at, keys] of subsetsOf(["headers", "oauth", "enabled", "timeout"], 3).entries()) {
    const oauth = { clientId: "{env:PLAIN}", clientSecret: "{env:MY_TOKEN}", scope: "read write" };
    const all = { headers: { "X-One": text(), "X-Two": text() }, oauth, enabled: true, timeout: 45_000 };
    moving[`remote${at}`] = remote(`remote${at}`, only(keys, all));
  }
  Object.assign(moving, {
    sse: { type: "remote", url: `${seen.sseUrl("sse")}&v={env:PLAIN}`, oauth: false },
    literal: local("literal", {}, "${PLAIN}"),
    by_type: local("by_type", { url: seen.url("unused") }),
    servers: local("servers"),
    newer: local("newer", { disabled: false, timeout: { catalog: 45_000, execution: 45_000 } }),
    newer_oauth: remote("newer_oauth", { oauth: { client_id: "id", client_secret: "{env:MY_TOKEN}", scope: "read" } }),
    port: remote("port", { oauth: { clientId: "id", callbackPort: 1234 } }),
    redirect: remote("redirect", { oauth: { redirectUri: "http://127.0.0.1:1234/x" } }),
    newer_port: remote("newer_port", { oauth: { callback_port: 1234 } }),
    newer_redirect: remote("newer_redirect", { oauth: { redirect_uri: "http://127.0.0.1:1234/x" } }),
  });

  const staying = {
    ...Object.fromEntries(OTHER_FORMS.map((form, at) => [`form${at}`, local(`form${at}`, {}, `<${form}>`)])),
    named: remote("named", { headers: { "X-{env:NAME}": "{file:key}" } }),
    codemode: local("codemode", { codemode: true }),
    startup: local("startup", { timeout: { startup: 45_000 } }),
    uneven: local("uneven", { timeout: { catalog: 45_000, execution: 90_000 } }),
    unknown: local("unknown", { env: { IGNORED: "1" } }),
  };
  return { moving, staying };
}

test("every key and variable form of an entry", { skip }, async (t) => {
  const box = administeredSandbox(t);
  const seen = await witnesses(t, box);
  const { moving, staying } = generated(seen);
  const mcp = { ...moving, ...staying };
  const used = keysUsed(Object.values(mcp), ["oauth", "timeout"]);
  assert.deepEqual(
    [...schemaKeys(), ...harnessNamed("opencode").carries.entryKeys].filter((key) => !used.has(key)),
    [],
    "keys that no entry of this test has",
  );
  box.write(FILES.opencode, { ...BASE, mcp });
  box.write(`${DIR}/key`, 'beside "the" config\n');
  box.write("~/key", " at home\r\n");
  box.write("plain/file", "");
  box.write(".env", "UNREAD=1\n");

  const { direct } = await assertSameServers(box, seen, { ...scenario(box, VARIABLES), stays: Object.keys(staying) });

  assert.deepEqual(Object.keys(direct).sort(), Object.keys(mcp).sort());
  assert.doesNotMatch(read(box, "~/.config/autorouter/config.json"), /a-secret/);
});

test("every layer and layout, merged in opencode's order", { skip }, async (t) => {
  const box = administeredSandbox(t);
  const seen = await witnesses(t, box);
  const { local } = launchers(seen);
  const places = {
    legacy: `${DIR}/config.json`,
    json: `${DIR}/opencode.json`,
    jsonc: `${DIR}/opencode.jsonc`,
    named: "~/named/config.json",
    home: "~/.opencode/opencode.json",
    dir: "~/dir/opencode.jsonc",
    inline: undefined,
    managed: "/etc/opencode/opencode.json",
  };
  const labels = Object.keys(places);
  // Each layer sets its own variable and those of all later ones, so `shared` shows which of any two wins.
  const documents = Object.fromEntries(
    labels.map((label, at) => {
      const environment = Object.fromEntries(labels.slice(at).map((later) => [`UP_TO_${later}`, label]));
      const shared = local("shared", { environment: { ...environment, [`FILE_${label}`]: "{file:key}" } }, label);
      box.write((places[label] ?? "./x").replace(/[^/]*$/, "key"), `beside ${label}`);
      return [label, { $schema: BASE.$schema, mcp: { [label]: local(label), shared } }];
    }),
  );
  Object.assign(documents.json.mcp, { woken: local("woken", { enabled: false }), muted: local("muted") });
  Object.assign(documents.jsonc, BASE);
  Object.assign(documents.jsonc.mcp, {
    woken: { enabled: true, environment: { DROPPED: "1" } },
    off: local("off", { disabled: true }),
    twice: local("twice"),
    timeout: { catalog: 45_000, execution: 45_000 },
    servers: {
      nested: local("nested", { disabled: false }),
      nested_usual: local("nested_usual", { enabled: true, timeout: 45_000 }),
      nested_off: local("nested_off", { disabled: true }),
      nested_faulty: local("nested_faulty", { timeout: 45_000 }),
      twice: local("lost_to_flat"),
    },
  });
  Object.assign(documents.dir.mcp, { muted: { enabled: false }, unquoted: local("unquoted", { enabled: "SWITCH" }) });
  for (const label of labels.filter((it) => places[it])) {
    box.write(places[label], JSON.stringify(documents[label]).replace('"SWITCH"', "{env:IS_ON}"));
  }
  box.write(`${DIR}/plugins/mine.js`, "export const Mine = async () => ({});");
  const variables = {
    OPENCODE_CONFIG: box.path(places.named),
    OPENCODE_CONFIG_DIR: box.path("~/dir"),
    OPENCODE_CONFIG_CONTENT: JSON.stringify(documents.inline),
    OPENCODE_PURE: "1",
    IS_ON: "true",
  };

  const elsewhere = labels.filter((label) => !label.startsWith("json"));
  const stays = [...elsewhere, "shared", "woken", "twice", "nested", "nested_usual", "unquoted"];
  const { direct, plan } = await assertSameServers(box, seen, { ...scenario(box, variables), stays });

  assert.deepEqual(Object.keys(direct).sort(), [...stays, "json", "jsonc"].sort());
  assert.match(reasonFor(plan, "mine.js"), /plugin/);
  assert.equal(data(box, "~/.config/autorouter/config.json").servers.json.toolTimeoutSec, 45);
});

test("a project's entries build on the user's, once they are approved", { skip }, async (t) => {
  const box = administeredSandbox(t);
  gitRepository(box);
  const seen = await witnesses(t, box);
  const { local, remote } = launchers(seen);
  const { env, run } = scenario(box);
  box.write(FILES.opencode, { ...BASE, mcp: { web: remote("mine", { headers: { A: "user", B: "user" } }) } });
  box.write("opencode.json", {
    mcp: { web: remote("web", { headers: { B: "json" } }), db: local("lost", { cwd: "." }) },
  });
  box.write("opencode.jsonc", { mcp: { db: local("lost", { environment: { A: "jsonc", B: "jsonc" } }) } });
  box.write(".opencode/opencode.json", { mcp: { db: local("db", { environment: { B: "{file:key}" } }) } });
  box.write(".opencode/key", "inner");
  const launches = () => {
    const { db, ...others } = seen.take();
    return { ...others, ...(db && { db: { ...db, env: [db.env.A, db.env.B] } }) };
  };

  await run([]);
  const direct = launches();
  await box.run(["reindex"], { env });
  assert.deepEqual(launches(), {});
  await box.json(["approve", "web", "db", "--yes"], { env });
  await box.run(["reindex"], { env });

  assert.deepEqual(launches(), direct);
  assert.deepEqual([direct.web.headers, direct.db.env], [{ a: "user", b: "json" }, ["jsonc", "inner"]]);
});

test("progress extends a call's limit, with or without the router", { skip }, async (t) => {
  const box = administeredSandbox(t);
  const mcp = { slow: { type: "local", command: SLOW_SERVER } };
  box.write(FILES.opencode, { ...BASE, mcp, experimental: { mcp_timeout: LIMIT_MS } });
  const { env, run } = scenario(box);
  await assertSameLimits({
    run: async (script) => (await run(script)).results,
    adopt: () => box.json(["adopt", "--target", "opencode"], { env }),
    expected: { brief: "answered", silent: "cut", reporting: "answered" },
  });
});

test("the check after an adopt starts no server, and undoes what opencode rejects", { skip }, async (t) => {
  const box = administeredSandbox(t);
  const seen = await witnesses(t, box);
  const { local, remote } = launchers(seen);
  const other = box.write("~/.opencode/opencode.json", {});
  const { env } = scenario(box, { OPENCODE_CONFIG: other });
  const mcp = { db: local("db"), kept: remote("kept", { headers: { A: "{file:key}", B: "{file:~/key}" } }) };
  for (const path of [`${DIR}/key`, "~/key"]) box.write(path, "a-secret");
  const adopt = () => box.run(["adopt", "--target", "opencode"], { env });
  const theirs = () => tree(box.home, /autorouter/);

  box.write(FILES.opencode, { mcp, share: "{file:key}" });
  const original = theirs();
  const { stderr } = await adopt();
  assert.match(stderr, /was undone.*Configuration is invalid at opencode\.jsonc/s);
  assert.doesNotMatch(stderr, /a-secret/);
  assert.deepEqual(theirs(), original);

  box.write(FILES.opencode, { mcp });
  assert.equal((await adopt()).code, 0);
  assert.deepEqual(Object.keys(seen.take()), ["db"]);
  assert.deepEqual(Object.keys(theirs()), Object.keys(original));
  assert.deepEqual([Object.keys(data(box, FILES.opencode)), data(box, other)], [["mcp"], {}]);
});
