// The watchdog on Windows. Each line of its input tells it of a server's tree. It ends what is left of a tree once that
// is over, and of all trees once its input closes, which happens even if the router is killed.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessItFails } from "../engine/base/errors.ts";
import { endMembers, type Tenure } from "../engine/processes/tenures.ts";
import type { TreeNotice } from "../engine/processes/watchdog.ts";

/** A server has this long, and the time that PowerShell takes to start, to end by itself. */
const GRACE_MS = 200;
const CHECK_MS = 200;
/** After a longer gap between two checks, as when the machine has slept, an id may have had other owners in it. */
const MAX_GAP_MS = 2000;

/** A tenure, and whether its process has been there at every check. */
interface Followed {
  tenure: Tenure;
  isRunning: boolean;
}

const watched = new Map<string, readonly Followed[]>();
const due: Followed[] = [];
let work = Promise.resolve();

/** A server may start a browser long after the last survey, and end before the next. Its tenure has to cover that. */
function lengthenTenures(): void {
  for (const each of [...watched.values(), due].flat()) {
    if (!each.isRunning) continue;
    // One that has gone since the last check may have started another process just before.
    const lastMs = (each.tenure.untilMs ?? 0) + MAX_GAP_MS;
    each.isRunning = !!unlessItFails(() => process.kill(each.tenure.pid, 0));
    each.tenure = { ...each.tenure, untilMs: each.isRunning ? Date.now() : Math.min(lastMs, Date.now()) };
  }
}

function watch({ key, tenures }: TreeNotice): void {
  const known = watched.get(key) ?? [];
  const followed = (tenure: Tenure): Followed =>
    (tenure.isExact && known.find((it) => it.tenure.pid === tenure.pid && it.tenure.fromMs === tenure.fromMs)) || {
      tenure,
      // The router knows when a root ends.
      isRunning: tenure.isExact === true,
    };
  watched.set(key, tenures.map(followed));
  lengthenTenures();
}

/** Trees that are over at about the same time share one run of PowerShell. */
function end(key: string): void {
  // A root that the router did not see exit has ended with the router.
  for (const { tenure, isRunning } of watched.get(key) ?? [])
    due.push({ tenure: { untilMs: Date.now(), ...tenure }, isRunning });
  watched.delete(key);
  work = work.then(async () => {
    if (due.length === 0) return;
    await sleep(GRACE_MS);
    lengthenTenures();
    await endMembers(due.splice(0).map(({ tenure }) => tenure));
  });
}

setInterval(lengthenTenures, CHECK_MS).unref();
createInterface({ input: process.stdin })
  .on("line", (line) => {
    // The router may have been killed in the middle of a line.
    const notice = unlessItFails((): TreeNotice => JSON.parse(line));
    if (notice) watch(notice);
    if (notice?.isOver) end(notice.key);
  })
  .on("close", () => {
    for (const key of watched.keys()) end(key);
  });
