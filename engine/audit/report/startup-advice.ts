// Advice on the text that every session starts with.
import { clip } from "../../base/text.ts";
import { type StartHook, startHooksOf } from "../model/history.ts";
import { ratio, sumOf } from "../model/statistics.ts";
import { bytesText, countOf } from "./figures.ts";
import { adoptAction, type Findings, type Suggestion } from "./suggestion.ts";

export function hookAdvice({ model, blocks, cost }: Findings): Suggestion[] {
  const hooks = startHooksOf(model.history);
  const bytesOf = ({ runs, medianStdoutBytes }: StartHook): number => runs * medianStdoutBytes;
  const [hook] = hooks.toSorted((a, b) => bytesOf(b) - bytesOf(a));
  const command = model.traces[0]?.settings.hooks?.command;
  if (!hook || !command) return [];
  const part = ratio(bytesOf(hook), sumOf(hooks, bytesOf));
  const saved = sumOf(blocks, ({ source, tokens, tokenCost }) =>
    source.kind === "startHook" ? tokens * tokenCost : 0,
  );
  return [
    {
      kind: "hook",
      title: `Silence or shorten the SessionStart hook ${clip(hook.command, 60)}`,
      reason:
        `It printed ${bytesText(hook.medianStdoutBytes)} on each of ${countOf(hook.runs, "run")}, and every later call re-read that. ` +
        `The saving is for no output at all. In ${model.format.title}, ${command} shows where it is set.`,
      saving: ratio(saved * part, cost),
      actions: [{ command }],
    },
  ];
}

export function skillAdvice({ model, blocks, cost }: Findings): Suggestion[] {
  const saved = sumOf(blocks, ({ source, tokens, tokenCost }) =>
    source.kind === "skillList" ? Math.max(tokens - 2000, 0) * 0.9 * tokenCost : 0,
  );
  return [
    {
      kind: "skills",
      title: "List skills by name only",
      reason: "Every call re-reads the description of every skill. Behind the router they are found by search instead.",
      saving: ratio(saved, cost),
      actions: [adoptAction(model)],
    },
  ];
}
