import assert from "node:assert/strict";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import { signIn } from "../auth/support.ts";
import { manualClock } from "../support/clock.ts";
import { issuer, protectedServer } from "../support/issuer.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";

const ROUTING = "~/.pi/mcp-router.json";

/** `home` for all of `code`, and in it `acme` for `proj` and `beta` for `proj2`. All have one server at one URL. */
function folders(t, url = "http://127.0.0.1:9/mcp") {
  const box = sandbox(t);
  const at = (path) => join(box.dir, path);
  for (const path of ["code/proj/deep", "code/proj2", "elsewhere"]) mkdirSync(at(path), { recursive: true });
  symlinkSync(at("code/proj"), at("elsewhere/in"));
  symlinkSync(at("elsewhere"), at("code/proj/out"));
  symlinkSync(at("code/proj2"), at("code/proj/across"));
  const servers = { tracker: { url } };
  const routing = {
    version: 1,
    accounts: { acme: { servers }, beta: { servers }, home: { servers } },
    access: [
      ["code", "home"],
      ["code/proj", "acme"],
      ["code/proj2", "beta"],
    ].map(([path, account]) => ({ path: at(path), accounts: [account] })),
  };
  box.write(ROUTING, routing);
  box.config({ import: [] });
  const resolve = (path, options) => resolveWorkspace(box.machine, at(path), options);
  const accountsIn = (path, options) => [...resolve(path, options).servers.keys()].map((name) => name.split("__")[0]);
  return { box, at, routing, resolve, accountsIn };
}

test("a folder gets the accounts of the rules at and above its real path, and no others", (t) => {
  const { accountsIn } = folders(t);
  for (const [path, accounts] of Object.entries({
    code: ["home"],
    "code/proj": ["acme", "home"],
    "code/proj/deep": ["acme", "home"],
    "code/proj2": ["beta", "home"],
    "elsewhere/in/deep": ["acme", "home"],
    "code/proj/out": [],
    "code/proj/across": ["beta", "home"],
    ".": [],
  })) {
    assert.deepEqual(accountsIn(path), accounts, path);
  }
});

test("several roots get only the accounts that all of them have, and an unknown project none", (t) => {
  const { accountsIn, resolve, at } = folders(t);
  const withRoots = (...paths) => accountsIn("code/proj", { roots: paths.map(at) });
  assert.deepEqual(withRoots("code/proj", "code/proj/deep"), ["acme", "home"]);
  assert.deepEqual(withRoots("code/proj", "code/proj2"), ["home"]);
  assert.deepEqual(
    [withRoots("code/proj", "elsewhere"), withRoots("code/proj", "code/proj/gone"), withRoots()],
    [[], [], []],
  );
  assert.match(
    resolve("code/proj", { roots: [at("code/proj"), at("code")] }).problems[0].message,
    /Not every open folder may use acme/,
  );
});

test("accounts share no process, list or mcp-remote folder, with each other or with a plain entry", (t) => {
  const { box, routing, resolve } = folders(t);
  const servers = { web: { url: "http://127.0.0.1:9/mcp" }, local: { command: "mcp-remote", cwd: "~/own" } };
  box.write(ROUTING, { ...routing, accounts: { acme: { servers }, home: { servers }, beta: {} } });
  box.config({ import: [], servers });
  const all = [...resolve("code/proj").servers.values()];
  assert.equal(new Set(all.map(({ key }) => key)).size, 6);
  const locals = all.filter(({ spec }) => spec.command);
  assert.equal(new Set(locals.map(({ spec }) => spec.env.MCP_REMOTE_CONFIG_DIR)).size, 3);
  assert.deepEqual(new Set(locals.map(({ spec }) => spec.cwd)), new Set([box.path("~/own")]));
});

