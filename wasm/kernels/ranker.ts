// Sums the posting lists of a query's terms into one score per document, and keeps the best few in a heap.
// wasm/ranker.ts lays out the memory. It starts with two arrays of one f32 per document, each padded with zeros to a
// multiple of 16: the scores, and how much of each document's name the query covers.

/** The head of one term's list. Its postings or its column follow it. */
@unmanaged
class List {
  /** How many postings follow, or 0 for a column. */
  count: u32;
  /** The address of the array that it adds to: 0 for the scores, or else that of the name coverage. */
  sumsPtr: usize;
  /**
   * The greatest weight that the current query has given this list, and the sum of all the weights that it has given
   * it.
   */
  strongest: f32;
  total: f32;
  /** Links the lists of the current query: the address of the one added before this, or 0. */
  previousPtr: usize;
}

let lastAskedPtr: usize = 0;

export function listHeadSize(): usize {
  return offsetof<List>();
}

export function initList(listPtr: usize, count: u32, sumsPtr: usize): void {
  const list = changetype<List>(listPtr);
  list.count = count;
  list.sumsPtr = sumsPtr;
  list.total = 0;
}

/** Starts a new query, by clearing the lists of the previous one. */
export function begin(): void {
  for (; lastAskedPtr !== 0; lastAskedPtr = changetype<List>(lastAskedPtr).previousPtr) {
    changetype<List>(lastAskedPtr).total = 0;
  }
}

export function ask(listPtr: usize, weight: f32): void {
  const list = changetype<List>(listPtr);
  if (weight <= 0) return;
  if (list.total === 0) {
    list.strongest = 0;
    list.previousPtr = lastAskedPtr;
    lastAskedPtr = listPtr;
  }
  list.strongest = max(list.strongest, weight);
  list.total += weight;
}

/** A plan is a u32 count, then for each list its address and an f32 weight. */
export function askPlan(planPtr: usize): void {
  const end = planPtr + (load<u32>(planPtr) << 3);
  for (let at = planPtr; at < end; at += 8) ask(load<u32>(at, 4), load<f32>(at, 8));
}

/** Adds `count` postings. Each is a u32 with the document in its high 24 bits and the impact in its low 8. */
function addSparse(sumsPtr: usize, postingsPtr: usize, count: u32, weight: f32): void {
  const end = postingsPtr + ((count as usize) << 2);
  for (let at = postingsPtr; at < end; at += 4) {
    const posting = load<u32>(at);
    const sumPtr = sumsPtr + ((posting >> 8) << 2);
    store<f32>(sumPtr, load<f32>(sumPtr) + weight * ((posting & 0xff) as i32 as f32));
  }
}

function addLanes(sumPtr: usize, impacts: v128, weights: v128): void {
  v128.store(sumPtr, f32x4.add(v128.load(sumPtr), f32x4.mul(weights, f32x4.convert_i32x4_s(impacts))));
}

/** Adds a column of one 8-bit impact per document. `size` is a multiple of 16. */
function addDense(sumsPtr: usize, columnPtr: usize, size: u32, weight: f32): void {
  const weights = f32x4.splat(weight);
  for (let doc: usize = 0; doc < (size as usize); doc += 8) {
    const impacts = v128.load8x8_u(columnPtr + doc);
    addLanes(sumsPtr + (doc << 2), i32x4.extend_low_i16x8_u(impacts), weights);
    addLanes(sumsPtr + (doc << 2) + 16, i32x4.extend_high_i16x8_u(impacts), weights);
  }
}

/** Multiplies each score by `1 + bonus * min(cover, 1)^2`. */
function boost(coversPtr: usize, size: u32, bonus: f32): void {
  const one = f32x4.splat(1);
  const bonuses = f32x4.splat(bonus);
  for (let ptr: usize = 0; ptr < (size as usize) << 2; ptr += 16) {
    const cover = f32x4.pmin(v128.load(coversPtr + ptr), one);
    v128.store(ptr, f32x4.mul(v128.load(ptr), f32x4.add(one, f32x4.mul(bonuses, f32x4.mul(cover, cover)))));
  }
}

/** Scores `size` documents. wasm/ranker.ts gives the formula. */
export function score(size: u32, repeatGain: f32, coverBonus: f32): void {
  memory.fill(0, 0, size << 3);
  for (let ptr = lastAskedPtr; ptr !== 0; ptr = changetype<List>(ptr).previousPtr) {
    const list = changetype<List>(ptr);
    const repeats: f32 = list.sumsPtr === 0 ? list.total / list.strongest : 1;
    const weight = (list.strongest * repeats * (1 + repeatGain)) / (repeats + repeatGain) / 255;
    if (list.count === 0) addDense(list.sumsPtr, ptr + offsetof<List>(), size, weight);
    else addSparse(list.sumsPtr, ptr + offsetof<List>(), list.count, weight);
  }
  boost(size << 2, size, coverBonus);
}

// A heap entry is a u64, with the score's bits in its high half and the document's bitwise complement in its low half.
// Positive floats order as their bits do, so a larger entry is a better hit, and of two equal scores the earlier
// document wins.

/** Puts `entry` in place of the root of a min-heap of `size` entries. */
function replaceLeast(heapPtr: usize, size: u32, entry: u64): void {
  let at: u32 = 0;
  for (let child: u32 = 1; child < size; child = at * 2 + 1) {
    const childPtr = heapPtr + (child << 3);
    if (child + 1 < size) child += (load<u64>(childPtr, 8) < load<u64>(childPtr)) as u32;
    const least = load<u64>(heapPtr + (child << 3));
    if (least >= entry) break;
    store<u64>(heapPtr + (at << 3), least);
    at = child;
  }
  store<u64>(heapPtr + (at << 3), entry);
}

export function clearHeap(heapPtr: usize, size: u32): void {
  memory.fill(heapPtr, 0, size << 3);
}

/** A bit for each of four scores that is above `floors`. Scores are never negative, so they compare as integers. */
function above(ptr: usize, floors: v128): u32 {
  return i32x4.bitmask(i32x4.gt_s(v128.load(ptr), floors));
}

/** Offers the documents from `start` up to `end` to a heap of `size` entries. */
export function collect(heapPtr: usize, size: u32, start: u32, end: u32): void {
  let floors = v128.load32_splat(heapPtr, 4);
  for (let block = start & ~15; block < end; block += 16) {
    const ptr = (block << 2) as usize;
    const low = i32x4.max_s(v128.load(ptr), v128.load(ptr, 16));
    const high = i32x4.max_s(v128.load(ptr, 32), v128.load(ptr, 48));
    if (!v128.any_true(i32x4.gt_s(i32x4.max_s(low, high), floors))) continue;
    let bits = above(ptr, floors) | (above(ptr + 16, floors) << 4);
    bits |= (above(ptr + 32, floors) << 8) | (above(ptr + 48, floors) << 12);
    for (; bits !== 0; bits &= bits - 1) {
      const doc = block + ctz(bits);
      const entry = ((load<u32>(doc << 2) as u64) << 32) | (~doc as u64);
      if (doc >= start && doc < end && entry > load<u64>(heapPtr)) replaceLeast(heapPtr, size, entry);
    }
    floors = v128.load32_splat(heapPtr, 4);
  }
}

/** Sorts the heap in place, best first. Unused entries come last. */
export function sort(heapPtr: usize, size: u32): void {
  for (let last = size - 1; last > 0; last--) {
    const entry = load<u64>(heapPtr + (last << 3));
    store<u64>(heapPtr + (last << 3), load<u64>(heapPtr));
    replaceLeast(heapPtr, last, entry);
  }
}
