import { isAscii } from "node:buffer";
import { closeSync, openSync, readSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { randomHex } from "../base/digest.ts";
import { messageOf, RouterError } from "../base/errors.ts";
import { removeFile, WAIT_MS } from "../base/files/in-use.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { notice } from "../base/notice.ts";
import { fileNamePart } from "../base/text.ts";
import type { Format } from "./shape.ts";
import { textBlock } from "./tool-result.ts";

const BLOCK_BYTES = 128 * 1024;

/** Where results go. A `problem` says why the folder could not be made. */
export type Destination = { readonly folder: string } | { readonly problem: string };

/** A position in a saved text, in UTF-16 characters and in UTF-8 bytes. */
export interface Mark {
  readonly char: number;
  readonly byte: number;
}

/** One saved text. It is plain data, since it crosses threads. */
export interface Saved {
  /** Eight hex digits: its id is `result:HANDLE`. */
  readonly handle: string;
  readonly format: Format;
  /** A file, or memory when the file could not be written. */
  readonly place: { readonly path: string } | { readonly bytes: Uint8Array; readonly problem: string };
  /** One at the start, one after each block and one at the end, so that a page is found without decoding all before it. */
  readonly marks: readonly Mark[];
  /** What its server said about trusting it, repeated on every page. */
  readonly warning?: string;
  /** Where its rows stood in the server's answer, as jq writes it, if they came in an envelope. */
  readonly rowsPath?: string;
}

export function endOf({ marks }: Saved): Mark {
  return marks.at(-1) ?? { char: 0, byte: 0 };
}

/** Saves `bytes` to a new file. If that fails, no file is left and they are kept in memory. */
export function save(
  data: { format: Format; bytes: Buffer; warning?: string; rowsPath?: string },
  name: string,
  destination: Destination,
): Saved {
  const { format, bytes, warning, rowsPath } = data;
  const handle = randomHex(4);
  const written = writeNewFile(destination, `${fileNamePart(name)}-${handle}.${format}`, bytes);
  const place = "path" in written ? written : { ...written, bytes: new Uint8Array(bytes) };
  return { handle, format, warning, rowsPath, marks: marksOf(bytes), place };
}

/** A result that was in memory, now in a file. Undefined if that still cannot be written. */
export function movedToFile(saved: Saved, destination: Destination): Saved | undefined {
  if ("path" in saved.place) return saved;
  const place = writeNewFile(destination, `result-${saved.handle}.${saved.format}`, saved.place.bytes);
  return "path" in place ? { ...saved, place } : undefined;
}

function writeNewFile(
  destination: Destination,
  name: string,
  bytes: Uint8Array,
): { path: string } | { problem: string } {
  if ("problem" in destination) return destination;
  const path = join(destination.folder, name);
  try {
    const file = openSync(path, "wx", 0o600);
    try {
      writeFileSync(file, bytes);
    } catch (error) {
      removeFile(path, WAIT_MS.short);
      throw error;
    } finally {
      closeSync(file);
    }
    return { path };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

/** The text from one mark to another. */
export function readBetween({ handle, place }: Saved, from: Mark, to: Mark): string {
  const length = to.byte - from.byte;
  if ("bytes" in place) return Buffer.from(place.bytes.buffer, place.bytes.byteOffset + from.byte, length).toString();
  try {
    const bytes = Buffer.allocUnsafe(length);
    const file = openSync(place.path, "r");
    try {
      if (readSync(file, bytes, 0, length, from.byte) < length) throw new Error("its file was changed");
    } finally {
      closeSync(file);
    }
    return bytes.toString();
  } catch (error) {
    throw new RouterError("bad-file", `result:${handle} cannot be read: ${messageOf(error)}.`, {
      fix: "Make the call again.",
    });
  }
}

/** The whole text, in pieces that end at line ends, so that a large one is never in memory at once. */
export function* batchesOf(saved: Saved, blocksPerBatch: number): Generator<string> {
  const { marks } = saved;
  let unfinished = "";
  for (let at = 0; at < marks.length - 1; at += blocksPerBatch) {
    const text = readBetween(saved, marks[at] as Mark, marks[at + blocksPerBatch] ?? endOf(saved));
    const end = text.lastIndexOf("\n") + 1;
    if (end > 0) yield unfinished + text.slice(0, end);
    unfinished = end > 0 ? text.slice(end) : unfinished + text;
  }
  if (unfinished) yield unfinished;
}

function marksOf(bytes: Buffer): Mark[] {
  const marks: Mark[] = [{ char: 0, byte: 0 }];
  for (let char = 0, byte = 0; byte < bytes.length; ) {
    let end = Math.min(byte + BLOCK_BYTES, bytes.length);
    while (((bytes[end] ?? 0) & 0xc0) === 0x80) end++;
    const block = bytes.subarray(byte, end);
    char += isAscii(block) ? block.length : block.toString().length;
    byte = end;
    marks.push({ char, byte });
  }
  return marks;
}

const MIN_PAGE_CHARS = 500;
const MAX_PAGE_CHARS = 1_000_000;
const PAGE_CHARS_PER_TOKEN = 4;

/** The size of a page: `asked` if it is given, else about as many characters as the spill threshold allows. */
export function pageChars(thresholdTokens: number, asked?: number): number {
  return Math.min(Math.max(asked ?? thresholdTokens * PAGE_CHARS_PER_TOKEN, MIN_PAGE_CHARS), MAX_PAGE_CHARS);
}

/** Up to `limit` characters from `offset`, cut at a line end if there is one, and never ending inside a character. */
function readPage(saved: Saved, offset: number, limit: number): string {
  const end = endOf(saved);
  const from = saved.marks.findLast((mark) => mark.char <= offset) ?? end;
  const to = saved.marks.find((mark) => mark.char >= offset + limit) ?? end;
  const text = readBetween(saved, from, to).slice(offset - from.char, offset - from.char + limit);
  if (offset + limit >= end.char) return text;
  return text.slice(0, text.lastIndexOf("\n") + 1) || text.replace(/[\ud800-\udbff]$/, "");
}

/** A page in a block of its own, so that pages rejoin exactly, then a line that says how to go on. */
export function pageBlocks(saved: Saved, offset: number, limit: number): JsonObject[] {
  const text = readPage(saved, offset, limit);
  // Model APIs refuse half a character.
  if (offset > 0 && /^[\udc00-\udfff]/.test(text)) return pageBlocks(saved, offset - 1, limit);
  const [next, total] = [offset + text.length, endOf(saved).char];
  const onward = next < total ? `Next: ${pageCall(saved, next)}` : "That is the end.";
  const footer = textBlock(notice(`Characters ${offset} to ${next} of ${total}. ${onward}`));
  return text ? [textBlock(text), footer] : [footer];
}

export function pageCall({ handle }: Saved, offset: number): string {
  return `call_capability {"id":"result:${handle}","arguments":{"offset":${offset}}}`;
}
