import { basename } from "node:path";
import stringWidth from "string-width";
import { counted, oneLine } from "../../engine/base/text.ts";
import { type ActivityEvent, SEARCH } from "../../engine/runtime/activity/event.ts";
import type { Paint } from "../terminal.ts";
import { shortened } from "./fitting.ts";

const GAP = "  ";
const TIME_COLUMNS = 5;
const HARNESS_COLUMNS = 8;
const PROJECT_COLUMNS = 12;
const MIN_ID_COLUMNS = 12;
/** An outcome, a time and a size, or an outcome and its reason. */
const OUTCOME_COLUMNS = 22;
const MS_COLUMNS = 6;
const SIZE_COLUMNS = 9;
/** A table that is still growing gives its ids no more than this, to keep them near their outcomes. */
const GROWING_ID_COLUMNS = 44;

const two = (number: number): string => String(number).padStart(2, "0");

/** In local time. */
export function dayOf(time: string): string {
  const date = new Date(time);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

/** Others' text on one line. Characters that take no room are spelt out too, so that two names never look alike. */
export function visible(text: string): string {
  return oneLine(text).replace(/\p{Cf}/gu, (it) => `\\u${it.codePointAt(0)?.toString(16).padStart(4, "0")}`);
}

/** `text` in exactly `columns`. `endShare` of them go to its end, if it must be cut. */
function fitted(text: string, columns: number, endShare = 0): string {
  const shown = shortened(text, columns, stringWidth, endShare);
  return shown + " ".repeat(Math.max(0, columns - stringWidth(shown)));
}

function durationText(ms: number): string {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 99_950) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 99.5 * 60_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

function sizeText({ size, hits }: ActivityEvent): string {
  if (hits !== undefined) return counted(hits, "hit");
  if (size < 1000) return size > 0 ? `${size} B` : "";
  const [amount, unit] = size < 999.5 * 1024 ? [size / 1024, "KiB"] : [size / 1024 ** 2, "MiB"];
  return `${amount.toFixed(amount < 9.95 ? 1 : 0)} ${unit}`;
}

/** Most ids are those of tools, so their prefix is left out. */
function idText({ id, best }: ActivityEvent): string {
  const short = (it: string): string => visible(it.replace(/^mcp:/, ""));
  return id === SEARCH && best !== undefined ? `search: ${short(best)}` : short(id);
}

function projectText({ project }: ActivityEvent): string {
  return visible(basename(project) || project);
}

function figures(word: string, ms: string, size: string): string {
  const wordColumns = OUTCOME_COLUMNS - MS_COLUMNS - SIZE_COLUMNS;
  return word.padEnd(wordColumns) + ms.padStart(MS_COLUMNS) + size.padStart(SIZE_COLUMNS);
}

function outcomeText(event: ActivityEvent): string {
  const { outcome, reason, ms } = event;
  if (outcome === "ok" || outcome === "error") return figures(outcome, durationText(ms), sizeText(event));
  if (outcome === "cancelled") return `cancelled after ${durationText(ms)}`;
  if (reason === "timeout") return `timeout after ${durationText(ms)}`;
  if (reason === undefined) return visible(outcome);
  const both = `${outcome}: ${reason}`;
  return visible(both.length <= OUTCOME_COLUMNS ? both : reason);
}

function styleOf({ outcome }: ActivityEvent): "red" | "yellow" | undefined {
  if (outcome === "ok") return undefined;
  return outcome === "error" || outcome === "failed" ? "red" : "yellow";
}

/** Lays out events one to a line, under a heading for each day. */
export class ActivityTable {
  readonly #paint: Paint;
  readonly #widths: { readonly harness: number; readonly project: number; readonly id: number };
  #day: string | undefined;

  /** Without `events`, it leaves room for whichever may come. */
  constructor(paint: Paint, columns: number, events?: readonly ActivityEvent[]) {
    const widest = (textOf: (event: ActivityEvent) => string, heading: string): number | undefined =>
      events && [...new Set(events.map(textOf))].reduce((most, it) => Math.max(most, stringWidth(it)), heading.length);
    const extra = Math.max(0, Math.floor((columns - 80) / 5));
    const harness = Math.min(
      widest((it) => visible(it.harness), "HARNESS") ?? HARNESS_COLUMNS,
      HARNESS_COLUMNS + extra,
    );
    const project = Math.min(widest(projectText, "PROJECT") ?? PROJECT_COLUMNS, PROJECT_COLUMNS + extra);
    const room = columns - TIME_COLUMNS - harness - project - OUTCOME_COLUMNS - 4 * GAP.length;
    const id = Math.min(widest(idText, "ID") ?? GROWING_ID_COLUMNS, Math.max(room, MIN_ID_COLUMNS));
    this.#paint = paint;
    this.#widths = { harness, project, id };
  }

  get heading(): string {
    const { harness, project, id } = this.#widths;
    const names = ["TIME ", "HARNESS".padEnd(harness), "PROJECT".padEnd(project), "ID".padEnd(id)];
    return this.#paint("dim", [...names, figures("OUTCOME", "TOOK", "SIZE")].join(GAP));
  }

  linesOf(events: readonly ActivityEvent[]): string[] {
    return events.flatMap((event) => {
      const day = dayOf(event.time);
      const isNewDay = day !== this.#day;
      this.#day = day;
      return [...(isNewDay ? [this.#paint("bold", day)] : []), this.#row(event)];
    });
  }

  #row(event: ActivityEvent): string {
    const { harness, project, id } = this.#widths;
    const date = new Date(event.time);
    const [idCell, style] = [fitted(idText(event), id, 0.45), styleOf(event)];
    const outcome = fitted(outcomeText(event), OUTCOME_COLUMNS).trimEnd();
    return [
      `${two(date.getHours())}:${two(date.getMinutes())}`,
      fitted(visible(event.harness), harness),
      fitted(projectText(event), project),
      event.id === SEARCH ? this.#paint("dim", idCell) : idCell,
      style ? this.#paint(style, outcome) : outcome,
    ].join(GAP);
  }
}
