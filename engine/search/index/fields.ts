import type { Capability } from "../../capability/types.ts";
import type { Ranking } from "../../config/ranking.ts";
import { schemaWords } from "../text/schema-words.ts";

/** A piece of a capability's text, and what a word in it is worth. */
export interface Field {
  readonly text: string;
  readonly weight: number;
  /** Whether its word order means something, so that words side by side are indexed as pairs too. */
  readonly ordered: boolean;
}

export const MAX_FIELD_CHARS = 256 * 1024;

/** Less than other fields, because each of the server's capabilities repeats it. */
const MAX_ABOUT_CHARS = 512;

// A description's first sentence says what the capability does. The rest is mostly how to use it.
const MAX_OPENING_CHARS = 200;
const OPENING_BONUS = 0.4;

function openingOf(description: string): string {
  const head = description.trimStart().slice(0, MAX_OPENING_CHARS);
  const end = head.search(/[.!?]\s|。|\n\s*\n/);
  return end > 0 ? head.slice(0, end) : head;
}

export function fieldsOf(capability: Capability, ranking: Ranking, about: string | undefined): Field[] {
  const { name, title, server, keywords, description, uri, argumentHint } = capability;
  const { argumentNames, prose } = schemaWords(capability.schemaText);
  const fields: Field[] = [];
  const add = (text: string | undefined, weight: number, ordered: boolean): void => {
    if (text && weight > 0) fields.push({ text: text.slice(0, MAX_FIELD_CHARS), weight, ordered });
  };
  add(name, ranking.name, true);
  // A title mostly repeats the name, and only some servers give one.
  add(title, ranking.name / 2, true);
  add(server, ranking.server, true);
  add(keywords.join(" "), ranking.keywords, true);
  add(description, ranking.description, true);
  add(openingOf(description), ranking.description * OPENING_BONUS, true);
  add(uri, ranking.description, false);
  add(argumentHint ?? argumentNames.join(" "), ranking.argumentNames, false);
  add(prose.join(" "), ranking.schema, false);
  add(about?.slice(0, MAX_ABOUT_CHARS), ranking.serverDescription, false);
  return fields;
}
