import assert from "node:assert/strict";
import { readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { readProcessTable } from "../../engine/processes/process-table.ts";
import { manualClock } from "../support/clock.ts";
import { sandbox } from "../support/sandbox.ts";
import { askable, connectionsIn, eventually, isAlive, launchable, scripted, unruly } from "../support/servers.ts";

function unrulyIn(t, { modes, spec, ...options } = {}) {
  const box = sandbox(t);
  const log = unruly(box, modes);
  return { box, log, server: launchable("unruly", { ...log.entry, ...spec }), ...connectionsIn(box, options) };
}

function scriptedIn(t, { spec, ...options } = {}) {
  const box = sandbox(t);
  return { box, server: launchable("scripted", { ...scripted(box), ...spec }), ...connectionsIn(box, options) };
}

describe("servers that we start", { concurrency: 4 }, () => {
  test("a server starts once, however many calls arrive together", async (t) => {
    const { server, text, log } = unrulyIn(t);
    const words = Array.from({ length: 200 }, (_, at) => `word ${at}`);
    assert.deepEqual(await Promise.all(words.map((word) => text(server, "echo", { text: word }))), words);
    assert.equal(log.events("start").length, 1);
    assert.deepEqual(log.received("initialize")[0].params.capabilities, {});
  });

  test("a crash fails the calls in flight though a grandchild holds the pipe, and the next call is told", async (t) => {
    const { server, call, text, log } = unrulyIn(t, { modes: "stubborn" });
    const failure = {
      code: "server-failed",
      message: /exited with code 3.*\n {2}\| panic: unruly crashed on purpose\nLog: .*\.log$/,
    };
    await Promise.all([assert.rejects(call(server, "hang"), failure), assert.rejects(call(server, "crash"), failure)]);
    const first = log.pids();

    const notices = [];
    const count = () => text(server, "counter", {}, { onNotice: (notice) => notices.push(notice) });
    assert.deepEqual([JSON.parse(await count()).n, JSON.parse(await count()).n], [1, 2]);
    assert.equal(notices.length, 1);
    assert.match(notices[0], /restarted.*state.*gone/);
    assert.deepEqual(
      log.received("tools/call").map(({ params }) => params.name),
      ["hang", "crash", "counter", "counter"],
    );
    await eventually(() => !first.some(isAlive));
  });

  test("a server that was listed is gone before it is started for a call", async (t) => {
    const { server, connections, text, log } = unrulyIn(t, { modes: "stubborn" });
    await connections.list(server);
    const [listed] = log.pids();
    await text(server, "counter");
    assert.equal(isAlive(listed), false);
  });

  test("a server that inherits no PATH is found in the router's", async (t) => {
    const { box, text, log } = unrulyIn(t);
    symlinkSync(process.execPath, join(box.bin, "only-here"));
    assert.equal(
      await text(launchable("bare", { ...log.entry, command: "only-here", inherit: [] }), "echo", { text: "hi" }),
      "hi",
    );
  });

  test("a server that cannot start says why", async (t) => {
    const { box, call, log } = unrulyIn(t, { modes: "exit-init" });
    for (const [entry, message] of [
      [log.entry, /exited with code 1.*\n.*UNRULY_API_KEY is not set/],
      [{ command: "no-such-program" }, /the command no-such-program was not found/],
      [{ command: box.write("plain.txt", "") }, /is not executable/],
      [{ command: "node", cwd: box.path("gone") }, /gone is not a folder/],
      [{ command: "node", args: ["a\0b"] }, /cannot start/],
    ]) {
      await assert.rejects(call(launchable("bad", entry), "echo"), { code: "server-failed", message });
    }
  });

  test("stderr is logged privately, without secrets or escapes, even when they come in pieces", async (t) => {
    const { server, call } = scriptedIn(t, { spec: { secrets: ["sk-very-secret-token"] } });
    const error = await call(server, "leak", { text: "\u001b[31mkey sk-very-secret-token\u0007 is bad" }).catch(
      (failure) => failure,
    );
    const path = /^Log: (.+)$/m.exec(error.message)[1];
    assert.equal(readFileSync(path, "utf8"), "key [redacted]\\u0007 is bad\n");
    assert.ok(error.message.includes("| key [redacted]"));
    assert.equal(statSync(path).mode & 0o777, 0o600);
  });

  test("a flood on stderr blocks nothing, and its log stays bounded", async (t) => {
    const { server, text, call } = unrulyIn(t, { modes: "stderr-flood" });
    for (let round = 0; round < 5; round++) assert.equal(await text(server, "echo", { text: "hi" }), "hi");
    const { message } = await call(server, "crash").catch((failure) => failure);
    assert.ok(message.length < 2000 && message.includes("panic"));
    assert.ok(statSync(/^Log: (.+)$/m.exec(message)[1]).size < 1.5e6);
  });

  test("a line over 256 MiB costs only its own call", async (t) => {
    const { server, call, text } = scriptedIn(t);
    assert.equal(await text(server, "flood", { mib: 257, as: "noise" }), "after the noise");
    const refusal = { code: "too-large", message: /256 MiB/ };
    await assert.rejects(call(server, "flood", { mib: 257, as: "id-last" }), refusal);
    assert.equal((await text(server, "flood", { mib: 12, as: "id-last" })).length, 12 * 1024 * 1024);
    await assert.rejects(call(server, "flood", { mib: 1e6, as: "id-first" }), refusal);
  });

  test("closing ends a worker behind a shell wrapper, and a process that left the group", async (t) => {
    const { box, connections, log, text } = unrulyIn(t, { modes: "stubborn" });
    const wrapped = launchable("wrapped", {
      command: "/bin/sh",
      args: ["-c", '"$@"; exit', "sh", log.entry.command, ...log.entry.args],
    });
    await text(wrapped, "counter");
    const escaped = Number(await text(launchable("scripted", scripted(box)), "launch", { detached: true }));
    await connections.close();
    await eventually(() => ![escaped, ...log.pids()].some(isAlive));
    assert.ok(log.events("eof")[0].t <= log.events("signal")[0].t);
  });

  test("an idle server stops, but not during a call, and the next call is told", async (t) => {
    const clock = manualClock();
    const { server, text, log } = unrulyIn(t, { clock, idleTimeoutSec: 0.2 });
    await text(server, "counter");
    const sleeping = text(server, "sleep", { ms: 100 });
    await clock.advance(800);
    await sleeping;
    assert.equal(JSON.parse(await text(server, "counter")).n, 2);
    assert.equal(log.events("start").length, 1);
    await eventually(() => clock.advance(200).then(() => !log.pids().some(isAlive)));
    let notice;
    await text(server, "counter", {}, { onNotice: (words) => (notice = words) });
    assert.match(notice, /restarted after 0.2 s without a call/);
  });

  test("keepAlive keeps a server, and a helper started with it does not", async (t) => {
    const kept = unrulyIn(t, { idleTimeoutSec: 0.05, spec: { keepAlive: true } });
    const helped = unrulyIn(t, { idleTimeoutSec: 0.3, modes: "stubborn" });
    for (const { text, server } of [kept, helped]) await text(server, "counter");
    await eventually(() => !helped.log.pids().some(isAlive));
    assert.equal(JSON.parse(await kept.text(kept.server, "counter")).n, 2);
  });

  for (const detached of [false, true]) {
    test(`a server is not idle while a process that a call started lives${detached ? " in another group" : ""}`, async (t) => {
      const clock = manualClock();
      const { server, text } = scriptedIn(t, { clock });
      const browser = Number(await text(server, "launch", { detached }));
      const { parent } = (await readProcessTable(process.platform)).find(({ pid }) => pid === browser);
      // Each round leaves the router time to read the process table, and to stop the server if it is going to.
      for (let round = 0; round < 3; round++)
        await clock.advance(600_000).then(() => readProcessTable(process.platform));
      await text(server, "request", {}, { onNotice: assert.fail });
      assert.ok(isAlive(parent) && isAlive(browser));
      process.kill(browser, "SIGKILL");
      await eventually(() => clock.advance(600_000).then(() => !isAlive(parent)));
    });
  }

  test("a server that is no longer configured stops once its call has ended", async (t) => {
    const { server, text, log, connections } = unrulyIn(t);
    const call = text(server, "sleep", { ms: 300 });
    connections.retain(new Set());
    assert.equal(await call, "slept 300");
    await eventually(() => !log.pids().some(isAlive));
  });

  test("progress is relayed in full, and keeps a call alive past its timeout", async (t) => {
    const clock = manualClock();
    const { server, text } = scriptedIn(t, { clock, spec: { toolTimeoutSec: 2 } });
    const seen = [];
    const onProgress = (progress) => seen.push(progress) && clock.advance(200);
    const [unwatched, watched] = await Promise.all([
      text(server, "ticks", { count: 25, ms: 5 }),
      text(server, "ticks", { count: 25, ms: 5 }, { onProgress }),
    ]);
    assert.deepEqual([watched, unwatched, seen.length], ["done", "done", 25]);
    assert.deepEqual(seen.at(-1), { progress: 25, total: 25, message: "step 25" });
  });

  test("progress does not extend maxCallSec", async (t) => {
    const clock = manualClock();
    const { server, text } = scriptedIn(t, { clock, spec: { maxCallSec: 2 } });
    const call = text(server, "ticks", { count: 5000, ms: 5 }, { onProgress: () => clock.advance(200) });
    await assert.rejects(call, { code: "timeout", message: /did not finish tools\/call in 2 s/ });
  });

  test("a timeout and a cancellation both reach the server, which lives on", async (t) => {
    const { server, call, log } = unrulyIn(t, { spec: { toolTimeoutSec: 0.3 } });
    await assert.rejects(call(server, "hang"), { code: "timeout", message: /did not answer tools\/call in 0.3 s/ });
    const controller = new AbortController();
    const cancelled = call(server, "hang", {}, { signal: controller.signal });
    await eventually(() => log.received("tools/call").length === 2);
    controller.abort(new Error("enough"));
    await assert.rejects(cancelled, /enough/);
    await eventually(() => log.received("notifications/cancelled").length === 2);
    assert.deepEqual(
      log.received("notifications/cancelled").map(({ params }) => params.requestId),
      log.received("tools/call").map(({ id }) => id),
    );
    assert.equal(log.events("start").length, 1);
  });

  test("the time that a person takes to answer does not count", async (t) => {
    const clock = manualClock();
    const { server, text } = unrulyIn(t, { clock, spec: { toolTimeoutSec: 1.5 } });
    const ask = async ({ message }) => {
      await nextTurn();
      await clock.advance(2000);
      return { action: "accept", content: { name: message } };
    };
    const answer = await text(server, "elicit", {}, { upstream: askable(ask, {}) });
    assert.equal(JSON.parse(answer).content.name, "[unruly] Your name?");
  });

  test("a server gets only the variables that it inherits, and its own folder", async (t) => {
    const { box, server, text } = unrulyIn(t, { spec: { inherit: ["HOME", "UNSET"], env: { OWN: "1" } } });
    const { envNames, cwd } = JSON.parse(await text(server, "client_info"));
    assert.deepEqual([envNames.filter((name) => !name.startsWith("__CF")).sort(), cwd], [["HOME", "OWN"], box.project]);
  });
});
