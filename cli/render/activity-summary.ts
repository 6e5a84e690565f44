import { counted } from "../../engine/base/text.ts";
import { type ActivityEvent, SEARCH } from "../../engine/runtime/activity/event.ts";
import type { AllowAdvice, UnusedServer } from "../../engine/session/activity-advice.ts";
import type { Paint } from "../terminal.ts";
import { dayOf, visible } from "./activity-table.ts";

const MAX_SUGGESTIONS = 5;

export interface Summary {
  readonly searches: number;
  /** With those that were refused. */
  readonly calls: number;
  /** How many of the calls had each outcome. */
  readonly outcomes: Readonly<Record<string, number>>;
  /** The time of the oldest event in the whole log. */
  readonly logStart: string | null;
  readonly allow: readonly AllowAdvice[];
  readonly unused: readonly UnusedServer[];
}

export function countsOf(events: readonly ActivityEvent[]): Pick<Summary, "searches" | "calls" | "outcomes"> {
  const calls = events.filter(({ id }) => id !== SEARCH);
  const outcomes = new Map<string, number>();
  for (const { outcome } of calls) outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
  return { searches: events.length - calls.length, calls: calls.length, outcomes: Object.fromEntries(outcomes) };
}

export function periodText(days: number): string {
  return days === 1 ? "the last 24 hours" : `the last ${days} days`;
}

function section(title: string, lines: readonly string[], paint: Paint): string[] {
  if (lines.length === 0) return [];
  const more = lines.length - MAX_SUGGESTIONS;
  const shown = [...lines.slice(0, MAX_SUGGESTIONS), ...(more > 0 ? [`and ${more} more, which --json has`] : [])];
  return ["", paint("bold", title), ...shown.map((line) => `  ${line}`)];
}

/** A command is never cut, and nothing follows it on its line, so that it can be copied. */
export function summaryLines(summary: Summary, days: number, paint: Paint): string[] {
  const { searches, calls, outcomes, logStart, allow, unused } = summary;
  const others = Object.entries(outcomes).filter(([outcome]) => outcome !== "ok");
  const notes = allow.map((it) => `${counted(it.calls, "call")}${it.readOnly ? ", read-only" : ""}`);
  const width = notes.slice(0, MAX_SUGGESTIONS).reduce((most, { length }) => Math.max(most, length), 0);
  return [
    `${counted(searches, "search", "searches")} and ${counted(calls, "call")} in ${periodText(days)}.`,
    ...(others.length > 0 ? [`Not ok: ${others.map(([it, count]) => `${count} ${visible(it)}`).join(", ")}.`] : []),
    ...section(
      "Often called in this project. To run one without a prompt:",
      allow.map(({ command }, at) => `${paint("dim", (notes[at] ?? "").padEnd(width))}  ${command}`),
      paint,
    ),
    ...section(
      `Never called through the router${logStart ? `, in a log that starts on ${dayOf(logStart)}` : ""}:`,
      unused.map(({ server, command }) => command ?? visible(server)),
      paint,
    ),
  ];
}
