import { ALL_HARNESSES, AUDITED_HARNESSES, formatOf } from "../engine/audit/formats.ts";
import type { Period } from "../engine/audit/model/history.ts";
import { listTranscripts } from "../engine/audit/read/listing.ts";
import type { AnalysisRequest, Coverage } from "../engine/audit/report/analysis.ts";
import { bytesText, localTime } from "../engine/audit/report/figures.ts";
import { DAY_MS } from "../engine/base/clock.ts";
import { RouterError } from "../engine/base/errors.ts";
import { type Machine, resolveUserPath } from "../engine/base/machine.ts";
import { counted } from "../engine/base/text.ts";
import { DEFAULT_HARNESS } from "../engine/harness/registry.ts";
import { type Invocation, oneOf } from "./invocation.ts";

/** The transcripts that a command line asks about. */
export interface TranscriptSelection extends Omit<AnalysisRequest, "scan"> {
  /** Such as "last 14 days". */
  readonly periodText: string;
  /** The values that `--harness` takes in this command, and whether it was given. */
  readonly harnesses: readonly string[];
  readonly isNamed: boolean;
}

const DEFAULT_DAYS = 14;
const PROGRESS_CELLS = 20;
const ALWAYS = Number.NEGATIVE_INFINITY;
const DATE =
  /^(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?))?$/;

/** Infinite for "all". */
function daysOf(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (text === "all") return Number.POSITIVE_INFINITY;
  if (/^\d{1,9}(\.\d+)?$/.test(text) && Number(text) > 0) return Number(text);
  throw new RouterError("usage", `--days takes a number above 0 or "all", not "${text}".`);
}

/** The time that a flag gives. A date alone is its start in local time, or its end for `--until`. */
function timeOf({ values }: Invocation, flag: "since" | "until" | "compare"): number | undefined {
  const text = values[flag];
  if (text === undefined) return undefined;
  const [, year = "", ...rest] = DATE.exec(text.trim()) ?? [];
  const [month, day] = [rest[0] ?? rest[2], rest[1] ?? rest[3]].map((part = "") => part.padStart(2, "0"));
  const time = new Date(`${year}-${month}-${day}T${rest[4] ?? "00:00"}`);
  // Date takes 30 February for a day in March.
  if (Number.isNaN(time.getTime()) || new Date(`${year}-${month}-${day}`).getUTCDate() !== Number(day)) {
    throw new RouterError("usage", `--${flag} takes a date such as 2026-12-01 or "2026-12-01 14:30", not "${text}".`);
  }
  return flag === "until" && !rest[4] ? time.setHours(24, 0, 0, 0) : time.getTime();
}

const daysBefore = (endMs: number, days: number): number => endMs - days * DAY_MS;

/** Where the period starts if neither `--since` nor `--days` says. */
function usualStart(nowMs: number, untilMs: number | undefined, compareMs: number | undefined): number {
  if (compareMs !== undefined) return new Date(daysBefore(compareMs, DEFAULT_DAYS)).setHours(0, 0, 0, 0);
  return untilMs === undefined ? daysBefore(nowMs, DEFAULT_DAYS) : ALWAYS;
}

function periodOf(invocation: Invocation): Period & Pick<TranscriptSelection, "compareMs" | "periodText"> {
  const days = daysOf(invocation.values.days);
  const [since, untilMs, compareMs] = (["since", "until", "compare"] as const).map((flag) => timeOf(invocation, flag));
  if (since !== undefined && Number.isFinite(days)) throw new RouterError("usage", "Give --days or --since, not both.");
  const nowMs = invocation.machine.clock.now();
  const sinceMs =
    since ?? (days === undefined ? usualStart(nowMs, untilMs, compareMs) : daysBefore(untilMs ?? nowMs, days));
  if (untilMs !== undefined && untilMs <= sinceMs) throw new RouterError("usage", "The period ends before it starts.");
  if (compareMs !== undefined && (compareMs <= sinceMs || compareMs >= (untilMs ?? nowMs))) {
    throw new RouterError("usage", "--compare takes a date that has passed, and lies inside the period.");
  }

  const ends = [
    sinceMs > 0 && `from ${localTime(sinceMs)}`,
    untilMs !== undefined && `to ${localTime(untilMs, "end")}`,
  ];
  const isRecent = sinceMs !== ALWAYS && since === undefined && untilMs === undefined && (days || !compareMs);
  const periodText = isRecent ? `last ${counted(days ?? DEFAULT_DAYS, "day")}` : ends.filter(Boolean).join(" ");
  return { sinceMs, untilMs, compareMs, periodText: periodText || "all time" };
}

