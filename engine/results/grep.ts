import { counted } from "../base/text.ts";
import { batchesOf, type Saved } from "./saved.ts";

const BLOCKS_PER_BATCH = 32;
/** Of a longer line, only the surroundings of each match are shown. */
const MAX_LINE_CHARS = 2000;
const CONTEXT_CHARS = 200;

/** The classes of the shell's grep, as in `[[:digit:]]`. JavaScript would silently read that as a set of letters. */
const POSIX_CLASSES = new Map([
  ["alnum", "A-Za-z0-9"],
  ["alpha", "A-Za-z"],
  ["blank", " \\t"],
  ["digit", "0-9"],
  ["lower", "a-z"],
  ["punct", "!-/:-@[-`{-~"],
  ["space", "\\s"],
  ["upper", "A-Z"],
  ["xdigit", "0-9A-Fa-f"],
]);

export interface Filtered {
  readonly output: string;
  /** What was found, and anything unusual about how. */
  readonly summary: string;
}

/** The lines that match, numbered. `(?i)` in front ignores case. It stops once the output is over `maxChars`. */
export function grep(saved: Saved, pattern: string, maxChars: number): Filtered {
  const { regex, remark } = compile(pattern);
  let output = "";
  let matches = 0;
  let lineNumber = 0;
  let offset = 0;
  for (const batch of batchesOf(saved, BLOCKS_PER_BATCH)) {
    for (const line of (batch.endsWith("\n") ? batch.slice(0, -1) : batch).split("\n")) {
      lineNumber++;
      regex.lastIndex = 0;
      if (regex.test(line)) {
        matches++;
        if (line.length <= MAX_LINE_CHARS) output += `${lineNumber}:${line}\n`;
        else {
          for (const { start, text } of surroundings(line, regex)) {
            output += `${lineNumber} (offset ${offset + start}):${text}\n`;
            if (output.length > maxChars) break;
          }
        }
      }
      if (output.length > maxChars)
        return { output, summary: `Stopped after ${counted(matches, "matching line")}: narrow the pattern.${remark}` };
      offset += line.length + 1;
    }
  }
  return { output, summary: `${counted(matches, "matching line")} of ${lineNumber}.${remark}` };
}

/** The stretches of a long line around its matches. None starts or ends inside a character. */
function* surroundings(line: string, regex: RegExp): Generator<{ start: number; text: string }> {
  const whole = (at: number): number => ((line.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at);
  for (let shown = 0; shown < line.length; ) {
    regex.lastIndex = shown;
    const match = regex.exec(line);
    if (!match) return;
    const start = whole(Math.max(shown, match.index - CONTEXT_CHARS));
    shown = whole(match.index + Math.min(match[0].length, MAX_LINE_CHARS) + CONTEXT_CHARS);
    yield { start, text: line.slice(start, shown) };
  }
}

function compile(pattern: string): { regex: RegExp; remark: string } {
  const source = pattern.replace(/^\(\?i\)/, "");
  const flags = source === pattern ? "gm" : "gim";
  // These have a meaning only in Unicode mode, which is not the default because it refuses harmless escapes such as `\"`.
  const mode = /\\[pPu]\{|[\u{10000}-\u{10ffff}]/u.test(source) ? "u" : "";
  try {
    const classes = source.replace(/\[:(\w+):\]/g, (written, name: string) => POSIX_CLASSES.get(name) ?? written);
    const remark = /(?<!\\)\\\|/.test(source) ? " In this syntax a|b means either, and \\| is a plain bar." : "";
    return { regex: new RegExp(classes, flags + mode), remark };
  } catch {
    const regex = new RegExp(source.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
    return { regex, remark: " The pattern is not a regular expression, so it was taken as plain text." };
  }
}
