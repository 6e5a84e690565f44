// Reads JSON strings. The text always ends in a line feed, which stops every loop.
import {
  BACKSLASH,
  LETTER_B,
  LETTER_F,
  LETTER_N,
  LETTER_R,
  LETTER_T,
  LETTER_U,
  LINE_FEED,
  QUOTE,
  RETURN,
  SPACE,
  TAB,
  ZERO,
} from "./ascii";

/**
 * Each reading function takes the address of a value's first byte and returns the address after its last, or INVALID on
 * a syntax error.
 */
export const INVALID: usize = 0;

// "u000" as one little-endian number.
const U000 = 0x30303075;
const BACKSPACE = 0x08;
const FORM_FEED = 0x0c;
const REPLACEMENT_CHARACTER = 0xfffd;

// Constant vectors are kept in memory. Loaded once before a loop, they stay in registers, whereas V8 would rebuild a
// literal at each use.
const SPLATS = memory.data(64, 16);
// The common escape letters (" t f \ n /), each at the index given by its low four bits, for a lookup by swizzle.
// Every other entry holds a value that no byte with those low bits can equal.
const PLAIN_ESCAPES = memory.data<u8>([1, 0, 0x22, 0, 0x74, 0, 0x66, 0, 0, 0, 0, 0, 0x5c, 0, 0x6e, 0x2f], 16);
v128.store(SPLATS, i8x16.splat(2));
v128.store(SPLATS, i8x16.splat(i8(BACKSLASH)), 16);
v128.store(SPLATS, i8x16.splat(i8(SPACE)), 32);
v128.store(SPLATS, i8x16.splat(0x0f), 48);

/** By how many bytes the last string read shrinks when its escapes are decoded. */
export let escapeBytes: usize = 0;

/** 64 bits whose two halves are `half`. */
function both(half: u32): u64 {
  return (u64(half) << 32) | half;
}

/** The value of a hex digit, or -1. */
function hexDigit(at: usize): i32 {
  const byte = i32(load<u8>(at));
  const letter = (byte | 0x20) - 0x61;
  return select(byte - ZERO, select(letter + 10, -1, u32(letter) < 6), u32(byte - ZERO) < 10);
}

/** The value of four hex digits, or a negative number. */
function hex4(at: usize): i32 {
  return inline.always((hexDigit(at) << 12) | (hexDigit(at + 1) << 8) | (hexDigit(at + 2) << 4) | hexDigit(at + 3));
}

/** Whether `code` and the escape at `next` form a UTF-16 surrogate pair. */
function opensPair(code: i32, next: usize): bool {
  return (
    code >> 10 === 0x36 &&
    load<u8>(next) === BACKSLASH &&
    load<u8>(next + 1) === LETTER_U &&
    hex4(next + 2) >> 10 === 0x37
  );
}

/** Checks an escape letter that PLAIN_ESCAPES lacks. Returns how many of its bytes decoding drops, or -1. */
function rareEscape(at: usize): i32 {
  // By far the most common is a control character, such as the ESC that starts a colour in shell output.
  if ((load<u32>(at) & 0xfeffffff) === U000 && inline.always(hexDigit(at + 4)) >= 0) return 4;
  const letter = load<u8>(at);
  if (letter === LETTER_R || letter === LETTER_B) return 0;
  const code = letter === LETTER_U ? hex4(at + 1) : -1;
  if (code < 0) return -1;
  if (code < 0x80) return 4;
  if (code < 0x800) return 3;
  // A lone surrogate takes three bytes, and a pair four.
  return opensPair(code, at + 5) ? 4 : 2;
}

/** One bit for each byte of four compared vectors. */
function bits(a: v128, b: v128, c: v128, d: v128): u64 {
  const low = u32(i8x16.bitmask(a) | (i8x16.bitmask(b) << 16));
  const high = u32(i8x16.bitmask(c) | (i8x16.bitmask(d) << 16));
  return u64(low) | (u64(high) << 32);
}

/** Flipping bit 1 swaps the quote with the space, so that one comparison finds both quotes and control characters. */
function quotesAndControls(bytes: v128, bit1: v128, space: v128): v128 {
  return i8x16.eq(i8x16.max_u(v128.xor(bytes, bit1), space), space);
}

function plainEscapes(bytes: v128, table: v128, lowBits: v128): v128 {
  return i8x16.eq(i8x16.swizzle(table, v128.and(bytes, lowBits)), bytes);
}

