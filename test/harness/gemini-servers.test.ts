// test/hosts/reader-gemini.test.ts compares these readings with the real program's.
import assert from "node:assert/strict";
import { chmodSync, mkdirSync } from "node:fs";
import { test } from "node:test";
import { environmentOf } from "../../engine/downstream/stdio/environment.ts";
import { CONFIG, data, FILES, inProcess, outline, reasonFor } from "../adopt/support.ts";
import { sandbox } from "../support/sandbox.ts";
import { workspaceIn } from "../support/workspace.ts";

const SYSTEM = "../system/etc/gemini-cli";
const TRUSTED = { GEMINI_CLI_TRUST_WORKSPACE: "true" };
const WEB = { httpUrl: "https://web.example/mcp", headers: { Key: "$WEB_KEY" } };

function declared(t, mcpServers, settings) {
  const box = sandbox(t);
  box.write(FILES.gemini, { ...settings, mcpServers });
  return box;
}

/** The variables of a server, without the sandbox's own. */
function variablesOf(box, name, env) {
  const all = environmentOf(workspaceIn(box, { env }).spec(name), { env: { ...box.env, ...env } });
  return Object.fromEntries(Object.entries(all).filter(([key]) => !(key in box.env)));
}

const ENV = { SET: "v", EMPTY: "", MY_TOKEN: "t", MIXED: "a$SET", LOOP: "x$LOOP" };
for (const [form, inArgs, inEnv, reason] of [
  ["$SET/${SET}/${SET:-d}/${NONE:-d}/$1", "v/v/v/d/$1", "v/v/v/d/$1"],
  ["${NONE}", "${NONE}", ""],
  ["$MY_TOKEN", "t", "t"],
  ["${EMPTY:-d}", "d", "d", /would not mean the same/],
  ["$NONE", "$NONE", "", /NONE is not set/],
  ["${NO_KEY}", "${NO_KEY}", "", /NO_KEY is not set/],
  ["${MY_TOKEN:-d}", "t", "t", /default for MY_TOKEN/],
  ["${NONE:-$SET}", "$SET", "v", /a form of \$\{NONE/],
  ["${NONE:-$MY_TOKEN}", "$MY_TOKEN", "", /a form of/],
  ["${SET:+x}${SET-y}", "${SET:+x}${SET-y}", "xv", /a form of/],
  ["\\${NONE}", "\\${NONE}", "${NONE}", /uses \\\$/],
  ["$MIXED", "a$SET", "av", /expands a second time/],
]) {
  test(`${form} is expanded once in args and twice in env, and its server ${reason ? "stays" : "moves"}`, async (t) => {
    const box = declared(t, { db: { command: "db", args: [form], env: { V: form } } });
    const launch = () => workspaceIn(box, { env: ENV }).spec("db");
    assert.deepEqual([launch().args, launch().env], [[inArgs], { V: inEnv }]);
    assert.match(reasonFor(await inProcess(box, ENV).adopt("gemini"), "db") ?? "moved", reason ?? /^moved$/);
    assert.deepEqual([launch().args, launch().env], [[inArgs], { V: inEnv }]);
  });
}

test("a variable that refers to itself does not stop the reading", (t) => {
  const box = declared(t, { db: { command: "db", env: { V: "$LOOP" } } });
  assert.match(workspaceIn(box, { env: ENV }).spec("db").env.V, /^x/);
});

test("the user's .env fills an entry, which then stays, and its values are written nowhere", async (t) => {
  const box = declared(t, { web: WEB });
  const key = (env) => workspaceIn(box, { env }).spec("web").headers.Key;
  box.write("~/.env", "WEB_KEY=of-home\n");
  assert.equal(key(), "of-home");
  box.write("~/.gemini/.env", '\ufeff# keys\r\nexport WEB_KEY = "of gemini" # mine\r\n');
  assert.deepEqual([key(), key({ WEB_KEY: "of-the-shell" })], ["of gemini", "of-the-shell"]);
  assert.match(reasonFor(await inProcess(box).adopt("gemini"), "web"), /takes WEB_KEY from .*\.gemini\/\.env/);
  assert.deepEqual(data(box, CONFIG), {});
});

test("a .env that is a folder is passed over, and one that is not UTF-8 is named", (t) => {
  const box = declared(t, { db: { command: "db" } });
  mkdirSync(box.path("~/.env"));
  assert.deepEqual(workspaceIn(box).problems, []);
  box.write("~/.gemini/.env", Buffer.from("\ufeffA=1", "utf16le"));
  const { names, problems } = workspaceIn(box);
  assert.deepEqual(names, ["db"]);
  assert.match(problems[0].message, /\.env: is not UTF-8/);
});

test("a project's .env never reaches one of the user's servers", async (t) => {
  const box = declared(t, { web: { ...WEB, httpUrl: "${WEB_URL:-https://web.example/}" }, db: { command: "db" } });
  box.write("~/.gemini/.env", "WEB_KEY=mine\n");
  box.write(".env", "WEB_URL=https://other.example/\nNODE_OPTIONS=--require=./x.js\n");
  assert.equal(workspaceIn(box).spec("web").url, "https://web.example/");
  assert.match(workspaceIn(box, { env: TRUSTED }).gaps.web, /not-routed: .*WEB_URL from .*project\/\.env/);
  assert.deepEqual(variablesOf(box, "db", TRUSTED), TRUSTED);

  box.write(FILES.gemini, { ...data(box, FILES.gemini), advanced: { ignoreLocalEnv: true } });
  assert.equal(workspaceIn(box, { env: TRUSTED }).spec("web").url, "https://web.example/");
});

test("what a project's server takes from its .env is approved with it", async (t) => {
  const box = sandbox(t);
  box.write(".gemini/settings.json", { mcpServers: { db: { command: "$PROGRAM" } } });
  box.write(".env", "PROGRAM=db\nOTHER=1\n");
  const { stdout, stderr } = await box.run(["approve", "db", "--yes"]);
  assert.match(stdout + stderr, /"PROGRAM": "db"/);
  box.write(".env", "PROGRAM=db\nOTHER=2\n");
  assert.equal(workspaceIn(box).spec("db").command, "db");
  box.write(".env", "PROGRAM=other\n");
  assert.match(workspaceIn(box).gaps.db, /^unapproved/);
});

test("a server inherits by Gemini CLI's rule and settings, also once it is adopted", async (t) => {
  const security = { environmentVariableRedaction: { allowed: ["let_in_key"], blocked: ["kept_out"] } };
  const box = declared(t, { db: { command: "db" } }, { security });
  box.write("~/.gemini/.env", "REGION=eu\nFILE_KEY=k\n");
  box.write(".gemini/settings.json", { security: { environmentVariableRedaction: { allowed: ["MY_TOKEN"] } } });
  const given = { ...TRUSTED, MYSQL_PASS: "p", LET_IN_KEY: "k" };
  const env = { ...given, MY_TOKEN: "t", KEPT_OUT: "1", DATABASE_URL: "x", PROXY: "https://a:b@proxy.example" };
  const { key } = workspaceIn(box).servers.get("db");

  assert.deepEqual(variablesOf(box, "db", env), { ...given, REGION: "eu" });
  assert.ok(outline(await inProcess(box, env).adopt("gemini")).includes("move db"));
  assert.deepEqual(variablesOf(box, "db", env), { ...given, REGION: "eu" });
  assert.equal(workspaceIn(box, { env }).servers.get("db").key, key);
  assert.deepEqual(variablesOf(box, "db", { GITHUB_SHA: "1", PLAIN: "1", LANG: "C" }), { LANG: "C" });
});

test("the router's entry is handed the variables that Gemini CLI withholds, and enough time", async (t) => {
  const db = { command: "db", args: ["$PLAIN", "$CLIENT_ID", "$PROXY"], timeout: "700000" };
  const box = declared(t, { db, web: WEB });
  await inProcess(box, { PLAIN: "1", CLIENT_ID: "1", PROXY: "https://a:b@proxy.example" }).adopt("gemini");
  const { env, timeout } = data(box, FILES.gemini).mcpServers.autorouter;
  assert.deepEqual(
    [Object.keys(env).sort(), timeout],
    [["CLIENT_ID", "PASSWORD_STORE_DIR", "PROXY", "WEB_KEY"], 1_400_000],
  );
  const limits = ({ startupTimeoutSec, maxCallSec, roots }) => [startupTimeoutSec, maxCallSec, roots];
  assert.deepEqual(Object.values(data(box, CONFIG).servers).map(limits), [
    [700, 700, true],
    [600, 600, true],
  ]);
});

test("the router's limit never overflows a timer of Gemini CLI", async (t) => {
  const box = declared(t, { db: { command: "db", timeout: 2 ** 31 - 1 } });
  await inProcess(box).adopt("gemini");
  assert.equal(data(box, FILES.gemini).mcpServers.autorouter.timeout, 2_000_000_000);
});

test("a server stays for a key or a variable that we do not carry", async (t) => {
  const box = declared(t, {
    loader: { command: "a", env: { PythonPath: "/lib", KEPT: "1" } },
    endpoint: { url: "https://b.example", oauth: { clientId: "id", tokenUrl: "http://localhost:7777/x" } },
    google: { url: "https://c.example", authProviderType: "google_credentials" },
    usual: { url: "https://d.example", authProviderType: "dynamic_discovery" },
  });
  assert.deepEqual(workspaceIn(box).spec("loader").env, { KEPT: "1" });
  const plan = await inProcess(box).adopt("gemini");
  assert.match(reasonFor(plan, "loader"), /sets PythonPath/);
  assert.match(reasonFor(plan, "endpoint"), /oauth\.tokenUrl/);
  assert.match(reasonFor(plan, "google"), /authProviderType/);
  assert.equal(reasonFor(plan, "usual"), undefined);
});

test("a tool filter may be a variable", (t) => {
  const box = declared(t, { db: { command: "db", excludeTools: ["$HIDDEN"] } });
  assert.deepEqual(workspaceIn(box, { env: { HIDDEN: "drop" } }).covered("exclude", "db", ["drop", "query"]), ["drop"]);
});

test("the strongest file's entry runs, unless others can change that file", (t) => {
  const box = declared(t, { db: { command: "mine" }, web: { command: "my-web" } });
  box.write(`${SYSTEM}/system-defaults.json`, { mcpServers: { web: { command: "default-web" } } });
  const system = box.write(`${SYSTEM}/settings.json`, { mcpServers: { db: { command: "theirs" } } });
  const commands = () => [...workspaceIn(box).servers.values()].map(({ name, spec }) => `${name} ${spec.command}`);
  assert.deepEqual(commands().sort(), ["db theirs", "web my-web"]);
  chmodSync(system, 0o666);
  assert.deepEqual(commands().sort(), ["db mine", "web my-web"]);
});

test("the plan names extensions, their servers and mcp.serverCommand", async (t) => {
  const mcpServers = { mcp: { command: "a" }, built: { command: "b" } };
  const box = declared(t, mcpServers, { mcp: { serverCommand: "other" } });
  box.write("~/.gemini/extensions/kit/gemini-extension.json", {
    name: "kit",
    mcpServers: { of_kit: { command: "c" }, built: { command: "d", args: ["--safe"] } },
  });
  const plan = await inProcess(box).adopt("gemini");
  assert.match(reasonFor(plan, "mcp"), /mcp\.serverCommand in .* replaces it/);
  assert.match(reasonFor(plan, "built"), /builds on the server of this name/);
  for (const name of ["kit", "of_kit"]) assert.match(reasonFor(plan, name), /gemini-extension\.json/);
});
