import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import { MIB } from "../../engine/base/files/read.ts";
import { lastUses } from "../../engine/runtime/usage.ts";
import { logBytes, outcomes, readLog } from "../support/activity.ts";
import { connect } from "../support/mcp-host.ts";
import { offering } from "../support/offering.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { eventually } from "../support/servers.ts";
import "./support/isolation.ts";

test("20 routers go on calling on a full disk, and their events are all there once it has room", async (t) => {
  const box = builtSandbox(t);
  const filler = box.write("~/.autorouter/filler", "");
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=1m", "tmpfs", dirname(filler)]);
  box.defer(() => execFileSync("umount", [dirname(filler)]));
  box.config({ servers: { a: offering(box, ["read"], { summarises: true }).entry } });
  await box.json(["search", "read"]);
  assert.throws(() => appendFileSync(filler, Buffer.alloc(MIB)), { code: "ENOSPC" });
  const hosts = await Promise.all(Array.from({ length: 20 }, () => connect(box)));

  const callOften = async (host) => {
    for (let count = 0; count < 50; count++) assert.match((await host.call("mcp:a/read")).text, /ran read/);
  };
  await Promise.all(hosts.map(callOften));
  // The log's last page has filled in the middle of a line.
  await eventually(() => logBytes(box) % 4096 === 0);
  assert.ok((await box.json(["activity"])).events.length < 1001);
  rmSync(filler);

  await eventually(() => outcomes(box).length >= 1001 && lastUses(box.machine, box.project).has("a"));
  for (const host of hosts) assert.deepEqual([await host.close(), host.stderr()], [0, ""]);
  assert.deepEqual(outcomes(box), ["search ok", ...Array(1000).fill("mcp:a/read ok")]);
  assert.ok(readLog(box).skipped <= 1);
});
