import { oneLine, printable } from "../../engine/base/text.ts";
import type { Candidate } from "./candidate.ts";
import type { Shell } from "./shell.ts";
import { readLine } from "./shell-words.ts";

// The answer's fields end in NUL: its kind, two counts, the whole words and then the partial ones, and how each is shown.
// `compadd` does the quoting.
const SCRIPT = `#compdef autorouter
# Completion for autorouter in zsh. Save it as _autorouter in a folder of $fpath, or in ~/.zshrc:
#   eval "$(autorouter completion zsh)"
_autorouter() {
  local -a fields names shown layout
  fields=("\${(@0)$(print -rn -- "\${(j: :)words[1,CURRENT]}" |
    command autorouter completion zsh --candidates 2>/dev/null)}")
  case $fields[1] in
    (files) compset -P 1 '--*='; _files; return ;;
    (folders) compset -P 1 '--*='; _files -/; return ;;
    (described) layout=(-l) ;;
    (plain) ;;
    (*) return 1 ;;
  esac
  local -i whole=$fields[2] all=$fields[3] missing=1
  names=("\${(@)fields[4,3+whole]}")
  shown=("\${(@)fields[4+all,3+all+whole]}")
  compadd $layout -d shown -a names && missing=0
  names=("\${(@)fields[4+whole,3+all]}")
  shown=("\${(@)fields[4+all+whole,3+2*all]}")
  compadd $layout -S '' -d shown -a names && missing=0
  return missing
}
if [[ $funcstack[1] == _autorouter ]]; then
  _autorouter "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
  compdef _autorouter autorouter
fi`;

function shownAs({ word, about }: Candidate, width: number): string {
  const name = printable(word).replaceAll("\n", "\\n").replaceAll("\t", "\\t");
  return about ? `${name.padEnd(width)}  -- ${oneLine(about)}` : name;
}

export const zsh: Shell = {
  script: SCRIPT,
  answer(request, offerFor) {
    const offer = offerFor(readLine(request));
    if ("paths" in offer) return `${offer.paths}\0`;
    const whole = offer.filter(({ isPartial }) => !isPartial);
    const all = [...whole, ...offer.filter(({ isPartial }) => isPartial)];
    const width = all.reduce((widest, { word, about }) => Math.max(widest, about ? word.length : 0), 0);
    const head = [width > 0 ? "described" : "plain", whole.length, all.length];
    return [...head, ...all.map(({ word }) => word), ...all.map((it) => shownAs(it, width)), ""].join("\0");
  },
};
