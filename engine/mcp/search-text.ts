import type { Problem } from "../base/errors.ts";
import { MAX_FAILURE_CHARS, notice, problemText, type Reword, reworded } from "../base/notice.ts";
import { clip, clipMiddle, counted, linesWithin, oneLine } from "../base/text.ts";
import type { Capability } from "../capability/types.ts";
import { notSearched } from "../session/coverage-text.ts";
import type { Found } from "../session/finder.ts";
import type { Uncovered } from "../workspace/types.ts";
import { type ShownInput, shownInputs } from "./schema-budget.ts";

const DESCRIPTION_CHARS = 180;
const DESCRIPTION_CHARS_WITH_INPUT = 400;
const MAX_NOTICES = 8;
const MAX_NOTICE_CHARS = 700;
/** A server that was not searched gets a longer notice, for its failure. Fewer of those are then shown. */
const MAX_GAP_CHARS = MAX_FAILURE_CHARS + MAX_NOTICE_CHARS;
const MAX_CHARS_OF_A_KIND = MAX_NOTICES * MAX_NOTICE_CHARS;

function hitText(capability: Capability, rank: number, input: ShownInput | undefined): string {
  const { id, kind, server, description, title, argumentHint } = capability;
  const about = clip(oneLine(description || title || ""), input ? DESCRIPTION_CHARS_WITH_INPUT : DESCRIPTION_CHARS);
  const details = [
    about,
    argumentHint && `arguments: ${clip(oneLine(argumentHint), DESCRIPTION_CHARS)}`,
    input?.form === "schema" && `input: ${input.text}`,
    input?.form === "outline" && `input (? = optional; describe_capability has the full schema): ${input.text}`,
  ];
  const heading = oneLine(`${rank + 1}. ${id} (${server ? `${kind}, ${server}` : kind})`);
  return [heading, ...details.filter(Boolean).map((line) => `   ${line}`)].join("\n");
}

function notices(lines: readonly string[], more: (rest: number) => string, maxChars = MAX_NOTICE_CHARS): string[] {
  const clipped = lines.slice(0, MAX_NOTICES).map((line) => clipMiddle(line, maxChars));
  const shown = linesWithin(clipped, MAX_CHARS_OF_A_KIND);
  const rest = lines.length - shown.length;
  return [...shown, ...(rest > 0 ? [more(rest)] : [])].map(notice);
}

/** A search's answer, as the model reads it. */
export function searchText(
  { hits, considered, flags, notes }: Found,
  gaps: { readonly uncovered: readonly Uncovered[]; readonly problems: readonly Problem[] },
  reword: Reword = (remedy) => remedy,
): string {
  const capabilities = hits.map(({ capability }) => capability);
  const inputs = shownInputs(capabilities);
  const nothing = `No match among ${counted(considered, "capability", "capabilities")}. Try other words.`;
  const text = (problem: Problem): string => problemText(reworded(problem, reword));
  const seeAll = (): string => reword("Run: autorouter list");
  return [
    ...capabilities.map((hit, rank) => hitText(hit, rank, inputs[rank])),
    ...(hits.length + flags.length === 0 ? [notice(nothing)] : []),
    ...notices(flags.map(text), (rest) => `${counted(rest, "more tool")} changed. ${seeAll()}`),
    ...notes.map((note) => notice(clip(text(note), MAX_NOTICE_CHARS))),
    ...notices(
      gaps.uncovered.map((gap) => notSearched(gap, reword)),
      (rest) => `Not searched: ${counted(rest, "more server")}. ${seeAll()}`,
      MAX_GAP_CHARS,
    ),
    ...notices(gaps.problems.map(text), (rest) => `${counted(rest, "more problem")}. ${seeAll()}`),
  ].join("\n");
}
