import type { WithGaps } from "../engine/catalog/catalog.ts";
import { uncoveredCause, uncoveredRemedy } from "../engine/session/coverage-text.ts";
import { warn } from "./output.ts";

/** Tells on stderr what a result leaves out, and what mends that. */
export function warnOfGaps({ uncovered, problems }: WithGaps<unknown>): void {
  for (const problem of problems) warn(problem);
  for (const gap of uncovered) warn({ message: `Left out: ${uncoveredCause(gap)}`, fix: uncoveredRemedy(gap) });
}
