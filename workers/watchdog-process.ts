// The watchdog on Windows. Each line of its input tells it of a server's tree. It ends what is left of a tree once that
// is over, and of all trees once its input closes, which happens even if the router is killed.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessItFails } from "../engine/base/errors.ts";
import { endMembers, type Tenure } from "../engine/processes/tenures.ts";
import type { TreeNotice } from "../engine/processes/watchdog.ts";

/** A server has this long, and the time that PowerShell takes to start, to end by itself. */
const GRACE_MS = 200;

const watched = new Map<string, readonly Tenure[]>();
const due: Tenure[] = [];
let work = Promise.resolve();

/** Trees that are over at about the same time share one run of PowerShell. */
function end(key: string): void {
  // A root that the router did not see exit has ended with the router, and its id is free from now on.
  due.push(...(watched.get(key) ?? []).map((tenure) => ({ untilMs: Date.now(), ...tenure })));
  watched.delete(key);
  work = work.then(async () => {
    if (due.length > 0) await sleep(GRACE_MS).then(() => endMembers(due.splice(0)));
  });
}

createInterface({ input: process.stdin })
  .on("line", (line) => {
    // The router may have been killed in the middle of a line.
    const notice = unlessItFails((): TreeNotice => JSON.parse(line));
    if (notice) watched.set(notice.key, notice.tenures);
    if (notice?.isOver) end(notice.key);
  })
  .on("close", () => {
    for (const key of watched.keys()) end(key);
  });
