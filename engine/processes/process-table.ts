import { readdirSync, readFileSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { promisify } from "node:util";
import { MIB } from "../base/files/read.ts";
import { powerShellOutput } from "../base/powershell.ts";

export interface ProcessRow {
  readonly pid: number;
  readonly parent: number;
  /** Zero on Windows, which has no process groups. */
  readonly group: number;
  /** Only on Windows, where a parent that has ended keeps its place here, and its id may be another's by now. */
  readonly startedAtMs?: number;
  /** Only on Windows: a time just before the table was read. */
  readonly listedAtMs?: number;
  residentBytes(): number;
}

/** What a server costs while it runs: its processes, and the sum of their resident memory. */
export interface Footprint {
  readonly processes: number;
  readonly bytes: number;
}

const FILES_PER_TURN = 100;
const WINDOWS_QUERY =
  "Get-CimInstance Win32_Process | ? CreationDate | % { '{0} {1} {2} {3}' -f " +
  "$_.ProcessId, $_.ParentProcessId, $_.WorkingSetSize, $_.CreationDate.ToFileTimeUtc() }";
/** A busy machine may take far longer than the usual second. */
const WINDOWS_LIMIT_MS = 30_000;
/** A file time counts steps of 100 ns from the year 1601. */
const FILE_TIME = { stepsPerMs: 10_000n, msAt1970: 11_644_473_600_000 };
const PS_COLUMNS = ["pid", "ppid", "pgid", "rss", "stat"].flatMap((column) => ["-o", `${column}=`]);
const KIB = 1024;

/** Every live process, or undefined if the system does not let us list them. */
export async function readProcessTable(
  platform: NodeJS.Platform,
  { isBackground = false } = {},
): Promise<ProcessRow[] | undefined> {
  try {
    if (platform === "linux") return await fromProc();
    if (platform === "win32") return await fromPowerShell(isBackground);
    return await fromPs();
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
    for (const row of table)
      if (row.parent === member.pid && (row.startedAtMs ?? 0) >= (member.startedAtMs ?? 0)) found.add(row);
  }
  return [...found];
}

export function footprintOf(rows: readonly ProcessRow[] | undefined): Footprint | undefined {
  return rows && { processes: rows.length, bytes: rows.reduce((sum, row) => sum + row.residentBytes(), 0) };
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

async function fromPs(): Promise<ProcessRow[]> {
  // Loaded here, since Linux does without it.
  const { execFile } = await import("node:child_process");
  const { stdout } = await promisify(execFile)("/bin/ps", ["-A", ...PS_COLUMNS], {
    maxBuffer: 16 * MIB,
    timeout: 5000,
  });
  return [...stdout.matchAll(/^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\d+)\s+[^Z\s]/gm)].map(([, pid, parent, group, kib]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    residentBytes: () => KIB * Number(kib),
  }));
}

async function askPowerShell(): Promise<ProcessRow[]> {
  const listedAtMs = Date.now();
  const output = await powerShellOutput(WINDOWS_QUERY, process.env, WINDOWS_LIMIT_MS);
  const rows = [...output.matchAll(/^(\d+) (\d+) (\d+) (\d+)\r?$/gm)];
  if (rows.length === 0) throw new Error("PowerShell listed no process.");
  return rows.map(([, pid, parent, bytes, fileTime = ""]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: 0,
    startedAtMs: Number(BigInt(fileTime) / FILE_TIME.stepsPerMs) - FILE_TIME.msAt1970,
    listedAtMs,
    residentBytes: () => Number(bytes),
  }));
}

let asked: Promise<ProcessRow[]> | undefined;

/** All who ask while PowerShell runs share its answer. A wait in the background keeps no router from ending. */
function fromPowerShell(isBackground: boolean): Promise<ProcessRow[]> {
  asked ??= askPowerShell().finally(() => {
    asked = undefined;
  });
  const keepAlive = isBackground ? undefined : setInterval(() => {}, WINDOWS_LIMIT_MS);
  return asked.finally(() => clearInterval(keepAlive));
}
