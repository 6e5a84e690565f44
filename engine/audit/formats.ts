import { RouterError } from "../base/errors.ts";
import { HARNESSES, harnessNamed } from "../harness/registry.ts";
import type { TranscriptFormat } from "../harness/transcript-format.ts";

export const AUDITED_HARNESSES = HARNESSES.filter(({ transcripts }) => transcripts).map(({ name }) => name);

/** A transcript format, with the name and title of its harness. */
export interface HarnessFormat extends TranscriptFormat {
  readonly name: string;
  readonly title: string;
}

export function formatOf(harness: string): HarnessFormat {
  const { name, title, transcripts } = harnessNamed(harness);
  if (!transcripts) throw new RouterError("usage", `The transcripts of ${title} cannot be audited.`);
  return { ...transcripts, name, title };
}
