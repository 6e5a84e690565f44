import { clip } from "../../base/text.ts";
import type { Attribution, Charge } from "../model/attribution.ts";
import type { StartHook } from "../model/history.ts";
import { replay } from "../model/replay.ts";
import type { ReplayModel } from "../model/replay-model.ts";
import { isSpillable, type Limit, savingsOf, spilling, trimming, truncating } from "../model/savings.ts";
import type { Tool } from "../model/sources.ts";
import { ratio, sumOf } from "../model/statistics.ts";
import type { Totals } from "./bill.ts";
import { bytesText, countOf, percentText, tokensText } from "./figures.ts";
import type { WindowReport } from "./window.ts";

/** A command to run, or a line to put in a file. */
export type Action = { readonly command: string } | { readonly setting: string; readonly file: string };

export interface Advice {
  readonly kind: "window" | "spill" | "shell" | "cache" | "hook" | "skills";
  readonly title: string;
  readonly reason: string;
  /** The fraction of the total cost that this change alone would have saved. */
  readonly saving: number;
  readonly actions: readonly Action[];
}

export interface Findings {
  readonly model: ReplayModel;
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
// The fraction of a skill's entry in the skill list that is its description. Listing by name removes that much.
const SKILL_DESCRIPTION_PART = 0.9;

/**
 * The action that sets the compaction window. It edits the setting now in force, if there is one, since that could
 * override a new setting elsewhere.
 */
export function windowAction(
  { format: { compaction }, settings }: ReplayModel,
  modelName: string,
  tokens: number,
): Action {
  const { keys, file } = settings.forModel(modelName) ?? { keys: [compaction.windowKey], file: settings.userFile };
  return file ? { setting: compaction.spell(keys, tokens), file } : { command: `export ${keys[0]}=${tokens}` };
}

/** Sets the spill threshold of one MCP tool, or of all. */
export function spillAction({ configPath: file }: ReplayModel, tokens: number, tool?: Tool): Action {
  if (!tool?.pattern) return { setting: `"spillOverTokens": ${tokens}`, file };
  return { setting: `"spillOverrides": { ${JSON.stringify(tool.pattern)}: ${tokens} }`, file };
}

export function adoptAction({ format }: ReplayModel): Action {
  return { command: `autorouter adopt --target ${format.name}` };
}

/** The choice that saves most. A tie goes to the first. */
function best(choices: readonly number[], savingOf: (choice: number) => number): { choice: number; saving: number } {
  return choices
    .map((choice) => ({ choice, saving: savingOf(choice) }))
    .reduce((a, b) => (b.saving > a.saving ? b : a));
}

function windowAdvice({ model, window }: Findings): Advice[] {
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
      actions: [windowAction(model, window.model, then.window)],
    },
  ];
}

function resultsText({ blocks, blockTokens, charged }: Omit<Charge, "source">, processed: number): string {
  const share = percentText(ratio(charged, processed));
  return `${countOf(blocks, "result")} of ${tokensText(ratio(blockTokens, blocks))} tokens on average made up ${share} of all input.`;
}

function spillAdvice({ model, attribution, bill: { processed } }: Findings, savingOf: SavingOf): Advice[] {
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
      const adopt = source.category === "mcp" ? [adoptAction(model)] : [];
      return {
        kind: "spill",
        title: `Spill ${name} results over ${tokensText(choice)} tokens to a file`,
        reason: resultsText(charge, processed),
        saving,
        actions: [...adopt, spillAction(model, choice, source.tool)],
      };
    });
}

function shellAdvice(
  { model: { format, settings }, attribution, bill: { processed } }: Findings,
  savingOf: SavingOf,
): Advice[] {
  const { shellLimit } = format.remedies;
  if (!shellLimit) return [];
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
      actions: [{ setting: shellLimit(choice), file: settings.userFile }],
    },
  ];
}

function cacheAdvice({ model }: Findings): Advice[] {
  const setting = model.format.remedies.hourCache;
  if (!setting) return [];
  const today = replay(model).cost;
  return [
    {
      kind: "cache",
      title: "Keep the prompt cache for an hour",
      reason:
        "After pauses of 5 to 60 minutes whole contexts were written again, which cost more than the longer life does.",
      saving: ratio(today - replay(model, { hourCache: true }).cost, today),
      actions: [{ setting, file: model.settings.userFile }],
    },
  ];
}

function hookAdvice({ model: { format }, hooks }: Findings, savingOf: SavingOf): Advice[] {
  const bytesOf = ({ runs, medianStdoutBytes }: StartHook): number => runs * medianStdoutBytes;
  const [hook] = hooks.toSorted((a, b) => bytesOf(b) - bytesOf(a));
  const command = format.remedies.hooksCommand;
  if (!hook || !command) return [];
  const part = ratio(bytesOf(hook), sumOf(hooks, bytesOf));
  return [
    {
      kind: "hook",
      title: `Silence or shorten the SessionStart hook ${clip(hook.command, 60)}`,
      reason:
        `It printed ${bytesText(hook.medianStdoutBytes)} on each of ${countOf(hook.runs, "run")}, and every later call re-read that. ` +
        `The saving is for no output at all. In ${format.title}, ${command} shows where it is set.`,
      saving: savingOf(trimming("startHook", 0, part)),
      actions: [{ command }],
    },
  ];
}

function skillAdvice({ model, attribution }: Findings, savingOf: SavingOf): Advice[] {
  const { builtInSkillTokens } = model.format.remedies;
  if (builtInSkillTokens === undefined) return [];
  if (!attribution.bySource.some(({ source, charged }) => source.kind === "skillList" && charged > 0)) return [];
  return [
    {
      kind: "skills",
      title: "List skills by name only",
      reason: "Every call re-reads the description of every skill. Behind the router they are found by search instead.",
      saving: savingOf(trimming("skillList", builtInSkillTokens, SKILL_DESCRIPTION_PART)),
      actions: [adoptAction(model)],
    },
  ];
}

/** Returns the few changes that would save most. Each saving is estimated as if that were the only change. */
export function advise(findings: Findings): Advice[] {
  const { model, bill } = findings;
  if (bill.calls < MIN_CALLS) return [];
  const savingUnder = savingsOf(model);
  const savingOf: SavingOf = (limit) => ratio(savingUnder(limit).cost, bill.cost);
  return [windowAdvice, spillAdvice, shellAdvice, cacheAdvice, hookAdvice, skillAdvice]
    .flatMap((adviser) => adviser(findings, savingOf))
    .filter(({ saving }) => saving >= MIN_SAVING)
    .sort((a, b) => b.saving - a.saving)
    .slice(0, MAX_ADVICE);
}
