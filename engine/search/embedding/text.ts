import { objectOf, stringOf } from "../../base/formats/json.ts";
import type { Capability } from "../../capability/types.ts";

/** Raise it when the stored form of vectors changes. A changed text needs nothing: vectors are kept by their text. */
export const TEXT_VERSION = 1;

// A small model averages over all that it reads, so the later parts of a long text only blur what it says.
const MAX_NAME_CHARS = 120;
const MAX_DESCRIPTION_CHARS = 400;
const MAX_ARGUMENT_CHARS = 100;
const MAX_TEXT_CHARS = 800;
const MAX_QUERY_CHARS = 1000;

function head(text: string, maxChars: number): string {
  // White space is folded first, in a slice long enough for any indentation.
  return text
    .slice(0, maxChars * 8)
    .replace(/\s+/g, " ")
    .trim()
    .slice(0, maxChars)
    .toWellFormed();
}

/** Splits a name into words, which an embedding model understands better than an identifier. */
function spaced(name: string): string {
  return head(name, MAX_NAME_CHARS)
    .replace(/([a-z\d])(?=[A-Z])|([A-Z])(?=[A-Z][a-z])/g, "$1$2 ")
    .replace(/[_\-./:]+/g, " ");
}

function argumentsOf(schemaText: string | undefined): string[] {
  const properties = schemaText ? objectOf(objectOf(JSON.parse(schemaText)).properties) : {};
  return Object.entries(properties).map(
    ([name, schema]) => `${spaced(name)}: ${head(stringOf(objectOf(schema).description) ?? "", MAX_ARGUMENT_CHARS)}`,
  );
}

/** What is embedded for a capability. With a remote provider, this is all of it that leaves the machine. */
export function documentText({ server, name, title, description, keywords, schemaText }: Capability): string {
  const about = head(description || title || "", MAX_DESCRIPTION_CHARS);
  const parts = [spaced(server ?? ""), `${spaced(name)}:`, about, ...keywords, ...argumentsOf(schemaText)];
  return head(parts.join(" "), MAX_TEXT_CHARS);
}

export function queryText(query: string): string {
  return head(query, MAX_QUERY_CHARS);
}
