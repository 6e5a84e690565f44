import { RouterError } from "../../base/errors.ts";
import { quoteFlag } from "../../base/shell-quoting.ts";
import { nearest } from "../../base/text.ts";
import { NO_PLAN, type Plan } from "./plan.ts";
import type { SkillMode } from "./skills.ts";

export interface AdoptOptions {
  readonly isForced: boolean;
  /** Whether the harness's own program is asked about the result. */
  readonly isChecked: boolean;
  readonly isServersOnly: boolean;
  readonly skillMode: SkillMode;
  readonly keep: readonly string[];
  readonly replace: readonly string[];
  readonly keepSkills: readonly string[];
  readonly keepPlugins: readonly string[];
  readonly movePlugins: readonly string[];
  /** Also write the primer, where that goes into a file of the user's and not into the project. */
  readonly writesPrimer?: boolean;
}

export const DEFAULT_OPTIONS: AdoptOptions = {
  isForced: false,
  isChecked: true,
  isServersOnly: false,
  skillMode: "name-only",
  keep: [],
  replace: [],
  keepSkills: [],
  keepPlugins: [],
  movePlugins: [],
};

/** The flags that name servers, skills or plugins. */
export const NAME_FLAGS = [
  { flag: "--keep", option: "keep", kind: "server" },
  { flag: "--replace", option: "replace", kind: "server" },
  { flag: "--keep-skill", option: "keepSkills", kind: "skill" },
  { flag: "--keep-plugin", option: "keepPlugins", kind: "plugin" },
  { flag: "--move-plugin", option: "movePlugins", kind: "plugin" },
] as const;

/**
 * Checks the names given to a `--keep` flag. A likely typo throws, since the item meant to stay would move. Any other
 * unknown name only gets a note: the command may have been written for another machine.
 */
export function checkKept(flag: string, kept: readonly string[], present: readonly { readonly name: string }[]): Plan {
  const names = present.map(({ name }) => name);
  const others = names.filter((name) => !kept.includes(name));
  const notes = kept
    .filter((name) => !names.includes(name))
    .map((name) => {
      const message = `${flag} names "${name}", which is not there.`;
      // PowerShell takes a,b for a list, and passes it on as "a b".
      const parts = name.split(" ");
      if (parts.some((part) => names.includes(part))) {
        throw new RouterError("usage", message, { fix: `Quote a list: ${quoteFlag(flag, parts.join(","))}` });
      }
      const guess = nearest(name, others);
      if (guess) throw new RouterError("usage", message, { fix: `Did you mean "${guess}"?` });
      return { message };
    });
  return { ...NO_PLAN, notes };
}
