import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { describe, test } from "node:test";
import { stringify } from "smol-toml";
import { bindingOf } from "../../engine/auth/store/grant-paths.ts";
import { CONFIG, data, FILES, reasonFor, SETTINGS } from "../adopt/support.ts";
import { signIn } from "../auth/support.ts";
import { httpServer } from "../support/http-server.ts";
import { issuer, protectedServer, sendJson } from "../support/issuer.ts";
import { installPlugin, listed, tool } from "../support/listed.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { reindex } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";
import { workspaceIn } from "../support/workspace.ts";
import { QUIET, repository, who } from "./support.ts";

const GRANTS = "~/.autorouter/oauth";

async function provider(t) {
  const as = await issuer(t);
  const web = await protectedServer(t, as);
  const box = sandbox(t);
  return { as, web, box, entry: { type: "http", url: web.url }, other: repository(box, "other") };
}

/** Signs `user` in, and leaves the grant as release 0.1 stored it: one for the address, with no name or identity. */
async function withEarlierGrant(t, account) {
  const it = await provider(t);
  const { box, web, entry } = it;
  box.config({ servers: { first: entry } });
  await signIn(box, "first", { user: "employee" });
  const [file] = readdirSync(box.path(GRANTS));
  const { identity, identityScope, server, ...grant } = JSON.parse(readFileSync(box.path(`${GRANTS}/${file}`), "utf8"));
  rmSync(box.path("~/.autorouter"), { recursive: true });
  const boundTo = bindingOf({ url: web.url, headers: {}, account: account && { name: account } });
  box.write(`${GRANTS}/${boundTo}@${file.split("@")[1]}`, { ...grant, boundTo });
  return it;
}

describe("logins at one address", { concurrency: 3 }, () => {
  test("each name has its own, in one harness or in two, through adopt and restore", async (t) => {
    const { box, entry, web } = await provider(t);
    box.write(FILES.claude, { mcpServers: { work: entry, play: entry } });
    box.write(FILES.codex, stringify({ mcp_servers: { side: { url: web.url }, work: { url: web.url } } }));
    const all = () => Promise.all(["work", "play", "side"].map((name) => who(box, name)));
    await signIn(box, "work", { user: "employee" });
    const { stdout } = await box.run(["adopt", "--target", "claude", "--json"]);
    assert.match(reasonFor(JSON.parse(stdout), "play"), /needs a login/);
    await signIn(box, "play", { user: "hobbyist" });
    await signIn(box, "side", { user: "contractor" });
    assert.deepEqual(await all(), ["employee", "hobbyist", "contractor"]);
    await box.json(["restore", "--target", "claude"]);
    await box.json(["logout", "play"]);
    assert.match((await all()).join(), /^employee,.*needs a login.*,contractor$/s);
  });

  test("each folder's own server has its own, set up with one command", async (t) => {
    const { box, web, other } = await provider(t);
    await box.run(["add", "tracker", "--url", web.url]);
    await signIn(box, "tracker", { user: "hobbyist" });
    for (const [cwd, user] of [
      [box.project, "employee"],
      [other, "contractor"],
    ]) {
      const { stderr } = await box.run(["add", "tracker", "--project", "--url", web.url], { cwd });
      assert.match(stderr, /needs a login.*autorouter login tracker/s);
      await signIn(box, "tracker", { cwd, user });
    }
    const third = repository(box, "third");
    box.write(FILES.claude, { projects: { [third]: { mcpServers: { tracker: { type: "http", url: web.url } } } } });
    const { steps } = JSON.parse((await box.run(["adopt", "--target", "claude", "--json"])).stdout);
    assert.equal(steps.find(({ project }) => project === third).fix, `In ${third}, run: autorouter login tracker`);
    const found = await Promise.all([box.project, other, box.home].map((cwd) => who(box, "tracker", cwd)));
    assert.deepEqual(found, ["employee", "contractor", "hobbyist"]);
  });

  test("a rule of a harness that has only one of the names holds for both", (t) => {
    const box = sandbox(t);
    const entry = { type: "http", url: "https://docs.example/mcp" };
    box.write(FILES.claude, { mcpServers: { docs: entry, drafts: entry } });
    box.write(SETTINGS, { permissions: { deny: ["mcp__docs__drop"] } });
    box.write(FILES.cursor, { mcpServers: { manual: entry } });
    box.config({ exclude: ["docs/wipe"] });
    const { covered } = workspaceIn(box);
    const excluded = ["docs", "drafts", "manual"].map((name) => covered("exclude", name, ["read", "drop", "wipe"]));
    assert.deepEqual(excluded, [["drop", "wipe"], [], ["drop", "wipe"]]);
  });

  test("a plugin's server is no second login, and entries with their own token still merge", (t) => {
    const box = sandbox(t);
    const entry = { type: "http", url: "https://docs.example/mcp" };
    const keyed = { ...entry, headers: { Authorization: "Bearer k" } };
    installPlugin(box, "kit", { ".mcp.json": { mcpServers: { docs: entry } } });
    box.write(FILES.claude, { mcpServers: { docs: entry, api: keyed, "the-api": keyed } });
    assert.deepEqual(workspaceIn(box).names, ["docs", "api"]);
  });

  test("adopt leaves a server that lists its tools to anyone but has a sign-in", async (t) => {
    const box = sandbox(t);
    const intercept = ({ url }, response) =>
      url.startsWith("/.well-known/oauth-protected-resource") &&
      sendJson(response, 200, { resource: web.url, authorization_servers: [new URL(web.url).origin] });
    const [web, open] = [await httpServer(t, { intercept }), await httpServer(t)];
    box.write(FILES.claude, {
      mcpServers: { mail: { type: "http", url: web.url }, open: { type: "http", url: open.url } },
    });
    const { stdout } = await box.run(["adopt", "--target", "claude", "--json"]);
    assert.match(reasonFor(JSON.parse(stdout), "mail"), /may need a login/);
    assert.deepEqual(Object.keys(data(box, CONFIG).servers), ["open"]);
  });
});

