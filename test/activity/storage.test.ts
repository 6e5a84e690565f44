import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, chmodSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { buildSync } from "esbuild";
import { FILE_BYTES, logFilesIn, MAX_LOG_BYTES } from "../../engine/runtime/activity/log-files.ts";
import { ActivityReader } from "../../engine/runtime/activity/reader.ts";
import { ActivityWriter, MAX_WAITING } from "../../engine/runtime/activity/writer.ts";
import { lastUses } from "../../engine/runtime/usage.ts";
import { event, FIRST_FILE, filesIn, LOG, linesOf, logBytes, outcomes, readLog } from "../support/activity.ts";
import { routed, tool } from "../support/listed.ts";
import { connect } from "../support/mcp-host.ts";
import { sandbox, underLimit } from "../support/sandbox.ts";
import { eventually, fixture } from "../support/servers.ts";

const READ = "mcp:srv/read";
const upTo = (count) => Array.from({ length: count }, (_, at) => at);

/** Starts 20 processes that begin to write at the same moment. */
async function startWriters(box, count, padding) {
  const outfile = join(box.dir, "writer.mjs");
  buildSync({ entryPoints: [fixture("activity-writer.ts")], outfile, bundle: true, platform: "node", format: "esm" });
  const options = { env: box.env, cwd: box.project, stdio: ["pipe", "pipe", "inherit"] };
  const children = upTo(20).map((at) => spawn(process.execPath, [outfile, `w${at}`, count, padding], options));
  const ended = Promise.all(children.map((child) => once(child, "close")));
  const kill = () => {
    for (const child of children) child.kill("SIGKILL");
    return ended;
  };
  box.defer(kill);
  await Promise.all(children.map((child) => once(child.stdout, "data")));
  for (const child of children) child.stdin.write("go\n");
  return { ended, kill };
}

function write(box, events) {
  const writer = new ActivityWriter(box.machine, () => {});
  for (const it of events) writer.add(it, []);
  writer.close();
}

test("20 processes that write across several files lose, repeat and damage nothing, also for one who follows", async (t) => {
  const box = sandbox(t);
  const [reader, followed] = [new ActivityReader(box.machine), []];
  const { ended } = await startWriters(box, 400, 200);

  await eventually(() => followed.push(...reader.read().events) >= 8000);
  await ended;

  const { events, skipped } = readLog(box);
  // A follower may get the last line of one file after the first of the next.
  for (const some of [events, followed.sort((a, b) => a.ms - b.ms)])
    for (const at of upTo(20)) {
      const numbers = some.flatMap(({ harness, ms }) => (harness === `w${at}` ? ms : []));
      assert.deepEqual(numbers, upTo(400));
    }
  assert.deepEqual([skipped, filesIn(box).length > 3], [0, true]);
  assert.equal(lastUses(box.machine, box.project).size, 21);
  assert.equal(filesIn(box, "~/.autorouter/usage").length, 21);
});

test("the log stays within its cap under 20 writers, and after they are all killed", async (t) => {
  const box = sandbox(t);
  mkdirSync(box.path(LOG), { recursive: true });
  const { kill } = await startWriters(box, 1e9, 1000);
  let mostBytes = 0;

  await eventually(() => {
    mostBytes = Math.max(mostBytes, logBytes(box));
    return Number.parseInt(logFilesIn(box.path(LOG)).at(-1), 10) > 30;
  });
  await kill();
  write(box, [event(box)]);

  assert.ok(Math.max(mostBytes, logBytes(box)) <= MAX_LOG_BYTES, `${mostBytes} bytes`);
  assert.ok(logBytes(box) > MAX_LOG_BYTES / 2);
  const { events, skipped } = readLog(box);
  assert.equal(events.at(-1).id, READ);
  assert.ok(skipped <= 20, "a kill cuts one line at most");
});

