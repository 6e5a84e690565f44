import type { History } from "./model/history.ts";
import { groupBy, median } from "./statistics.ts";

export interface StartHook {
  readonly command: string;
  readonly runs: number;
  readonly medianStdoutBytes: number;
  /** What it ran on, such as `SessionStart:compact`. */
  readonly events: readonly string[];
}

/** The SessionStart hooks that ran, the one that prints most first. */
export function startHooksOf({ startHooks }: History): StartHook[] {
  return [...groupBy(startHooks, ({ command }) => command)]
    .map(([command, runs]) => ({
      command,
      runs: runs.length,
      medianStdoutBytes: Math.round(median(runs.map(({ stdoutBytes }) => stdoutBytes)) ?? 0),
      events: [...new Set(runs.map(({ event }) => event))].sort(),
    }))
    .sort((a, b) => b.medianStdoutBytes - a.medianStdoutBytes);
}
