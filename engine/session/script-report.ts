import { groupBy } from "../base/group.ts";
import { counted, oneLine } from "../base/text.ts";
import type { Outcome } from "../runtime/activity/event.ts";

const MAX_LISTED_CALLS = 20;
const MAX_COUNTED_IDS = 20;

/** One call of a script. `arguments` is the start of their JSON. */
export interface ScriptCall {
  readonly id: string;
  readonly arguments: string;
  outcome: Outcome;
}

const OUTCOMES: Readonly<Record<Outcome, string>> = {
  ok: "ok",
  error: "gave an error",
  failed: "failed, and may have run",
  cancelled: "cancelled, and may have run",
  refused: "refused",
  unknown: "unknown id",
};

function tally(calls: readonly ScriptCall[]): string[] {
  const groups = groupBy(calls, ({ id, outcome }) => `${id}: ${OUTCOMES[outcome]}`);
  const lines = [...groups].map(([key, { length }]) => `  ${length} × ${key}`);
  const rest = lines.splice(MAX_COUNTED_IDS).length;
  return rest > 0 ? [...lines, `  and ${rest} more, which "autorouter activity" lists`] : lines;
}

/** Says what a script that failed had done by then, so that nobody does it twice. Lines after the first are indented. */
export function callsMade(calls: readonly ScriptCall[]): string {
  if (calls.length === 0) return "It had made no call.";
  const lines = calls.map(
    (call, at) => `  ${at + 1}. ${call.id} ${oneLine(call.arguments)}: ${OUTCOMES[call.outcome]}`,
  );
  const heading = `It had made ${counted(calls.length, "call")}:`;
  if (calls.length <= MAX_LISTED_CALLS) return [heading, ...lines].join("\n");
  return [heading, ...tally(calls), "  The last were:", ...lines.slice(-MAX_LISTED_CALLS)].join("\n");
}
