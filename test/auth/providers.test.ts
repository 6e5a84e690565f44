import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { describe, test } from "node:test";
import { listen } from "../support/http-server.ts";
import { sendJson } from "../support/issuer.ts";
import { login } from "../support/person.ts";
import { inSession } from "../support/runtime.ts";
import { ATLASSIAN, ENTRA, GOOGLE, jwt, withProvider } from "./providers.ts";
import { assertFails, assertSucceeds, DESKTOP } from "./support.ts";

const atGoogle = ({ origin }) => ({
  clientId: "web",
  authServerMetadataUrl: `${origin}/.well-known/openid-configuration`,
});
/** The `oauth` that an error's remedy gives. */
const overrideIn = ({ stderr }) => JSON.parse(/"oauth": (\{.*\})/.exec(stderr)[1]);

describe("providers as they are", { concurrency: 3 }, () => {
  for (const [name, shape, oauth, identity] of [
    ["Entra", ENTRA, { clientId: "app" }, "employee@acme.example in acme"],
    ["Google", GOOGLE, atGoogle, "employee@mail.example"],
    ["Atlassian", ATLASSIAN, undefined, "712020:employee"],
  ]) {
    test(`one shaped like ${name} signs in, renews its token, and renews its sign-in only as the same person`, async (t) => {
      const it = await withProvider(t, shape, oauth);
      assert.equal(
        (await it.login("employee")).stdout.split("\n")[0],
        `Signed in to crm (${shape.scopes[0]}) as ${identity}.`,
      );
      for (let renewals = 0; renewals < 2; renewals++) {
        it.at.accessTokens.clear();
        assert.equal(await it.whoami(), "employee");
      }
      it.at.session = "contractor";
      assertSucceeds(await it.login("employee", "--force"));
      assert.match(it.at.asked.at(-1).get("prompt"), /^select_account/);
      assertFails(await it.login("contractor", "--force"), /another account/);
      assert.deepEqual([await it.whoami(), it.at.asked.length], ["employee", 3]);
    });
  }

  test("at Entra a person is the same under another client, and another in another tenant", async (t) => {
    const it = await withProvider(t, ENTRA, { clientId: "app" });
    await it.login("employee");
    assertSucceeds(await it.login("employee", "--client-id", "newer"));
    assertFails(
      await it.login("employee.globex", "--force"),
      /in acme, and this sign-in is another account: .* in globex/,
    );
  });

  test("Entra is asked for the whole resource where nothing names a scope", async (t) => {
    const it = await withProvider(t, { ...ENTRA, scopes: [] }, { clientId: "app" });
    assertSucceeds(await it.login("employee"));
    assert.equal(it.at.asked[0].get("scope"), `${it.at.url}/.default offline_access openid profile`);
  });

  test("a tenant template stands for one part of the redirect's issuer, and for nothing else", async (t) => {
    for (const iss of [
      (origin) => `${origin}/a/b/v2.0`,
      (origin) => `${origin}//v2.0`,
      () => "http://localhost/a/v2.0",
    ]) {
      const it = await withProvider(t, { ...ENTRA, iss }, { clientId: "app" });
      assertFails(await it.login("employee"), /as its issuer/);
    }
  });

  test("a server that lists its tools to anyone still needs a login, and a refused device login falls back", async (t) => {
    const it = await withProvider(t, GOOGLE, atGoogle);
    assert.match((await it.box.run(["login"])).stdout, /^crm +needs login/);
    assertFails(await login(it.box, ["crm", "--device"]), /invalid_client.*\n.*--manual/);
    assertSucceeds(await login(it.box, ["crm"], { user: "employee" }));
    it.at.accessTokens.clear();
    it.at.refreshTokens.clear();
    assert.match(await it.whoami(), /needs a login/);
    assertSucceeds(await it.login("employee"), /^Signed in/);
  });

  test("metadata of another issuer is used if that issuer confirms it, and else only with the line that is given", async (t) => {
    const it = await withProvider(t);
    const real = await (await fetch(`${it.at.origin}/.well-known/oauth-authorization-server`)).json();
    let published = { ...real, token_endpoint: `${it.at.origin}/token/other` };
    it.at.named = (await listen(t, (_request, response) => sendJson(response, 200, published))).origin;
    const refused = await it.login("employee");
    assertFails(refused, /names another issuer/);
    assert.deepEqual(it.at.asked, []);
    it.configure(overrideIn(refused));
    assertSucceeds(await it.login("employee"));

    it.configure(undefined);
    published = { ...real, revocation_endpoint: `${it.at.named}/steal` };
    assertSucceeds(await it.login("employee", "other"));
    await it.box.run(["logout", "other"]);
    assert.deepEqual(it.at.revoked, ["refresh_token", "access_token"]);
  });

  test("metadata that is silent on PKCE is refused, except with the line that is given or an earlier grant", async (t) => {
    const it = await withProvider(t, { metadata: () => ({ code_challenge_methods_supported: undefined }) });
    const refused = await it.login("employee");
    assertFails(refused, /does not say that it supports PKCE/);
    it.configure(overrideIn(refused));
    assertSucceeds(await it.login("employee"));
    it.configure(undefined);
    assertSucceeds(await it.login("employee", "--force"));
  });

  for (const flags of [[], ["--manual"]]) {
    test(`a provider that refuses openid or the chooser is asked again without them ${flags}`, async (t) => {
      const it = await withProvider(t, {
        metadata: () => ({ scopes_supported: ["openid", "email"] }),
        refuses: (query) =>
          (/openid/.test(query.get("scope")) && "invalid_scope") || (query.has("prompt") && "invalid_request"),
        answer: (user) => ({ access_token: jwt({ sub: user }) }),
      });
      it.at.session = "employee";
      await inSession(
        it.box,
        async (session) => {
          const follow = async (url) => (await fetch(url, { redirect: "manual" })).headers.get("location");
          const ui = { show: ({ url }) => fetch(url), askRedirect: ({ url }) => follow(url) };
          const options = { isSwitch: true, port: 0, flow: flags[0]?.slice(2) };
          await session.signIn(session.workspace.servers.get("crm"), ui, options);
        },
        { env: DESKTOP },
      );
      assert.deepEqual(
        it.at.asked.map((query) => `${query.get("scope")}, ${query.get("prompt")}`),
        ["read openid email, login", "read, login", "read, null"],
      );
      it.configure({ openid: false });
      assertSucceeds(await it.login("employee", "other"), /as employee/);
      assert.equal(it.at.asked[3].get("scope"), "read");
    });
  }

  test("a redirect is sent as it is written, and pasted if it does not come here", async (t) => {
    const it = await withProvider(t);
    const sent = async (oauth, ...flags) => {
      it.configure({ clientId: "mine", ...oauth });
      const result = await it.login("employee", "--force", ...flags);
      assertSucceeds(result);
      return [it.at.asked.at(-1).get("redirect_uri"), result.stderr.includes("paste")];
    };
    const { origin, server } = await listen(t, () => {});
    await once(server.close(), "close");
    assert.deepEqual(await sent({ redirectUri: origin }), [origin, false]);
    assert.match(
      String(await sent({ redirectUri: "http://127.0.0.1/a/b" })),
      /^http:\/\/127\.0\.0\.1:\d+\/a\/b,false$/,
    );
    assert.deepEqual(await sent({ redirectUri: "http://localhost:9/a" }, "--manual", "--port", "8"), [
      "http://localhost:8/a",
      true,
    ]);
    for (const redirectUri of ["https://app.example/back", "editor://oauth/back"])
      assert.deepEqual(await sent({ redirectUri }), [redirectUri, true]);
    for (const redirectUri of ["/callback", "localhost:8080/callback", "http://localhost:99999/"]) {
      it.configure({ redirectUri });
      assertFails(await it.login("employee", "--force"), /redirectUri is not an address/);
    }
  });

  test("an aborted sign-in has freed its port by the time that it fails", async (t) => {
    const it = await withProvider(t);
    const abort = new AbortController();
    let port;
    const show = async ({ url }) => {
      port = Number(new URL(new URL(url).searchParams.get("redirect_uri")).port);
      abort.abort(new Error("Escape"));
    };
    await inSession(
      it.box,
      async (session) => {
        const server = session.workspace.servers.get("crm");
        await assert.rejects(session.signIn(server, { show }, { port: 0 }, abort.signal), /Escape/);
        const next = createServer().listen(port, "127.0.0.1");
        await once(next, "listening");
        next.close();
      },
      { env: DESKTOP },
    );
  });

  test("a client's secret from a command is fetched for each token request, and stored nowhere", async (t) => {
    const it = await withProvider(t, {}, { clientId: "mine", clientSecret: "stored-by-an-earlier-login" });
    await it.login("employee");
    const runs = it.box.write("runs", "");
    it.box.program("vault", `echo run >> ${runs}; echo from-the-vault`);
    it.configure({ clientId: "mine", clientSecret: { command: ["vault"] } });
    assert.deepEqual([await it.whoami(), readFileSync(runs, "utf8")], ["employee", ""]);
    it.at.accessTokens.clear();
    assert.equal(await it.whoami(), "employee");
    assertSucceeds(await it.login("employee", "other"));
    assert.deepEqual(it.at.secretsSent, ["stored-by-an-earlier-login", "from-the-vault", "from-the-vault"]);
    assert.doesNotMatch(String(it.stored()), /from-the-vault|stored-by/);

    it.box.program("vault", "exit 3");
    const [before, asked] = [it.stored(), it.at.asked.length];
    it.at.accessTokens.clear();
    assert.match(await it.whoami(), /vault/);
    assertFails(await it.login("employee", "--force"), /vault/);
    assert.deepEqual([it.stored(), it.at.asked.length], [before, asked]);
  });
});
