import { AUDITED_HARNESSES, formatOf } from "../engine/audit/formats.ts";
import type { HistoryRequest } from "../engine/audit/read/history-reader.ts";
import { bytesText, DAY_MS } from "../engine/audit/report/figures.ts";
import type { Coverage } from "../engine/audit/report/report.ts";
import { RouterError } from "../engine/base/errors.ts";
import { resolveUserPath } from "../engine/base/machine.ts";
import { counted } from "../engine/base/text.ts";
import { DEFAULT_HARNESS } from "../engine/harness/registry.ts";
import { type Invocation, oneOf } from "./invocation.ts";

/** The transcripts that a command line asks about. */
export interface TranscriptSelection extends Omit<HistoryRequest, "scan"> {
  /** The length of the period in days. Undefined for `--days all`. */
  readonly days: number | undefined;
}

const DEFAULT_DAYS = 14;
const PROGRESS_CELLS = 20;

function daysOf(text: string | undefined): number | undefined {
  if (text === undefined) return DEFAULT_DAYS;
  if (text === "all") return undefined;
  if (/^\d{1,9}(\.\d+)?$/.test(text) && Number(text) > 0) return Number(text);
  throw new RouterError("usage", `--days takes a number above 0 or "all", not "${text}".`);
}

function progressText(doneBytes: number, totalBytes: number): string {
  const done = doneBytes / totalBytes;
  const bar = "█".repeat(Math.floor(done * PROGRESS_CELLS)).padEnd(PROGRESS_CELLS, "░");
  return `Reading transcripts ${bar} ${Math.floor(done * 100)}% of ${bytesText(totalBytes)}`;
}

export function selectionOf(invocation: Invocation): TranscriptSelection {
  const { machine, terminal, values, switches } = invocation;
  const days = daysOf(values.days);
  return {
    machine,
    harness: oneOf(invocation, "harness", AUDITED_HARNESSES) ?? DEFAULT_HARNESS.name,
    days,
    sinceMs: days === undefined ? Number.NEGATIVE_INFINITY : machine.clock.now() - days * DAY_MS,
    project: values.project && resolveUserPath(values.project, machine, machine.cwd),
    useCache: !switches.has("no-cache"),
    onProgress: (doneBytes, totalBytes) => terminal.showProgress(progressText(doneBytes, totalBytes)),
  };
}

/** The report's title, such as "Claude Code, last 14 days". */
export function titleOf({ harness, days, project }: TranscriptSelection): string {
  const period = days === undefined ? "all time" : `last ${counted(days, "day")}`;
  return `${formatOf(harness).title}${project ? ` in ${project}` : ""}, ${period}`;
}

/** The message for an audit that found no calls, with the flags that might find some. */
export function nothingFoundText(
  { harness, machine, days, project }: TranscriptSelection,
  { files }: Coverage,
): string {
  const others = AUDITED_HARNESSES.filter((name) => name !== harness);
  const tries = [
    days !== undefined && "--days all",
    project && "another --project",
    files === 0 && `--harness ${others.join(" or ")}`,
  ];
  const hint = tries.some(Boolean) ? ` Try ${tries.filter(Boolean).join(", or ")}.` : "";
  const where = formatOf(harness).transcriptFolder(machine);
  return `${files === 0 ? "No transcripts" : "No calls in the transcripts"} under ${where}.${hint}`;
}
