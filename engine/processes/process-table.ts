import { readdirSync, readFileSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { promisify } from "node:util";
import { MIB } from "../base/files/read.ts";

export interface ProcessRow {
  readonly pid: number;
  readonly parent: number;
  /** Zero on Windows, which has no process groups. */
  readonly group: number;
  residentBytes(): number;
}

/** What a server costs while it runs: its processes, and the sum of their resident memory. */
export interface Footprint {
  readonly processes: number;
  readonly bytes: number;
}

const FILES_PER_TURN = 100;
const WINDOWS_QUERY =
  "Get-CimInstance Win32_Process | % { '{0} {1} 0 {2} R' -f $_.ProcessId, $_.ParentProcessId, ($_.WorkingSetSize -shr 10) }";
const PS_COLUMNS = ["pid", "ppid", "pgid", "rss", "stat"].flatMap((column) => ["-o", `${column}=`]);
const KIB = 1024;

/** Every live process, or undefined if the system does not let us list them. */
export async function readProcessTable(platform: NodeJS.Platform): Promise<ProcessRow[] | undefined> {
  try {
    if (platform === "linux") return await fromProc();
    if (platform === "win32") return await fromCommand("powershell.exe", ["-NoProfile", "-Command", WINDOWS_QUERY]);
    return await fromCommand("/bin/ps", ["-A", ...PS_COLUMNS]);
  } catch {
    return undefined;
  }
}

/** The process `root`, the members of `groups`, and all that descend from those. */
export function family(
  table: readonly ProcessRow[],
  root: number | undefined,
  groups: ReadonlySet<number>,
): ProcessRow[] {
  const found = new Set(table.filter((row) => row.pid === root || groups.has(row.group)));
  for (const member of found) {
    for (const row of table) if (row.parent === member.pid) found.add(row);
  }
  return [...found];
}

async function fromProc(): Promise<ProcessRow[]> {
  const rows: ProcessRow[] = [];
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  for (const [at, pid] of pids.entries()) {
    if (at % FILES_PER_TURN === FILES_PER_TURN - 1) await nextTurn();
    const stat = procFile(pid, "stat");
    // The command's name comes before these, in brackets, and may itself hold spaces and brackets.
    const [state, parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 3);
    if (!group || state === "Z") continue;
    const residentBytes = (): number => KIB * Number(/^VmRSS:\s*(\d+)/m.exec(procFile(pid, "status"))?.[1] ?? 0);
    rows.push({ pid: Number(pid), parent: Number(parent), group: Number(group), residentBytes });
  }
  return rows;
}

/** Empty for a process that has just ended. */
function procFile(pid: string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

async function fromCommand(command: string, args: readonly string[]): Promise<ProcessRow[]> {
  // Loaded here, since Linux does without it.
  const { execFile } = await import("node:child_process");
  const { stdout } = await promisify(execFile)(command, args, {
    maxBuffer: 16 * MIB,
    timeout: 5000,
    windowsHide: true,
  });
  return [...stdout.matchAll(/^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\d+)\s+[^Z\s]/gm)].map(([, pid, parent, group, kib]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    residentBytes: () => KIB * Number(kib),
  }));
}
