import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import { cacheFilesIn, modifiedAtMs } from "../base/cache/folder.ts";
import { isMissing, messageOf, RouterError } from "../base/errors.ts";
import { MIB, statIfPresent } from "../base/files/read.ts";
import { cacheDir } from "../base/machine.ts";
import { redact } from "../base/redact.ts";
import { logsDir, reachOfLog } from "../downstream/stdio/server-log.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";
import { findRunning, useOf } from "./server-use.ts";

/** More than a log grows to before it is rotated. */
const MAX_READ_BYTES = 4 * MIB;

/**
 * The logs of a server, newest first: one for each environment that has started it in this project. If there is none,
 * those that the same entry has in other projects.
 */
export async function logsOf(workspace: Workspace, server: RoutedServer): Promise<string[]> {
  const dir = logsDir(cacheDir(workspace.machine));
  const { connections, failures, holders } = useOf(workspace, server, await findRunning(workspace.machine));
  const known = [
    ...connections,
    ...failures.map(({ log }) => ({ log, isHere: true })),
    ...holders.map(({ logPath, isHere }) => ({ log: logPath, isHere })),
  ];
  const logs = cacheFilesIn(dir).flatMap((name) => {
    const path = join(dir, name);
    const [reach, users] = [reachOfLog(server, path), known.filter(({ log }) => log === path)];
    if (!reach && users.length === 0) return [];
    return { path, isHere: reach === "here" || users.some(({ isHere }) => isHere), atMs: modifiedAtMs(path) };
  });
  const here = logs.filter(({ isHere }) => isHere);
  return (here.length > 0 ? here : logs).sort((a, b) => b.atMs - a.atMs).map(({ path }) => path);
}

/** Reads logs from where it last left off. It knows a file by its inode, so it loses nothing when one is rotated. */
export class LogReader {
  readonly #secrets: readonly string[];
  /** By a log's path, how far each of its two files has been read. */
  readonly #offsets = new Map<string, Map<string, number>>();

  constructor({ secrets }: RoutedServer) {
    this.#secrets = secrets;
  }

  /** The lines that were added to a log since the last call. They are redacted, and not yet fit for a terminal. */
  read(path: string): string[] {
    const before = this.#offsets.get(path);
    const offsets = new Map<string, number>();
    // The newer file is read first. If it is rotated meanwhile, it is then met again under its other name.
    const texts = [path, `${path}.1`].map((file) => readOn(file, offsets, before)).reverse();
    this.#offsets.set(path, offsets);
    return texts.flatMap((text) =>
      text
        ? redact(text, this.#secrets)
            .replace(/\r?\n$/, "")
            .split(/\r?\n/)
        : [],
    );
  }
}

function readOn(path: string, offsets: Map<string, number>, before: ReadonlyMap<string, number> | undefined): string {
  if (!statIfPresent(path)?.isFile()) return "";
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    const { ino, size } = fstatSync(file, { bigint: true });
    const [id, end] = [String(ino), Number(size)];
    if (offsets.has(id)) return "";
    const known = before?.get(id) ?? 0;
    // A file that is shorter than it was is a new one.
    const start = Math.max(known > end ? 0 : known, end - MAX_READ_BYTES);
    const bytes = Buffer.alloc(end - start);
    const count = readSync(file, bytes, 0, bytes.length, start);
    offsets.set(id, start + count);
    return bytes.toString("utf8", 0, count);
  } catch (error) {
    if (isMissing(error)) return "";
    throw new RouterError("bad-file", `${path}: cannot be read (${messageOf(error)}).`, { cause: error });
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
