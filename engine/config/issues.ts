import type * as z from "zod/mini";
import { isObject, type JsonObject } from "../base/formats/json.ts";
import type { KeyPath } from "../base/formats/jsonc.ts";
import { nearest } from "../base/text.ts";

/** Something wrong with one value of a document. The value itself is never quoted, since it may be a secret. */
export interface Issue {
  readonly path: KeyPath;
  readonly cause: string;
}

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: "text in quotes",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list in square brackets",
  object: "an object in braces",
  record: "an object in braces",
};

function causeOf(issue: z.core.$ZodIssue): string {
  switch (issue.code) {
    case "invalid_type":
      return `expected ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case "invalid_value":
      return `expected one of ${issue.values.join(", ")}`;
    case "too_small":
      return `expected ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
    case "too_big":
      return `expected at most ${issue.maximum}`;
    default:
      return issue.message;
  }
}

/** `within` is the path of the value that was checked. */
export function firstIssue({ issues: [issue] }: z.core.$ZodError, within: KeyPath = []): Issue {
  return { path: [...within, ...((issue?.path ?? []) as KeyPath)], cause: issue ? causeOf(issue) : "invalid" };
}

export function issueText({ path, cause }: Issue): string {
  return path.length > 0 ? `${path.join(".")}: ${cause}` : cause;
}

/** The keys of `value` that `schema` does not have, each with the closest known key as a suggestion. */
export function* unknownKeys(schema: z.core.$ZodType, value: JsonObject, path: KeyPath = []): Generator<Issue> {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if ("innerType" in def) yield* unknownKeys(def.innerType, value, path);
  if (def.type !== "object" && def.type !== "record") return;
  for (const key in value) {
    const item = value[key];
    if (def.type === "object" && !Object.hasOwn(def.shape, key)) {
      const guess = nearest(key, Object.keys(def.shape));
      yield { path: [...path, key], cause: `unknown key, ignored${guess ? ` (did you mean "${guess}"?)` : ""}` };
    } else if (isObject(item)) {
      const inner = def.type === "record" ? def.valueType : (def.shape[key] as z.core.$ZodType);
      yield* unknownKeys(inner, item, [...path, key]);
    }
  }
}
