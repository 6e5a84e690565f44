import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import stringWidth from "string-width";
import { ActivityTable } from "../../cli/render/activity-table.ts";
import { eventIn, lineOf } from "../../engine/runtime/activity/event.ts";
import { ActivityReader } from "../../engine/runtime/activity/reader.ts";
import { FIRST_FILE, readLog } from "../support/activity.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";

const awkward = fc.constantFrom("\n", "\r", "\x1b[31m", "\u202e", "\u2028", '"', "}", "\\", "漢", "e\u0301", "\ud800");
const text = fc.oneof(fc.string({ unit: "binary", maxLength: 30 }), fc.string({ unit: awkward, maxLength: 30 }));
const time = fc.integer({ min: 0, max: 4e12 }).map((ms) => new Date(ms).toISOString());
const [server, account] = [fc.option(text), fc.option(text)];
const amounts = { ms: fc.nat(), size: fc.maxSafeNat() };
const fields = { time, harness: text, project: text, id: text, server, account, outcome: text, ...amounts };
const events = fc.record(fields, { noNullPrototype: true });

/** What a write leaves: a whole event, the start of one, zeros after a power cut, or whatever else. */
const writes = fc.oneof(
  events.map((event) => ({ event, bytes: Buffer.from(`\n${lineOf(event, [])}\n`) })),
  fc.tuple(events, fc.nat()).map(([event, cut]) => {
    const bytes = Buffer.from(`\n${lineOf(event, [])}`);
    return { bytes: bytes.subarray(0, cut % bytes.length) };
  }),
  fc.nat(300).map((length) => ({ bytes: Buffer.alloc(length) })),
  fc.uint8Array({ maxLength: 200 }).map((bytes) => ({ bytes })),
  fc.json().map((json) => ({ bytes: Buffer.from(`\n${json}\n`) })),
);
const sorted = (some) => some.map((it) => JSON.stringify(it)).sort();

test("damage costs no whole event and makes up none, in whatever pieces the log is read", (t) => {
  const box = sandbox(t);
  check(
    fc.property(fc.array(writes), fc.array(fc.nat(400)), (written, steps) => {
      const path = box.write(FIRST_FILE, "");
      const [reader, followed] = [new ActivityReader(box.machine), []];
      let rest = Buffer.concat(written.map(({ bytes }) => bytes));
      for (const step of [...steps, rest.length]) {
        appendFileSync(path, rest.subarray(0, step));
        rest = rest.subarray(step);
        followed.push(...reader.read().events);
      }
      const whole = sorted(written.flatMap(({ event }) => event ?? []));
      assert.deepEqual([sorted(readLog(box).events), sorted(followed)], [whole, whole]);
    }),
  );
});

test("a line with any value in any field is skipped, or makes one safe row of 80 columns at most", () => {
  const key = fc.constantFrom(...Object.keys(fields), "reason", "hits", "best");
  check(
    fc.property(events, key, fc.oneof(text, fc.jsonValue()), (event, name, value) => {
      const read = eventIn(JSON.stringify({ ...event, [name]: value }));
      if (!read) return assert.ok(["time", "ms", "size"].includes(name) || typeof value !== "string");
      const lines = new ActivityTable((_style, it) => it, 80, [read]).linesOf([read]);
      assert.equal(lines.length, 2);
      assert.doesNotMatch(lines[1], /[\p{Cc}\p{Cf}\u2028\u2029]/u);
      assert.ok(stringWidth(lines[1]) <= 80, lines[1]);
    }),
  );
});
