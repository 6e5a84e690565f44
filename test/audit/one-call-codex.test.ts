// The ways in which Codex's transcripts have been miscounted. A comment names a public report of each.
import assert from "node:assert/strict";
import { test } from "node:test";
import { readHistory } from "../../engine/audit/read/history-reader.ts";
import { sandbox } from "../support/sandbox.ts";
import { auditOf, jsonl, scanHere } from "./support.ts";

const START_MS = Date.now() - 86_400_000;
const msAt = (second) => START_MS + Math.round(1000 * second);
const line = (second, type, payload) => ({ timestamp: new Date(msAt(second)).toISOString(), type, payload });

/** A UUID of version 7, as Codex gives to a thread or a turn that begins at this second. */
const idAt = (second) =>
  `${msAt(second).toString(16).padStart(12, "0").replace(/^.{8}/, "$&-")}-7000-8000-000000000000`;

const meta = (second, fields) => line(second, "session_meta", { id: idAt(second), cwd: "/work/app", ...fields });
const forkOf = (second) => ({ forked_from_id: idAt(second) });
const spawnedBy = (second) => ({ source: { subagent: { thread_spawn: { parent_thread_id: idAt(second) } } } });
const turn = (second, model = "gpt-6") => line(second, "turn_context", { turn_id: idAt(second), model });
const usage = (input) => input && { input_tokens: input, cached_input_tokens: input / 2, output_tokens: input / 100 };
const tally = (second, last, total) =>
  line(second, "event_msg", {
    type: "token_count",
    info: { last_token_usage: usage(last), total_token_usage: usage(total) },
  });
const usageRecord = (second, thread, id, input, total = input) =>
  line(second, "token_usage_record", {
    thread_id: idAt(thread),
    response_id: id,
    usage: usage(input),
    thread_token_usage: usage(total),
  });

/** The lines as a fork copies them: one after the other, from this second on. */
const copied = (second, lines) => lines.flat().map(({ type, payload }, at) => line(second + at / 1000, type, payload));

function sandboxWith(t, threads, archived = []) {
  const box = sandbox(t);
  for (const [folder, files] of Object.entries({ sessions: threads, archived_sessions: archived })) {
    for (const lines of files) box.write(`~/.codex/${folder}/rollout-${lines[0].payload.id}.jsonl`, jsonl(lines));
  }
  return box;
}

/** Audits the threads, and checks that cutting their files at every line changes nothing. */
async function auditThreads(t, threads, { archived, ...request } = {}) {
  const box = sandboxWith(t, threads, archived);
  const report = await auditOf(box, { harness: "codex", ...request });
  assert.deepEqual(await auditOf(box, { harness: "codex", batchBytes: 100, ...request }), report);
  return report;
}

async function billOf(t, threads, options) {
  const { calls, processed, cacheRead, output } = await auditThreads(t, threads, options);
  assert.deepEqual([cacheRead, output], [processed / 2, processed / 100]);
  return [calls, processed];
}

const PARENT = [meta(0), tally(10, 1000, 1000), tally(20, 2000, 3000)];

// ccusage/ccusage#884 and #1288
test("a tally that is written again counts once, whatever it gives as the last usage", async (t) => {
  const lines = [PARENT, tally(21, 2000, 3000), tally(22, 400, 3000), tally(30, 2000, 5000), tally(31, 1000, 1000)];
  assert.deepEqual(await billOf(t, [lines.flat()]), [3, 5000]);
});

// junhoyeo/tokscale#300
test("a running total that starts again loses no call, even where it meets an earlier total", async (t) => {
  assert.deepEqual(await billOf(t, [[...PARENT, tally(30, 600, 600), tally(40, 2400, 3000)]]), [4, 6000]);
});

// junhoyeo/tokscale#667
test("a tally with only a running total counts what the total grew by, and one without a total its usage", async (t) => {
  const totals = [4000, 4000, 7000, 200].map((total, at) => tally(30 + at, undefined, total));
  assert.deepEqual(await billOf(t, [[...PARENT, ...totals]]), [5, 7200]);
  assert.deepEqual(await billOf(t, [[meta(0), tally(10, 1000), tally(11, 1000), tally(20, 2000)]]), [2, 3000]);
});

// antiburn/antiburn#505
test("a thread that old and new versions took turns to resume counts each call once", async (t) => {
  const recordFirst = [usageRecord(30, 0, "a", 4000), tally(31, 4000, 7000)];
  const tallyFirst = [tally(40, 5000, 12_000), usageRecord(40, 0, "b", 5000)];
  assert.deepEqual(await billOf(t, [[...PARENT, ...recordFirst, ...tallyFirst, tally(50, 6000, 18_000)]]), [5, 18_000]);
});

// ccusage/ccusage#1370 and #950, getagentseal/codeburn#1383
for (const [child, heading] of Object.entries({ fork: forkOf(0), "spawned agent": spawnedBy(0) })) {
  for (const [times, history] of Object.entries({ new: copied(100, PARENT.slice(1)), "the old": PARENT.slice(1) })) {
    test(`a ${child}'s copy of its parent's tallies, with ${times} times, does not count`, async (t) => {
      const lines = [meta(100, heading), ...history, tally(110, 4000, 7000)];
      assert.deepEqual(await billOf(t, [PARENT, lines]), [3, 7000]);
      assert.deepEqual(await billOf(t, [PARENT], { archived: [lines] }), [3, 7000]);
      assert.deepEqual(await billOf(t, [lines]), [1, 4000]);
    });
  }
}

