import { setTimeout as sleep } from "node:timers/promises";
import { family, readProcessTable } from "../../engine/processes/process-table.ts";
import type { Finding } from "../finding.ts";
import { ECHO_SERVER, throughRouter } from "../speed/call-speed.ts";
import { elapsedMs } from "../speed/measurement.ts";
import { type Rig, UNRULY } from "./rig.ts";

const GIVE_UP_MS = 10_000;
const MODES =
  "ok hang-init slow-init exit-init hang-list junk junk-glued split stderr-flood cursor-loop cursor-fresh paged bad-tools odd-schemas many stubborn";
const TOOLS = ["hang", "counter", "progress", "elicit", "rpc_error", "twice", "grow"];
const WATCH_EACH_MS = 700;

export async function crash(rig: Rig): Promise<Finding[]> {
  const call = throughRouter(await rig.router({ unruly: [UNRULY, "stubborn"] }), "unruly");
  await call("counter");
  const value = await elapsedMs(async () => {
    const text = await call("crash");
    if (!text.includes("exited with code 3")) throw new Error(text);
  });
  return [{ name: "A crash fails its call, though a grandchild holds the pipe", value, unit: "ms", atMost: 1000 }];
}

/**
 * Calls a healthy server continuously while a misbehaving one runs in each of its modes, and reports the slowest call.
 */
export async function neighbour(rig: Rig): Promise<Finding[]> {
  const modes = MODES.split(" ");
  const unruly = Object.fromEntries(modes.map((mode) => [mode, [UNRULY, mode]]));
  const router = await rig.router({ good: [rig.home.write("echo.cjs", ECHO_SERVER)], ...unruly });
  const good = (): Promise<string> => throughRouter(router, "good")("echo", { text: "good" });
  await good();
  let worst = { value: 0, detail: "" };
  for (const mode of modes) {
    const call = throughRouter(router, mode);
    void Promise.allSettled([...TOOLS.map((tool) => call(tool)), sleep(WATCH_EACH_MS / 2).then(() => call("crash"))]);
    for (const end = performance.now() + WATCH_EACH_MS; performance.now() < end; await sleep(2)) {
      const value = await elapsedMs(async () => {
        if ((await good()) !== "good") throw new Error(`The good server failed beside mode ${mode}.`);
      });
      if (value > worst.value) worst = { value, detail: `beside mode ${mode}` };
    }
  }
  return [{ name: "Slowest call to a good server beside the unruly one", unit: "ms", atMost: 100, ...worst }];
}

export async function orphans(rig: Rig): Promise<Finding[]> {
  const processes = async (): Promise<Parameters<typeof family>[0]> => (await readProcessTable(process.platform)) ?? [];
  const findings: Finding[] = [];
  for (const ending of ["end of input", "SIGINT", "SIGTERM", "SIGKILL"] as const) {
    const router = await rig.router({ unruly: [UNRULY, "stubborn", "--ttl", "30"] });
    await throughRouter(router, "unruly")("sleep", { ms: 300 });
    const pids = new Set(family(await processes(), router.pid, new Set()).map(({ pid }) => pid));
    const startedAt = performance.now();
    if (ending === "end of input") void router.close();
    else process.kill(router.pid, ending);
    while ((await processes()).some(({ pid }) => pids.has(pid)) && performance.now() < startedAt + GIVE_UP_MS)
      await sleep(20);
    const value = performance.now() - startedAt;
    findings.push({
      name: `Last process gone after ${ending}`,
      value,
      unit: "ms",
      atMost: 3000,
      detail: `of ${pids.size}`,
    });
  }
  return findings;
}
