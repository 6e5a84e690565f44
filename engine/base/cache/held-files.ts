// When the cache cannot be written, its files are held in memory under their paths, and every reader of the cache looks
// here first. Like the disk that it stands in for, this is shared by all the sessions and stores of a process.
import { normalize, sep } from "node:path";
import { MIB } from "../files/read.ts";

export const MAX_HELD_BYTES = 256 * MIB;
export const MAX_HELD_FILES = 10_000;

export interface HeldFile {
  /** In shared memory, so that a thread is given it without a copy. Undefined hides a file that could not be removed. */
  readonly bytes: Uint8Array | undefined;
  readonly modifiedAtMs: number;
  /** Why the disk refused it. */
  readonly cause: string;
}

/** By path, oldest first. */
export type HeldFiles = ReadonlyMap<string, HeldFile>;

const held = new Map<string, HeldFile>();
/** In a worker, what the main thread holds. */
let borrowed: HeldFiles = new Map();
let heldBytes = 0;
let changes = 0;

export function sizeOf({ bytes }: HeldFile): number {
  return bytes?.length ?? 0;
}

export function heldFile(path: string): HeldFile | undefined {
  return held.size + borrowed.size === 0 ? undefined : (held.get(normalize(path)) ?? borrowed.get(normalize(path)));
}

/** The files at any depth under `folder`. */
export function heldUnder(folder: string): HeldFiles {
  if (held.size + borrowed.size === 0) return new Map();
  const start = normalize(folder + sep);
  return new Map([...borrowed, ...held].filter(([path]) => path.startsWith(start)));
}

/** Grows whenever a file is held or released. */
export function heldChanges(): number {
  return changes;
}

/**
 * Past the bound on bytes the largest of the others go, which are indexes that can be built again without starting a server.
 * Past the bound on files the oldest go.
 */
export function hold(path: string, file: HeldFile): void {
  release(path);
  while (held.size > 0 && heldBytes + sizeOf(file) > MAX_HELD_BYTES)
    release([...held].reduce((largest, next) => (sizeOf(next[1]) > sizeOf(largest[1]) ? next : largest))[0]);
  if (held.size === MAX_HELD_FILES) release(held.keys().next().value as string);
  held.set(normalize(path), file);
  heldBytes += sizeOf(file);
  changes++;
}

export function release(path: string): void {
  const file = held.get(normalize(path));
  if (!file) return;
  held.delete(normalize(path));
  heldBytes -= sizeOf(file);
  changes++;
}

/** What this thread holds itself. */
export function ownHeldFiles(): HeldFiles {
  return new Map(held);
}

export function borrow(files: HeldFiles): void {
  borrowed = files;
}
