import { sumOf } from "../../../engine/audit/model/statistics.ts";
import type { Day } from "../../../engine/audit/report/bill.ts";
import {
  changeText,
  countOf,
  countText,
  percentText,
  tokensText,
  usdText,
  utcDate,
} from "../../../engine/audit/report/figures.ts";
import type { Advice, AuditReport } from "../../../engine/audit/report/report.ts";
import type { WindowReport } from "../../../engine/audit/report/window.ts";
import { DAY_MS } from "../../../engine/base/clock.ts";
import { formsOf } from "../../../engine/base/shell-quoting.ts";
import { VERSION } from "../../../engine/base/version.ts";
import type { TranscriptSelection } from "../../transcript-selection.ts";
import { nothingFoundText, titleOf } from "../../transcript-selection.ts";
import { shortenHome } from "../home-path.ts";
import { areaChart, bar, type Column, labelledColumns, scaledColumns } from "./charts.ts";
import { type Html, html } from "./html.ts";
import * as money from "./money.ts";
import { PAGE_STYLE } from "./page-style.ts";
import * as say from "./sections.ts";
import type { Table } from "./table.ts";

type Shorten = (text: string) => string;

const MAX_ROWS = 20;
const MAX_DAYS = 366;
// On a narrow screen, a table of more columns than this leaves out its third.
const NARROW_COLUMNS = 4;
const MAX_PERIODS = 62;
// The page has this many colours for models. The last is for all the others.
const MODEL_COLOURS = 6;

function tableOf({ heading, rows }: Table, shorten: Shorten): Html {
  const lines = rows.map(
    ({ cells, bar: length, note, isChosen }) =>
      html`<tr class="${isChosen && "chosen"}">${cells.map((cell) => html`<td>${shorten(cell)}</td>`)}<td class="drawn">${
        note ?? (length !== undefined && bar(length))
      }</td></tr>\n`,
  );
  const titles = heading.map((title) => html`<th>${title}</th>`);
  return html`<table class="${heading.length > NARROW_COLUMNS && "wide"}"><tr>${titles}<th class="drawn"></th></tr>\n${lines}</table>`;
}

const savedText = ({ usd, saving }: Advice): string => (usd === null ? percentText(saving) : usdText(usd));

function headline(report: AuditReport): Html {
  const { usd, days, advice, calls } = report;
  const figures = [
    ["At list prices", usdText(usd)],
    ["A day with calls", usdText(usd === null ? null : usd / days.length)],
    ["Largest saving", advice[0] ? savedText(advice[0]) : "-"],
    ["Calls", countText(calls)],
  ];
  const unpriced = money.unpricedText(report);
  return html`<dl>${figures.map(([name, figure]) => html`<div><dt>${name}</dt><dd>${figure}</dd></div>`)}</dl>
${usd !== null && html`<p class="soft">${money.pricesText(report)}</p>`}${unpriced && html`<p class="warning">${unpriced}</p>`}`;
}

function adviceItem(advice: Advice, report: AuditReport, shorten: Shorten): Html {
  const { reason, caveat, usd, saving, actions } = advice;
  const steps = actions.flatMap((action) =>
    "command" in action
      ? formsOf(action.command).map(([lead, command]) => html`<p class="soft">${lead}<code>${command}</code></p>`)
      : html`<p class="soft">In ${shorten(action.file)}<code>${action.setting}</code></p>`,
  );
  return html`<li><div class="saving">${savedText(advice)} <small>${usd === null ? "less cost" : `${percentText(saving)} less`}</small></div>
<div><h3>${shorten(money.adviceTitle(advice, report))}</h3><p>${shorten(reason)}</p>${caveat && html`<p class="soft">${caveat}</p>`}${steps}</div></li>`;
}

/** A column for each day from the first to the last, including days without calls, and the dates of those two. */
function dailyColumns(byDate: ReadonlyMap<string, Column>): { columns: Column[]; ends: string[] } {
  const times = [...byDate.keys()].map(Date.parse);
  const lastMs = times.at(-1) ?? 0;
  const firstMs = times.find((timeMs) => timeMs > lastMs - MAX_DAYS * DAY_MS) ?? lastMs;
  const dates = Array.from({ length: (lastMs - firstMs) / DAY_MS + 1 }, (_, at) => utcDate(firstMs + at * DAY_MS));
  return {
    columns: dates.map((date) => byDate.get(date) ?? { value: 0, tooltip: `${date}: no calls` }),
    ends: [...new Set([firstMs, lastMs].map(utcDate))],
  };
}

