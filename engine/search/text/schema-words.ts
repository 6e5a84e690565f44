/** The text that a schema holds, apart from its structure. */
export interface SchemaWords {
  readonly argumentNames: string[];
  /** Descriptions and allowed values. */
  readonly prose: string[];
}

const NAMED_SCHEMAS = new Set(["properties", "$defs", "definitions", "patternProperties"]);
const SUBSCHEMAS = new Set(["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "then", "else"]);
const PROSE = new Set(["description", "enum", "const"]);

function parsed(schemaText: string): unknown {
  try {
    return JSON.parse(schemaText);
  } catch {
    // Such a tool is still found by its name and description.
    return undefined;
  }
}

/** Walks breadth first, so depth costs no stack and the outermost arguments come first. */
export function schemaWords(schemaText: string | undefined): SchemaWords {
  const found: SchemaWords = { argumentNames: [], prose: [] };
  const queue: unknown[] = schemaText ? [parsed(schemaText)] : [];
  for (const schema of queue) {
    if (typeof schema !== "object" || schema === null) continue;
    for (const [keyword, value] of Object.entries(schema)) {
      if (Array.isArray(schema) || SUBSCHEMAS.has(keyword)) queue.push(value);
      else if (PROSE.has(keyword)) {
        for (const text of Array.isArray(value) ? value : [value]) if (typeof text === "string") found.prose.push(text);
      } else if (NAMED_SCHEMAS.has(keyword) && typeof value === "object" && value !== null) {
        for (const [name, child] of Object.entries(value)) {
          if (keyword === "properties") found.argumentNames.push(name);
          queue.push(child);
        }
      }
    }
  }
  return found;
}
