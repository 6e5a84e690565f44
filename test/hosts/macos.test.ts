// Runs the built product in an imitation of macOS. support/macos.ts makes it.
import "./support/isolation.ts";
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { before, describe, test } from "node:test";
import { findHolders, retireHolder } from "../../engine/downstream/sharing/holders.ts";
import { data, launcherEntry, read, skill, tree } from "../adopt/support.ts";
import { assistant, FOLDER, jsonl } from "../audit/support.ts";
import { installNode, installPackage, remove } from "../launcher/support.ts";
import { issuer, protectedServer } from "../support/issuer.ts";
import { connect, hitIds } from "../support/mcp-host.ts";
import { signInAt } from "../support/person.ts";
import { ENTRY } from "../support/sandbox.ts";
import { eventually, programmed, unruly } from "../support/servers.ts";
import { isRunning, link, macSandbox, preloadedIn, selectShell } from "./support/macos.ts";

const SUPPORT = "~/Library/Application Support";
const SHOP = `
  server.tools.who = () => JSON.stringify({ pid: process.pid, parent: process.ppid, token: process.env.TOKEN });
  server.tools.orders = ({ count }) => JSON.stringify(Array.from({ length: count }, (_, id) => ({ id, item: "crème" })));
  server.tools.orders.listed = { description: "List the orders of the shop" };
  server.tools.detach = () =>
    require("node:child_process").spawn("/bin/sleep", ["120"], { detached: true, stdio: "ignore" }).pid;`;
const DENIAL = { permissions: { deny: ["mcp__shop__orders"] } };

const lastText = ({ content }) => content.at(-1).text;
const who = async (host, server = "shop") => JSON.parse(lastText(await host.call(`mcp:${server}/who`)));
const ended = (...pids) => eventually(() => !pids.some(isRunning));

function withShop(box, entry = {}, settings = {}) {
  const shop = programmed(box, SHOP, entry);
  box.config({ selector: { mode: "off" }, servers: { shop: shop.entry }, ...settings });
  return shop;
}

/** Starts a harness's entry as a desktop app does: in the root folder. */
const startEntry = (box, { command, args }) => connect(box, { child: box.exec([command, ...args], { cwd: "/" }) });

function endHoldersWith(box) {
  box.defer(async () => {
    const holders = await findHolders(box.machine);
    await Promise.all(holders.map(retireHolder));
    await ended(...holders.map(({ pid }) => pid));
  });
}

for (const shell of ["zsh", "dash", "bash"]) {
  describe(`macOS, with ${shell} as /bin/sh`, { concurrency: 3 }, () => {
    before(() => selectShell(shell));

    test("no server outlives a killed router, though it ignores SIGTERM", async (t) => {
      const box = macSandbox(t);
      const server = unruly(box, "stubborn");
      box.config({ servers: { stubborn: server.entry } });
      const host = await connect(box);
      assert.equal(lastText(await host.call("mcp:stubborn/echo", { text: "é" })), "é");
      await eventually(() => server.pids().filter(isRunning).length === 2);
      host.child.kill("SIGKILL");
      await ended(...server.pids());
    });

    test("two sessions share a server, and a killed holder leaves neither it nor its socket", async (t) => {
      const box = macSandbox(t);
      endHoldersWith(box);
      withShop(box, { share: "user" });
      const first = await who(await connect(box));
      assert.deepEqual(await who(await connect(box, { cwd: "/" })), first);
      assert.deepEqual(preloadedIn(first.parent), ["holder-process.cjs"]);
      process.kill(first.parent, "SIGKILL");
      await ended(first.pid);
      await eventually(() => readdirSync(box.path("~/.autorouter/run")).length === 0);
    });

    test("a desktop app's entry still starts after fnm has removed its Node and the package", async (t) => {
      const box = macSandbox(t);
      withShop(box);
      const [old, kept] = ["v20.19.0", "v22.1.0"].map((it) =>
        box.path(`${SUPPORT}/fnm/node-versions/${it}/installation`),
      );
      await box.json(["init", "--target", "claude-desktop"], { node: installNode(old), entry: installPackage(old) });
      const node = installNode(kept);
      remove(dirname(old));
      const host = await startEntry(
        box,
        data(box, `${SUPPORT}/Claude/claude_desktop_config.json`).mcpServers.autorouter,
      );
      assert.equal((await who(host)).parent, host.child.pid);
      await eventually(() => read(box, launcherEntry(box).args[0]).includes(`"node":"${realpathSync(node)}"`));
      assert.equal(host.stderr(), "");
    });
  });
}

