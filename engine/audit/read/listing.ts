import { readdirSync, type Stats, statSync } from "node:fs";
import { sep } from "node:path";
import { isMissing } from "../../base/errors.ts";
import type { FileFilter, FoundFile } from "../../harness/transcript-format.ts";

/** A file or folder that could not be read, in whole or in part. */
export interface Skipped {
  readonly path: string;
  /** Completes a warning that starts with the path, as in "is not a regular file". */
  readonly reason: string;
}

export interface Scope {
  /** Records from before this time are left out. */
  readonly sinceMs: number;
  /** Called with the size of all files found so far, so that threads can start while the listing goes on. */
  readonly onListed?: (totalBytes: number) => void;
}

const MAX_DEPTH = 8;

/** A key that is the same for every path to one file. Undefined if the file system has no inode numbers. */
function identityOf(path: string, { dev, ino }: Stats): string | undefined {
  if (ino === 0) return undefined;
  return `${dev}:${Number.isSafeInteger(ino) ? ino : statSync(path, { bigint: true }).ino}`;
}

/**
 * Finds the transcripts under `root` that may hold records since a time, and adds what it cannot read to `skipped`. A
 * folder's own files come before those of its subfolders.
 */
export async function findFiles(
  root: string,
  { isTranscript, enters }: FileFilter,
  { sinceMs, onListed }: Scope,
  skipped: Skipped[],
): Promise<FoundFile[]> {
  const files: FoundFile[] = [];
  // Symbolic links are followed, so this guards against loops and against counting a file twice.
  const seen = new Set<string>();
  let totalBytes = 0;

  function attempt<Value>(path: string, read: () => Value): Value | undefined {
    try {
      return read();
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (!isMissing(error)) skipped.push({ path, reason: `cannot be read (${code})` });
      else if (isTranscript(path)) skipped.push({ path, reason: "vanished before it was read" });
      return undefined;
    }
  }

  /** Undefined for a file or folder that was already reached by another path. */
  function statIfNew(path: string): Stats | undefined {
    const stats = statSync(path);
    const identity = identityOf(path, stats);
    if (identity === undefined) return stats;
    if (seen.has(identity)) return undefined;
    seen.add(identity);
    return stats;
  }

  async function visit(folder: string, above: readonly string[]): Promise<void> {
    const entries = attempt(folder, () => readdirSync(folder, { withFileTypes: true })) ?? [];
    const folders: string[] = [];
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const names = [...above, entry.name];
      const isWanted = isTranscript(entry.name);
      if (!isWanted && (entry.isFile() || names.length === MAX_DEPTH || !enters(names))) continue;
      const path = folder + sep + entry.name;
      const stats = attempt(path, () => statIfNew(path));
      if (!stats) continue;
      if (stats.isDirectory()) {
        if (names.length < MAX_DEPTH && enters(names)) folders.push(entry.name);
      } else if (isWanted && !stats.isFile()) skipped.push({ path, reason: "is not a regular file" });
      // A copy or a restore can set the modification time back, but not the change time.
      else if (isWanted && (stats.mtimeMs >= sinceMs || stats.ctimeMs >= sinceMs)) {
        files.push({ path, names, bytes: stats.size, modifiedMs: Math.floor(stats.mtimeMs) });
        totalBytes += stats.size;
      }
    }
    onListed?.(totalBytes);
    for (const name of folders) await visit(folder + sep + name, [...above, name]);
  }

  await visit(root, []);
  return files;
}
