import { columnSize, MAX_IMPACT } from "../../../wasm/ranker.ts";
import type { Ranking } from "../../config/ranking.ts";
import { homeSlot } from "../text/term-key.ts";
import { HEADER, HEADER_BYTES, INDEX_VERSION, isDense, SLOT, SLOT_BYTES } from "./layout.ts";

/** One document's distinct terms, and the strength of each in that document: above 0, and at most 1. */
export interface Row {
  readonly terms: Uint32Array;
  readonly strengths: Float32Array;
}

export interface IndexContent {
  /** By term. */
  readonly keys: Float64Array;
  /** By term: how many rows hold it. */
  readonly counts: Uint32Array;
  /** By document. */
  readonly rows: readonly Row[];
  /** The lists of synonyms and spellings, by term. No row holds these terms. */
  readonly notes: ReadonlyMap<number, Uint8Array>;
}

const SLOTS_PER_TERM = 1.5;

/** For each slot of the dictionary its term, or -1. */
function placeTerms(keys: Float64Array): Int32Array {
  const slots = new Int32Array(Math.ceil(keys.length * SLOTS_PER_TERM) + 1).fill(-1);
  for (let term = 0; term < keys.length; term++) {
    let slot = homeSlot(keys[term] as number, slots.length);
    while (slots[slot] !== -1) slot = (slot + 1) % slots.length;
    slots[slot] = term;
  }
  return slots;
}

/** Turns rows into lists by term. `cursors` begins as each term's offset. */
function writeLists({ rows, counts }: IndexContent, cursors: Uint32Array, view: DataView): void {
  for (const [doc, { terms, strengths }] of rows.entries()) {
    for (let at = 0; at < terms.length; at++) {
      const term = terms[at] as number;
      const cursor = cursors[term] as number;
      const impact = Math.max(1, Math.round((strengths[at] as number) * MAX_IMPACT));
      if (isDense(counts[term] as number, rows.length)) view.setUint8(cursor + doc, impact);
      else {
        view.setUint32(cursor, doc * 256 + impact, true);
        cursors[term] = cursor + 4;
      }
    }
  }
}

/** Lays the content out as layout.ts describes. */
export function writeIndex(content: IndexContent, ranking: Ranking): Uint8Array {
  const { keys, counts, rows, notes } = content;
  const slots = placeTerms(keys);
  const offsets = new Uint32Array(keys.length);
  const noteOf = (term: number): Uint8Array | undefined => (counts[term] === 0 ? notes.get(term) : undefined);
  let size = HEADER_BYTES + slots.length * SLOT_BYTES;
  for (const term of slots) {
    if (term < 0) continue;
    offsets[term] = size;
    const count = counts[term] as number;
    size += isDense(count, rows.length)
      ? columnSize(rows.length)
      : 4 * (count || Math.ceil((noteOf(term)?.length ?? 0) / 4));
  }

  const bytes = new Uint8Array(size);
  const view = new DataView(bytes.buffer);
  view.setUint32(HEADER.version, INDEX_VERSION, true);
  view.setUint32(HEADER.docCount, rows.length, true);
  view.setUint32(HEADER.slotCount, slots.length, true);
  view.setFloat32(HEADER.synonyms, ranking.synonyms, true);
  view.setFloat32(HEADER.nameCover, ranking.nameCover, true);
  for (let slot = 0; slot < slots.length; slot++) {
    const term = slots[slot] as number;
    if (term < 0) continue;
    const at = HEADER_BYTES + slot * SLOT_BYTES;
    view.setFloat64(at + SLOT.key, keys[term] as number, true);
    view.setUint32(at + SLOT.offset, offsets[term] as number, true);
    view.setUint32(at + SLOT.count, noteOf(term)?.length ?? (counts[term] as number), true);
  }
  for (const [term, note] of notes) bytes.set(note, offsets[term]);
  writeLists(content, offsets, view);
  return bytes;
}