/** Reads the rest of a string, 64 bytes at a time. Nearly all of a transcript's bytes pass through here. */
function longString(from: usize): usize {
  const ODD_BITS: u64 = both(0xaaaaaaaa);
  const bit1 = v128.load(SPLATS);
  const backslash = v128.load(SPLATS, 16);
  const space = v128.load(SPLATS, 32);
  const lowBits = v128.load(SPLATS, 48);
  const table = v128.load(PLAIN_ESCAPES);
  let firstIsEscaped: u64 = 0;
  let dropped: usize = 0;
  let at = from;
  while (true) {
    const a = v128.load(at);
    const b = v128.load(at, 16);
    const c = v128.load(at, 32);
    const d = v128.load(at, 48);
    const stops = inline.always(
      bits(
        inline.always(quotesAndControls(a, bit1, space)),
        inline.always(quotesAndControls(b, bit1, space)),
        inline.always(quotesAndControls(c, bit1, space)),
        inline.always(quotesAndControls(d, bit1, space)),
      ),
    );
    const slashes = inline.always(
      bits(i8x16.eq(a, backslash), i8x16.eq(b, backslash), i8x16.eq(c, backslash), i8x16.eq(d, backslash)),
    );
    const plain = inline.always(
      bits(
        inline.always(plainEscapes(a, table, lowBits)),
        inline.always(plainEscapes(b, table, lowBits)),
        inline.always(plainEscapes(c, table, lowBits)),
        inline.always(plainEscapes(d, table, lowBits)),
      ),
    );

    // In a run of backslashes every second one is escaped. A subtraction borrows through each run, and leaves set the
    // backslashes that escape and the byte after a run of odd length.
    const runs = slashes & ~firstIsEscaped;
    const marks = (((runs << 1) | ODD_BITS) - runs) ^ ODD_BITS;
    let escaped = marks ^ (runs | firstIsEscaped);
    firstIsEscaped = (marks & runs) >>> 63;

    const ends = stops & ~escaped;
    escaped &= (ends - 1) & ~ends;
    dropped += usize(popcnt(escaped));
    for (let rare = escaped & ~plain; rare; rare &= rare - 1) {
      const more = inline.always(rareEscape(at + usize(ctz(rare))));
      if (more < 0) return INVALID;
      dropped += more;
    }
    if (ends) {
      const end = at + usize(ctz(ends));
      escapeBytes = dropped;
      return load<u8>(end) === QUOTE ? end + 1 : INVALID;
    }
    at += 64;
  }
}

export function readString(at: usize): usize {
  // Most strings are keys and ids: short, and without escapes.
  let from = at + 1;
  let special = 0;
  while (true) {
    const bytes = v128.load(from);
    const stops = inline.always(quotesAndControls(bytes, v128.load(SPLATS), v128.load(SPLATS, 32)));
    special = i8x16.bitmask(v128.or(stops, i8x16.eq(bytes, v128.load(SPLATS, 16))));
    if (special) break;
    from += 16;
  }
  const end = from + ctz(special);
  if (load<u8>(end) !== QUOTE) return longString(end);
  escapeBytes = 0;
  return end + 1;
}

/** The first byte of a string, or the code of the `\u` escape that it starts with. */
export function firstCharacter(string: usize): i32 {
  const byte = i32(load<u8>(string + 1));
  return byte === BACKSLASH && load<u8>(string + 2) === LETTER_U ? hex4(string + 3) : byte;
}

function escapedByte(letter: i32): i32 {
  if (letter === LETTER_N) return LINE_FEED;
  if (letter === LETTER_T) return TAB;
  if (letter === LETTER_R) return RETURN;
  if (letter === LETTER_B) return BACKSPACE;
  return letter === LETTER_F ? FORM_FEED : letter;
}

function writeUtf8(to: usize, code: i32): usize {
  const more = i32(code >= 0x80) + i32(code >= 0x800) + i32(code >= 0x10000);
  store<u8>(to, (more ? 0xff80 >> more : 0) | (code >> (6 * more)));
  for (let at = 1; at <= more; at++) store<u8>(to + at, 0x80 | ((code >> (6 * (more - at))) & 0x3f));
  return to + more + 1;
}

/** Decodes the inside of a string that `readString` has accepted. */
export function decode(start: usize, end: usize, target: usize): void {
  for (let at = start, to = target; at < end; ) {
    if (load<u8>(at) !== BACKSLASH) store<u8>(to++, load<u8>(at++));
    else if (load<u8>(at + 1) !== LETTER_U) {
      store<u8>(to++, escapedByte(load<u8>(at + 1)));
      at += 2;
    } else {
      let code = hex4(at + 2);
      at += 6;
      if (opensPair(code, at)) {
        code = 0x10000 + ((code & 0x3ff) << 10) + (hex4(at + 2) & 0x3ff);
        at += 6;
      } else if (code >> 11 === 0x1b) code = REPLACEMENT_CHARACTER;
      to = writeUtf8(to, code);
    }
  }
}
