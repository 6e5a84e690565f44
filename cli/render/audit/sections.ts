// The sentences and tables of the audit's report, shared by the terminal and the HTML page. Nothing here is escaped:
// each layout does that itself.

import { PRICES } from "../../../engine/audit/model/prices.ts";
import { ratio } from "../../../engine/audit/model/statistics.ts";
import {
  bytesText,
  changeText,
  countOf,
  countText,
  percentText,
  tokensText,
} from "../../../engine/audit/report/figures.ts";
import type { AuditReport } from "../../../engine/audit/report/report.ts";
import { isClose, TOLERANCE, type WindowReport } from "../../../engine/audit/report/window.ts";

export interface Row {
  /** The first cell is a name, and the others are figures. */
  readonly cells: readonly string[];
  /** The length of its bar, from 0 to 1. */
  readonly bar?: number;
  readonly note?: string;
  readonly isChosen?: boolean;
}

export interface Table {
  readonly heading: readonly string[];
  readonly rows: readonly Row[];
}

// A hook that prints less than this is not worth a row.
const QUIET_HOOK_BYTES = 256;

/**
 * A table of at most `maxRows` rows, with bars relative to the largest item. Items that do not fit are summed in the
 * last row.
 */
function shareTable<Item>(
  heading: readonly string[],
  items: readonly Item[],
  maxRows: number,
  shareOf: (item: Item) => number,
  cellsOf: (item: Item) => string[],
): Table {
  const largest = items.reduce((most, item) => Math.max(most, shareOf(item)), 0);
  const rowOf = (cells: string[], share: number): Row => ({
    cells: [...cells, percentText(share)],
    bar: Math.min(ratio(share, largest), 1),
  });
  const shown = items.length > maxRows ? maxRows - 1 : maxRows;
  const rows = items.slice(0, shown).map((item) => rowOf(cellsOf(item), shareOf(item)));
  const rest = items.slice(shown).map(shareOf);
  const blanks = heading.slice(2).map(() => "");
  if (rest.length > 0) {
    const share = rest.reduce((sum, part) => sum + part, 0);
    rows.push(rowOf([`${countText(rest.length)} more`, ...blanks], share));
  }
  return { heading, rows };
}

export function coverageText({ sessions, files, bytes }: AuditReport): string {
  return `${countOf(sessions, "session")} in ${countOf(files, "file")}, ${bytesText(bytes)}`;
}

export function billText({ calls, processed, avgContext, cacheShare }: AuditReport): string {
  return (
    `${countOf(calls, "call")} processed ${tokensText(processed)} tokens of input: ` +
    `${tokensText(avgContext)} on average, ${percentText(cacheShare)} of it from the cache.`
  );
}

export function billTable(report: AuditReport): Table {
  const parts: [label: string, tokens: number, price: number][] = [
    ["Cache reads", report.cacheRead, PRICES.cacheRead],
    ["Cache writes, 5 minutes", report.cacheWrite - report.cacheWrite1h, PRICES.cacheWrite5m],
    ["Cache writes, 1 hour", report.cacheWrite1h, PRICES.cacheWrite1h],
    ["Uncached input", report.uncachedInput, PRICES.input],
    ["Output", report.output, PRICES.output],
  ];
  return shareTable(
    ["", "Tokens", "Price", "Cost"],
    parts.filter(([, tokens]) => tokens > 0),
    parts.length,
    ([, tokens, price]) => ratio(tokens * price, report.cost),
    ([label, tokens, price]) => [label, countText(tokens), `${price}x`],
  );
}

