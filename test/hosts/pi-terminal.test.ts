import "./support/isolation.ts";
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { issuer, protectedServer } from "../support/issuer.ts";
import { signInAt } from "../support/person.ts";
import { eventually } from "../support/servers.ts";
import { assertFrees, call, PACKAGE, PIS, portIn, preparePi, routed, SESSION, WAIT_MS } from "./support/pi.ts";
import { startInTmux } from "./support/tmux.ts";

/** Pi's terminal UI, in a tmux server of its own. Its browser only notes each address. */
async function openTerminal(box, version, script) {
  const opened = join(box.dir, "opened");
  box.program("browser", `echo "$1" >> ${opened}`);
  const { env } = await preparePi(box, script, { DISPLAY: ":0", BROWSER: "browser" });
  const tmux = await startInTmux(box, [...PIS[version], ...SESSION, "-e", PACKAGE], env);
  const screen = () => tmux("capture-pane", "-p");
  const until = (condition, what) =>
    eventually(condition, WAIT_MS / 4).catch(async () => assert.fail(`Waited for ${what}:\n${await screen()}`));
  const addresses = () => (existsSync(opened) ? readFileSync(opened, "utf8").split("\n").slice(0, -1) : []);
  let seen = 0;
  const pi = {
    shows: (pattern) => until(async () => pattern.test(await screen()), pattern),
    hides: (pattern) => until(async () => !pattern.test(await screen()), `the end of ${pattern}`),
    press: (...keys) => tmux("send-keys", ...keys),
    type: (text) => tmux("send-keys", "-l", "--", text),
    /** Pastes a line, which opens no completions, and runs it. */
    async run(line) {
      await pi.type(`\x1b[200~${line}\x1b[201~`);
      await pi.press("Enter");
    },
    async nextAddress() {
      const at = seen++;
      return until(() => addresses()[at], "the browser");
    },
  };
  return pi;
}

for (const version of Object.keys(PIS)) {
  describe(`Pi ${version} in a terminal`, { concurrency: 2 }, () => {
    test("Escape ends a sign-in and frees its port, whatever started it", async (t) => {
      const as = await issuer(t);
      const [a, b] = [await protectedServer(t, as), await protectedServer(t, as)];
      const box = routed(t, { a: { url: a.url, authOnSessionStart: "if-needed" }, b: { url: b.url } });
      const pi = await openTerminal(box, version, [call("acme__a/whoami")]);
      const assertEscapeFrees = async () => assertFrees(portIn(await pi.nextAddress()), () => pi.press("Escape"));
      await pi.shows(/Sign in to acme__a\?/);
      await pi.press("Enter");
      await pi.shows(/Signing in to acme__a…/);
      await assertEscapeFrees();
      await pi.shows(/The sign-in to acme__a was cancelled/);

      await pi.run("go");
      await assertEscapeFrees();
      await pi.shows(/The call was stopped/);
      await pi.hides(/Working/);
      await pi.run("/mcp-auth acme__b");
      await assertEscapeFrees();
      await pi.shows(/The sign-in to acme__b was cancelled/);
      await pi.run("/mcp-auth-all");
      await pi.shows(/Sign in to 2 servers\?/);
      await pi.press("Enter");
      await assertEscapeFrees();
      await pi.shows(/Signed in to 0 of 2 servers. Cancelled: acme__a, acme__b/);

      await pi.run("/mcp-auth acme__a");
      await signInAt(await pi.nextAddress(), { user: "employee" });
      await pi.shows(/Signed in to acme__a, and reconnected/);
      await pi.hides(/Signing in to/);
      await pi.run("/mcp-auth acme__a");
      const refused = signInAt(await pi.nextAddress(), { user: "contractor" });
      await pi.shows(/contractor.*→ No/s);
      await pi.press("Enter");
      await refused;
      await pi.shows(/The sign-in to acme__a failed/);
      await pi.run("/mcp");
      await pi.shows(/acme__a +stopped +signed in as employee/);
    });

    test("commands complete their words, and Enter runs one that is whole", async (t) => {
      const box = routed(t, {
        tracker: { url: "http://far.localhost:9/" },
        wiki: { url: "http://far.localhost:9/wiki" },
      });
      const pi = await openTerminal(box, version);
      const complete = async (text, offered) => {
        await pi.type(text);
        await pi.shows(offered);
        await pi.press("Tab");
        await pi.hides(offered);
      };
      await pi.shows(/\[Extensions\]/);
      await complete("/mcp-route au", /→ auth +Sign in at session start/);
      await complete(" a", /→ acme/);
      await complete(" w", /→ wiki/);
      await pi.type(" al");
      await pi.shows(/→ always/);
      await pi.type("ways");
      await pi.hides(/→ always/);
      await pi.press("Enter");
      await pi.shows(/"always" for acme__wiki/);

      await pi.type("/mcp");
      await pi.shows(/→ mcp +.*Show the MCP servers/);
      await pi.press("Enter");
      await pi.shows(/acme__wiki +needs login/);

      await complete("/mcp logo", /→ logout/);
      await complete(" acme__t", /→ acme__tracker/);
      await pi.press("Enter");
      await pi.shows(/acme__tracker has no grant/);
      await complete("/mcp-auth acme__w", /→ acme__wiki/);
      await complete(" --re", /→ --read-only +Leave out scopes/);
      await pi.shows(/\/mcp-auth acme__wiki --read-only/);
    });
  });
}
