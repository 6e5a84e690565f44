import { messageOf, RouterError } from "../../base/errors.ts";
import { parseExact, parseIfJson, stringifyExact } from "../../base/formats/exact-json.ts";
import { isObject, type JsonObject, listOf, stringOf } from "../../base/formats/json.ts";
import { clip } from "../../base/text.ts";
import { isAssetId } from "../../capability/id.ts";

// Hosts do not check a model's arguments against our schemas, and models send null for "none" and "5" for 5.

const CALL_FIELDS = ["id", "confirm"];

function invalid(name: string, expected: string): RouterError {
  return new RouterError("usage", `"${name}" must be ${expected}.`);
}

export function optionalText(input: JsonObject, name: string): string | undefined {
  const value = input[name] ?? "";
  if (typeof value !== "string") throw invalid(name, "a string");
  return value.trim() || undefined;
}

export function requiredText(input: JsonObject, name: string): string {
  const text = optionalText(input, name);
  if (text === undefined) throw invalid(name, "a string that is not empty");
  return text;
}

export function optionalChoice<Choice extends string>(
  input: JsonObject,
  name: string,
  choices: readonly Choice[],
): Choice | undefined {
  const text = optionalText(input, name);
  const choice = choices.find((candidate) => candidate === text);
  if (text !== undefined && !choice) throw invalid(name, `one of ${choices.join(", ")}`);
  return choice;
}

export function optionalCount(input: JsonObject, name: string): number | undefined {
  const value = input[name] ?? undefined;
  if (value === undefined) return undefined;
  const digits = stringOf(value) ?? stringifyExact(value);
  if (!/^[1-9]\d*$/.test(digits)) throw invalid(name, "a whole number above 0");
  return Number(digits);
}

/** Throws if `name` is missing and an unknown field is present, since that field was probably meant to be `name`. */
export function assertNotMisplaced(input: JsonObject, name: string, others: readonly string[], fix: string): void {
  if (input[name] != null) return;
  const stray = Object.keys(input).find((key) => input[key] !== null && !others.includes(key));
  if (stray === undefined) return;
  throw new RouterError("usage", `This tool takes no "${clip(stray, 100)}", and did nothing.`, { fix });
}

export function isSet(input: JsonObject, name: string): boolean {
  return input[name] === true || input[name] === "true";
}

/** An object, or the JSON text of one. What is inside it is never converted. */
export function objectInput(value: unknown, name: string): JsonObject {
  let parsed = value ?? {};
  try {
    if (typeof parsed === "string") parsed = parseExact(parsed.trim() || "{}") ?? {};
  } catch (error) {
    throw invalid(name, `an object, and its text is not JSON (${messageOf(error)})`);
  }
  if (!isObject(parsed)) throw invalid(name, "an object");
  return parsed;
}

/** A list of strings, the JSON text of one, or a lone string. */
export function textList(input: JsonObject, name: string): string[] {
  const value = input[name];
  const list = listOf(typeof value === "string" && /^\s*\[/.test(value) ? (parseIfJson(value) ?? value) : value);
  if (!list.every((item) => typeof item === "string")) throw invalid(name, "a list of strings");
  return list;
}

/** The input of `call_capability`. A skill's own input is a line of text, and models give it as one. */
export function callInput(input: JsonObject): JsonObject {
  if (input.id == null) throw invalid("id", "the id of a hit of find_capabilities");
  assertNotMisplaced(input, "arguments", CALL_FIELDS, 'Put its arguments in "arguments"; give {} for none.');
  const { arguments: line } = input;
  const isLine = typeof line === "string" && isAssetId(requiredText(input, "id")) && !isObject(parseIfJson(line));
  return isLine ? { ...input, arguments: { arguments: line } } : input;
}
