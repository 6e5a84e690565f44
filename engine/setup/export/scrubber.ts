import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { realPathIfPresent } from "../../base/files/project.ts";
import { isObject, type JsonObject, objectOf } from "../../base/formats/json.ts";
import { type Span, type Splice, spliced } from "../../base/formats/splice.ts";
import type { Machine } from "../../base/machine.ts";
import { inArguments, inCommandLine, inProse, inSetting, isTokenLike, type SecretSpan } from "./secret-spans.ts";

// Replaces the secrets in entries by variables, and the home folder by a reference to the reader's own.

/** A variable that the reader of an export must set. */
export interface Variable {
  readonly name: string;
  /** Where it is used, as in `github: env.TOKEN`. */
  readonly usedIn: string[];
}

const REFERENCE = /\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
/** Our syntax has no escape. This gives a dollar sign that starts no reference, since a text is expanded only once. */
const LITERAL_DOLLAR = "${LITERAL_DOLLAR:-$}";
/** Variables that every machine has, or that the router fills in. */
const GIVEN = /^(HOME|USERPROFILE|PATH|LITERAL_DOLLAR|workspaceFolder\w*)$/;
/** The keys of an entry whose values are never secret, or are checked elsewhere. */
const PLAIN_KEYS = [
  "type",
  "share",
  "inheritEnv",
  "auth",
  "lifecycle",
  "authOnSessionStart",
  "clientId",
  "scope",
  "scopes",
];

/** One text of an entry. */
interface Place {
  readonly server: string;
  readonly path: readonly string[];
  readonly hasVariables: boolean;
  /** The names in the entry's `env`. A program such as mcp-remote fills these into its arguments by itself. */
  readonly ownVariables: readonly string[];
}

function masked(text: string, hasVariables: boolean): string {
  return hasVariables ? text.replace(REFERENCE, (written) => "\0".repeat(written.length)) : text;
}

function overlaps(a: Span, b: Span): boolean {
  return a.start < b.end && b.start < a.end;
}

/** Joins the spans that overlap, and cuts the references out of them. */
function literalRuns(text: string, spans: readonly SecretSpan[]): SecretSpan[] {
  const runs: SecretSpan[] = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    const last = runs.at(-1);
    if (last && overlaps(last, span)) runs[runs.length - 1] = { ...last, end: Math.max(last.end, span.end) };
    else if (span.end > span.start) runs.push(span);
  }
  return runs.flatMap(({ start, end, name }) =>
    [...text.slice(start, end).matchAll(/[^\0]+/g)]
      .filter(([run]) => run.length === end - start || /\w/.test(run))
      .map(({ 0: run, index }) => ({ start: start + index, end: start + index + run.length, name })),
  );
}

function occurrences(text: string, part: string): Span[] {
  const found: Span[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) {
    found.push({ start: at, end: at + part.length });
  }
  return found;
}

/** Whether a secret is odd enough that the same text elsewhere is that secret too. A password such as `postgres` is not. */
function isDistinctive(secret: string): boolean {
  return secret.length >= 16 || (secret.length >= 6 && !/^[a-z_./-]+$/.test(secret));
}

/**
 * A text that starts with a path, with `_` for each space in as much of that path as exists. Otherwise
 * `C:\Program Files\x` would be read as a command line, whose second word may be a secret.
 */
function withPathAsOneWord(text: string): string {
  const [, key = "", path = ""] = /^(-[\w-]+=)?((?:\/|[a-z]:[/\\]).* .*)$/i.exec(text) ?? [];
  if (!path) return text;
  let existing = path;
  while (existing !== dirname(existing) && !existsSync(existing)) existing = dirname(existing);
  return path.startsWith(existing) ? key + existing.replaceAll(" ", "_") + path.slice(existing.length) : text;
}

export class Scrubber {
  readonly #homes: readonly string[];
  readonly #home: string;
  /** The names that are taken: each with the secret that it stands for, if we chose it or dropped its default. */
  readonly #taken = new Map<string, string | undefined>();
  readonly #names = new Map<string, string>();
  /** Each distinctive secret, with the first variable that stands for it. */
  readonly #known = new Map<string, string>();
  readonly #variables = new Map<string, Variable>();

