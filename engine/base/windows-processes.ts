// Lists the processes of Windows. Only PowerShell can on every version, and it takes about a second to start.

import type { Socket } from "node:net";
import { joinedEnv } from "./environment.ts";
import { type Env, windowsProgram } from "./machine.ts";

export interface WindowsProcess {
  readonly pid: number;
  /** The id that its parent had. If that has ended, the id may be another process's by now. */
  readonly parent: number;
  readonly bytes: number;
  readonly startedAtMs: number;
}

export interface WindowsListing {
  /** A time just before the list was made. */
  readonly listedAtMs: number;
  readonly processes: readonly WindowsProcess[];
}

/** It uses nothing that PowerShell's constrained language mode forbids. */
const QUERY =
  "Get-CimInstance Win32_Process | ? CreationDate | % { '{0} {1} {2} {3}' -f " +
  "$_.ProcessId, $_.ParentProcessId, $_.WorkingSetSize, $_.CreationDate.ToFileTimeUtc() }";
/** A busy machine may take far longer than the usual second. */
const QUERY_LIMIT_MS = 30_000;
const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;
/** A file time counts steps of 100 ns from the year 1601. */
const FILE_TIME = { stepsPerMs: 10_000n, msAt1970: 11_644_473_600_000 };

let running: Promise<WindowsListing> | undefined;

function outputOf(query: string, given: Env): Promise<string> {
  // Windows PowerShell cannot load its modules with the module path that PowerShell 7 leaves to its children.
  const env = joinedEnv({ platform: "win32" }, given, { PSModulePath: undefined });
  const program = windowsProgram(env, "WindowsPowerShell\\v1.0\\powershell.exe");
  const args = ["-NoProfile", "-NonInteractive", "-Command", query];
  const options = { env, cwd: windowsProgram(env, ""), maxBuffer: MAX_OUTPUT_BYTES, windowsHide: true };
  const { execFile } = process.getBuiltinModule("node:child_process");
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, stdout) => {
      clearTimeout(limit);
      if (error) reject(error);
      else resolve(stdout);
    });
    const limit = setTimeout(() => child.kill(), QUERY_LIMIT_MS);
    child.stdin?.end();
    for (const part of [limit, child, child.stdout as Socket | null, child.stderr as Socket | null]) part?.unref();
  });
}

async function list(env: Env): Promise<WindowsListing> {
  const listedAtMs = Date.now();
  const rows = [...(await outputOf(QUERY, env)).matchAll(/^(\d+) (\d+) (\d+) (\d+)\r?$/gm)];
  if (rows.length === 0) throw new Error("PowerShell listed no process.");
  const processes = rows.map(([, pid, parent, bytes, fileTime = ""]) => ({
    pid: Number(pid),
    parent: Number(parent),
    bytes: Number(bytes),
    startedAtMs: Number(BigInt(fileTime) / FILE_TIME.stepsPerMs) - FILE_TIME.msAt1970,
  }));
  return { listedAtMs, processes };
}

/** Every live process. All who ask while PowerShell runs share its answer. In the background it keeps no router from ending. */
export function listWindowsProcesses(env: Env, isBackground: boolean): Promise<WindowsListing> {
  running ??= list(env).finally(() => {
    running = undefined;
  });
  const keepAlive = isBackground ? undefined : setInterval(() => {}, QUERY_LIMIT_MS);
  return running.finally(() => clearInterval(keepAlive));
}
