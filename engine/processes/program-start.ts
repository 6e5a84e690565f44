import type { ChildProcess } from "node:child_process";
import spawn from "cross-spawn";
import type { Machine } from "../base/machine.ts";
import { GroupTree } from "./group-tree.ts";
import { type ProgramLaunch, resolveLaunch } from "./launch.ts";
import type { ProcessTree } from "./process-tree.ts";
import type { Watchdog } from "./watchdog.ts";
import { WindowsTree } from "./windows-tree.ts";

/** Starts a program with pipes, as the root of a tree that can be ended whole. */
export function startProgram(
  launch: ProgramLaunch,
  machine: Machine,
  watchdog: Watchdog | undefined,
): { child: ChildProcess; processes: ProcessTree } {
  const { command, args, cwd, env } = resolveLaunch(launch, machine);
  const [isWindows, launchedAtMs] = [machine.platform === "win32", Date.now()];
  const child = spawn(command, args, { cwd, env, detached: !isWindows, windowsHide: true });
  const processes = isWindows
    ? new WindowsTree(child, launchedAtMs, watchdog)
    : new GroupTree(child, machine.platform, watchdog);
  return { child, processes };
}
