import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { connect } from "../support/mcp-host.ts";
import { eventually, isAlive, programmed } from "../support/servers.ts";
import { allEnded, powerShellOf, QUIET, windowsBox } from "./support/box.ts";

/** `browse` starts a process that Node's own job does not end with its parent, as with a server in any other language. */
const BROWSER = `
server.tools.echo = () => "echoed";
server.tools.browse = () => {
  const options = { detached: true, stdio: "ignore", cwd: "C:/" };
  const child = require("child_process").spawn(process.execPath, ["-e", "setTimeout(() => {}, 120000)"], options);
  child.unref();
  return child.pid;
};`;
const STUBBORN = `${BROWSER} process.chdir("C:/"); process.exit = () => {}; setTimeout(() => {}, 120000);`;

/** A router with one server behind a batch file, as `npx` is, so that the server is not the router's own child. */
async function routed(t, script, config = {}) {
  const box = windowsBox(t);
  const [server, powerShell] = [programmed(box, script), powerShellOf(box)];
  box.batch(join(box.bin, "web.cmd"), server.entry);
  box.config({ ...QUIET, servers: { web: { command: "web" } }, ...config });
  const host = await connect(box);
  const call = async (tool) => (await host.call(`mcp:web/${tool}`, {})).text.split("\n").at(-1);
  return { box, host, powerShell, call, pid: () => server.got("start").at(-1).pid };
}

for (const [ending, end] of [
  ["killed", (host) => host.child.kill("SIGKILL")],
  ["closed", (host) => host.close()],
]) {
  test(`no server outlives a ${ending} router, nor what it started, and no other process ends`, async (t) => {
    const { box, host, call, pid } = await routed(t, STUBBORN);
    const browser = Number(await call("browse"));
    const bystander = spawn(process.execPath, ["-e", "setTimeout(() => {}, 120000)"]);
    box.killAtEnd(bystander);
    assert.ok([pid(), browser].every(isAlive));
    await end(host);
    await allEnded([pid(), browser]);
    assert.ok(isAlive(bystander.pid));
  });
}

test("a server that is idle is kept for its browser, which ends with the router although the server ends first", async (t) => {
  const { host, powerShell, call, pid } = await routed(t, BROWSER, { idleTimeoutSec: 1 });
  const browser = Number(await call("browse"));
  const before = powerShell.runs();
  await eventually(() => powerShell.runs() >= before + 3);
  assert.ok(isAlive(pid()));
  host.child.kill("SIGKILL");
  await allEnded([pid(), browser]);
});

test("so does a browser that was started after the last survey", async (t) => {
  const { host, powerShell, call, pid } = await routed(t, BROWSER);
  await call("echo");
  await eventually(() => powerShell.pids().length > 0);
  await allEnded(powerShell.pids());
  // By its answer, the router has read what PowerShell printed. Its next survey is a minute away.
  await call("echo");
  const browser = Number(await call("browse"));
  host.child.kill("SIGKILL");
  await allEnded([pid(), browser]);
});

test("a start and a call do not wait for PowerShell", async (t) => {
  const box = windowsBox(t);
  const powerShell = powerShellOf(box);
  powerShell.set("hold", true);
  // A start that waited for it would run into this limit.
  box.config({ ...QUIET, servers: { web: programmed(box, BROWSER, { startupTimeoutSec: 25 }).entry } });
  const host = await connect(box);
  assert.match((await host.call("mcp:web/echo", {})).text, /echoed/);
  await eventually(() => powerShell.runs() > 0);
  assert.match((await host.call("mcp:web/echo", {})).text, /echoed/);
});

test("a server stops when idle although PowerShell failed at first, and the next call starts it", async (t) => {
  const { powerShell, call, pid } = await routed(t, BROWSER, { idleTimeoutSec: 1 });
  powerShell.set("fail", true);
  await call("echo");
  const first = pid();
  await eventually(() => powerShell.runs() >= 2);
  assert.ok(isAlive(first));
  powerShell.set("fail", false);
  await allEnded([first]);
  assert.equal(await call("echo"), "echoed");
  assert.notEqual(pid(), first);
});

test("a server that was to be shared is private to each session, and the commands say so", async (t) => {
  const box = windowsBox(t);
  const server = programmed(box, "server.tools.pid = () => process.pid;");
  box.config({ ...QUIET, servers: { db: server.entry } });
  assert.match((await box.run(["share", "db"])).stdout, /db is private.*Windows/);
  const hosts = [await connect(box), await connect(box)];
  const pids = [];
  for (const host of hosts) pids.push(Number((await host.call("mcp:db/pid", {})).text.split("\n").at(-1)));
  assert.equal(new Set(pids).size, 2);

  const { servers, sessions } = await eventually(async () => {
    const status = await box.json(["status"]);
    return pids.every((pid) => status.servers[0].processes.some((it) => it.pid === pid)) && status;
  });
  assert.equal(sessions.length, 2);
  assert.match(servers[0].whyPrivate, /Windows/);
  assert.doesNotMatch((await box.run(["doctor"])).stdout, /Shared between|autorouter share/);
});
