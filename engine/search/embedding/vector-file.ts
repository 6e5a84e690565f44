import { type Matrix, rowWidth } from "../../../wasm/vectors.ts";
import { readChecked, withChecksums } from "../../base/cache/checked-file.ts";
import { removeCacheFile, writeCacheFile } from "../../base/cache/folder.ts";
import { hasCode } from "../../base/errors.ts";

// A checked file:  count, dimensions (u32) | scales (f32) | keys | values (i8)

export interface VectorFile extends Matrix {
  /** For each row, the digest of the text that it was made from. */
  readonly keys: Buffer;
}

const KEY_BYTES = 16;
const HEADER_BYTES = 8;

export function bytesOf(view: ArrayBufferView): Buffer {
  return Buffer.from(view.buffer, view.byteOffset, view.byteLength);
}

/** In hex. */
export function keysIn(keys: Buffer): string[] {
  return Array.from({ length: keys.length / KEY_BYTES }, (_, at) =>
    keys.toString("hex", at * KEY_BYTES, (at + 1) * KEY_BYTES),
  );
}

export function writeVectorFile(path: string, { dimensions, scales, keys, values }: VectorFile): void {
  writeCacheFile(path, withChecksums([Uint32Array.of(scales.length, dimensions), scales, keys, values].map(bytesOf)));
}

/** Undefined if it is missing or damaged. A damaged one is removed. */
export function readVectorFile(path: string): VectorFile | undefined {
  try {
    const { buffer, byteOffset } = readChecked(path);
    const [count = 0, dimensions = 0] = new Uint32Array(buffer, byteOffset, 2);
    const keysStart = byteOffset + HEADER_BYTES + count * 4;
    return {
      dimensions,
      scales: new Float32Array(buffer, byteOffset + HEADER_BYTES, count),
      keys: Buffer.from(buffer, keysStart, count * KEY_BYTES),
      values: new Int8Array(buffer, keysStart + count * KEY_BYTES, count * rowWidth(dimensions)),
    };
  } catch (error) {
    if (!hasCode(error, "corrupt-cache")) throw error;
    removeCacheFile(path);
    return undefined;
  }
}
