import assert from "node:assert/strict";
import { appendFileSync, chmodSync, mkdirSync, readFileSync, rmSync, symlinkSync, truncateSync } from "node:fs";
import { test } from "node:test";
import { generateTranscripts } from "../../bench/generated/transcripts.ts";
import { MAX_LINE_BYTES } from "../../engine/audit/read/range-reader.ts";
import { sandbox } from "../support/sandbox.ts";
import {
  assistant,
  auditOf,
  boundary,
  FOLDER,
  jsonl,
  scanHere,
  sharesOf,
  text,
  toolResult,
  toolUse,
  totalsOf,
  user,
} from "./support.ts";

const RECORDS = [
  user("Größe <b> 語 🚀"),
  assistant("m1", { input: 3, write: 1000, output: 9 }, [text(5)]),
  assistant("m1", { input: 3, write: 1000, output: 50 }, [
    toolUse("t", "mcp__db__query", { sql: "é", limit: [1, true] }),
  ]),
  toolResult("t", 100),
  assistant("m2", { input: 3, write: 200, read: 1000, output: 20 }),
  boundary(1223, 50),
  assistant("m3", { input: 3, hourly: 100, read: 900, output: 20 }),
];
const TOTALS = { calls: 3, uncachedInput: 9, cacheRead: 1900, cacheWrite: 1300, output: 90 };
const CLEAN = jsonl(RECORDS);
const EXTRA = jsonl([assistant("extra", { input: 1 })]);

async function auditOfText(t, content, request) {
  const box = sandbox(t);
  box.write(`${FOLDER}/a.jsonl`, content);
  const { bytes: _, ...report } = await auditOf(box, request);
  return report;
}

/** Runs `change` after the files are listed and before they are read. */
function changing(change) {
  return {
    async scan(job) {
      change();
      return scanHere(job);
    },
  };
}

