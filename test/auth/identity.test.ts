import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { compareOwners, identityInTokens, identityText } from "../../engine/auth/identity.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { addressIn, signInAt } from "../support/person.ts";
import { eventually } from "../support/servers.ts";
import { ATLASSIAN, GOOGLE, jwt, WORKSPACES, withProvider } from "./providers.ts";
import { assertFails, assertSucceeds, DESKTOP, tracker } from "./support.ts";

const USERINFO = { metadata: (origin) => ({ userinfo_endpoint: `${origin}/userinfo` }) };

/** Makes the one stored grant what the last release would have stored. */
function withoutIdentity({ box, files, stored }) {
  const { identity, identityScope, server, ...grant } = JSON.parse(stored()[0]);
  box.write(files()[0], grant);
}

/** A harness in a folder whose `acme__crm` is signed in as the employee, and mends a lost sign-in by itself. */
async function afterLostSignIn(t, shape, { user, answer, elicitation = {} }) {
  const it = await withProvider(t, shape);
  const accounts = { acme: { servers: { crm: { url: it.at.url, authOnSessionStart: "if-needed" } } } };
  it.box.config({ import: [], accounts, access: [{ path: it.box.project, accounts: ["acme"] }] });
  await it.login("employee", "acme__crm");
  it.at.accessTokens.clear();
  it.at.refreshTokens.clear();
  const questions = [];
  const person = async ({ message, requestedSchema }) => {
    if (requestedSchema?.properties.use) return questions.push(message) && answer;
    await signInAt(message.split("\n").at(-1), { user });
    return { action: "accept", content: {} };
  };
  const env = { ...DESKTOP, AUTOROUTER_OAUTH_PORT: "0" };
  const host = await connectInProcess(it.box, {
    capabilities: { elicitation },
    answers: { "elicitation/create": person },
    env,
  });
  return { ...it, questions, told: (await host.call("mcp:acme__crm/whoami")).text };
}

test("two logins are compared by the strongest facts that both have", () => {
  const grant = (claims, { client = "one", issuer = "https://id.example", field = "id_token" } = {}) => ({
    identity: identityInTokens({ [field]: jwt(claims) }),
    clientInformation: { client_id: client },
    discovery: {
      authorizationServerUrl: issuer,
      authorizationServerMetadata: { subject_types_supported: ["pairwise"] },
    },
  });
  const [newClient, newIssuer] = [{ client: "two" }, { issuer: "https://other.example" }];
  const inAccessToken = { field: "access_token" };
  for (const [likeness, one, other, options] of [
    ["same", { sub: "1", email: "old@x" }, { sub: "1", email: "new@x" }],
    ["different", { sub: "1", email: "a@x" }, { sub: "2", email: "a@x" }],
    ["different", { sub: "1", account_id: "team" }, { sub: "2", account_id: "team" }],
    ["different", { sub: "1", account_id: "a" }, { sub: "1", account_id: "b" }],
    ["different", { sub: "1", org_id: "a" }, { sub: "1", org_id: "b" }],
    ["unknown", { sub: "1", org_id: "a" }, { sub: "1" }],
    ["same", { team: { id: 7 } }, { team: { id: "7" } }],
    ["unknown", { team: { id: 7 }, user_id: "1" }, { team: { id: 7 } }],
    ["same", { sub: "1", email: "A@x" }, { sub: "2", email: "a@x" }, newClient],
    ["unknown", { sub: "1" }, { sub: "2" }, newClient],
    ["unknown", { sub: "1" }, { sub: "1" }, newIssuer],
    ["same", { sub: "1" }, { sub: "1" }, inAccessToken],
    ["unknown", { sub: "1" }, { sub: "a@x" }, inAccessToken],
    ["unknown", { sub: "app", client_id: "app" }, { sub: "app", client_id: "app" }],
  ])
    assert.equal(compareOwners(grant(one), grant(other, options)), likeness, JSON.stringify([one, other, options]));
});

