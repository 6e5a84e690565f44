import { setTimeout as sleep } from "node:timers/promises";
import { ENTRY, type Rig, withRigs } from "../calls/rig.ts";
import { type Finding, median, ratio } from "../finding.ts";
import { ECHO_SERVER, throughRouter } from "../speed/call-speed.ts";

const START_MS = 2000;
const THINK_MS = 3000;
const RUNS = 3;
const MAX_SHARE = 0.1;

const SLOW_SERVER = `Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${START_MS});\n${ECHO_SERVER}`;

async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const startedAtMs = performance.now();
  await work();
  return performance.now() - startedAtMs;
}

/** A new session searches, thinks and calls. */
async function sessionMs(rig: Rig, isPrestarting: boolean): Promise<{ search: number; call: number }> {
  const slow = { command: process.execPath, args: [rig.home.write("slow.cjs", SLOW_SERVER)] };
  rig.home.configure({ prestart: isPrestarting, servers: { slow } });
  const router = await rig.direct([ENTRY]);
  const find = { name: "find_capabilities", arguments: { query: "echo" } };
  const search = await timeMs(() => router.request("tools/call", find));
  await sleep(THINK_MS);
  const call = await timeMs(async () => {
    const text = await throughRouter(router, "slow")("echo", { text: "hello" });
    if (text !== "hello") throw new Error(`The call answered: ${text}`);
  });
  await router.close();
  return { search, call };
}

async function firstCall(rig: Rig): Promise<Finding[]> {
  // This lists the server, and is its earlier use in the project.
  await sessionMs(rig, true);
  const runs: Awaited<ReturnType<typeof sessionMs>>[][] = [];
  for (let run = 0; run < RUNS; run++) runs.push([await sessionMs(rig, true), await sessionMs(rig, false)]);
  const medians = (step: "search" | "call"): [number, number] => [
    median(runs.flatMap(([early]) => early?.[step] ?? [])),
    median(runs.flatMap(([, cold]) => cold?.[step] ?? [])),
  ];
  return [
    ratio("First call to a server that starts in 2 s, with prestart", medians("call"), MAX_SHARE),
    ratio("The search before it, with prestart", medians("search")),
  ];
}

export function prestart(): Promise<Finding[]> {
  return withRigs(firstCall);
}
