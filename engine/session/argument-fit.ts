import { runInNewContext } from "node:vm";
import { type Schema, type SchemaDraft, type ValidationResult, Validator } from "@cfworker/json-schema";
import { stringifyExact } from "../base/formats/exact-json.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { clip } from "../base/text.ts";
import { undeclaredNames } from "../capability/schema-outline.ts";

/** A server's `pattern` can take for ever on the wrong text. */
const CHECK_LIMIT_MS = 1000;
const MAX_FAULT_CHARS = 200;

function draftOf({ $schema = "" }: Schema): SchemaDraft {
  if (/draft-0[34]/.test($schema)) return "4";
  if (/draft-0[67]/.test($schema)) return "7";
  return /2019-09/.test($schema) ? "2019-09" : "2020-12";
}

/** Why `args` cannot be said to fit a tool's input schema, if they cannot. */
export function misfitOf(schemaText: string, args: JsonObject): string | undefined {
  const schema: Schema = JSON.parse(schemaText);
  // Most schemas allow any extra argument, but one that the tool never named was meant for another tool.
  const [stray] = undeclaredNames(schema, args);
  if (stray !== undefined) return `it has no argument "${clip(stray, MAX_FAULT_CHARS)}"`;
  const validate = (): ValidationResult =>
    new Validator(schema, draftOf(schema)).validate(JSON.parse(stringifyExact(args)));
  let result: ValidationResult;
  try {
    result = runInNewContext("validate()", { validate }, { timeout: CHECK_LIMIT_MS });
  } catch {
    return "its schema cannot be checked";
  }
  const fault = result.errors.at(-1);
  return fault && clip(`${fault.instanceLocation.slice(2)} ${fault.error}`.trim().replace(/\.$/, ""), MAX_FAULT_CHARS);
}
