import { appendFileSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { MIB, statIfPresent } from "../../base/files/read.ts";
import { cacheDir, type Machine } from "../../base/machine.ts";
import { notice } from "../../base/notice.ts";
import { redact } from "../../base/redact.ts";
import { fileNamePart, printable } from "../../base/text.ts";
import type { LaunchableServer } from "../../config/server-spec.ts";

const FLUSH_EVERY_MS = 200;
/** If a server prints more than this between two flushes, only the latest output is logged. */
const MAX_PENDING_BYTES = 128 * 1024;
const MAX_FILE_BYTES = MIB;
const TAIL_CHARS = 1200;
const TAIL_LINES = 12;

/** Logs what a server prints besides its messages, redacted, to a file of bounded size. It keeps the last lines for errors. */
export class ServerLog {
  readonly #path: string;
  readonly #secrets: readonly string[];
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  #hasSkipped = false;
  #tail = "";
  #isSaved = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(server: LaunchableServer, machine: Machine) {
    this.#path = join(cacheDir(machine), "logs", `${fileNamePart(server.name)}-${server.key.slice(0, 8)}.log`);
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

  /** Lines to end an error with: the last output and where the rest is. Empty if the server printed nothing. */
  excerpt(): string {
    this.#flush(true);
    const lines = this.#tail.split("\n").filter((line) => line.trim());
    if (lines.length === 0) return "";
    const quoted = lines.slice(-TAIL_LINES).map((line) => `\n  | ${line}`);
    return ` Its last output:${quoted.join("")}${this.#isSaved ? `\nLog: ${this.#path}` : ""}`;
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
      if ((statIfPresent(this.#path)?.size ?? 0) > MAX_FILE_BYTES) renameSync(this.#path, `${this.#path}.1`);
      appendFileSync(this.#path, text, { mode: 0o600 });
      return true;
    } catch {
      return false;
    }
  }
}
