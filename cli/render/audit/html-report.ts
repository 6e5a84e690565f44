import type { Advice } from "../../../engine/audit/report/advice.ts";
import type { Day } from "../../../engine/audit/report/bill.ts";
import {
  changeText,
  countOf,
  countText,
  DAY_MS,
  percentText,
  tokensText,
} from "../../../engine/audit/report/figures.ts";
import type { AuditReport } from "../../../engine/audit/report/report.ts";
import type { WindowReport } from "../../../engine/audit/report/window.ts";
import { VERSION } from "../../../engine/base/version.ts";
import type { TranscriptSelection } from "../../transcript-selection.ts";
import { nothingFoundText, titleOf } from "../../transcript-selection.ts";
import { shortenHome } from "../home-path.ts";
import { areaChart, bar, type Column, labelledColumns, scaledColumns } from "./charts.ts";
import { type Html, html } from "./html.ts";
import { PAGE_STYLE } from "./page-style.ts";
import * as say from "./sections.ts";

type Shorten = (text: string) => string;

const MAX_ROWS = 20;
const MAX_DAYS = 366;

function tableOf({ heading, rows }: say.Table, shorten: Shorten, kind = ""): Html {
  const lines = rows.map(
    ({ cells, bar: length, note, isChosen }) =>
      html`<tr class="${isChosen && "chosen"}">${cells.map((cell) => html`<td>${shorten(cell)}</td>`)}<td class="drawn">${
        note ?? (length !== undefined && bar(length))
      }</td></tr>\n`,
  );
  const titles = heading.map((title) => html`<th>${title}</th>`);
  return html`<table class="${kind}"><tr>${titles}<th class="drawn"></th></tr>\n${lines}</table>`;
}

function headline(report: AuditReport): Html {
  const figures = [
    ["Input processed", tokensText(report.processed)],
    ["Calls", countText(report.calls)],
    ["Average context", tokensText(report.avgContext)],
    ["From the cache", percentText(report.cacheShare)],
  ];
  return html`<dl>${figures.map(([name, figure]) => html`<div><dt>${name}</dt><dd>${figure}</dd></div>`)}</dl>`;
}

function adviceItem({ title, reason, saving, actions }: Advice, shorten: Shorten): Html {
  const steps = actions.map((action) =>
    "command" in action
      ? html`<p class="soft">Run<code>${action.command}</code></p>`
      : html`<p class="soft">In ${shorten(action.file)}<code>${action.setting}</code></p>`,
  );
  return html`<li><div class="saving">${percentText(saving)} <small>less cost</small></div>
<div><h3>${title}</h3><p>${reason}</p>${steps}</div></li>`;
}

/** A chart with a column for each day, including days without calls. */
function dayChart(timeline: readonly Day[]): Html {
  const byTime = new Map(timeline.map((day) => [Date.parse(day.date), day]));
  const lastMs = [...byTime.keys()].at(-1) ?? 0;
  const shown = timeline.filter(({ date }) => Date.parse(date) > lastMs - MAX_DAYS * DAY_MS);
  const firstMs = Date.parse(shown[0]?.date ?? "");
  const columns = Array.from({ length: (lastMs - firstMs) / DAY_MS + 1 }, (_, at): Column => {
    const day = byTime.get(firstMs + at * DAY_MS);
    if (!day) return { value: 0, tooltip: "No calls" };
    const sizes = `${tokensText(day.avgContext)} on average, ${tokensText(day.peakContext)} at most`;
    return {
      value: day.avgContext,
      behind: day.peakContext,
      tooltip: `${day.date}: ${countOf(day.calls, "call")}, ${sizes}`,
    };
  });
  const ends = [...new Set([shown[0]?.date ?? "", shown.at(-1)?.date ?? ""])];
  return scaledColumns("Average context by day, with the largest behind it", columns, ends);
}

function contextSection({ timeline, longestSession: session, histogram }: AuditReport, shorten: Shorten): Html {
  const bands = histogram.map(({ band, calls }) => ({
    value: calls,
    tooltip: `${band}: ${countOf(calls, "call")}`,
    above: countText(calls),
    below: band.replace(/^\d+-/, "<"),
  }));
  return html`<section><h2>Context over time</h2>
${dayChart(timeline)}
${
  session !== null &&
  session.calls > 1 &&
  areaChart(`The longest session, call by call: ${shorten(session.project)}, ${session.date}`, session.contexts, [
    "Call 1",
    `Call ${countText(session.calls)}`,
  ])
}
${labelledColumns("Calls by size of context", bands)}</section>`;
}

function windowSection(report: WindowReport, shorten: Shorten): Html {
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
  return html`<section><h2>Compaction window</h2><p>${shorten(say.windowText(report))}</p>
${labelledColumns("Cost by window, against today's", columns)}
${tableOf(say.windowTable(report), shorten)}<p class="soft">${say.fitText(report)}</p></section>`;
}

function body(report: AuditReport, shorten: Shorten): Html {
  return html`${headline(report)}
<section><h2>What to change</h2><p class="soft">${say.adviceNote(report)}</p>
<ol>${report.advice.map((advice) => adviceItem(advice, shorten))}</ol></section>
<section><h2>The bill</h2><p>${say.billText(report)}</p>
${tableOf(say.billTable(report), shorten)}<p>${say.billNotes(report)}</p></section>
${contextSection(report, shorten)}
<section><h2>What fills the context</h2><p>${say.FILL_TEXT}</p>
${tableOf(say.categoryTable(report, MAX_ROWS), shorten, "shares")}
${say.breakdownTables(report, MAX_ROWS).map((table) => tableOf(table, shorten))}</section>
${report.window && windowSection(report.window, shorten)}`;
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
<title>Token audit: ${title}</title>
${PAGE_STYLE}</head><body>
<header><h1>Where your tokens went</h1><p class="soft">${title}. ${summary}</p></header>
<main>${report.calls > 0 && body(report, shorten)}</main>
<footer>${report.warnings.map((warning) => html`<p class="warning">${shorten(warning)}</p>`)}
<p>Written by autorouter ${VERSION}. Prices are relative to uncached input.</p></footer>
</body></html>
`.markup;
}
