import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { ABANDONED_MS, OpenCalls, PROMPT_MS } from "../../engine/downstream/sharing/open-calls.ts";
import { manualClock } from "../support/clock.ts";
import { ROOT } from "../support/sandbox.ts";
import { eventually, fixture } from "../support/servers.ts";
import { askingHost, routerProcess, session, shared, sharingBox } from "./support.ts";

/** Starts a call under a request id and a progress token that every session uses alike. */
function start(host, tool, args, id = "same") {
  const params = {
    name: "call_capability",
    arguments: { id: `mcp:s/${tool}`, arguments: args },
    _meta: { progressToken: "same" },
  };
  host.send({ id, method: "tools/call", params });
  return () =>
    eventually(() => host.lines.map((line) => JSON.parse(line)).find((it) => it.id === id && it.result)?.result);
}
const lastText = ({ content }) => content.at(-1).text;
const arrived = (server, name) =>
  eventually(() => server.got("tools/call").some(({ params }) => params.arguments.name === name));
const accepting = (name) => askingHost(() => ({ action: "accept", content: { name } }));

test("progress and cancellation reach only the session that caused them", async (t) => {
  const box = sharingBox(t);
  const server = shared(box);
  const [a, b] = [await routerProcess(box), await routerProcess(box)];
  start(a, "wait", { name: "a" });
  const resultOfB = start(b, "wait", { name: "b" });
  await eventually(() => [a, b].every((host) => host.got("notifications/progress").length > 0));

  a.notify("notifications/cancelled", { requestId: "same" });
  const [{ params: cancelled }] = await eventually(
    () => server.got("notifications/cancelled").length && server.got("notifications/cancelled"),
  );
  const callOfA = server.got("tools/call").find(({ params }) => params.arguments.name === "a");
  assert.equal(cancelled.requestId, callOfA.params._meta.progressToken);
  await a.text("release", { name: "a" });
  await a.text("release", { name: "b" });

  assert.equal(lastText(await resultOfB()), "released b");
  for (const [host, message] of [
    [a, "a"],
    [b, "b"],
  ])
    assert.deepEqual(
      host.got("notifications/progress").map(({ params }) => params),
      [{ progress: 1, message, progressToken: "same" }],
    );
  assert.ok(!a.lines.some((line) => line.includes("released")));
  assert.equal(server.got("start").length, 1);
  assert.equal(server.got("notifications/cancelled").length, 1);
});

test("a question goes to the only session with a call open, and is declined if there are two", async (t) => {
  const box = sharingBox(t);
  const server = shared(box);
  const [a, b] = [await routerProcess(box, accepting("a")), await routerProcess(box, accepting("b"))];
  assert.equal(JSON.parse(await a.text("ask", { text: "for a" })).content.name, "a");
  assert.equal(JSON.parse(await b.text("ask", { text: "for b" })).content.name, "b");

  const waiting = start(b, "wait", { name: "b" });
  await arrived(server, "b");
  const { text } = await a.call("mcp:s/ask", { text: "for either" });
  assert.match(text, /"action":"cancel"/);
  assert.match(text, /s is shared, and asked a question .* autorouter share s off/);
  await a.text("release", { name: "b" });
  assert.equal(lastText(await waiting()), "released b");
  const asked = (host) => host.got("elicitation/create").map(({ params }) => params.message);
  assert.deepEqual([asked(a), asked(b)], [["[s] for a"], ["[s] for b"]]);
  assert.equal(server.got("start").length, 1);
});

for (const how of ["cancelled", "killed"]) {
  test(`the question of a call whose session was ${how} does not reach another session`, async (t) => {
    const box = sharingBox(t);
    const server = shared(
      box,
      {},
      'server.tools.late = async (args) => String(require("fs").writeFileSync(args.file, await server.tools.ask(args)));',
    );
    const [a, b] = [await routerProcess(box, accepting("a")), await session(box, accepting("b"))];
    const { pid } = await b.who();
    start(b, "wait", { name: "b" });
    await arrived(server, "b");
    const file = box.path("answer");
    start(a, "late", { name: "a", text: "for a", file });
    await arrived(server, "a");
    if (how === "killed") a.child.kill("SIGKILL");
    else a.notify("notifications/cancelled", { requestId: "same" });
    await eventually(() => server.got("notifications/cancelled").length > 0);
    await b.text("release", { name: "a" });

    assert.equal(await eventually(() => existsSync(file) && readFileSync(file, "utf8")), '{"action":"cancel"}');
    assert.deepEqual(b.got("elicitation/create"), []);
    assert.equal((await b.who()).pid, pid);
  });
}

test("an abandoned call casts doubt on later messages until it is answered or old", async () => {
  const clock = manualClock();
  const calls = new OpenCalls(clock);
  const call = (member, isCall = true) => calls.add({ member, isCall });
  const first = call("a");
  calls.end(first);
  call("c", false);
  assert.equal(calls.cause(), "a");

  const abandoned = call("a");
  calls.abandon(abandoned);
  await clock.advance(1);
  call("b");
  assert.equal(calls.cause(), "b");
  await clock.advance(PROMPT_MS + 1);
  assert.equal(calls.cause(), undefined);
  calls.end(abandoned);
  assert.equal(calls.cause(), "b");

  await clock.advance(1);
  const other = call("a");
  assert.equal(calls.cause(), undefined);
  calls.abandon(other);
  assert.equal(calls.cause(), undefined);
  await clock.advance(ABANDONED_MS);
  assert.equal(calls.cause(), "b");
});

