import type { CompactionReport, GroupSweep } from "../../bench/compaction.ts";
import { sumOf } from "../../engine/audit/model/statistics.ts";
import type { Coverage } from "../../engine/audit/report/analysis.ts";
import { changeText, countOf, countText, percentText, tokensText } from "../../engine/audit/report/figures.ts";
import type { WindowReport } from "../../engine/audit/report/window.ts";
import type { Terminal } from "../terminal.ts";
import type { TranscriptSelection } from "../transcript-selection.ts";
import type { Table } from "./audit/table.ts";
import type { TerminalLayout } from "./audit/terminal-layout.ts";
import { addActions, addWindow, openReport } from "./audit/terminal-report.ts";

const MAX_GROUPS = 20;
const NONE = "-";

function groupTable(title: string, groups: readonly GroupSweep[]): Table {
  const rows = groups.slice(0, MAX_GROUPS).map(({ name, calls, baseline, recommended, sweep }) => {
    const best = sweep.find(({ window }) => window === recommended);
    const advised = best ? [tokensText(best.window), changeText(best.change)] : [NONE, NONE];
    return { cells: [name, countText(calls), tokensText(baseline), ...advised] };
  });
  const more = groups.length > MAX_GROUPS ? [{ cells: [`${groups.length - MAX_GROUPS} more in --json`] }] : [];
  return { heading: [title, "Calls", "Now", "Recommended", "Cost"], rows: [...rows, ...more] };
}

function addSensitivity(out: TerminalLayout, { sensitivity }: CompactionReport, window: WindowReport): void {
  const { startup, summary, keptFraction, compactionOutput } = window.params;
  out.heading("Assumptions");
  out.paragraph(
    `A compaction writes ${tokensText(compactionOutput)} tokens, and leaves ${tokensText(startup)} of start-up, ` +
      `${tokensText(summary)} of summary and ${percentText(keptFraction)} of the context.`,
  );
  if (window.recommended === null) return;
  out.tables({
    heading: ["If instead", "Recommended", `Cost at ${tokensText(window.recommended)}`],
    rows: sensitivity.map(({ assumption, recommended, change }) => ({
      cells: [assumption, recommended ? tokensText(recommended) : NONE, change === null ? NONE : changeText(change)],
    })),
  });
}

function addSpills(out: TerminalLayout, { spill: { sweep, recommended, habits } }: CompactionReport): void {
  out.heading("Spill threshold");
  if (sweep.every(({ spilled }) => spilled === 0)) {
    out.paragraph("No MCP result was large enough to spill.");
    return;
  }
  out.paragraph(
    `The cost with large MCP results saved to files, if the model reads ${habits.readBack * 100}% of each back. ` +
      "At best it reads nothing back; at worst half, in one more call.",
  );
  out.tables({
    heading: ["spillOverTokens", "Spilled", "At best", "At worst", "Cost"],
    rows: sweep.map((row) => ({
      cells: [
        countText(row.spillOverTokens),
        countText(row.spilled),
        ...[row.changeIfNothingReadBack, row.changeIfHalfReadBack, row.change].map(changeText),
      ],
      note: row.spillOverTokens === recommended ? "recommended" : "",
      isChosen: row.spillOverTokens === recommended,
    })),
  });
}

export function compactionReport(
  report: CompactionReport & Coverage,
  selection: TranscriptSelection,
  terminal: Terminal,
): string {
  const { window, projects, models, actions } = report;
  const calls = sumOf(models, (model) => model.calls);
  const out = openReport(selection, report, window ? `${countOf(calls, "call")} replayed` : undefined, terminal);
  if (!window) return out.toString();
  addWindow(out, window);
  out.tables(groupTable("By project", projects), groupTable("By model", models));
  addSensitivity(out, report, window);
  addSpills(out, report);
  out.heading("Recommended settings");
  if (actions.length === 0) out.paragraph("No change.");
  addActions(out, actions, "  ");
  return out.toString();
}
