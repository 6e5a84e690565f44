import type { JsonObject } from "../base/formats/json.ts";
import type { Workspace } from "../workspace/types.ts";
import { accountDoubt } from "./account-doubt.ts";
import type { Allowance } from "./allowance.ts";
import { misfitOf } from "./argument-fit.ts";
import { doubtAbout, LEAD, type RatedHit } from "./clear-hit.ts";
import type { Found } from "./finder.ts";
import type { Pinning } from "./pinning.ts";

export type AutoRunDecision = { action: "run"; id: string } | { action: "skip"; reason: string };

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
  const lead = hints.every(({ readOnlyHint }) => readOnlyHint === true) ? LEAD.readOnly : LEAD.other;
  const doubt = doubtAbout(query, top, { rivals: others, lead, isLone: others.length === 0 });
  return doubt ? skip(doubt) : { action: "run", id };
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
