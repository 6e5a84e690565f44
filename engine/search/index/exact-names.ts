import { MAX_IMPACT } from "../../../wasm/ranker.ts";
import type { Capability } from "../../capability/types.ts";
import { TERM_KIND, termKey } from "../text/term-key.ts";
import { joinedForm, stemKey } from "../text/words.ts";
import type { IndexReader } from "./reader.ts";

/** The documents that one name in a query stands for, and whether each has the query's letter case too. */
export type Named = readonly { readonly doc: number; readonly asSpelt: boolean }[];

function keyOf(name: string): number {
  return termKey(TERM_KIND.name, name.toLowerCase());
}

/** The postings of a name need no impact, so that byte holds a hash of the name in its original letter case. */
function caseMark(name: string): number {
  return 1 + ((termKey(TERM_KIND.name, name) >>> 0) % MAX_IMPACT);
}

/** The keys of a capability's id, its name, and `server/name`, each with the strength to store. */
export function exactTermsOf({ id, name, server }: Capability): [key: number, strength: number][] {
  return (server ? [id, name, `${server}/${name}`] : [id, name]).map((text) => {
    const spelt = text.trim().normalize();
    return [keyOf(spelt), caseMark(spelt) / MAX_IMPACT];
  });
}

function lookUp(name: string, index: IndexReader): Named | undefined {
  const term = name ? index.find(keyOf(name)) : undefined;
  if (!term) return undefined;
  const mark = caseMark(name);
  return index.postingsOf(term).map(({ doc, impact }) => ({ doc, asSpelt: impact === mark }));
}

function bare(token: string): string {
  return /[^"'`*/@<[{‘“](?:.*[^"'`*.:!?>\]}’”])?/s.exec(token)?.[0] ?? token;
}

/** Also tries the token without quotes and punctuation, and reads `mcp__server__name`, `server.name` and `server:name`. */
function lookUpLoosely(token: string, index: IndexReader): Named | undefined {
  const name = bare(token);
  const qualified = name.replace(/^mcp__/, "").replace(/__|[:.]/, "/");
  return (
    lookUp(token, index) ??
    (name === token ? undefined : lookUp(name, index)) ??
    (qualified === name ? undefined : lookUp(qualified, index))
  );
}

/** In back quotes, in camelCase, or with punctuation inside: no ordinary word is written so. */
function looksLikeCode(token: string): boolean {
  return /^`|^\W?[a-z]+\d*[A-Z]|[^_/:.-][_/:.-]+[^_/:.-]/.test(token);
}

/** A name still counts as distinctive if this many other capabilities mention it, as tools of one server often do. */
const MAX_MENTIONS = 2;

/** `ListBuckets` and `GitHub` look alike, but only the second is a word that many capabilities use. */
function isDistinctiveName(token: string, index: IndexReader): boolean {
  const named = lookUp(bare(token), index);
  return (
    named !== undefined && (index.find(stemKey(joinedForm(token) ?? ""))?.count ?? 0) <= named.length + MAX_MENTIONS
  );
}

const TOKENS = /[^\s,;()|、，]+/g;

/** The tokens that could pass `looksLikeCode` or `isDistinctiveName`. Most sentences have none. */
const ODD_TOKENS = /(?<![^\s,;()|、，])[^\s,;()|、，]*?(?:`|[a-z\d][A-Z]|[_/:.-][^\s,;()|、，])[^\s,;()|、，]*/g;

/** With fewer, words that are all names, such as "read file", are more likely a phrase than a list. */
const MIN_PLAIN_LIST = 4;

/** A longer query is not tried as one name with spaces in it. */
const MAX_SPACED_NAME_CHARS = 120;

function isConjunction(token: string): boolean {
  return token === "and" || token === "or";
}

/** Single words with commas or line breaks between them. */
function isSeparatedList(query: string): boolean {
  return (
    /^\s*[^\s,;]+\s*[,;\n]/.test(query) &&
    query.split(/[,;\n]|\s(?:and|or)(?=\s)/).every((item) => !/\s/.test(item.trim()))
  );
}

/** Names with only spaces between them. One that looks like code may be unknown, as when its server needs a login. */
function isSpacedList(query: string, index: IndexReader): boolean {
  let [items, coded] = [0, 0];
  for (const [token] of query.matchAll(TOKENS)) {
    if (isConjunction(token)) continue;
    if (looksLikeCode(token)) coded++;
    else if (!lookUp(bare(token), index)) return false;
    items++;
  }
  return coded >= 2 || items >= MIN_PLAIN_LIST;
}

/** The names and ids that a query gives. An ordinary word counts only when it stands alone or in a list of names. */
export function namesIn(query: string, index: IndexReader): Named[] {
  const trimmed = query.trim().normalize();
  const whole =
    trimmed.length <= MAX_SPACED_NAME_CHARS || !/\s/.test(trimmed) ? lookUpLoosely(trimmed, index) : undefined;
  if (whole) return [whole];
  const names =
    isSeparatedList(trimmed) || isSpacedList(trimmed, index)
      ? trimmed.match(TOKENS)?.filter((token) => !isConjunction(token))
      : trimmed.match(ODD_TOKENS)?.filter((token) => looksLikeCode(token) || isDistinctiveName(token, index));
  return names
    ? [...new Set(names)].map((token) => lookUpLoosely(token, index)).filter((one) => one !== undefined)
    : [];
}
