import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { windowsProgram } from "../../engine/base/machine.ts";
import { median } from "../finding.ts";
import type { ScratchHome } from "../scratch-home.ts";

export interface Measurement {
  readonly name: string;
  readonly value: number;
  readonly unit: "ms" | "MiB" | "tokens";
  /** The baseline: the cheapest way to do the same job, measured in the same run and unit. */
  readonly floor?: { readonly name: string; readonly value: number };
  readonly megabytesPerSecond?: number;
}

export interface SpeedOptions {
  /** The path of the built `autorouter.cjs`. */
  readonly entry: string;
  readonly toolCount: number;
  /** How many megabytes of transcripts to generate. */
  readonly megabytes: number;
  /** How many times each timing is taken. The median is reported. */
  readonly runs: number;
}

export async function elapsedMs(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

type Sampler = (run: number) => Promise<number>;

/**
 * Runs two samplers in turns, so that background load affects both, and returns their medians. An extra first round is
 * not counted: it warms the caches and saves the command's bytecode.
 */
export async function sideBySide(runs: number, ours: Sampler, floor: Sampler): Promise<[number, number]> {
  const samples: [number, number][] = [];
  for (let run = 0; run <= runs; run++) samples.push([await ours(run), await floor(run)]);
  const kept = samples.slice(1);
  return [median(kept.map(([value]) => value)), median(kept.map(([, value]) => value))];
}

export function runNode(home: ScratchHome, args: readonly string[]): string {
  return execFileSync(process.execPath, args, { cwd: home.dir, env: home.env, encoding: "utf8" });
}

export function residentMib(pid: number): number {
  const kib = (pattern: RegExp, text: string): number => Number(pattern.exec(text)?.[1]?.replace(/\D/g, "")) / 1024;
  const output = (command: string, ...args: string[]): string => execFileSync(command, args, { encoding: "utf8" });
  if (process.platform === "linux")
    return kib(/VmRSS:\s*(\d+)/, readFileSync(join("/proc", `${pid}`, "status"), "utf8"));
  if (process.platform === "win32")
    return kib(
      /"([^"]*)"\s*$/,
      output(windowsProgram(process.env, "tasklist.exe"), "/fo", "csv", "/fi", `PID eq ${pid}`),
    );
  return kib(/(\d+)/, output("ps", "-o", "rss=", "-p", `${pid}`));
}
