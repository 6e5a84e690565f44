// Charts in HTML and SVG. Only the drawing stretches and its labels are HTML, so a chart stays legible at any width
// without a script.
import { tokensText } from "../../../engine/audit/report/figures.ts";
import { type Html, html } from "./html.ts";

export interface Column {
  readonly value: number;
  /** A second value, drawn as a paler column behind the first. */
  readonly behind?: number;
  /** What `value` is made of, from the bottom up. Each part has the colour of its place in the legend. */
  readonly parts?: readonly number[];
  readonly tooltip: string;
  readonly above?: string;
  readonly below?: string;
  readonly note?: string;
  readonly tone?: "current" | "chosen";
}

const percent = (fraction: number): string => `${(fraction * 100).toFixed(2)}%`;

/** The axis ticks: round values from 0 up to `largest` or a little above. */
function ticksTo(largest: number): number[] {
  const rough = (largest || 5) / 5;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10);
  return Array.from({ length: Math.ceil((largest || 1) / step) + 1 }, (_, at) => Number((at * step).toPrecision(3)));
}

interface Axes {
  readonly label: string;
  /** The labels at the two ends of the horizontal axis. */
  readonly ends: readonly string[];
  readonly tickText?: (tick: number) => string;
  /** The names of the columns' parts. */
  readonly legend?: readonly string[];
}

function frame(
  { label, ends, tickText = tokensText, legend }: Axes,
  largest: number,
  draw: (top: number) => Html,
): Html {
  const ticks = ticksTo(largest);
  const top = ticks.at(-1) ?? 1;
  const lines = ticks.map((tick) => html`<i style="bottom:${percent(tick / top)}"><b>${tickText(tick)}</b></i>`);
  const keys = legend?.map((name, at) => html`<span><i class="s${at}"></i>${name}</span>`);
  return html`<figure><figcaption>${label}</figcaption>
<div class="plot scaled" role="img" aria-label="${label}">${lines}${draw(top)}</div>
<div class="ends">${ends.map((end) => html`<span>${end}</span>`)}</div>${keys && html`<p class="legend">${keys}</p>`}</figure>`;
}

function drawColumns(columns: readonly Column[], top: number): Html {
  const drawn = columns.map(({ value, behind, parts, tooltip, above, below, note, tone }) => {
    const height = percent(value / top);
    const stack = parts?.map(
      (part, at) => part > 0 && html`<u class="s${at}" style="height:${percent(part / value)}"></u>`,
    );
    return html`<div class="${tone}" title="${tooltip}">${[
      behind !== undefined && html`<span class="behind" style="height:${percent(behind / top)}"></span>`,
      html`<span style="height:${height}">${stack}</span>`,
      above && html`<em style="bottom:${height}">${above}</em>`,
      below && html`<small>${below}${note && html`<strong>${note}</strong>`}</small>`,
    ]}</div>`;
  });
  return html`<div class="columns">${drawn}</div>`;
}

const tallest = (columns: readonly Column[]): number =>
  columns.reduce((most, { value, behind = 0 }) => Math.max(most, value, behind), 0);

/** A chart of many columns, with a vertical scale and a label at each end. */
export function scaledColumns(axes: Axes, columns: readonly Column[]): Html {
  return frame(axes, tallest(columns), (top) => drawColumns(columns, top));
}

/** A chart of a few columns, each with its own labels. */
export function labelledColumns(label: string, columns: readonly Column[]): Html {
  return html`<figure><figcaption>${label}</figcaption>
<div class="plot labelled" role="img" aria-label="${label}">${drawColumns(columns, tallest(columns) || 1)}</div></figure>`;
}

export function areaChart(axes: Axes, values: readonly number[]): Html {
  const last = values.length - 1;
  return frame(axes, Math.max(...values), (top) => {
    const points = values.map(
      (value, at) => `${((at / last) * 100).toFixed(2)},${(100 - (value / top) * 100).toFixed(2)}`,
    );
    return html`<svg viewBox="0 0 100 100" preserveAspectRatio="none">
<polygon points="0,100 ${points.join(" ")} 100,100"/><polyline points="${points.join(" ")}"/></svg>`;
  });
}

export function bar(length: number): Html {
  return html`<span class="bar" style="width:${percent(length)}"></span>`;
}
