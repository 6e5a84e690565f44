import assert from "node:assert/strict";
import { test } from "node:test";
import { saveUse, useOf } from "../../engine/runtime/usage.ts";
import { SLOW_START_MS } from "../../engine/session/prestart.ts";
import { folder, statusOf, untilSessions } from "../status/world.ts";
import { inSession, reindex } from "../support/runtime.ts";
import { eventually, isAlive } from "../support/servers.ts";
import { routerProcess, session, shared, sharingBox } from "./support.ts";

/** Two routers in different projects, on one process of `s`. */
async function twoSessions(t, script) {
  const box = sharingBox(t);
  const server = shared(box, {}, script);
  const elsewhere = folder(box, "other");
  const [here, there] = [await routerProcess(box), await routerProcess(box, { cwd: elsewhere })];
  const { pid, holder } = await here.who();
  assert.equal((await there.who()).pid, pid);
  return { box, server, here, there, elsewhere, pid, holder };
}

test("status and logs find a shared server from either project, and after its sessions have ended", async (t) => {
  const { box, here, there, elsewhere, pid, holder } = await twoSessions(t, 'console.error("listening");');
  for (const cwd of [box.project, elsewhere]) {
    const { state, processes } = await eventually(async () => {
      const server = await statusOf(box, "s", { cwd });
      return server.sessions.length === 2 && server;
    });
    assert.equal(state, "running");
    assert.ok([pid, holder].every((id) => processes.filter((it) => it.pid === id && it.shared).length === 1));
    await eventually(async () => (await box.json(["logs", "s"], { cwd })).lines.includes("listening"));
  }
  assert.match((await box.run(["status"])).stdout, /shared, used by 2 sessions/);

  await Promise.all([here.close(), there.close()]);
  await untilSessions(box, 0);
  assert.match((await box.run(["status"])).stdout, /● s +running.*\n +shared, ends soon if unused/);
});

test("restart gives all sessions one new process, and tells each that its state is gone", async (t) => {
  const { box, here, there, pid, holder } = await twoSessions(t);
  await eventually(async () => (await statusOf(box, "s")).sessions.length === 2);
  assert.deepEqual(await box.json(["restart", "s"]), { name: "s", sessions: 2, shared: 1 });
  for (const [at, host] of [here, there].entries()) {
    const { content } = await host.call("mcp:s/count");
    assert.equal(content.at(-1).text, String(at + 1));
    assert.match(JSON.stringify(content), /restarted/);
  }
  await eventually(() => !isAlive(pid) && !isAlive(holder));
});

test("disabling it in one project leaves it to the other, and in all stops it", async (t) => {
  const { box, here, there, pid, holder } = await twoSessions(t);
  await box.json(["disable", "s", "--project"]);
  assert.match((await here.call("mcp:s/who")).text, /autorouter enable s --project/);
  await eventually(async () => (await box.holders())[0].clients === 1);
  assert.equal((await there.who()).pid, pid);

  await box.json(["disable", "s"]);
  assert.ok((await there.call("mcp:s/who")).isError);
  await eventually(() => !isAlive(pid) && !isAlive(holder));
});

test("a search prestarts a shared server for all, and joining it does not count as a quick start", async (t) => {
  const box = sharingBox(t);
  shared(box);
  await reindex(box);
  const server = await inSession(box, ({ workspace }) => workspace.servers.get("s"));
  const slowAgain = () => saveUse(box.machine, box.project, server, 1, SLOW_START_MS);
  slowAgain();
  const first = await session(box);
  await first.find("mcp:s/who");
  const { pid: holder } = await eventually(() => first.connection());
  await first.close();

  slowAgain();
  const second = await session(box);
  assert.equal((await second.who()).holder, holder);
  const use = await eventually(() => {
    const saved = useOf(box.machine, box.project, server);
    return saved.calledAtMs > 1 && saved;
  });
  assert.equal(use.startMs, SLOW_START_MS);
});
