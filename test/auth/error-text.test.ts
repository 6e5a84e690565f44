import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { manualClock } from "../support/clock.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { signInAt } from "../support/person.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, scripted } from "../support/servers.ts";
import { ATLASSIAN, withProvider } from "./providers.ts";
import { DESKTOP } from "./support.ts";

const ID = "mcp:acme__crm/whoami";
const failing = (text, ...more) => ({ content: [{ type: "text", text }, ...more], isError: true });

async function signedIn(t, { hasDialogs = true, clock } = {}) {
  const it = await withProvider(t, ATLASSIAN);
  const accounts = { acme: { servers: { crm: { url: it.at.url, authOnSessionStart: "if-needed" } } } };
  it.box.config({ import: [], accounts, access: [{ path: it.box.project, accounts: ["acme"] }] });
  await it.login("employee", "acme__crm");
  const person = async ({ message }) => {
    await signInAt(message.split("\n").at(-1), { user: "employee" });
    return { action: "accept", content: {} };
  };
  const host = await connectInProcess(it.box, {
    name: "opencode",
    capabilities: hasDialogs ? { elicitation: {} } : {},
    answers: { "elicitation/create": person },
    env: { ...DESKTOP, AUTOROUTER_OAUTH_PORT: "0" },
    clock,
  });
  return { ...it, host, signIns: () => it.at.asked.length - 1 };
}

describe("a tool's error that reads like a lost sign-in", { concurrency: 3 }, () => {
  test("reaches each call whole, though the calls share one sign-in", async (t) => {
    const it = await signedIn(t);
    const image = { type: "image", data: "AAAA", mimeType: "image/png" };
    const texts = ["Token expired\n  at  line one", "Invalid token near\tSELEC", "Please re-authenticate"];
    const unsent = [...texts];
    it.at.reply = async () => {
      const text = unsent.shift();
      await eventually(() => unsent.length === 0);
      return failing(text, image);
    };
    const results = await Promise.all(texts.map(() => it.host.call(ID)));
    for (const { isError, content } of results) {
      assert.match(content[1].text, /^\[autorouter\] reauthenticated_retry_required/);
      assert.deepEqual([isError, content.at(-1)], [true, image]);
    }
    assert.deepEqual(results.map(({ content }) => content[2].text).sort(), texts.toSorted());
    assert.equal(it.signIns(), 1);
  });

  test("starts no second sign-in when it comes back, whatever its request id, and another text does", async (t) => {
    const it = await signedIn(t);
    for (const [text, notice, signIns] of [
      ["Invalid token near SELEC (request 4f1a)", /retry_required/, 1],
      ["Invalid token near SELEC (request 90bc)", /after a fresh sign-in too/, 1],
      ["Your session has expired", /retry_required/, 2],
      ["Invalid token near SELEC (request 77d0)", /after a fresh sign-in too/, 2],
    ]) {
      it.at.reply = () => failing(text);
      const { content } = await it.host.call(ID);
      assert.match(content.at(-2).text, notice);
      assert.deepEqual([content.at(-1).text, it.signIns()], [text, signIns]);
    }
  });

  test("starts one again if the sign-in held for a long time in between", async (t) => {
    const clock = manualClock();
    const it = await signedIn(t, { clock });
    it.at.reply = () => failing("Token expired");
    await it.host.call(ID);
    await clock.advance(31 * 60_000);
    assert.match((await it.host.call(ID)).text, /retry_required/);
    assert.equal(it.signIns(), 2);
  });

  test("is printed by the command line, without a token that it quotes", async (t) => {
    const it = await signedIn(t, { hasDialogs: false });
    it.at.reply = () => failing(`Invalid token:\n${[...it.at.accessTokens.keys()][0]}`);
    const { code, stdout, stderr } = await it.box.run(["call", ID]);
    assert.deepEqual([code, stdout], [1, "[acme__crm/whoami]\nInvalid token:\n[redacted]\n"]);
    assert.match(stderr, /autorouter login acme__crm --force/);
  });

  test("reaches a promoted tool, and stops advising a login once the person has made one", async (t) => {
    const it = await signedIn(t, { hasDialogs: false });
    await it.host.tool("activate_capabilities", { ids: [ID] });
    const { name } = (await it.host.listTools()).find((tool) => /whoami/.test(tool.name));
    it.at.reply = () => failing("Token expired");
    assert.match((await it.host.tool(name, {})).text, /needs a new login.*\nToken expired$/);
    await it.login("employee", "acme__crm", "--force");
    assert.match((await it.host.tool(name, {})).text, /after a fresh sign-in too.*\nToken expired$/);
  });

  for (const elicitation of [{}, undefined]) {
    test(`restarts a local program once, ${elicitation ? "with" : "without"} dialogs`, async (t) => {
      const box = sandbox(t);
      const [starts, { command, args }] = [box.write("starts", ""), scripted(box)];
      box.program("db", `echo >> ${starts}; exec "$@"`);
      const accounts = {
        a: { servers: { db: { command: "db", args: [command, ...args], authOnSessionStart: "if-needed" } } },
      };
      box.config({ import: [], accounts, access: [{ path: box.project, accounts: ["a"] }] });
      const host = await connectInProcess(box, { capabilities: { elicitation } });
      const counts = [];
      for (let calls = 0; calls < 3; calls++) {
        const { text } = await host.call("mcp:a__db/reply", { json: JSON.stringify(failing("Invalid token near X")) });
        assert.match(text, /\nInvalid token near X$/);
        counts.push(readFileSync(starts, "utf8").length);
      }
      assert.deepEqual([counts[0] < counts[1], counts[1]], [true, counts[2]]);
    });
  }
});
