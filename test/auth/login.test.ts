import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { manualClock } from "../support/clock.ts";
import { httpServer, listen } from "../support/http-server.ts";
import { sendJson } from "../support/issuer.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { eventually } from "../support/servers.ts";
import { loginHere } from "./in-process.ts";
import { assertFails, assertSucceeds, DESKTOP, tracker } from "./support.ts";

const paramOf = (address, name) => new URL(address).searchParams.get(name);
const withParam = (name, value) => (redirect) => {
  const url = new URL(redirect);
  if (value === undefined) url.searchParams.delete(name);
  else url.searchParams.set(name, value);
  return url.href;
};
const [DEVICE, MANUAL] = [{ flow: "device" }, { flow: "manual" }];

/** A person who is shown where to sign in, and does nothing for `seconds`. */
function away(seconds) {
  const clock = manualClock();
  return { clock, onShown: () => nextTurn().then(() => clock.advance(seconds * 1000)) };
}

describe("login", { concurrency: 3 }, () => {
  for (const [flow, flags, person, grantType] of [
    ["the browser flow", [], { env: DESKTOP }, "authorization_code"],
    ["the device flow", ["--device"], { env: DESKTOP }, "device_code"],
    ["the manual flow", ["--manual"], {}, "authorization_code"],
  ]) {
    test(`${flow} ends in a search that finds the tools, and a working call`, async (t) => {
      const it = await tracker(t);
      assert.match((await it.run(["search", "member"])).stderr, /needs login.*\n.*autorouter login tracker/);
      assertSucceeds(await it.login(flags, person), /Signed in to tracker \(issues:read issues:write admin\)/);
      assert.equal(it.as.events.at(-1), grantType);
      const requests = it.web.requests.length;
      assertSucceeds(await it.run(["search", "member"]), /mcp:tracker\/whoami/);
      assert.equal(it.web.requests.length, requests);
      assertSucceeds(await it.whoami(), /You are ada/);
      const [file, ...others] = it.files();
      assert.deepEqual([statSync(file).mode & 0o777, statSync(dirname(file)).mode & 0o777, others], [0o600, 0o700, []]);
    });
  }

  for (const [what, choice, person, pattern, options] of [
    ["a refused consent", {}, { env: DESKTOP, answer: "deny" }, /refused \(access_denied: The person said no\)/],
    ["a refused device consent", DEVICE, { answer: "deny" }, /refused \(access_denied/],
    ["a wrong state", {}, { env: DESKTOP, tamper: withParam("state", "x") }, /state is not this login's/],
    ["a pasted redirect without state", MANUAL, { tamper: withParam("state") }, /state is not this login's/],
    ["another issuer's redirect", MANUAL, { tamper: withParam("iss", "http://localhost") }, /as its issuer/],
    ["a wrong code", MANUAL, { tamper: () => "wrong-code" }, /refused \(invalid_grant/],
    ["a paste of something else", MANUAL, { tamper: () => "what do I do" }, /neither the redirect's/],
    ["an expired device code", DEVICE, away(600), /device code expired/],
    ["a login left for 15 minutes", {}, { ...away(900), env: DESKTOP }, /not finished in 15 minutes/],
    ["--device where there is none", DEVICE, {}, /no device login.*\n.*--manual/, { hasDevice: false }],
    ["--read-only with nothing left", { scopes: ["admin"], isReadOnly: true }, {}, /None of admin is a read-only/],
  ]) {
    test(`${what} is a clear error, and stores nothing`, async (t) => {
      const it = await tracker(t, options);
      const result = await loginHere(it, choice, person);
      assertFails(result, pattern);
      if (person.env && !person.clock) assert.match(result.page, /failed/);
      assert.deepEqual(it.files(), []);
    });
  }

  test("a busy port stops the browser flow before it registers, and neither of the others", async (t) => {
    const it = await tracker(t);
    const { port } = new URL((await listen(t, () => {})).origin);
    assertFails(await it.login(["--port", port], { env: DESKTOP }), new RegExp(`Port ${port} is in use.*\n.*--port`));
    assert.deepEqual([it.files(), it.as.events], [[], []]);
    const manual = await it.login(["--manual"], { env: { AUTOROUTER_OAUTH_PORT: port } });
    assert.equal(paramOf(manual.address, "redirect_uri"), `http://localhost:${port}/callback`);
    assertSucceeds(manual);
    assertSucceeds(await loginHere(it, { ...DEVICE, isForced: true, port: Number(port) }));
  });

  test("a refused registration is explained, and a client registered beforehand gets in", async (t) => {
    const secret = "a secret: with+signs%";
    const client = { client_id: "mine", client_secret: secret, redirect_uris: ["http://localhost:33418/callback"] };
    const it = await tracker(t, { clients: [{ ...client, grant_types: ["authorization_code", "refresh_token"] }] });
    it.as.secrets.push(secret);
    let attempts = 0;
    it.as.intercept = ({ url }, response) => url === "/reg" && ++attempts && response.writeHead(403).end("Forbidden");
    assertFails(await loginHere(it, MANUAL), /refused to register.*HTTP 403: Forbidden.*\n.*--client-id/);
    assert.deepEqual([it.files(), attempts], [[], 1]);
    assertSucceeds(await it.login(["--manual", "--client-id", "mine", "--client-secret", secret]));
    it.as.expireAccessTokens();
    assertSucceeds(await it.whoami(), /You are ada/);
    assertSucceeds(await loginHere(it, { ...MANUAL, isForced: true }));

    await it.run(["logout", "tracker"]);
    const oauth = { clientId: "mine", clientSecret: "${SECRET}", scopes: ["issues:read"] };
    it.box.config({ import: [], servers: { tracker: { url: it.web.url, oauth } } });
    assertSucceeds(await loginHere(it, MANUAL, { env: { SECRET: secret } }), /^issues:read$/);
    assert.equal(attempts, 1);
  });

  test("without a display the device flow is chosen, else the manual one, which takes a bare code", async (t) => {
    const it = await tracker(t);
    const assumed = await it.login([], { env: { ...DESKTOP, AUTOROUTER_ASSUME_HEADLESS: "1" } });
    assert.match(assumed.stderr, /enter the code [A-Z]{4}-[A-Z]{4}/);
    const plain = await tracker(t, { hasDevice: false });
    assertSucceeds(await loginHere(plain, {}, { tamper: (redirect) => ` ${paramOf(redirect, "code")} ` }));
  });

  test("a device registration serves a later login with a redirect", async (t) => {
    const it = await tracker(t);
    await it.signIn();
    assertSucceeds(await loginHere(it, { ...MANUAL, isSwitch: true }, { user: "bo" }));
    assert.equal(it.as.count("registration"), 1);
    assertSucceeds(await it.whoami(), /You are bo/);
  });

  test("device polling takes an error with status 200 for an error, and waits out a 503", async (t) => {
    const it = await tracker(t);
    const answers = [
      [200, { error: "authorization_pending" }],
      [503, {}],
      [200, { error: "access_denied" }],
    ];
    it.as.intercept = ({ url }, response) => url === "/token" && sendJson(response, ...answers.shift());
    assertFails(await loginHere(it, DEVICE, { onShown: () => {} }), /refused \(access_denied\)/);
    assert.deepEqual([answers, it.files()], [[], []]);
  });

  test("the browser gets the whole address as one argument, and it is printed too", async (t) => {
    const it = await tracker(t);
    const log = join(it.box.dir, "opened.json");
    const script = `#!${process.execPath}\nconst fs = require("fs"), log = ${JSON.stringify(log)};
      fs.writeFileSync(log + "~", JSON.stringify(process.argv.slice(2))); fs.renameSync(log + "~", log)`;
    for (const name of ["xdg-open", "open"]) chmodSync(it.box.write(join(it.box.bin, name), script), 0o755);
    const { address, page } = await it.login([], { env: DESKTOP });
    await eventually(() => existsSync(log));
    assert.deepEqual(JSON.parse(readFileSync(log, "utf8")), [address]);
    assert.equal(paramOf(address, "code_challenge_method"), "S256");
    assert.match(page, /Signed in/);
  });

  test("a narrowing is kept until it is replaced, and widening takes a new authorization", async (t) => {
    const it = await tracker(t);
    assertSucceeds(await it.login(["--read-only"]), /\(issues:read\)/);
    assertSucceeds(await loginHere(it, { isForced: true }), /^issues:read$/);
    assert.deepEqual((await it.box.json(["login", "tracker", "--list-scopes"])).scopes, [
      { scope: "issues:read", readOnly: true, granted: true },
      { scope: "issues:write", readOnly: false, granted: false },
      { scope: "admin", readOnly: false, granted: false },
    ]);
    it.web.state.scope = "issues:write";
    assertFails(await it.whoami(), /more scopes \(issues:write\).*\n.*--scopes 'issues:read,issues:write'/);
    assertSucceeds(await it.login(["--scopes", "issues:read, issues:write"]), /\(issues:read issues:write\)/);
    assertSucceeds(await it.whoami());
    assertSucceeds(await it.login(["--all-scopes"]), /admin/);
    assert.deepEqual([it.as.count("refresh_token"), it.grant().pinnedScope], [0, undefined]);
  });

  test("a scope that a call lacked is added at the next login", async (t) => {
    const it = await tracker(t, { entry: { oauth: { scope: "issues:read" } } });
    await it.signIn();
    it.web.state.scope = "admin";
    assertFails(await it.whoami(), /more scopes \(admin\).*\n.*autorouter login tracker\n/);
    assertSucceeds(await loginHere(it, {}), /^issues:read admin$/);
    assertSucceeds(await it.whoami());
  });

  test("a working grant is kept, a failed --force leaves it, and only a new one reindexes", async (t) => {
    const it = await tracker(t);
    const host = await connectInProcess(it.box);
    assert.match(await host.find("member"), /needs login/);
    assert.doesNotMatch((await it.login(["--no-reindex"])).stdout, /offers/);
    assert.ok(!it.web.requests.some(({ headers }) => headers.authorization));
    assert.match(await host.find("member"), /mcp:tracker\/whoami/);
    const before = it.grant();
    assertSucceeds(await it.login(), /^Already signed in[^\n]*\n$/);
    assertFails(await it.login(["--force"], { answer: "deny" }), /refused/);
    assert.deepEqual(it.grant(), before);

    assert.match((await host.call("mcp:tracker/whoami")).text, /You are ada/);
    assertSucceeds(await it.run(["logout", "tracker"]), /Forgot/);
    assert.match((await host.call("mcp:tracker/whoami")).text, /autorouter login tracker/);
    assert.deepEqual(it.files(), []);
  });

  test("login alone says who needs one, and what each grant covers", async (t) => {
    const it = await tracker(t);
    const open = await httpServer(t);
    const servers = {
      tracker: { url: it.web.url },
      events: { url: it.web.sseUrl },
      open: { url: open.url },
      keyed: { url: it.web.url, headers: { authorization: "Bearer key-of-mine" } },
    };
    it.box.config({ import: [], servers });
    await loginHere(it, { isReadOnly: true });
    const { code, stdout } = await it.run(["login"]);
    assert.equal(code, 1);
    assert.match(
      stdout,
      /^tracker +signed in as ada +issues:read\nevents +needs login +autorouter login events\nopen +needs none\n$/,
    );
    assertSucceeds(await it.run(["login", "open"]), /asks for no login/);
    assertFails(await it.run(["login", "keyed"]), /credentials of its own/);
    assertFails(await it.whoami("keyed"), /HTTP 401.*\n.*credentials in its entry/);
    assertFails(await it.run(["login", "traker"]), /Did you mean "tracker"/);
    assertFails(await it.run(["login", "tracker", "--device", "--manual"]), /not both/);
    assertFails(await it.run(["login", "tracker", "--port", "http"]), /port from 0/);
  });
});

test("a paste that is no redirect is asked for again, twice, within the same login", async (t) => {
  const it = await tracker(t);
  const pasting = (count) => it.signIn({ flow: "manual", slips: Array(count).fill("what do I do") });
  await assert.rejects(pasting(3), /neither the redirect's address nor a code/);
  await pasting(2);
  assert.equal(it.as.count("authorization_code"), 1);
});
