import assert from "node:assert/strict";
import { test } from "node:test";
import { builtSandbox, sandbox } from "../support/sandbox.ts";
import { assistant, FOLDER, jsonl, withPlainPrices } from "./support.ts";

/** A call that costs this many dollars at the plain prices. */
const call = (timestamp, usd, fields) => assistant(timestamp, { input: usd * 1e6 }, [], { timestamp, ...fields });

/** In Los Angeles, where summer time ended on 1 November 2026. The time zone belongs to a process, so each run has its own. */
function inLosAngeles(t) {
  const box = withPlainPrices(builtSandbox(t));
  box.env.TZ = "America/Los_Angeles";
  box.write(
    `${FOLDER}/first.jsonl`,
    jsonl([call("2026-11-01T06:59:59Z", 1), call("2026-11-01T07:00:00Z", 2), call("2026-11-02T07:59:59Z", 4)]),
  );
  box.write(`${FOLDER}/second.jsonl`, jsonl([call("2026-11-02T08:00:00Z", 8, { model: "other" })]));
  box.write(
    `${FOLDER}/second/subagents/agent-a.jsonl`,
    jsonl([call("2026-11-02T20:00:00Z", 16, { isSidechain: true })]),
  );
  return box;
}

const round = (usd) => Math.round(usd * 1e6) / 1e6;

test("periods are local days, weeks from Monday, months or sessions, and the timeline stays in UTC", async (t) => {
  const box = inLosAngeles(t);
  const reports = await Promise.all(
    ["day", "week", "month", "session"].map((by) => box.json(["audit", "--days", "all", "--by", by])),
  );
  assert.deepEqual(
    reports.map(({ periods }) => Object.fromEntries(periods.map(({ period, usd }) => [period, usd]))),
    [
      { "2026-10-31": 1, "2026-11-01": 6, "2026-11-02": 24 },
      { "2026-10-26": 7, "2026-11-02": 24 },
      { "2026-10": 1, "2026-11": 30 },
      { first: 7, second: 24 },
    ],
  );
  const { harness, project, date, models } = reports[3].periods[1];
  assert.deepEqual(
    [harness, project, date, models.map(({ usd }) => usd)],
    ["claude", "/home/user/project", "2026-11-02", [16, 8]],
  );
  assert.deepEqual(
    reports[0].timeline.map(({ date, calls }) => `${date} ${calls}`),
    ["2026-11-01 2", "2026-11-02 3"],
  );
});

test("--since and --until take in their whole local days, or stop at a time", async (t) => {
  const box = inLosAngeles(t);
  const cases = [
    [["--since", "2026-11-01", "--until", "20261101"], 6],
    [["--until", "2026/11/1"], 7],
    [["--since", "2026-11-02 11:00"], 16],
    [["--since", "2026-11-01T07:00:00Z", "--until", "2026-11-02T09:00+01:00"], 6],
    [["--until", "2026-11-02", "--days", "1"], 24],
  ];
  const reports = await Promise.all(cases.map(([flags]) => box.json(["audit", ...flags])));
  assert.deepEqual(
    reports.map(({ usd }) => usd),
    cases.map(([, usd]) => usd),
  );
  assert.match((await box.run(["audit", ...cases[0][0]])).stdout, /^Claude Code, from 2026-11-01 to 2026-11-01\n/);
});

test("--compare sets the time before a date beside the time after it, also within a day and a session", async (t) => {
  const box = inLosAngeles(t);
  const { comparison } = await box.json(["audit", "--compare", "2026-11-01 12:00"]);
  const brief = ({ calls, days, usd, usdPerDay, usdPerCall }) => [calls, days, usd, usdPerDay, usdPerCall];
  assert.equal(comparison.date, "2026-11-01 12:00");
  assert.deepEqual(brief(comparison.before), [2, 2, 3, 1.5, 1.5]);
  assert.deepEqual(brief(comparison.after), [3, 2, 28, 14, round(28 / 3)]);
  assert.match(
    (await box.run(["audit", "--compare", "2026-11-02"])).stdout,
    /Dollars a day +\$3\.50 +\$24\.00 +\+585\.7%/,
  );
  assert.match((await box.run(["audit", "--compare", "2026-11-05"])).stdout, /Dollars a day +\$10\.33 +-\s*\n/);
});

test("a date or a period that makes no sense is an error that says why", async (t) => {
  const box = sandbox(t);
  for (const [flags, message] of [
    [["--since", "yesterday"], /--since takes a date such as 2026-12-01.*not "yesterday"/],
    [["--until", "2026-02-30"], /--until takes a date/],
    [["--since", "01/02/2026"], /--since takes a date/],
    [["--since", "2026-12-01 25:00"], /--since takes a date/],
    [["--since", "2026-12-02", "--until", "2026-12-01"], /ends before it starts/],
    [["--since", "2026-12-01", "--days", "3"], /--days or --since, not both/],
    [["--since", "2026-12-01", "--compare", "2026-11-01"], /lies inside the period/],
    [["--compare", "2999-01-01"], /a date that has passed/],
    [["--by", "year"], /--by takes one of day, week, month, session/],
  ]) {
    const { code, stderr } = await box.run(["audit", ...flags]);
    assert.equal(code, 1, flags.join(" "));
    assert.match(stderr, message);
  }
});

function writeCodexCall(box, usd) {
  const usage = { input_tokens: usd * 1e6, output_tokens: 0 };
  const payload = { thread_id: "thread", response_id: "r", model: "gpt-5.5", usage };
  const line = { timestamp: new Date().toISOString(), type: "token_usage_record", payload };
  box.write("~/.codex/sessions/2026/01/01/rollout-thread.jsonl", jsonl([line]));
}

test("--harness all adds up the harnesses, and gives each its own totals and window", async (t) => {
  const box = withPlainPrices(sandbox(t));
  box.write(`${FOLDER}/a.jsonl`, jsonl([call(new Date().toISOString(), 1)]));
  writeCodexCall(box, 2);
  const { harness, usd, files, harnesses, window, shares, periods } = await box.json(["audit", "--harness", "all"]);
  assert.deepEqual([harness, usd, files, window, shares[0].usd, periods.at(-1).usd], ["all", 3, 2, null, 3, 3]);
  assert.deepEqual(
    harnesses.map((part) => [part.harness, part.usd, part.window.model]),
    [
      ["codex", 2, "gpt-5.5"],
      ["claude", 1, "claude-opus-5-6"],
    ],
  );
  const { stdout } = await box.run(["audit", "--harness", "all"]);
  assert.match(stdout, /^All harnesses, last 14 days[\s\S]*By harness[\s\S]*Compaction window of Codex/);
});

test("without --harness it reads Claude Code's transcripts, or if there are none at all, whichever there are", async (t) => {
  const box = withPlainPrices(sandbox(t));
  const chosen = async (...args) => (await box.json(args)).harness;
  writeCodexCall(box, 2);
  assert.deepEqual([await chosen("audit"), await chosen("bench", "compaction")], ["codex", "codex"]);
  assert.equal(await chosen("audit", "--harness", "claude"), "claude");
  box.write(`${FOLDER}/a.jsonl`, jsonl([call("2020-01-01T00:00:00Z", 1)]));
  assert.deepEqual([await chosen("audit"), await chosen("audit", "--project", "elsewhere")], ["claude", "claude"]);
});
