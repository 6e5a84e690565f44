import type { Problem } from "../base/errors.ts";
import type { ServerSpec } from "./server-spec.ts";

/** The warning for a server whose entry needs variables that are not set, if it has any. */
export function missingVariablesProblem(name: string, { missing = [] }: ServerSpec): Problem | undefined {
  if (missing.length === 0) return undefined;
  const [noun, verb, pronoun] = missing.length === 1 ? ["variable", "is", "it"] : ["variables", "are", "them"];
  return {
    message: `${name} needs the ${noun} ${missing.join(", ")}, which ${verb} not set here.`,
    fix: `Set ${pronoun} where your harness starts, or keep the value in the keychain: see "autorouter secret set --help".`,
  };
}
