// Many servers meet a fault each, at the same time, behind one real router that is stopped and continued meanwhile.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import fc from "fast-check";
import { z } from "zod";
import { faultyNetwork } from "../support/faulty-network.ts";
import { httpServer } from "../support/http-server.ts";
import { connect } from "../support/mcp-host.ts";
import { check } from "../support/property.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { logged, programmed } from "../support/servers.ts";

const TIMEOUT_SEC = 3;
/** An answer counts as having arrived if it did so this long before the failure was reported. */
const MARGIN_MS = 500;
const LOCAL_FAULTS = ["deadlock", "crash", "exit after answer", "busy", "stopped", "long answer"];
const REMOTE_FAULTS = ["request cut", "answer cut", "cut after answer", "stall", "half open"];
const MEND_THEMSELVES = ["busy", "stopped", "long answer", "stall"];
const PAIRS = [
  ...LOCAL_FAULTS.map((kind) => ({ transport: "stdio", kind })),
  ...["http", "json", "resumable", "sse"].flatMap((transport) => REMOTE_FAULTS.map((kind) => ({ transport, kind }))),
];

const upTo = (max) => fc.noBias(fc.integer({ min: 0, max }));
const timings = fc.record({ startMs: upTo(2000), ms: upTo(6000), siblingMs: fc.option(upTo(300), { freq: 2 }) });
const rounds = fc.record({
  faults: fc.tuple(...PAIRS.map((pair) => timings.map((timing) => ({ ...pair, ...timing })))),
  stops: fc.array(fc.record({ afterMs: upTo(1200), ms: upTo(4500) }), { minLength: 2, maxLength: 3 }),
});

function localServer(box, fault) {
  const log = join(box.dir, randomUUID());
  const { entry } = programmed(
    box,
    `const { kind, ms } = ${JSON.stringify(fault)};
     const note = (event, token) => require("node:fs").appendFileSync(${JSON.stringify(log)}, JSON.stringify({ event, token, atMs: Date.now() }) + "\\n");
     const block = (limit) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, limit);
     server.tools.run = async ({ token }) => {
       note("run", token);
       if (token === "faulty") {
         if (kind === "deadlock") block(100_000);
         if (kind === "busy") block(ms);
         if (kind === "crash") process.exit(1);
         if (kind === "exit after answer") setImmediate(() => process.exit(1));
         if (kind === "long answer") await new Promise((go) => setTimeout(go, ms / 4));
       }
       note("answer", token);
       return (token === "faulty" && kind === "long answer" ? " ".repeat(3e6) : "") + "done " + token + ". " + process.pid;
     };`,
  );
  const notes = (event) => logged(log).filter((it) => it.event === event);
  return {
    entry,
    runs: () => notes("run").map(({ token }) => token),
    arrivalOf: (token) => notes("answer").find((it) => it.token === token)?.atMs,
  };
}

async function remoteServer(t, fault) {
  const { transport } = fault;
  const runs = [];
  function create() {
    const [server, session] = [new McpServer({ name: "remote", version: "1" }), randomUUID()];
    server.registerTool("run", { inputSchema: { token: z.string() } }, ({ token }) => {
      runs.push(token);
      return { content: [{ type: "text", text: `done ${token}. ${session}` }] };
    });
    return server;
  }
  const eventStore = transport === "resumable" ? new InMemoryEventStore() : undefined;
  const http = await httpServer(t, {
    create,
    transportOptions: { enableJsonResponse: transport === "json", eventStore },
  });
  const faultOf = (token) => (token === "faulty" ? fault : undefined);
  const { url, arrivals } = await faultyNetwork(t, transport === "sse" ? http.sseUrl : http.url, faultOf);
  return { entry: { url }, runs: () => runs, arrivalOf: (token) => arrivals.get(token) };
}

