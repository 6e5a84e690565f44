import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { thisProcess } from "../../engine/processes/process-identity.ts";
import { liveSessions } from "../../engine/status/session-records.ts";
import { manualClock } from "../support/clock.ts";
import { connect } from "../support/mcp-host.ts";
import { sandbox, underLimit } from "../support/sandbox.ts";
import { eventually, scripted } from "../support/servers.ts";
import { counter, states, statusOf, untilSessions } from "./world.ts";

const DIR = "~/.cache/autorouter/sessions";
const records = (box) =>
  existsSync(box.path(DIR)) ? readdirSync(box.path(DIR)).map((it) => join(box.path(DIR), it)) : [];
const read = (path) => JSON.parse(readFileSync(path, "utf8"));

test("a record is its owner's alone, holds no secret, and goes when the session ends or is signalled", async (t) => {
  const box = sandbox(t);
  const leaking = `console.error("Error: bad token " + process.env.API_TOKEN); process.exit(1);`;
  box.config({ servers: { db: counter(box, { env: { API_TOKEN: "sk-very-secret-value" } }, leaking).entry } });
  for (const end of [(host) => host.child.stdin.end(), (host) => host.child.kill("SIGTERM")]) {
    const host = await connect(box);
    await host.call("mcp:db/count");
    const [path] = records(box);
    assert.equal(statSync(path).mode & 0o777, 0o600);
    assert.match(read(path).failures[0].message, /bad token \[redacted\]/);
    assert.doesNotMatch(readFileSync(path, "utf8"), /very-secret/);
    end(host);
    await once(host.child, "close");
    assert.deepEqual(records(box), []);
  }
});

test("a record left by kill -9 is never live, and is swept", async (t) => {
  const box = sandbox(t);
  box.config({ servers: { notes: counter(box).entry } });
  const host = await connect(box);
  await host.call("mcp:notes/count");
  const left = read(records(box)[0]);
  host.child.kill("SIGKILL");
  await once(host.child, "close");
  // The system has given its id to another process.
  box.write(`${DIR}/${process.pid}-reused.json`, { ...left, pid: process.pid, startedAtMs: 1000 });
  const { sessions, servers } = await box.json(["status"]);
  assert.deepEqual([sessions, servers[0].state], [[], "stopped"]);
  if (process.platform === "linux") assert.deepEqual(records(box), []);
});

test("a record from a container or another machine is not live, and goes once it is no longer written", async (t) => {
  const box = sandbox(t);
  await connect(box);
  await untilSessions(box, 1);
  const foreign = box.write(`${DIR}/1-foreign.json`, { ...read(records(box)[0]), place: "another" });
  const damaged = [box.write(`${DIR}/2-damaged.json`, "{"), box.write(`${DIR}/3-draft.json.abc.tmp`, "")];
  const notOurs = box.write(`${DIR}/notes.txt`, "");
  const { sessions, uncheckedSessions } = await box.json(["status"]);
  assert.deepEqual([sessions.length, uncheckedSessions, records(box).length], [1, 1, 5]);

  for (const path of records(box)) utimesSync(path, 1, 1);
  assert.equal((await box.json(["status"])).sessions.length, 1);
  assert.deepEqual([foreign, ...damaged, notOurs].filter(existsSync), [notOurs]);
});

test("without /proc, a later process with the same id is told apart by its age", {
  skip: !existsSync("/bin/ps"),
}, async (t) => {
  const box = sandbox(t);
  const machine = { ...box.machine, platform: "darwin" };
  const own = { ...thisProcess("darwin"), openedAtMs: 1, version: "1", project: "/", connections: [], failures: [] };
  box.write(`${DIR}/1-a.json`, { ...own, harness: "live" });
  box.write(`${DIR}/1-b.json`, { ...own, harness: "killed", startedAtMs: own.startedAtMs - 3_600_000 });
  assert.deepEqual(
    (await liveSessions(machine)).sessions.map(({ harness }) => harness),
    ["live"],
  );
});

test("a session works on a full disk, and with a cache that cannot be written", async (t) => {
  const script = {
    "tools/list": { tools: [{ name: "count", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: "counted" }] },
  };
  const unwritable = sandbox(t);
  unwritable.write("~/.cache/autorouter", "a file");
  for (const box of [underLimit(sandbox(t), "-f 0"), unwritable]) {
    box.config({ servers: { notes: scripted(box, script) }, pinTools: "off" });
    const host = await connect(box);
    assert.match((await host.call("mcp:notes/count")).text, /counted/);
    assert.equal(host.stderr(), "");
    assert.deepEqual((await box.json(["status"])).sessions, []);
    assert.equal(await host.close(), 0);
  }
});

test("a record comes back with the cache, but not after a purge", async (t) => {
  const box = sandbox(t);
  box.config({ servers: { notes: counter(box).entry }, autoAdopt: false, autoAdoptProject: false });
  const clock = manualClock();
  const host = await connect(box, { child: box.start(["serve"], { clock }) });
  await host.call("mcp:notes/count");
  rmSync(box.path("~/.cache"), { recursive: true });
  await box.json(["reindex"]);
  await clock.advance(5 * 60_000);
  assert.deepEqual(await states(box), { notes: "running" });

  await box.json(["disable", "notes"]);
  await box.json(["uninstall", "--purge", "--yes"]);
  await clock.advance(20 * 60_000);
  await host.close();
  assert.deepEqual(["~/.cache/autorouter", "~/.autorouter"].map(box.path).filter(existsSync), []);
});

test("a process that several sessions share counts once, and a private copy says why", async (t) => {
  const box = sandbox(t);
  const notes = counter(box);
  box.config({ servers: { notes: notes.entry } });
  await (await connect(box)).call("mcp:notes/count");
  const [path] = await eventually(() => records(box).length > 0 && records(box));
  const record = read(path);
  const withConnection = (more) => ({ ...record, connections: [{ ...record.connections[0], ...more }] });
  for (const file of [path, `${DIR}/1-second.json`]) box.write(file, withConnection({ isShared: true }));
  const { processes } = await statusOf(box, "notes");
  assert.deepEqual(
    processes.map(({ pid, shared }) => [pid, shared]),
    [[notes.pids()[0], true]],
  );
  box.write(path, withConnection({ whyPrivate: "its socket's path is too long" }));
  assert.match((await box.run(["status"])).stdout, /not shared: its socket's path is too long/);
});
