import type { Problem } from "../base/errors.ts";
import type { Env } from "../base/machine.ts";
import { fewOf, oneLine } from "../base/text.ts";
import type { ServerSpec } from "./server-spec.ts";

/** The unset variables that an entry names in a harness's syntax, whose first group is the name. */
export function unsetIn(entry: unknown, syntax: RegExp, env: Env): string[] {
  return [...JSON.stringify(entry).matchAll(syntax)].flatMap(([, name = ""]) => (env[name] === undefined ? name : []));
}

/** The warning for a server whose entry needs variables that are not set, if it has any. */
export function missingVariablesProblem(name: string, { missing = [] }: ServerSpec): Problem | undefined {
  if (missing.length === 0) return undefined;
  const [noun, verb, pronoun] = missing.length === 1 ? ["variable", "is", "it"] : ["variables", "are", "them"];
  return {
    message: `${name} needs the ${noun} ${oneLine(fewOf(missing, 20))}, which ${verb} not set here.`,
    fix: `Set ${pronoun} where your harness starts, or keep the value in the keychain: see "autorouter secret set --help".`,
  };
}
