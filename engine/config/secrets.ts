import { isObject, stringOf, tryParse } from "../base/formats/json.ts";
import { redact } from "../base/redact.ts";
import type { ServerSpec } from "./server-spec.ts";

const SECRET_NAME = /key|token|secret|pass|auth|cred|cookie|private|cert|(^|[_-])sig/i;
// Paths and plain words are common in error messages, so they are redacted only under a secret-looking name.
const PLAIN_VALUE = /^([/~.]|[a-z]:[\\/]|[a-z]+([/_-][a-z]+)*$|[\d.]+$)/i;
// A long run of letters and digits, such as the token that some services put in the path of a personal URL.
const TOKEN_LIKE = /^(?=.*\d)[\w=%-]{20,}$/;
const SCHEME = /^(Bearer|Basic|Token) +/i;
const NAMES_A_PLACE = /(Env|_env_var|^keychain)$/;
/** Enough for the lines of a long key, and too few to push other secrets out of what `redact` remembers. */
const MAX_FORMS = 200;

export function looksSecret(name: string): boolean {
  return SECRET_NAME.test(name);
}

function secretsInUrl(text: string): string[] {
  const url = text.includes("://") ? URL.parse(text) : null;
  if (!url) return [];
  const query = url.search.slice(1).split("&");
  return [
    url.password || url.username,
    ...secretsInPairs([...url.searchParams, ...query.map(asPair)]),
    ...url.pathname.split("/").filter((segment) => TOKEN_LIKE.test(segment)),
  ];
}

function asPair(text: string): [string, string] {
  const [, name = text, value = ""] = /^([\w-]+)(?:=|: *)(.*)$/s.exec(text) ?? [];
  return [name, value];
}

function secretsInPairs(pairs: readonly (readonly [string, string])[]): string[] {
  return pairs
    .filter(([name, value]) => looksSecret(name) || !(PLAIN_VALUE.test(value) || value.includes("://")))
    .flatMap(([, value]) => [value, value.replace(SCHEME, "")]);
}

function secretsInArgs(args: readonly string[]): string[] {
  const pairs = args.flatMap((arg, at): [string, string][] => [
    asPair(arg),
    [/^-[\w-]+$/.test(arg) ? arg : "", args[at + 1] ?? ""],
  ]);
  return secretsInPairs(pairs.filter(([name]) => looksSecret(name)));
}

/** The secrets among the words of a command line. */
export function secretsInWords(words: readonly string[]): string[] {
  return [...secretsInArgs(words), ...words.flatMap(secretsInUrl)];
}

function secretFieldsIn(value: unknown, name = ""): string[] {
  if (typeof value === "object" && value) return Object.entries(value).flatMap(([key, it]) => secretFieldsIn(it, key));
  return typeof value === "string" && looksSecret(name) && !value.includes("://") ? [value] : [];
}

/** The generated words in a secret, which can be taken out of any text without harm to its meaning. */
export function tokensIn(secret: string): string[] {
  return secret.match(/[\w+/.~-]{12,}/g)?.filter((word) => !PLAIN_VALUE.test(word)) ?? [];
}

/** How a server may print a secret: whole, without its scheme, escaped, line by line, or one field of it. */
export function formsOfSecret(secret: string): string[] {
  const document = tryParse(secret);
  const parts = [secret, secret.replace(SCHEME, ""), ...secretsInUrl(secret), ...secretFieldsIn(document)];
  const forms = parts.flatMap((part) => [...part.split("\n"), JSON.stringify(part).slice(1, -1), part]);
  return [...new Set(forms.map((form) => form.trim()))].slice(0, MAX_FORMS).concat(secret);
}

/** The values in a spec that must stay out of all that we print or log. */
export function secretsOf(spec: ServerSpec): string[] {
  const pairs = Object.entries(spec.transport === "stdio" ? spec.env : spec.headers);
  const words = spec.transport === "stdio" ? spec.args : [spec.url];
  if (pairs.length === 0 && !words.some((word) => looksSecret(word) || word.includes("://"))) return [];
  const found = [
    ...secretsInPairs(pairs),
    ...secretsInArgs(words),
    (spec.transport !== "stdio" && spec.oauth && stringOf(spec.oauth.clientSecret)) || "",
    ...[...words, ...pairs.map(([, value]) => value)].flatMap(secretsInUrl),
  ];
  return [...new Set(found)].filter(Boolean);
}

/**
 * An entry as it is shown for approval. Only values that are a single token are redacted, under a secret-looking name
 * or in a URL, so a repository cannot hide a command or a variable reference behind such a name.
 */
export function withoutSecrets(value: unknown, name = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutSecrets(item));
  if (isObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withoutSecrets(item, key)]));
  }
  if (typeof value !== "string") return value;
  const isSecret = looksSecret(name) && !NAMES_A_PLACE.test(name);
  const tokens = isSecret ? [value.replace(SCHEME, "")] : secretsInUrl(value);
  return redact(
    value,
    tokens.filter((token) => /^\w[\w.=+%-]*$/.test(token)),
  );
}
