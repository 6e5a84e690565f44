// The ways in which Claude Code's transcripts have been miscounted. A comment names a public report of each.
import assert from "node:assert/strict";
import { test } from "node:test";
import { sandbox } from "../support/sandbox.ts";
import {
  assistant,
  auditOf,
  compactionCall,
  FOLDER,
  jsonl,
  record,
  toolResult,
  toolUse,
  usage,
  user,
} from "./support.ts";

let clockMs = Date.now() - 3_600_000;
function nextTime() {
  clockMs += 1000;
  return new Date(clockMs).toISOString();
}

/** One line of an answer, with no request id unless one is given. `more` goes into its usage. */
function answer(id, tokens, { stop = null, more, content = [], ...fields } = {}) {
  const line = assistant(id, tokens, content, { requestId: undefined, timestamp: nextTime(), ...fields });
  return { ...line, message: { ...line.message, stop_reason: stop, usage: { ...line.message.usage, ...more } } };
}

const pass = (type, tokens, model) => ({ type, model, ...usage(tokens) });
const inSession = (sessionId, lines) => lines.flat().map((line) => ({ ...line, sessionId }));
const inAgent = (agentId, lines) => lines.flat().map((line) => ({ ...line, isSidechain: true, agentId }));
const progress = (agentId, lines) =>
  lines.map((message) => record({ type: "progress", data: { type: "agent_progress", agentId, message } }));

/** Audits the files, and checks that cutting them at every line changes nothing. */
async function auditFiles(t, files) {
  const box = sandbox(t);
  for (const [name, lines] of Object.entries(files)) box.write(`${FOLDER}/${name}.jsonl`, jsonl(lines));
  const report = await auditOf(box);
  assert.deepEqual(await auditOf(box, { batchBytes: 100 }), report);
  return report;
}

const billOf = ({ calls, processed, output }) => [calls, processed, output];
const billsByModel = ({ models }) => Object.fromEntries(models.map((totals) => [totals.model, billOf(totals)]));
const peakOf = ({ timeline }) => Math.max(...timeline.map(({ peakContext }) => peakContext));

/** Three answers of two lines each. A tool's result falls between the lines of an answer, and another after them. */
const toolLoop = (id, fieldsOf = () => ({})) =>
  [1000, 2000, 3000].flatMap((input, at) => [
    answer(id, { input, output: 1 }, { content: [toolUse("a", "Bash")], ...fieldsOf(at) }),
    toolResult("a", 5),
    answer(id, { input, output: 10 }, { content: [toolUse("b", "Bash")], stop: "tool_use", ...fieldsOf(at) }),
    toolResult("b", 5),
  ]);

// ccusage/ccusage#1635
for (const [ids, fieldsOf] of Object.entries({
  "no request id": () => ({}),
  "no request id and no stop reason": () => ({ stop: null }),
  "one request id too": () => ({ requestId: "req" }),
  "request ids that differ": (at) => ({ requestId: `req${at}` }),
  "Claude Code's own reference": (at) => ({ requestId: "req", requestRef: `ref${at}` }),
})) {
  test(`behind a relay with one message id and ${ids}, each call counts once, also in a fork`, async (t) => {
    const lines = toolLoop("relay", fieldsOf);
    assert.deepEqual(billOf(await auditFiles(t, { main: lines })), [3, 6000, 30]);
    const fork = inSession("a-fork", [
      lines.slice(4),
      user("go"),
      answer("relay", { input: 4000, output: 10 }, fieldsOf(3)),
    ]);
    assert.deepEqual(billOf(await auditFiles(t, { "a-fork": fork, main: lines })), [4, 10_000, 40]);
  });
}

test("a relay's id stands for another call in another session, and after a prompt, even with the same usage", async (t) => {
  const call = () => answer("relay", { input: 100, output: 10 });
  assert.equal((await auditFiles(t, { main: [call()], other: inSession("other", [call()]) })).calls, 2);
  assert.equal((await auditFiles(t, { main: [call(), user("again"), call()] })).calls, 2);
});

test("a fork that gives a relay's lines new uuids counts nothing twice", async (t) => {
  const lines = toolLoop("relay");
  const fork = inSession("fork", lines).map((line) => ({ ...line, uuid: `new-${line.uuid}` }));
  assert.deepEqual(billOf(await auditFiles(t, { main: lines, fork })), [3, 6000, 30]);
});

test("compactions behind a relay with one request id each count", async (t) => {
  const calls = [compactionCall("req", { input: 100 }), compactionCall("req", { input: 200 })];
  assert.deepEqual(billOf(await auditFiles(t, { "main/subagents/model-calls/calls": calls })), [2, 300, 0]);
});

// ccusage/ccusage#976 and #888
test("without a request id, early lines with no input or an estimate of it belong to their call", async (t) => {
  const lines = [0, 900].flatMap((input) => [
    user("go"),
    answer(`m${input}`, { input, output: 1 }, { content: [toolUse("a", "Bash")] }),
    toolResult("a", 5),
    answer(`m${input}`, { input: 1000, output: 50 }, { stop: "end_turn" }),
  ]);
  assert.deepEqual(billOf(await auditFiles(t, { main: lines, fork: inSession("fork", lines) })), [2, 2000, 100]);
});