function progressText(doneBytes: number, totalBytes: number): string {
  const done = doneBytes / totalBytes;
  const bar = "█".repeat(Math.floor(done * PROGRESS_CELLS)).padEnd(PROGRESS_CELLS, "░");
  return `Reading transcripts ${bar} ${Math.floor(done * 100)}% of ${bytesText(totalBytes)}`;
}

/** `harnesses` are the values that `--harness` takes. */
export function selectionOf(invocation: Invocation, harnesses: readonly string[]): TranscriptSelection {
  const { machine, terminal, values, switches } = invocation;
  return {
    machine,
    harness: oneOf(invocation, "harness", harnesses) ?? DEFAULT_HARNESS.name,
    harnesses,
    isNamed: values.harness !== undefined,
    ...periodOf(invocation),
    project: values.project && resolveUserPath(values.project, machine, machine.cwd),
    useCache: !switches.has("no-cache"),
    onProgress: (doneBytes, totalBytes) => terminal.showProgress(progressText(doneBytes, totalBytes)),
  };
}

async function hasTranscripts(machine: Machine, harness: string): Promise<boolean> {
  return (await listTranscripts(formatOf(harness), [], { machine, sinceMs: ALWAYS })).files.length > 0;
}

/**
 * Reads the selected transcripts. If no harness was named and the default one has no transcripts at all, it reads those
 * of whichever has. Gives the selection that was read in the end.
 */
export async function readSelected<Report extends Coverage>(
  selection: TranscriptSelection,
  read: (selection: TranscriptSelection) => Promise<Report>,
): Promise<[Report, TranscriptSelection]> {
  const report = await read(selection);
  if (selection.isNamed || report.files + report.unreadableFiles > 0) return [report, selection];
  const inUse: string[] = [];
  for (const name of selection.harnesses) {
    if (name !== ALL_HARNESSES && (await hasTranscripts(selection.machine, name))) inUse.push(name);
  }
  const [only] = inUse;
  if (!only || inUse.includes(selection.harness)) return [report, selection];
  const harness = inUse.length > 1 && selection.harnesses.includes(ALL_HARNESSES) ? ALL_HARNESSES : only;
  return [await read({ ...selection, harness }), { ...selection, harness }];
}

/** The report's title, such as "Claude Code, last 14 days". */
export function titleOf({ harness, periodText, project }: TranscriptSelection): string {
  const whose = harness === ALL_HARNESSES ? "All harnesses" : formatOf(harness).title;
  return `${whose}${project ? ` in ${project}` : ""}, ${periodText}`;
}

/** The message for an audit that found no calls, with the flags that might find some. */
export function nothingFoundText(selection: TranscriptSelection, { files }: Coverage): string {
  const { harness, harnesses, machine, sinceMs, untilMs, project } = selection;
  const isAll = harness === ALL_HARNESSES;
  const other = harnesses.includes(ALL_HARNESSES) ? ALL_HARNESSES : harnesses.find((name) => name !== harness);
  const tries = [
    (sinceMs !== ALWAYS || untilMs !== undefined) && "--days all",
    project && "another --project",
    files === 0 && !isAll && `--harness ${other}`,
  ];
  const hint = tries.some(Boolean) ? ` Try ${tries.filter(Boolean).join(", or ")}.` : "";
  const where = (isAll ? AUDITED_HARNESSES : [harness]).map((name) => formatOf(name).transcriptFolder(machine));
  return `${files === 0 ? "No transcripts" : "No calls in the transcripts"} under ${where.join(", ")}.${hint}`;
}
