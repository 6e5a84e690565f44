// The keychain, with a real GNOME Keyring. Commands are launched, since a process keeps the key of its grants.
import "./support/isolation.ts";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { stringify } from "smol-toml";
import { askKeychain, GRANT_KEYS, readSecret } from "../../engine/secrets/keychain.ts";
import { data, FILES, read } from "../adopt/support.ts";
import { assertFails, assertSucceeds, tracker } from "../auth/support.ts";
import { filesWith, guardedServer, OTHER_TOKEN, proofOf, TOKEN, tokenServer } from "../secrets/support.ts";
import { connect } from "../support/mcp-host.ts";
import { builtSandbox, ENTRY } from "../support/sandbox.ts";
import { eventually } from "../support/servers.ts";
import { keyring } from "./support/secret-stores.ts";

const CONFIG = "~/.config/autorouter/config.json";
const LOCKED = /The keychain is locked, or cannot be reached/;

async function withKeyring(t, box = builtSandbox(t)) {
  const ring = await keyring(box);
  Object.assign(box.env, ring.env);
  const set = async (name, input) => assertSucceeds(await box.launch(["secret", "set", name], { input }));
  const proves = async (value, server = "crm") =>
    assertSucceeds(await box.launch(["call", `mcp:${server}/proof`]), new RegExp(proofOf(value)));
  const grantKeys = async () => (await askKeychain(box.machine, { action: "list", service: GRANT_KEYS })).names;
  return { box, ring, set, proves, grantKeys };
}

test("a secret is set, used, listed, replaced and removed", async (t) => {
  const { box, set, proves } = await withKeyring(t);
  box.config({ servers: { crm: tokenServer(box, { TOKEN: { keychain: "crm" } }).entry } });
  assertFails(await box.run(["call", "mcp:crm/proof"]), /no secret named crm\.\n.*autorouter secret set crm/);
  assert.deepEqual(await box.json(["secret", "list"]), [{ name: "crm", stored: false, usedBy: ["crm"] }]);
  await set("crm", `${TOKEN}\n`);
  await proves(TOKEN);
  await set("crm", `línea\n${OTHER_TOKEN}\n`);
  await proves(`línea\n${OTHER_TOKEN}`);
  assertFails(await box.run(["secret", "set", "crm"], { input: "\n" }), /is empty/);
  assertSucceeds(await box.run(["secret", "list"]), /^crm: used by crm\n$/);
  assert.deepEqual(
    [TOKEN, OTHER_TOKEN].flatMap((it) => filesWith(box.dir, it)),
    [],
  );
  assert.deepEqual(await box.json(["secret", "remove", "crm"]), { name: "crm", removed: true, usedBy: ["crm"] });
  assertFails(await box.run(["call", "mcp:crm/proof"]), /no secret named crm/);
});

test("a locked, absent or silent keychain starts nothing, and the router goes on answering", async (t) => {
  const { box, ring, set } = await withKeyring(t);
  const server = tokenServer(box, { TOKEN: { keychain: "crm" } }, { startupTimeoutSec: 3 });
  box.config({ selector: { mode: "off" }, servers: { crm: server.entry } });
  await set("crm", TOKEN);
  const host = await connect(box);
  const call = async () => (await host.call("mcp:crm/proof", {})).text;
  for (const fail of [ring.lock, ring.stop]) {
    await fail();
    assert.match(await call(), LOCKED);
  }
  await ring.unlock();
  ring.freeze();
  const waiting = call();
  assert.deepEqual((await Promise.race([host.request("ping"), waiting])).result, {});
  assert.match(await waiting, /The keychain (did not answer in 3 s|is locked.*Did not receive a reply)/);
  await assert.rejects(readSecret(box.machine, "crm", { limitSec: 0.1 }), /did not answer in 0\.1 s/);
  assert.deepEqual(server.got("start"), []);
  await ring.unlock();
  assert.match(await call(), new RegExp(proofOf(TOKEN)));
});

test("a terminal shows nothing of a value, whether it is typed, corrected or pasted as a block", async (t) => {
  const { box, proves } = await withKeyring(t);
  box.config({ servers: { crm: tokenServer(box, { TOKEN: { keychain: "crm" } }).entry } });
  const block = ["-----BEGIN KEY-----", OTHER_TOKEN, "-----END KEY-----"];
  for (const [keys, value] of [
    [`${TOKEN}x\x7f\r`, TOKEN],
    [`${block.join("\r")}\r`, block.join("\n")],
    [`${TOKEN}\x03`, block.join("\n")],
  ]) {
    const child = spawn("/usr/bin/script", ["-qec", `node ${ENTRY} secret set crm`, "/dev/null"], {
      env: box.env,
      cwd: box.project,
    });
    let screen = "";
    child.stdout.on("data", (chunk) => {
      screen += chunk;
    });
    await eventually(() => screen.includes("alue of crm:"));
    child.stdin.write(keys);
    await once(child, "close");
    assert.doesNotMatch(screen, /tok-/);
    await proves(value);
  }
});

