import { replayerOf } from "../model/replay.ts";
import type { ReplayModel } from "../model/replay-model.ts";
import { ratio } from "../model/statistics.ts";
import { countOf, tokensText } from "./figures.ts";
import { readAdvice, shellAdvice, spillAdvice } from "./result-advice.ts";
import { hookAdvice, instructionAdvice, skillAdvice, toolAdvice } from "./startup-advice.ts";
import type { Findings, Suggestion } from "./suggestion.ts";
import { typicalTrace, type WindowReport } from "./window.ts";

// Where compactions happen to fall moves a replay by a few points, so a window that a person chose stays for less.
const MIN_SAVING_TO_RESET = 0.05;

export function windowAdvice({ model, window }: { model: ReplayModel; window: WindowReport }): Suggestion[] {
  const [today, then] = [window.baseline, window.recommended].map((size) =>
    window.sweep.find((row) => row.window === size),
  );
  const typical = typicalTrace(model);
  if (!today || !then || !typical) return [];
  if (window.current !== null && -then.change < MIN_SAVING_TO_RESET) return [];
  return [
    {
      kind: "window",
      title: `${then.window < today.window ? "Lower" : "Raise"} the compaction window to ${tokensText(then.window)}`,
      reason:
        `The average call would read ${tokensText(then.avgContext)} tokens instead of ${tokensText(today.avgContext)}, ` +
        `with ${countOf(then.compactions, "compaction")} instead of ${today.compactions}.`,
      saving: -then.change,
      actions: [...typical.settings.compactionOn, typical.windowSetting.change(then.window)],
      caveat: window.caveat ?? undefined,
    },
  ];
}

function cacheAdvice({ model, cost }: Findings): Suggestion[] {
  const traces = model.traces.filter(({ settings }) => settings.hourCache);
  const action = traces[0]?.settings.hourCache;
  if (!action) return [];
  const costOf = (hourCache: boolean): number => replayerOf({ ...model, traces }, { hourCache })().cost;
  return [
    {
      kind: "cache",
      title: "Keep the prompt cache for an hour",
      reason:
        "After pauses of 5 to 60 minutes whole contexts were written again, which cost more than the longer life does.",
      saving: ratio(costOf(false) - costOf(true), cost),
      actions: [action],
    },
  ];
}

const ADVISERS = [
  windowAdvice,
  spillAdvice,
  shellAdvice,
  readAdvice,
  cacheAdvice,
  hookAdvice,
  skillAdvice,
  toolAdvice,
  instructionAdvice,
];

/** Every change that the audit tries. Each saving is estimated as if that were the only change. */
export function suggest(findings: Findings): Suggestion[] {
  return ADVISERS.flatMap((adviser) => adviser(findings));
}
