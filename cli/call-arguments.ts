import { messageOf, type Problem, RouterError } from "../engine/base/errors.ts";
import { ExactNumber, parseExact, parseIfJson } from "../engine/base/formats/exact-json.ts";
import { isObject, type JsonObject, objectOf } from "../engine/base/formats/json.ts";
import { nearest } from "../engine/base/text.ts";
import { parametersOf, undeclaredNames } from "../engine/capability/schema-outline.ts";
import { hasLostQuotes, lostQuotes } from "./lost-quotes.ts";

export function parseJsonArguments(text: string | undefined): JsonObject {
  let value: unknown;
  try {
    value = parseExact(text ?? "{}");
  } catch (error) {
    throw new RouterError("usage", `--args is not JSON: ${messageOf(error)}.`);
  }
  if (isObject(value)) return value;
  throw new RouterError("usage", "--args takes a JSON object, in braces.");
}

export function splitPair(word: string): [key: string, text: string] {
  const [, key, text = ""] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
  if (key !== undefined && !key.startsWith("{")) return [key, text];
  throw new RouterError("usage", `Expected key=value, not "${word}".`, {
    fix: word.startsWith("{") ? "Put --args before JSON." : 'Quote a value that has spaces: key="two words".',
  });
}

function fits(value: unknown, type: string): boolean {
  if (value instanceof ExactNumber) return type === "number" || (type === "integer" && /^-?\d+$/.test(value.digits));
  if (type === "integer") return Number.isInteger(value);
  if (type === "null") return value === null;
  if (type === "array") return Array.isArray(value);
  return type === "object" ? isObject(value) : typeof value === type;
}

/**
 * Converts a value from the command line. It stays text if the schema allows a string, so `007` keeps its zeros.
 * Otherwise it is parsed as JSON if it can be.
 */
function typedValue(key: string, text: string, types: readonly string[]): unknown {
  if (types.includes("string")) return text;
  const parsed = parseIfJson(text);
  const value = parsed === undefined ? text : parsed;
  if (types.length === 0 || types.some((type) => fits(value, type))) return value;
  const takesJson = types.some((type) => type === "array" || type === "object");
  if (takesJson && parsed === undefined && hasLostQuotes(text)) throw lostQuotes(key);
  const hint = takesJson ? " Write it as JSON." : "";
  throw new RouterError("usage", `${key} takes ${types.join(" or ")}, not "${text}".${hint}`);
}

/**
 * Turns `key=value` pairs into arguments, typed by the capability's schema. Without a schema, every value is a string.
 */
export function typedArguments(pairs: readonly [string, string][], schemaText: string | undefined): JsonObject {
  const repeated = pairs.find(([key], at) => pairs.findIndex(([other]) => other === key) < at);
  if (repeated) throw new RouterError("usage", `${repeated[0]} is given twice.`, { fix: "Write a list as JSON." });
  if (schemaText === undefined) return Object.fromEntries(pairs);
  const schema = objectOf(JSON.parse(schemaText));
  const types = new Map(parametersOf(schema).map(({ name, types }) => [name, types]));
  const others = parametersOf({ ...schema, properties: { "": schema.additionalProperties } }).find(({ name }) => !name);
  return Object.fromEntries(
    pairs.map(([key, text]) => [key, typedValue(key, text, types.get(key) ?? others?.types ?? [])]),
  );
}

/** Warns of arguments that the schema lacks. Most servers ignore those, so a typo in a name would go unnoticed. */
export function undeclaredArguments(args: JsonObject, schemaText: string | undefined): Problem[] {
  const schema = objectOf(JSON.parse(schemaText ?? "{}"));
  const names = parametersOf(schema).map(({ name }) => name);
  return undeclaredNames(schema, args).map((key) => {
    const guess = nearest(key, names);
    return {
      message: `The schema has no argument "${key}". It is sent as given.`,
      fix: guess ? `Did you mean ${guess}?` : `It has: ${names.join(", ") || "none"}.`,
    };
  });
}