test("add --project --secret gives each folder its own value, and leaves the global one", async (t) => {
  const { box } = await withKeyring(t);
  const { command, args } = tokenServer(box, {}).entry;
  // The two clients' folders have the same name.
  const [one, two] = ["one", "two"].map((name) => dirname(box.write(join(box.dir, name, "site", "README"), "")));
  const places = [
    [box.project, "the global token", []],
    [one, TOKEN, ["--project"]],
    [two, OTHER_TOKEN, ["--project"]],
  ];
  for (const [cwd, input, flags] of places)
    assertSucceeds(
      await box.run(["add", "crm", ...flags, "--secret", "TOKEN", "--", command, ...args], { cwd, input }),
    );
  for (const [cwd, value] of places) {
    assertSucceeds(await box.run(["call", "mcp:crm/proof"], { cwd }), new RegExp(proofOf(value)));
    assert.deepEqual(filesWith(box.dir, value), []);
  }
});

describe("secret migrate", () => {
  test("moves the tokens of every kind of entry, and keeps the rest of the file", async (t) => {
    const { box, ring, set, proves } = await withKeyring(t);
    const [bare, bearer] = await Promise.all(
      [TOKEN, `Bearer ${TOKEN}`].map((it) => guardedServer(t, "authorization", it)),
    );
    const plain = { LOG_LEVEL: "debug", AUTH_MODE: "bearer", KEY_FILE: "/etc/crm/key.pem", API_KEY: "${CRM_KEY:-}" };
    const config = {
      servers: {
        crm: tokenServer(box, { TOKEN, ...plain }).entry,
        web: { url: bare.url, headers: { Authorization: TOKEN } },
      },
      projects: { [box.project]: { servers: { mail: tokenServer(box, { TOKEN: OTHER_TOKEN }).entry } } },
    };
    box.write(CONFIG, JSON.stringify(config, undefined, 2).replace(/("TOKEN": .*,)/, "// before\n$1 // beside"));
    const routing = {
      accounts: { acme: { servers: { web: { url: bearer.url, bearerToken: TOKEN } } } },
      access: [{ path: box.project, accounts: ["acme"] }],
    };
    const [, backup] = ["", ".bak"].map((ending) => box.write(`~/.pi/mcp-router.json${ending}`, routing));
    await set("crm/TOKEN", "somebody else's value");

    const before = read(box, CONFIG);
    assert.equal((await box.json(["secret", "migrate", "--dry-run"])).moves.length, 4);
    assertSucceeds(await box.run(["secret", "migrate"]), /nothing was written\. To go ahead, add --yes/);
    ring.lock();
    assertFails(await box.run(["secret", "migrate", "--yes"]), LOCKED);
    assert.equal(read(box, CONFIG), before);

    await ring.unlock();
    const { moves, copies } = await box.json(["secret", "migrate", "--yes"]);
    assert.deepEqual(
      moves.map(({ name }) => name),
      ["crm/TOKEN-2", "web/Authorization", "project/mail/TOKEN", "acme__web/bearerToken"],
    );
    assert.deepEqual([copies, filesWith(box.home, TOKEN), filesWith(box.home, OTHER_TOKEN)], [[backup], [backup], []]);
    assert.match(read(box, CONFIG), /\/\/ before\n.*\/\/ beside/s);
    assert.deepEqual(data(box, CONFIG).servers.crm.env, { TOKEN: { keychain: "crm/TOKEN-2" }, ...plain });
    await proves(TOKEN);
    await proves(OTHER_TOKEN, "mail");
    for (const name of ["web", "acme__web"])
      assertSucceeds(await box.run(["call", `mcp:${name}/echo`, "text=hi"]), /hi/);
    assertSucceeds(await box.run(["secret", "migrate", "--yes"]), /no plain token/);
  });

  test("keeps a login whose entry has the header, and gives it to no other address", async (t) => {
    const it = await tracker(t, { entry: { headers: { "X-Api-Key": TOKEN } } });
    const { box } = await withKeyring(t, it.box);
    await it.signIn();
    assert.equal((await box.json(["secret", "migrate", "--yes"])).moves.length, 1);
    assertSucceeds(await it.whoami());
    box.write(CONFIG, read(box, CONFIG).replace("/mcp", "/mcp?tenant=other"));
    assertFails(await it.whoami(), /needs a login/);
  });

  async function adoptedAndMigrated(t, targets) {
    const it = await withKeyring(t);
    const { box } = it;
    const crm = tokenServer(box, { TOKEN }).entry;
    for (const target of targets) box.write(FILES[target], { mcpServers: { crm } });
    const originals = targets.map((target) => read(box, FILES[target]));
    for (const target of targets) assertSucceeds(await box.run(["adopt", "--target", target, "--yes"]));
    const { copies } = await box.json(["secret", "migrate", "--yes"]);
    assert.deepEqual(copies.toSorted(), filesWith(box.home, TOKEN).toSorted());
    const names = async () => (await box.json(["doctor"])).servers.map(({ name, state }) => `${name} ${state}`);
    return { ...it, originals, names, ours: () => existsSync(box.path(CONFIG)) && data(box, CONFIG).servers?.crm };
  }

  test("leaves restore exact, even with the keychain locked", async (t) => {
    const { box, ring, originals, names, ours } = await adoptedAndMigrated(t, ["claude"]);
    ring.lock();
    assertSucceeds(await box.run(["restore", "--target", "claude"]));
    assert.deepEqual([read(box, FILES.claude), !!ours(), await names()], [originals[0], false, ["crm ok"]]);
  });

  const LOCAL = ({ command, args, env }) => ({ type: "local", command: [command, ...args], environment: env });
  for (const [target, fileOf] of Object.entries({
    codex: (crm, { url, headers }) => stringify({ mcp_servers: { crm, web: { url, http_headers: headers } } }),
    opencode: (crm, web) => ({ mcp: { crm: LOCAL(crm), web: { type: "remote", ...web } } }),
    cursor: (crm, web) => ({ mcpServers: { crm, web } }),
  })) {
    for (const hasJournal of [true, false]) {
      test(`lets uninstall give ${target} its servers back ${hasJournal ? "from" : "without"} the journal`, async (t) => {
        const { box } = await withKeyring(t);
        const { url } = await guardedServer(t, "authorization", `Bearer ${OTHER_TOKEN}`);
        const web = { url, headers: { Authorization: `Bearer ${OTHER_TOKEN}` } };
        box.write(FILES[target], fileOf(tokenServer(box, { TOKEN }).entry, web));
        const original = read(box, FILES[target]);
        assertSucceeds(await box.run(["adopt", "--target", target, "--yes"]));
        assert.equal((await box.json(["secret", "migrate", "--yes"])).moves.length, 2);
        const { pendingRepair, problems } = await box.json(["doctor"]);
        assert.deepEqual([pendingRepair, problems], [[], []]);
        if (!hasJournal) rmSync(box.path("~/.autorouter/adopted"), { recursive: true });
        assertSucceeds(await box.run(["uninstall", "--purge", "--yes"]));
        if (hasJournal) assert.equal(read(box, FILES[target]), original);
        assert.match(read(box, FILES[target]), new RegExp(`^(?!.*keychain").*${TOKEN}.*Bearer ${OTHER_TOKEN}`, "s"));
        assert.deepEqual([existsSync(box.path(CONFIG)), await box.json(["secret", "list"])], [false, []]);
      });
    }
  }

  test("lets restore give back a token that was replaced since", async (t) => {
    const { box, set, ours } = await adoptedAndMigrated(t, ["claude"]);
    await set("crm/TOKEN", OTHER_TOKEN);
    assertSucceeds(await box.run(["restore", "--target", "claude"]), /with the newer env\.TOKEN/);
    assert.deepEqual([data(box, FILES.claude).mcpServers.crm.env, !!ours()], [{ TOKEN: OTHER_TOKEN }, false]);
  });

  test("keeps a harness's copy one server with ours, through a restore, an adopt and an uninstall", async (t) => {
    const targets = ["claude", "gemini"];
    const { box, originals, names, ours } = await adoptedAndMigrated(t, targets);
    assertSucceeds(await box.run(["restore", "--target", "gemini"]));
    assert.deepEqual([read(box, FILES.gemini), await names()], [originals[1], ["crm ok"]]);
    assertSucceeds(await box.run(["adopt", "--target", "gemini", "--yes"]), /move +server crm/);
    assert.deepEqual(ours().env, { TOKEN: { keychain: "crm/TOKEN" } });
    assertSucceeds(await box.run(["uninstall", "--purge", "--yes"]), /remove +secret crm\/TOKEN/);
    assert.deepEqual(
      targets.map((target) => read(box, FILES[target])),
      originals,
    );
    assert.deepEqual(
      [existsSync(box.path("~/.autorouter")), !!ours(), await box.json(["secret", "list"])],
      [false, false, []],
    );
  });
});

