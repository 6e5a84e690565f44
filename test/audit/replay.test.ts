import assert from "node:assert/strict";
import { test } from "node:test";
import { generateTranscripts } from "../../bench/generated/transcripts.ts";
import { sandbox } from "../support/sandbox.ts";
import { assistant, auditOf, boundary, compactionCall, FOLDER, growing, jsonl, withPlainPrices } from "./support.ts";

async function windowOf(box, records, request) {
  withPlainPrices(box).write(`${FOLDER}/a.jsonl`, jsonl(records));
  return (await auditOf(box, request)).window;
}

const rowAt = ({ sweep }, window) => sweep.find((row) => row.window === window);

function assertRow(report, window, { cost, baselineCost, ...expected }) {
  const { change, compactions, avgContext } = rowAt(report, window);
  assert.ok(Math.abs(change - (cost / baselineCost - 1)) < 1e-9, `${window}: ${change}`);
  assert.deepEqual({ compactions, avgContext }, expected);
}

test("a session without compactions is replayed on the stated assumptions", async (t) => {
  const report = await windowOf(sandbox(t), growing([20_000, 50_000, 80_000, 110_000]));
  assert.deepEqual(report.params, {
    window: 400_000,
    startup: 20_000,
    summary: 22_000,
    keptFraction: 0,
    compactionOutput: 15_000,
    stillCached: 20_000,
  });
  // 110k written at 1.25, 150k read at 0.1 and 4k of output at 5.
  const baselineCost = 137_500 + 15_000 + 20_000;
  assertRow(report, 170_000, { baselineCost, cost: baselineCost, compactions: 0, avgContext: 65_000 });
  // The trigger is 107k. The last call compacts 110k, for 11,000 + 75,000, to 42k, of which the 22k of summary are new.
  const after = 27_500 + 2000;
  const at140 = 25_000 + 39_500 + 42_500 + (86_000 + after) + 20_000;
  assertRow(report, 140_000, { baselineCost, cost: at140, compactions: 1, avgContext: 48_000 });
  // The trigger is 67k. 80k becomes 42k, which grows to 72k and becomes 42k again.
  const at100 = 25_000 + 39_500 + (83_000 + after) + (82_200 + after) + 20_000;
  assertRow(report, 100_000, { baselineCost, cost: at100, compactions: 2, avgContext: 38_500 });
  assert.equal(report.recommended, null);
  assert.match(report.withheld, /^Too little data: 4 calls/);
});

test("a session's own compaction calibrates the replay, and a larger window undoes it", async (t) => {
  const box = sandbox(t);
  box.write("~/.claude/settings.json", { autoCompactWindow: 100_000 });
  box.write(
    `${FOLDER}/a/subagents/model-calls/calls.jsonl.record`,
    jsonl(compactionCall("r", { read: 70_000, output: 2000 })),
  );
  const report = await windowOf(box, [
    ...growing([20_000, 60_000], { output: 0 }),
    boundary(70_000, 3000),
    assistant("after", { read: 20_000, hourly: 10_000 }),
    // The cache has expired.
    assistant("late", { hourly: 40_000 }),
  ]);
  assert.deepEqual(report.params, {
    window: 100_000,
    startup: 20_000,
    summary: 3000,
    keptFraction: 0.1,
    compactionOutput: 2000,
    stillCached: 20_000,
  });
  const opening = 25_000 + 52_000;
  const baselineCost = opening + (7000 + 10_000) + (2000 + 20_000) + 80_000;
  assert.equal((await auditOf(box)).cost, baselineCost);
  assertRow(report, 100_000, { baselineCost, cost: baselineCost, compactions: 1, avgContext: 37_500 });
  // Without the compaction the contexts are 70k and 80k, and the expiry has all 80k written at 2.
  assertRow(report, 120_000, {
    baselineCost,
    cost: opening + (6000 + 20_000) + 160_000,
    compactions: 0,
    avgContext: 57_500,
  });
  assert.deepEqual([report.fit.actualCompactions, report.fit.replayedCompactions], [1, 1]);
});

test("compaction starts 33k below the window, and one that a person asked for happens at any window", async (t) => {
  const box = sandbox(t);
  const compactionsAt100k = async (context) =>
    rowAt(await windowOf(box, growing([20_000, context])), 100_000).compactions;
  assert.deepEqual([await compactionsAt100k(66_000), await compactionsAt100k(68_000)], [0, 1]);
  const manual = await windowOf(box, [
    ...growing([20_000, 40_000]),
    boundary(41_000, 2000, "manual"),
    ...growing([23_000]),
  ]);
  assert.deepEqual([rowAt(manual, 350_000).compactions, manual.fit.actualCompactions], [1, 0]);
});

