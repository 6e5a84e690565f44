import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { describe, test } from "node:test";
import { connectInProcess } from "../support/mcp-host.ts";
import { signInAt, visit } from "../support/person.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, isAlive, scripted } from "../support/servers.ts";
import { assertFails, DESKTOP, signIn, tracker } from "./support.ts";

const ID = "mcp:acme__tracker/whoami";

/** A folder with one account, which is signed in unless `isSignedIn` says otherwise. */
async function withAccount(t, mode, { isSignedIn = true, ...options } = {}) {
  const it = await tracker(t, options);
  const accounts = { acme: { servers: { tracker: { url: it.web.url, authOnSessionStart: mode } } } };
  it.box.config({ import: [], accounts, access: [{ path: it.box.project, accounts: ["acme"] }] });
  if (isSignedIn) await signIn(it.box, "acme__tracker");
  return it;
}

/** A harness with forms in that folder. The person does what each form asks, unless `answer` says otherwise. */
async function session(t, mode, { elicitation = { form: {}, url: {} }, answer, ...options } = {}) {
  const it = await withAccount(t, mode, options);
  const asked = [];
  const person = async (params) => {
    asked.push(params);
    if (answer) return answer;
    const address = params.message.split("\n").at(-1);
    if (params.requestedSchema?.properties.redirect)
      return { action: "accept", content: { redirect: await visit(address) } };
    await signInAt(address);
    return { action: "accept", content: {} };
  };
  const env = { AUTOROUTER_OAUTH_PORT: "0", ...options.env };
  const host = await connectInProcess(it.box, {
    capabilities: elicitation ? { elicitation } : {},
    answers: { "elicitation/create": person },
    env,
  });
  const callTen = () => Promise.all(Array.from({ length: 10 }, () => host.call(ID)));
  const sent = () => it.web.requests.filter(({ body }) => body?.method === "tools/call").length;
  return { ...it, host, asked, callTen, sent };
}

function assertAll(results, pattern) {
  for (const { isError, text } of results) assert.deepEqual([isError, pattern.test(text)], [true, true], text);
}

describe("losing a sign-in during a call", { concurrency: 3 }, () => {
  test("ten calls that meet a 401 cause one sign-in, and none is repeated", async (t) => {
    const it = await session(t, "if-needed", { env: DESKTOP });
    await it.host.call(ID);
    it.as.revokeAll();
    assertAll(await it.callTen(), /reauthenticated_retry_required/);
    assert.deepEqual([it.asked.map(({ mode }) => mode), it.as.count("authorization_code")], [["url"], 1]);
    assert.deepEqual(it.web.calls, ["ada"]);
    assert.match((await it.host.call(ID)).text, /You are ada/);
    for (const secret of it.as.secrets) assert.ok(!(it.host.lines.join() + it.host.stderr()).includes(secret));
  });

  test("so do ten error results that say so, even if one comes only after the sign-in", async (t) => {
    const it = await session(t, "always", { hasDevice: false, elicitation: {} });
    it.web.state.reply = async () => {
      const isSlow = it.web.calls.length === 1;
      await eventually(() => it.web.calls.length === 10);
      if (isSlow) await eventually(() => it.host.lines.some((line) => line.includes("retry_required")), 60_000);
      return "Your session has expired. Please re-authenticate.";
    };
    assertAll(await it.callTen(), /reauthenticated_retry_required/);
    assert.deepEqual([it.asked.length, it.sent()], [1, 10]);
    it.web.state.reply = () => "No such issue";
    assertAll([await it.host.call(ID)], /No such issue$/);
    assert.equal(it.asked.length, 1);
  });

  test("a server that was never signed in to is, at its first call", async (t) => {
    const it = await session(t, "if-needed", { isSignedIn: false });
    assertAll(await it.callTen(), /reauthenticated_retry_required/);
    assert.deepEqual([it.asked.length, it.sent()], [1, 0]);
    assert.match(await it.host.find("member"), /acme__tracker\/whoami/);
  });

  for (const [why, mode, options, dialogs] of [
    ["the mode is off", undefined, {}, 0],
    ["the harness has no dialogs", "always", { elicitation: null }, 0],
    ["the person declines", "always", { answer: { action: "decline" } }, 1],
  ]) {
    test(`where ${why}, the error gives the login command and the connection is closed`, async (t) => {
      const it = await session(t, mode, options);
      const goodbyes = () => it.web.requests.filter(({ method }) => method === "DELETE").length;
      const before = goodbyes();
      it.web.state.reply = () => "Token expired";
      assertAll([await it.host.call(ID)], /autorouter login acme__tracker --force\nToken expired$/);
      assert.equal(it.asked.length, dialogs);
      await eventually(() => goodbyes() > before);
    });
  }

  test("an account's local program that signs in by itself is started afresh; any other keeps its state", async (t) => {
    const box = sandbox(t);
    const [entry, bridge] = [scripted(box), box.path("mcp-remote.cjs")];
    symlinkSync(entry.args[0], bridge);
    const servers = {
      asking: { ...entry, authOnSessionStart: "if-needed" },
      bridge: { command: process.execPath, args: [bridge] },
      browser: entry,
    };
    box.config({ import: [], accounts: { a: { servers } }, access: [{ path: box.project, accounts: ["a"] }] });
    const host = await connectInProcess(box, { capabilities: { elicitation: {} } });
    const fail = async (name, text) => {
      const json = JSON.stringify({ content: [{ type: "text", text }], isError: true });
      return (await host.call(`mcp:a__${name}/reply`, { json })).text;
    };
    for (const [name, outcome] of [
      ["asking", /reauthenticated_retry_required.*started afresh.*not repeated.*\nToken expired$/],
      ["bridge", /stopped.*not repeated.\nToken expired$/],
    ]) {
      const pid = Number(/\d+$/.exec((await host.call(`mcp:a__${name}/launch`, {})).text));
      assert.match(await fail(name, "Token expired"), outcome);
      await eventually(() => !isAlive(pid));
      assert.match(await fail(name, "No such issue"), /No such issue/);
    }
    assert.equal(await fail("browser", "Session expired"), "[a__browser/reply]\nSession expired");
    assert.match(
      await fail("asking", `Token expired. ${"A long log. ".repeat(5000)}`),
      /^\S+\n\[autorouter\] Large result/,
    );
  });

  test("the command line gives the login command", async (t) => {
    const it = await withAccount(t, "always");
    it.as.revokeAll();
    assertFails(await it.run(["call", ID]), /needs a login.\n +autorouter login acme__tracker\n/);
  });
});
