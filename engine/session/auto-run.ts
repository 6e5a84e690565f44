import type { JsonObject } from "../base/formats/json.ts";
import { isGuarded } from "../capability/guards.ts";
import { misfitOf } from "./argument-fit.ts";
import { judgeHits, skip, type Verdict } from "./auto-verdict.ts";
import type { Found } from "./finder.ts";
import type { Router } from "./router.ts";

/** Whether a search may run its top hit. The call then passes the gate like any other. */
export function decideAutoRun(
  router: Router,
  query: string,
  { hits, flags, backend }: Found,
  args?: JsonObject,
): Verdict {
  if (!args) return skip('auto needs "arguments"; give {} for none');
  const top = hits[0]?.capability;
  // A held tool is not among the hits, and may be the one that was meant.
  const flag = flags.find(({ id, isHeld }) => isHeld || id === top?.id);
  if (flag) return skip(`${flag.id} has changed since it was first seen`);
  if (backend !== "index" && hits[0]?.reason === undefined) return skip("the selector chose none of the hits");
  const verdict = judgeHits(query, hits, top && router.pinning.pinnedHints(top));
  if (!top || verdict.action === "skip") return verdict;

  const { settings, servers } = router.workspace.last;
  const server = servers.get(top.server ?? "");
  if (isGuarded("confirm", top, settings, server)) return skip(`${top.id} needs confirmation`);
  if (isGuarded("ask", top, settings, server)) return skip(`${top.id} needs a person's approval`);
  const misfit = misfitOf(top.schemaText ?? "{}", args);
  return misfit ? skip(`the arguments do not fit ${top.id}: ${misfit}`) : verdict;
}
