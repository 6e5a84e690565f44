import { oneLine } from "../../engine/base/text.ts";
import type { Shell } from "./shell.ts";
import { readLine } from "./shell-words.ts";

// The answer's fields end in NUL: its kind, and then each word with a tab and its description. fish does the quoting,
// and puts no space after a word that ends in `/`, `:` or `=`.
const SCRIPT = `# Completion for autorouter in fish. Save it as ~/.config/fish/completions/autorouter.fish, or in config.fish:
#   autorouter completion fish | source
function __autorouter_candidates
    set -l fields (commandline --current-process --cut-at-cursor |
        command autorouter completion fish --candidates 2>/dev/null | string split0)
    switch "$fields[1]"
        case files
            # The arguments of an unknown command complete as files.
            complete --do-complete "__autorouter_unknown "(commandline --current-token --cut-at-cursor)
        case folders
            __fish_complete_directories (commandline --current-token --cut-at-cursor) ""
        case words
            set --erase fields[1] fields[-1]
            string join0 -- $fields | string split0
    end
end
complete --command autorouter --erase
complete --command autorouter --no-files --arguments "(__autorouter_candidates)"`;

export const fish: Shell = {
  script: SCRIPT,
  answer(request, offerFor) {
    // `commandline` ends its output with a line break.
    const offer = offerFor(readLine(request.replace(/\n$/, ""), { isFish: true }));
    if ("paths" in offer) return `${offer.paths}\0`;
    // fish cuts a word at its tab, and does not quote a tilde at its start. Either would give another name.
    const usable = offer.filter(({ word }) => !/^~|\t/.test(word));
    return ["words", ...usable.map(({ word, about = "" }) => `${word}\t${oneLine(about)}`), ""].join("\0");
  },
};