describe("macOS", { concurrency: 3 }, () => {
  test("a session searches, calls, runs a script, and saves a large result", async (t) => {
    const box = macSandbox(t);
    withShop(box);
    skill(box, "~/.claude/skills/résumé");
    // The Finder leaves these in every folder that it shows.
    for (const folder of ["~/.claude/skills", "~/.claude/skills/résumé"])
      box.write(`${folder}/.DS_Store`, "\0\0\0\x01");
    const host = await connect(box);
    assert.equal(hitIds(await host.find("orders of the shop"))[0], "mcp:shop/orders");
    assert.equal(hitIds(await host.find("resume"))[0], "skill:résumé");

    const code = 'return (await call("mcp:shop/orders", { count: 3 })).data.map((it) => it.item + it.id).join()';
    assert.equal(lastText(await host.tool("run_script", { code })), "crème0,crème1,crème2");
    assert.ok(preloadedIn(host.child.pid).includes("thread"));

    assert.match((await host.call("mcp:shop/orders", { count: 20_000 })).text, /Large result/);
    const results = box.path("~/.cache/autorouter/results");
    const saved = Object.entries(tree(results)).find(([path]) => !path.endsWith(".owner"));
    assert.equal(saved[1].match(/crème/g).length, 20_000);
    assert.deepEqual([await host.close(), host.stderr(), readdirSync(results)], [0, "", []]);
    // The system may empty this folder after three days, so nothing may be kept in it.
    assert.deepEqual(readdirSync(box.env.TMPDIR), []);
  });

  test("an idle server is stopped, and the next call starts it again", async (t) => {
    const box = macSandbox(t);
    withShop(box, {}, { idleTimeoutSec: 1 });
    const host = await connect(box);
    const { pid } = await who(host);
    await ended(pid);
    assert.notEqual((await who(host)).pid, pid);
  });

  test("status shows a session with its server's processes, and one that left the group ends with it", async (t) => {
    const box = macSandbox(t);
    withShop(box);
    const host = await connect(box);
    const detached = Number(lastText(await host.call("mcp:shop/detach")));
    const { servers, sessions } = await box.json(["status"]);
    assert.deepEqual(
      [servers.map(({ state, processes }) => [state, processes.length]), sessions.map(({ pid }) => pid)],
      [[["running", 2]], [host.child.pid]],
    );
    await host.close();
    await ended(detached);
    assert.deepEqual((await box.json(["status"])).sessions, []);
  });

  for (const [target, file, key] of [
    ["claude-desktop", `${SUPPORT}/Claude/claude_desktop_config.json`, "mcpServers"],
    ["vscode", `${SUPPORT}/Code/User/mcp.json`, "servers"],
  ]) {
    test(`adopt, restore and uninstall find the file of ${target} in Application Support`, async (t) => {
      const box = macSandbox(t);
      box.write(file, { [key]: { shop: programmed(box, SHOP, { env: { TOKEN: "mine" } }).entry } });
      const original = tree(box.home);
      await box.json(["adopt", "--target", target]);
      const { autorouter, ...left } = data(box, file)[key];
      assert.deepEqual([autorouter.args, left], [launcherEntry(box).args, {}]);
      const host = await startEntry(box, autorouter);
      assert.equal((await who(host)).token, "mine");
      await host.close();

      await box.json(["restore", "--target", target]);
      assert.equal(read(box, file), original[file.slice(2)]);
      await box.json(["adopt", "--target", target]);
      await box.json(["uninstall", "--purge"]);
      assert.deepEqual(tree(box.home, /^$/), original);
    });
  }

  test("the launcher names Homebrew's link to Node, which outlasts an upgrade", async (t) => {
    const box = macSandbox(t);
    const node = join(box.dir, "opt/homebrew/bin/node");
    link(installNode(join(box.dir, "opt/homebrew/Cellar/node/22.1.0")), node);
    await box.json(["init", "--target", "vscode"], { node, env: { PATH: dirname(node) } });
    assert.ok(read(box, launcherEntry(box).args[0]).includes(`"node":"${node}"`));
  });

  test("an account's server is there only in its folder, by whichever path that is reached", async (t) => {
    const box = macSandbox(t);
    const { command, args } = programmed(box, SHOP).entry;
    const folder = dirname(box.write("~/Société Acme/README", ""));
    const flags = ["--account", "acme", "--project", folder, "--env", "TOKEN=acme"];
    const { code, stderr } = await box.run(["add", "crm", ...flags, "--", command, ...args]);
    assert.equal(code, 0, stderr);
    const tokenIn = async (cwd) =>
      /"token":"(\w+)"/.exec((await box.run(["call", "mcp:acme__crm/who"], { cwd })).stdout)?.[1];
    assert.deepEqual(await Promise.all([folder, realpathSync(folder), box.project].map(tokenIn)), [
      "acme",
      "acme",
      undefined,
    ]);
  });

  // A harness passes its servers no locale, and Claude's desktop app keeps its Claude Code in Application Support.
  for (const [given, flagsIn] of [
    ["a program whose path has spaces", () => ["--disallowedTools", "mcp__shop__orders"]],
    ["a file whose path has accents", (box) => ["--settings", box.write("~/réglages à moi.json", DENIAL)]],
    ["JSON of several lines", () => ["--settings", JSON.stringify(DENIAL, null, "\t")]],
  ]) {
    test(`a rule on Claude Code's command line holds, with ${given}`, async (t) => {
      const box = macSandbox(t);
      box.write("~/.claude.json", { mcpServers: { shop: programmed(box, SHOP).entry } });
      const folder = given.includes("spaces") ? `${SUPPORT}/Claude/claude-code/2.1.0` : join(box.dir, "bin");
      const serve = JSON.stringify([ENTRY, "serve"]);
      const script = `require("child_process").spawn(process.execPath, ${serve}, { stdio: "inherit" })`;
      const words = [process.execPath, box.write(`${folder}/claude`, script), ...flagsIn(box)];
      const host = await connect(box, { child: box.exec(words, { env: { CLAUDECODE: "1" } }) });
      assert.match((await host.call("mcp:shop/who")).text, /"pid"/);
      assert.doesNotMatch((await host.call("mcp:shop/orders", { count: 1 })).text, /crème/);
    });
  }

  for (const [socketBytes, isShared] of [
    [103, true],
    [104, false],
  ]) {
    test(`a server whose socket's path would take ${socketBytes} bytes is ${isShared ? "shared" : "private"}`, async (t) => {
      const box = macSandbox(t);
      const room = socketBytes - Buffer.byteLength(join(box.dir, "é/.autorouter/run/123456789abc.sock"));
      const home = join(box.dir, `é${"x".repeat(room)}`);
      link(box.home, home);
      box.env.HOME = home;
      endHoldersWith(box);
      withShop(box, { share: "user" });
      const host = await connect(box);
      assert.equal((await who(host)).parent !== host.child.pid, isShared);
      if (!isShared) assert.match((await box.run(["status"])).stdout, /too long for a socket, by 1 bytes/);
    });
  }

  test("the audit reads four times as many transcripts as may be open", async (t) => {
    const box = macSandbox(t);
    for (let at = 0; at < 1024; at++)
      box.write(`${FOLDER}/s${at}.jsonl`, jsonl([assistant(`m${at}`, { input: 10 }, [], { sessionId: `s${at}` })]));
    box.write(`${FOLDER}/.DS_Store`, "\0\0\0\x01");
    const { code, stdout, stderr } = await box.run(["audit", "--json"]);
    assert.deepEqual([code, stderr], [0, ""]);
    assert.equal(JSON.parse(stdout).calls, 1024);
  });

  test("login gives the sign-in address to open, as one argument", async (t) => {
    const box = macSandbox(t);
    const web = await protectedServer(t, await issuer(t));
    box.config({ servers: { tracker: { url: web.url } } });
    box.program("open", `printf '%s\\n' "$@" > "$HOME/opened"`);
    const login = box.spawn(["login", "tracker"], { env: { AUTOROUTER_OAUTH_PORT: "0" } });
    box.killAtEnd(login);
    const closed = once(login, "exit");
    const opened = await eventually(() => read(box, "~/opened"));
    assert.match(opened, /^http\S+&\S+\n$/);
    assert.match(await signInAt(opened.trim()), /Signed in/);
    assert.deepEqual(await closed, [0, null]);
    assert.match((await box.run(["call", "mcp:tracker/whoami"])).stdout, /You are ada/);
  });

  test("a folder's hosts are copied with pbcopy", async (t) => {
    const box = macSandbox(t);
    const accounts = { acme: { servers: { crm: { url: "https://bücher.example/mcp" } } } };
    box.config({ accounts, access: [{ path: box.project, accounts: ["acme"] }] });
    box.program("pbcopy", '/bin/cat > "$HOME/clipboard"');
    assert.match((await box.run(["route", "sandbox-domains", "copy"])).stdout, /Copied/);
    // It reads its input in the locale's encoding, and a desktop app has no locale. So it is given only ASCII.
    assert.equal(read(box, "~/clipboard"), "xn--bcher-kva.example");
  });
});
