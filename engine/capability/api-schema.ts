import { ExactNumber, parseExact } from "../base/formats/exact-json.ts";
import { isObject, type JsonObject, listOf, objectOf } from "../base/formats/json.ts";
import { compactSchema, resolvePointer, subschemasOf } from "./schema-compaction.ts";

// Model APIs check every tool's schema with every request, and one that fails makes the whole request fail.

type Check = (value: unknown) => boolean;

export const HEADER_MARK = "x-mcp-header";
const TYPES = new Set<unknown>(["object", "array", "string", "number", "integer", "boolean", "null"]);
const NOT_AT_ROOT = ["oneOf", "anyOf", "allOf", "not", "enum", "const", "$ref"];
const ARGUMENT_NAME = /^[\w.-]{1,64}$/;

const isText: Check = (value) => typeof value === "string";
const isFlag: Check = (value) => typeof value === "boolean";
const isNumber: Check = (value) => typeof value === "number" || value instanceof ExactNumber;
const isCount: Check = (value) => isNumber(value) && Number.isInteger(Number(value)) && Number(value) >= 0;
const isSchema: Check = (value) => isObject(value) || isFlag(value);
const isSet =
  (isItem: Check): Check =>
  (value) =>
    Array.isArray(value) && value.every(isItem) && new Set(value).size === value.length;
const isSchemaList: Check = (value) => Array.isArray(value) && value.length > 0 && value.every(isSchema);
const isTable =
  (isItem: Check): Check =>
  (value) =>
    isObject(value) && Object.values(value).every(isItem);

function isPattern(value: unknown): boolean {
  try {
    return typeof value === "string" && new RegExp(value) instanceof RegExp;
  } catch {
    return false;
  }
}

/** What JSON Schema 2020-12, the draft that the APIs read, allows as each keyword's value. */
const KEYWORDS = new Map(
  Object.entries<Check>({
    type: (value) => value !== null && listOf(value).length > 0 && isSet((type) => TYPES.has(type))(listOf(value)),
    required: isSet(isText),
    dependentRequired: isTable(isSet(isText)),
    dependencies: isTable((value) => isSchema(value) || isSet(isText)(value)),
    enum: (value) => Array.isArray(value) && value.length > 0,
    pattern: isPattern,
    multipleOf: (value) => isNumber(value) && Number(value) > 0,
    "description format $ref contentEncoding contentMediaType": isText,
    "uniqueItems readOnly writeOnly deprecated": isFlag,
    "minimum maximum exclusiveMinimum exclusiveMaximum": isNumber,
    "minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains": isCount,
    "items contains additionalProperties propertyNames not if then else": isSchema,
    "unevaluatedItems unevaluatedProperties contentSchema": isSchema,
    "allOf anyOf oneOf prefixItems": isSchemaList,
    "properties patternProperties dependentSchemas $defs definitions": isTable(isSchema),
  }).flatMap(([keywords, check]) => keywords.split(" ").map((keyword) => [keyword, check] as const)),
);

/** A cycle made only of `$ref`s never reaches a schema, and sends a validator into an endless loop. */
function hasReferenceLoop(root: JsonObject, schemas: readonly JsonObject[]): boolean {
  const reachedFrom = new Map<unknown, JsonObject>();
  return schemas.some((start) => {
    let schema = start;
    while (typeof schema.$ref === "string" && !reachedFrom.has(schema)) {
      reachedFrom.set(schema, start);
      schema = objectOf(resolvePointer(root, schema.$ref));
    }
    return reachedFrom.get(schema) === start;
  });
}

function faultOf(root: JsonObject): string | undefined {
  const atRoot = NOT_AT_ROOT.find((keyword) => keyword in root);
  if (atRoot) return `it has ${atRoot} at its root`;
  // Compaction keeps it only where the schema means something else without it.
  if ("$schema" in root) return "it needs an older draft of JSON Schema";
  for (const [name, property] of Object.entries(objectOf(root.properties))) {
    if (!ARGUMENT_NAME.test(name)) return `an argument's name is not 1 to 64 letters, digits, "_", "." or "-"`;
    if (!isObject(property)) return `the schema of ${name} is not an object`;
  }
  const schemas = subschemasOf(root);
  if (hasReferenceLoop(root, schemas)) return "it has a $ref that leads only back to itself";
  for (const schema of schemas) {
    const wrong = Object.keys(schema).find((keyword) => KEYWORDS.get(keyword)?.(schema[keyword]) === false);
    if (wrong) return `its "${wrong}" is not valid JSON Schema`;
    if (typeof schema.$ref === "string" && !isSchema(resolvePointer(root, schema.$ref))) {
      return "it has a $ref that points to nothing in it";
    }
  }
  return undefined;
}

/** A tool's input schema, compacted and in a form that every model API takes, or why there is no such form. */
export function apiSchema(schemaText: string): { schema: JsonObject } | { fault: string } {
  const compact = objectOf(compactSchema(parseExact(schemaText)));
  const schemas = subschemasOf(compact);
  // A tool's arguments are always an object, but the root's type also holds wherever the root is referred to.
  if (compact.type !== "object" && schemas.some(({ $ref }) => $ref === "#")) return { fault: "its root is no object" };
  const schema = { properties: {}, ...compact, type: "object" };
  const fault = faultOf(schema);
  if (fault) return { fault };

  // OpenAI wants `items` on every array. Adding an empty one changes nothing, unless the schema uses `unevaluatedItems`.
  const bare = schemas.filter((inner) => listOf(inner.type).includes("array") && !("items" in inner));
  if (bare.length > 0 && schemas.some((inner) => "unevaluatedItems" in inner))
    return { fault: "an array has no items" };
  for (const inner of bare) inner.items = {};
  // This asks a client to repeat an argument in an HTTP header. The router does that for the server, and wants none itself.
  for (const inner of schemas) delete inner[HEADER_MARK];
  return { schema };
}
