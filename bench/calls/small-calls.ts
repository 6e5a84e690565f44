import { type Finding, median, ratio } from "../finding.ts";
import { type Call, directly, ECHO_SERVER, echoMs, throughRouter } from "../speed/call-speed.ts";
import { residentMib, sideBySide } from "../speed/measurement.ts";
import { EVERYTHING, type Rig, UNRULY } from "./rig.ts";

const RUNS = 81;
/** The most that a call through the router may take, as a multiple of a direct call. */
const MAX_OVERHEAD = 4;

export async function overhead(rig: Rig): Promise<Finding[]> {
  const echo = [rig.home.write("echo.cjs", ECHO_SERVER)];
  const ways = [
    directly(await rig.direct(echo)),
    throughRouter(await rig.router({ echo }), "echo"),
    directly(await rig.relay(echo)),
    throughRouter(await rig.rewriter(echo), "echo"),
  ].map((call) => ({ call, samples: [] as number[] }));
  // The four ways take turns, because a call's time depends most on which cores the system gives the processes.
  for (let run = 0; run < RUNS; run++) for (const { call, samples } of ways) samples.push(await echoMs(call));
  const [direct = 0, routed = 0, relayed = 0, rewritten = 0] = ways.map(({ samples }) => median(samples));
  return [
    ratio("Small call, against a direct one", [routed, direct], MAX_OVERHEAD),
    ratio("The same through a bare relay", [relayed, direct]),
    ratio("The same through one that only parses and relabels", [rewritten, direct]),
  ];
}

/** Has server-everything's `echo` take and give what ours does. */
export function echoing(call: Call): Call {
  return async (tool, args) => (await call(tool, { message: args?.text })).replace("Echo: ", "");
}

export async function realOverhead(rig: Rig): Promise<Finding[]> {
  const direct = echoing(directly(await rig.direct([EVERYTHING])));
  const routed = echoing(throughRouter(await rig.router({ everything: [EVERYTHING] }), "everything"));
  return [
    ratio(
      "Small call to server-everything, against a direct one",
      await sideBySide(
        RUNS,
        () => echoMs(routed),
        () => echoMs(direct),
      ),
      MAX_OVERHEAD,
    ),
  ];
}

/** The calls sleep for different times, so their answers come in another order. */
export async function concurrency(rig: Rig): Promise<Finding[]> {
  const call = throughRouter(await rig.router({ unruly: [UNRULY] }), "unruly");
  const delays = Array.from({ length: 200 }, (_, at) => (at * 77) % 200);
  const answers = await Promise.all(delays.map((ms) => call("sleep", { ms })));
  const value = delays.filter((ms, at) => answers[at] !== `slept ${ms}`).length;
  return [{ name: "Mismatched answers among 200 concurrent calls", value, unit: "", atMost: 0 }];
}

/** Looks for a leak. V8 enlarges its heap during the first 30,000 calls of a burst, so those are not counted. */
export async function memory(rig: Rig): Promise<Finding[]> {
  const router = await rig.router({ echo: [rig.home.write("echo.cjs", ECHO_SERVER)] });
  await echoMs(throughRouter(router, "echo"), 40_000);
  const early = residentMib(router.pid);
  await echoMs(throughRouter(router, "echo"), 40_000);
  const late = residentMib(router.pid);
  const detail = `${late.toFixed(1)} MiB against ${early.toFixed(1)} MiB`;
  return [
    {
      name: "Memory growth from 40,000 calls to 80,000",
      value: (late / early - 1) * 100,
      unit: "%",
      atMost: 20,
      detail,
    },
  ];
}