test("a bad file yields no account's server, and an error that names the cause", (t) => {
  const { box, at, routing, resolve } = folders(t);
  box.config({ import: [], servers: { plain: { command: "plain" } } });
  const withRule = (rule) => ({ ...routing, access: [...routing.access, { accounts: ["acme"], ...rule }] });
  const withAccount = (accounts) => ({ ...routing, accounts: { ...routing.accounts, ...accounts } });
  // On macOS both forms lead to the folder. Elsewhere a link does that.
  mkdirSync(at("cafe\u0301"));
  if (!existsSync(at("caf\u00e9"))) symlinkSync(at("cafe\u0301"), at("caf\u00e9"));
  for (const [content, cause] of [
    ['{"accounts": ', /mcp-router.json:1:\d+: expected a value/],
    ['{"access": [], "access": []}', /"access" is given twice/],
    [{ ...routing, version: 2 }, /version: expected 1/],
    [withRule({ path: "code" }), /is not absolute/],
    [withRule({ path: "~/code" }), /is not absolute/],
    [withRule({ path: at("gone") }), /is not an existing folder/],
    [withRule({ path: at("elsewhere/in") }), /is not a real path/],
    [withRule({ path: at("caf\u00e9") }), /encodes its accents otherwise/],
    [withRule({ path: at("code"), accounts: ["acne"] }), /unknown account "acne"/],
    [withRule({ path: at("code"), accounts: "acme" }), /access.3.accounts: expected a list/],
    [withAccount({ a__b: {} }), /cannot hold "__"/],
    [withAccount({ "../a": {} }), /a name starts with/],
    [withAccount({ a: { servers: { s: { authOnSessionStart: true } } } }), /expected one of off, if-needed, always/],
  ]) {
    box.write(ROUTING, content);
    const { servers, problems } = resolve("code/proj");
    assert.deepEqual([...servers.keys()], ["plain"]);
    assert.match(problems[0].message, cause);
  }
});

test("the routing file reads alike with comments, CRLF, a byte order mark and a slash after a path", (t) => {
  const { box, at, accountsIn } = folders(t);
  const rule = `{ "path": ${JSON.stringify(`${at("code")}/`)}, "accounts": ["é"], }`;
  box.write(
    ROUTING,
    `\ufeff// Mine\r\n{ "version": 1, "settings": { "defaultServers": {} },\r\n"accounts": { "é": { "servers": { "n": { "command": "n" } } } }, "access": [${rule}] }`,
  );
  assert.deepEqual(accountsIn("code/proj"), ["é"]);
});

