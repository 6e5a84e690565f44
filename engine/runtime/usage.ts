// When each server was last called in each project, and how long it takes to start. Each launch has a small file of its
// own for each project, which is replaced in one step. So writers need no lock, and cannot lose each other's servers.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { cacheFilesIn, sweep, writeAtomically } from "../base/cache/folder.ts";
import { digest } from "../base/digest.ts";
import { realPathIfPresent } from "../base/files/project.ts";
import { statIfPresent } from "../base/files/read.ts";
import { objectOf } from "../base/formats/json.ts";
import { type Machine, stateDir } from "../base/machine.ts";
import type { LaunchableServer } from "../config/server-spec.ts";

export const MAX_USE_FILES = 2000;
const MAX_FILE_BYTES = 64 * 1024;

export interface Use {
  readonly server: string;
  readonly calledAtMs: number;
  /** How long its last start took, if it was ever started here. */
  readonly startMs?: number;
}

type Launch = Pick<LaunchableServer, "name" | "key">;

export function usageDir(machine: Machine): string {
  return join(stateDir(machine), "usage");
}

function pathOf(machine: Machine, dir: string, { name, key }: Launch): string {
  return join(usageDir(machine), `${digest(dir)}-${digest(key + name)}.json`);
}

/** A file that is missing or damaged counts as no use. The next call replaces it. */
function useIn(path: string): Use | undefined {
  try {
    const stats = statIfPresent(path);
    if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) return undefined;
    const { server, calledAtMs, startMs } = objectOf(JSON.parse(readFileSync(path, "utf8")));
    if (typeof server !== "string" || typeof calledAtMs !== "number" || Number.isNaN(new Date(calledAtMs).getTime()))
      return undefined;
    return { server, calledAtMs, startMs: typeof startMs === "number" ? startMs : undefined };
  } catch {
    return undefined;
  }
}

function latestByName(machine: Machine, prefix: string): Map<string, number> {
  const folder = usageDir(machine);
  const names = cacheFilesIn(folder).filter((name) => name.startsWith(prefix) && name.endsWith(".json"));
  const uses = names.flatMap((name) => useIn(join(folder, name)) ?? []).sort((a, b) => a.calledAtMs - b.calledAtMs);
  return new Map(uses.map(({ server, calledAtMs }) => [server, calledAtMs]));
}

/** By name, when each server was last called in the project at `dir`. */
export function lastUses(machine: Machine, dir: string): ReadonlyMap<string, number> {
  return latestByName(machine, digest(realPathIfPresent(dir) ?? dir));
}

/** The same, in any project. */
export function lastUsesAnywhere(machine: Machine): ReadonlyMap<string, number> {
  return latestByName(machine, "");
}

/** The use of this very launch in the project at `dir`. That of another launch or account of the same name does not count. */
export function useOf(machine: Machine, dir: string, server: Launch): Use | undefined {
  return useIn(pathOf(machine, dir, server));
}

/** Without `startMs`, as for a server that was running already, the stored one stays. Throws if it cannot write. */
export function saveUse(machine: Machine, dir: string, server: Launch, calledAtMs: number, startMs?: number): void {
  const path = pathOf(machine, dir, server);
  const before = useIn(path);
  // A time in the future was stored while the clock was wrong.
  const storedAtMs = before && before.calledAtMs <= machine.clock.now() ? before.calledAtMs : 0;
  const use: Use = {
    server: server.name,
    calledAtMs: Math.max(calledAtMs, storedAtMs),
    startMs: startMs ?? before?.startMs,
  };
  writeAtomically(path, `${JSON.stringify(use)}\n`);
  if (!before) sweep(usageDir(machine), MAX_USE_FILES, () => false);
}