test("replayed at the window that it ran with, a history compacts as often as it did, within 15%", async (t) => {
  for (const [window, seed] of [
    [100_000, 1],
    [130_000, 2],
    [200_000, 3],
  ]) {
    const box = sandbox(t);
    const { compactions } = generateTranscripts(box.path("~/.claude"), { bytes: 30e6, seed, window });
    assert.ok(compactions >= 12);
    const isClose = (count) => Math.abs(count / compactions - 1) <= 0.15;

    // With nothing set, the fit shows that the default is not what these sessions ran with.
    const unset = (await auditOf(box)).window;
    assert.ok(unset.fit.error < -0.15 && isClose(unset.fit.asRunCompactions));
    assert.ok(unset.fit.observedWindow >= window && unset.fit.observedWindow < window * 1.1);

    box.write("~/.claude/settings.json", { autoCompactWindow: window });
    const report = (await auditOf(box)).window;
    assert.equal(report.fit.actualCompactions, compactions);
    assert.equal(report.fit.replayedCompactions, rowAt(report, window).compactions);
    assert.ok(isClose(report.fit.replayedCompactions), `${report.fit.replayedCompactions} for ${compactions}`);

    const cheapest = Math.min(...report.sweep.map(({ change }) => change));
    const near = report.sweep.filter(({ change }) => change <= cheapest + 0.015);
    assert.equal(report.recommended, near.at(-1).window);
  }
});

test("nothing is recommended where the replay cannot reproduce the compactions", async (t) => {
  const peaks = [60_000, 300_000, 50_000, 310_000, 55_000, 290_000];
  const cycle = (peak) => [
    ...growing(Array.from({ length: 30 }, (_, at) => Math.round(20_000 + ((peak - 21_000) * at) / 29))),
    boundary(peak, 2000),
  ];
  const report = await windowOf(sandbox(t), [...peaks.flatMap(cycle), ...growing([22_000])]);
  assert.equal(report.recommended, null);
  assert.match(report.withheld, /does not fit/);
});

test("the baseline is the setting in force for the main model, or else that model's default", async (t) => {
  const modelSettings = {
    "claude-opus": { autoCompactWindow: 150_000 },
    "claude-opus-5": { autoCompactWindow: 160_000 },
    "claude-sonnet": {},
  };
  const variable = { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "180000" };
  const cases = [
    [{}, "claude-opus-5-6", null, 400_000, /^default$/],
    [{}, "claude-sonnet-4-5-20250929", null, 200_000, /^default$/],
    [{ autoCompactWindow: 50_000 }, "claude-opus-5-6", null, 400_000, /^default$/],
    [{ autoCompactWindow: 300_000 }, "claude-sonnet-4-5", 300_000, 200_000, /^autoCompactWindow in /],
    [{ autoCompactWindow: 130_000, modelSettings }, "claude-sonnet-5", 130_000, 130_000, /^autoCompactWindow in /],
    [
      { autoCompactWindow: 130_000, modelSettings },
      "claude-opus-5-6",
      160_000,
      160_000,
      /^modelSettings.claude-opus-5\./,
    ],
    [{ modelSettings, env: variable }, "claude-opus-5-6", 180_000, 180_000, /^env.CLAUDE_CODE/],
  ];
  for (const [settings, model, current, baseline, source] of cases) {
    const box = sandbox(t);
    box.write("~/.claude/settings.json", settings);
    const report = await windowOf(box, [...growing([100], { model: "rare" }), ...growing([200, 300], { model })]);
    assert.deepEqual(
      [report.model, report.current, report.baseline, rowAt(report, baseline).change],
      [model, current, baseline, 0],
    );
    assert.match(report.source, source);
  }
});

test("a project's own setting wins with --project, and a broken settings file is a warning", async (t) => {
  const box = sandbox(t);
  box.write(`~/.claude/projects/${box.project.replace(/[^A-Za-z0-9]/g, "-")}/a.jsonl`, jsonl(growing([100])));
  box.write("~/.claude/settings.json", '{\n  "autoCompactWindow" 120000 }');
  box.write(".claude/settings.local.json", '\ufeff{ "autoCompactWindow": 140000, /* tried 120k */ }\r\n');
  const report = await auditOf(box, { project: box.project });
  assert.equal(report.window.current, 140_000);
  assert.match(report.warnings.join(), /settings\.json:2:\d+: expected a colon/);
});
