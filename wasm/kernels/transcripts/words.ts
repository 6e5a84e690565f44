// Turns strings into numbers, so that JavaScript need not decode the same few strings on every line.
import { addWord } from "./imports";
import { copyOf, sameBytes } from "./memory";

/** 64 bits from their two halves. A literal this long would not be valid TypeScript. */
function joined(high: u32, low: u32): u64 {
  return (u64(high) << 32) | low;
}

/** The finalizer of SplitMix64: each bit of the input affects every bit of the output. */
function mix(bits: u64): u64 {
  const once = (bits ^ (bits >> 30)) * joined(0xbf58476d, 0x1ce4e5b9);
  const twice = (once ^ (once >> 27)) * joined(0x94d049bb, 0x133111eb);
  return twice ^ (twice >> 31);
}

function hashOf(start: usize, length: usize): u64 {
  let hash = mix(length);
  let at: usize = 0;
  for (; at + 8 <= length; at += 8) hash = mix(hash ^ load<u64>(start + at));
  const restMask = (u64(1) << (8 * (length - at))) - 1;
  return mix(hash ^ (load<u64>(start + at) & restMask));
}

/** A 53-bit hash, the most that a JavaScript number holds exactly. It is 0 for the empty string and for no other. */
export function fingerprint(start: usize, length: usize): f64 {
  return length === 0 ? 0 : f64(max(i64(hashOf(start, length) >> 11), 1));
}

@unmanaged
class Word {
  start: usize = 0;
  /** A length of 0 marks a free slot. */
  length: usize = 0;
  number: i32 = 0;
}

// A hash table with linear probing, never more than half full. Its size is a power of two.
let slotCount: usize = 256;
let slots = heap.alloc(slotCount * offsetof<Word>());
let wordCount: usize = 0;

/** The slot that holds the word, or else the free slot where it belongs. */
function slotOf(start: usize, length: usize): Word {
  let index = usize(hashOf(start, length));
  while (true) {
    const word = changetype<Word>(slots + (index++ & (slotCount - 1)) * offsetof<Word>());
    if (word.length === 0 || (word.length === length && sameBytes(word.start, start, length))) return word;
  }
}

function grow(): void {
  const oldSlots = slots;
  const oldEnd = slots + slotCount * offsetof<Word>();
  slotCount *= 2;
  slots = heap.alloc(slotCount * offsetof<Word>());
  for (let at = oldSlots; at < oldEnd; at += offsetof<Word>()) {
    const word = changetype<Word>(at);
    if (word.length > 0) memory.copy(changetype<usize>(slotOf(word.start, word.length)), at, offsetof<Word>());
  }
}

/** The number of a string in the driver's list of words. The empty string is number 0. */
export function numberOfWord(start: usize, length: usize): i32 {
  if (length === 0) return 0;
  if (wordCount >= slotCount / 2) grow();
  const word = slotOf(start, length);
  if (word.length === 0) {
    word.start = copyOf(start, length);
    word.length = length;
    word.number = addWord(start, start + length);
    wordCount++;
  }
  return word.number;
}
