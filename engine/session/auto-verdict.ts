import type { JsonObject } from "../base/formats/json.ts";
import type { Capability } from "../capability/types.ts";
import type { Hit } from "../catalog/snapshot.ts";
import { headOf } from "../search/index/lexical-index.ts";
import { schemaWords } from "../search/text/schema-words.ts";
import { stemKey, wordsOf } from "../search/text/words.ts";

export type Verdict = { action: "run"; id: string } | { action: "skip"; reason: string };

/** `confidence`, from 0 to 1, is the selector's, if it ranked the hit. `lexical` is its score by words alone. */
export type RatedHit = Hit & { readonly confidence?: number; readonly lexical?: number };

/** How far the top hit must lead: as a share of its score, or in confidence. A wrong read costs less than a wrong write. */
const LEAD = { readOnly: 0.25, other: 0.5 };
const MIN_CONFIDENCE = 0.7;
const MIN_SHARED_WORDS = 2;

function stemsOf(...texts: readonly (string | undefined)[]): Set<number> {
  return new Set(wordsOf(texts.join(" ")).map(stemKey));
}

/**
 * A lead says only that the others are worse. Scores grow with the catalog, so the floor is in words: the query gives
 * the tool's name, or two of its words. With no runner-up to lead, those must also be half of the query.
 */
function isWeak(
  query: string,
  { name, server, title, description, keywords, schemaText }: Capability,
  isLone: boolean,
): boolean {
  const asked = stemsOf(headOf(query));
  const named = [...stemsOf(name)];
  if (named.length > 0 && named.every((stem) => asked.has(stem))) return false;
  const own = stemsOf(name, server, title, description, ...keywords, ...schemaWords(schemaText).argumentNames);
  const shared = [...asked].filter((stem) => own.has(stem)).length;
  return shared === 0 || shared < Math.min(MIN_SHARED_WORDS, asked.size) || (isLone && shared < asked.size / 2);
}

export function skip(reason: string): Verdict {
  return { action: "skip", reason };
}

/**
 * Whether the top hit is clearly the tool that `query` means, and safe to run on that alone. `hits` must not have been
 * cut to one. `pinnedHints` are the annotations that the tool was first seen with; the more cautious count.
 */
export function judgeHits(query: string, hits: readonly RatedHit[], pinnedHints?: JsonObject): Verdict {
  const [top, ...others] = hits;
  if (!top) return skip("nothing matches");
  const { id, kind, annotations = {} } = top.capability;
  const hints = [annotations, pinnedHints ?? annotations];
  if (kind !== "tool") return skip(`${id} is not a tool`);
  if (hints.some(({ destructiveHint }) => destructiveHint === true)) return skip(`${id} is marked destructive`);

  const lead = hints.every(({ readOnlyHint }) => readOnlyHint === true) ? LEAD.readOnly : LEAD.other;
  const best = (rate: (hit: RatedHit) => number): number => Math.max(0, ...others.map(rate));
  const { confidence = 0 } = top;
  // Confidences are round numbers, whose differences are not: 0.7 - 0.45 < 0.25.
  const isConfident = confidence >= MIN_CONFIDENCE && confidence - best((hit) => hit.confidence ?? 0) >= lead - 1e-9;
  if (isConfident) return { action: "run", id };
  // The leads were measured on words. Meaning and past searches can put another hit first, but cannot make a lead.
  const byWords = ({ score, lexical = score }: RatedHit): number => (top.exact ? score : lexical);
  const isAhead = byWords(top) > 0 && byWords(top) - best(byWords) >= lead * byWords(top);
  if (!isAhead) return skip(`${id} is not clearly the best match`);
  if (!top.exact && isWeak(query, top.capability, others.length === 0)) return skip(`${id} is only a weak match`);
  return { action: "run", id };
}
