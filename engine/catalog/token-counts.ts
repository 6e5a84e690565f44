import { join } from "node:path";
import { pack } from "msgpackr/pack";
import { withChecksums } from "../base/cache/checked-file.ts";
import { writeCacheFile } from "../base/cache/folder.ts";
import { digest } from "../base/digest.ts";
import type { CountTokens } from "../capability/token-counter.ts";
import { readRecord } from "./listing-store.ts";

const MAX_KEPT_COUNTS = 4000;

/** `count`, with its answers kept on disk, so that the tokenizer is loaded only for a text that is new. */
export function keepingCounts(cacheDir: string, count: CountTokens): CountTokens {
  const path = join(cacheDir, "token-counts");
  let kept: Map<string, number> | undefined;
  return async (texts, signal) => {
    kept ??= new Map(readRecord<[string, number][]>(path));
    const counts = kept;
    const fresh = texts.filter((text) => !counts.has(digest(text)));
    if (fresh.length === 0) return texts.map((text) => counts.get(digest(text)) ?? 0);
    const counted = await count(fresh, signal);
    for (const [at, text] of fresh.entries()) counts.set(digest(text), counted[at] ?? 0);
    const newest = [...counts].slice(-MAX_KEPT_COUNTS);
    kept = new Map(newest);
    writeCacheFile(path, withChecksums([pack(newest)]));
    return texts.map((text) => counts.get(digest(text)) ?? 0);
  };
}
