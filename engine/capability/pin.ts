import { canonicalDigest } from "../base/digest.ts";
import { parseIfJson } from "../base/formats/exact-json.ts";
import { isObject, type JsonObject } from "../base/formats/json.ts";
import type { Listed } from "./listing.ts";

/** A tool's definition as it was first seen, or last approved. */
export interface Pin {
  readonly name: string;
  readonly description: string;
  readonly schemaText: string;
  /** The tool's annotations. Servers send them inconsistently, so they are stored but never count as a change. */
  readonly hints?: JsonObject;
}

export function pinOf({ name, description, title, schemaText = "{}", annotations }: Listed): Pin {
  // A model is shown the title where there is no description.
  return { name, description: description || title || "", schemaText, hints: annotations };
}

/** Lists that JSON Schema reads as sets, and that servers often build from one. */
const UNORDERED = new Set(["required", "enum", "type"]);

function canonical(value: unknown, key = ""): unknown {
  if (Array.isArray(value)) {
    const isSet = UNORDERED.has(key) && value.every((item) => typeof item === "string");
    return isSet ? value.toSorted() : value.map((item) => canonical(item));
  }
  if (!isObject(value)) return value;
  const names = Object.keys(value).sort();
  return Object.fromEntries(names.map((name) => [name, canonical(value[name], name)]));
}

/** A pin's schema, the same whatever order its server gave things in. */
export function canonicalSchema({ schemaText }: Pin): unknown {
  return canonical(parseIfJson(schemaText) ?? schemaText);
}

export function isSameDefinition(a: Pin, b: Pin): boolean {
  if (a.description !== b.description) return false;
  return a.schemaText === b.schemaText || canonicalDigest(canonicalSchema(a)) === canonicalDigest(canonicalSchema(b));
}
