// The index knows a term by a 51-bit hash, which a number holds exactly. It is never 0, which marks an empty slot.

/** The kind is hashed with the text, so terms of different kinds get different keys even if they are spelt alike. */
export const TERM_KIND = { stem: 1, prefix: 2, name: 3, spellings: 4, chunk: 5, joinedName: 6 } as const;
export type TermKind = (typeof TERM_KIND)[keyof typeof TERM_KIND];

const HIGH = 2 ** 32;
const KEY_SPAN = 2 ** 51;

function scramble(bits: number): number {
  const once = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

function keyFrom(low: number, high: number): number {
  return (scramble(high ^ low) >>> 13) * HIGH + (scramble(low + Math.imul(high, 3)) >>> 0) || 1;
}

export function termKey(kind: TermKind, text: string, start = 0, end = text.length): number {
  let low = Math.imul(kind, 0x9e3779b1);
  let high = ~low;
  for (let at = start; at < end; at++) {
    const code = text.charCodeAt(at);
    low = Math.imul(low ^ code, 0x01000193);
    high = Math.imul(high + code, 0x5bd1e995) ^ (high >>> 15);
  }
  return keyFrom(low, high);
}

/** The key of two terms that stand side by side, in either order. */
export function pairKey(first: number, second: number): number {
  return keyFrom((first + second) | 0, ((first / HIGH) | 0) + ((second / HIGH) | 0));
}

// The next two keys have the same home slot as the key that they are made from, so all three are usually in one block.

/** The key of a stem as part of a name. */
export function coverKey(stemKey: number): number {
  return stemKey + KEY_SPAN;
}

/** The key of the list of a stem's or a pair's synonyms. */
export function synonymsKey(key: number): number {
  return key + 2 * KEY_SPAN;
}

/** Where a table of `slotCount` slots first looks for `key`. */
export function homeSlot(key: number, slotCount: number): number {
  return (key >>> 1) % slotCount;
}