describe("a grant that was stored for an address", { concurrency: 3 }, () => {
  test("stays with the name that the merged server had, and the other is told", async (t) => {
    const { box, entry, as } = await withEarlierGrant(t);
    box.config({ servers: { "tracker-home": entry, tracker: entry } });
    const told = /share one login with tracker, which keeps it/;
    assert.match(await who(box, "tracker-home"), told);
    assert.match((await box.run(["login"])).stdout + (await box.run(["login"])).stderr, told);
    as.expireAccessTokens();
    assert.equal(await who(box, "tracker"), "employee");

    box.config({ servers: { "tracker-home": entry, t: entry } });
    for (const name of ["t", "tracker-home"]) assert.match(await who(box, name), /needs a login/);
    await box.json(["logout", "tracker-home"]);
    box.config({ servers: { tracker: entry } });
    assert.equal(await who(box, "tracker"), "employee");
  });

  test("has one keeper among the servers of an account", async (t) => {
    const { box, entry } = await withEarlierGrant(t, "acme");
    box.config({
      accounts: { acme: { servers: { support: entry, dev: entry } } },
      access: [{ path: box.project, accounts: ["acme"] }],
    });
    assert.match(await who(box, "acme__support"), /with dev, which keeps it/);
    assert.equal(await who(box, "acme__dev"), "employee");
  });

  test("has the same keeper in whichever folder it is first used", async (t) => {
    const { box, entry, other } = await withEarlierGrant(t);
    box.config({ projects: { [other]: { servers: { acme: entry } } } });
    box.write(FILES.claude, { projects: { [box.project]: { mcpServers: { "bolt-crm": entry } } } });
    assert.ok((await who(box, "bolt-crm")).includes(`with acme in ${other}, which keeps it`));
    assert.equal(await who(box, "acme", other), "employee");
  });

  test("goes on serving each folder that had it, until that signs in or out by itself", async (t) => {
    const { box, entry, other, as } = await withEarlierGrant(t);
    box.config({ servers: { tracker: entry }, projects: { [box.project]: { servers: { tracker: entry } } } });
    box.write(`${other}/.mcp.json`, { mcpServers: { tracker: entry } });
    box.write(FILES.claude, {
      projects: { [other]: { hasTrustDialogAccepted: true, enabledMcpjsonServers: ["tracker"] } },
    });
    const all = async () => {
      as.expireAccessTokens();
      return Promise.all([box.project, other, box.home].map((cwd) => who(box, "tracker", cwd)));
    };
    assert.deepEqual(await all(), ["employee", "employee", "employee"]);
    await signIn(box, "tracker", { user: "contractor", isSwitch: true });
    await box.json(["logout", "tracker"], { cwd: other });
    assert.match((await all()).join(), /^contractor,.*needs a login.*,employee$/s);
    await box.json(["logout", "tracker"], { cwd: box.home });
    assert.deepEqual(
      [readdirSync(box.path(GRANTS)).length, readdirSync(box.path("~/.autorouter/kept-grants"))],
      [1, []],
    );
  });

  test("does not go to a server that the very first command adds", async (t) => {
    for (const args of [["tracker", "--project"], ["t"]]) {
      const { box, entry, web } = await withEarlierGrant(t);
      box.config({ servers: { tracker: entry } });
      assert.match((await box.run(["add", ...args, "--url", web.url])).stderr, /needs a login/);
      assert.equal(await who(box, "tracker", box.home), "employee");
    }
  });
});