test("calls go on while the disk is full, and their events are written whole once it has room", async (t) => {
  const { box } = await routed(t, [tool("read")]);
  const FULL_WHILE = box.write("~/full", "");
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(fixture("faulty-disk.cjs"))}`, FAULT: "log 300", FULL_WHILE };
  const host = await connect(box, { env });
  for (const _ of upTo(5)) assert.match((await host.call(READ)).text, /ran read/);
  await eventually(() => logBytes(box) === 300);

  rmSync(FULL_WHILE);
  await box.json(["search", "read"]);
  assert.equal(await host.close(), 0);

  assert.deepEqual(outcomes(box), [...Array(5).fill(`${READ} ok`), "search ok"]);
  assert.deepEqual([readLog(box).skipped, host.stderr()], [1, ""]);
});

test("a write that a file size limit cuts short fails no command, and does not damage the next event", async (t) => {
  const { box } = await routed(t, [tool("read")]);
  box.write(FIRST_FILE, "\n".repeat(64 * 512 - 40));
  underLimit(box, "-f 64");

  for (const _ of upTo(2)) assert.equal((await box.launch(["call", READ])).code, 0);
  assert.equal(logBytes(box), 64 * 512);
  await box.json(["search", "read"]);

  assert.deepEqual([outcomes(box), readLog(box).skipped], [["search ok"], 1]);
});

test("only the newest events wait for a disk that takes none", (t) => {
  const box = sandbox(t);
  write(
    box,
    upTo(MAX_WAITING + 10).map((ms) => event(box, { ms })),
  );
  const { events } = readLog(box);
  assert.deepEqual([events.length, events[0].ms], [MAX_WAITING, 10]);
});

test("a file in place of the log's folder fails no call, and activity names it", async (t) => {
  const { box } = await routed(t, [tool("read")]);
  const path = box.write(LOG, "mine");

  const call = await box.run(["call", READ]);
  const { code, stderr } = await box.run(["activity"]);

  assert.deepEqual([call.code, call.stderr, code, readFileSync(path, "utf8")], [0, "", 1, "mine"]);
  assert.match(stderr, /activity: cannot be read .*\n {2}Mend it, or delete it/);
});

test("a link, a pipe or a folder with a log file's name is neither written nor read", (t) => {
  const box = sandbox(t);
  const target = box.write("~/mine", "mine");
  const makers = [(path) => symlinkSync(target, path), (path) => execFileSync("mkfifo", [path]), mkdirSync];
  mkdirSync(box.path(LOG), { recursive: true });
  for (const [at, make] of makers.entries()) {
    make(box.path(`${LOG}/0000${at + 1}0.jsonl`));
    write(box, [event(box)]);
  }
  assert.deepEqual([outcomes(box).length, readFileSync(target, "utf8")], [3, "mine"]);
});

test("a log that others could read is closed to them, and other files in its folder are left", (t) => {
  const box = sandbox(t);
  const [file, other] = [box.write(FIRST_FILE, ""), box.write(`${LOG}/notes.txt`, "mine")];
  chmodSync(file, 0o644);
  chmodSync(box.path(LOG), 0o755);
  write(box, [event(box)]);
  assert.deepEqual([statSync(file).mode & 0o777, statSync(box.path(LOG)).mode & 0o777], [0o600, 0o700]);

  appendFileSync(file, Buffer.alloc(MAX_LOG_BYTES));
  write(box, [event(box)]);
  assert.deepEqual(filesIn(box), [box.path(`${LOG}/000002.jsonl`), other]);
});

test("the longest names make a line that fits one write, and a cut never leaves a part of a secret", (t) => {
  const box = sandbox(t);
  const long = "\u202e".repeat(FILE_BYTES);
  const writer = new ActivityWriter(box.machine, () => {});
  writer.add(event(box, { harness: long, project: long, id: long, server: long, account: long, best: long }), []);
  writer.add(event(box, { id: `${"x".repeat(120)}SECRET-0123456789${"x".repeat(200)}` }), ["SECRET-0123456789"]);
  writer.close();
  const text = readFileSync(box.path(FIRST_FILE), "utf8");
  assert.ok(text.length < 16 * 1024 && !/SEC|\u202e/.test(text));
  assert.equal(outcomes(box).length, 2);
});

test("an unfinished last line counts as damaged once nobody is writing it", (t) => {
  const box = sandbox(t);
  const path = box.write(FIRST_FILE, linesOf([event(box)]).slice(0, 50));
  const skippedAt = (offsetMs) => {
    utimesSync(path, new Date(), new Date(Date.now() + offsetMs));
    return readLog(box).skipped;
  };
  assert.deepEqual([skippedAt(3_600_000), skippedAt(-2000)], [0, 1]);
});

test("a log that an editor saved with a byte order mark, CRLF and no last line break is read", (t) => {
  const box = sandbox(t);
  const events = upTo(3).map((ms) => event(box, { ms }));
  box.write(FIRST_FILE, `\ufeff${linesOf(events).trimEnd().replaceAll("\n", "\r\n")}`);
  assert.deepEqual(readLog(box), { events, skipped: 0 });
});
