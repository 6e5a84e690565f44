import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { bindingOf } from "../../engine/auth/store/grant-paths.ts";
import { httpServer } from "../support/http-server.ts";
import { protectedServer, sendJson } from "../support/issuer.ts";
import { connect, connectInProcess } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";
import { assertFails, assertSucceeds, tracker } from "./support.ts";

async function signedIn(t, options) {
  const it = await tracker(t, options);
  await it.signIn();
  return it;
}

/** Puts the grant where, and as, autorouter-mcp keeps it. */
function asOriginalWroteIt(it, name, change = (grant) => grant) {
  const {
    tokens: { renew_at, ...tokens },
    clientInformation,
    discovery,
    requestedScope,
  } = it.grant();
  rmSync(it.files()[0]);
  const grant = {
    tokens: { ...tokens, expires_in: 3600 },
    clientInformation,
    codeVerifier: "v",
    state: "s",
    discovery,
    requestedScope,
    deviceClient: true,
  };
  return it.box.write(`~/.autorouter/oauth/${name}.json`, change(grant));
}

const tokensSentTo = (web) => web.requests.flatMap(({ headers }) => headers.authorization ?? []);

describe("grants", { concurrency: 3 }, () => {
  test("twenty routers refresh one rotating grant once, whether a 401 or the clock tells them", async (t) => {
    const it = await signedIn(t);
    // Five have a process of their own. Each of the others has its own runtime, and contends for the same lock file.
    const hosts = await Promise.all(
      Array.from({ length: 20 }, (_, at) => (at < 5 ? connect : connectInProcess)(it.box)),
    );
    const callAll = async () => {
      const results = await Promise.all(hosts.map((host) => host.call("mcp:tracker/whoami")));
      assert.deepEqual(new Set(results.map((result) => result.text)), new Set(["[tracker/whoami]\nYou are ada"]));
    };
    it.as.expireAccessTokens();
    await callAll();
    assert.equal(it.as.count("refresh_token"), 1);
    it.box.write(it.files()[0], { ...it.grant(), tokens: { ...it.grant().tokens, renew_at: 1 } });
    await callAll();
    assert.deepEqual([it.as.count("refresh_token"), it.web.calls.length], [2, 40]);
    await Promise.all(hosts.map((host) => host.close()));
  });

  test("a passing failure keeps the grant, and a dead one loses only its tokens", async (t) => {
    const it = await signedIn(t);
    const before = it.grant();
    it.as.expireAccessTokens();
    for (const fail of [
      (response) => response.writeHead(503).end("Service Unavailable"),
      (response) => response.writeHead(400).end("<html>Bad gateway</html>"),
      (response) => sendJson(response, 500, { error: "invalid_grant" }),
      (response) => response.destroy(),
    ]) {
      it.as.intercept = (_request, response) => fail(response);
      assertFails(await it.whoami(), /could not be renewed.*\n.*grant is kept/);
      assert.deepEqual(it.grant(), before);
    }
    it.as.intercept = undefined;
    assertSucceeds(await it.whoami());
    it.as.revokeAll();
    assertFails(await it.whoami(), /needs a login.*\n.*autorouter login tracker/);
    assert.deepEqual([it.grant().tokens, it.grant().clientInformation], [undefined, before.clientInformation]);
  });

  test("a slow refresh that is refused does not erase a login made meanwhile", async (t) => {
    const it = await signedIn(t);
    const old = it.grant();
    it.as.revokeAll();
    await it.signIn({ user: "bo", isSwitch: true });
    const [[file], newer] = [it.files(), it.grant()];
    it.box.write(file, old);
    // As a process would write that took the lock for stale.
    it.as.intercept = () => void it.box.write(file, newer);
    await it.whoami();
    assert.deepEqual([it.grant(), it.web.calls], [newer, []]);
    assertSucceeds(await it.whoami(), /You are bo/);
  });

  test("a token request follows a redirect within its origin, and none to another", async (t) => {
    const it = await signedIn(t);
    const other = await httpServer(t);
    const redirectTo = (location) => {
      it.as.intercept = ({ url }, response) => url === "/token" && response.writeHead(307, { location }).end();
    };
    it.as.expireAccessTokens();
    redirectTo(other.url);
    assertFails(await it.whoami(), /could not be renewed.*HTTP 307/);
    assert.deepEqual(other.requests, []);
    redirectTo("/token?moved");
    assertSucceeds(await it.whoami(), /You are ada/);
  });

  test("a dead process's lock and a damaged file do not stand in the way", async (t) => {
    const it = await signedIn(t);
    const [file] = it.files();
    utimesSync(it.box.write(`${file}.lock`, "99999"), 1, 1);
    it.as.expireAccessTokens();
    assertSucceeds(await it.whoami());
    assert.ok(!existsSync(`${file}.lock`));
    it.box.write(file, '{"tokens": {"access_');
    assertFails(await it.whoami(), /needs a login/);
    assertFails(await it.run(["login"]), /A grant is ignored. .*json:1:\d+: a string that is not closed/);
    assertSucceeds(await it.login(), /^Signed in/);
    it.box.write(file, Buffer.from(`\ufeff${JSON.stringify(it.grant())}`, "utf16le"));
    assertSucceeds(await it.run(["logout", "tracker"]));
    assert.deepEqual(it.files(), []);
  });

  test("a grant is sent neither to its server's new address nor for another name", async (t) => {
    const it = await signedIn(t);
    const other = await protectedServer(t, it.as);
    it.box.config({ import: [], servers: { tracker: { url: other.url }, renamed: { url: it.web.url } } });
    assertFails(await it.whoami(), /needs a login/);
    assert.deepEqual(tokensSentTo(other), []);
    assertFails(await it.whoami("renamed"), /needs a login/);
  });

  test("a refresh token goes only to its own issuer, whichever the server names later", async (t) => {
    const it = await signedIn(t);
    const other = await httpServer(t);
    const challenge = `Bearer resource_metadata="${other.url}"`;
    it.web.state.intercept = (_request, response) => response.writeHead(401, { "www-authenticate": challenge }).end();
    assertFails(await it.whoami(), /needs a login/);
    assert.deepEqual([other.requests, it.as.count("refresh_token")], [[], 1]);
  });

  for (const [kind, change] of [
    ["with", undefined],
    ["without", ({ discovery, ...grant }) => grant],
  ]) {
    test(`a grant of autorouter-mcp ${kind} discovery works, is renewed in place, and is bound on first use`, async (t) => {
      const it = await signedIn(t);
      const file = asOriginalWroteIt(it, "my_tracker", change);
      it.box.config({ import: [], servers: { "my:tracker": { url: it.web.url } } });
      const call = () => it.whoami("my:tracker");
      assertSucceeds(await call(), /You are ada/);
      assert.deepEqual([typeof it.grant().boundTo, statSync(file).mode & 0o777], ["string", 0o600]);
      it.as.expireAccessTokens();
      let lock;
      it.as.intercept = () => {
        lock = readFileSync(`${file}.lock`, "utf8");
      };
      assertSucceeds(await call(), /You are ada/);
      assert.match(lock, /^\d+$/);
      assert.deepEqual([it.files(), it.grant().deviceClient], [[file], true]);

      const samePlace = `${it.web.url}?other`;
      const sent = tokensSentTo(it.web).length;
      it.box.config({ import: [], servers: { "my:tracker": { url: samePlace } } });
      assertFails(await call(), /needs a login/);
      assert.equal(tokensSentTo(it.web).length, sent);
    });
  }

  test("an unbound grant is not lent to another resource, a repository's server or an account", async (t) => {
    const it = await signedIn(t);
    const other = await protectedServer(t, it.as);
    const file = asOriginalWroteIt(it, "tracker");
    it.box.config({ import: [], servers: { tracker: { url: other.url } } });
    assertFails(await it.whoami(), /needs a login/);

    const { discovery, ...bare } = it.grant();
    for (const path of [file, "~/.autorouter/oauth/acme__tracker.json"]) it.box.write(path, bare);
    const accounts = { acme: { servers: { tracker: { url: other.url } } } };
    it.box.config({ import: [], accounts, access: [{ path: it.box.project, accounts: ["acme"] }] });
    it.box.write("autorouter.json", { servers: { tracker: { url: other.url } } });
    assertSucceeds(await it.run(["approve", "tracker", "--yes"]));
    assertFails(await it.whoami(), /needs a login/);
    assertFails(await it.whoami("acme__tracker"), /needs a login/);
    assert.deepEqual(tokensSentTo(other), []);
  });

  test("tokens that a server repeats in its errors are not passed on", async (t) => {
    const it = await signedIn(t);
    it.web.state.intercept = ({ headers }, response) => response.writeHead(500).end(`Bad: ${headers.authorization}`);
    assertFails(await it.whoami(), /Bad: Bearer \[redacted\]/);
    assert.match((await it.run(["reindex", "--json"])).stdout, /\[redacted\]/);
    it.web.state.intercept = undefined;
    it.as.expireAccessTokens();
    it.as.intercept = async (request, response) =>
      sendJson(response, 500, { error: "server_error", error_description: await text(request) });
    assertFails(await it.whoami(), /refresh_token=\[redacted\]/);
  });

  test("a key in the server's url is in no sign-in address, report or stored grant", async (t) => {
    const it = await tracker(t);
    it.as.secrets.push("k3y-in-the-url");
    it.box.config({ import: [], servers: { tracker: { url: `${it.web.url}?api_key=k3y-in-the-url` } } });
    assertSucceeds(await it.login(["--manual", "--json"]));
    assertSucceeds(await it.run(["login", "--json"]), /signed-in/);
    assert.doesNotMatch(it.files() + JSON.stringify(it.grant()), /k3y/);
  });

  test("a server on the SSE transport is signed in to and renewed alike", async (t) => {
    const it = await tracker(t);
    it.box.config({ import: [], servers: { tracker: { url: it.web.sseUrl } } });
    await it.signIn();
    it.as.expireAccessTokens();
    assertSucceeds(await it.whoami(), /You are ada/);
  });

  test("merging an imported entry keeps its sign-in settings", async (t) => {
    const it = await tracker(t);
    it.box.config({ import: ["claude"], servers: { tracker: { url: it.web.url } } });
    const entry = { type: "http", url: it.web.url, oauth: { scopes: "issues:write" } };
    it.box.write("~/.claude.json", { mcpServers: { tracker: entry } });
    assertSucceeds(await it.login(), /\(issues:write\)/);
  });

  test("a grant in the released format is found and read", async (t) => {
    const box = sandbox(t);
    const url = "http://127.0.0.1:9/mcp";
    assert.equal(bindingOf({ url, headers: {}, account: { name: "acme" } }), "2bb58f2a966c0516ec975654eed91d77");
    box.config({
      import: [],
      accounts: { acme: { servers: { tracker: { url } } } },
      access: [{ path: box.project, accounts: ["acme"] }],
    });
    box.write(
      "~/.autorouter/oauth/2bb58f2a966c0516ec975654eed91d77@127_0_0_1_9.json",
      `{"boundTo":"2bb58f2a966c0516ec975654eed91d77","grantedAt":"2026-12-25T12:00:00.000Z",
        "tokens":{"access_token":"a","token_type":"Bearer","refresh_token":"r","scope":"issues:read","renew_at":1798203540},
        "clientInformation":{"client_id":"c","redirect_uris":["http://localhost:33418/callback"]},"isClientGiven":false,
        "discovery":{"authorizationServerUrl":"https://id.example","resourceMetadata":{"resource":"${url}"},
          "authorizationServerMetadata":{"issuer":"https://id.example","token_endpoint":"https://id.example/token"}},
        "requestedScope":"issues:read","pinnedScope":"issues:read"}`,
    );
    assert.deepEqual((await box.json(["login"])).servers, [
      {
        name: "acme__tracker",
        account: "acme",
        state: "signed-in",
        scopes: ["issues:read"],
        issuer: "https://id.example",
      },
    ]);
  });
});
