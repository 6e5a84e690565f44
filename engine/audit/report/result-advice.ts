// Advice on large tool results: spill thresholds for MCP tools, and the harness's limits on shell output and file reads.
import { groupBy } from "../../base/group.ts";
import type { ResultLimit } from "../../harness/tuning.ts";
import type { Charge } from "../model/attribution.ts";
import { type Limit, type Saving, savingUnder } from "../model/savings.ts";
import type { Source } from "../model/sources.ts";
import { SPILL_THRESHOLDS, spillableTools, spillSaving } from "../model/spills.ts";
import { ratio, sumOf } from "../model/statistics.ts";
import { countOf, percentText, tokensText } from "./figures.ts";
import { adoptAction, type Findings, type Suggestion } from "./suggestion.ts";

const MAX_NOISY_TOOLS = 3;
const SHELL_LIMITS = [2500, 5000];
const READ_LIMITS = [5000, 10_000];
const READ_BACK_CAVEAT = "The saving is smaller if the model usually goes on to read the rest.";

/** The choice that saves most. A tie goes to the lowest, which does not depend on sizes being estimated well. */
function best(choices: readonly number[], savingOf: (choice: number) => Saving): Saving & { choice: number } {
  return choices.map((choice) => ({ choice, ...savingOf(choice) })).reduce((a, b) => (b.cost > a.cost ? b : a));
}

function resultsText({ attribution, processed }: Findings, covers: (charge: Charge) => boolean): string {
  const charges = attribution.bySource.filter((charge) => charge.source.kind === "toolResult" && covers(charge));
  const total = (key: "blocks" | "blockTokens" | "charged"): number => sumOf(charges, (charge) => charge[key]);
  const [average, share] = [ratio(total("blockTokens"), total("blocks")), ratio(total("charged"), processed)];
  return `${countOf(total("blocks"), "result")} of ${tokensText(average)} tokens on average made up ${percentText(share)} of all input.`;
}

export function spillAdvice(findings: Findings): Suggestion[] {
  const { model, blocksOf, cost } = findings;
  const tools = spillableTools(model);
  const suggestions = [...tools].flatMap(([source, tool]): Suggestion[] => {
    const results = blocksOf((other) => other === source);
    const { choice, cost: saved } = best(SPILL_THRESHOLDS, (tokens) => spillSaving(tokens, results, tools));
    const setting = `"spillOverrides": { ${JSON.stringify(tool.pattern)}: ${choice} }`;
    const isShadowed = tool.override !== undefined && tool.override !== tool.pattern;
    const order = isShadowed
      ? ` Put the entry before ${JSON.stringify(tool.override)}, since the first match wins.`
      : "";
    return [
      {
        kind: "spill",
        title: `Spill ${source.tool?.name} results over ${tokensText(choice)} tokens to a file`,
        reason: resultsText(findings, (charge) => charge.source === source) + order,
        saving: ratio(saved, cost),
        actions: [...(tool.isRouted ? [] : [adoptAction(model)]), { setting, file: model.router.path }],
        caveat: READ_BACK_CAVEAT,
      },
    ];
  });
  return suggestions.sort((a, b) => b.saving - a.saving).slice(0, MAX_NOISY_TOOLS);
}

/** One suggestion for each place where the limit is set, since a project may have its own. */
function limitAdvice(
  findings: Findings,
  kind: "shell" | "read",
  choices: readonly number[],
  titleOf: (limit: string) => string,
): Suggestion[] {
  const key = `${kind}Limit` as const;
  const tools = findings.model.traces[0]?.settings[key]?.tools ?? [];
  const isCovered = ({ kind, tool }: Source): boolean => kind === "toolResult" && tools.includes(tool?.name ?? "");
  return [...groupBy(findings.blocksOf(isCovered), ({ trace }) => trace.settings[key]?.source).values()].map(
    (results) => {
      const setting = results[0]?.trace.settings[key] as ResultLimit;
      const limitAt = (overTokens: number): Limit => ({ overTokens, leftTokens: setting.leftTokens(overTokens) });
      const inForce = setting.tokens === undefined ? undefined : limitAt(setting.tokens);
      const { choice, cost } = best(choices, (tokens) => savingUnder(limitAt(tokens), results, () => inForce));
      return {
        kind,
        title: titleOf(tokensText(choice)),
        reason: resultsText(findings, ({ source }) => isCovered(source)),
        saving: ratio(cost, findings.cost),
        actions: [setting.change(choice)],
        caveat: READ_BACK_CAVEAT,
      };
    },
  );
}

export function shellAdvice(findings: Findings): Suggestion[] {
  return limitAdvice(findings, "shell", SHELL_LIMITS, (limit) => `Keep shell output to ${limit} tokens`);
}

export function readAdvice(findings: Findings): Suggestion[] {
  return limitAdvice(findings, "read", READ_LIMITS, (limit) => `Read large files in pages of ${limit} tokens`);
}
