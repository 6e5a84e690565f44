// Only PowerShell can list processes on every version of Windows. It takes about a second to start. Our queries use
// nothing that its constrained language mode forbids.

import type { ExecFileOptions } from "node:child_process";
import type { Socket } from "node:net";
import { joinedEnv } from "./environment.ts";
import { type Env, windowsProgram } from "./machine.ts";

const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;

function runOf(query: string, given: Env): { program: string; args: string[]; options: ExecFileOptions } {
  // Windows PowerShell cannot load its modules with the module path that PowerShell 7 leaves to its children.
  const env = joinedEnv({ platform: "win32" }, given, { PSModulePath: undefined });
  const program = windowsProgram(env, "WindowsPowerShell\\v1.0\\powershell.exe");
  const options = { env, cwd: windowsProgram(env, ""), maxBuffer: MAX_OUTPUT_BYTES, windowsHide: true };
  return { program, args: ["-NoProfile", "-NonInteractive", "-Command", query], options };
}

/** What a query prints. The wait does not keep this process alive. */
export function powerShellOutput(query: string, env: Env, limitMs: number): Promise<string> {
  const { program, args, options } = runOf(query, env);
  const { execFile } = process.getBuiltinModule("node:child_process");
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { ...options, encoding: "utf8" }, (error, stdout) => {
      clearTimeout(limit);
      if (error) reject(error);
      else resolve(stdout);
    });
    const limit = setTimeout(() => child.kill(), limitMs);
    child.stdin?.end();
    for (const part of [limit, child, child.stdout as Socket | null, child.stderr as Socket | null]) part?.unref();
  });
}

/** As `powerShellOutput`, but it blocks the thread, and gives nothing if PowerShell fails. */
export function powerShellOutputNow(query: string, env: Env, limitMs: number): string {
  const { program, args, options } = runOf(query, env);
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  return spawnSync(program, args, { ...options, encoding: "utf8", timeout: limitMs }).stdout ?? "";
}
