// SQLite wrote the fixture with pages of 512 bytes. Its last change, to the first row, is only in the write-ahead log.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { sqliteRows, streamSqliteRows } from "../../engine/base/formats/sqlite.ts";
import { check } from "../support/property.ts";
import { ROOT, sandbox } from "../support/sandbox.ts";
import { PAGE_BYTES, sqliteDatabase } from "../support/sqlite-writer.ts";

const FIXTURE = join(ROOT, "test", "fixtures", "sqlite", "items.db");

test("a table is read across pages, overflow pages and the write-ahead log", () => {
  const numbered = Array.from({ length: 60 }, (_, at) => ({
    name: at === 0 ? "changed" : `item ${at}`,
    size: Number((-300n) ** BigInt(at % 8)),
    ratio: at + 0.5,
  }));
  assert.deepEqual(sqliteRows(FIXTURE, "item"), [...numbered, { name: "long é".repeat(250), size: null, ratio: null }]);
  assert.deepEqual(sqliteRows(FIXTURE, "other"), []);
});

test("a change that is not committed does not count, and a damaged database is named", (t) => {
  const box = sandbox(t);
  const path = box.write("items.db", readFileSync(FIXTURE));
  box.write("items.db-wal", readFileSync(`${FIXTURE}-wal`).subarray(0, -1));
  assert.equal(sqliteRows(path, "item")[0].name, "item 0");
  box.write("items.db", readFileSync(FIXTURE).subarray(0, 1500));
  assert.throws(() => sqliteRows(path, "item"), /items\.db: cannot be read \(it is cut short\)/);
  assert.deepEqual(sqliteRows(box.path("missing.db"), "item"), []);
});

test("a frame of the log that is only half written does not count", (t) => {
  const box = sandbox(t);
  const log = readFileSync(`${FIXTURE}-wal`);
  box.write("items.db-wal", log.fill(0, log.length - 100));
  assert.equal(sqliteRows(box.write("items.db", readFileSync(FIXTURE)), "item")[0].name, "item 0");
});

const numbered = (count, text = "") => Array.from({ length: count }, (_, at) => ({ at, kind: `k${at % 3}`, text }));

test("a table of many batches and levels is read whole, and a query picks columns and rows", (t) => {
  const rows = numbered(25_000, "é");
  const path = sandbox(t).write("large.db", sqliteDatabase({ item: rows }));
  assert.deepEqual(sqliteRows(path, "item"), rows);
  const query = { columns: ["kind", "text"], only: { kind: new Set(["k1"]) }, undecoded: "text" };
  assert.deepEqual(
    [...streamSqliteRows(path, "item", query)],
    Array(8333).fill({ kind: "k1", text: Buffer.from("é") }),
  );
});

test("no row is lost or repeated when every page moves during the read", (t) => {
  const box = sandbox(t);
  const stream = streamSqliteRows(box.write("busy.db", sqliteDatabase({ item: numbered(3000) })), "item");
  const first = stream.next().value;
  box.write("busy.db", sqliteDatabase({ other: numbered(70), item: numbered(3500, "new") }));
  const rows = [first, ...stream];
  assert.deepEqual(
    rows.map(({ at }) => at),
    numbered(3500).map(({ at }) => at),
  );
  assert.deepEqual([rows[0].text, rows[2999].text], ["", "new"]);
});

test("a loop of pages is an error, which comes after the rows before it", (t) => {
  const box = sandbox(t);
  const bytes = sqliteDatabase({ item: [{ text: "short" }, { text: "long".repeat(1000) }] });
  // Page 2 is the first row's, and page 3 begins the second row's overflow.
  bytes.writeUInt32BE(3, 2 * PAGE_BYTES);
  const stream = streamSqliteRows(box.write("loop.db", bytes), "item");
  assert.deepEqual(stream.next().value, { text: "short" });
  assert.throws(() => stream.next(), /loop\.db: cannot be read \(page 3 is part of a loop\)/);
});

test("any damage gives rows or an error that names the file", (t) => {
  const box = sandbox(t);
  const whole = sqliteDatabase({ item: [...numbered(60), ...numbered(3, "long".repeat(900))] });
  // Most of a page is empty, so the damage goes to its two ends.
  const offset = fc.oneof(fc.nat(130), fc.integer({ min: PAGE_BYTES - 130, max: PAGE_BYTES - 1 }));
  const edits = fc.array(fc.tuple(fc.nat(whole.length / PAGE_BYTES - 1), offset, fc.nat(255)), {
    maxLength: 40,
    size: "max",
  });
  check(
    fc.property(edits, (changes) => {
      const bytes = Buffer.from(whole);
      for (const [page, at, byte] of changes) bytes[page * PAGE_BYTES + at] = byte;
      try {
        assert.ok(sqliteRows(box.write("bad.db", bytes), "item").length <= bytes.length);
      } catch (error) {
        assert.match(error.message, /bad\.db: cannot be read \((it|its|a|page) /);
      }
    }),
  );
});
