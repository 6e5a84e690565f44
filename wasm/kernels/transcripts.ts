// Checks the JSON of each line of a transcript and picks out the fields that a shape names, without building any value.
// It knows no transcript format. ../transcript-scanner.ts drives it.
import { Keep } from "../transcript-layout";
import { LINE_FEED } from "./transcripts/ascii";
import { skipSpaces } from "./transcripts/grammar";
import { onLine } from "./transcripts/imports";
import { text } from "./transcripts/memory";
import { pick, pickedEnd } from "./transcripts/picker";
import { Shape, Slot } from "./transcripts/shape";
import { timeMsOf } from "./transcripts/time";

export { reserve } from "./transcripts/memory";
export { fingerprint } from "./transcripts/words";

const BYTE_ORDER_MARK = 0xbfbbef;

export function newShape(rowBytes: usize): Shape {
  return new Shape(rowBytes);
}

/** Adds a field whose path is in the text buffer. With `items`, the field is a list of rows of that shape. */
export function addField(shape: Shape, pathBytes: usize, offset: usize, keep: Keep, items: Shape | null): void {
  const place = shape.placeAt(text, pathBytes);
  if (items) {
    place.items = items;
    place.listField = offset;
  } else {
    place.keep = keep;
    place.field = offset;
  }
}

export function timeMsIn(string: Slot): f64 {
  return timeMsOf(string.start, string.length);
}

function findLineFeed(from: usize): usize {
  let at = from;
  while (true) {
    const found = i8x16.bitmask(i8x16.eq(v128.load(at), i8x16.splat(i8(LINE_FEED))));
    if (found) return at + ctz(found);
    at += 16;
  }
}

/**
 * Calls `onLine` for each readable line between two offsets of the text buffer, and returns the number of unreadable
 * ones. The byte before `to` must be a line feed.
 */
export function scan(shape: Shape, from: usize, to: usize): i32 {
  let unreadableLines = 0;
  for (let at = text + from; at < text + to; ) {
    const start = skipSpaces((load<u32>(at) & 0xffffff) === BYTE_ORDER_MARK ? at + 3 : at);
    const row = pick(shape, start);
    const end = row ? skipSpaces(pickedEnd) : start;
    if (load<u8>(end) !== LINE_FEED) unreadableLines++;
    else if (row) onLine(changetype<usize>(row));
    at = findLineFeed(end) + 1;
  }
  return unreadableLines;
}