test("a transcript gives the same report however its lines are written", async (t) => {
  const reversed = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value;
  const each = (write) => RECORDS.map((record) => `${write(record)}\n`).join("");
  const forms = {
    spaced: each((record) => JSON.stringify(record, undefined, 1).replaceAll("\n", "")),
    reordered: each((record) => JSON.stringify(record, reversed)),
    crlf: CLEAN.replaceAll("\n", "\r\n"),
    "blank lines": CLEAN.replaceAll("\n", "\n\n \r\n"),
    "no last line feed": CLEAN.trimEnd(),
    "byte order mark": `\ufeff${CLEAN}`,
    "escaped text": CLEAN.replace(/[^\n -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
    "escaped keys": CLEAN.replaceAll('"usage"', '"us\\u0061ge"').replace(
      '"tool_use_id":"t"',
      '"tool_use_id":"\\u0074"',
    ),
    "numbers with a point": CLEAN.replaceAll('"input_tokens":3', '"input_tokens":3.0'),
    "unknown records": each(
      (record) =>
        `${JSON.stringify({ ...RECORDS[4], type: "novelty", requestId: "r" }).replace("m2", "x")}\n{}\n${JSON.stringify(record)}`,
    ),
  };
  const clean = await auditOfText(t, CLEAN);
  assert.deepEqual([totalsOf(clean), clean.warnings], [TOTALS, []]);
  for (const [name, content] of Object.entries(forms)) assert.deepEqual(await auditOfText(t, content), clean, name);
});

test("lines that are not records are counted and reported, and cost nothing else", async (t) => {
  const broken = [
    "not json",
    "[1]",
    "\0\0\0",
    EXTRA.slice(0, 90),
    `${EXTRA.slice(0, 90)}${EXTRA.trim()}`,
    '{"a":"\\q"}',
  ];
  const report = await auditOfText(t, `${broken.join("\n")}\n${CLEAN}${EXTRA.slice(0, -2)}`);
  assert.deepEqual([totalsOf(report), report.unparsedLines], [TOTALS, 7]);
  assert.match(report.warnings.join(), /^Left out 7 unreadable lines in .*a\.jsonl\. A line must be one whole JSON/);
});

test("a token count that is not one makes its line unreadable, and not a silent 0", async (t) => {
  const lines = ['"1"', "-1", "1e999"].map((count) => EXTRA.replace('"input_tokens":1', `"input_tokens":${count}`));
  const report = await auditOfText(t, CLEAN + lines.join(""));
  assert.deepEqual([totalsOf(report), report.unparsedLines], [TOTALS, 3]);
});

test("fields of the wrong type are passed over, and counts beyond 32 bits are kept", async (t) => {
  const odd = [
    { type: "assistant", message: "text", timestamp: 5 },
    {
      type: "assistant",
      message: { id: 7, usage: { input_tokens: null, output_tokens: {} }, content: [null, 1, { type: "tool_use" }] },
    },
    { type: "user", message: { content: [{ type: "tool_result", content: { a: 1 } }] } },
    { type: "attachment", attachment: null, rendered: "x" },
    assistant("huge", { read: 5e9 }, [], { timestamp: "soon" }),
  ];
  const report = await auditOfText(t, CLEAN + jsonl(odd));
  assert.deepEqual(totalsOf(report), { ...TOTALS, calls: 4, cacheRead: 5e9 + 1900 });
});

test("the report is the same wherever the files are cut into ranges", async (t) => {
  const whole = await auditOfText(t, CLEAN);
  const lineEnd = Buffer.from(CLEAN).indexOf("\n");
  for (const batchBytes of [1, 7, lineEnd, lineEnd + 1, lineEnd + 2]) {
    assert.deepEqual(await auditOfText(t, CLEAN, { batchBytes }), whole, `${batchBytes} bytes`);
  }
  const box = sandbox(t);
  generateTranscripts(box.path("~/.claude"), { bytes: 6e6, seed: 7, window: 100_000 });
  const expected = await auditOf(box);
  for (const batchBytes of [10_007, 300_000]) assert.deepEqual(await auditOf(box, { batchBytes }), expected);
});

test("a line of 100 MB is read, across the pool's ranges", async (t) => {
  const box = sandbox(t);
  const [head, tail] = jsonl([user("@")]).split("@");
  const path = box.write(`${FOLDER}/a.jsonl`, CLEAN + head);
  appendFileSync(path, Buffer.alloc(100e6, "a log line of 20 b\\n"));
  appendFileSync(path, tail + jsonl([assistant("after", { read: 30e6 })]));
  const report = await box.json(["audit"]);
  assert.deepEqual([totalsOf(report), report.warnings], [{ ...TOTALS, calls: 4, cacheRead: 30e6 + 1900 }, []]);
  assert.equal(Math.round(sharesOf(report).prompts / 1000), 95e6 / 3.8 / 1000);
});

test("a line over the limit is skipped with a warning, and the lines after it are read", async (t) => {
  const box = sandbox(t);
  const path = box.write(`${FOLDER}/a.jsonl`, "");
  truncateSync(path, MAX_LINE_BYTES + 1);
  appendFileSync(path, `\n${CLEAN}`);
  const report = await box.json(["audit"]);
  assert.deepEqual([totalsOf(report), report.unparsedLines], [TOTALS, 1]);
  assert.match(report.warnings[0], /a\.jsonl has 1 line over the limit of 256 MiB/);
});

test("of a file that grows, the line that was being written is read whole and later ones wait", async (t) => {
  const box = sandbox(t);
  const path = box.write(`${FOLDER}/a.jsonl`, CLEAN.slice(0, -30));
  const report = await auditOf(
    box,
    changing(() => appendFileSync(path, CLEAN.slice(-30) + EXTRA)),
  );
  assert.deepEqual([totalsOf(report), report.warnings], [TOTALS, []]);
});

test("a file that vanishes, shrinks or cannot be read is one counted warning", async (t) => {
  const toFolder = (path) => {
    rmSync(path, { recursive: true });
    mkdirSync(path);
  };
  const cases = [
    [(path) => rmSync(path, { force: true }), "vanished before it was read"],
    [(path) => truncateSync(path, 0), "shrank while it was read"],
    [toFolder, "cannot be read (EISDIR)"],
    ...(process.getuid?.() ? [[(path) => chmodSync(path, 0), "cannot be read (EACCES)"]] : []),
  ];
  for (const [change, reason] of cases) {
    const box = sandbox(t);
    const path = box.write(`${FOLDER}/a.jsonl`, EXTRA.repeat(5));
    box.write(`${FOLDER}/b.jsonl`, CLEAN);
    const report = await auditOf(box, { ...changing(() => change(path)), batchBytes: 500 });
    assert.deepEqual([totalsOf(report), report.unreadableFiles, report.warnings], [TOTALS, 1, [`${path} ${reason}.`]]);
  }
});

test("links are followed once, broken ones are reported, and saved tool results are not transcripts", async (t) => {
  const box = sandbox(t);
  box.write("~/elsewhere/a.jsonl", CLEAN);
  box.write(`${FOLDER}/a/tool-results/rows.jsonl`, EXTRA);
  box.write(`${FOLDER}/empty.jsonl`, "");
  symlinkSync(box.path("~/elsewhere"), box.path("~/.claude/projects/-linked"));
  symlinkSync(box.path("~/.claude/projects"), box.path(`${FOLDER}/circle`));
  symlinkSync("loop.jsonl", box.path(`${FOLDER}/loop.jsonl`));
  symlinkSync("gone", box.path(`${FOLDER}/dangling.jsonl`));
  const report = await auditOf(box);
  assert.deepEqual([totalsOf(report), report.files, report.unreadableFiles], [TOTALS, 2, 2]);
  assert.equal(readFileSync(box.path("~/elsewhere/a.jsonl"), "utf8"), CLEAN);
});

test("--project covers the sessions started in a folder or under it, by the folder that each one records", async (t) => {
  const box = sandbox(t);
  const long = `/work/app/${"deep/".repeat(50)}end`;
  const folders = ["/work/app", "/work/app/old", long, "/work/app-old", "/work/app.bak", "/work/apple", "/work"];
  const filedIn = (cwd) => `~/.claude/projects/${cwd.replace(/[^A-Za-z0-9]/g, "-").slice(0, 200)}`;
  for (const [at, cwd] of folders.entries()) {
    const wandering = assistant(`later${at}`, { input: 1 }, [], { cwd: "/work/app/inner" });
    box.write(`${filedIn(cwd)}/s${at}.jsonl`, jsonl([assistant(`m${at}`, { input: 1 }, [], { cwd }), wandering]));
    const subagent = assistant(`sub${at}`, { input: 1 }, [], { cwd: "/tmp/worktree" });
    box.write(`${filedIn(cwd)}/s${at}/subagents/agent-1.jsonl`, jsonl([subagent]));
    const calls = [1, 2, 3].map((call) => ({
      type: "token_usage_record",
      payload: { response_id: `r${at}-${call}`, usage: { input_tokens: 1 } },
    }));
    box.write(`~/.codex/sessions/s${at}.jsonl`, jsonl([{ type: "session_meta", payload: { cwd } }, calls]));
  }
  const covered = [
    ["/work/app", folders.slice(0, 3)],
    ["/work/app/old", ["/work/app/old"]],
    ["/work/app-old", ["/work/app-old"]],
    [long, [long]],
    ["/", folders],
    [undefined, folders],
  ];
  for (const harness of ["claude", "codex"]) {
    for (const [project, expected] of covered) {
      const { projects } = await auditOf(box, { harness, project });
      const found = projects.map(({ project, calls }) => [project, calls]).sort();
      assert.deepEqual(found, expected.map((folder) => [folder, 3]).sort(), `${harness} in ${project}`);
    }
  }
});

test("--project covers the sessions that were moved along with a project", async (t) => {
  const box = sandbox(t);
  box.write("~/.claude/projects/-work-app/a.jsonl", jsonl([assistant("m", { input: 1 }, [], { cwd: "/old/app" })]));
  assert.equal((await auditOf(box, { project: "/work/app" })).projects[0].project, "/work/app");
});
