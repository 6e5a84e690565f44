// Each serving process keeps one record in the cache. This file has their format, and reads them.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { modifiedAtMs } from "../base/cache/folder.ts";
import { unlessItFails } from "../base/errors.ts";
import { removeFile, WAIT_MS } from "../base/files/in-use.ts";
import { MIB, readText } from "../base/files/read.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import { hasEnded, stillRunning, thisPlace } from "../processes/process-identity.ts";

/** A session writes its record at least this often, which is all that shows of it in a container or on another machine. */
export const REWRITE_EVERY_MS = 5 * 60_000;
const STALE_AFTER_MS = 3 * REWRITE_EVERY_MS;
const MAX_RECORD_BYTES = 4 * MIB;
/** A file that is being written has a further ending. */
const RECORD_FILE = /^\d+-[0-9a-z]+\.json(\.\w+\.tmp)?$/;

const text = z.string();
const pid = z.int().check(z.minimum(1));
const time = z.number().check(z.minimum(0), z.maximum(8e15));
const server = { name: text, key: text, entry: text, log: z.optional(text) };

const recordSchema = z.object({
  pid,
  place: text,
  startedAtMs: time,
  startTicks: z.optional(text),
  /** When its client greeted it. In Pi that can be long after the process started. */
  openedAtMs: time,
  version: text,
  /** A harness's name, or else what the client calls itself. */
  harness: text,
  project: text,
  connections: z.array(
    z.object({ ...server, pid: z.optional(pid), isShared: z.optional(z.boolean()), whyPrivate: z.optional(text) }),
  ),
  failures: z.array(
    z.object({ ...server, state: z.enum(["failed", "needs-login"]), atMs: time, message: text, fix: z.optional(text) }),
  ),
});

export type SessionRecord = z.output<typeof recordSchema>;

export interface LiveSessions {
  /** Oldest first. */
  readonly sessions: readonly SessionRecord[];
  /** How many recent records are of processes that cannot be seen from here, and so may or may not be running. */
  readonly unchecked: number;
}

export function recordsDir(machine: Machine): string {
  return join(cacheDir(machine), "sessions");
}

/** Removes the records of the sessions that have ended. Returns the rest, some of whose ids may have been reused. */
export function sweepRecords(machine: Machine): LiveSessions {
  const [dir, place] = [recordsDir(machine), thisPlace(machine.platform)];
  const sessions: SessionRecord[] = [];
  let unchecked = 0;
  for (const name of unlessItFails(() => readdirSync(dir)) ?? []) {
    if (!RECORD_FILE.test(name)) continue;
    const path = join(dir, name);
    const read = (): SessionRecord => recordSchema.parse(JSON.parse(readText(path, MAX_RECORD_BYTES) ?? ""));
    const record = name.endsWith(".json") ? unlessItFails(read) : undefined;
    const isOver =
      record?.place === place ? hasEnded(record) : machine.clock.now() - modifiedAtMs(path) > STALE_AFTER_MS;
    if (isOver) unlessItFails(() => removeFile(path, WAIT_MS.short));
    else if (record?.place === place) sessions.push(record);
    else if (record) unchecked++;
  }
  return { sessions, unchecked };
}

/** The sessions that are known to be running, of every project and version. */
export async function liveSessions(machine: Machine): Promise<LiveSessions> {
  const { sessions, unchecked } = sweepRecords(machine);
  const running = await stillRunning(machine.platform, sessions);
  if (!running) return { sessions: [], unchecked: unchecked + sessions.length };
  return { sessions: running.sort((a, b) => a.openedAtMs - b.openedAtMs || a.pid - b.pid), unchecked };
}
