// Picks the fields of a shape out of a JSON object, and checks the grammar of all the rest.
import { Keep, SLOT_BYTES } from "../../transcript-layout";
import { CLOSE_ARRAY, CLOSE_OBJECT, COMMA, isDigit, MINUS, OPEN_ARRAY, OPEN_OBJECT, QUOTE, ZERO } from "./ascii";
import { countItem, readColon, readKey, readScalar, size, skipSpaces, skipValue, TRUE } from "./grammar";
import { parseNumber } from "./imports";
import { clearArena, takeFromArena } from "./memory";
import { Place, Row, Shape, Slot } from "./shape";
import { decode, escapeBytes, firstCharacter, INVALID } from "./strings";
import { fingerprint, numberOfWord } from "./words";

/** Keeps the rows of one line to a few hundred MiB. */
const MAX_ROWS = 1_000_000;
const MAX_EXACT_DIGITS: usize = 15;
const NOT_A_COUNT: f64 = -1;

let rowCount = 0;
let wrongCounts = 0;

/** The address after the object that `pick` last read. */
export let pickedEnd: usize = 0;

function newRow(shape: Shape): Row {
  rowCount++;
  const row = takeFromArena(shape.rowBytes);
  for (let at: usize = 0; at < shape.rowBytes; at += SLOT_BYTES) v128.store(row + at, i32x4.splat(0));
  return changetype<Row>(row);
}

function emptyFields(place: Place, row: Row): void {
  const items = place.items;
  if (items) {
    // The rows of the list may hold wrong counts, which no longer make the line unreadable.
    const list = row.at(place.listField);
    let item: Row | null = changetype<Row | null>(list.start);
    while (item) {
      items.root.each(emptyFields, item);
      item = item.next;
    }
    list.start = 0;
  }
  if (place.keep === Keep.Nothing) return;
  if (place.keep === Keep.Count && row.at(place.field).number === NOT_A_COUNT) wrongCounts--;
  memory.fill(changetype<usize>(row.at(place.field)), 0, SLOT_BYTES);
}

/** The address of the decoded bytes of the string that was just read. */
function decoded(start: usize, end: usize): usize {
  if (!escapeBytes) return start + 1;
  const target = takeFromArena(end - start);
  decode(start + 1, end - 1, target);
  return target;
}

function countOf(start: usize, end: usize): f64 {
  let count: i64 = 0;
  let at = start;
  while (isDigit(load<u8>(at)) && at - start < MAX_EXACT_DIGITS) count = count * 10 + load<u8>(at++) - ZERO;
  if (at === end) return f64(count);
  const number = load<u8>(start) === QUOTE ? NOT_A_COUNT : parseNumber(start, end);
  return number >= 0 && number < f64.MAX_SAFE_INTEGER ? abs(Math.round(number)) : NOT_A_COUNT;
}

function fill(value: Slot, keep: Keep, start: usize, end: usize, bytes: usize): void {
  const first = i32(load<u8>(start));
  if (keep === Keep.Word) {
    if (first === QUOTE) value.start = numberOfWord(decoded(start, end), bytes);
  } else if (keep === Keep.Id) {
    if (first === QUOTE) value.number = fingerprint(decoded(start, end), bytes);
  } else if (keep === Keep.String) {
    if (first !== QUOTE) return;
    value.start = decoded(start, end);
    value.length = bytes;
  } else if (keep === Keep.Count) {
    if (first !== QUOTE && first !== MINUS && !isDigit(first)) return;
    value.start = start;
    value.number = countOf(start, end);
    if (value.number === NOT_A_COUNT) wrongCounts++;
  } else if (keep === Keep.Flag) {
    if (load<u32>(start) === TRUE) value.start = start;
  } else if (keep === Keep.Json || first === QUOTE) {
    value.start = start;
    value.length = end - start;
    value.size = bytes;
    if (first === QUOTE) value.firstCode = firstCharacter(start);
  }
}

function readObject(from: usize, place: Place, row: Row): usize {
  let at = inline.always(skipSpaces(from + 1));
  if (load<u8>(at) === CLOSE_OBJECT) return at + 1;
  let seen: u64 = 0;
  while (true) {
    const keyEnd = inline.always(readKey(at));
    if (!keyEnd) return INVALID;
    const child = inline.always(place.child(inline.always(decoded(at, keyEnd)), keyEnd - at - 2 - escapeBytes));
    at = inline.always(readColon(keyEnd));
    if (!at) return INVALID;
    if (child) {
      // If a key is repeated, only its last value counts, as with JSON.parse.
      if (seen & child.bit) child.each(emptyFields, row);
      seen |= child.bit;
      at = readValue(at, child, row);
    } else at = load<u8>(at) === QUOTE ? inline.always(readScalar(at)) : skipValue(at);
    if (!at) return INVALID;
    at = inline.always(skipSpaces(at));
    if (load<u8>(at) === CLOSE_OBJECT) return at + 1;
    if (load<u8>(at) !== COMMA) return INVALID;
    at = inline.always(skipSpaces(at + 1));
  }
}

function readList(from: usize, items: Shape, list: Slot): usize {
  let at = skipSpaces(from + 1);
  if (load<u8>(at) === CLOSE_ARRAY) return at + 1;
  let last: Row | null = null;
  while (rowCount <= MAX_ROWS) {
    countItem();
    if (load<u8>(at) === OPEN_OBJECT) {
      const row = newRow(items);
      if (last) last.next = row;
      else list.start = changetype<usize>(row);
      last = row;
      at = readObject(at, items.root, row);
    } else at = skipValue(at);
    if (!at) break;
    at = skipSpaces(at);
    if (load<u8>(at) === CLOSE_ARRAY) return at + 1;
    if (load<u8>(at) !== COMMA) break;
    at = skipSpaces(at + 1);
  }
  return INVALID;
}

function readValue(at: usize, place: Place, row: Row): usize {
  const first = i32(load<u8>(at));
  const items = place.items;
  const sizeBefore = size;
  let end = INVALID;
  if (first === OPEN_OBJECT) end = place.childCount > 0 ? readObject(at, place, row) : skipValue(at);
  else if (first === OPEN_ARRAY) end = items ? readList(at, items, row.at(place.listField)) : skipValue(at);
  else end = inline.always(readScalar(at));
  if (end && place.keep !== Keep.Nothing) fill(row.at(place.field), place.keep, at, end, size - sizeBefore);
  return end;
}

/**
 * Reads the object at an address into a row, overwriting the rows of the previous line. Returns null if the object is
 * not valid JSON, or if a `Count` field holds a string or a number out of range.
 */
export function pick(shape: Shape, at: usize): Row | null {
  if (load<u8>(at) !== OPEN_OBJECT) return null;
  clearArena();
  rowCount = 0;
  wrongCounts = 0;
  const row = newRow(shape);
  pickedEnd = readObject(at, shape.root, row);
  return pickedEnd && wrongCounts === 0 ? row : null;
}
