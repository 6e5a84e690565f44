import assert from "node:assert/strict";
import { once } from "node:events";
import { PassThrough } from "node:stream";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { GRACE_REQUESTS, LINES_PER_TURN, LineTransport } from "../../engine/downstream/stdio/line-transport.ts";
import { MAX_OPEN, MORE_PER_STALL, STALL_MS } from "../../engine/downstream/stdio/open-requests.ts";
import { MAX_STREAM_CHARS, MAX_WAITING } from "../../engine/downstream/stdio/send-queue.ts";
import { manualClock } from "../support/clock.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually } from "../support/servers.ts";

const rpc = (message) => ({ jsonrpc: "2.0", ...message });
const lineOf = (message) => `${JSON.stringify(rpc(message))}\n`;
const progress = (progressToken, value) => ({
  method: "notifications/progress",
  params: { progressToken, progress: value },
});
const pings = (count) => Array.from({ length: count }, (_, id) => lineOf({ id, method: "ping" })).join("");

/** A transport whose peer has left a long message unread. `read` makes it catch up, and gives what came after that. */
async function behind(options) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const transport = new LineTransport(input, output, options);
  const received = [];
  const send = (message) => transport.send(rpc(message));
  transport.onmessage = (message) => {
    received.push(message);
    if (message.method === "ping") void send({ id: message.id, result: {} });
  };
  await transport.start();
  await send({ id: "long", result: { text: "x".repeat(MAX_STREAM_CHARS) } });
  const read = async (isDone = () => true) => {
    const chunks = [];
    output.on("data", (chunk) => chunks.push(chunk));
    await eventually(isDone);
    await send({ id: "last", result: {} });
    await eventually(() => chunks.at(-1)?.includes('"last"'));
    const lines = Buffer.concat(chunks).toString().trim().split("\n");
    return lines.slice(1, -1).map((line) => JSON.parse(line));
  };
  return { transport, input, output, received, send, read };
}

async function settled(count) {
  for (let before; before !== count(); ) {
    before = count();
    for (let turn = 0; turn < 5; turn++) await nextTurn();
  }
}

test("a reader that is behind gets each call's latest progress before its result, and one notice of a change", async () => {
  const { send, read } = await behind();
  const changed = { method: "notifications/tools/list_changed" };
  for (let value = 1; value <= 500; value++)
    for (const message of [progress(1, value), changed, progress("1", value)]) await send(message);
  await send({ id: 1, result: {} });
  await send(progress("1", 501));
  assert.deepEqual(await read(), [progress(1, 500), changed, progress("1", 501), { id: 1, result: {} }].map(rpc));
});

test("a reader that keeps up gets every report of a burst", async () => {
  const { send, read, output } = await behind();
  await read();
  let count = 0;
  output.on("data", (chunk) => {
    count += chunk.toString().split("\n").length - 1;
  });
  for (let value = 1; value <= 2000; value++) void send(progress(1, value));
  await settled(() => count);
  assert.equal(count, 2000);
});

test("other notifications are dropped past a bound, but not a cancellation or a notice of a change", async () => {
  const { send, read } = await behind();
  for (let data = 0; data < MAX_WAITING.count + 50; data++)
    await send({ method: "notifications/message", params: { data } });
  const needed = [
    { method: "notifications/cancelled", params: { requestId: 3 } },
    { method: "notifications/prompts/list_changed" },
  ];
  for (const message of needed) await send(message);
  assert.deepEqual((await read()).slice(MAX_WAITING.count), needed.map(rpc));
});

test("a request that is cancelled while it waits is never written, and one with no room is refused", async () => {
  const { send, read } = await behind();
  for (let id = 0; id < MAX_WAITING.count; id++) await send({ id, method: "tools/call" });
  await assert.rejects(send({ id: "more", method: "tools/call" }), /was not sent/);
  for (let requestId = 1; requestId < MAX_WAITING.count; requestId++)
    await send({ method: "notifications/cancelled", params: { requestId } });
  await send({ id: "next", method: "tools/call" });
  assert.deepEqual(
    (await read()).map(({ id }) => id),
    [0, "next"],
  );
});

