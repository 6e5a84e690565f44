import type { JsonObject } from "../base/formats/json.ts";
import { notice } from "../base/notice.ts";
import { endOf, readBetween, type Saved } from "./saved.ts";
import { textBlock } from "./tool-result.ts";

const MIN_PAGE_CHARS = 500;
const MAX_PAGE_CHARS = 1_000_000;
const PAGE_CHARS_PER_TOKEN = 4;

/** The size of a page: what was asked for, else by the threshold that the result was over. */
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