export function billNotes(report: AuditReport): string {
  const { subagents, compactions, medianPreCompaction, medianPostCompaction, medianSessionStart } = report;
  const after = medianPostCompaction > 0 ? ` down to ${tokensText(medianPostCompaction)}` : "";
  return [
    medianSessionStart > 0 && `A session typically starts at ${tokensText(medianSessionStart)} tokens.`,
    compactions > 0
      ? `${countOf(compactions, "compaction")}, typically from ${tokensText(medianPreCompaction)}${after}.`
      : "No compactions.",
    subagents.calls > 0 &&
      `Subagents made ${countText(subagents.calls)} of the calls, for ${percentText(ratio(subagents.cost, report.cost))} of the cost.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export const FILL_TEXT = "Each block counts once for every call that re-read it.";

export function categoryTable({ shares }: AuditReport, maxRows: number): Table {
  return shareTable(
    ["", "Tokens", "Input"],
    shares,
    maxRows,
    ({ share }) => share,
    ({ label, tokens }) => [label, tokensText(tokens)],
  );
}

/** The tables by tool, server, project, model and hook. Empty ones are left out. */
export function breakdownTables(report: AuditReport, maxRows: number): Table[] {
  const results = (title: string, items: readonly AuditReport["tools"][number][]): Table =>
    shareTable(
      [title, "Calls", "Average", "Input"],
      items,
      maxRows,
      ({ share }) => share,
      ({ tool, calls, avgResultTokens }) => [tool, countText(calls), tokensText(avgResultTokens)],
    );
  const totals = (title: string, items: readonly AuditReport["models"][number][]): Table =>
    shareTable(
      [title, "Calls", "Context", "Cost"],
      items.length > 1 ? items : [],
      maxRows,
      ({ cost }) => ratio(cost, report.cost),
      ({ model, calls, processed }) => [model, countText(calls), tokensText(processed / calls)],
    );
  const hooks = report.hooks.filter(({ medianStdoutBytes }) => medianStdoutBytes >= QUIET_HOOK_BYTES).slice(0, maxRows);
  return [
    results("Results by tool", report.tools),
    results(
      "Results by MCP server",
      report.servers.map((part) => ({ ...part, tool: part.server })),
    ),
    totals(
      "By project",
      report.projects.map((part) => ({ ...part, model: part.project })),
    ),
    totals("By model", report.models),
    {
      heading: ["SessionStart hooks", "Runs", "Prints"],
      rows: hooks.map((hook) => ({ cells: [hook.command, countText(hook.runs), bytesText(hook.medianStdoutBytes)] })),
    },
  ].filter(({ rows }) => rows.length > 0);
}

/** Whether every window gives the same cost, in which case a table of them would tell nothing. */
export function isFlat({ sweep }: WindowReport): boolean {
  return sweep.length > 1 && sweep.every(({ change }) => change === 0);
}

export function windowText(report: WindowReport): string {
  const { baseline, current, source } = report;
  const origin = current === null ? "the default" : `from ${source}`;
  const opening = isFlat(report)
    ? "No session grew large enough for the window to matter."
    : "The same sessions, replayed at other windows.";
  return `${opening} Yours is ${tokensText(baseline)}, ${origin}.`;
}

export function windowTable({ sweep, baseline, recommended }: WindowReport): Table {
  const dearest = sweep.reduce((most, { change }) => Math.max(most, 1 + change), 0);
  return {
    heading: ["Window", "Compactions", "Context", "Cost"],
    rows: sweep.map(({ window, change, compactions, avgContext }) => ({
      cells: [tokensText(window), countText(compactions), tokensText(avgContext), changeText(change)],
      bar: ratio(1 + change, dearest),
      note: [window === baseline && "current", window === recommended && "recommended"].filter(Boolean).join(", "),
      isChosen: window === recommended,
    })),
  };
}

export function fitText({ fit, baseline, withheld }: WindowReport): string {
  const { actualCompactions: actual, replayedCompactions: replayed, observedWindow } = fit;
  const sentences = [
    `Fit: at ${tokensText(baseline)} the replay has ${countOf(replayed, "automatic compaction")}, and there were ${countText(actual)}.`,
  ];
  if (observedWindow !== null && !isClose(replayed, actual)) {
    sentences.push(
      `These sessions ran with other windows, typically ${tokensText(observedWindow)}; at those it has ${countText(fit.asRunCompactions)}.`,
    );
  }
  sentences.push(withheld ?? `Recommended is the largest window within ${TOLERANCE * 100} points of the cheapest.`);
  return sentences.join(" ");
}

export function adviceNote({ advice, window }: AuditReport): string {
  if (advice.length > 1) return "Each saving is an estimate, for that change alone: they overlap.";
  if (advice.length === 1) return "The saving is an estimate, from your own sessions.";
  return window?.withheld === null
    ? "Nothing: no change that the audit tries would save 1% of the cost."
    : "Nothing stands out yet. Run this again with more history.";
}