// junhoyeo/tokscale#76
test("a history that is written to its file again counts once", async (t) => {
  const lines = ["a", "b"].flatMap((id) => [user("go"), answer(id, { input: 100, output: 10 }, { stop: "end_turn" })]);
  assert.deepEqual(billOf(await auditFiles(t, { main: [lines, lines] })), [2, 200, 20]);
});

const ADVISED = { input: 20, read: 210_000, output: 300 };
const ADVISED_PASSES = [
  pass("message", { input: 10, read: 100_000, output: 100 }),
  pass("advisor_message", { input: 105_000, output: 5000 }, "advisor"),
  pass("message", { input: 10, read: 110_000, output: 200 }),
];

// ccusage/ccusage#1115
for (const [early, tokens] of Object.entries({
  "the first pass's usage": { input: 10, read: 100_000, output: 1 },
  "the sum of the passes": ADVISED,
})) {
  test(`an advisor is billed at its own model, and passes are not one context, when an early line has ${early}`, async (t) => {
    for (const ids of [{}, { requestId: "req" }, { requestRef: "ref" }]) {
      const fields = { model: "main", ...ids };
      const late = () => answer("m", ADVISED, { ...fields, stop: "end_turn", more: { iterations: ADVISED_PASSES } });
      const lines = [answer("m", tokens, fields), late(), late()];
      const report = await auditFiles(t, { main: lines, fork: inSession("fork", lines) });
      assert.deepEqual(billsByModel(report), { main: [2, 210_020, 300], advisor: [1, 105_000, 5000] });
      assert.deepEqual([peakOf(report), report.longestSession.contexts], [110_010, [110_010]]);
    }
  });
}

// meawoppl/rust-code-agent-sdks#252
test("passes that only repeat the total, or lack its cache counts, change nothing", async (t) => {
  const tokens = { input: 20, read: 5000, output: 30 };
  const bare = { type: "turn", input_tokens: 10, output_tokens: 15 };
  const lines = [[pass("message", tokens)], [bare, bare]].map((iterations, at) =>
    answer(`m${at}`, tokens, { more: { iterations } }),
  );
  assert.deepEqual(billOf(await auditFiles(t, { main: lines })), [2, 10_040, 60]);
});

// miiiiiiich/agent-walker#39
test("after a fallback the model that answered is billed, and the one that declined only if it wrote something", async (t) => {
  const served = { input: 400, output: 200 };
  const lines = [0, 30].flatMap((output) => {
    const iterations = [pass("message", { input: 500, output }, "first"), pass("fallback_message", served, "second")];
    return [
      answer(`m${output}`, { input: 500 }, { model: "first" }),
      answer(`m${output}`, served, { model: "first", more: { iterations } }),
    ];
  });
  assert.deepEqual(billsByModel(await auditFiles(t, { main: lines })), { first: [1, 500, 30], second: [2, 800, 400] });
});

test("a compaction that the API made within an answer is a compaction call", async (t) => {
  const tokens = { input: 23_000, output: 1000 };
  const iterations = [pass("compaction", { input: 180_000, output: 3500 }), pass("message", tokens)];
  const report = await auditFiles(t, { main: [answer("m", tokens, { more: { iterations } })] });
  assert.deepEqual(
    [billOf(report), billOf(report.compactionCalls)],
    [
      [2, 203_000, 4500],
      [1, 180_000, 3500],
    ],
  );
});

// ccusage/ccusage#913
test("a side question's copy of the conversation counts for the parent only, even under new request ids", async (t) => {
  const parent = (requestId) =>
    ["a", "b"].map((id) => answer(id, { read: 1000, output: 10 }, { requestId: requestId + id }));
  const aside = inAgent("aside", [parent("new"), answer("c", { read: 1100, output: 5 })]);
  const report = await auditFiles(t, { main: parent("req"), "main/subagents/agent-aside_question-1": aside });
  assert.deepEqual(
    [billOf(report), billOf(report.subagents)],
    [
      [3, 3100, 25],
      [1, 1100, 5],
    ],
  );
});

// steipete/CodexBar#646
test("a subagent's calls in its parent's progress lines count once, with or without its own file", async (t) => {
  const lines = toolLoop("relay");
  const main = [answer("m", { input: 50 }), progress("kid", lines)];
  for (const own of [{}, { "main/subagents/agent-kid": inAgent("kid", lines) }]) {
    const report = await auditFiles(t, { main, ...own });
    assert.deepEqual([billOf(report), billOf(report.subagents), report.sessions], [[4, 6050, 30], [3, 6000, 30], 1]);
  }
});

// Piebald-AI/splitrail#209
test("subagents in nested folders count", async (t) => {
  const agent = inAgent("deep", [answer("a", { input: 70, output: 7 })]);
  const report = await auditFiles(t, {
    main: [answer("m", { input: 50 })],
    "main/subagents/workflows/w1/agent-deep": agent,
  });
  assert.deepEqual([report.calls, billOf(report.subagents)], [2, [1, 70, 7]]);
});

test("a call without a time takes that of the call before it, however many lines that call has", async (t) => {
  const lines = ["2026-01-01T12:00:00Z", "2026-01-03T12:00:00Z"].map((timestamp) =>
    answer("a", { input: 10 }, { requestId: "req", timestamp }),
  );
  const { timeline } = await auditFiles(t, { main: [lines, answer("b", { input: 20 }, { timestamp: undefined })] });
  assert.deepEqual(
    timeline.map(({ calls }) => calls),
    [2],
  );
});
