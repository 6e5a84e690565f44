import { RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { clip } from "../base/text.ts";

const ARGUMENTS = ["offset", "limit", "jq", "grep"];

/** What a call on a `result:` id asks for. */
export interface Reading {
  readonly offset: number;
  readonly limit: number | undefined;
  readonly filter: { readonly kind: "jq" | "grep"; readonly expression: string } | undefined;
}

export function parseReading(args: JsonObject): Reading {
  const unknown = Object.keys(args).find((key) => !ARGUMENTS.includes(key));
  if (unknown !== undefined) {
    throw new RouterError(
      "usage",
      `A saved result takes ${ARGUMENTS.join(", ")}, not ${JSON.stringify(clip(unknown, 40))}.`,
    );
  }
  const offset = wholeNumber(args, "offset") ?? 0;
  const filters = (["jq", "grep"] as const).flatMap((kind) => {
    const expression = args[kind] ?? "";
    if (typeof expression !== "string") throw new RouterError("usage", `${kind} takes a string.`);
    return expression === "" ? [] : [{ kind, expression }];
  });
  if (filters.length + Math.sign(offset) > 1) {
    throw new RouterError("usage", "Give only one of offset, jq and grep.", {
      fix: "Long output gets an id of its own, to page or filter.",
    });
  }
  return { offset, limit: wholeNumber(args, "limit"), filter: filters[0] };
}

/** Models often quote numbers. */
function wholeNumber(args: JsonObject, name: string): number | undefined {
  const value = args[name] ?? undefined;
  if (value === undefined) return undefined;
  if (/^\d{1,15}$/.test(String(value))) return Number(value);
  throw new RouterError("usage", `${name} takes a whole number of characters, 0 or more.`);
}
