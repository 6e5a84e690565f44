import { clip } from "../base/text.ts";
import type { Capability } from "../capability/types.ts";
import type { Hit } from "../catalog/snapshot.ts";
import { headOf } from "../search/index/lexical-index.ts";
import { schemaWords } from "../search/text/schema-words.ts";
import { stemsOf } from "./account-doubt.ts";

/** `confidence`, from 0 to 1, is the selector's, if it ranked the hit. `lexical` is its score by words alone. */
export type RatedHit = Hit & { readonly confidence?: number; readonly lexical?: number };

/** How far the top hit must lead: as a share of its score, or in confidence. A wrong read costs less than a wrong write. */
export const LEAD = { readOnly: 0.25, other: 0.5 };
const MIN_CONFIDENCE = 0.7;
const MIN_SHARED_WORDS = 2;

/**
 * A hit can lead the others and still be a poor match. Scores grow with the catalog, so the minimum is counted in words:
 * the query must hold the tool's name, or two of its words. If it is the only hit, those must also be half of the query.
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

/** Why `top` is not clearly what `query` means, if it is not. `rivals` are the hits that it must be ahead of by `lead`. */
export function doubtAbout(
  query: string,
  top: RatedHit,
  { rivals, lead, isLone }: { rivals: readonly RatedHit[]; lead: number; isLone: boolean },
): string | undefined {
  const { id } = top.capability;
  // An id means one tool. If that one is excluded or gone, another with a similar name must not run in its place.
  const wanted = query.trim();
  if (id === wanted) return undefined;
  if (/^mcp:[^\s/]+\/\S+$/.test(wanted) && !top.exact) return `no tool has the id ${clip(wanted, 200)}`;

  const best = (rate: (hit: RatedHit) => number): number => Math.max(0, ...rivals.map(rate));
  const { confidence = 0 } = top;
  // The margin allows for rounding: in floating point, 0.7 - 0.45 < 0.25.
  const isConfident = confidence >= MIN_CONFIDENCE && confidence - best((hit) => hit.confidence ?? 0) >= lead - 1e-9;
  if (isConfident) return undefined;
  // The thresholds were measured on lexical scores, so embeddings and past searches do not count towards the lead.
  const byWords = ({ score, lexical = score }: RatedHit): number => (top.exact ? score : lexical);
  const isAhead = byWords(top) > 0 && byWords(top) - best(byWords) >= lead * byWords(top);
  if (!isAhead) return `${id} is not clearly the best match`;
  return !top.exact && isWeak(query, top.capability, isLone) ? `${id} is only a weak match` : undefined;
}

/** Whether the top hit's server is clearly the one that is meant. Its other hits are no rivals, since they need it too. */
export function pointsToServer(query: string, [top, ...others]: readonly RatedHit[]): boolean {
  if (!top) return false;
  const rivals = others.filter(({ capability }) => capability.server !== top.capability.server);
  return !doubtAbout(query, top, { rivals, lead: LEAD.readOnly, isLone: others.length === 0 });
}
