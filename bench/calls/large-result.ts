import { setTimeout as sleep } from "node:timers/promises";
import { type Finding, ratio } from "../finding.ts";
import { type Call, directly, throughRouter } from "../speed/call-speed.ts";
import { elapsedMs, sideBySide } from "../speed/measurement.ts";
import type { StdioClient } from "../stdio-client.ts";
import { type Rig, UNRULY } from "./rig.ts";

const RUNS = 5;
const PING_EVERY_MS = 10;

function big(call: Call, expected: RegExp, premade: boolean): Promise<number> {
  return elapsedMs(async () => {
    const text = await call("big", { mb: 50, shape: "rows", premade });
    if (!expected.test(text.slice(0, 200))) throw new Error(`Not the rows: ${text.slice(0, 200)}`);
  });
}

/** Pings the router until `work` is done, and appends each ping's time to `pingsMs`. */
async function whilePinging(router: StdioClient, pingsMs: number[], work: Promise<number>): Promise<number> {
  const done = work.then(() => true);
  do pingsMs.push(await elapsedMs(() => router.request("ping")));
  while (!(await Promise.race([done, sleep(PING_EVERY_MS, false)])));
  return work;
}

/**
 * Times a 50 MB result through the router and through a bare relay, from the request until the client has parsed the
 * answer.
 */
export async function largeResult(rig: Rig): Promise<Finding[]> {
  const server = [UNRULY, "--ttl", "600"];
  const router = await rig.router({ unruly: server });
  const [routed, relayed] = [throughRouter(router, "unruly"), directly(await rig.relay(server))];
  const pingsMs: number[] = [];
  const card = (premade: boolean): Promise<number> =>
    whilePinging(router, pingsMs, big(routed, /Large result.* \d{6} rows/, premade));
  const passedOn = (premade: boolean): Promise<number> => big(relayed, /^\[\{"id":"cus_0"/, premade);

  await routed("counter");
  const first = [await card(false), await passedOn(false)] as const;
  const made = await sideBySide(
    RUNS,
    () => card(false),
    () => passedOn(false),
  );
  const premade = await sideBySide(
    RUNS,
    () => card(true),
    () => passedOn(true),
  );
  return [
    ratio("50 MB of rows to a card, against a bare relay", made, 2.5),
    ratio("The same as a session's first spill", first, 2.5),
    ratio("The same when the server has its answer ready", premade, 2.5),
    {
      name: "Slowest ping meanwhile",
      value: Math.max(...pingsMs),
      unit: "ms",
      atMost: 100,
      detail: `of ${pingsMs.length}`,
    },
  ];
}
