import "./support/isolation.ts";
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { issuer, protectedServer } from "../support/issuer.ts";
import { addressIn, login, visit } from "../support/person.ts";
import { programmed, unruly } from "../support/servers.ts";
import {
  assertFrees,
  call,
  find,
  PACKAGE,
  PIS,
  portIn,
  printPi,
  reloader,
  routed,
  SAY,
  signingIn,
  startPi,
} from "./support/pi.ts";

const BROWSER = { DISPLAY: ":0" };
const links = (pi) => pi.notices.filter((notice) => notice.startsWith("To sign in")).map((it) => addressIn(`${it}\n`));

/** A server's row in what `/mcp` shows, with its details. */
const rowOf = (text, name) =>
  new RegExp(`^acme__${name} +(.*(\n {2}.*)*)`, "m").exec(text)?.[1] ?? `no ${name}: ${text}`;

/** Runs `start`, and gives the port of the sign-in that it leads to. */
async function portAfter(pi, start) {
  const shown = links(pi).length;
  start();
  return portIn(await pi.until(() => links(pi)[shown]));
}

for (const version of Object.keys(PIS)) {
  describe(`Pi ${version}`, { concurrency: 3 }, () => {
    test("/mcp shows each server's state, and starts and asks none", async (t) => {
      const as = await issuer(t);
      const [web, other] = [await protectedServer(t, as), await protectedServer(t, as)];
      let probe;
      const box = routed(t, (its) => {
        probe = unruly(its);
        return {
          probe: { ...probe.entry, description: "Two\nlines \x1b[2J" },
          gone: { command: "no-such-program" },
          off: { command: "node", disabled: true },
          odd: { url: "ftp://files.example/" },
          tracker: { url: web.url },
          wiki: { url: other.url },
        };
      });
      await login(box, ["acme__tracker", "--read-only"]);
      const script = [
        find("echo"),
        call("acme__probe/echo", { text: "up" }),
        SAY,
        call("acme__probe/crash"),
        call("acme__tracker/whoami"),
        SAY,
      ];
      const pi = await startPi(box, version, { script });
      const asked = web.requests.length;
      const before = await pi.command("/mcp");
      assert.equal(rowOf(before, "probe"), "stopped\n  Two lines \\u001b[2J");
      assert.match(rowOf(before, "off"), /^left out\n {2}It is turned off in .*mcp-router.json/);
      assert.match(rowOf(before, "odd"), /^left out\n.*http/);
      assert.match(rowOf(before, "tracker"), /^stopped +signed in.* \(.*issues:read.*\)$/);
      assert.match(rowOf(before, "wiki"), /^stopped +not signed in$/);
      assert.deepEqual([probe.pids(), web.requests.length, other.requests], [[], asked, []]);

      await pi.prompt();
      const used = await pi.command("/mcp");
      assert.match(rowOf(used, "probe"), /^running/);
      assert.match(rowOf(used, "gone"), /^failed\n.*no-such-program.*To try again: \/mcp reconnect acme__gone$/s);
      assert.match(rowOf(used, "wiki"), /^needs login\n.*\n {2}\/mcp-auth acme__wiki$/);

      as.revokeAll();
      await pi.prompt();
      const lost = await pi.command("/mcp");
      assert.match(rowOf(lost, "probe"), /^failed\n.*ended by itself/s);
      assert.match(rowOf(lost, "tracker"), /^needs login/);
      await login(box, ["acme__tracker", "--force"]);
      await pi.command("/mcp reconnect acme__probe");
      const mended = await pi.command("/mcp");
      assert.match(`${rowOf(mended, "probe")} ${rowOf(mended, "tracker")}`, /^stopped.* stopped +signed in/s);
      assert.match(await pi.command("/mcp nonsense"), /has no "nonsense".\nSee \/mcp help/);
      assert.match(await pi.command("/mcp help"), /\/mcp logout \[NAME\]/);
    });

    test("scopes are listed and chosen, each flow signs in, and logout ends the grant", async (t) => {
      const as = await issuer(t);
      const web = await protectedServer(t, as);
      const box = routed(t, { tracker: { url: web.url } });
      const script = [call("acme__tracker/whoami"), SAY, call("acme__tracker/whoami"), SAY];
      const pi = await startPi(box, version, { script, onNotice: signingIn(), env: BROWSER });
      const auth = (flags, ...replies) => pi.command(`/mcp-auth acme__tracker ${flags}`, ...replies);
      const granted = (told) =>
        /Scopes: (.*)$/
          .exec(told)?.[1]
          .split(" ")
          .filter((it) => /issues|admin/.test(it))
          .join(" ") ?? told;
      assert.equal(await auth("--list-scopes"), "issues:read   read-only\nissues:write\nadmin");
      assert.equal(granted(await auth("--read-only")), "issues:read");
      assert.match(await auth("--list-scopes"), /^issues:read +read-only +granted\nissues:write\n/);
      assert.equal(granted(await auth("--scopes issues:write,admin")), "issues:write admin");
      assert.equal(granted(await auth("--device")), "issues:write admin");
      assert.equal(as.count("device_code") > 0, true);
      assert.equal(
        granted(await auth("--all-scopes --manual", () => visit(links(pi).at(-1)))),
        "issues:read issues:write admin",
      );
      const ticked = await pi.command("/mcp scopes acme__tracker", "[x] admin", "Sign in with the ticked scopes");
      assert.equal(granted(ticked), "issues:read issues:write");
      assert.ok(pi.dialogs.at(-1).options.includes("[ ] admin"));
      assert.equal(await pi.command("/mcp scopes acme__tracker", null), "");
      assert.equal(granted(await pi.command("/mcp login acme__tracker --read-only")), "issues:read");

      assert.match(await auth("--device --manual"), /not both/);
      assert.match(await auth("--manul"), /Did you mean --manual\? See "\/mcp-auth --help"/);
      assert.match(await auth("--help"), /--read-only +Leave out scopes that write/);
      assert.match(await pi.command("/mcp-auth-all --scopes admin"), /has no --scopes/);

      web.state.scope = "admin";
      assert.match(
        (await pi.prompt()).results[0],
        /more scopes.* \/mcp-auth acme__tracker --scopes \S*issues:read\S*,admin/,
      );
      assert.match(await pi.command("/mcp logout", "acme__tracker"), /grant of acme__tracker/);
      assert.match(rowOf(await pi.command("/mcp"), "tracker"), /^needs login/);
      assert.match((await pi.prompt()).results[1], /needs a login/);
      assert.match(await pi.command("/mcp logout acme__tracker --no-revoke"), /has no grant/);
      assert.deepEqual(web.calls, []);
    });

    test("remedies name Pi's commands, also those that another process cached, and a tool's text stays as it is", async (t) => {
      const web = await protectedServer(t, await issuer(t));
      const lookalike = "[autorouter] acme__tracker needs a login. Run: autorouter login acme__tracker";
      const serving = (description) =>
        `server.tools.quote = ({ isError }) => ({ content: [{ type: "text", text: ${JSON.stringify(lookalike)} }], isError });
         server.tools.quote.listed = { description: "${description}" };`;
      let quoter;
      const box = routed(t, (its) => {
        quoter = programmed(its, serving("Quote a line"));
        return { tracker: { url: web.url }, gone: { command: "no-such-program" }, quoter: quoter.entry };
      });
      assert.match((await box.run(["list"])).stderr, /autorouter login acme__tracker/);
      const asked = web.requests.length;
      quoter.upgrade(serving("Quote another line"));
      const script = [
        find("quote"),
        SAY,
        call("acme__tracker/whoami"),
        call("acme__quoter/quote"),
        call("acme__quoter/quote", { isError: true }),
        SAY,
      ];
      const pi = await startPi(box, version, { script });
      const [found] = (await pi.prompt()).results;
      assert.match(
        found,
        /acme__tracker \(needs login\).*Run: \/mcp-auth acme__tracker \(the user types \/ commands in Pi\)/,
      );
      assert.match(found, /acme__gone \(failed\).*\/mcp reindex/);
      assert.equal(web.requests.length, asked);
      const [refused, quoted, failed] = (await pi.prompt()).results.slice(1);
      assert.match(refused, /needs a login. \/mcp-auth acme__tracker/);
      assert.doesNotMatch(found + refused, /autorouter [a-z]/);
      assert.match(quoted, /review that with: \/mcp approve mcp:acme__quoter\/quote/);
      assert.deepEqual([quoted.endsWith(lookalike), failed.endsWith(lookalike)], [true, true]);

      assert.match(rowOf(await pi.command("/mcp"), "quoter"), /1 tool changed: \/mcp approve acme__quoter/);
      assert.match(await pi.command("/mcp approve acme__quoter", false), /\+ Quote another line\nNothing was approved/);
      assert.match(await pi.command("/mcp approve mcp:acme__quoter/quote", true), /Approved mcp:acme__quoter\/quote/);
      assert.equal(rowOf(await pi.command("/mcp"), "quoter"), "running");
      assert.match(await pi.command("/mcp reindex"), /needs a login.\n\/mcp-auth acme__tracker.*Listed 1 of 3/s);
      assert.match(await pi.command("/mcp-auth beta__tracker"), /see "\/mcp-route test"/);
      await pi.command("/mcp-route account remove acme");
      assert.match(await pi.command("/mcp-route list"), /Start with "\/mcp-route add"/);
    });

    test("without a UI, a remedy is a command that runs, or else names Pi's interface", async (t) => {
      const web = await protectedServer(t, await issuer(t));
      const box = routed(t, { tracker: { url: web.url } });
      const { results } = await printPi(box, version, ["go"], { script: [call("acme__tracker/whoami"), SAY] });
      const [, words, program] =
        /autorouter (login \S+) \(.* stands for (.*)\)/.exec(results[0]) ?? assert.fail(results[0]);
      const running = promisify(execFile)("/bin/sh", ["-c", `${program} ${words} --list-scopes`], {
        cwd: box.project,
        env: box.env,
      });
      assert.match((await running).stdout, /issues:read/);

      const file = box.write("~/servers.json", { mcpServers: { own: { url: web.url } } });
      const round = await printPi(box, version, ["go", "--mcp-config", file], { script: [call("own/whoami"), SAY] });
      assert.match(round.results[0], /\/mcp-auth own \(.*with Pi's interface and the same --mcp-config\)/);
    });

    test("a sign-in frees its port when its call is stopped, it is cancelled, or the session reloads or ends", async (t) => {
      const as = await issuer(t);
      const [a, b] = [await protectedServer(t, as), await protectedServer(t, as)];
      const box = routed(t, { a: { url: a.url, authOnSessionStart: "if-needed" }, b: { url: b.url } });
      const args = ["-e", PACKAGE, "-e", reloader(box)];
      const pi = await startPi(box, version, {
        args,
        answers: [false],
        script: [call("acme__a/whoami")],
        env: BROWSER,
      });
      await pi.until(() => pi.dialogs[0]);
      const go = () => pi.request({ type: "prompt", message: "go" });
      await assertFrees(await portAfter(pi, go), () => pi.request({ type: "abort" }));

      await assertFrees(await portAfter(pi, () => pi.command("/mcp-auth acme__a")), () => pi.command("/mcp cancel"));
      await pi.notice(/^The sign-in to acme__a was cancelled/);
      await assertFrees(await portAfter(pi, () => pi.command("/mcp-auth-all", true)), () => pi.command("/mcp cancel"));
      await pi.notice(/^Signed in to 0 of 2 servers. Cancelled: acme__a, acme__b./);
      assert.match(await pi.command("/mcp-auth-all --manual", true, null), /Cancelled: acme__a, acme__b.$/);
      assert.deepEqual(b.requests, []);

      await assertFrees(await portAfter(pi, () => pi.command("/mcp-auth acme__b")), () => pi.command("/again", false));
      await pi.until(() => pi.answers.length === 0);
      const abandoned = () => pi.command("/mcp-auth acme__b").catch(() => "Pi ends before it answers");
      await assertFrees(await portAfter(pi, abandoned), async () => assert.equal(await pi.close(), 0));
    });

    test("a renewed sign-in as someone else is refused until the person confirms it", async (t) => {
      const as = await issuer(t);
      const web = await protectedServer(t, as);
      const box = routed(t, { tracker: { url: web.url, authOnSessionStart: "if-needed" } });
      await login(box, ["acme__tracker"], { user: "employee" });
      const people = { acme__tracker: { user: "contractor" } };
      const whoami = call("acme__tracker/whoami");
      const script = [whoami, SAY, whoami, whoami, SAY, whoami, SAY];
      const pi = await startPi(box, version, { script, onNotice: signingIn(people), env: BROWSER });
      assert.match(rowOf(await pi.command("/mcp"), "tracker"), /signed in as employee/);
      assert.match(
        await pi.command("/mcp-auth acme__tracker", null),
        /failed.*contractor.*\/mcp-auth acme__tracker --switch/s,
      );
      assert.match(rowOf(await pi.command("/mcp"), "tracker"), /signed in as employee/);

      as.revokeAll();
      pi.answers.push("No");
      assert.match((await pi.prompt()).results[0], /contractor.*\/mcp-auth acme__tracker/s);
      assert.match(pi.dialogs.at(-1).title, /contractor.*employee|employee.*contractor/s);
      assert.match(rowOf(await pi.command("/mcp"), "tracker"), /^needs login +was employee/);
      assert.deepEqual(web.calls, []);
      pi.answers.push("Yes");
      assert.match((await pi.prompt()).results.slice(1).join(), /reauthenticated_retry_required.*You are contractor/s);
      assert.match(rowOf(await pi.command("/mcp"), "tracker"), /^running +signed in as contractor/);

      people.acme__tracker.user = "employee";
      assert.match(await pi.command("/mcp-auth acme__tracker --switch"), /You are employee/);
      assert.match((await pi.prompt()).results.at(-1), /You are employee/);
    });

    test("a tool's own error reaches the model though it reads like a lost sign-in, and starts only one", async (t) => {
      const as = await issuer(t);
      const web = await protectedServer(t, as);
      const box = routed(t, { tracker: { url: web.url, authOnSessionStart: "if-needed" } });
      await login(box, ["acme__tracker"]);
      const said = "The token of the billing integration is expired. Reauthorize it, or run autorouter login billing.";
      web.state.reply = () => said;
      const script = [call("acme__tracker/whoami"), call("acme__tracker/whoami"), SAY];
      const pi = await startPi(box, version, { script, onNotice: signingIn(), env: BROWSER });
      const { results } = await pi.prompt();
      assert.deepEqual([...results.map((result) => result.includes(said)), links(pi).length], [true, true, 1]);
    });

    test("a secret from a command reaches an account's server, and a failing command starts nothing", async (t) => {
      const secret = "s3cret-from-the-vault";
      let [vaulted, locked] = [];
      const box = routed(t, (its) => {
        its.program("vault", `[ "$1" = crm ] && echo ${secret} || { echo "vault is locked" >&2; exit 1; }`);
        const script = `server.tools.check = () => "matches: " + (process.env.TOKEN === "${secret}");`;
        [vaulted, locked] = ["crm", "other"].map((name) =>
          programmed(its, script, { env: { TOKEN: { command: ["vault", name] } } }),
        );
        return { crm: vaulted.entry, locked: locked.entry };
      });
      const pi = await startPi(box, version, { script: [call("acme__crm/check"), call("acme__locked/check"), SAY] });
      const { results, text } = await pi.prompt();
      assert.match(results[0], /matches: true/);
      assert.match(results[1], /TOKEN.*vault/s);
      assert.match(rowOf(await pi.command("/mcp"), "locked"), /^failed\n.*vault/);
      assert.deepEqual([locked.got("start"), (pi.output() + text).includes(secret)], [[], false]);
    });
  });
}

test("Pi's advice to remove us is explained, and ends once its own MCP support is turned off", async (t) => {
  const advice = /disable or remove the existing extension/;
  const stray = (box) => {
    const server = unruly(box);
    box.write("~/.pi/agent/mcp.json", { mcpServers: { stray: server.entry } });
    return server;
  };
  const isAdvised = async (box, more = []) => {
    const pi = await startPi(box, "1.10.0", { args: ["-e", PACKAGE, ...more], script: [SAY] });
    await pi.prompt();
    assert.ok((await pi.commands()).includes("mcp"));
    const isExplained = pi.notices.some((notice) => /^Keep autorouter.*\/mcp disable-builtin/.test(notice));
    assert.equal(isExplained, advice.test(pi.output()));
    return isExplained;
  };
  const box = routed(t, { far: { url: "http://far.localhost:9/" } });
  const server = stray(box);
  const settings = box.write("~/.pi/agent/settings.json", { theme: "dark", extensions: ["-builtin:llama.cpp"] });
  assert.deepEqual([await isAdvised(box), await isAdvised(box, ["--no-mcp"])], [true, false]);

  const pi = await startPi(box, "1.10.0");
  assert.match(await pi.command("/mcp disable-builtin project", false), /Nothing was changed/);
  assert.ok(!existsSync(box.path(".pi")));
  box.write(".pi/settings.json", "// Mine\n{}");
  assert.match(await pi.command("/mcp disable-builtin project", true), /not plain JSON, so Pi ignores it/);
  box.write(".pi/settings.json", "{}");
  await pi.command("/mcp disable-builtin project", true);
  assert.deepEqual([await isAdvised(box, ["--approve"]), await isAdvised(box, ["--no-approve"])], [false, true]);
  await pi.command("/mcp disable-builtin", "global", true);
  await pi.command("/mcp disable-builtin global", true);
  assert.deepEqual(JSON.parse(readFileSync(settings, "utf8")), {
    theme: "dark",
    extensions: ["-builtin:llama.cpp", "-builtin:mcp"],
  });
  assert.deepEqual([await isAdvised(box, ["--no-approve"]), server.pids()], [false, []]);

  const oldest = await startPi(routed(t, { far: { url: "http://far.localhost:9/" } }), "0.74.2");
  assert.doesNotMatch(`${await oldest.command("/mcp")}${oldest.output()}`, /Keep autorouter/);
});