describe("auto", () => {
  const READ = { annotations: { readOnlyHint: true } };
  const TOOLS = [tool("list_entities", "Lists the entities", {}, READ), tool("create_invoice", "Creates an invoice")];

  /** `notes` is a global server that works. `config` gets an entry that needs a login, and a working one. */
  async function outcomes(t, config, queries, after = () => {}) {
    const { box, entry } = await provider(t);
    const [notes, twin] = [listed(box, TOOLS), listed(box, TOOLS)];
    const { servers, own, acme, ...more } = config(entry, twin.entry);
    box.config({
      ...QUIET,
      servers: { notes: notes.entry, ...servers },
      projects: { [box.project]: { servers: own } },
      ...(acme && { accounts: { acme: { servers: acme } }, access: [{ path: box.project, accounts: ["acme"] }] }),
      ...more,
    });
    await reindex(box);
    after(box);
    const host = await connectInProcess(box);
    const said = [];
    for (const query of queries) said.push(await host.find(query, { auto: true, arguments: {} }));
    return said.map((text) => /Ran mcp:(\w+)/.exec(text)?.[1] ?? /Not run: (\S+)/.exec(text)?.[1].concat("?"));
  }

  test("runs no server in place of an account's namesake that went unsearched", async (t) => {
    const queries = ["acme notes list entities", "notes list entities", "mcp:notes/list_entities"];
    const found = await outcomes(t, (locked) => ({ acme: { notes: locked } }), queries);
    assert.deepEqual(found, ["acme__notes?", "acme__notes?", "notes"]);
  });

  test("needs the server's name while one of the folder's went unsearched", async (t) => {
    for (const [kind, name] of [
      ["acme", "acme__ledger"],
      ["own", "ledger"],
    ]) {
      const found = await outcomes(t, (locked) => ({ [kind]: { ledger: locked } }), [
        "list entities",
        "notes list entities",
      ]);
      assert.deepEqual(found, [`${name}?`, "notes"]);
    }
  });

  test("runs only a read past a global server that went unsearched and is not named", async (t) => {
    const queries = ["list entities", "ledger list entities", "create invoice", "notes create invoice"];
    const found = await outcomes(t, (locked) => ({ servers: { ledger: locked } }), queries);
    assert.deepEqual(found, ["notes", "ledger?", "ledger?", "notes"]);
  });

  test("does not get round an account's excluded tool by way of the global server", async (t) => {
    const config = (_, twin) => ({ acme: { notes: twin }, exclude: ["acme__notes/create_invoice"] });
    assert.deepEqual(await outcomes(t, config, ["create invoice"]), ["acme__notes?"]);
  });

  test("runs no other server's tool when the query names one that is turned off, or has that tool excluded", async (t) => {
    const off = (_, twin) => ({ acme: { ledger: { ...twin, enabled: false } } });
    assert.deepEqual(await outcomes(t, off, ["create invoice for acme", "create invoice"]), ["acme__ledger?", "notes"]);
    const excluded = (_, twin) => ({ own: { "acme-notes": twin }, exclude: ["acme-notes/create_invoice"] });
    assert.deepEqual(await outcomes(t, excluded, ["create invoice in acme-notes", "create invoice"]), [
      "acme-notes?",
      "acme-notes?",
    ]);
  });

  test("runs nothing by words while the routing file is bad", async (t) => {
    const damage = (box) => box.write("~/.pi/mcp-router.json", "{");
    assert.deepEqual(await outcomes(t, () => ({}), ["notes list entities"], damage), ["this?"]);
  });
});
