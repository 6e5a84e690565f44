import { RouterError } from "../base/errors.ts";
import { CLAUDE_TRANSCRIPTS } from "../harness/claude/transcripts.ts";
import { CODEX_TRANSCRIPTS } from "../harness/codex/transcripts.ts";
import type { TranscriptFormat } from "../harness/transcript-format.ts";

/** The formats of the harnesses that can be audited. */
export const FORMATS: readonly TranscriptFormat[] = [CLAUDE_TRANSCRIPTS, CODEX_TRANSCRIPTS];

export function formatOf(harness: string): TranscriptFormat {
  const format = FORMATS.find(({ name }) => name === harness);
  if (!format) throw new RouterError("usage", `The transcripts of "${harness}" cannot be audited.`);
  return format;
}