test("uninstall hands a keychain value to a harness only by force, and purges only what no entry needs", async (t) => {
  const { box, ring, set } = await withKeyring(t);
  box.config({ servers: { crm: { command: "crm", env: { TOKEN: { keychain: "crm" } } } } });
  await set("crm", TOKEN);
  await set("unused", OTHER_TOKEN);
  const uninstall = (...flags) => box.run(["uninstall", "--move-to", "claude", "--purge", "--yes", ...flags]);
  const names = async () => (await box.json(["secret", "list"])).map(({ name }) => name);
  ring.lock();
  assertSucceeds(await uninstall(), /Our items stay in the keychain/);
  await ring.unlock();
  assertSucceeds(await uninstall(), /To write it there as plain text, add --force/);
  assert.deepEqual([await names(), filesWith(box.home, TOKEN)], [["crm"], []]);
  assertSucceeds(await uninstall("--force"));
  assert.deepEqual([await names(), data(box, FILES.claude).mcpServers.crm.env], [[], { TOKEN }]);
});

describe("grantStore", () => {
  async function signedIn(t) {
    const it = await tracker(t);
    const { box, ...more } = await withKeyring(t, it.box);
    const choose = (grantStore) => box.config({ ...data(box, CONFIG), grantStore });
    await it.signIn();
    const whoami = () => box.launch(["call", "mcp:tracker/whoami"]);
    const plainFiles = () => [...it.as.secrets].flatMap((secret) => filesWith(box.home, secret));
    return { ...it, ...more, choose, whoami, plainFiles };
  }

  /** Has the server refuse the next request, so that the router renews its token. */
  const expire = ({ as }) => as.expireAccessTokens();

  test("encrypts the grants that there are, renews them, and can be turned off again", async (t) => {
    const it = await signedIn(t);
    it.choose("keychain");
    assertSucceeds(await it.whoami());
    const first = it.grant().encrypted.data;
    expire(it);
    assertSucceeds(await it.whoami());
    assert.notEqual(it.grant().encrypted.data, first);
    assert.deepEqual([it.plainFiles(), (await it.grantKeys()).length], [[], 1]);
    it.choose("file");
    assertSucceeds(await it.whoami());
    assert.ok(it.grant().tokens.refresh_token);
  });

  test("a locked keychain spends no token, changes no grant and stops no search", async (t) => {
    const it = await signedIn(t);
    it.choose("keychain");
    for (const _state of ["plain", "encrypted"]) {
      const before = it.grant();
      expire(it);
      await it.ring.stop();
      const outcome = await it.whoami();
      assertFails(outcome, LOCKED);
      assert.doesNotMatch(outcome.stderr, /login/);
      const search = await it.box.launch(["search", "whoami"]);
      assert.deepEqual([search.stderr, it.grant()], ["", before]);
      await it.ring.unlock();
      assertSucceeds(await it.whoami());
    }
    it.ring.lock();
    assertFails(await it.whoami(), LOCKED);
  });

  test("losing the keychain, or damage to a grant, costs one login", async (t) => {
    const it = await signedIn(t);
    it.choose("keychain");
    assertSucceeds(await it.whoami());
    const before = it.grant();
    await it.ring.lose();
    assertFails(await it.whoami(), /needs a login/);
    assert.deepEqual(it.grant(), before);
    assertSucceeds(await it.login());
    assertSucceeds(await it.whoami());
    assert.deepEqual(it.plainFiles(), []);

    const [file] = it.files();
    writeFileSync(file, readFileSync(file, "utf8").replace(/("data": ".{20})..../, "$1AAAA"));
    assertFails(await it.whoami(), /needs a login/);
  });

  test("processes that make the key at once agree, and a purge removes it", async (t) => {
    const it = await signedIn(t);
    it.choose("keychain");
    for (const outcome of await Promise.all([1, 2, 3, 4].map(it.whoami))) assertSucceeds(outcome);
    assert.deepEqual(await it.grantKeys(), [it.grant().encrypted.key]);
    assertSucceeds(await it.box.launch(["uninstall", "--purge", "--yes"]));
    assert.deepEqual(await it.grantKeys(), []);
  });

  test("a repository cannot turn it off", async (t) => {
    const it = await signedIn(t);
    it.choose("keychain");
    it.box.write("autorouter.json", { grantStore: "file", learn: false });
    await it.box.launch(["approve", "autorouter.json"]);
    assertSucceeds(await it.whoami());
    assert.deepEqual(it.plainFiles(), []);
  });
});
