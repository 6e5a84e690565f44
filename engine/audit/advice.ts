import { clip } from "../base/text.ts";
import { type Action, adoptAction, spillAction, windowAction } from "./actions.ts";
import type { Attribution, Charge } from "./attribution.ts";
import type { Totals } from "./bill.ts";
import { bytesText, countOf, percentText, tokensText } from "./figures.ts";
import { isSpillable, type Limit, spilling, trimming, truncating } from "./limits.ts";
import { replay } from "./replay.ts";
import type { Study } from "./replay-model.ts";
import { shrinkingOf } from "./savings.ts";
import type { StartHook } from "./start-hooks.ts";
import { ratio, sumOf } from "./statistics.ts";
import type { WindowReport } from "./window.ts";

export interface Advice {
  readonly kind: "window" | "spill" | "shell" | "cache" | "hook" | "skills";
  readonly title: string;
  readonly reason: string;
  /** The part of the cost that this alone would have saved. */
  readonly saving: number;
  readonly actions: readonly Action[];
}

export interface Findings {
  readonly study: Study;
  readonly window: WindowReport;
  readonly attribution: Attribution;
  readonly hooks: readonly StartHook[];
  readonly bill: Totals;
}

type SavingOf = (limit: Limit) => number;

const MAX_ADVICE = 4;
const MIN_SAVING = 0.01;
const MIN_CALLS = 20;
const MAX_NOISY_TOOLS = 3;
const SPILL_THRESHOLDS = [1000, 3000, 10_000];
const SHELL_LIMITS = [2500, 5000];
// Claude Code's own skills take about this much of the list, and of the rest the names stay.
const BUILT_IN_SKILL_TOKENS = 2000;
const SKILL_DESCRIPTION_PART = 0.9;

/** The choice that saves most; of equals, the first. */
function best(choices: readonly number[], savingOf: (choice: number) => number): { choice: number; saving: number } {
  return choices
    .map((choice) => ({ choice, saving: savingOf(choice) }))
    .reduce((a, b) => (b.saving > a.saving ? b : a));
}

function windowAdvice({ study, window }: Findings): Advice[] {
  const [today, then] = [window.baseline, window.recommended].map((size) =>
    window.sweep.find((row) => row.window === size),
  );
  if (!today || !then) return [];
  return [
    {
      kind: "window",
      title: `${then.window < today.window ? "Lower" : "Raise"} the compaction window to ${tokensText(then.window)}`,
      reason:
        `The average call would read ${tokensText(then.avgContext)} tokens instead of ${tokensText(today.avgContext)}, ` +
        `with ${countOf(then.compactions, "compaction")} instead of ${today.compactions}.`,
      saving: -then.change,
      actions: [windowAction(study, window.model, then.window)],
    },
  ];
}

function resultsText({ blocks, blockTokens, charged }: Omit<Charge, "source">, processed: number): string {
  const share = percentText(ratio(charged, processed));
  return `${countOf(blocks, "result")} of ${tokensText(ratio(blockTokens, blocks))} tokens on average made up ${share} of all input.`;
}

function spillAdvice({ study, attribution, bill: { processed } }: Findings, savingOf: SavingOf): Advice[] {
  return attribution.bySource
    .filter(({ source, blocks }) => isSpillable(source) && blocks > 0)
    .sort((a, b) => b.charged - a.charged)
    .slice(0, MAX_NOISY_TOOLS)
    .map((charge) => {
      const { source } = charge;
      const name = source.tool?.name ?? "";
      const { choice, saving } = best(SPILL_THRESHOLDS, (tokens) =>
        savingOf(spilling((other) => other === source, tokens)),
      );
      const adopt = source.category === "mcp" ? [adoptAction(study)] : [];
      return {
        kind: "spill",
        title: `Spill ${name} results over ${tokensText(choice)} tokens to a file`,
        reason: resultsText(charge, processed),
        saving,
        actions: [...adopt, spillAction(study, choice, source.tool)],
      };
    });
}

function shellAdvice(
  { study: { host, settings }, attribution, bill: { processed } }: Findings,
  savingOf: SavingOf,
): Advice[] {
  const charges = attribution.bySource.filter(({ source }) => source.category === "bash");
  const total = (key: "blocks" | "blockTokens" | "charged"): number => sumOf(charges, (charge) => charge[key]);
  const { choice, saving } = best(SHELL_LIMITS, (tokens) =>
    savingOf(truncating(({ category }) => category === "bash", tokens)),
  );
  return [
    {
      kind: "shell",
      title: `Keep shell output to ${tokensText(choice)} tokens`,
      reason: resultsText(
        { blocks: total("blocks"), blockTokens: total("blockTokens"), charged: total("charged") },
        processed,
      ),
      saving,
      actions: [{ setting: host.spellShellLimit(choice), file: settings.userFile }],
    },
  ];
}

function cacheAdvice({ study }: Findings): Advice[] {
  const { host, settings } = study;
  if (host.name !== "claude") return [];
  const today = replay(study).cost;
  return [
    {
      kind: "cache",
      title: "Keep the prompt cache for an hour",
      reason:
        "After pauses of 5 to 60 minutes whole contexts were written again, which cost more than the longer life does.",
      saving: ratio(today - replay(study, { hourCache: true }).cost, today),
      actions: [{ setting: host.spell(["env", "ENABLE_PROMPT_CACHING_1H"], 1), file: settings.userFile }],
    },
  ];
}

function hookAdvice({ hooks }: Findings, savingOf: SavingOf): Advice[] {
  const bytesOf = ({ runs, medianStdoutBytes }: StartHook): number => runs * medianStdoutBytes;
  const [hook] = hooks.toSorted((a, b) => bytesOf(b) - bytesOf(a));
  if (!hook) return [];
  const part = ratio(bytesOf(hook), sumOf(hooks, bytesOf));
  return [
    {
      kind: "hook",
      title: `Silence or shorten the SessionStart hook ${clip(hook.command, 60)}`,
      reason:
        `It printed ${bytesText(hook.medianStdoutBytes)} on each of ${countOf(hook.runs, "run")}, and every later call re-read that. ` +
        "The saving is for no output at all. In Claude Code, /hooks shows where it is set.",
      saving: savingOf(trimming("startHook", 0, part)),
      actions: [{ command: "/hooks" }],
    },
  ];
}

function skillAdvice({ study, attribution }: Findings, savingOf: SavingOf): Advice[] {
  if (!attribution.bySource.some(({ source, charged }) => source.kind === "skillList" && charged > 0)) return [];
  return [
    {
      kind: "skills",
      title: "List skills by name only",
      reason: "Every call re-reads the description of every skill. Behind the router they are found by search instead.",
      saving: savingOf(trimming("skillList", BUILT_IN_SKILL_TOKENS, SKILL_DESCRIPTION_PART)),
      actions: [adoptAction(study)],
    },
  ];
}

/** The few changes that save most, each judged alone. */
export function advise(findings: Findings): Advice[] {
  const { study, bill } = findings;
  if (bill.calls < MIN_CALLS) return [];
  const shrinkUnder = shrinkingOf(study);
  const savingOf: SavingOf = (limit) => ratio(shrinkUnder(limit).saved, bill.cost);
  return [windowAdvice, spillAdvice, shellAdvice, cacheAdvice, hookAdvice, skillAdvice]
    .flatMap((adviser) => adviser(findings, savingOf))
    .filter(({ saving }) => saving >= MIN_SAVING)
    .sort((a, b) => b.saving - a.saving)
    .slice(0, MAX_ADVICE);
}