test("a peer that asks and does not read is no longer read, and gets every answer once it reads", async () => {
  const { transport, input, received, read } = await behind();
  const closed = new Promise((resolve) => {
    transport.onclose = resolve;
  });
  const count = MAX_WAITING.count + 2000;
  input.end(pings(count));
  await settled(() => received.length);
  assert.equal(received.length, MAX_WAITING.count + GRACE_REQUESTS);

  const answers = await read(() => received.length === count);
  assert.deepEqual(
    answers.map(({ id }) => id),
    Array.from({ length: count }, (_, id) => id),
  );
  await closed;
});

test("only so many requests are open at a time, but a cancellation behind them is still read", async () => {
  const clock = manualClock();
  const { input, received, send } = await behind({ clock });
  const calls = (from, count) =>
    Array.from({ length: count }, (_, at) => lineOf({ id: from + at, method: "tools/call" }));
  const count = MAX_OPEN + MORE_PER_STALL;
  const cancellation = lineOf({ method: "notifications/cancelled", params: { requestId: 5 } });
  input.write([...calls(0, count), cancellation, ...calls(count, 10)].join(""));
  await settled(() => received.length);
  assert.equal(received.length, MAX_OPEN);

  await send({ id: 0, result: {} });
  await settled(() => received.length);
  assert.equal(received.length, MAX_OPEN + 1);

  await clock.advance(STALL_MS);
  await settled(() => received.length);
  assert.deepEqual(
    received.slice(count).map(({ id, params }) => id ?? params),
    [{ requestId: 5 }, count, count + 1],
  );
});

test("with too many answers unread, a long request, cancellations and the end of input are still read", async () => {
  const { transport, input, received, send } = await behind();
  const closed = new Promise((resolve) => {
    transport.onclose = resolve;
  });
  await send({ id: "longer", result: { text: "x".repeat(MAX_WAITING.answer) } });
  const long = lineOf({ id: 1, method: "tools/call", params: { text: "x".repeat(2e6) } });
  for (let at = 0; at < long.length; at += 65_536) input.write(long.slice(at, at + 65_536));
  input.end(lineOf({ method: "notifications/cancelled", params: { requestId: 1 } }).repeat(500));
  await closed;
  assert.equal(received.length, 501);
});

test("a server is still read while our requests to it wait, and after it has closed its input", async () => {
  const { input, output, received, send } = await behind({ readsToEnd: true });
  for (let id = 0; id < MAX_WAITING.count; id++) await send({ id, method: "tools/call" });
  input.write(pings(2 * GRACE_REQUESTS));
  await eventually(() => received.length === 2 * GRACE_REQUESTS);
  output.destroy(new Error("EPIPE"));
  await nextTurn();
  input.write(lineOf({ id: 0, result: {} }));
  await eventually(() => received.at(-1).result);
});

test("a flood is read a few lines in each turn of the event loop", async () => {
  const { input, received } = await behind();
  input.write(pings(10 * LINES_PER_TURN));
  await nextTurn();
  assert.ok(received.length <= 2 * LINES_PER_TURN);
  await eventually(() => received.length === 10 * LINES_PER_TURN);
});

test("a router whose stderr is never read goes on answering, and exits at the end of its input", async (t) => {
  const box = sandbox(t);
  box.config({});
  const router = box.spawn(["serve"]);
  box.killAtEnd(router);
  router.stdin.write("noise\n".repeat(20_000) + lineOf({ id: 1, method: "ping" }));
  assert.equal(JSON.parse(String(await once(router.stdout, "data"))).id, 1);
  router.stdin.end();
  await eventually(() => router.exitCode === 0);
});
