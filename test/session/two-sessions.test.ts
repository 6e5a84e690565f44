import assert from "node:assert/strict";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { describe, test } from "node:test";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { ElicitResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { manualClock } from "../support/clock.ts";
import { httpServer } from "../support/http-server.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { offering } from "../support/offering.ts";
import { runtimeIn } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, fixture, isAlive } from "../support/servers.ts";

const ASKING = { command: "node", args: [fixture("asking-server.cjs")] };

/**
 * One runtime with a session in each of two projects. `local` starts in each project's folder, so it is two servers.
 * `common` has a folder of its own, so it is one. Each project also has a server that only it may see.
 */
async function twoSessions(t, { settings, servers, docsCanAsk = true, clock } = {}) {
  const box = sandbox(t);
  const dirs = { shop: box.path("~/shop"), docs: box.path("~/docs") };
  for (const dir of Object.values(dirs)) mkdirSync(dir);
  const own = { shop: offering(box, ["refund_order"]), docs: offering(box, ["publish_page"]) };
  box.config({
    selector: { mode: "off" },
    learn: false,
    servers: { local: ASKING, common: { ...ASKING, cwd: box.home }, ...servers },
    projects: {
      [dirs.shop]: { servers: { till: own.shop.entry } },
      [dirs.docs]: { servers: { wiki: own.docs.entry } },
    },
    ...settings,
  });
  // The process's own folder is one of the projects, as it is for the session that starts a runtime.
  const runtime = runtimeIn(box, { clock, cwd: dirs.shop });
  const open = async (dir, canAsk) => {
    const asked = [];
    const answer = ({ message }) => {
      asked.push(message);
      return { action: "accept", content: {} };
    };
    const host = await connectInProcess(box, {
      runtime,
      dir,
      name: "codex",
      capabilities: canAsk ? { elicitation: {} } : {},
      answers: { "elicitation/create": answer },
    });
    const say = async (id, args) => (await host.call(`mcp:${id}`, args)).text.split("\n").at(-1);
    return { ...host, asked, say, pid: async (server) => Number(await say(`${server}/pid`)) };
  };
  return { box, dirs, own, runtime, shop: await open(dirs.shop, true), docs: await open(dirs.docs, docsCanAsk) };
}

