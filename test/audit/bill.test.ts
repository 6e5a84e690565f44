import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, utimesSync } from "node:fs";
import { test } from "node:test";
import { generateTranscripts } from "../../bench/generated/transcripts.ts";
import { sandbox } from "../support/sandbox.ts";
import {
  assistant,
  attachment,
  auditOf,
  boundary,
  compactionCall,
  FOLDER,
  growing,
  jsonl,
  record,
  sharesOf,
  sized,
  startHook,
  text,
  totalsOf,
  usage,
  user,
} from "./support.ts";

const daysAgo = (days) => new Date(Date.now() - days * 86_400_000);

test("totals equal the truth on generated histories, and the shares add up to them", async (t) => {
  for (const seed of [1, 2, 3]) {
    const box = sandbox(t);
    const truth = generateTranscripts(box.path("~/.claude"), { bytes: 8e6, seed, window: 100_000 });
    const report = await auditOf(box);
    assert.deepEqual(totalsOf(report), truth.usage);
    assert.deepEqual(totalsOf(report.compactionCalls), truth.compactionCalls);
    assert.equal(report.subagents.calls, truth.subagentCalls);
    for (const key of ["files", "bytes", "compactions", "unparsedLines"]) assert.equal(report[key], truth[key], key);
    const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);
    assert.equal(sum(report.shares, "tokens"), report.processed);
    for (const parts of [report.projects, report.models, report.timeline])
      assert.equal(sum(parts, "processed"), report.processed);
    assert.equal(sum(report.histogram, "calls"), report.calls);
  }
});

test("lines that share a message id are one call with the largest output, with or without a request id", async (t) => {
  for (const fields of [{}, { requestId: undefined }]) {
    const box = sandbox(t);
    const lines = [9, 9, 159].map((output) => assistant("m", { input: 3, read: 100, output }, [text(2)], fields));
    box.write(`${FOLDER}/a.jsonl`, jsonl(lines.slice(0, 2)));
    box.write(`${FOLDER}/b.jsonl`, jsonl([lines, lines[0]]));
    assert.deepEqual(totalsOf(await auditOf(box)), {
      calls: 1,
      uncachedInput: 3,
      cacheRead: 100,
      cacheWrite: 0,
      output: 159,
    });
  }
});

test("calls without any id are each counted, and notices that pose as replies are not", async (t) => {
  const box = sandbox(t);
  const bare = { type: "assistant", message: { usage: { input_tokens: 5, output_tokens: 1 } } };
  box.write(`${FOLDER}/a.jsonl`, jsonl([bare, bare, assistant("n", { input: 7 }, [], { model: "<synthetic>" })]));
  assert.deepEqual(totalsOf(await auditOf(box)), {
    calls: 2,
    uncachedInput: 10,
    cacheRead: 0,
    cacheWrite: 0,
    output: 2,
  });
});

test("a subagent's calls count, in a context of their own, and not again from the parent's copy", async (t) => {
  const side = { isSidechain: true, agentId: "a1" };
  const agent = [user(sized(100), side), assistant("s", { write: 600 }, [], side)];
  const report = user([], { toolUseResult: { agentId: "a1", usage: usage({ write: 600 }) } });
  const [start, end] = [
    [user(sized(50)), assistant("m1", { write: 1050 })],
    [report, assistant("m2", { read: 1050 })],
  ];
  const layouts = [
    { "main.jsonl": [...start, ...end], "main/subagents/agent-a1.jsonl": agent },
    { "main.jsonl": [...start, ...agent, ...end] },
  ];
  for (const files of layouts) {
    const box = sandbox(t);
    for (const [name, records] of Object.entries(files)) box.write(`${FOLDER}/${name}`, jsonl(records));
    const result = await auditOf(box);
    assert.deepEqual([result.sessions, result.calls, result.processed], [1, 3, 2700]);
    assert.deepEqual([result.subagents.calls, result.subagents.processed], [1, 600]);
    assert.deepEqual(sharesOf(result), { startup: 2500, prompts: 200 });
    assert.equal(result.medianSessionStart, 1050);
  }
});

test("one-hour cache writes cost 2, and only five-minute writes 1.25", async (t) => {
  const box = sandbox(t);
  box.write(
    `${FOLDER}/a.jsonl`,
    jsonl([assistant("m", { hourly: 100_000, write: 1000, read: 500, input: 7, output: 10 })]),
  );
  const report = await auditOf(box);
  assert.deepEqual([report.cacheWrite, report.cacheWrite1h], [101_000, 100_000]);
  assert.equal(report.cost, 200_000 + 1250 + 50 + 7 + 50);
});

