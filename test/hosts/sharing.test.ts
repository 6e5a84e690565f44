// Sharing between real harnesses, and across the borders that only the system can draw.
import "./support/isolation.ts";
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { chmodSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { stringify } from "smol-toml";
import { deferred } from "../../engine/base/deferred.ts";
import { QUIET, repository } from "../accounts/support.ts";
import { FILES } from "../adopt/support.ts";
import { routerProcess, SCRIPT, shared, sharingBox } from "../sharing/support.ts";
import { ENTRY } from "../support/sandbox.ts";
import { eventually, isAlive, programmed } from "../support/servers.ts";
import { harness } from "./support/harness.ts";
import { call } from "./support/pi.ts";
import { succeeds, WAITS_FOR_SERVERS } from "./support/round-trip.ts";

test("Claude Code and Codex, in two projects, use one process of an adopted server, which ends after both", async (t) => {
  const box = sharingBox(t);
  const server = programmed(box, `${SCRIPT} server.tools.count = () => "count=" + ++count + "=";`, {
    env: { TOKEN: "one" },
  });
  const [claude, codex] = [harness(box, "claude"), harness(box, "codex")];
  box.config({ ...QUIET, activation: "off" });
  box.write(FILES.claude, { mcpServers: { s: server.entry } });
  box.write(FILES.codex, stringify({ mcp_servers: { s: server.entry } }));
  for (const target of ["claude", "codex"]) await succeeds(box.launch(["adopt", "--target", target, "--yes"]));
  await succeeds(box.launch(["share", "s", "user"]));
  const startsBefore = server.got("start").length;

  const [claudeHasCalled, codexHasCalled] = [deferred(), deferred()];
  const options = { allow: ["autorouter"], env: WAITS_FOR_SERVERS };
  let status;
  const ofClaude = claude.session({
    ...options,
    script: [
      call("s/count", {}),
      async () => {
        claudeHasCalled.resolve();
        await codexHasCalled.promise;
        status = await eventually(async () => {
          const report = JSON.parse((await box.launch(["status", "--json"])).stdout);
          return report.sessions.length === 2 && report;
        });
        return call("s/count", {});
      },
    ],
  });
  const ofCodex = codex.session({
    ...options,
    cwd: repository(box, "elsewhere"),
    script: [
      () => claudeHasCalled.promise.then(() => call("s/count", {})),
      async () => {
        codexHasCalled.resolve();
        // Claude Code started the server, and has gone by the time of this call.
        await ofClaude;
        return call("s/count", {});
      },
    ],
  });

  const counts = (await Promise.all([ofClaude, ofCodex])).map(({ results }) =>
    results.map((it) => /count=(\d)=/.exec(it)?.[1]),
  );
  assert.deepEqual(counts, [
    ["1", "3"],
    ["2", "4"],
  ]);
  assert.deepEqual(status.sessions.map(({ harness: name }) => name).sort(), ["claude", "codex"]);
  const starts = server.got("start").slice(startsBefore);
  assert.equal(starts.length, 1);
  const [holder] = await box.holders();
  await eventually(() => !isAlive(starts[0].pid) && !isAlive(holder.pid), 60_000);
});

test("a minute after kill -9 of every session, nothing of a shared server is left", async (t) => {
  const box = sharingBox(t);
  shared(
    box,
    {},
    'require("child_process").spawn(process.execPath, ["-e", "process.on(`SIGTERM`, () => {}); setInterval(() => {}, 1e3)", "' +
      box.dir +
      '"], { stdio: "ignore" });',
  );
  const hosts = [await routerProcess(box), await routerProcess(box)];
  for (const host of hosts) await host.who();
  const left = () =>
    spawnSync("ps", ["-eo", "args"], { encoding: "utf8" })
      .stdout.split("\n")
      .filter((line) => line.includes(box.dir) || /holder-process|autorouter-watchdog/.test(line));
  assert.ok(left().length >= 4);
  for (const { child } of hosts) child.kill("SIGKILL");
  await eventually(() => left().length === 0, 60_000);
  assert.deepEqual(readdirSync(box.path("~/.autorouter/run")), []);
});

const canChangeUser = () => spawnSync("true", { uid: 65534, gid: 65534 }).status === 0;

test("another user cannot connect, even if the home folder is open to all", {
  skip: !canChangeUser() && "needs root",
}, async (t) => {
  const box = sharingBox(t);
  shared(box);
  await (await routerProcess(box)).who();
  const [{ socketPath }] = await box.holders();
  for (const path of [box.dir, box.home, box.path("~/.autorouter")]) chmodSync(path, 0o755);
  const script = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])";
  const connectAs = (user) =>
    spawnSync("/usr/bin/python3", ["-c", script, socketPath], { ...user, cwd: "/", env: {}, encoding: "utf8" });
  assert.equal(connectAs({}).status, 0);
  assert.match(connectAs({ uid: 65534, gid: 65534 }).stderr, /Permission denied/);
});

/** Runs a program under a seccomp filter that refuses `socket`, as the sandboxes of agents do. */
const WITHOUT_SOCKETS = `
import ctypes, os, platform, struct, sys
number = {"x86_64": 41, "aarch64": 198}[platform.machine()]
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (0x06, 0, 0, 0x50001), (0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])`;

const routerUnder = (box, program, args) =>
  routerProcess(box, {
    child: spawn(program, [...args, process.execPath, ENTRY, "serve"], { cwd: box.project, env: box.env }),
  });

test("a sandbox without sockets gives a private server, and status says why", async (t) => {
  const box = sharingBox(t);
  shared(box);
  const outside = await (await routerProcess(box)).who();
  const host = await routerUnder(box, "/usr/bin/python3", ["-c", WITHOUT_SOCKETS]);
  const inside = await host.who();
  assert.notEqual(inside.pid, outside.pid);
  assert.equal(inside.holder, host.child.pid);
  await eventually(async () =>
    /sockets cannot be used here/.test((await box.launch(["status"])).stdout.replace(/\s+/g, " ")),
  );
});

test("a session without a network never gets a server that has one", async (t) => {
  const box = sharingBox(t);
  shared(box);
  const outside = await (await routerProcess(box)).who();
  const inside = await (await routerUnder(box, "/usr/bin/unshare", ["--net"])).who();
  assert.notEqual(inside.pid, outside.pid);
  assert.equal((await box.holders()).length, 2);
});
