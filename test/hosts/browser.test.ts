// Real authorization servers, and one Chromium that keeps its session at the provider between logins.
import "./support/isolation.ts";
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { chromium } from "playwright-core";
import { assertFails, assertSucceeds, DESKTOP } from "../auth/support.ts";
import { issuer, protectedServer } from "../support/issuer.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { eventually, listening } from "../support/servers.ts";
import { HOSTS, PYTHON } from "./programs.ts";

const CHROMIUM = process.env.PATH.split(delimiter)
  .flatMap((dir) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(dir, name)))
  .find(existsSync);
const CALLBACK = "http://localhost:33418/callback?";

const PROVIDERS = {
  "oidc-provider": {
    start: async (t) => ({ url: (await protectedServer(t, await issuer(t))).url }),
    async signIn(page, user) {
      await page.fill("[name=user]", user);
      await page.click("text=Allow");
    },
  },
  "Django OAuth Toolkit": {
    async start(_t, box) {
      const { url } = await listening(box, PYTHON, [join(HOSTS, "django-provider.py"), join(box.dir, "django.db")]);
      return { url, oauth: { clientId: "router" } };
    },
    async signIn(page, user) {
      await page.fill("[name=username]", user);
      await page.fill("[name=password]", "password");
      await page.click("text=Sign in");
    },
  },
};

for (const [name, provider] of Object.entries(PROVIDERS)) {
  test(`${name}: the browser's session does not sign one client's folder in as the other`, async (t) => {
    assert.ok(CHROMIUM, "Chromium is not on the PATH.");
    const box = builtSandbox(t);
    const entry = await provider.start(t, box);
    const [acme, globex] = ["acme", "globex"].map((client) => ({ cwd: join(box.dir, client), client }));
    for (const { cwd } of [acme, globex]) mkdirSync(cwd);
    box.config({
      import: [],
      accounts: { acme: { servers: { tracker: entry } }, globex: { servers: { tracker: entry } } },
      access: [acme, globex].map(({ cwd, client }) => ({ path: cwd, accounts: [client] })),
    });
    const opened = join(box.dir, "opened");
    box.program("xdg-open", `echo "$1" > "${opened}"`);
    const env = { ...box.env, PATH: "/usr/bin:/bin" };
    const browser = await chromium.launch({ executablePath: CHROMIUM, env, timeout: 180_000 });
    box.defer(() => browser.close());
    const page = await browser.newPage();
    page.setDefaultTimeout(120_000);

    /** `user` signs in if the provider asks who it is. `alter` changes the address before the browser gets it. */
    async function login({ cwd, client }, user, flags = [], alter = (address) => address) {
      writeFileSync(opened, "");
      const child = box.spawn(["login", `${client}__tracker`, ...flags], { cwd, env: DESKTOP });
      const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
      await page.goto(alter(await eventually(() => readFileSync(opened, "utf8").trim(), 120_000)));
      const wasAsked = !page.url().startsWith(CALLBACK);
      if (wasAsked) await provider.signIn(page, user);
      await page.waitForURL(`${CALLBACK}*`);
      const [stdout, stderr, [code]] = await ended;
      return { code, stdout, stderr, wasAsked };
    }
    const whoami = async ({ cwd, client }) =>
      /You are (\w+)/.exec((await box.run(["call", `mcp:${client}__tracker/whoami`], { cwd })).stdout)?.[1];
    const callers = async () => [await whoami(acme), await whoami(globex)];

    assertSucceeds(await login(acme, "employee"), /^Signed in to acme__tracker \(.*\) as \w+\./);
    assert.match(await page.textContent("body"), /^Signed in/);
    assertSucceeds(await login(globex, "contractor"));
    assert.deepEqual(await callers(), ["employee", "contractor"]);

    // A provider that ignores the request for a login answers with the session that it has: the contractor's.
    const unasked = await login(acme, "employee", ["--force"], (address) => address.replace(/(prompt=)login\+?/, "$1"));
    assert.equal(unasked.wasAsked, false);
    assertFails(unasked, /another account.*not kept/);
    assert.deepEqual(await callers(), ["employee", "contractor"]);
    assertSucceeds(await login(acme, "employee", ["--force"]));

    const tokensOf = () =>
      readdirSync(box.path("~/.autorouter/oauth")).map(
        (file) => JSON.parse(readFileSync(box.path(`~/.autorouter/oauth/${file}`), "utf8")).tokens.access_token,
      );
    const [tokens, report] = [tokensOf(), await box.json(["logout", "acme__tracker"], acme)];
    const revoked = tokens.find((token) => !tokensOf().includes(token));
    const { status } = await fetch(entry.url, { headers: { authorization: `Bearer ${revoked}` } });
    assert.deepEqual([report.revocation, status, await callers()], ["revoked", 401, [undefined, "contractor"]]);
  });
}
