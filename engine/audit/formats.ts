import { RouterError } from "../base/errors.ts";
import { AUDITED } from "../harness/registry.ts";
import type { TranscriptFormat } from "../harness/transcript-format.ts";
import type { Tuning } from "../harness/tuning.ts";

export const AUDITED_HARNESSES = AUDITED.map(({ name }) => name);
/** Those whose sessions can be replayed under other settings. */
export const TUNABLE_HARNESSES = AUDITED.filter(({ transcripts }) => transcripts.tuning).map(({ name }) => name);
/** In place of a harness's name: every harness, in one report. */
export const ALL_HARNESSES = "all";
/** The values of `audit --harness`. */
export const AUDIT_CHOICES = [...AUDITED_HARNESSES, ALL_HARNESSES];

/** A transcript format, with the name and title of its harness. */
export interface HarnessFormat extends TranscriptFormat {
  readonly name: string;
  readonly title: string;
}

/** A format whose sessions can be replayed. */
export type TunableFormat = HarnessFormat & Tuning;

export function formatOf(harness: string): HarnessFormat {
  const audited = AUDITED.find(({ name }) => name === harness);
  if (!audited) throw new RouterError("usage", `The transcripts of "${harness}" cannot be audited.`);
  return { ...audited.transcripts, name: audited.name, title: audited.title };
}

export function tunableFormatOf(harness: string): TunableFormat {
  const format = formatOf(harness);
  if (!format.tuning) throw new RouterError("usage", `The sessions of ${format.title} cannot be replayed.`);
  return { ...format, ...format.tuning };
}
