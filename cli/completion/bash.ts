// bash inserts a completion as it is given, and version 3.2 cannot change its options for one completion. So all quoting,
// the space after a word, and paths are done here.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { statIfPresent } from "../../engine/base/files/read.ts";
import { SourceFiles } from "../../engine/base/files/source-files.ts";
import { type Machine, resolveUserPath } from "../../engine/base/machine.ts";
import type { Candidate, Paths } from "./candidate.ts";
import type { Shell } from "./shell.ts";
import { type Quote, readLine } from "./shell-words.ts";

// `compgen -W` and an unquoted array would expand the names, so they are read as lines.
const SCRIPT = `# Completion for autorouter in bash 3.2 or later. In ~/.bashrc:
#   eval "$(autorouter completion bash)"
_autorouter() {
  local lines
  lines=$(printf '%s\\0%s' "\${COMP_LINE:0:COMP_POINT}" "$2" |
    command autorouter completion bash --candidates 2>/dev/null)
  COMPREPLY=()
  IFS=$'\\n' read -r -d '' -a COMPREPLY <<<"$lines" || true
}
complete -o nospace -F _autorouter autorouter`;

const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u;
const NEEDS_NO_QUOTING = /[\p{L}\p{N}\p{M}_%+=:,./@-]/u;

function asBytes(character: string): string {
  return Buffer.from(character).toString("hex").replace(/../g, "\\x$&");
}

/** One character, as it is written inside `quote`, which stays open. */
function written(character: string, quote: Quote): string {
  if (NEEDS_NO_QUOTING.test(character)) return character;
  if (quote === "$'") return asBytes(character);
  if (UNPRINTABLE.test(character)) return `${quote}$'${asBytes(character)}'${quote}`;
  if (quote === "") return `\\${character}`;
  // Inside double quotes, a backslash before `!` would stay in the word.
  const isSpecial = quote === "'" ? character === "'" : '"$`\\!'.includes(character);
  return isSpecial ? `${quote}\\${character}${quote}` : character;
}

/** The text that takes the place of what follows `quote`, or the last word break. */
function insertion(text: string, quote: Quote, isPartial: boolean): string {
  const quoted = [...text].map((character) => written(character, quote)).join("");
  if (quote === "") return isPartial ? quoted : `${quoted} `;
  // Readline adds a closing quote unless the text ends in one, and drops the opening quote if the text starts with one.
  const mark = quote.slice(-1);
  const closed = quoted + mark;
  return closed.startsWith(mark) ? mark + closed : closed;
}

function pathCandidates({ paths, lead }: Paths, begun: string, machine: Machine): Candidate[] {
  const typed = begun.slice(lead.length);
  const parent = typed.slice(0, typed.lastIndexOf("/") + 1);
  const [folder, start] = [resolveUserPath(parent, machine, machine.cwd), typed.slice(parent.length)];
  const names = readdirSync(folder).filter((name) => name.startsWith(start) && (start || !name.startsWith(".")));
  return names.flatMap((name) => {
    const isPartial = new SourceFiles().attempt(() => !!statIfPresent(join(folder, name))?.isDirectory(), false);
    return isPartial || paths === "files" ? { word: lead + parent + name + (isPartial ? "/" : ""), isPartial } : [];
  });
}

export const bash: Shell = {
  script: SCRIPT,
  answer(request, offerFor, machine) {
    // Readline replaces only `tail`: the part after an open quote, or after one of COMP_WORDBREAKS, such as an id's colon.
    const [text = "", tail = ""] = request.split("\0");
    if (!text.endsWith(tail)) return "";
    const [line, kept] = [readLine(text), readLine(text.slice(0, text.length - tail.length))];
    const offer = offerFor(line);
    const candidates = "paths" in offer ? pathCandidates(offer, line.begun, machine) : offer;
    const home = "paths" in offer && kept.quote === "" && tail.startsWith("~/") ? "~" : "";
    return candidates
      .map(({ word, isPartial }) => home + insertion(word.slice((kept.begun + home).length), kept.quote, !!isPartial))
      .join("\n");
  },
};
