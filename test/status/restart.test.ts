import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { test } from "node:test";
import { manualClock } from "../support/clock.ts";
import { connect, hitIds } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, isAlive } from "../support/servers.ts";
import { broken, counter, folder, states } from "./world.ts";

test("restart stops a server in idle sessions of any project and environment, and no other server", async (t) => {
  const box = sandbox(t);
  const [notes, db, namesake] = [counter(box, { env: { REGION: `\${REGION:-none}` } }), counter(box), counter(box)];
  const client = folder(box, "client");
  box.config({
    servers: { notes: notes.entry, db: db.entry },
    projects: { [client]: { servers: { notes: namesake.entry } } },
  });
  const hosts = [await connect(box, { env: { REGION: "eu" } }), await connect(box, { cwd: folder(box, "other") })];
  const ofClient = await connect(box, { cwd: client });
  for (const host of [...hosts, ofClient]) await host.call("mcp:notes/count");
  await hosts[0].call("mcp:db/count");

  assert.deepEqual(await box.json(["restart", "notes"]), { name: "notes", sessions: 2, shared: 0 });
  await eventually(() => !notes.pids().some(isAlive));
  for (const host of hosts) {
    assert.match(
      (await host.call("mcp:notes/count")).text,
      /count 1.*"autorouter restart".*is gone|"autorouter restart".*is gone.*count 1/s,
    );
    assert.match((await host.call("mcp:notes/count")).text, /^\[notes\/count\]\s+count 2$/);
  }
  assert.match((await hosts[0].call("mcp:db/count")).text, /count 2/);
  assert.match((await ofClient.call("mcp:notes/count")).text, /count 2/);
});

test("the very next call gets a new process, while one under way finishes on the old", async (t) => {
  const box = sandbox(t);
  const notes = counter(box);
  box.config({ servers: { notes: notes.entry } });
  const host = await connect(box);
  await host.call("mcp:notes/count");
  const waiting = host.call("mcp:notes/wait", { file: box.path("~/go") });
  await eventually(() => notes.got("tools/call").length === 2);
  for (let round = 0; round < 3; round++) {
    await box.json(["restart", "notes"]);
    assert.match((await host.call("mcp:notes/count")).text, /count 1/);
  }
  box.write("~/go", "");
  assert.match((await waiting).text, /waited/);
  await eventually(() => notes.pids().filter(isAlive).length === 1);
});

test("a remembered failure is forgotten, also under a session's own key", async (t) => {
  const box = sandbox(t);
  const db = broken(box, { env: { REGION: `\${REGION:-none}` } });
  box.config({ servers: { db: db.entry } });
  const host = await connect(box, { env: { REGION: "eu" } });
  await Promise.all([host.find("count"), box.run(["list"])]);
  db.mend();
  assert.match(await host.find("count"), /Not searched: db \(failed\)/);
  assert.deepEqual(await states(box), { db: "failed" });
  await box.json(["restart", "db"]);
  assert.deepEqual(await states(box), { db: "stopped" });
  assert.ok(hitIds(await host.find("count")).includes("mcp:db/count"));
});

test("a request is carried out once even if it is dated ahead, and a lost or damaged file of them costs nothing", async (t) => {
  const box = sandbox(t);
  box.config({ servers: { notes: counter(box).entry } });
  const host = await connect(box);
  await host.call("mcp:notes/count");
  const ahead = manualClock();
  await ahead.advance(3_600_000);
  await box.json(["restart", "notes"], { clock: { ...box.machine.clock, now: ahead.now } });
  let count = 0;
  for (const change of [
    () => {},
    () => box.write(".mcp.json", {}),
    () => box.write("~/.autorouter/restarts.json", "{"),
    () => rmSync(box.path("~/.autorouter/restarts.json")),
  ]) {
    change();
    assert.doesNotMatch(await host.find("count"), /restarts\.json/);
    assert.match((await host.call("mcp:notes/count")).text, new RegExp(`count ${++count}`));
  }
});

test("a server that cannot run is not restarted", async (t) => {
  const box = sandbox(t);
  box.config({ servers: { notes: { command: "notes" } } });
  assert.match((await box.run(["restart", "notes"])).stdout, /notes is not running/);
  await box.json(["disable", "notes"]);
  const { code, stderr } = await box.run(["restart", "notes"]);
  assert.equal(code, 1);
  assert.match(stderr, /disabled.*autorouter enable notes/s);
});