test("accounts come from the user's config too, and never from a repository's, approved or not", async (t) => {
  const { box, at, resolve, accountsIn } = folders(t);
  const own = {
    accounts: { own: { servers: { s: { command: "s" } } } },
    access: [{ path: at("elsewhere"), accounts: ["own", "acme"] }],
  };
  box.write(at("elsewhere/autorouter.json"), { ...own, learn: false });
  box.write(at("elsewhere/routes.json"), own);
  assert.equal((await box.run(["approve", "--yes"], { cwd: at("elsewhere") })).code, 0);
  assert.deepEqual(accountsIn("elsewhere"), []);
  assert.match(resolve("elsewhere").problems[0].message, /ignored in a repository's config/);
  const relative = { ...box.machine, cwd: at("elsewhere"), env: { ...box.env, PI_MCP_ROUTER_CONFIG: "routes.json" } };
  assert.equal(resolveWorkspace(relative, at("elsewhere")).hasAccountRules, false);
  box.config({ import: [], ...own });
  assert.deepEqual(accountsIn("elsewhere"), ["acme", "own"]);
});

test("an adapter's keys are translated; one that we cannot honour is warned of, and bars a server if it restricts tools", (t) => {
  const { box, at } = folders(t);
  const url = "http://127.0.0.1:9/mcp";
  const servers = {
    keyed: { url, auth: "bearer", bearerTokenEnv: "KEY", lifecycle: "keep-alive", requestTimeoutMs: 5000 },
    shown: { url, directTools: true, excludeTools: [] },
    filtered: { url, excludeTools: ["drop"] },
    gated: { url, approveTools: true },
    off: { url, disabled: true },
  };
  box.write(ROUTING, { accounts: { a: { servers } }, access: [{ path: at("code"), accounts: ["a"] }] });
  const workspace = resolveWorkspace({ ...box.machine, env: { ...box.env, KEY: "k" } }, at("code"));
  assert.deepEqual(
    [[...workspace.servers.keys()], workspace.withheld.map(({ server }) => server)],
    [
      ["a__keyed", "a__shown"],
      ["a__filtered", "a__gated"],
    ],
  );
  const { headers, keepAlive, toolTimeoutSec, oauth } = workspace.servers.get("a__keyed").spec;
  assert.deepEqual([headers, keepAlive, toolTimeoutSec, oauth], [{ Authorization: "Bearer k" }, true, 5, false]);
  assert.match(workspace.problems[0].message, /a__shown: "directTools" cannot be honoured, and is ignored/);
});

describe("two folders, two accounts, one URL", { concurrency: 2 }, () => {
  async function signedIn(t) {
    const web = await protectedServer(t, await issuer(t));
    const it = folders(t, web.url);
    await Promise.all([
      signIn(it.box, "acme__tracker", { user: "ada", cwd: it.at("code/proj") }),
      signIn(it.box, "beta__tracker", { user: "bo", cwd: it.at("code/proj2") }),
    ]);
    return { ...it, web };
  }
  const whoami = async (host, account) => (await host.call(`mcp:${account}__tracker/whoami`)).text;

  test("each call at the command line carries its own account's token", async (t) => {
    const { box, at, web } = await signedIn(t);
    const call = (account, path) => box.run(["call", `mcp:${account}__tracker/whoami`], { cwd: at(path) });
    assert.equal((await call("acme", "elsewhere/in")).stdout, "[acme__tracker/whoami]\nYou are ada\n");
    assert.equal((await call("beta", "code/proj2")).stdout, "[beta__tracker/whoami]\nYou are bo\n");
    assert.match((await call("acme", "code/proj2")).stderr, /No capability has the id/);
    assert.match((await call("home", "code/proj")).stderr, /home__tracker needs a login/);
    await box.run(["logout", "acme__tracker"], { cwd: at("code/proj") });
    assert.equal((await call("beta", "code/proj2")).code, 0);
    box.config({ import: [], exclude: ["tracker.whoami"] });
    assert.equal((await call("beta", "code/proj2")).code, 1);
    assert.deepEqual(web.calls, ["ada", "bo", "bo"]);
  });

  test("so does each through serve, as the host's roots and the rules change", async (t) => {
    const { box, at, web, routing } = await signedIn(t);
    let roots = [at("code/proj2")];
    const clock = manualClock();
    const neverAnswer = () => new Promise(() => setImmediate(() => clock.advance(2000)));
    const answers = {
      "roots/list": () =>
        roots
          ? { roots: roots.map((path) => ({ uri: path.includes(":") ? path : pathToFileURL(path).href })) }
          : neverAnswer(),
    };
    const host = await connectInProcess(box, { cwd: at("code/proj"), capabilities: { roots: {} }, answers, clock });
    assert.match(await whoami(host, "acme"), /No capability has the id/);
    assert.match(await whoami(host, "beta"), /You are bo/);
    assert.deepEqual(hitIds(await host.find("member")), ["mcp:beta__tracker/whoami"]);
    const moveTo = (next) => {
      roots = next;
      host.notify("notifications/roots/list_changed");
    };
    for (const unclear of [
      [at("code/proj"), at("code/proj2")],
      [],
      [at("code/proj"), "remote://host/code"],
      undefined,
    ]) {
      moveTo([at("code/proj")]);
      assert.match(await whoami(host, "acme"), /You are ada/);
      moveTo(unclear);
      for (const account of ["acme", "beta"]) assert.match(await whoami(host, account), /No capability has the id/);
    }
    assert.deepEqual(web.calls, ["bo", "ada", "ada", "ada", "ada"]);

    const desktop = await connectInProcess(box, { cwd: at("code/proj"), name: "claude-ai" });
    assert.match(await desktop.find("member"), /names no project folder/);
    const rootless = await connectInProcess(box, { cwd: at("code/proj") });
    assert.match(await whoami(rootless, "acme"), /You are ada/);
    box.write(ROUTING, { ...routing, access: [] });
    assert.deepEqual(hitIds(await rootless.find("member")), []);
    assert.match(await whoami(rootless, "acme"), /No capability has the id/);
  });
});