test("an identity is shown on one printable line, and a token that is no JWT tells none", () => {
  const identity = identityInTokens({ email: `a\n\x1b[2J${"b".repeat(500)}`, team: { id: "T", name: "Acme\u202e" } });
  assert.match(identityText({ identity }), /^a \\u001b\[2Jb{80,}… in Acme\\u202e$/);
  for (const access_token of ["opaque", "a.b.c", "a.bnVsbA.c", jwt({ sub: { id: 1 } })])
    assert.equal(identityText({ tokens: { access_token } }), undefined);
});

describe("whose a grant is", { concurrency: 3 }, () => {
  test("another workspace is refused, its tokens are revoked, and --switch takes it", async (t) => {
    const it = await withProvider(t, WORKSPACES);
    await it.login("employee");
    const before = it.stored();
    const refused = await it.login("employee.globex", "--force");
    assertFails(
      refused,
      /was signed in as employee@mail.example in acme.* in globex. .*not kept.\n.*login crm --switch/,
    );
    assert.match(refused.page, /Go back/);
    assert.equal(it.at.asked[1].get("login_hint"), "employee@mail.example");
    assert.deepEqual([it.stored(), [...it.at.refreshTokens.values()].map(({ user }) => user)], [before, ["employee"]]);
    assertSucceeds(await it.login("employee.globex", "--switch"), /in globex.\nBefore, it was signed in as .* in acme/);
    assert.equal((await it.box.json(["login"])).servers[0].identity, "employee@mail.example in globex");
  });

  for (const [answer, user] of [
    ["y", "contractor"],
    ["", "employee"],
  ]) {
    test(`at a terminal the person is asked, and "${answer}" leaves the ${user} signed in`, async (t) => {
      const it = await withProvider(t, ATLASSIAN);
      await it.login("employee");
      const env = { ...DESKTOP, AUTOROUTER_OAUTH_PORT: "0" };
      const child = it.box.start(["login", "crm", "--force"], { env, terminals: ["stdin", "stderr"] });
      const [ended, told] = [once(child, "close"), []];
      child.stdout.resume();
      child.stderr.on("data", (chunk) => told.push(chunk));
      await signInAt(await eventually(() => addressIn(told.join(""))), { user: "contractor" });
      await eventually(() => /another account: 712020:contractor.*\[y\/N\]/.test(told.join("")));
      child.stdin.write(`${answer}\n`);
      assert.deepEqual([(await ended)[0], await it.whoami()], [answer ? 0 : 1, user]);
    });
  }

  test("the identity outlasts the tokens", async (t) => {
    const it = await withProvider(t, ATLASSIAN);
    await it.login("employee");
    withoutIdentity(it);
    it.at.accessTokens.clear();
    it.at.refreshTokens.clear();
    assert.match(await it.whoami(), /needs a login/);
    assert.match((await it.box.run(["login"])).stdout, /^crm +needs login, was 712020:employee/);
    assertFails(await it.login("contractor"), /another account/);
  });

  test("the identity outlasts an encrypted part that cannot be opened", async (t) => {
    const it = await withProvider(t, ATLASSIAN);
    await it.login("employee");
    const { boundTo, grantedAt, identity } = JSON.parse(it.stored()[0]);
    it.box.write(it.files()[0], { boundTo, grantedAt, identity, encrypted: {} });
    assertFails(await it.login("contractor"), /another account/);
    assertSucceeds(await it.login("employee"));
  });

  for (const [when, prepare] of [
    ["before a renewed sign-in", () => {}],
    ["before a renewed sign-in, when its token has ended", (it) => it.at.accessTokens.clear()],
    [
      "at its next refresh",
      async (it) => {
        it.at.accessTokens.clear();
        await it.whoami();
        it.at.accessTokens.clear();
        it.at.refreshTokens.clear();
      },
    ],
  ]) {
    test(`the owner of a grant of the last release is learnt ${when}`, async (t) => {
      const it = await withProvider(t, USERINFO);
      await it.login("employee");
      withoutIdentity(it);
      await prepare(it);
      assertFails(await it.login("contractor", "--force"), /was signed in as employee@mail.example/);
    });
  }

  test("introspection tells it where nothing else does", async (t) => {
    const it = await tracker(t, { hasIntrospection: true, entry: { oauth: { openid: false } } });
    assertSucceeds(await it.login([], { user: "employee" }), / as employee\./);
    assertFails(await it.login(["--force"], { user: "contractor" }), /another account: contractor/);
  });

  test("a refresh that brings another person's token is not used", async (t) => {
    const it = await withProvider(t, ATLASSIAN);
    await it.login("employee");
    for (const login of it.at.refreshTokens.values()) login.user = "contractor";
    it.at.accessTokens.clear();
    assert.match(await it.whoami(), /renewed that as 712020:contractor. The new token was not used/);
    assert.match(await it.whoami(), /needs a login/);
  });

  test("a second name at one provider gets the chooser, and is told if it has the first one's account", async (t) => {
    const it = await withProvider(t, ATLASSIAN);
    await it.login("employee");
    assert.equal(it.at.asked[0].get("prompt"), "consent");
    assertSucceeds(await it.login("employee", "other"), /same account as that of crm.*login other --switch/);
    await it.box.run(["logout", "other"]);
    assert.doesNotMatch((await it.login("contractor", "other")).stdout, /same account/);
    assert.deepEqual([await it.whoami(), await it.whoami("other")], ["employee", "contractor"]);
  });

  test("where the provider tells nothing, a script's login gets the chooser and a warning", async (t) => {
    const it = await withProvider(t);
    await it.login("employee");
    it.at.session = "contractor";
    assertSucceeds(await it.login("employee", "--force"), /does not say who has signed in to crm. Check/);
    assert.equal(await it.whoami(), "employee");
  });

  const [yes, no] = [true, false].map((use) => ({ action: "accept", content: { use } }));
  for (const [what, shape, person, asked, outcome] of [
    ["the same person", ATLASSIAN, { user: "employee" }, 0, "employee"],
    ["another, once confirmed", ATLASSIAN, { user: "contractor", answer: yes }, 1, "contractor"],
    ["another, and a no", ATLASSIAN, { user: "contractor", answer: no }, 1],
    ["another, and a cancelled form", ATLASSIAN, { user: "contractor", answer: { action: "cancel" } }, 1],
    ["an unknown person, once confirmed", {}, { user: "employee", answer: yes }, 1, "employee"],
    ["an unknown person, with no form to ask by", {}, { user: "contractor", elicitation: { url: {} } }, 0],
  ]) {
    test(`a lost sign-in that is mended as ${what} is ${outcome ? "kept" : "refused"}`, async (t) => {
      const it = await afterLostSignIn(t, shape, person);
      assert.match(it.told, outcome ? /reauthenticated_retry_required/ : /not kept/);
      assert.equal(it.questions.length, asked);
      assert.match(await it.whoami("acme__crm"), new RegExp(outcome ?? "needs a login"));
    });
  }

  test("a running router keeps its session for the same account, and nothing of an account that has gone", async (t) => {
    const it = await withProvider(t, ATLASSIAN);
    await it.login("employee");
    const host = await connectInProcess(it.box);
    const call = async () => (await host.call("mcp:crm/whoami")).text;
    const found = async () => hitIds(await host.find("files of user")).filter((id) => id.includes("files"));
    await call();
    await it.login("employee", "--force", "--no-reindex");
    assert.equal(await call(), "[crm/whoami]\nYou are employee");

    await it.login("contractor", "--switch", "--no-reindex");
    assert.deepEqual(await found(), ["mcp:crm/files_of_contractor"]);
    assert.match(await call(), /You are contractor/);
    await it.login("employee", "--switch");
    assert.match(await call(), /was restarted.*You are employee/s);

    await it.box.run(["logout", "crm", "--no-revoke"]);
    assert.deepEqual(await found(), []);
    assert.match(await call(), /needs a login/);
  });
});

describe("logout", { concurrency: 3 }, () => {
  test("it ends both tokens at a real provider", async (t) => {
    const it = await tracker(t);
    await it.signIn({ user: "employee" });
    const { access_token, refresh_token } = it.grant().tokens;
    const report = await it.box.json(["logout", "tracker"]);
    assert.deepEqual(report, { name: "tracker", forgotten: true, revocation: "revoked", identity: "employee" });
    const { AccessToken, RefreshToken } = it.as.provider;
    assert.deepEqual(
      [await AccessToken.find(access_token), await RefreshToken.find(refresh_token)],
      [undefined, undefined],
    );
    assert.deepEqual(await it.box.json(["logout", "tracker"]), { name: "tracker", forgotten: false });
  });

  for (const [what, shape, flags, said, requests] of [
    ["the provider is down", {}, [], /could not be revoked.*HTTP 503/, 1],
    ["the provider cannot revoke", { metadata: () => ({ revocation_endpoint: undefined }) }, [], /no way to revoke/, 0],
    ["--no-revoke is given", {}, ["--no-revoke"], /was not revoked\./, 0],
  ]) {
    test(`it forgets the grant and says so when ${what}`, async (t) => {
      const it = await withProvider(t, shape);
      await it.login("employee");
      it.at.isDown = true;
      assertSucceeds(await it.box.run(["logout", "crm", ...flags]), said);
      assert.deepEqual([it.files(), it.at.revoked.length], [[], requests]);
    });
  }

  test("it revokes nothing that another name's login may depend on", async (t) => {
    const it = await withProvider(t, GOOGLE, ({ origin }) => ({
      clientId: "web",
      authServerMetadataUrl: `${origin}/.well-known/openid-configuration`,
    }));
    await it.login("employee");
    await it.login("employee", "other", "--client-id", "desktop");
    assertFails(await it.login("contractor", "--force"), /not kept/);
    assert.deepEqual([(await it.box.json(["logout", "crm"])).revocation, it.at.revoked], ["shared", []]);
    assert.equal((await it.box.json(["logout", "other"])).revocation, "revoked");
  });
});
