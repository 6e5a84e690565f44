import type { JsonObject } from "../base/formats/json.ts";
import { clip } from "../base/text.ts";
import type { Capability } from "../capability/types.ts";
import type { Hit } from "../catalog/snapshot.ts";
import { headOf } from "../search/index/lexical-index.ts";
import { schemaWords } from "../search/text/schema-words.ts";
import type { Workspace } from "../workspace/types.ts";
import { accountDoubt, stemsOf } from "./account-doubt.ts";
import type { Allowance } from "./allowance.ts";
import { misfitOf } from "./argument-fit.ts";
import type { Found } from "./finder.ts";
import type { Pinning } from "./pinning.ts";

export type AutoRunDecision = { action: "run"; id: string } | { action: "skip"; reason: string };

/** `confidence`, from 0 to 1, is the selector's, if it ranked the hit. `lexical` is its score by words alone. */
export type RatedHit = Hit & { readonly confidence?: number; readonly lexical?: number };

/** How far the top hit must lead: as a share of its score, or in confidence. A wrong read costs less than a wrong write. */
const LEAD = { readOnly: 0.25, other: 0.5 };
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

function skip(reason: string): AutoRunDecision {
  return { action: "skip", reason };
}

/**
 * Whether the top hit is clearly the tool that `query` means, and safe to run on that alone. `hits` must not have been
 * cut to one. `pinnedHints` are the annotations that the tool was first seen with; where they differ from today's, the more cautious ones count.
 */
export function judgeHits(query: string, hits: readonly RatedHit[], pinnedHints?: JsonObject): AutoRunDecision {
  const [top, ...others] = hits;
  if (!top) return skip("nothing matches");
  const { id, kind, annotations = {} } = top.capability;
  const hints = [annotations, pinnedHints ?? annotations];
  if (kind !== "tool") return skip(`${id} is not a tool`);
  if (hints.some(({ destructiveHint }) => destructiveHint === true)) return skip(`${id} is marked destructive`);
  // An id means one tool. If that one is excluded or gone, another with a similar name must not run in its place.
  const wanted = query.trim();
  if (id === wanted) return { action: "run", id };
  if (/^mcp:[^\s/]+\/\S+$/.test(wanted) && !top.exact) return skip(`no tool has the id ${clip(wanted, 200)}`);

  const lead = hints.every(({ readOnlyHint }) => readOnlyHint === true) ? LEAD.readOnly : LEAD.other;
  const best = (rate: (hit: RatedHit) => number): number => Math.max(0, ...others.map(rate));
  const { confidence = 0 } = top;
  // The margin allows for rounding: in floating point, 0.7 - 0.45 < 0.25.
  const isConfident = confidence >= MIN_CONFIDENCE && confidence - best((hit) => hit.confidence ?? 0) >= lead - 1e-9;
  if (isConfident) return { action: "run", id };
  // The thresholds were measured on lexical scores, so embeddings and past searches do not count towards the lead.
  const byWords = ({ score, lexical = score }: RatedHit): number => (top.exact ? score : lexical);
  const isAhead = byWords(top) > 0 && byWords(top) - best(byWords) >= lead * byWords(top);
  if (!isAhead) return skip(`${id} is not clearly the best match`);
  if (!top.exact && isWeak(query, top.capability, others.length === 0)) return skip(`${id} is only a weak match`);
  return { action: "run", id };
}

/** Whether a search may run its top hit. The call then passes the gate like any other. */
export function decideAutoRun(
  workspace: Workspace,
  pinning: Pinning,
  allowance: Allowance,
  query: string,
  found: Found,
  args?: JsonObject,
): AutoRunDecision {
  if (!args) return skip('auto needs "arguments"; give {} for none');
  const { hits, flags, backend } = found;
  const top = hits[0]?.capability;
  // A held tool is not among the hits, and may be the one that was meant.
  const flag = flags.find(({ id, isHeld }) => isHeld || id === top?.id);
  if (flag) return skip(`${flag.id} has changed since it was first seen`);
  if (backend !== "index" && hits[0]?.reason === undefined) return skip("the selector chose none of the hits");
  const decision = judgeHits(query, hits, top && pinning.pinnedHints(top));
  if (!top || decision.action === "skip") return decision;

  const server = workspace.servers.get(top.server ?? "");
  const isReadOnly = top.annotations?.readOnlyHint === true;
  const doubt = server && top.id !== query.trim() && accountDoubt(workspace, query, found, server, isReadOnly);
  if (doubt) return skip(doubt);
  const objection = allowance.objectionToAuto({ capability: top, server });
  if (objection) return skip(`${top.id} ${objection}`);
  const misfit = misfitOf(top.schemaText ?? "{}", args);
  return misfit ? skip(`the arguments do not fit ${top.id}: ${misfit}`) : decision;
}