  /** `entries` are all that will be scrubbed, by server. They are gone through once here, to learn their secrets. */
  constructor(machine: Machine, entries: readonly (readonly [server: string, entry: JsonObject])[]) {
    const homes = [machine.home, machine.env.HOME ?? machine.home].flatMap((it) => [it, realPathIfPresent(it) ?? it]);
    const spellings = homes.flatMap((it) => [it, it.replaceAll("\\", "/"), encodeURI(it), encodeURIComponent(it)]);
    this.#homes = [...new Set(spellings)].filter((it) => it.length > 3).sort((a, b) => b.length - a.length);
    this.#home = machine.platform === "win32" ? "${USERPROFILE}" : "${HOME}";
    for (const [, name = ""] of JSON.stringify(entries).matchAll(/(?:\$\{|Env":")(\w+)/g))
      this.#taken.set(name, undefined);
    for (const [server, entry] of entries) this.entry(server, entry);
    this.#variables.clear();
  }

  get variables(): Variable[] {
    return [...this.#variables.values()];
  }

  /** Notes that the reader must set a variable. */
  need(name: string, place: string): void {
    const variable = this.#variables.get(name) ?? { name, usedIn: [] };
    if (!variable.usedIn.includes(place)) variable.usedIn.push(place);
    if (!GIVEN.test(name)) this.#variables.set(name, variable);
  }

  /** A path as our settings take it, with `~` for the home folder. */
  path(path: string): string {
    return spliced(
      path,
      this.#homeSpans(path).map((span) => ({ ...span, insert: "~" })),
    );
  }

  /** A pattern can name a resource by its address. With a wildcard for what is private, it still covers that. */
  pattern(pattern: string): string {
    const spans = [...this.#homeSpans(pattern).map((span) => ({ ...span, name: "" })), ...this.#knownSpans(pattern)];
    return spliced(
      pattern,
      literalRuns(pattern, spans).map((span) => ({ ...span, insert: "*" })),
    );
  }

  /** A text in which no variable is expanded, so that a secret in it is only blanked out. */
  prose(text: string): string {
    const secrets = literalRuns(text, [...inProse(text), ...this.#knownSpans(text)]);
    const homes = this.#homeSpans(text).filter((home) => !secrets.some((it) => overlaps(it, home)));
    return spliced(text, [
      ...secrets.map((it) => ({ ...it, insert: "…" })),
      ...homes.map((it) => ({ ...it, insert: "~" })),
    ]);
  }

  /** The name of a variable, unless somebody has written the secret itself in its place. */
  variableName(server: string, key: string, name: string): string {
    const isName = /^[A-Za-z_]\w*$/.test(name) && !isTokenLike(name);
    const chosen = isName ? name : this.#nameFor(server, "token", name);
    this.need(chosen, `${server}: ${key}`);
    return chosen;
  }

  entry(server: string, entry: JsonObject): JsonObject {
    const { expand, ...rest } = entry;
    const place = { server, path: [], hasVariables: expand !== false, ownVariables: Object.keys(objectOf(entry.env)) };
    const scrubbed = objectOf(this.#value(rest, place));
    const isSame = JSON.stringify(scrubbed).replaceAll(LITERAL_DOLLAR, () => "$") === JSON.stringify(rest);
    return isSame ? entry : scrubbed;
  }

  #value(value: unknown, place: Place): unknown {
    const { server, path, hasVariables } = place;
    const key = path.at(-1) ?? "";
    const isOwnKey = !["env", "headers"].includes(path[0] ?? "");
    const inner = (name: string): Place => ({ ...place, path: [...path, name] });
    if (isOwnKey && PLAIN_KEYS.includes(key) && !JSON.stringify(value).includes("${")) return value;
    if (isObject(value) && typeof value.keychain === "string" && path.length > 0) return value;
    if (isObject(value))
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, this.#value(item, inner(name))]));
    if (Array.isArray(value) && (key === "args" || key === "command")) {
      const spans = inArguments(value.map((arg) => withPathAsOneWord(masked(String(arg), hasVariables))));
      return value.map((arg, at) => this.#text(arg, spans[at] ?? [], place));
    }
    if (Array.isArray(value)) return value.map((item) => this.#value(item, place));
    if (typeof value !== "string" && (isOwnKey || typeof value !== "number")) return value;
    const text = withPathAsOneWord(masked(String(value), hasVariables));
    if (key === "prefix" && path.length > 1 && /^\w{1,12}[ =]$/.test(text)) return value;
    if (!isOwnKey) return this.#text(value, inSetting(key, text), place);
    if (key === "description") return this.prose(String(value));
    if (key === "bearerTokenEnv") return this.variableName(server, key, String(value));
    if (key === "command") return this.#text(value, /\s/.test(text) ? inCommandLine(text) : [], place);
    return this.#text(value, inSetting(key, text), place);
  }

  #homeSpans(text: string): Span[] {
    const all = this.#homes
      .flatMap((home) => occurrences(text, home))
      .filter(({ end }) => !/[\w-]/.test(text.charAt(end)));
    return all.filter((span, at) => !all.slice(0, at).some((other) => overlaps(other, span)));
  }

  #knownSpans(text: string): SecretSpan[] {
    return [...this.#known.keys()].flatMap((secret) => occurrences(text, secret).map((it) => ({ ...it, name: "" })));
  }

  /** The variable for a secret of one server. No name is ever given to two different secrets. */
  #nameFor(server: string, label: string, secret: string): string {
    const key = JSON.stringify([server, secret]);
    const known = this.#names.get(key) ?? (label === "" ? this.#known.get(secret) : undefined);
    if (known) return known;
    const [owner = "", role = ""] = [server, label || "token"].map((it) =>
      it
        .replace(/([a-z])([A-Z])/g, "$1_$2")
        .toUpperCase()
        .replace(/[^A-Z\d]+/g, "_")
        .replace(/^_|_$/g, ""),
    );
    const base = (role.startsWith(`${owner}_`) ? role : `${owner}_${role}`).replace(/^(?![A-Z])_?/, "MCP_");
    let name = base;
    for (let count = 2; this.#taken.has(name); count++) name = `${base}_${count}`;
    return this.#bind(name, key, secret);
  }

  #bind(name: string, key: string, secret: string): string {
    this.#taken.set(name, secret);
    this.#names.set(key, name);
    if (isDistinctive(secret) && !this.#known.has(secret)) this.#known.set(secret, name);
    return name;
  }

  /** The variable that replaces a reference whose default must not be shown. */
  #withoutDefault({ server }: Place, name: string, fallback: string): string {
    const key = JSON.stringify([server, fallback]);
    // Copilot CLI's entries have a literal value as both name and default.
    const isFree = (this.#taken.get(name) ?? fallback) === fallback && !name.includes(fallback.replace("$", ""));
    return isFree ? this.#bind(name, key, fallback) : this.#nameFor(server, "token", fallback);
  }

  #text(value: unknown, found: readonly SecretSpan[], place: Place): unknown {
    const { server, path, hasVariables } = place;
    const [text, where] = [String(value), `${server}: ${path.join(".")}`];
    const visible = masked(text, hasVariables);
    const use = (name: string): string => {
      this.need(name, where);
      return `\${${name}}`;
    };
    const secrets = literalRuns(visible, [...found, ...this.#knownSpans(visible)]);
    const references = [...text.matchAll(REFERENCE)].flatMap(
      ({ 0: written, 1: name = "", 2: fallback, index }): Splice[] => {
        const span = { start: index, end: index + written.length };
        if (!hasVariables) return [{ start: index, end: index + 1, insert: LITERAL_DOLLAR }];
        const isHidden =
          fallback &&
          fallback !== `$${name}` &&
          (found.some((it) => overlaps(it, span)) ||
            inSetting(name, fallback).length > 0 ||
            this.prose(fallback) !== fallback);
        if (isHidden) return [{ ...span, insert: use(this.#withoutDefault(place, name, fallback)) }];
        const isOwn = path[0] === "args" && place.ownVariables.includes(name);
        if (!isOwn && (!fallback || fallback === `$${name}`)) use(name);
        return [];
      },
    );
    const others = [
      ...this.#homeSpans(visible).map((span) => ({ ...span, insert: this.#home })),
      ...(hasVariables ? [] : references),
    ];
    const splices = [
      ...secrets.map((it) => ({ ...it, insert: use(this.#nameFor(server, it.name, text.slice(it.start, it.end))) })),
      ...others.filter((span) => !secrets.some((it) => overlaps(it, span))),
      ...(hasVariables ? references : []),
    ];
    return splices.length > 0 ? spliced(text, splices) : value;
  }
}
