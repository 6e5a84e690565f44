// The log is a row of numbered files, and every process appends to the last. No file is ever renamed or rewritten, so
// there is no lock to wait for or to leave behind, and a reader can follow each file by its offset.

import { closeSync, constants, fchmodSync, lstatSync, openSync, readdirSync, writeSync } from "node:fs";
import { join } from "node:path";
import { removeFile, WAIT_MS } from "../../base/files/in-use.ts";
import { MIB } from "../../base/files/read.ts";
import { type Machine, stateDir } from "../../base/machine.ts";

export const MAX_LOG_BYTES = 10 * MIB;
export const FILE_BYTES = MIB;
export const MAX_APPEND_BYTES = 16 * 1024;
/** The rest of the cap is for the last file, and for 64 writers that each append to it at the moment when it fills. */
const OLDER_FILES_BYTES = MAX_LOG_BYTES - FILE_BYTES - 64 * MAX_APPEND_BYTES;
const FILE_NAME = /^\d{6,15}\.jsonl$/;
const OWNER_ONLY = 0o600;

export function activityDir(machine: Machine): string {
  return join(stateDir(machine), "activity");
}

/** The names of the log's files, oldest first. */
export function logFilesIn(folder: string): string[] {
  return readdirSync(folder)
    .filter((name) => FILE_NAME.test(name))
    .sort((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10));
}

function removeOldest(folder: string, names: readonly string[]): void {
  let bytes = 0;
  for (const name of names.toReversed()) {
    const stats = lstatSync(join(folder, name), { throwIfNoEntry: false });
    bytes += stats?.size ?? 0;
    if (bytes > OLDER_FILES_BYTES && stats?.isFile()) removeFile(join(folder, name), WAIT_MS.short);
  }
}

/** Appends at most `MAX_APPEND_BYTES` in one write. Returns how many bytes the disk took. */
export function append(folder: string, bytes: Uint8Array): number {
  // Listed each time, since other processes move the log on.
  const names = logFilesIn(folder);
  let name = names.at(-1) ?? "0";
  const stats = lstatSync(join(folder, name), { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.size >= FILE_BYTES) {
    // Room is made first, so that a process which is killed in between leaves the log within its cap.
    removeOldest(folder, names);
    name = `${String(Number.parseInt(name, 10) + 1).padStart(6, "0")}.jsonl`;
  }
  const { O_WRONLY, O_APPEND, O_CREAT, O_NOFOLLOW } = constants;
  const file = openSync(join(folder, name), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, OWNER_ONLY);
  try {
    if (stats && stats.mode & 0o077) fchmodSync(file, OWNER_ONLY);
    return writeSync(file, bytes);
  } finally {
    closeSync(file);
  }
}
