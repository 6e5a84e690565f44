import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { generateTranscripts } from "../../bench/generated/transcripts.ts";
import { bytesText, tokensText } from "../../engine/audit/report/figures.ts";
import { sandbox } from "../support/sandbox.ts";
import { assistant, FOLDER, growing, jsonl, startHook, toolResult, toolUse, totalsOf } from "./support.ts";

const OLD_FIELDS =
  `files sessions calls unparsedLines processed cacheRead cacheWrite uncachedInput output avgContext compactions
  medianPreCompaction medianPostCompaction medianSessionStart shares histogram hooks directMcp window`.split(/\s+/);

test("on a generated history", async (t) => {
  const box = sandbox(t);
  const truth = generateTranscripts(box.path("~/.claude"), { bytes: 40e6, seed: 4, endMs: Date.now() });
  box.config("{ not a config");
  const listing = () => readdirSync(box.home, { recursive: true }).sort();
  const before = listing();

  await t.test("--json has the true totals, through the pool, with the fields of autorouter-mcp", async () => {
    const { stdout } = await box.run(["audit", "--json"]);
    const report = JSON.parse(stdout);
    assert.deepEqual(totalsOf(report), truth.usage);
    assert.deepEqual(
      OLD_FIELDS.filter((field) => !(field in report)),
      [],
    );
    assert.deepEqual(Object.keys(report.shares[0]), ["category", "label", "share", "tokens", "usd"]);
    assert.deepEqual(Object.keys(report.window.sweep[0]), ["window", "change", "compactions", "avgContext"]);
    assert.deepEqual([report.histogram[0].band, report.histogram.at(-1).band], ["0-50k", "350k+"]);
    assert.doesNotMatch(stdout, /"(?!usd)\w+": -?\d+\.\d{5}|: \d+\.\d{7}/);
  });

  await t.test("the report fits 80 columns, opens with dollars and what to change, and marks the windows", async () => {
    const { code, stdout, stderr } = await box.run(["audit"]);
    assert.deepEqual([code, stderr, stdout.includes("\x1b")], [0, "", false]);
    assert.ok(stdout.includes(truth.usage.cacheRead.toLocaleString("en-US")));
    const [title, spend, ...headings] = stdout.match(/^[A-Z$].*/gm);
    assert.match(spend, /^\$\d+\.\d\d at list prices/);
    assert.match(stdout, /Prices of \d{4}-\d\d-\d\d,[^.]*\.\s+A\s+subscription\s+is\s+billed\s+otherwise/);
    assert.deepEqual(
      [title, ...headings],
      [
        "Claude Code, last 14 days",
        "What to change",
        "By day",
        "The bill",
        "What fills the context",
        "Compaction window",
      ],
    );
    assert.match(stdout, /^ {2}400k .* current$/m);
    const [, thousands] = /^ {2}(\d+)k .* recommended$/m.exec(stdout);
    assert.match(stdout, new RegExp(`In ~/.claude/settings.json:\\s+"autoCompactWindow": ${thousands}000\n`));
    assert.deepEqual(
      stdout.split("\n").filter((line) => line.length > 80 && !line.includes(".jsonl")),
      [],
    );
  });

  await t.test(
    "bench compaction sweeps windows by project and model, the assumptions and the spill threshold",
    async () => {
      const [report, audit] = await Promise.all([
        box.json(["bench", "compaction", "--windows", "120k, 170000,0.25M"]),
        box.json(["audit"]),
      ]);
      const windows = [120_000, 170_000, 250_000, 400_000];
      assert.deepEqual(
        report.window.sweep,
        audit.window.sweep.filter(({ window }) => windows.includes(window)),
      );
      for (const groups of [report.projects, report.models]) {
        assert.equal(
          groups.reduce((sum, { calls }) => sum + calls, 0),
          truth.usage.calls - truth.compactionCalls.calls,
        );
        assert.equal(
          groups.reduce((sum, { sweep }) => sum + sweep[0].compactions, 0),
          report.window.sweep[0].compactions,
        );
      }
      const changeIf = (pattern) => report.sensitivity.find(({ assumption }) => pattern.test(assumption)).change;
      assert.ok(changeIf(/Summaries half/) < changeIf(/Summaries twice/));
      assert.ok(changeIf(/reads at twice/) < changeIf(/reads at half/));
      const spilled = report.spill.sweep.map((row) => row.spilled);
      assert.ok(spilled[0] > spilled.at(-1));
      for (const row of report.spill.sweep)
        assert.ok(row.changeIfNothingReadBack <= row.change && row.change <= row.changeIfHalfReadBack);

      const { stdout } = await box.run(["bench", "compaction"]);
      assert.match(
        stdout,
        /^ {2}380k [\s\S]*By project[\s\S]*By model[\s\S]*If instead[\s\S]*spillOverTokens[\s\S]*"autoCompactWindow": \d+/m,
      );
    },
  );

  await t.test("nothing was written but our cache", () =>
    assert.deepEqual(
      listing().filter((path) => !path.startsWith(".cache")),
      before,
    ),
  );
});

