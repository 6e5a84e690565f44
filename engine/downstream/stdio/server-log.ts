import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { modifiedAtMs, sweep } from "../../base/cache/folder.ts";
import type { Clock } from "../../base/clock.ts";
import { digest } from "../../base/digest.ts";
import { moveFile, WAIT_MS } from "../../base/files/in-use.ts";
import { MIB, statIfPresent } from "../../base/files/read.ts";
import { cacheDir, type Machine } from "../../base/machine.ts";
import { notice } from "../../base/notice.ts";
import { redact } from "../../base/redact.ts";
import { fileNamePart, printable } from "../../base/text.ts";
import type { LaunchableServer } from "../../config/server-spec.ts";
import { lastWords } from "./last-words.ts";

const FLUSH_EVERY_MS = 200;
/** If a server prints more than this between two flushes, only the latest output is logged. */
const MAX_PENDING_BYTES = 128 * 1024;
const MAX_PROMPT_BYTES = 8 * 1024;
const MAX_FILE_BYTES = MIB;
/** How much of the latest output is searched for an error to quote. */
const TAIL_CHARS = MAX_PENDING_BYTES;
/** A log is idle if nothing was written to it for this long. Until then a remembered failure may name it. */
export const IDLE_AFTER_MS = 15 * 60_000;
export const MAX_IDLE_FILES = 50;

export function logsDir(cache: string): string {
  return join(cache, "logs");
}

/**
 * A log is named `SERVER-PLACE-KEY.log`. The key changes with the environment, so `logs` goes by the place, whose halves
 * stand for the server's entry and its folder.
 */
export function logPathOf(server: LaunchableServer, machine: Machine): string {
  const name = [fileNamePart(server.name), placeOf(server), server.key.slice(0, 8)].filter(Boolean).join("-");
  return join(logsDir(cacheDir(machine)), `${name}.log`);
}

function placeOf({ entry, folder = "" }: LaunchableServer): string | undefined {
  return entry && entry.slice(0, 4) + digest(folder).slice(0, 4);
}

/** Whether a log is this server's in its own folder, or that of the same entry in another. */
export function reachOfLog(server: LaunchableServer, path: string): "here" | "elsewhere" | undefined {
  const [, name, place, key] = /^(.+?)(?:-([0-9a-f]{8}))?-([0-9a-f]{8})\.log$/.exec(basename(path)) ?? [];
  if (key && server.key.startsWith(key)) return "here";
  if (!place || name !== fileNamePart(server.name) || !server.entry?.startsWith(place.slice(0, 4))) return undefined;
  return place === placeOf(server) ? "here" : "elsewhere";
}

function excerptOf(output: string, path: string | undefined): string {
  const quoted = lastWords(output).map((line) => `\n  | ${line}`);
  return quoted.length === 0 ? "" : ` Its last output:${quoted.join("")}${path ? `\nLog: ${path}` : ""}`;
}

/** As `ServerLog.excerpt`, from the file, for a caller that gives up on a server whose connection it does not hold. */
export function loggedExcerpt(server: LaunchableServer, machine: Machine): string {
  const path = logPathOf(server, machine);
  return statIfPresent(path) ? excerptOf(readFileSync(path, "utf8").slice(-TAIL_CHARS), path) : "";
}

/** Logs what a server prints besides its messages, redacted, to a file of bounded size. It keeps the last lines for errors. */
export class ServerLog {
  readonly #path: string;
  readonly #clock: Clock;
  readonly #secrets: readonly string[];
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  #hasSkipped = false;
  #tail = "";
  #isSaved = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(server: LaunchableServer, machine: Machine) {
    this.#path = logPathOf(server, machine);
    this.#clock = machine.clock;
    // A secret of several lines may be split between two flushes, so each of its lines is redacted by itself.
    this.#secrets = server.secrets.flatMap((secret) => secret.split(/\r?\n/));
  }

  write(bytes: Buffer): void {
    const kept = bytes.length > MAX_PENDING_BYTES ? Buffer.from(bytes.subarray(-MAX_PENDING_BYTES)) : bytes;
    this.#hasSkipped ||= kept !== bytes;
    this.#pending.push(kept);
    this.#pendingBytes += kept.length;
    if (this.#pendingBytes > 2 * MAX_PENDING_BYTES) {
      this.#hold(Buffer.concat(this.#pending).subarray(-MAX_PENDING_BYTES));
      this.#hasSkipped = true;
    }
    this.#timer ??= setTimeout(() => this.#flush(false), FLUSH_EVERY_MS).unref();
  }

  /** Writes the whole lines that wait, unless they are a flood. So whoever gets an answer finds what led to it in the log. */
  catchUp(): void {
    if (this.#timer && this.#pendingBytes <= MAX_PROMPT_BYTES) this.#flush(false);
  }

  /** Lines to end an error with: the last output and where the rest is. Empty if the server printed nothing. */
  excerpt(): string {
    this.#flush(true);
    return excerptOf(this.#tail, this.#isSaved ? this.#path : undefined);
  }

  close(): void {
    this.#flush(true);
  }

  #hold(bytes: Buffer): void {
    this.#pending = [bytes];
    this.#pendingBytes = bytes.length;
  }

  /** An unfinished line waits unless `all` is set, because it may end in half a secret. */
  #flush(all: boolean): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const bytes = Buffer.concat(this.#pending);
    const end = all ? bytes.length : bytes.lastIndexOf("\n") + 1;
    this.#hold(bytes.subarray(end));
    if (end === 0) return;
    let text = printable(redact(stripVTControlCharacters(bytes.toString("utf8", 0, end)), this.#secrets));
    if (this.#hasSkipped) {
      const halfSecretChars = Math.max(0, ...this.#secrets.map((secret) => secret.length));
      text = `${notice("Some output was skipped.")}\n${text.slice(halfSecretChars)}`;
      this.#hasSkipped = false;
    }
    this.#tail = (this.#tail + text).slice(-TAIL_CHARS);
    this.#isSaved = this.#save(text);
  }

  /** A log that cannot be written must not fail a call. Errors then quote the last lines, and name no file. */
  #save(text: string): boolean {
    try {
      mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
      const size = statIfPresent(this.#path)?.size;
      if (size === undefined) this.#sweep();
      else if (size > MAX_FILE_BYTES) moveFile(this.#path, `${this.#path}.1`, WAIT_MS.short);
      appendFileSync(this.#path, text, { mode: 0o600 });
      return true;
    } catch {
      return false;
    }
  }

  /** Each project and each edit of an entry makes a new file, so old ones go when one is made. */
  #sweep(): void {
    const [folder, idleBeforeMs] = [dirname(this.#path), this.#clock.now() - IDLE_AFTER_MS];
    sweep(folder, MAX_IDLE_FILES, (name) => modifiedAtMs(join(folder, name)) > idleBeforeMs);
  }
}
