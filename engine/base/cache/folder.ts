import {
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  type Stats,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { hasCode, messageOf, type Problem } from "../errors.ts";
import { mayBeInUse, moveFile, removeFile, removeTree, WAIT_MS } from "../files/in-use.ts";
import { type HeldFile, heldChanges, heldFile, heldUnder, hold, release, sizeOf } from "./held-files.ts";

/** A failed write may first fill what room there is, so a large file is tried less often: 1 MiB once a second. */
const RETRY_BYTES_PER_MS = 1024;

const retryAtMs = new WeakMap<HeldFile, number>();

/** Another session may read a file for as long as it runs. Windows then lets us move that file, but not replace it. */
function putInPlace(draft: string, path: string): void {
  try {
    renameSync(draft, path);
  } catch (error) {
    if (!mayBeInUse(error)) throw error;
    const aside = draft.replace(/\.tmp$/, ".old.tmp");
    if (statOnDisk(path)?.isFile()) failureOf(() => moveFile(path, aside, WAIT_MS.short));
    failureOf(() => removeFile(aside, 0));
    moveFile(draft, path, WAIT_MS.short);
  }
}

/** Replaces a file in one step, or throws. Only its owner can read it. */
export function writeAtomically(path: string, data: Uint8Array | string, modifiedAtMs?: number): void {
  const draft = `${path}.${Math.random().toString(36).slice(2)}.tmp`;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(draft, data, { mode: 0o600 });
    if (modifiedAtMs !== undefined) utimesSync(draft, modifiedAtMs / 1000, modifiedAtMs / 1000);
    putInPlace(draft, path);
  } catch (error) {
    failureOf(() => removeFile(draft, WAIT_MS.short));
    throw error;
  }
}

/** Why `change` failed, without the path that Node adds. Undefined if it did not. */
function failureOf(change: () => void): string | undefined {
  try {
    change();
    return undefined;
  } catch (error) {
    return messageOf(error).replace(/^(E[A-Z]+: [^,]+),.*/s, "$1");
  }
}

/** A part of the cache that cannot be read counts as missing. A lack of descriptors says nothing about the cache. */
function unlessUnreadable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, "EMFILE", "ENFILE")) throw error;
    return undefined;
  }
}

function statOnDisk(path: string): Stats | undefined {
  return unlessUnreadable(() => statSync(path, { throwIfNoEntry: false }));
}

/** Writes a cache file. If the disk refuses it, it is held in memory, where the other functions here find it. */
export function writeCacheFile(path: string, data: Uint8Array | string, modifiedAtMs?: number): void {
  const cause = failureOf(() => writeAtomically(path, data, modifiedAtMs));
  if (cause === undefined) {
    release(path);
    return;
  }
  const source = typeof data === "string" ? Buffer.from(data) : data;
  const bytes = new Uint8Array(new SharedArrayBuffer(source.length));
  bytes.set(source);
  hold(path, { bytes, modifiedAtMs: modifiedAtMs ?? Date.now(), cause });
}

/** Removes a file or a folder. Files that the disk will not remove are hidden. */
export function removeCacheFile(path: string): void {
  for (const inner of [path, ...heldUnder(path).keys()]) release(inner);
  const cause = failureOf(() => removeTree(path, WAIT_MS.short));
  const stats = cause === undefined ? undefined : statOnDisk(path);
  const hide = (file: string): void => hold(file, { bytes: undefined, modifiedAtMs: Date.now(), cause: cause ?? "" });
  if (stats?.isDirectory()) for (const name of cacheFilesIn(path)) removeCacheFile(join(path, name));
  else if (stats) hide(path);
  // What is left is borrowed, and the main thread must learn that it is gone.
  for (const inner of [path, ...heldUnder(path).keys()]) if (heldFile(inner)?.bytes) hide(inner);
}

export function hasCacheFile(path: string): boolean {
  const held = heldFile(path);
  return held ? held.bytes !== undefined : existsSync(path);
}

export function cacheFilesIn(folder: string): string[] {
  const names = new Set(unlessUnreadable(() => readdirSync(folder)));
  for (const [path, { bytes }] of heldUnder(folder)) {
    const inner = relative(folder, path);
    if (bytes) names.add(inner.split(sep)[0] as string);
    else names.delete(inner);
  }
  return [...names];
}

/** A folder's time of change on disk, if it is there, and a number that changes with the files in memory. */
export function folderStamp(folder: string): { changedAtMs: number | undefined; heldChanges: number } {
  return { changedAtMs: statOnDisk(folder)?.ctimeMs, heldChanges: heldChanges() };
}

export function modifiedAtMs(path: string): number {
  const held = heldFile(path);
  return (held ? held.bytes && held.modifiedAtMs : statOnDisk(path)?.mtimeMs) ?? 0;
}

/** A file that has just been replaced, or is on a read-only disk, is left as it is. */
export function setModifiedAtMs(path: string, atMs: number): void {
  const held = heldFile(path);
  if (held) hold(path, { ...held, modifiedAtMs: atMs });
  else failureOf(() => utimesSync(path, atMs / 1000, atMs / 1000));
}

/** Of the files in `folder` that are not in use, removes all but the newest `spareCount`. */
export function sweep(folder: string, spareCount: number, isInUse: (name: string) => boolean): void {
  const spares = cacheFilesIn(folder).filter((name) => !isInUse(name));
  if (spares.length <= spareCount) return;
  const newestFirst = spares
    .map((name) => ({ path: join(folder, name), atMs: modifiedAtMs(join(folder, name)) }))
    .sort((a, b) => b.atMs - a.atMs);
  for (const { path } of newestFirst.slice(spareCount)) removeCacheFile(path);
}

/** Moves the files that are held in memory to the disk, as far as it now takes them. `nowMs` is a monotonic time. */
export function writeHeldFiles(cacheDir: string, nowMs: number): void {
  const refusing = new Set<string>();
  for (const [path, file] of [...heldUnder(cacheDir)].sort(([, a], [, b]) => sizeOf(a) - sizeOf(b))) {
    if (refusing.has(dirname(path))) continue;
    const isDue = nowMs >= (retryAtMs.get(file) ?? 0);
    if (isDue && failureOf(() => putOnDisk(path, file)) === undefined) release(path);
    else {
      refusing.add(dirname(path));
      if (isDue) retryAtMs.set(file, nowMs + Math.floor(sizeOf(file) / RETRY_BYTES_PER_MS));
    }
  }
}

function putOnDisk(path: string, { bytes, modifiedAtMs }: HeldFile): void {
  // Another process has written it since.
  if ((statOnDisk(path)?.mtimeMs ?? -1) > modifiedAtMs) return;
  if (bytes) writeAtomically(path, bytes, modifiedAtMs);
  else removeFile(path, WAIT_MS.short);
}

/** One problem for as long as any of the cache is held in memory. */
export function cacheProblems(cacheDir: string): Problem[] {
  const [cause] = [...heldUnder(cacheDir).values()]
    .map((file) => file.cause)
    .toSorted()
    .filter(Boolean);
  if (cause === undefined) return [];
  return [
    {
      message: `The cache in ${cacheDir} cannot be written (${cause}), so what is new is kept in memory only.`,
      fix: "Make room there, or set AUTOROUTER_CACHE_DIR to a folder that you can write.",
    },
  ];
}
