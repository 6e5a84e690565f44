import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { generateTranscripts } from "../../bench/generated/transcripts.ts";
import { sandbox } from "../support/sandbox.ts";
import { kernelEvents, referenceEvents } from "./reference.ts";
import { assistant, toolUse, user } from "./support.ts";

/** Gives what both agree on. */
function agreed(lines) {
  const text = lines.map((line) => (typeof line === "string" ? line : JSON.stringify(line))).join("\n");
  const scanned = kernelEvents("claude", text);
  assert.deepEqual(scanned, referenceEvents("claude", text));
  return scanned;
}

const calls = ({ events }) => events.filter(({ usage }) => usage);
const withUsage = (usage) => `{"type":"assistant","message":{${usage}}}`;
const transcriptsIn = (dir) =>
  readdirSync(dir, { recursive: true })
    .filter((name) => name.includes(".jsonl"))
    .map((name) => readFileSync(join(dir, name), "utf8"));

test("the scanner reads generated transcripts as JSON.parse does", (t) => {
  const { dir } = sandbox(t);
  const truth = generateTranscripts(dir, { bytes: 1e6, seed: 5 });
  assert.equal(new Set(calls(agreed(transcriptsIn(dir))).map(({ id }) => id)).size, truth.usage.calls);
});

test("runs of backslashes are read rightly at every offset in a vector", () => {
  const lines = [];
  for (let offset = 0; offset < 140; offset++) {
    for (const run of [1, 2, 3, 32, 33, 65])
      lines.push(user(`\n${"a".repeat(offset)}${"\\".repeat(run)}${run % 2 ? '"' : ""}`));
  }
  assert.equal(agreed(lines).unparsedLines, 0);
});

test("of all bytes after a backslash, only JSON's escapes are accepted", () => {
  const lines = Array.from({ length: 128 }, (_, code) => `{"a":"\\${String.fromCharCode(code)}"}`);
  assert.deepEqual(
    lines.filter((line) => agreed([line]).unparsedLines === 0).map((line) => line[7]),
    [...'"/\\bfnrt'],
  );
});

test("a line cut off at any byte is unreadable", () => {
  const line = JSON.stringify(assistant("m", { input: 12 }, [toolUse("t", 'é"\\\u001b', [null, false, -1.5e-7, {}])]));
  const cuts = Array.from({ length: line.length - 1 }, (_, at) => line.slice(0, at + 1));
  assert.deepEqual(agreed(cuts), { events: [{ type: "end" }], unparsedLines: cuts.length });
});

test("rare spellings of valid JSON give the count that they stand for", () => {
  const cases = [
    ['"usage":{"input_tokens":1234567890123456}', 1234567890123456],
    ['"usage":{"input_tokens":1.2e2}', 120],
    ['"usage":{"input_tokens":2.6}', 3],
    ['"usage":{"input_tokens":"1","output_tokens":7},"usage":{"input_tokens":2}', 2],
    ['"usage":{"iterations":[{"input_tokens":"1"}]},"usage":{"input_tokens":6}', 6],
    ['"\\u0075sage":{"input_tokens":3}', 3],
    [`"x":${"[".repeat(65_536)}${"]".repeat(65_536)},"usage":{"input_tokens":4}`, 4],
    [`"content":[${"{},".repeat(30_000)}{}],"usage":{"input_tokens":5}`, 5],
  ];
  for (const [members, input] of cases) {
    assert.deepEqual(calls(agreed([withUsage(members)]))[0].usage, { input, write: 0, hourly: 0, read: 0, output: 0 });
  }
});

test("a line nested too deeply, or with over a million blocks, is unreadable", () => {
  const lines = [`"x":${"[".repeat(65_537)}${"]".repeat(65_537)}`, `"content":[${"{},".repeat(1e6)}{}]`];
  assert.equal(kernelEvents("claude", lines.map(withUsage).join("\n")).unparsedLines, 2);
});

test("more tools than its table holds keep their names", () => {
  const names = Array.from({ length: 3000 }, (_, at) => `tool ${at % 1000}`);
  const { events } = agreed(names.map((name) => assistant("m", { input: 1 }, [toolUse("t", name)])));
  assert.deepEqual(
    events.flatMap(({ tool }) => tool ?? []),
    names,
  );
});
