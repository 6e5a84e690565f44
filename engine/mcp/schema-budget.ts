import { digest } from "../base/digest.ts";
import { parseExact, stringifyExact } from "../base/formats/exact-json.ts";
import { printable } from "../base/text.ts";
import { compactSchema } from "../capability/schema-compaction.ts";
import { outlineOf, parametersOf } from "../capability/schema-outline.ts";
import { highEstimateOfTokens } from "../capability/token-estimate.ts";
import type { Capability } from "../capability/types.ts";

const BUDGET_TOKENS = 700;
const MAX_SCHEMAS = 3;
/** An outline of the second size fits the budget in any script, since a token is at least a byte. */
const OUTLINE_BYTES = [1200, BUDGET_TOKENS - 20];
/** No schema packs this many bytes into the budget, so a longer one need not be counted. */
const MAX_COUNTED_BYTES = BUDGET_TOKENS * 16;
const MAX_KEPT_FORMS = 64;

/** How a hit shows its input: whole, or as an outline of names and types. */
export interface ShownInput {
  readonly form: "schema" | "outline";
  readonly text: string;
}

/** The forms of an input, best first. */
function formsOf(schemaText: string): ShownInput[] {
  const schema = parseExact(schemaText);
  const forms: ShownInput[] = [{ form: "schema", text: printable(stringifyExact(compactSchema(schema))) }];
  const parameters = parametersOf(schema);
  for (const maxBytes of OUTLINE_BYTES) {
    const text = outlineOf(parameters, maxBytes);
    forms.push({ form: "outline", text });
    if (Buffer.byteLength(text) <= BUDGET_TOKENS) break;
  }
  return forms.filter(({ text }) => Buffer.byteLength(text) < MAX_COUNTED_BYTES);
}

const keptForms = new Map<string, ShownInput[]>();

/** A schema of megabytes takes a second to compact, so the result is kept for later searches. */
function keptFormsOf({ schemaText }: Capability): ShownInput[] {
  if (schemaText === undefined) return [];
  if (schemaText.length < MAX_COUNTED_BYTES) return formsOf(schemaText);
  const key = digest(schemaText);
  const forms = keptForms.get(key) ?? formsOf(schemaText);
  if (keptForms.size === MAX_KEPT_FORMS) keptForms.clear();
  keptForms.set(key, forms);
  return forms;
}

/** Spends the budget on the hits' inputs from the top. The first hit always gets at least its outline. */
export function shownInputs(hits: readonly Capability[]): (ShownInput | undefined)[] {
  let left = BUDGET_TOKENS;
  return hits.slice(0, MAX_SCHEMAS).map((hit) => {
    const chosen = keptFormsOf(hit).find(({ text }) => highEstimateOfTokens(text) <= left);
    left -= chosen ? highEstimateOfTokens(chosen.text) : 0;
    return chosen;
  });
}