async function stopFor(pid, ms) {
  process.kill(pid, "SIGSTOP");
  const fromMs = Date.now();
  await sleep(ms);
  process.kill(pid, "SIGCONT");
  return { fromMs, toMs: Date.now() };
}

/** When the router gave up on a call. It may have been stopped after the time ran out, and before it could say so. */
function givenUpAtMs({ sentAtMs, atMs }, pauses) {
  const delaysReport = ({ fromMs, toMs }) =>
    sentAtMs + TIMEOUT_SEC * 1000 <= fromMs && fromMs < atMs && atMs < toMs + MARGIN_MS;
  return pauses.find(delaysReport)?.fromMs ?? atMs;
}

/** The faulty call, perhaps another beside it, and the next one. */
async function play(call, { kind, startMs, ms, siblingMs }, first) {
  await sleep(startMs);
  const [faulty, sibling] = await Promise.all([
    call("faulty"),
    siblingMs !== null && sleep(siblingMs).then(() => call("sibling")),
    kind === "stopped" && stopFor(Number(first.state), ms),
  ]);
  // A server's own end, just after an answer, is news that takes a moment to come.
  if (kind.endsWith("after answer")) await sleep(MARGIN_MS);
  return [first, faulty, sibling, await call("next")].filter(Boolean);
}

function judge(fault, server, calls, pauses) {
  const runs = server.runs();
  const story = JSON.stringify({ fault, runs, calls, pauses }, undefined, 1);
  assert.deepEqual(runs, [...new Set(runs)], `A call was carried out twice: ${story}`);
  for (const call of calls) {
    const { token, isError, text } = call;
    if (!isError) assert.ok(text.includes(`done ${token}.`), `A call got another's answer: ${story}`);
    if (!isError) continue;
    const hadArrived = server.arrivalOf(token) < givenUpAtMs(call, pauses) - MARGIN_MS;
    assert.ok(!hadArrived, `An answer that arrived was called lost: ${story}`);
    if (runs.includes(token))
      assert.match(text, /outcome of the call is unknown/, `A call that ran was called failed: ${story}`);
  }
  const [first, next] = [calls[0], calls.at(-1)];
  assert.ok(!next.isError, `The next call failed: ${story}`);
  if (MEND_THEMSELVES.includes(fault.kind)) assert.equal(next.state, first.state, `State was lost: ${story}`);
  const isTold = calls.some(({ text }) => text.includes("was restarted"));
  assert.equal(isTold, next.state !== first.state, `The notice of a restart is wrong: ${story}`);
}

test("whatever is cut, stalled or stopped, no call runs twice, no answer is lost, and the next call works", (t) =>
  check(
    fc.asyncProperty(fc.noShrink(rounds), async ({ faults, stops }) => {
      const box = builtSandbox(t);
      const servers = await Promise.all(
        faults.map((it) => (it.transport === "stdio" ? localServer(box, it) : remoteServer(t, it))),
      );
      const entries = servers.map(({ entry }, at) => [`s${at}`, { ...entry, toolTimeoutSec: TIMEOUT_SEC }]);
      box.config({ servers: Object.fromEntries(entries), resultsMode: "off" });
      const host = await connect(box);
      const callers = entries.map(([name]) => async (token) => {
        const sentAtMs = Date.now();
        const { isError, text } = await host.call(`mcp:${name}/run`, { token });
        const state = text.split(" ").at(-1);
        return { token, isError, text: text.replace(/ {2,}/, ""), state, sentAtMs, atMs: Date.now() };
      });
      const firsts = [];
      for (const call of callers) firsts.push(await call("first"));

      const played = Promise.all(faults.map((fault, at) => play(callers[at], fault, firsts[at])));
      const pauses = [];
      for (const { afterMs, ms } of stops) pauses.push(await sleep(afterMs).then(() => stopFor(host.child.pid, ms)));
      for (const [at, calls] of (await played).entries()) judge(faults[at], servers[at], calls, pauses);
      await host.close();
    }),
    1,
  ));
