// Tells whether a process that left its id in a file is still running. The id alone does not: the system gives it out
// again, and it means another process in a container or on another machine.

import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { hasCode, unlessItFails } from "../base/errors.ts";

export interface ProcessIdentity {
  readonly pid: number;
  /** Equal for processes that know each other by the same ids. */
  readonly place: string;
  readonly startedAtMs: number;
  /** Its start in clock ticks since the boot, where the system tells. Unlike a time, that survives a change of the clock. */
  readonly startTicks?: string;
}

/** `ps` gives whole seconds. */
const START_SLACK_MS = 2000;
/** The place of `starttime` in /proc/PID/stat, counted from the state. */
const START_FIELD = 19;

function startTicksOf(pid: number | "self"): string | undefined {
  const stat = unlessItFails(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields?.[0] === "Z" ? undefined : fields?.[START_FIELD];
}

export function thisPlace(platform: NodeJS.Platform): string {
  const ofLinux = (): string =>
    `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${readlinkSync("/proc/self/ns/pid")}`;
  return (platform === "linux" && unlessItFails(ofLinux)) || hostname();
}

export function thisProcess(platform: NodeJS.Platform): ProcessIdentity {
  const isLinux = platform === "linux";
  // `performance` is another module to load, and is needed only where the start is compared by its time.
  const startedAtMs = Math.round(isLinux ? Date.now() - process.uptime() * 1000 : performance.timeOrigin);
  return {
    pid: process.pid,
    place: thisPlace(platform),
    startedAtMs,
    startTicks: isLinux ? startTicksOf("self") : undefined,
  };
}

/** Whether a process of this place is known to have ended, as far as that shows without running a program. */
export function hasEnded({ pid, startTicks }: ProcessIdentity): boolean {
  if (startTicks !== undefined) return startTicksOf(pid) !== startTicks;
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return !hasCode(error, "EPERM");
  }
}

/** By id, how long each of these processes has run. Undefined if the system will not say. */
async function agesMs(platform: NodeJS.Platform, pids: readonly number[]): Promise<Map<number, number> | undefined> {
  if (platform === "win32") {
    const { readProcessTable } = await import("./process-table.ts");
    const askedAtMs = Date.now();
    const table = await readProcessTable(platform);
    return table && new Map(table.map(({ pid, startedAtMs = 0 }) => [pid, askedAtMs - startedAtMs]));
  }
  const { execFile } = await import("node:child_process");
  const output = await new Promise<string>((resolve) =>
    execFile("/bin/ps", ["-o", "pid=", "-o", "etime=", "-p", pids.join()], { timeout: 5000 }, (_error, stdout) =>
      resolve(stdout),
    ),
  );
  const rows = [...output.matchAll(/^\s*(\d+)\s+(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)/gm)].map((match) => {
    const [pid = 0, days = 0, hours = 0, minutes = 0, seconds = 0] = match.slice(1).map((it) => Number(it ?? 0));
    return [pid, (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000] as const;
  });
  return rows.length > 0 ? new Map(rows) : undefined;
}

/** Of processes for which `hasEnded` is false, those whose id has not passed to a later one. Undefined if none can be checked. */
export async function stillRunning<Each extends ProcessIdentity>(
  platform: NodeJS.Platform,
  processes: readonly Each[],
): Promise<Each[] | undefined> {
  const pids = processes.flatMap(({ pid, startTicks }) => (startTicks === undefined ? pid : []));
  const askedAtMs = Date.now();
  const ages = pids.length > 0 ? await agesMs(platform, pids) : new Map<number, number>();
  if (!ages) return undefined;
  return processes.filter(
    ({ pid, startTicks, startedAtMs }) =>
      startTicks !== undefined || askedAtMs - (ages.get(pid) ?? -Infinity) <= startedAtMs + START_SLACK_MS,
  );
}