describe("two sessions, in two projects, on one runtime", { concurrency: 2 }, () => {
  test("neither finds, describes or calls the other's servers", async (t) => {
    const { shop, docs, own, dirs } = await twoSessions(t);
    const found = await Promise.all([shop, docs].map(async (host) => hitIds(await host.find("refund publish"))));
    assert.deepEqual(found, [["mcp:till/refund_order"], ["mcp:wiki/publish_page"]]);
    assert.ok(!(await shop.call("mcp:till/refund_order")).isError);
    assert.match((await docs.call("mcp:till/refund_order")).text, /No capability has the id/);
    assert.ok((await docs.tool("describe_capability", { id: "mcp:till/refund_order" })).isError);
    assert.match((await docs.listTools())[0].description, /Servers: local, common, wiki\.$/);
    assert.deepEqual(own.shop.calls(), ["refund_order"]);

    // One entry is two processes, each with its own state.
    assert.deepEqual([await shop.say("local/count"), await docs.say("local/count")], ["1", "1"]);
    assert.equal(await shop.pid("common"), await docs.pid("common"));

    // A project that has gone does not turn into the other session's.
    rmSync(dirs.docs, { recursive: true });
    await eventually(async () => !(await docs.find("publish")).includes("mcp:wiki/"));
    assert.deepEqual(hitIds(await docs.find("refund")), []);
  });

  test("a refusal in one is not confirmed in the other", async (t) => {
    const { shop, docs } = await twoSessions(t, { settings: { confirm: ["mcp:common/count"] } });
    const confirmed = (host) => host.call("mcp:common/count", {}, { confirm: true });
    assert.match((await shop.call("mcp:common/count")).text, /needs confirmation/);
    assert.match((await confirmed(docs)).text, /needs confirmation/);
    assert.equal((await confirmed(shop)).text, "[common/count]\n1");
  });

  test("a saved result is read only in its session, and goes only with it", async (t) => {
    const { shop, docs } = await twoSessions(t, { settings: { spillOverTokens: 500 } });
    const spill = async (host, word) => {
      const { text } = await host.call("mcp:common/long", { word });
      return { id: /result:\w+/.exec(text)[0], path: /\/\S+\.txt/.exec(text)[0] };
    };
    const [orders, pages] = [await spill(shop, "orders"), await spill(docs, "pages")];
    assert.match((await shop.call(orders.id)).text, /orders orders/);
    assert.match((await docs.call(orders.id)).text, /There is no result:/);
    await shop.close();
    assert.deepEqual([existsSync(orders.path), existsSync(pages.path)], [false, true]);
    assert.match((await docs.call(pages.id)).text, /pages pages/);
  });

  test("a question reaches only the session that caused it, and nobody if that cannot be told", async (t) => {
    const { shop, docs } = await twoSessions(t, { settings: { ask: ["mcp:local/count"] } });
    assert.equal(await shop.say("common/ask", { question: "Refund?" }), "accept");
    assert.equal(await docs.say("common/ask", { question: "Publish?" }), "accept");
    await docs.say("local/count");
    assert.deepEqual(shop.asked, ["[common] Refund?"]);
    assert.deepEqual(docs.asked, ["[common] Publish?", "Run mcp:local/count with {}?"]);

    const held = docs.say("common/hold");
    await eventually(async () => (await docs.say("common/held")) === "1");
    assert.equal(await shop.say("common/ask", { question: "Whose?" }), "cancel");
    await shop.say("common/release");
    assert.deepEqual([await held, shop.asked.length, docs.asked.length], ["released", 1, 2]);
  });

  test("over HTTP a question comes with its call, so both sessions can be asked at once", async (t) => {
    const waiting = [];
    const create = () => {
      const server = new McpServer({ name: "web", version: "1" });
      server.registerTool("ask", {}, async ({ sendRequest }) => {
        const message = `Question ${waiting.length + 1}`;
        await new Promise((resolve) => waiting.push(resolve));
        const params = { message, requestedSchema: { type: "object", properties: {} } };
        const { action } = await sendRequest({ method: "elicitation/create", params }, ElicitResultSchema);
        return { content: [{ type: "text", text: action }] };
      });
      return server;
    };
    const web = await httpServer(t, { create });
    const { shop, docs } = await twoSessions(t, { servers: { web: { url: web.url } } });
    const first = shop.say("web/ask");
    await eventually(() => waiting.length === 1);
    const second = docs.say("web/ask");
    await eventually(() => waiting.length === 2);
    for (const proceed of waiting) proceed();
    assert.deepEqual([await first, await second], ["accept", "accept"]);
    assert.deepEqual([shop.asked, docs.asked], [["[web] Question 1"], ["[web] Question 2"]]);
    assert.equal(web.requests.filter(({ body }) => body?.method === "initialize").length, 1);
  });

  test("a session that can be asked does not share a server that was told that nobody can", async (t) => {
    const { shop, docs } = await twoSessions(t, { docsCanAsk: false });
    assert.equal(await docs.say("common/ask", { question: "Publish?" }), "cannot ask");
    assert.equal(await shop.say("common/ask", { question: "Refund?" }), "accept");
  });

  test("closing one stops only what the other does not use", async (t) => {
    const { shop, docs, runtime } = await twoSessions(t);
    const pids = [await shop.pid("local"), await shop.pid("common"), await docs.pid("local")];
    await docs.say("common/count");
    const held = docs.say("common/hold");
    await eventually(async () => (await shop.say("common/held")) === "1");
    await shop.close();
    assert.deepEqual(pids.map(isAlive), [false, true, true]);
    await docs.say("common/release");
    assert.deepEqual([await held, (await docs.call("mcp:common/count")).text], ["released", "[common/count]\n2"]);
    await runtime.close();
    assert.deepEqual(pids.map(isAlive), [false, false, false]);
  });

  test("a project that turns a server off does not stop it for the other", async (t) => {
    const { box, dirs, shop, docs } = await twoSessions(t);
    const [common, local] = [await shop.pid("common"), await docs.pid("local")];
    await docs.pid("common");
    const off = { ...ASKING, disabled: true };
    box.config({
      servers: { local: ASKING, common: { ...ASKING, cwd: box.home } },
      projects: { [dirs.docs]: { servers: { local: off, common: off } } },
    });
    assert.deepEqual(hitIds(await docs.find("pid")), []);
    await eventually(() => !isAlive(local));
    assert.equal((await shop.call("mcp:common/pid")).text, `[common/pid]\n${common}`);
  });

  test("a shared server is idle only when both are, and each is told that it was restarted", async (t) => {
    const clock = manualClock();
    const { shop, docs } = await twoSessions(t, { clock });
    const pid = await shop.pid("common");
    await clock.advance(599_000);
    await docs.pid("common");
    await clock.advance(599_000);
    assert.equal(await shop.pid("common"), pid);
    await clock.advance(600_000);
    await eventually(() => !isAlive(pid));
    for (const host of [shop, docs]) assert.match((await host.call("mcp:common/pid")).text, /restarted after 600 s/);
    assert.doesNotMatch((await shop.call("mcp:common/pid")).text, /restarted/);
  });
});
