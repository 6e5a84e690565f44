import { isObject, type JsonObject } from "../base/formats/json.ts";
import { clip } from "../base/text.ts";

// Only these keywords hold schemas. Anywhere else, such as under `properties`' own keys, `enum` or `default`, a key
// named `title` is data.
const HOLDS_SCHEMAS = new Set([
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"],
]);
const COMBINES_SCHEMAS = new Set(["allOf", "anyOf", "oneOf", "not", "if", "then", "else"]);
const DEFINITIONS = ["$defs", "definitions"];
const NAMES_SCHEMAS = new Set(["properties", "patternProperties", "dependentSchemas", "dependencies", ...DEFINITIONS]);
const ANNOTATIONS = new Set(["$schema", "$comment", "title", "example", "examples"]);
const REFERENCES = new Set(["$ref", "$dynamicRef", "$recursiveRef"]);
const SAYS_NOTHING_BESIDE_REF = new Set(["$ref", "description", "default", ...DEFINITIONS]);
const NOT_IN_EVERY_DRAFT = new Set([
  ...["dependencies", "dependentRequired", "dependentSchemas", "prefixItems", "minContains", "maxContains"],
  ...["unevaluatedItems", "unevaluatedProperties", "$recursiveRef", "$dynamicRef"],
]);
const NEW_BY_DRAFT_7 = new Set(["const", "contains", "propertyNames", "if"]);
const MAX_DESCRIBED_DEPTH = 3;

function descriptionChars(depth: number): number {
  return Math.max(60, 160 / 2 ** depth);
}

function mapValues(object: JsonObject, change: (value: unknown) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

function trimmed(schema: unknown, depth: number): unknown {
  if (Array.isArray(schema)) return schema.map((item) => trimmed(item, depth));
  if (!isObject(schema)) return schema;
  const entries = Object.entries(schema).flatMap(([key, value]): [string, unknown][] => {
    if (ANNOTATIONS.has(key)) return [];
    if (key === "description" && typeof value === "string") {
      const text = clip(value.replace(/\s+/g, " ").trim(), descriptionChars(depth));
      return depth > MAX_DESCRIBED_DEPTH || !text ? [] : [[key, text]];
    }
    if (COMBINES_SCHEMAS.has(key)) return [[key, trimmed(value, depth)]];
    if (HOLDS_SCHEMAS.has(key)) return [[key, trimmed(value, depth + 1)]];
    if (NAMES_SCHEMAS.has(key) && isObject(value)) return [[key, mapValues(value, (item) => trimmed(item, depth + 1))]];
    return [[key, value]];
  });
  return Object.fromEntries(entries);
}

/** The string values of `keys` anywhere in `value`. A false match inside example data only makes us keep too much. */
function stringsUnder(keys: ReadonlySet<string>, value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => stringsUnder(keys, item));
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    keys.has(key) && typeof item === "string" ? [item] : stringsUnder(keys, item),
  );
}

/** The steps of a reference such as `#/$defs/a~1b`. An anchor or a URI has none. */
function pointerSteps(reference: string): string[] | undefined {
  if (!/^#(\/|$)/.test(reference)) return undefined;
  const steps = reference.split("/").slice(1);
  if (!/[%~]/.test(reference)) return steps;
  return steps
    .map((step) => step.replace(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString()))
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** What a `$ref` of the form `#/…` points to. */
export function resolvePointer(root: unknown, reference: string): unknown {
  return pointerSteps(reference)?.reduce<unknown>(
    (node, step) => (node instanceof Object && Object.hasOwn(node, step) ? (node as JsonObject)[step] : undefined),
    root,
  );
}

function withoutUnreachableDefinitions(schema: JsonObject): JsonObject {
  const entries = Object.entries(schema);
  const isTable = (key: string, value: unknown): value is JsonObject => DEFINITIONS.includes(key) && isObject(value);
  const reached = new Set<string>();
  const pending = stringsUnder(REFERENCES, Object.fromEntries(entries.filter(([key, value]) => !isTable(key, value))));
  for (const reference of pending) {
    const [table, name] = pointerSteps(reference) ?? [];
    const definitions = table === undefined ? undefined : schema[table];
    if (table === undefined || !isTable(table, definitions) || reached.has(`${table}/${name}`)) continue;
    if (name === undefined) return schema;
    reached.add(`${table}/${name}`);
    for (const inner of stringsUnder(REFERENCES, definitions[name])) pending.push(inner);
  }
  return Object.fromEntries(
    entries.flatMap(([key, value]): [string, unknown][] => {
      if (!isTable(key, value)) return [[key, value]];
      const kept = Object.entries(value).filter(([name]) => reached.has(`${key}/${name}`));
      return kept.length > 0 ? [[key, Object.fromEntries(kept)]] : [];
    }),
  );
}

/** `root` and every schema in it, also those that only a reference leads to. */
export function subschemasOf(root: JsonObject): JsonObject[] {
  const found = new Set([root]);
  for (const schema of found) {
    for (const [key, value] of Object.entries(schema)) {
      let inner: unknown[] = [];
      if (key === "$ref" && typeof value === "string") inner = [resolvePointer(root, value)];
      else if (HOLDS_SCHEMAS.has(key) || COMBINES_SCHEMAS.has(key)) inner = [value].flat();
      else if (NAMES_SCHEMAS.has(key) && isObject(value)) inner = Object.values(value);
      for (const one of inner) if (isObject(one)) found.add(one);
    }
  }
  return [...found];
}

/** Whether a schema says something else in its own draft than in 2020-12, which MCP assumes where none is named. */
function needsItsDraft(root: JsonObject, draft: unknown): boolean {
  if (typeof draft !== "string" || draft.includes("2020-12")) return false;
  return subschemasOf(root).some((schema) => {
    const keys = Object.keys(schema);
    // Up to draft 7, a reference silences the keywords beside it.
    const isSilenced = "$ref" in schema && keys.some((key) => !SAYS_NOTHING_BESIDE_REF.has(key));
    const hasOldForm =
      Array.isArray(schema.items) ||
      [schema.exclusiveMinimum, schema.exclusiveMaximum, schema.required].some((value) => typeof value === "boolean");
    const isUnknown = /draft-0[346]/.test(draft) && keys.some((key) => NEW_BY_DRAFT_7.has(key));
    return isSilenced || hasOldForm || isUnknown || keys.some((key) => NOT_IN_EVERY_DRAFT.has(key));
  });
}

/** A shorter schema that accepts and rejects exactly what `schema` does. */
export function compactSchema(schema: unknown): unknown {
  const short = trimmed(schema, 0);
  if (!isObject(schema) || !isObject(short)) return short;
  const references = stringsUnder(REFERENCES, schema);
  const isBroken = (reference: string): boolean =>
    resolvePointer(schema, reference) !== undefined && resolvePointer(short, reference) === undefined;
  if (references.some(isBroken)) return schema;
  const { $id, ...anonymous } = short;
  // With anchors, URIs or inner ids, a reference's target cannot be read off its text, so every definition stays.
  const isPlain = references.every(pointerSteps) && stringsUnder(new Set(["$id"]), anonymous).length === 0;
  const compact = isPlain ? withoutUnreachableDefinitions(anonymous) : short;
  return needsItsDraft(compact, schema.$schema) ? { $schema: schema.$schema, ...compact } : compact;
}
