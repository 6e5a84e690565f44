// The sentences and tables of the audit's report, shared by the terminal and the HTML page. Nothing here is escaped:
// each layout does that itself.

import { formatOf, TUNABLE_HARNESSES } from "../../../engine/audit/formats.ts";
import { ratio, sumOf } from "../../../engine/audit/model/statistics.ts";
import type { BilledKind } from "../../../engine/audit/report/bill.ts";
import type { Totals } from "../../../engine/audit/report/call-groups.ts";
import {
  bytesText,
  changeText,
  countOf,
  countText,
  percentText,
  tokensText,
  usdText,
} from "../../../engine/audit/report/figures.ts";
import type { AuditReport } from "../../../engine/audit/report/report.ts";
import { isClose, TOLERANCE, type WindowReport } from "../../../engine/audit/report/window.ts";
import { shareOfBill } from "./money.ts";
import { shareTable, type Table } from "./table.ts";

// A hook that prints less than this is not worth a row.
const QUIET_HOOK_BYTES = 256;

const KIND_LABELS: Record<BilledKind, string> = {
  cacheRead: "Cache reads",
  cacheWrite5m: "Cache writes, 5 minutes",
  cacheWrite1h: "Cache writes, 1 hour",
  uncachedInput: "Uncached input",
  output: "Output",
  webSearches: "Web searches",
};

/** The share of the bill that some input cost. If no call has a price, its share of the input. */
function shareOfInput({ usd, share }: { usd: number | null; share: number }, report: AuditReport): number {
  return report.usd === null ? share : ratio(usd ?? 0, report.usd);
}

const inputShareHeading = ({ usd }: AuditReport): string => (usd === null ? "Of input" : "Share");

export function coverageText({ sessions, files, bytes }: AuditReport): string {
  return `${countOf(sessions, "session")} in ${countOf(files, "file")}, ${bytesText(bytes)}`;
}

export function billText({ calls, processed, avgContext, cacheShare }: AuditReport): string {
  return (
    `${countOf(calls, "call")} processed ${tokensText(processed)} tokens of input: ` +
    `${tokensText(avgContext)} on average, ${percentText(cacheShare)} of it from the cache.`
  );
}

export function billTable({ kinds, usd: whole, processed, output }: AuditReport): Table {
  return shareTable(
    ["", "Tokens", "Dollars", whole === null ? "Of tokens" : "Share"],
    kinds,
    kinds.length,
    ({ count, usd }) => (whole === null ? ratio(count, processed + output) : ratio(usd ?? 0, whole)),
    ({ kind, count, usd }) => [KIND_LABELS[kind], countText(count), usdText(usd)],
  );
}

/** The tables by harness, model and project. One that would have a single row is left out, except that of models. */
export function partTables(report: AuditReport, maxRows: number): Table[] {
  const table = <Part extends Totals>(title: string, parts: readonly Part[], nameOf: (part: Part) => string): Table =>
    shareTable(
      [title, "Calls", "Context", "Dollars", "Share"],
      parts,
      maxRows,
      (part) => shareOfBill(part, report),
      (part) => [nameOf(part), countText(part.calls), tokensText(part.processed / part.calls), usdText(part.usd)],
    );
  return [
    report.harnesses.length > 1 && table("By harness", report.harnesses, ({ harness }) => formatOf(harness).title),
    table("By model", report.models, ({ model }) => model),
    report.projects.length > 1 && table("By project", report.projects, ({ project }) => project),
  ].filter((it) => it !== false);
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
      `Subagents made ${countText(subagents.calls)} of the calls, for ${percentText(shareOfBill(subagents, report))} of the cost.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function fillText(report: AuditReport): string {
  const input = sumOf(report.shares, ({ usd }) => usd ?? 0);
  const total = report.usd ? ` Input is ${usdText(input)} of the bill, and each share is of the whole bill.` : "";
  return `Each block counts once for every call that re-read it.${total}`;
}

export function categoryTable(report: AuditReport, maxRows: number): Table {
  return shareTable(
    ["", "Tokens", "Dollars", inputShareHeading(report)],
    report.shares,
    maxRows,
    (part) => shareOfInput(part, report),
    ({ label, tokens, usd }) => [label, tokensText(tokens), usdText(usd)],
  );
}

/** The tables by tool, server and hook. Empty ones are left out. */
export function breakdownTables(report: AuditReport, maxRows: number): Table[] {
  const results = (title: string, items: readonly AuditReport["tools"][number][]): Table =>
    shareTable(
      [title, "Calls", "Average", "Dollars", inputShareHeading(report)],
      items,
      maxRows,
      (part) => shareOfInput(part, report),
      ({ tool, calls, avgResultTokens, usd }) => [tool, countText(calls), tokensText(avgResultTokens), usdText(usd)],
    );
  const hooks = report.hooks.filter(({ medianStdoutBytes }) => medianStdoutBytes >= QUIET_HOOK_BYTES).slice(0, maxRows);
  return [
    results("Results by tool", report.tools),
    results(
      "Results by MCP server",
      report.servers.map((part) => ({ ...part, tool: part.server })),
    ),
    {
      heading: ["SessionStart hooks", "Runs", "Prints"],
      rows: hooks.map((hook) => ({ cells: [hook.command, countText(hook.runs), bytesText(hook.medianStdoutBytes)] })),
    },
  ].filter(({ rows }) => rows.length > 0);
}

/** Each harness's window, with the heading of its section. */
export function windowsOf({ harness: audited, harnesses }: AuditReport): [heading: string, WindowReport][] {
  return harnesses.flatMap(({ harness, window }) =>
    window
      ? [[harness === audited ? "Compaction window" : `Compaction window of ${formatOf(harness).title}`, window]]
      : [],
  );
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

export function fitText({ fit, baseline, withheld, caveat }: WindowReport): string {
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
  return [...sentences, caveat ?? []].flat().join(" ");
}

export function adviceNote(report: AuditReport): string {
  const { advice, harnesses } = report;
  if (advice.length > 1) return "Each saving is an estimate for this period, and for that change alone: they overlap.";
  if (advice.length === 1) return "The saving is an estimate for this period, from your own sessions.";
  const windows = harnesses.flatMap(({ window }) => window ?? []);
  if (harnesses.every(({ harness }) => !formatOf(harness).tuning)) {
    return `The audit has advice only for ${TUNABLE_HARNESSES.map((name) => formatOf(name).title).join(" and ")}.`;
  }
  return windows.some(({ withheld }) => withheld === null)
    ? "Nothing: no change that the audit tries would save 1% of the cost."
    : "Nothing stands out yet. Run this again with more history.";
}
