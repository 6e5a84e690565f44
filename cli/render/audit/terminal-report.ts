import type { Coverage } from "../../../engine/audit/report/analysis.ts";
import type { AuditReport } from "../../../engine/audit/report/report.ts";
import type { WindowReport } from "../../../engine/audit/report/window.ts";
import { formsOf } from "../../../engine/base/shell-quoting.ts";
import type { Action } from "../../../engine/harness/tuning.ts";
import type { Terminal } from "../../terminal.ts";
import type { TranscriptSelection } from "../../transcript-selection.ts";
import { nothingFoundText, titleOf } from "../../transcript-selection.ts";
import { shortenHome } from "../home-path.ts";
import * as money from "./money.ts";
import * as say from "./sections.ts";
import { TerminalLayout } from "./terminal-layout.ts";

const MAX_WARNINGS = 4;
const MAX_CATEGORIES = 12;
const MAX_BREAKDOWN_ROWS = 6;
const MAX_UNASKED_DAYS = 15;
const MAX_SESSIONS = 50;
const ADVICE_INDENT = "     ";

/** Starts a terminal report with its title, a summary of what was read, and the warnings. */
export function openReport(
  selection: TranscriptSelection,
  coverage: Coverage,
  summary: string | undefined,
  { paint, columns }: Terminal,
): TerminalLayout {
  const rewrite = (text: string): string => shortenHome(text, selection.machine);
  const out = new TerminalLayout(paint, columns, rewrite);
  out.heading(titleOf(selection));
  out.paragraph(summary ?? nothingFoundText(selection, coverage), summary ? "dim" : undefined, "");
  const { warnings } = coverage;
  const hidden = warnings.length - MAX_WARNINGS;
  // The last warning gives the number of unreadable lines, so it is always shown.
  const shown =
    hidden > 1 ? warnings.toSpliced(MAX_WARNINGS - 1, hidden, `${hidden} more; --json lists them.`) : warnings;
  for (const warning of shown) out.paragraph(warning, "yellow", "! ");
  return out;
}

export function addWindow(out: TerminalLayout, window: WindowReport, heading = "Compaction window"): void {
  out.heading(heading);
  out.paragraph(say.windowText(window));
  if (say.isFlat(window)) return;
  out.tables(say.windowTable(window));
  out.blank();
  out.paragraph(say.fitText(window), "dim");
}

export function addActions(out: TerminalLayout, actions: readonly Action[], indent: string): void {
  for (const action of actions) {
    if ("command" in action) {
      for (const [lead, command] of formsOf(action.command)) out.code(command, `${indent}${lead}  `);
    } else {
      out.paragraph(`In ${action.file}:`, undefined, indent);
      out.code(action.setting, `${indent}     `);
    }
  }
}

function addAdvice(out: TerminalLayout, report: AuditReport): void {
  out.heading("What to change");
  out.paragraph(say.adviceNote(report), report.advice.length > 0 ? "dim" : undefined);
  for (const [at, advice] of report.advice.entries()) {
    out.blank();
    out.paragraph(`Save ${money.savingText(advice)}: ${money.adviceTitle(advice, report)}`, "green", `  ${at + 1}. `);
    out.paragraph(advice.reason, undefined, ADVICE_INDENT);
    if (advice.caveat) out.paragraph(advice.caveat, "dim", ADVICE_INDENT);
    addActions(out, advice.actions, ADVICE_INDENT);
  }
}

/** With `listsAll`, the person asked for the periods, so the table has them all. */
export function terminalReport(
  report: AuditReport,
  selection: TranscriptSelection,
  terminal: Terminal,
  listsAll: boolean,
): string {
  const out = openReport(selection, report, report.calls > 0 ? say.coverageText(report) : undefined, terminal);
  if (report.calls === 0) return out.toString();

  out.heading(money.spendText(report));
  if (report.usd !== null) out.paragraph(money.pricesText(report), "dim");
  const unpriced = money.unpricedText(report);
  if (unpriced) out.paragraph(unpriced, "yellow", "! ");

  addAdvice(out, report);

  if (report.comparison) {
    out.heading(money.comparisonTitle(report.comparison));
    out.tables(money.comparisonTable(report.comparison));
  }
  out.heading(money.periodsTitle(report));
  const askedRows = report.by === "session" ? MAX_SESSIONS : report.periods.length;
  out.tables(money.periodTable(report, listsAll ? askedRows : MAX_UNASKED_DAYS));

  out.heading("The bill");
  out.paragraph(say.billText(report));
  out.tables(say.billTable(report));
  out.tables(...say.partTables(report, MAX_BREAKDOWN_ROWS));
  out.blank();
  out.paragraph(say.billNotes(report));

  out.heading("What fills the context");
  out.paragraph(say.fillText(report));
  out.tables(say.categoryTable(report, MAX_CATEGORIES));
  out.tables(...say.breakdownTables(report, MAX_BREAKDOWN_ROWS));

  for (const [heading, window] of say.windowsOf(report)) addWindow(out, window, heading);
  return out.toString();
}