// ccusage/ccusage#1371
test("a fork's copies of calls from before the period do not count in it", async (t) => {
  const fork = [meta(100, forkOf(0)), ...copied(100, PARENT), tally(110, 4000, 7000)];
  assert.deepEqual(await billOf(t, [PARENT, fork], { sinceMs: msAt(50) }), [1, 4000]);
});

// farion1231/cc-switch#5435
test("a fork of a fork counts its own calls, whichever ancestors are left", async (t) => {
  const fork = [meta(100, forkOf(0)), ...copied(100, PARENT), tally(110, 4000, 7000)];
  const second = [meta(200, forkOf(100)), ...copied(200, fork), tally(210, 5000, 12_000)];
  assert.deepEqual(await billOf(t, [PARENT, fork, second]), [4, 12_000]);
  assert.deepEqual(await billOf(t, [fork, second]), [2, 9000]);
  assert.deepEqual(await billOf(t, [PARENT, second]), [3, 8000]);
});

// ccusage/ccusage#1501
test("without the parent, a copy that took several seconds to write does not count", async (t) => {
  const history = [1, 2, 3, 4].map((step) => tally(100 + 0.7 * step, 1000, 1000 * step));
  assert.deepEqual(await billOf(t, [[meta(100, forkOf(0)), ...history, tally(110, 4000, 8000)]]), [1, 4000]);
});

// chattymin/PokeTokenBar#132
test("without the parent, the ids of turns tell a late copy from a quick call", async (t) => {
  const history = copied(105, [turn(5), PARENT.slice(1)]);
  const lines = [meta(100, forkOf(0)), ...history, turn(105.1), tally(105.2, 4000, 7000)];
  const quick = [meta(200, forkOf(0)), turn(200.1), tally(200.2, 600, 600)];
  assert.deepEqual(await billOf(t, [lines, quick]), [2, 4600]);
});

// junhoyeo/tokscale#679
test("a parent and its forks that go on to equal totals each count", async (t) => {
  const forks = [100, 101].map((at) => [meta(at, forkOf(0)), ...copied(at, PARENT), tally(110, 4000, 7000)]);
  assert.deepEqual(await billOf(t, [[...PARENT, tally(105, 4000, 7000)], ...forks]), [5, 15_000]);
});

test("an agent spawned without history counts a call that equals its parent's first", async (t) => {
  assert.deepEqual(await billOf(t, [PARENT, [meta(100, spawnedBy(0)), tally(110, 1000, 1000)]]), [3, 4000]);
});

// steipete/CodexBar#3524
test("a fork that inherits only the running total counts its own usage", async (t) => {
  assert.deepEqual(await billOf(t, [[meta(100, forkOf(0)), tally(110, 4000, 3e9)]]), [1, 4000]);
});

test("a fork's copies of usage records count only in the thread that made them", async (t) => {
  const parent = [meta(0), usageRecord(10, 0, "a", 1000), tally(10, 1000, 1000)];
  const fork = [meta(100, forkOf(0)), ...copied(100, parent), usageRecord(110, 100, "b", 2000)];
  const second = [meta(200, forkOf(100)), ...copied(200, fork)];
  assert.deepEqual(await billOf(t, [parent], { archived: [fork] }), [2, 3000]);
  assert.deepEqual(await billOf(t, [fork], { archived: [second] }), [1, 2000]);
});

test("behind a relay with one response id each call counts, and only the last before a compaction wrote it", async (t) => {
  const calls = [1000, 2000, 3000].map((total, at) => usageRecord(10 + at, 0, "relay", 1000, total));
  const compacted = line(20, "compacted", { message: "", compaction_response_id: "relay" });
  const report = await auditThreads(t, [[meta(0), ...calls, compacted, usageRecord(30, 0, "relay", 200, 3200)]]);
  assert.deepEqual([report.calls, report.processed, report.compactionCalls.calls], [4, 3200, 1]);
});

test("a thread that is both live and archived counts once", async (t) => {
  const archived = [...PARENT, usageRecord(30, 0, "a", 4000), tally(30, 4000, 7000)];
  assert.deepEqual(
    await billOf(t, [[...archived, usageRecord(40, 0, "b", 5000)]], { archived: [archived] }),
    [4, 12_000],
  );
});

// ccusage/ccusage#1430
test("calls from before a thread names its model are that model's", async (t) => {
  const lines = [...PARENT, turn(30, "first"), tally(31, 4000, 7000), turn(40, "second"), tally(41, 200, 7200)];
  const { models } = await auditThreads(t, [lines]);
  assert.deepEqual(Object.fromEntries(models.map(({ model, calls }) => [model, calls])), { first: 3, second: 1 });
});

// Halloweedev/usagepal#38
test("a service tier holds from the line that sets it, across turns, until the next such line", async (t) => {
  const settings = (second, service_tier) =>
    line(second, "event_msg", { type: "thread_settings_applied", thread_settings: { service_tier } });
  const changes = [
    [],
    [settings(20, "priority")],
    [],
    [settings(40, "default")],
    [settings(50, "flex")],
    [settings(60)],
  ];
  const turns = changes.map((change, at) => [
    turn(10 * at + 10),
    ...change,
    usageRecord(10 * at + 11, 0, `r${at}`, 200),
  ]);
  const { machine } = sandboxWith(t, [[meta(0), ...turns]]);
  const { history } = await readHistory({ machine, harness: "codex", sinceMs: 0, scan: scanHere, batchBytes: 100 });
  const calls = [...history.events.model].filter((_, event) => history.events.counts[event]);
  assert.deepEqual(
    calls.map((model) => history.models[model].tier),
    ["", "priority", "priority", "", "flex", ""],
  );
});