test("a fork counts nothing twice, whichever file is read first, and a compaction call counts once", async (t) => {
  const kept = assistant("m2", { hourly: 500, read: 9000, output: 42 }, [text(5)]);
  const tail = [
    boundary(10_133, 3048, "manual"),
    user(sized(200), { isCompactSummary: true }),
    startHook("./notes.sh", "SessionStart:compact", 100),
    assistant("m3", { hourly: 500, read: 8000, output: 42 }),
  ];
  // The fork's copy of a kept message has its usage zeroed, but for the split by lifetime.
  const zeroed = {
    ...kept,
    message: {
      ...kept.message,
      usage: { ...kept.message.usage, ...usage({}), cache_creation: kept.message.usage.cache_creation },
    },
  };
  const copies = tail.toSpliced(2, 0, zeroed).map((line) => ({ ...line, sessionId: "fork", requestSessionId: "main" }));
  const fork = [...copies, assistant("m4", { hourly: 500, read: 8500, output: 42 }, [], { sessionId: "fork" })];

  for (const folder of ["-a-first", "-z-last"]) {
    const box = sandbox(t);
    box.write(`${FOLDER}/main.jsonl`, jsonl([assistant("m1", { hourly: 9000, output: 42 }), kept, tail]));
    box.write(
      `${FOLDER}/main/subagents/model-calls/calls.jsonl.record`,
      jsonl(compactionCall("r", { hourly: 500, read: 11_000, output: 42 })),
    );
    box.write(`~/.claude/projects/${folder}/fork.jsonl`, jsonl(fork.map((line) => ({ ...line, cwd: "/elsewhere" }))));
    const report = await auditOf(box);
    assert.deepEqual(totalsOf(report), {
      calls: 5,
      uncachedInput: 0,
      cacheRead: 36_500,
      cacheWrite: 11_000,
      output: 210,
    });
    assert.deepEqual([report.cacheWrite1h, report.sessions, report.compactions], [11_000, 2, 1]);
    assert.deepEqual(
      [report.medianPreCompaction, report.medianPostCompaction, report.medianSessionStart],
      [10_133, 8500, 9000],
    );
    assert.deepEqual(
      report.projects.map(({ project, calls }) => [project, calls]),
      [
        ["/home/user/project", 4],
        ["/elsewhere", 1],
      ],
    );
    assert.deepEqual(
      report.models.map(({ model, calls }) => [model, calls]),
      [
        ["claude-opus-5-6", 4],
        ["claude-haiku-5", 1],
      ],
    );
    assert.equal(sharesOf(report).sideCalls, 11_500);
    assert.equal(report.hooks[0].runs, 1);
  }
});

test("the period goes by each record's time, and older blocks still fill the context", async (t) => {
  const box = sandbox(t);
  const old = { timestamp: daysAgo(20).toISOString() };
  const records = [
    assistant("m0", { write: 900 }, [], old),
    { ...boundary(900, 10), ...old },
    user(sized(100), old),
    assistant("m1", { write: 1000 }, [], old),
    assistant("m2", { read: 1000 }),
  ];
  const path = box.write(`${FOLDER}/a.jsonl`, jsonl(records));
  utimesSync(path, daysAgo(30), daysAgo(30));
  const report = await box.json(["audit"]);
  assert.deepEqual([report.calls, report.compactions, sharesOf(report)], [1, 0, { startup: 900, prompts: 100 }]);
  assert.equal((await box.json(["audit", "--days", "21"])).calls, 3);
  assert.equal((await auditOf(box, { sinceMs: Date.now() + 60_000 })).files, 0);
});

test("--project covers one folder, however it is spelt, and CLAUDE_CONFIG_DIR is followed", async (t) => {
  const box = sandbox(t);
  const folderOf = (path) => `~/other/projects/${path.replace(/[^A-Za-z0-9]/g, "-")}`;
  mkdirSync(box.path("my_app.v2"));
  symlinkSync(box.path("my_app.v2"), box.path("link"));
  box.write(`${folderOf(box.path("my_app.v2"))}/a.jsonl`, jsonl(growing([10, 20])));
  box.write(`${folderOf(box.path("my_app.v2/inner"))}/b.jsonl`, jsonl(growing([10])));
  const env = { CLAUDE_CONFIG_DIR: box.path("~/other") };
  const callsOf = async (...args) => (await box.json(["audit", ...args], { env })).calls;
  const counts = [
    callsOf(),
    callsOf("--project", "my_app.v2/"),
    callsOf("--project", "link"),
    callsOf("--project", "gone"),
  ];
  assert.deepEqual(await Promise.all(counts), [3, 2, 2, 0]);
});

test("SessionStart hooks are listed with their median output, and other hooks are not", async (t) => {
  const box = sandbox(t);
  const runs = [
    ["startup", 10],
    ["compact", 1000],
    ["compact", 100],
  ].map(([event, tokens]) => startHook("cat NOTES", `SessionStart:${event}`, tokens));
  const other = attachment({ type: "hook_success", hookEvent: "Stop", command: "say done", stdout: "ok" });
  box.write(`${FOLDER}/a.jsonl`, jsonl([runs, other, record({ type: "mode" })]));
  assert.deepEqual((await auditOf(box)).hooks, [
    { command: "cat NOTES", runs: 3, medianStdoutBytes: 379, events: ["SessionStart:compact", "SessionStart:startup"] },
  ]);
});
