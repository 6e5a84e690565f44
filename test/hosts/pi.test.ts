import "./support/isolation.ts";
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { issuer, protectedServer } from "../support/issuer.ts";
import { addressIn, login, visit } from "../support/person.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { eventually, isAlive, unruly } from "../support/servers.ts";
import { HOSTS } from "./programs.ts";
import {
  call,
  find,
  PACKAGE,
  PIS,
  printPi,
  ROUTING,
  reloader,
  routed,
  SAY,
  signingIn,
  spawnPi,
  startPi,
} from "./support/pi.ts";

const toolsOf = (request) => request.tools.map(({ name }) => name);
const mcpCommands = async (pi) => (await pi.commands()).filter((name) => name.startsWith("mcp")).sort();
const readJson = (box, path) => JSON.parse(readFileSync(box.path(path), "utf8"));

/** An extension that has only this command, in a package of this name. */
function standIn(box, name, version, command) {
  box.write(join(box.dir, name, "package.json"), { name, version, type: "module" });
  return box.write(
    join(box.dir, name, "index.js"),
    `export default (pi) => pi.registerCommand("${command}", { handler() {} });`,
  );
}

for (const version of Object.keys(PIS)) {
  describe(`Pi ${version}`, { concurrency: 3 }, () => {
    test("a dialog that is left alone ends the queue after 30 s", async (t) => {
      const entry = (path) => ({ url: `http://127.0.0.1:9/${path}`, authOnSessionStart: "always" });
      const box = routed(t, { a: entry("a"), b: entry("b") });
      const pi = await startPi(box, version);
      await pi.until(() => pi.dialogs[0]);
      assert.equal(pi.dialogs[0].timeout, 30_000);
      await new Promise((resolve) => setTimeout(resolve, 31_000));
      await pi.commands();
      assert.equal(pi.dialogs.length, 1);
    });

    test("installed, in a folder with no rule it has /mcp-route alone, which does all that route does", async (t) => {
      const box = builtSandbox(t);
      const probe = unruly(box);
      mkdirSync(box.path("~/my work"));
      box.write(ROUTING, {
        accounts: { far: { servers: { probe: probe.entry } } },
        access: [{ path: box.path("~/my work"), accounts: ["far"] }],
      });
      box.write("~/.pi/agent/mcp.json", { mcpServers: { stray: unruly(box).entry } });
      const installing = (await spawnPi(box, version, ["install", PACKAGE])).child;
      assert.deepEqual(await once(installing, "close"), [0, null]);
      const pi = await startPi(box, version, { args: [], script: [SAY] });
      const hasOwnMcp = version !== "0.74.2";
      assert.deepEqual(await mcpCommands(pi), hasOwnMcp ? ["mcp", "mcp-route"] : ["mcp-route"]);
      assert.equal(
        pi.notices.some((notice) => /Pi itself loads .*mcp.json/.test(notice)),
        hasOwnMcp,
      );
      assert.ok(!toolsOf(await pi.prompt()).includes("find_capabilities"));

      const route = (line, ...replies) => pi.command(`/mcp-route ${line}`, ...replies);
      assert.match(await route(""), /sandbox-domains/);
      assert.match(await route("add", "acme", null), /Nothing was added/);
      assert.match(
        await route("add", "acme", "tracker", "https://tracker.example/mcp?key=hush-hush", "if-needed"),
        /Added acme__tracker/,
      );
      await route("add acme wiki https://wiki.example/mcp");
      await route("describe acme wiki The team's pages");
      await route("auth acme wiki always");
      assert.match(await route('allow "~/my work" acme'), /my work may use acme/);
      assert.match(
        await route("list"),
        /server tracker \(sign-in: if-needed\)\n {2}server wiki \(sign-in: always\): The team's pages/,
      );
      assert.match(await route("test '$HOME/my work'"), /may use far, acme/);
      assert.doesNotMatch(await route("show acme"), /hush|example/);
      assert.match(await route("allow . acme"), /takes \/reload/);
      assert.match(await route("reload"), /1 account and 2 servers.*\/reload/s);
      assert.match(await route("sandbox-domains"), /"tracker.example", "wiki.example"/);
      assert.match(await route("sandbox-domains copy 2"), /Copy this:\nwiki.example/);
      assert.match(await route("edit", ({ prefill }) => prefill.replace("team's", "firm's")), /Saved/);
      assert.match(await route("edit", "{", false), /Not saved/);
      assert.equal(readJson(box, ROUTING).accounts.acme.servers.wiki.description, "The firm's pages");
      await route("remove acme wiki");
      await route("disallow . acme");
      assert.match(await route("test"), /has no account/);
      await route("account remove acme");
      assert.match(await route("nonsense"), /No route command is named/);
      assert.deepEqual([Object.keys(readJson(box, ROUTING).accounts), probe.pids()], [["far"], []]);
    });

    test("a model finds, calls and then has only the routed tools, and no process outlives a reload or the session", async (t) => {
      let probe;
      const box = routed(t, (its) => {
        probe = unruly(its);
        return { probe: probe.entry };
      });
      const stray = unruly(box);
      box.config({ selector: { mode: "off" }, servers: { stray: stray.entry }, ask: ["probe.counter"] });
      box.write("~/.pi/agent/mcp.json", { mcpServers: { stray: stray.entry } });
      box.write("~/.claude/skills/echo/SKILL.md", "Echo some text");
      const echo = call("acme__probe/echo", { text: "routed" });
      const script = [
        find("echo some text"),
        echo,
        call("stray/echo"),
        SAY,
        { tool: "acme__probe__echo", input: { text: "promoted" } },
        call("acme__probe/counter"),
        SAY,
        echo,
        SAY,
      ];
      const pi = await startPi(box, version, { script, args: ["-e", PACKAGE, "-e", reloader(box)], answers: [false] });
      assert.deepEqual([await mcpCommands(pi), probe.pids()], [["mcp", "mcp-auth", "mcp-auth-all", "mcp-route"], []]);
      const { results } = await pi.prompt();
      assert.match(results[0], /^1\. mcp:acme__probe\/echo/);
      assert.doesNotMatch(results[0], /stray|skill:/);
      assert.match(results[1], /^\[acme__probe\/echo\].*routed/s);
      assert.match(results[2], /No capability has the id/);
      const [promoted, asked] = (await pi.prompt()).results.slice(3);
      assert.match(promoted, /^\[acme__probe\/echo\].*promoted/s);
      assert.match(`${pi.dialogs[0].message}\n${asked}`, /Run mcp:acme__probe\/counter.*was not approved/s);

      assert.match(await pi.command("/mcp"), /^acme__probe +running$/);
      const first = probe.pids().at(-1);
      assert.match(await pi.command("/mcp reconnect"), /Reconnected 1 of 1/);
      await eventually(() => !isAlive(first) && probe.pids().at(-1) !== first);
      await pi.command("/again");
      assert.deepEqual(probe.pids().filter(isAlive), []);
      assert.match((await pi.prompt()).results.at(-1), /routed/);
      assert.equal(await pi.close(), 0);
      await eventually(() => !probe.pids().some(isAlive));
      assert.deepEqual(stray.pids(), []);
    });

    test("sign-in at session start, by command, and after a lost one", async (t) => {
      const as = await issuer(t);
      const webs = await Promise.all([1, 2, 3, 4, 5].map(() => protectedServer(t, as)));
      const entry = (at, authOnSessionStart, more) => ({ url: webs[at].url, authOnSessionStart, ...more });
      const box = routed(t, {
        e: entry(4, "if-needed"),
        d: entry(3, "if-needed"),
        c: entry(2, undefined, { description: "Two\nlines \x1b[2J" }),
        b: entry(1, "if-needed"),
        a: entry(0, "always"),
        keyed: { url: webs[0].url, bearerToken: "key-of-mine" },
      });
      const people = { acme__a: { answer: "deny" } };
      const whoami = call("acme__b/whoami");
      const script = [whoami, SAY, Array(10).fill(whoami), whoami, SAY];
      const pi = await startPi(box, version, {
        script,
        answers: [true, true, null],
        onNotice: signingIn(people),
        env: { DISPLAY: ":0" },
      });
      await pi.notice(/^Signed in to acme__b, and reconnected/);
      await pi.notice(/sign-in to acme__a failed.*access_denied/);
      await pi.until(() => pi.dialogs[2]);
      assert.match((await pi.prompt()).results[0], /You are ada/);
      assert.deepEqual(
        pi.dialogs.map(({ title }) => title),
        ["Check the sign-in to acme__a?", "Sign in to acme__b?", "Sign in to acme__d?"],
      );

      assert.equal(await pi.command("/mcp-auth-all", false), "");
      assert.match(await pi.command("/mcp-auth-all ACME__*"), /No OAuth server matches/);
      assert.match(await pi.command("/mcp-auth-all acme__."), /No OAuth server matches/);
      const all = await pi.command("/mcp-auth-all acme*", true);
      assert.equal(pi.dialogs.at(-1).message, "acme__a\nacme__b\nacme__c: Two lines \\u001b[2J\nacme__d\nacme__e");
      assert.match(
        all,
        /acme__a failed.*Already signed in to acme__b.*Signed in to acme__c.*acme__d.*acme__e.*Signed in to 4 of 5 servers. Failed: acme__a.$/s,
      );
      people.acme__a = { isAway: true };
      const links = () => pi.notices.filter((notice) => notice.startsWith("To sign in")).length;
      const [shown, abandoned] = [links(), pi.command("/mcp-auth acme__a")];
      await pi.until(() => links() > shown);
      people.acme__a = { user: "bo" };
      assert.match(await pi.command("/mcp-auth acme__a"), /Signed in to acme__a, and reconnected/);
      assert.match(await abandoned, /was cancelled/);
      assert.match(await pi.command("/mcp-auth", "acme__c"), /Signed in to acme__c, and reconnected/);
      assert.match(await pi.command("/mcp-auth acme__keyed"), /credentials of its own/);

      const [signIns, calls] = [as.count("authorization_code"), webs[1].calls.length];
      as.revokeAll();
      const results = (await pi.prompt()).results.slice(1);
      assert.equal(results.filter((result) => result.includes("reauthenticated_retry_required")).length, 10);
      assert.match(results[10], /You are ada/);
      assert.deepEqual([as.count("authorization_code") - signIns, webs[1].calls.length - calls], [1, 1]);
      for (const secret of [...as.secrets, "key-of-mine"])
        assert.ok(!(pi.output() + pi.model.requests.at(-1).text).includes(secret));
    });

    test("two folders reach one URL with their own accounts; a redirect can be pasted; no UI means no dialog", async (t) => {
      const as = await issuer(t, { hasDevice: false });
      const web = await protectedServer(t, as);
      const box = builtSandbox(t);
      const [other, link] = [`${box.project}2`, box.path("~/link")];
      mkdirSync(other);
      symlinkSync(other, link);
      const servers = { tracker: { url: web.url, authOnSessionStart: "if-needed" } };
      box.write(ROUTING, {
        accounts: { acme: { servers }, beta: { servers } },
        access: [
          { path: box.project, accounts: ["acme"] },
          { path: other, accounts: ["beta"] },
        ],
      });
      const script = [call("acme__tracker/whoami"), call("beta__tracker/whoami"), SAY];
      const unseen = await printPi(box, version, ["/mcp-auth acme__tracker", "go"], { script });
      assert.match(
        `${unseen.code} ${unseen.stderr} ${unseen.results[0]}`,
        /^0 .*needs Pi's interface.*autorouter login acme__tracker/s,
      );

      await login(box, ["acme__tracker"], { user: "ada" });
      let address;
      const onNotice = (notice) => {
        address ??= addressIn(`${notice}\n`);
      };
      const [acme, beta] = [
        await startPi(box, version, { script }),
        await startPi(box, version, {
          script,
          cwd: link,
          onNotice,
          answers: [true, () => visit(address, { user: "bo" })],
          env: { CLAUDE_PROJECT_DIR: box.project },
        }),
      ];
      await beta.notice(/Signed in to beta__tracker/);
      assert.match((await acme.prompt()).results.join(), /You are ada.*No capability has the id/s);
      assert.match((await beta.prompt()).results.join(), /No capability has the id.*You are bo/s);
      assert.deepEqual([web.calls, acme.dialogs], [["ada", "bo"], []]);
    });

    test("with pi-sandbox, only listed hosts are reached, and the unlisted can be added", async (t) => {
      const web = await protectedServer(t, await issuer(t));
      const box = routed(t, {
        near: { url: web.url.replace("127.0.0.1", "localhost") },
        barred: { url: "http://barred.localhost:9/" },
        listed: { url: "http://listed.localhost:9/" },
      });
      box.write("~/.pi/agent/sandbox.json", {
        network: { allowedDomains: ["barred.localhost", "listed.localhost"], deniedDomains: ["barred.localhost"] },
      });
      const args = ["-e", PACKAGE, "-e", join(HOSTS, "node_modules", "pi-sandbox")];
      const pi = await startPi(box, version, { args, answers: [true], script: [call("acme__near/whoami"), SAY] });
      await pi.notice(/Added localhost to .*whole host.*\/reload/);
      await pi.notice(/acme__barred.*denies barred.localhost/);
      assert.deepEqual(readJson(box, ".pi/sandbox.json").network.allowedDomains, [
        "barred.localhost",
        "listed.localhost",
        "localhost",
      ]);
      assert.match((await pi.prompt()).results[0], /does not list localhost/);
      assert.deepEqual(web.requests, []);
      assert.match(await pi.command("/mcp"), /acme__barred +left out\n {2}pi-sandbox denies barred.localhost/);
      assert.match(
        await pi.command("/mcp-route sandbox-domains allow global", true),
        /^1. barred.localhost \(denied\)\n2. listed.localhost \(allowed\)\n3. localhost .*\nAdded localhost to .*agent.*\nA deny rule .* covers barred.localhost/,
      );
      assert.match(pi.dialogs.at(-1).message, /^Warning/);
      assert.doesNotMatch(pi.dialogs.at(-1).message, /barred/);
      await pi.command("/mcp-route remove acme barred");
      await pi.command("/mcp-route add acme late http://late.localhost:9/");
      assert.match(await pi.command("/mcp-route sandbox-domains", true), /Added late.localhost/);

      const next = await startPi(box, version, { args });
      assert.match(await next.command("/mcp"), /^acme__near +stopped.*\nacme__listed .*\nacme__late /s);
      assert.deepEqual(next.dialogs, []);
    });

    test("another sandbox version, the adapter, --mcp-config and a bad routing file each get a warning", async (t) => {
      const box = routed(t, { far: { url: "http://far.localhost:9/" } });
      const others = [
        "-e",
        standIn(box, "pi-sandbox", "9.0.0", "sandbox"),
        "-e",
        standIn(box, "pi-mcp-adapter", "2.36.0", "mcp"),
      ];
      const crowded = await startPi(box, version, { args: ["-e", PACKAGE, ...others] });
      await crowded.notice(/not checked against the sandbox: it is pi-sandbox 9.0.0/);
      await crowded.notice(/pi-mcp-adapter is loaded too/);
      assert.ok(!crowded.notices.some((notice) => notice.includes("Left out")));

      const file = box.write("~/servers.json", { mcpServers: { probe: unruly(box).entry } });
      const spelling = version === "0.74.2" ? ["--mcp-config", file] : [`--mcp-config=${file}`];
      const round = await startPi(box, version, {
        args: ["-e", PACKAGE, ...spelling],
        script: [call("probe/echo", { text: "round" }), SAY],
      });
      await round.notice(/--mcp-config goes round the routes/);
      assert.match(await round.command("/mcp"), /^probe +stopped$/);
      assert.match((await round.prompt()).results[0], /round/);

      box.write(ROUTING, "{");
      const broken = await startPi(box, version);
      await broken.notice(/No MCP server is routed.*mcp-router.json:1/);
      assert.ok(!(await broken.commands()).includes("mcp-auth") && !existsSync(box.path(".pi")));
    });
  });
}
