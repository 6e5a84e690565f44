// On Windows a file cannot be replaced or removed while another program has it open, and virus scanners, indexers and
// editors open files all the time. So every rename and removal goes through here.

import { lstatSync, readdirSync, renameSync, rmdirSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { hasCode, isMissing } from "../errors.ts";

/** How long to wait for a file that matters, and for one of the cache or of a scratch folder. */
export const WAIT_MS = { long: 5000, short: 300 };
/** Windows gives the last two also for a file that we may not change at all. */
const IN_USE = ["EBUSY", "EPERM", "EACCES"];
const MAX_PAUSE_MS = 100;
const MAX_LISTINGS = 3;

export function mayBeInUse(error: unknown, codes = IN_USE): boolean {
  return process.platform === "win32" && hasCode(error, ...codes);
}

/** Runs `action` again for as long as it fails on a file that is in use, up to the limit. It blocks the thread. */
export function onceFree<Result>(action: () => Result, limitMs = WAIT_MS.long, codes = IN_USE): Result {
  for (let [waitedMs, pauseMs] = [0, 5]; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
    try {
      return action();
    } catch (error) {
      if (!mayBeInUse(error, codes) || waitedMs >= limitMs) throw error;
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, pauseMs);
    waitedMs += pauseMs;
  }
}

export function moveFile(from: string, to: string, limitMs = WAIT_MS.long): void {
  onceFree(() => renameSync(from, to), limitMs);
}

function unlessMissing<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

/** Removes a file or a link, if it is there. */
export function removeFile(path: string, limitMs = WAIT_MS.long): void {
  unlessMissing(() => onceFree(() => unlinkSync(path), limitMs));
}

/**
 * Removes whatever is at `path`, without following a link. `rmSync` is not used, because from Node 23 to 24.13.0 it does
 * nothing on Windows, or aborts, if the path is not ASCII.
 */
export function removeTree(path: string, limitMs = WAIT_MS.long): void {
  if (!unlessMissing(() => lstatSync(path))?.isDirectory()) {
    removeFile(path, limitMs);
    return;
  }
  for (let listings = 1; ; listings++) {
    for (const name of unlessMissing(() => readdirSync(path)) ?? []) removeTree(join(path, name), limitMs);
    try {
      unlessMissing(() => onceFree(() => rmdirSync(path), limitMs));
      return;
    } catch (error) {
      // Another process has written there since it was listed.
      if (!hasCode(error, "ENOTEMPTY") || listings === MAX_LISTINGS) throw error;
    }
  }
}
