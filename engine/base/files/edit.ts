import {
  accessSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  realpathSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { hasCode, messageOf, RouterError } from "../errors.ts";
import { mayBeInUse, onceFree, removeFile } from "./in-use.ts";
import { MAX_CONFIG_BYTES, MIB, readVerbatim, sizeLimit, statIfPresent, withoutBom } from "./read.ts";

export interface Edit {
  /** Gets the file's present text, which is empty if there is no file. */
  change(text: string): string;
  /** Throws unless the changed text is fit to be saved. */
  verify(text: string): void;
  /** Without it, the file keeps its mode. */
  readonly mode?: number;
  /** The text that is replaced is kept in `PATH.bak`. */
  readonly isBackedUp?: boolean;
}

/**
 * Gets a file's exact text and returns its new text. In both, undefined means that there is no file. It is called again
 * if another program changes the file meanwhile.
 */
export type Rewrite = (verbatim: string | undefined) => string | undefined;

export const OWNER_ONLY = 0o600;

const LOCK = { realpath: false, stale: 10_000, retries: { retries: 120, minTimeout: 20, maxTimeout: 200 } };
const MAX_LOST_RACES = 5;

/** Runs `work` while holding the folder `PATH.lock`, which is also how Claude Code locks its state file. */
export async function withLock<Result>(path: string, work: () => Result | Promise<Result>): Promise<Result> {
  // A CommonJS package that is imported dynamically is sure to have only its default export.
  const { lock } = (await import("proper-lockfile")).default;
  let isLost = false;
  const onCompromised = (): void => {
    // By default a lost lock ends the process. Going on is safe, since every write checks for another program's change.
    isLost = true;
  };
  const release = await lock(path, { ...LOCK, onCompromised }).catch((error: unknown) => {
    throw cannotWrite(path, error);
  });
  try {
    return await work();
  } finally {
    if (!isLost) await release();
  }
}

export function cannotWrite(path: string, error: unknown): RouterError {
  if (error instanceof RouterError) return error;
  const because = (cause: string, fix?: string): RouterError =>
    new RouterError("cannot-write", `${path}: cannot be saved (${cause}).`, { cause: error, fix });
  if (hasCode(error, "ENOSPC", "EDQUOT")) return because("the disk is full");
  if (hasCode(error, "ELOCKED")) return because(messageOf(error), `If no program is writing it, remove ${path}.lock.`);
  if (!mayBeInUse(error)) return because(messageOf(error));
  return because("another program has it open, or you may not change it", "Close that program, and try again.");
}

export function refuseBrokenLink(path: string): void {
  if (statIfPresent(path) || !lstatSync(path, { throwIfNoEntry: false })) return;
  throw new RouterError("bad-file", `${path}: is a link to nothing.`);
}

/** A rename replaces even a read-only file, so the permission has to be checked first. */
export function refuseReadOnly(path: string): void {
  refuseBrokenLink(path);
  const stats = statIfPresent(path);
  if (!stats) return;
  if (!(stats.mode & 0o222)) throw cannotWrite(path, "it is read-only");
  try {
    accessSync(path, constants.W_OK);
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

/** A file over the limit could not be read back, and so could not be restored. */
export function refuseOversize(path: string, text: string, maxBytes = MAX_CONFIG_BYTES): void {
  const limit = sizeLimit(path, maxBytes);
  if (Buffer.byteLength(text) <= limit) return;
  throw new RouterError("too-large", `${path}: would grow past the limit of ${limit / MIB} MiB.`);
}

function draftPath(path: string): string {
  return join(dirname(path), `.${basename(path)}.autorouter-draft`);
}

/**
 * Replaces a file atomically, by writing a draft and renaming it. `isWanted` can still cancel just before the rename.
 * The caller holds a lock, so the draft has a fixed name, and one left by a killed process is overwritten. The npm packages
 * for atomic writes do not notice a short write, and so truncate the file on a full disk.
 */
export function replaceFile(path: string, text: string, mode?: number, isWanted = (): boolean => true): boolean {
  const old = statIfPresent(path);
  const draft = draftPath(path);
  const finalMode = mode ?? (old && old.mode & 0o7777);
  removeFile(draft);
  try {
    const file = openSync(draft, "wx", finalMode === undefined ? 0o666 : OWNER_ONLY);
    try {
      writeFileSync(file, text);
      const { uid, gid } = fstatSync(file);
      if (old && process.getuid?.() === 0 && (old.uid !== uid || old.gid !== gid)) fchownSync(file, old.uid, old.gid);
      if (finalMode !== undefined) fchmodSync(file, finalMode);
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    // A program that has the file open may be writing it, so each try asks again.
    return onceFree(() => {
      if (!isWanted()) return false;
      renameSync(draft, path);
      return true;
    });
  } finally {
    removeFile(draft);
  }
}

function rewriteLocked(target: string, rewrite: Rewrite, mode: number | undefined): boolean {
  const read = (): string | undefined => readVerbatim(target, MAX_CONFIG_BYTES);
  // A killed run may have left its draft, which this one would not overwrite if it only deletes the file.
  removeFile(draftPath(target));
  // Most harnesses take no lock, so the file is read once more just before it is replaced.
  for (let races = 0; races < MAX_LOST_RACES; races++) {
    const before = read();
    const after = rewrite(before);
    if (after === before) return false;
    refuseReadOnly(target);
    refuseOversize(target, after ?? "");
    if (after === undefined) removeFile(target);
    if (after === undefined || replaceFile(target, after, mode, () => read() === before)) return true;
  }
  throw cannotWrite(target, "another program keeps changing it");
}

/**
 * The one way to change a person's file: lock, re-read, edit, rename. It writes through a symbolic link, and keeps the
 * file's mode unless given one. Returns whether the file changed.
 */
export async function rewriteFile(path: string, rewrite: Rewrite, mode?: number): Promise<boolean> {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: mode === undefined ? 0o777 : 0o700 });
    const isLink = statIfPresent(path) && lstatSync(path).isSymbolicLink();
    if (!isLink) return await withLock(path, () => rewriteLocked(path, rewrite, mode));
    // Another program may lock either name.
    const target = realpathSync(path);
    return await withLock(path, () => withLock(target, () => rewriteLocked(target, rewrite, mode)));
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

/** Removes the lock and the draft that a killed run left beside a file. A lock that is in use is waited for. */
export async function clearStaleLock(path: string): Promise<void> {
  if (statIfPresent(`${path}.lock`)) await rewriteFile(path, (verbatim) => verbatim);
}

/** Applies `change` to a file's exact text, keeping a byte order mark. A missing file stays so if nothing changes. */
export function changeText(verbatim: string | undefined, change: (text: string) => string): string | undefined {
  const before = withoutBom(verbatim ?? "");
  const after = change(before);
  return after === before ? verbatim : (verbatim?.slice(0, verbatim.length - before.length) ?? "") + after;
}

/** Changes a file, and checks the result before it is saved. Returns whether the file changed. */
export function editFile(path: string, edit: Edit): Promise<boolean> {
  const checked = (before: string): string => {
    const after = edit.change(before);
    if (after !== before) edit.verify(after);
    return after;
  };
  const rewrite: Rewrite = (verbatim) => {
    const after = changeText(verbatim, checked);
    if (edit.isBackedUp && verbatim !== undefined && after !== verbatim)
      replaceFile(`${path}.bak`, verbatim, OWNER_ONLY);
    return after;
  };
  return rewriteFile(path, rewrite, edit.mode);
}
