// JSON's grammar, apart from strings. It accepts what JSON.parse accepts, down to a depth of MAX_DEPTH, and builds nothing.
import {
  COLON,
  COMMA,
  isDigit,
  LETTER_E,
  MINUS,
  OPEN_ARRAY,
  OPEN_OBJECT,
  PLUS,
  POINT,
  QUOTE,
  RETURN,
  SPACE,
  TAB,
  ZERO,
} from "./ascii";
import { escapeBytes, INVALID, readString } from "./strings";

// Four letters as one little-endian number.
export const TRUE = 0x65757274;
const NULL = 0x6c6c756e;
const FALS = 0x736c6166;

const MAX_DEPTH: usize = 65536;
/** A stack of the open brackets. In ASCII, a closing bracket's code is that of its opening bracket plus 2. */
const BRACKETS = heap.alloc(MAX_DEPTH);

const SCALAR_BYTES = 4;
const MEMBER_BYTES = 4;

/**
 * The running size of all that was read. A string counts as its decoded bytes, and any other value as about the bytes of
 * its compact JSON, so that spacing and escapes make no difference.
 */
export let size: usize = 0;

export function skipSpaces(from: usize): usize {
  let at = from;
  for (let byte = load<u8>(at); i32(byte) <= SPACE; byte = load<u8>(++at)) {
    if (byte !== SPACE && byte !== TAB && byte !== RETURN) break;
  }
  return at;
}

/** Reads one or more digits. */
function readDigits(from: usize): usize {
  let at = from;
  while (isDigit(load<u8>(at))) at++;
  return at > from ? at : INVALID;
}

function readNumber(from: usize): usize {
  let at = load<u8>(from) === MINUS ? from + 1 : from;
  at = load<u8>(at) === ZERO ? at + 1 : readDigits(at);
  if (at && load<u8>(at) === POINT) at = readDigits(at + 1);
  if (at && (load<u8>(at) | 0x20) === LETTER_E) {
    const sign = load<u8>(at + 1);
    at = readDigits(sign === PLUS || sign === MINUS ? at + 2 : at + 1);
  }
  return at;
}

/** Reads a string, a number, `true`, `false` or `null`. */
export function readScalar(at: usize): usize {
  if (load<u8>(at) === QUOTE) {
    const end = inline.always(readString(at));
    size += end - at - 2 - escapeBytes;
    return end;
  }
  size += SCALAR_BYTES;
  const letters = load<u32>(at);
  if (letters === TRUE || letters === NULL) return at + 4;
  return letters === FALS && load<u8>(at + 4) === LETTER_E ? at + 5 : readNumber(at);
}

export function readKey(at: usize): usize {
  if (load<u8>(at) !== QUOTE) return INVALID;
  const end = inline.always(readString(at));
  size += end - at - 2 - escapeBytes + MEMBER_BYTES;
  return end;
}

/** Skips the colon after a key, and returns the start of the value. `keyEnd` may be INVALID, which is passed on. */
export function readColon(keyEnd: usize): usize {
  if (!keyEnd) return INVALID;
  const at = inline.always(skipSpaces(keyEnd));
  return load<u8>(at) === COLON ? inline.always(skipSpaces(at + 1)) : INVALID;
}

export function countItem(): void {
  size++;
}

export function skipValue(from: usize): usize {
  let at = from;
  let depth: usize = 0;
  while (true) {
    let bracket = i32(load<u8>(at));
    let isOpen = false;
    if (bracket === OPEN_OBJECT || bracket === OPEN_ARRAY) {
      if (depth === MAX_DEPTH) return INVALID;
      at = inline.always(skipSpaces(at + 1));
      isOpen = load<u8>(at) !== bracket + 2;
      if (!isOpen) at++;
      else store<u8>(BRACKETS + depth++, bracket);
    } else at = inline.always(readScalar(at));

    // Close brackets until a comma shows that another value follows.
    while (!isOpen) {
      if (!at || depth === 0) return at;
      bracket = load<u8>(BRACKETS + depth - 1);
      at = inline.always(skipSpaces(at));
      const next = i32(load<u8>(at++));
      isOpen = next === COMMA;
      if (isOpen) at = inline.always(skipSpaces(at));
      else if (next === bracket + 2) depth--;
      else return INVALID;
    }
    if (bracket === OPEN_ARRAY) countItem();
    else at = inline.always(readColon(inline.always(readKey(at))));
    if (!at) return INVALID;
  }
}
