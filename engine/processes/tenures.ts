// Windows has no process groups, and gives an id out again soon after its process has ended. But each process keeps its
// parent's id and the time of its own start, and those two tell a server's descendants from all others.

import { unlessItFails } from "../base/errors.ts";
import { family, type ProcessRow, readProcessTable } from "./process-table.ts";

/** A time in which `pid` is known to have been the id of one of a server's processes. */
export interface Tenure {
  readonly pid: number;
  readonly fromMs: number;
  /** Absent while that process is known to run. */
  readonly untilMs?: number;
  /** Whether `fromMs` is the very start of that process, as a table gives it. */
  readonly isExact?: boolean;
}

/** A process that has the id now, and did not start at that time, shows that the tenure ended earlier. */
function lastMsOf({ pid, fromMs, untilMs = Infinity, isExact }: Tenure, table: readonly ProcessRow[]): number {
  const successor = isExact ? table.find((row) => row.pid === pid && row.startedAtMs !== fromMs) : undefined;
  return Math.min(untilMs, (successor?.startedAtMs ?? Infinity) - 1);
}

/** The live processes that these tenures stand for or started, and all that descend from those. */
export function membersOf(table: readonly ProcessRow[], tenures: readonly Tenure[]): ProcessRow[] {
  const named = tenures.flatMap((tenure) => {
    const [{ pid, fromMs }, lastMs] = [tenure, lastMsOf(tenure, table)];
    return table.filter(
      ({ startedAtMs = 0, ...row }) =>
        (row.pid === pid || row.parent === pid) && startedAtMs >= fromMs && startedAtMs <= lastMs,
    );
  });
  return [...new Set(named.flatMap(({ pid }) => family(table, pid, new Set())))];
}

export function tenureOf({ pid, startedAtMs = 0, listedAtMs = 0 }: ProcessRow): Tenure {
  return { pid, fromMs: startedAtMs, untilMs: Math.max(startedAtMs, listedAtMs), isExact: true };
}

/** Ends all that is left of some servers. A process may start another just before it is ended, so it looks again. */
export async function endMembers(tenures: readonly Tenure[], triesLeft = 3): Promise<void> {
  const table = await readProcessTable("win32");
  const found = membersOf(table ?? [], tenures).map((row) => {
    const wasAlive = unlessItFails(() => process.kill(row.pid, "SIGKILL"));
    return { ...tenureOf(row), ...(wasAlive && { untilMs: Date.now() }) };
  });
  if (triesLeft > 1 && (!table || found.length > 0)) await endMembers([...tenures, ...found], triesLeft - 1);
}
