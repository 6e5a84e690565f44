// The pages of an SQLite database as of one commit, taken from its file and its write-ahead log. The format is at
// https://www.sqlite.org/fileformat2.html.
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { statIfPresent } from "../files/read.ts";

export const HEADER_BYTES = 100;
const LOG_HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;
const SMALLEST_PAGE_BYTES = 512;
const UTF_8 = 1;

function bytesAt(file: number, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  if (readSync(file, bytes, 0, length, position) < length) throw new Error("it is cut short");
  return bytes;
}

function openIfFile(path: string): number | undefined {
  return statIfPresent(path)?.isFile() ? openSync(path, "r") : undefined;
}

/** The log's running checksum, which covers its header and every frame so far. */
class Checksum {
  readonly #isLittleEndian: boolean;
  #first = 0;
  #second = 0;

  constructor(header: Buffer) {
    this.#isLittleEndian = header.readUInt8(3) % 2 === 0;
    this.add(header.subarray(0, 24));
  }

  add(bytes: Buffer): void {
    const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = 0; at < bytes.length; at += 8) {
      this.#first = (this.#first + words.getInt32(at, this.#isLittleEndian) + this.#second) | 0;
      this.#second = (this.#second + words.getInt32(at + 4, this.#isLittleEndian) + this.#first) | 0;
    }
  }

  isAt(bytes: Buffer, at: number): boolean {
    return bytes.readInt32BE(at) === this.#first && bytes.readInt32BE(at + 4) === this.#second;
  }
}

/** Where the log has the latest committed version of each page. */
function loggedPages(log: number, header: Buffer, pageBytes: number): Map<number, number> {
  const committed = new Map<number, number>();
  const pending: [number, number][] = [];
  const checksum = new Checksum(header);
  const frame = Buffer.allocUnsafe(FRAME_HEADER_BYTES + pageBytes);
  for (let at = LOG_HEADER_BYTES; readSync(log, frame, 0, frame.length, at) === frame.length; at += frame.length) {
    checksum.add(frame.subarray(0, 8));
    checksum.add(frame.subarray(FRAME_HEADER_BYTES));
    // A frame with another salt is left over from before the last checkpoint. One with a wrong sum is half written.
    if (!header.subarray(16, 24).equals(frame.subarray(8, 16)) || !checksum.isAt(frame, 16)) break;
    pending.push([frame.readUInt32BE(0), at + FRAME_HEADER_BYTES]);
    if (frame.readUInt32BE(4) > 0) for (const [page, position] of pending.splice(0)) committed.set(page, position);
  }
  return committed;
}

/** It takes no lock, so a writer can overwrite its pages. What was read is right only if it is not stale afterwards. */
export class Snapshot {
  readonly #file: number;
  readonly #log: number | undefined;
  readonly #stamp: string;
  readonly #logHeader: Buffer;
  #layout: { pageBytes: number; usableBytes: number; logged: Map<number, number> | undefined } | undefined;

  constructor(path: string) {
    const file = openIfFile(path);
    if (file === undefined) throw new Error("it is not a file");
    this.#file = file;
    try {
      this.#stamp = this.#readStamp();
      this.#log = openIfFile(`${path}-wal`);
      this.#logHeader = this.#readLogHeader();
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** A page, without the bytes that extensions reserve at its end. Pages are numbered from 1. */
  page(number: number): Buffer {
    if (number === 0) throw new Error("it refers to page 0");
    this.#layout ??= this.#readLayout();
    const { pageBytes, usableBytes, logged } = this.#layout;
    const position = logged?.get(number);
    return this.#log !== undefined && position
      ? bytesAt(this.#log, position, usableBytes)
      : bytesAt(this.#file, (number - 1) * pageBytes, usableBytes);
  }

  /** A commit only adds to the log. Pages are overwritten by a checkpoint, and when the log starts again after one. */
  isStale(): boolean {
    return this.#readStamp() !== this.#stamp || !this.#readLogHeader().equals(this.#logHeader);
  }

  close(): void {
    closeSync(this.#file);
    if (this.#log !== undefined) closeSync(this.#log);
  }

  #readStamp(): string {
    const { size, mtimeNs } = fstatSync(this.#file, { bigint: true });
    return `${size} ${mtimeNs}`;
  }

  /** All zeros if the log is missing or empty. */
  #readLogHeader(): Buffer {
    const header = Buffer.alloc(LOG_HEADER_BYTES);
    if (this.#log !== undefined) readSync(this.#log, header, 0, header.length, 0);
    return header;
  }

  #readLayout() {
    const header = bytesAt(this.#file, 0, HEADER_BYTES);
    const pageBytes = header.readUInt16BE(16) === 1 ? 65536 : header.readUInt16BE(16);
    const isPageSize = pageBytes >= SMALLEST_PAGE_BYTES && Number.isInteger(Math.log2(pageBytes));
    if (header.toString("latin1", 0, 15) !== "SQLite format 3" || !isPageSize) {
      throw new Error("it is not an SQLite database");
    }
    if (header.readUInt32BE(56) > UTF_8) throw new Error("its text is not UTF-8");
    const logged = this.#log === undefined ? undefined : loggedPages(this.#log, this.#logHeader, pageBytes);
    return { pageBytes, usableBytes: pageBytes - header.readUInt8(20), logged };
  }
}
