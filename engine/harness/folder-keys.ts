// Harnesses file what they know of a project under its path. On Windows one folder has many paths: with either slash, in
// either case, and through a mapped drive. One file may hold several of them.

import { win32 } from "node:path";
import { unlessItFails } from "../base/errors.ts";
import { realPathIfPresent } from "../base/files/project.ts";
import type { Machine } from "../base/machine.ts";

/** A Windows path as its system gives it: with a capital drive letter, and without the prefix for long paths. */
export function usualSpelling(path: string): string {
  const plain = path.replace(/^\\\\\?\\UNC\\/i, "\\\\").replace(/^\\\\\?\\/, "");
  return /^[a-z]:[/\\]/i.test(plain) ? plain.charAt(0).toUpperCase() + win32.normalize(plain).slice(1) : plain;
}

function comparable(path: string): string {
  return win32.normalize(`${usualSpelling(path)}\\`).toLowerCase();
}

function isSameOnWindows(key: string, dir: string): boolean {
  const [one, other] = [comparable(key), comparable(dir)];
  if (one === other) return true;
  // Only the likely keys are looked up, since a lookup on a drive that has gone takes seconds.
  const isLikely = [win32.basename(other), ""].includes(win32.basename(one));
  const real = isLikely ? unlessItFails(() => realPathIfPresent(key)) : undefined;
  return real !== undefined && comparable(real) === other;
}

/** The keys of a harness's table of projects that stand for `dir`. */
export function keysOfFolder({ platform }: Machine, table: object, dir: string): string[] {
  if (platform !== "win32") return Object.hasOwn(table, dir) ? [dir] : [];
  return Object.keys(table).filter((key) => isSameOnWindows(key, dir));
}
