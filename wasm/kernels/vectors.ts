// Dot products of one 16-bit query with rows of 8-bit values. wasm/vectors.ts lays out the memory. Like the ranker's, it
// starts with one f32 score per document, so the ranker's heap finds the best.
export { clearHeap, collect, sort } from "./ranker";

function addProducts(sums: v128, valuesPtr: usize, low: v128, high: v128): v128 {
  const first = i32x4.dot_i16x8_s(v128.load8x8_s(valuesPtr), low);
  return i32x4.add(sums, i32x4.add(first, i32x4.dot_i16x8_s(v128.load8x8_s(valuesPtr, 8), high)));
}

/** The sums of neighbouring lanes: a's two, then b's two. */
function addPairs(a: v128, b: v128): v128 {
  return i32x4.add(i32x4.shuffle(a, b, 0, 2, 4, 6), i32x4.shuffle(a, b, 1, 3, 5, 7));
}

/** The dot product of the query and one row. `width` must be a multiple of 16. */
export function dot(queryPtr: usize, rowPtr: usize, width: usize): i32 {
  let sums = i32x4.splat(0);
  for (let at: usize = 0; at < width; at += 16) {
    sums = addProducts(sums, rowPtr + at, v128.load(queryPtr + (at << 1)), v128.load(queryPtr + (at << 1), 16));
  }
  sums = addPairs(sums, sums);
  return i32x4.extract_lane(sums, 0) + i32x4.extract_lane(sums, 1);
}

/** Scores the documents from `start` up to `end`, four at a time so that they share each load of the query. */
export function scan(queryPtr: usize, rowsPtr: usize, scalesPtr: usize, width: usize, start: u32, end: u32): void {
  const zero = i32x4.splat(0);
  for (let doc = start & ~3; doc < end; doc += 4) {
    let a = zero;
    let b = zero;
    let c = zero;
    let d = zero;
    let ptr = rowsPtr + doc * width;
    for (let at = queryPtr; at < queryPtr + (width << 1); at += 32, ptr += 16) {
      const low = v128.load(at);
      const high = v128.load(at, 16);
      a = inline.always(addProducts(a, ptr, low, high));
      b = inline.always(addProducts(b, ptr + width, low, high));
      c = inline.always(addProducts(c, ptr + width * 2, low, high));
      d = inline.always(addProducts(d, ptr + width * 3, low, high));
    }
    const dots = i32x4.max_s(addPairs(addPairs(a, b), addPairs(c, d)), zero);
    v128.store(doc << 2, f32x4.mul(f32x4.convert_i32x4_s(dots), v128.load(scalesPtr + (doc << 2))));
  }
}