test("names from a transcript stay text in the terminal and on the page, which loads nothing", async (t) => {
  const box = sandbox(t);
  const hostile = '</td><script>alert("x")</script>\x1b[2J\nWhat to change';
  const records = [
    startHook(hostile, "SessionStart:startup", 3000),
    assistant("m", { write: 20_000 }, [toolUse("t", `mcp__${hostile.replace("\n", " ")}__q`)], {
      model: hostile,
      cwd: hostile,
    }),
    toolResult("t", 20_000),
    growing(Array.from({ length: 30 }, (_, at) => 40_000 + at * 2000)),
  ];
  box.write(`${FOLDER}/a.jsonl`, jsonl(records));
  const { stdout } = await box.run(["audit", "--html", "report.html"]);
  assert.ok(stdout.includes("\\u001b[2J") && !stdout.includes("\x1b"));
  assert.equal(stdout.match(/^What to change/gm).length, 1);
  const page = readFileSync(box.path("report.html"), "utf8");
  assert.ok(page.includes("&#60;script&#62;alert("));
  assert.doesNotMatch(page, /<script|<link|<img|src=|href=|url\(|NaN|undefined|Infinity/);
  for (const chart of [
    "Dollars by day and model",
    "context by day",
    "longest session",
    "What fills the context",
    "Cost by window",
  ])
    assert.ok(page.includes(chart), chart);
});

test("with no transcripts it says where it looked, and succeeds", async (t) => {
  const box = sandbox(t);
  for (const command of [
    ["audit", "--html", "empty.html"],
    ["bench", "compaction"],
  ]) {
    const { code, stdout } = await box.run(command);
    assert.equal(code, 0);
    assert.match(stdout, /No transcripts under ~\/\.claude\/projects\. Try --days all/);
  }
  const report = await box.json(["audit", "--harness", "codex"]);
  assert.deepEqual([report.calls, report.avgContext, report.shares, report.window], [0, 0, [], null]);
});

test("a bad flag value is an error that names it", async (t) => {
  const box = sandbox(t);
  const cases = [
    [["audit", "--days", "week"], /--days takes a number above 0 or "all", not "week"/],
    [["audit", "--days", "0"], /--days takes/],
    [["audit", "--harness", "cursor"], /claude, codex/],
    [["audit", "--html", "no/such/page.html"], /page\.html: cannot be written/],
    [["bench", "compaction", "--windows", "120k,big"], /"big" is not a window/],
    [["bench", "compaction", "--windows", "120"], /"120" is too small: for Claude Code, windows start at 100k/],
  ];
  const results = await Promise.all(cases.map(([args]) => box.run(args)));
  for (const [at, { code, stderr }] of results.entries()) {
    assert.equal(code, 1);
    assert.match(stderr, cases[at][1]);
  }
});

test("figures are shortened to three digits", () => {
  assert.deepEqual([0, 950, 1000, 12_345, 999_999, 3.464e9].map(tokensText), [
    "0",
    "950",
    "1k",
    "12.3k",
    "1M",
    "3.46B",
  ]);
  assert.deepEqual([379, 4200, 1e9].map(bytesText), ["379 B", "4.2 kB", "1 GB"]);
});
