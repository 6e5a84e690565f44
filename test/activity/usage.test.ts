import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { lastUses, MAX_USE_FILES, saveUse, useOf } from "../../engine/runtime/usage.ts";
import { filesIn } from "../support/activity.ts";
import { manualClock } from "../support/clock.ts";
import { routed, tool } from "../support/listed.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";

const USAGE = "~/.autorouter/usage";
const DB = { name: "db", key: "one" };

test("a last use is that of a call which passed the gate, in that project alone", async (t) => {
  const { box } = await routed(t, [tool("read"), tool("drop")], { confirm: ["drop"] });
  const clock = manualClock();
  const host = await connectInProcess(box, { clock });
  await host.find("read");
  await host.call("mcp:srv/drop");
  await clock.advance(60_000);
  assert.equal(lastUses(box.machine, box.project).size, 0);

  await host.call("mcp:srv/read");
  assert.deepEqual([...lastUses(box.machine, box.project)], [["srv", clock.now()]]);
  await clock.advance(1000);
  await host.call("mcp:srv/read");
  await host.close();

  symlinkSync(box.project, box.path("~/link"));
  assert.deepEqual([...lastUses(box.machine, box.path("~/link"))], [["srv", clock.now()]]);
  assert.equal(lastUses(box.machine, box.home).size, 0);
});

test("a name has the latest use of its launches, and a late writer undoes neither a use nor a start time", (t) => {
  const { machine, project } = sandbox(t);
  saveUse(machine, project, DB, 3000, 900);
  saveUse(machine, project, { ...DB, key: "two" }, 2000);
  saveUse(machine, project, DB, 1000);

  assert.deepEqual([...lastUses(machine, project)], [["db", 3000]]);
  assert.deepEqual(useOf(machine, project, DB), { server: "db", calledAtMs: 3000, startMs: 900 });
  assert.equal(useOf(machine, project, { ...DB, key: "two" }).startMs, undefined);
});

test("a damaged file, or a time in the future, lasts only until the next call", (t) => {
  const box = sandbox(t);
  const { machine, project } = box;
  saveUse(machine, project, DB, Date.now() + 1e9);
  for (const text of ["", '{"server":"db"', "null", '{"server":"db","calledAtMs":1e99}']) {
    saveUse(machine, project, DB, 1000);
    assert.deepEqual([...lastUses(machine, project)], [["db", 1000]]);
    writeFileSync(filesIn(box, USAGE)[0], text);
    assert.equal(lastUses(machine, project).size, 0);
  }
});

test("only the newest files are kept", (t) => {
  const box = sandbox(t);
  mkdirSync(box.path(USAGE), { recursive: true });
  for (let at = 0; at < MAX_USE_FILES; at++) utimesSync(box.write(`${USAGE}/${at}.json`, ""), at + 1, at + 1);

  saveUse(box.machine, box.project, DB, 1000);

  const files = filesIn(box, USAGE);
  assert.deepEqual([files.length, files.includes(box.path(`${USAGE}/0.json`))], [MAX_USE_FILES, false]);
  assert.ok(lastUses(box.machine, box.project).has("db"));
});