function spendChart({ days, models }: AuditReport): Html {
  const names = models.filter(({ usd }) => usd).map(({ model }) => model);
  const legend = names.length > MODEL_COLOURS ? [...names.slice(0, MODEL_COLOURS - 1), "Others"] : names;
  const colourOf = (model: string): number => Math.min(names.indexOf(model), MODEL_COLOURS - 1);
  const byDate = days.map(({ period, usd, models: used }): [string, Column] => {
    const parts = legend.map((_, at) => sumOf(used, (part) => (colourOf(part.model) === at ? (part.usd ?? 0) : 0)));
    const details = used.map((part) => `${part.model} ${usdText(part.usd)}`).join(", ");
    return [period, { value: usd ?? 0, parts, tooltip: `${period}: ${usdText(usd)} (${details})` }];
  });
  const { columns, ends } = dailyColumns(new Map(byDate));
  return scaledColumns({ label: "Dollars by day and model", ends, legend, tickText: (usd) => `$${usd}` }, columns);
}

function contextChart(timeline: readonly Day[]): Html {
  const byDate = timeline.map(({ date, calls, avgContext, peakContext }): [string, Column] => {
    const sizes = `${tokensText(avgContext)} on average, ${tokensText(peakContext)} at most`;
    return [date, { value: avgContext, behind: peakContext, tooltip: `${date}: ${countOf(calls, "call")}, ${sizes}` }];
  });
  const { columns, ends } = dailyColumns(new Map(byDate));
  return scaledColumns({ label: "Average context by day (UTC), with the largest behind it", ends }, columns);
}

function contextSection({ timeline, longestSession: session, histogram }: AuditReport, shorten: Shorten): Html {
  const bands = histogram.map(({ band, calls }) => ({
    value: calls,
    tooltip: `${band}: ${countOf(calls, "call")}`,
    above: countText(calls),
    below: band.replace(/^\d+-/, "<"),
  }));
  return html`<section><h2>Context over time</h2>
${contextChart(timeline)}
${
  session !== null &&
  session.calls > 1 &&
  areaChart(
    {
      label: `The longest session, call by call: ${shorten(session.project)}, ${session.date}`,
      ends: ["Call 1", `Call ${countText(session.calls)}`],
    },
    session.contexts,
  )
}
${labelledColumns("Calls by size of context", bands)}</section>`;
}

function windowSection(heading: string, report: WindowReport, shorten: Shorten): Html {
  const opening = html`<h2>${heading}</h2><p>${shorten(say.windowText(report))}</p>`;
  if (say.isFlat(report)) return html`<section>${opening}</section>`;
  const columns = report.sweep.map(({ window, change, compactions }): Column => {
    const tone = window === report.recommended ? "chosen" : window === report.baseline ? "current" : undefined;
    return {
      value: 1 + change,
      tooltip: `${tokensText(window)}: ${changeText(change)}, ${countOf(compactions, "compaction")}`,
      above: changeText(change),
      below: tokensText(window),
      note: window === report.baseline ? "now" : tone && "advised",
      tone,
    };
  });
  return html`<section>${opening}
${labelledColumns("Cost by window, against today's", columns)}
${tableOf(say.windowTable(report), shorten)}<p class="soft">${say.fitText(report)}</p></section>`;
}

function body(report: AuditReport, shorten: Shorten): Html {
  const { comparison } = report;
  return html`${headline(report)}
<section><h2>What to change</h2><p class="soft">${say.adviceNote(report)}</p>
<ol>${report.advice.map((advice) => adviceItem(advice, report, shorten))}</ol></section>
${comparison && html`<section><h2>${money.comparisonTitle(comparison)}</h2>${tableOf(money.comparisonTable(comparison), shorten)}</section>`}
<section><h2>${money.periodsTitle(report)}</h2>${report.usd !== null && spendChart(report)}
${tableOf(money.periodTable(report, MAX_PERIODS), shorten)}</section>
<section><h2>The bill</h2><p>${say.billText(report)}</p>
${tableOf(say.billTable(report), shorten)}${say.partTables(report, MAX_ROWS).map((table) => tableOf(table, shorten))}
<p>${say.billNotes(report)}</p></section>
${contextSection(report, shorten)}
<section><h2>What fills the context</h2><p>${say.fillText(report)}</p>
${tableOf(say.categoryTable(report, MAX_ROWS), shorten)}
${say.breakdownTables(report, MAX_ROWS).map((table) => tableOf(table, shorten))}</section>
${say.windowsOf(report).map(([heading, window]) => windowSection(heading, window, shorten))}`;
}

/** Renders the report as one self-contained HTML page, which runs no script and loads nothing. */
export function htmlReport(report: AuditReport, selection: TranscriptSelection): string {
  const shorten: Shorten = (text) => shortenHome(text, selection.machine);
  const title = shorten(titleOf(selection));
  const summary = report.calls > 0 ? say.coverageText(report) : shorten(nothingFoundText(selection, report));
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Audit: ${title}</title>
${PAGE_STYLE}</head><body>
<header><h1>What your sessions cost</h1><p class="soft">${title}. ${summary}</p></header>
<main>${report.calls > 0 && body(report, shorten)}</main>
<footer>${report.warnings.map((warning) => html`<p class="warning">${shorten(warning)}</p>`)}
<p>Written by autorouter ${VERSION}.</p></footer>
</body></html>
`.markup;
}
