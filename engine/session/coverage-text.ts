import { clip, oneLine } from "../base/text.ts";
import type { Uncovered } from "../workspace/types.ts";

const STATES: Readonly<Record<Uncovered["state"], string>> = {
  indexing: "still indexing",
  "needs-login": "needs login",
  unapproved: "unapproved",
  failed: "failed",
  "not-routed": "not routed",
};

const MAX_CAUSE_CHARS = 400;

/** `NAME (state): why`, on one line. */
export function uncoveredCause({ server, state, message }: Uncovered): string {
  return oneLine(`${server} (${STATES[state]}): ${clip(message, MAX_CAUSE_CHARS).replace(/[.\s]*$/, ".")}`);
}

export function uncoveredRemedy({ fix }: Uncovered): string | undefined {
  return fix && oneLine(fix.startsWith("autorouter ") ? `Run: ${fix}` : fix);
}
