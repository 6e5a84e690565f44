// Our reader of SQLite databases against SQLite itself, which Node 22 has.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { sqliteRows, streamSqliteRows } from "../../engine/base/formats/sqlite.ts";
import { sandbox } from "../support/sandbox.ts";
import { sqliteDatabase } from "../support/sqlite-writer.ts";
import { NODE_22 } from "./programs.ts";

const onDatabase = (path, code) => [
  "--no-warnings",
  "-e",
  `const db = new (require("node:sqlite").DatabaseSync)(${JSON.stringify(path)}); ${code}`,
];
const run = (box, path, code) => String(execFileSync(NODE_22, onDatabase(path, code), { env: box.env }));

test("SQLite accepts what the quick tests write", (t) => {
  const box = sandbox(t);
  const rows = Array.from({ length: 200 }, (_, at) => ({ at, text: "é".repeat(at * 9) }));
  const path = box.write("written.db", sqliteDatabase({ item: rows, other: [{ one: 1 }] }));
  const code = `console.log(JSON.stringify(["PRAGMA integrity_check", "SELECT * FROM item"].map((it) => db.prepare(it).all())))`;
  assert.deepEqual(JSON.parse(run(box, path, code)), [[{ integrity_check: "ok" }], rows]);
});

test("negative and very large row ids keep their order", (t) => {
  const box = sandbox(t);
  const ids = ["-9223372036854775808", "-2", "-1", "0", "9007199254740992", "9007199254740993", "9223372036854775807"];
  const values = ids.map((id) => `(${id}, '${id}', zeroblob(600000))`).join();
  run(
    box,
    box.path("ids.db"),
    `db.exec("CREATE TABLE item (id INTEGER PRIMARY KEY, name, pad); INSERT INTO item VALUES ${values}")`,
  );
  assert.deepEqual(
    sqliteRows(box.path("ids.db"), "item").map(({ name }) => name),
    ids,
  );
});

test("every row is read once and whole while a writer rewrites rows and checkpoints", async (t) => {
  const box = sandbox(t);
  const path = box.path("busy.db");
  const ROWS = 4000;
  const code = `db.exec("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 200; CREATE TABLE item (at PRIMARY KEY, size, text)");
    const put = db.prepare("INSERT INTO item VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET size = excluded.size, text = excluded.text");
    const write = (at, size) => put.run(at, size, (at + ",").repeat(size));
    db.exec("BEGIN");
    for (let at = 0; at < ${ROWS}; at++) write(at, at % 2000);
    db.exec("COMMIT");
    require("node:fs").writeSync(1, "ready");
    for (let turn = 0; ; turn++) write((turn * 7919) % ${ROWS}, (turn * 31) % 3000);`;
  const writer = spawn(NODE_22, onDatabase(path, code), { env: box.env });
  box.killAtEnd(writer);
  await once(writer.stdout, "data");

  const totalSizes = new Set();
  while (totalSizes.size < 20) {
    assert.equal(writer.exitCode, null);
    let [count, totalSize] = [0, 0];
    for (const { at, size, text } of streamSqliteRows(path, "item")) {
      assert.ok(at === count++ && text === `${at},`.repeat(size), `row ${count} is wrong`);
      totalSize += size;
    }
    assert.equal(count, ROWS);
    totalSizes.add(totalSize);
    await new Promise(setImmediate);
  }
});
