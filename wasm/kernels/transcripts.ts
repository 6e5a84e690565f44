// Checks the JSON of each line of a transcript and picks out the fields that a shape names, without building any value.
// It knows no transcript format. ../transcript-scanner.ts drives it.
import { Keep } from "../transcript-layout";
import { LINE_FEED } from "./transcripts/ascii";
import { skipSpaces } from "./transcripts/grammar";
import { text } from "./transcripts/memory";
import { pick, pickedEnd } from "./transcripts/picker";
import { Row, Shape, Slot } from "./transcripts/shape";
import { timeMsOf } from "./transcripts/time";

export { reserve } from "./transcripts/memory";
export { fingerprint } from "./transcripts/words";

const BYTE_ORDER_MARK = 0xbfbbef;

let position: usize = 0;
let scanEnd: usize = 0;
/** Counted since `startScan`. */
export let unreadableLines = 0;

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

/** Starts on the lines between two offsets of the text buffer. The byte before `to` must be a line feed. */
export function startScan(from: usize, to: usize): void {
  position = text + from;
  scanEnd = text + to;
  unreadableLines = 0;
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

/** Returns the row of the next readable line, or null after the last. The row is valid until the next call. */
export function nextLine(shape: Shape): Row | null {
  while (position < scanEnd) {
    const start = skipSpaces((load<u32>(position) & 0xffffff) === BYTE_ORDER_MARK ? position + 3 : position);
    const row = pick(shape, start);
    const end = row ? skipSpaces(pickedEnd) : start;
    position = findLineFeed(end) + 1;
    if (load<u8>(end) !== LINE_FEED) unreadableLines++;
    else if (row) return row;
  }
  return null;
}
