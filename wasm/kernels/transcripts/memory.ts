// Memory is never freed, so whatever is newly allocated is all zeros. An instance that has grown large is dropped whole.

/** SIMD loops load whole vectors and so read a little past the end of a buffer. This padding makes that safe. */
const PADDING_BYTES: usize = 128;

export function sameBytes(a: usize, b: usize, length: usize): bool {
  for (let at: usize = 0; at < length; at += 16) {
    const differing = i8x16.bitmask(i8x16.ne(v128.load(a + at), v128.load(b + at)));
    if (differing) return at + ctz(differing) >= length;
  }
  return true;
}

export function copyOf(start: usize, length: usize): usize {
  const copy = heap.alloc(length + 16);
  memory.copy(copy, start, length);
  return copy;
}

/** The buffer that the caller fills with text. Growing may move it. */
export let text = heap.alloc(PADDING_BYTES);
let textBytes: usize = 0;

/** Grows the text buffer to at least `bytes`, keeping its content, and returns its address. */
export function reserve(bytes: usize): usize {
  if (bytes > textBytes) {
    textBytes = max(bytes, 2 * textBytes);
    text = heap.realloc(text, textBytes + PADDING_BYTES);
  }
  return text;
}

// The arena holds the rows and decoded strings of one line.
let arenaBytes: usize = 65536;
let arena = heap.alloc(arenaBytes + PADDING_BYTES);
let arenaUsed: usize = 0;

/** Allocates room that stays valid until `clearArena`. */
export function takeFromArena(length: usize): usize {
  if (arenaUsed + length > arenaBytes) {
    arenaBytes = max(length, 2 * arenaBytes);
    arena = heap.alloc(arenaBytes + PADDING_BYTES);
    arenaUsed = 0;
  }
  const start = arena + arenaUsed;
  arenaUsed += (length + 15) & ~15;
  return start;
}

export function clearArena(): void {
  arenaUsed = 0;
}
