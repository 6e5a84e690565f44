import { readdirSync } from "node:fs";
import { join } from "node:path";
import { cacheFilesIn } from "../../engine/base/cache/folder.ts";
import { MIB, statIfPresent } from "../../engine/base/files/read.ts";
import { cacheDir, type Machine, stateDir } from "../../engine/base/machine.ts";
import { family, readProcessTable } from "../../engine/processes/process-table.ts";
import type { Finding } from "../finding.ts";
import { residentMib } from "../speed/measurement.ts";

/** Something that a router holds, and that must not keep growing. */
export interface Gauge {
  readonly name: string;
  readonly unit: Finding["unit"];
  read(): number | Promise<number>;
  /** How much it may rise over the second half of a run, given its level there. */
  allowedRise(level: number): number;
}

const MEMORY_SHARE = 0.05;
const DISK_SHARE = 0.05;
/** For things that are counted. One of them may come or go with the state of a server or a worker. */
const COUNT_RISE = 1;

/** A file may be replaced or removed while its folder is read. */
function bytesIn(path: string): number {
  const stats = statIfPresent(path);
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  return cacheFilesIn(path).reduce((sum, name) => sum + bytesIn(join(path, name)), 0);
}

export function savedResultsMib(machine: Machine): number {
  return bytesIn(join(cacheDir(machine), "results")) / MIB;
}

/** They read `/proc`, and so need Linux. */
export function gaugesOf(pid: number, machine: Machine): Gauge[] {
  const count = (name: string, read: Gauge["read"]): Gauge => ({ name, unit: "", read, allowedRise: () => COUNT_RISE });
  const size = (name: string, share: number, read: Gauge["read"]): Gauge => ({
    name,
    unit: "MiB",
    read,
    allowedRise: (level) => level * share,
  });
  return [
    size("resident memory", MEMORY_SHARE, () => residentMib(pid)),
    count("open descriptors", () => readdirSync(`/proc/${pid}/fd`).length),
    count("threads", () => readdirSync(`/proc/${pid}/task`).length),
    count("child processes", async () => family((await readProcessTable("linux")) ?? [], pid, new Set()).length - 1),
    size(
      "the cache, without saved results",
      DISK_SHARE,
      () => bytesIn(cacheDir(machine)) / MIB - savedResultsMib(machine),
    ),
    size("the state folder", DISK_SHARE, () => bytesIn(stateDir(machine)) / MIB),
  ];
}
