// The sentences and tables about dollars, shared by the terminal and the HTML page. Nothing here is escaped.
import { formatOf } from "../../../engine/audit/formats.ts";
import { ratio } from "../../../engine/audit/model/statistics.ts";
import { byPrice, type Totals } from "../../../engine/audit/report/call-groups.ts";
import {
  changeText,
  countOf,
  countText,
  percentText,
  tokensText,
  usdText,
} from "../../../engine/audit/report/figures.ts";
import type { Comparison, PeriodRow, Side } from "../../../engine/audit/report/periods.ts";
import type { Advice, AuditReport } from "../../../engine/audit/report/report.ts";
import { fewOf } from "../../../engine/base/text.ts";
import type { Row, Table } from "./table.ts";

// Enough of a session's id to find its file. The ends of ids differ more than their starts, which may be times.
const SESSION_ID_CHARS = 8;
const MIN_UNRECORDED_SHARE = 0.001;

/** A part's share of the bill in dollars, or of the relative cost if no call has a price. */
export function shareOfBill(part: Totals, bill: Totals): number {
  return bill.usd === null ? ratio(part.cost, bill.cost) : ratio(part.usd ?? 0, bill.usd);
}

export function spendText({ usd, days, calls }: AuditReport): string {
  if (usd === null) return `${countOf(calls, "call")}, none of them with a known price`;
  const daily = days.length > 1 ? `, ${usdText(usd / days.length)} a day on the ${days.length} days with calls` : "";
  return `${usdText(usd)} at list prices${daily}`;
}

export function pricesText({ usd, usdUnrecorded, prices: { date, newerModelsDate, own } }: AuditReport): string {
  const yours = own.length > 0 ? ` Your own prices are used for ${fewOf(own)}.` : "";
  const more =
    ratio(usdUnrecorded, usd ?? 0) >= MIN_UNRECORDED_SHARE
      ? ` The harness's own totals have ${usdText(usdUnrecorded)} more, for calls that it does not record.`
      : "";
  return `Prices of ${date}, and of ${newerModelsDate} for newer models.${yours} A subscription is billed otherwise.${more}`;
}

export function unpricedText({ prices: { unpriced }, models }: AuditReport): string | undefined {
  if (unpriced.length === 0) return undefined;
  const calls = models.reduce((sum, part) => sum + (unpriced.includes(part.model) ? part.calls : 0), 0);
  return `No price is known for ${fewOf(unpriced)}, so the dollars leave out ${countOf(calls, "call")}. Give one under "prices" in autorouter's config.`;
}

export function savingText({ usd, saving }: Advice): string {
  return usd === null ? percentText(saving) : `${usdText(usd)} (${percentText(saving)})`;
}

/** Names the harness if the report has several. */
export function adviceTitle({ title, harness }: Advice, report: AuditReport): string {
  return harness === report.harness ? title : `${title}, in ${formatOf(harness).title}`;
}

export function periodsTitle({ by }: AuditReport): string {
  return `By ${by}`;
}

function sessionName({ period, project = "", date }: PeriodRow): string {
  return `${date} ${period.slice(-SESSION_ID_CHARS)} ${project.split(/[/\\]/).at(-1)}`;
}

/** The latest `maxRows` periods, or the dearest sessions. */
export function periodTable(report: AuditReport, maxRows: number): Table {
  const { by, periods } = report;
  const shown = by === "session" ? periods.toSorted(byPrice).slice(0, maxRows) : periods.slice(-maxRows);
  const largest = shown.reduce((most, row) => Math.max(most, shareOfBill(row, report)), 0);
  const rows = shown.map((row) => ({
    cells: [
      by === "session" ? sessionName(row) : row.period,
      countText(row.calls),
      tokensText(row.processed),
      tokensText(row.output),
      usdText(row.usd),
    ],
    bar: ratio(shareOfBill(row, report), largest),
  }));
  const hidden = periods.length - shown.length;
  const more = hidden > 0 ? [{ cells: [`${countText(hidden)} ${by === "session" ? "more" : "earlier"}`] }] : [];
  return {
    heading: [by === "week" ? "From Monday" : "", "Calls", "Input", "Output", "Dollars"],
    rows: by === "session" ? [...rows, ...more] : [...more, ...rows],
  };
}

export function comparisonTitle({ date }: Comparison): string {
  return `Before and after ${date}`;
}

export function comparisonTable({ before, after }: Comparison): Table {
  const row = (
    name: string,
    figureOf: (side: Side) => number | null,
    text: (figure: number) => string,
    isRate = true,
  ): Row => {
    const [was, is] = [before, after].map((side) => (side.calls > 0 || !isRate ? figureOf(side) : null));
    const change = isRate && was && typeof is === "number" ? changeText(is / was - 1) : "";
    return { cells: [name, ...[was, is].map((figure) => (typeof figure === "number" ? text(figure) : "-")), change] };
  };
  return {
    heading: ["", "Before", "After", "Change"],
    rows: [
      row("Days with calls", ({ days }) => days, countText, false),
      row("Calls", ({ calls }) => calls, countText, false),
      row("Dollars", ({ usd }) => usd, usdText, false),
      row("Dollars a day", ({ usdPerDay }) => usdPerDay, usdText),
      row(
        "Dollars a call",
        ({ usdPerCall }) => usdPerCall,
        (usd) => usdText(usd, 1),
      ),
      row("Average context", ({ avgContext }) => avgContext, tokensText),
      row("From the cache", ({ cacheShare }) => cacheShare, percentText, false),
    ],
  };
}