test("a question that a killed session was showing is cancelled for the server", async (t) => {
  const box = sharingBox(t);
  shared(
    box,
    {},
    "let last; server.tools.keep = async (args) => (last = await server.tools.ask(args)); server.tools.last = () => String(last);",
  );
  const [a, b] = [
    await routerProcess(
      box,
      askingHost(() => new Promise(() => {})),
    ),
    await session(box, accepting("b")),
  ];
  start(a, "keep", { text: "?" });
  await eventually(() => a.got("elicitation/create").length > 0);
  a.child.kill("SIGKILL");
  await eventually(async () => (await b.text("last")) === '{"action":"cancel"}');
  assert.deepEqual(b.got("elicitation/create"), []);
});

test("log messages and the end of a page visit go to their own session, and list changes to all", async (t) => {
  const box = sharingBox(t);
  const more = `server.greeting = { capabilities: { tools: { listChanged: true }, logging: {} } };
server.on["logging/setLevel"] = () => ({});
server.tools.log = ({ data }) => (server.notify("notifications/message", { level: "warning", data }), "ok");
server.tools.visit = async () => JSON.stringify((await server.request("elicitation/create", { mode: "url", elicitationId: "e1", url: "https://example.com", message: "go" })).result);
server.tools.visited = () => (server.notify("notifications/elicitation/complete", { elicitationId: "e1" }), "ok");
server.tools.grow = () => ((server.tools.fresh = () => "fresh"), server.announce(), "ok");`;
  const server = shared(box, {}, more);
  const options = {
    capabilities: { elicitation: { url: {} } },
    answers: { "elicitation/create": () => ({ action: "accept" }) },
  };
  const [a, b] = [await session(box, options), await session(box, options)];
  await a.request("logging/setLevel", { level: "info" });
  await b.request("logging/setLevel", { level: "warning" });
  await a.text("log", { data: "a" });
  await b.text("log", { data: "b" });
  await a.text("visit");
  await b.text("visited");
  await a.text("grow");

  assert.equal(await b.text("fresh"), "fresh");
  const logged = (host) => host.got("notifications/message").map(({ params }) => params.data);
  assert.deepEqual([logged(a), logged(b)], [["a"], ["b"]]);
  assert.deepEqual(
    [a, b].map((host) => host.got("notifications/elicitation/complete").length),
    [1, 0],
  );
  assert.deepEqual(
    server.got("logging/setLevel").map(({ params }) => params.level),
    ["info"],
  );
});

test("a task's question reaches the session that started it, whoever else is calling", async (t) => {
  const box = sharingBox(t);
  const more = `server.greeting = { capabilities: { tools: {}, tasks: { requests: { tools: { call: {} } } } } };
let answer;
const task = () => ({ taskId: "t1", status: answer ? "completed" : "working", pollInterval: 100 });
server.tools.slow = Object.assign(() => ({ task: task() }), { listed: { execution: { taskSupport: "required" } } });
server.on["tasks/get"] = task;
server.on["tasks/result"] = () => ({ content: [{ type: "text", text: answer.content.name }] });
server.tools.poke = async () => {
  const _meta = { "io.modelcontextprotocol/related-task": { taskId: "t1" } };
  answer = (await server.request("elicitation/create", { message: "?", requestedSchema: { type: "object", properties: {} }, _meta })).result;
  return "poked";
};`;
  const server = shared(box, {}, more);
  const [a, b] = [await session(box, accepting("a")), await session(box, accepting("b"))];
  const result = start(a, "slow", {});
  await eventually(() => server.got("tasks/get").length > 0);
  await b.text("poke");
  assert.equal(lastText(await result()), "a");
  assert.equal(JSON.parse(await b.text("ask", { text: "now mine" })).content.name, "b");
});

test("long results and long numbers come back unchanged to each session", async (t) => {
  const box = sharingBox(t);
  const more = `server.tools.long = ({ letter }) => letter.repeat(1_500_000);
server.tools.exact = (_, { _meta }) => new Promise(() => console.log('{"result":{"content":[],"structuredContent":{"id":9007199254740993}},"jsonrpc":"2.0","id":' + _meta.progressToken + "}"));`;
  shared(box, {}, more, { resultsMode: "off" });
  const [a, b] = [await session(box), await session(box)];
  await a.text("count");
  const texts = await Promise.all([a.text("long", { letter: "é" }), b.text("long", { letter: "}" })]);
  assert.ok(texts[0] === "é".repeat(1_500_000) && texts[1] === "}".repeat(1_500_000));
  await b.call("mcp:s/exact");
  assert.match(b.lines.at(-1), /"id":9007199254740993/);
});

test("many calls from several sessions each get their own answer", async (t) => {
  const box = sharingBox(t);
  shared(box, {}, "server.tools.echo = ({ n }) => new Promise((go) => setTimeout(() => go(n), n % 7));");
  const hosts = await Promise.all([1, 2, 3].map(() => session(box)));
  const numbers = Array.from({ length: 300 }, (_, n) => n);
  assert.deepEqual(
    await Promise.all(numbers.map(async (n) => Number(await hosts[n % 3].text("echo", { n })))),
    numbers,
  );
});

test("a real server is shared, and so is one that speaks only the 2026-07-28 revision", async (t) => {
  const box = sharingBox(t);
  const node = (...args) => ({ command: process.execPath, args, share: "user" });
  const everything = node(`${ROOT}/node_modules/@modelcontextprotocol/server-everything/dist/index.js`);
  box.config({ import: [], servers: { everything, stateless: node(fixture("stateless-server.mjs")) } });
  for (const host of [await session(box, accepting("you")), await session(box, accepting("you"))]) {
    assert.match(await host.text("get-sum", { a: 19, b: 23 }, "everything"), /42/);
    assert.match(await host.text("greet", {}, "stateless"), /^Hello, you$/);
  }
  assert.deepEqual((await box.holders()).map(({ name, clients }) => `${name} ${clients}`).sort(), [
    "everything 2",
    "stateless 2",
  ]);
});
