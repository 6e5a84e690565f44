import { closeSync, lstatSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import type { Clock } from "../../base/clock.ts";
import { hasCode, messageOf, RouterError } from "../../base/errors.ts";
import { withoutBom } from "../../base/files/read.ts";
import type { Machine } from "../../base/machine.ts";
import { type ActivityEvent, eventIn } from "./event.ts";
import { activityDir, logFilesIn, MAX_LOG_BYTES } from "./log-files.ts";

/** A last line that has been unfinished for this long is not on its way. */
const UNFINISHED_MS = 1000;

export interface Reading {
  /** Oldest first. */
  readonly events: ActivityEvent[];
  /** How many lines were not events. */
  skipped: number;
}

/** How far a file has been read. */
interface Position {
  readonly inode: number;
  readonly offset: number;
}

/** The log's files come and go while it is read. */
function unlessGone<Value>(path: string, read: () => Value): Value | undefined {
  try {
    return read();
  } catch (cause) {
    if (hasCode(cause, "ENOENT")) return undefined;
    const message = `${path}: cannot be read (${messageOf(cause)}).`;
    throw new RouterError("bad-file", message, { fix: "Mend it, or delete it.", cause });
  }
}

function bytesOf(path: string, start: number, end: number): Buffer {
  const bytes = Buffer.alloc(end - start);
  const file = openSync(path, "r");
  try {
    return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, start));
  } finally {
    closeSync(file);
  }
}

/** Adds the lines to `reading`. Returns how many bytes it used: a last line that is not whole may be still on its way. */
function addLines(bytes: Buffer, reading: Reading): number {
  const lines = bytes.toString().split("\n");
  for (const [at, line] of lines.entries()) {
    if (!line.trim()) continue;
    const event = eventIn(withoutBom(line));
    if (event) reading.events.push(event);
    else if (at === lines.length - 1) return bytes.lastIndexOf("\n") + 1;
    else reading.skipped++;
  }
  return bytes.length;
}

/** Reads the log, and then what is added to it. */
export class ActivityReader {
  readonly #folder: string;
  readonly #clock: Clock;
  /** By file name. */
  #positions = new Map<string, Position>();

  constructor(machine: Machine) {
    this.#folder = activityDir(machine);
    this.#clock = machine.clock;
  }

  /** What has been written since the last reading. */
  read(): Reading {
    const reading: Reading = { events: [], skipped: 0 };
    const positions = new Map<string, Position>();
    for (const name of unlessGone(this.#folder, () => logFilesIn(this.#folder)) ?? []) {
      const path = join(this.#folder, name);
      const position = unlessGone(path, () => this.#readFile(path, this.#positions.get(name), reading));
      if (position) positions.set(name, position);
    }
    this.#positions = positions;
    // An event is written when it ends, and dated by when it began.
    reading.events.sort((a, b) => Number(a.time > b.time) - Number(a.time < b.time));
    return reading;
  }

  #readFile(path: string, before: Position | undefined, reading: Reading): Position | undefined {
    const stats = lstatSync(path);
    if (!stats.isFile()) return undefined;
    const isSameFile = before?.inode === stats.ino && before.offset <= stats.size;
    const start = Math.max(isSameFile ? before.offset : 0, stats.size - MAX_LOG_BYTES);
    const used = start < stats.size ? addLines(bytesOf(path, start, stats.size), reading) : 0;
    if (!before && start + used < stats.size && this.#clock.now() - stats.mtimeMs > UNFINISHED_MS) reading.skipped++;
    return { inode: stats.ino, offset: start + used };
  }
}
