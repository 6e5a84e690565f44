import { RouterError } from "../errors.ts";
import { isObject, type JsonObject, valueAt } from "./json.ts";
import { placeOf } from "./jsonc.ts";
import {
  backOver,
  cuts,
  Excerpt,
  insertion,
  itemSpans,
  joined,
  lineEndOf,
  type MemberEdit,
  type Path,
  past,
  type Span,
  spliced,
  withEndedLine,
} from "./splice.ts";
import { parseToml } from "./toml.ts";
import { outline, type Statement } from "./toml-outline.ts";

/** The end of the line that `offset` is on, before its line break. */
function restOfLine(text: string, offset: number): number {
  return past(text, offset, /[^\r\n]*/y);
}

function quoted(text: string): string {
  return JSON.stringify(text).replaceAll("\x7f", "\\u007f");
}

function dotted(path: Path): string {
  return path.map((key) => (/^[\w-]+$/.test(key) ? key : quoted(key))).join(".");
}

function pairsOf(table: JsonObject): string[] {
  return Object.entries(table).map(([key, value]) => `${dotted([key])} = ${inline(value)}`);
}

function inline(value: unknown): string {
  if (value instanceof Excerpt) return value.source;
  if (value instanceof Date) return value.toISOString();
  if (typeof value === "string") return quoted(value);
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (isObject(value)) return `{ ${pairsOf(value).join(", ")} }`;
  return String(value).replace("Infinity", "inf").replace("NaN", "nan");
}

function startsWith(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((key, at) => path[at] === key);
}

function isHeader({ valueStart }: Statement): boolean {
  return valueStart === undefined;
}

/** The statements whose first key is the first key of one of `paths`. Each comes before those nested in it. */
function statementsNear(file: string, text: string, paths: readonly Path[]): Statement[] {
  const flat = (statement: Statement): Statement[] => [statement, ...statement.body.flatMap(flat)];
  return outline(file, text, new Set(paths.map(([top]) => top))).flatMap(flat);
}

/** For each path, the outermost statements that define something at or under it. */
function definitions(statements: readonly Statement[], paths: readonly Path[]): Statement[][] {
  const found = new Map(paths.map((path) => [dotted(path), [] as Statement[]]));
  const lengths = new Set(paths.map(({ length }) => length));
  for (const statement of statements) {
    for (const length of lengths) {
      const list = length <= statement.path.length ? found.get(dotted(statement.path.slice(0, length))) : undefined;
      if (list && (list.at(-1)?.end ?? 0) <= statement.start) list.push(statement);
    }
  }
  return paths.map((path) => found.get(dotted(path)) ?? []);
}

/** The span of the value, if a single `key = value` pair defines all of `path`. */
function valueSpan([first]: readonly Statement[], path: Path): Span | undefined {
  if (first?.valueStart === undefined || first.path.length !== path.length) return undefined;
  return { start: first.valueStart, end: first.end };
}

/** The source text at each path: either an inline value, or a line break followed by whole `[tables]`. */
export function memberSources(file: string, text: string, paths: readonly Path[]): (string | undefined)[] {
  const eol = lineEndOf(text);
  return definitions(statementsNear(file, text, paths), paths).map((found, at) => {
    const path = paths[at] ?? [];
    const value = valueSpan(found, path);
    if (value || found.length === 0) return value && text.slice(value.start, value.end);
    const tables = found.filter(isHeader).map(({ start, end }) => text.slice(start, restOfLine(text, end)));
    const pairs = found
      .filter((it) => !isHeader(it))
      .map((it) => `${dotted(it.path.slice(path.length))} = ${text.slice(it.valueStart, it.end)}`);
    if (tables.length === 0) return `{ ${pairs.join(", ")} }`;
    const own = pairs.length > 0 ? [[`[${dotted(path)}]`, ...pairs].join(eol)] : [];
    return eol + [...own, ...tables].join(eol + eol);
  });
}

/** The cuts that remove `tables`, together with the blank line that separated them from the text before. */
function tableCuts(text: string, tables: readonly Statement[]): Span[] {
  const spans = tables.map(({ start, end }) => ({ start, end: restOfLine(text, end) }));
  return cuts(text, joined(text, spans, /\s*/y)).map(({ start, end }) => {
    const gap = /\n(\r?\n)$/.exec(text.slice(backOver(text, start, "\r\n"), start))?.[1] ?? "";
    const isBeforeGap = end === text.length || past(text, end, /\r?\n/y) > end;
    return { start: isBeforeGap ? start - gap.length : start, end };
  });
}

/** Removes what is at each path, however it is spelt. */
function withoutMembers(file: string, text: string, paths: readonly Path[]): string {
  if (paths.length === 0) return text;
  const statements = statementsNear(file, text, paths);
  const gone = new Set(definitions(statements, paths).flat());
  const pairs = new Set<Span>([...gone].filter((it) => !isHeader(it)));
  // A pair in an inline table takes a comma with it.
  const inInline = statements.flatMap((it) => (isHeader(it) ? [] : itemSpans(it.body, (pair) => gone.has(pair))));
  return spliced(text, [
    ...tableCuts(text, [...gone].filter(isHeader)),
    ...cuts(text, [...new Set([...pairs, ...inInline])]),
  ]);
}

function holdsTables(value: unknown): value is Excerpt {
  return value instanceof Excerpt && /^\r?\n/.test(value.source);
}

/** Adds members to the inline table that is the value of the pair `around`. */
function insertInline(file: string, text: string, around: Statement, edits: readonly MemberEdit[]): string {
  const { valueStart = 0, body } = around;
  if (text[valueStart] !== "{")
    throw new RouterError("bad-file", `${placeOf(file, text, valueStart)}: expected a table.`);
  const pairs = edits.map(([path, value]) => {
    const plain = holdsTables(value) ? valueAt(parseToml(file, value.source), path) : value;
    return `${dotted(path.slice(around.path.length))} = ${inline(plain)}`;
  });
  const last = body.at(-1);
  return spliced(text, [
    last ? insertion(last.end, `, ${pairs.join(", ")}`) : insertion(valueStart + 1, ` ${pairs.join(", ")} `),
  ]);
}

/** Adds members to the table at `parent`. A new table goes at the end of the file, and a new key after its last neighbour. */
function insert(file: string, text: string, parent: Path, edits: readonly MemberEdit[], eol: string): string {
  const statements = statementsNear(file, text, [parent]);
  const around = statements.findLast((it) => !isHeader(it) && startsWith(parent, it.path));
  if (around) return insertInline(file, text, around, edits);

  const tableOf = ([path, value]: MemberEdit): string | undefined => {
    if (value instanceof Excerpt) return holdsTables(value) ? value.source.trimStart() : undefined;
    return isObject(value) && !(value instanceof Date) ? [`[${dotted(path)}]`, ...pairsOf(value)].join(eol) : undefined;
  };
  const tables = edits.flatMap((edit) => tableOf(edit) ?? []);
  // The last header or pair after which a key of this table can stand.
  const anchor = statements.findLast(({ path, base }) => startsWith(path, parent) && startsWith(parent, base));
  const lines = edits
    .filter((edit) => tableOf(edit) === undefined)
    .map(([path, value]) => `${dotted(path.slice((anchor?.base ?? parent).length))} = ${inline(value)}`);
  let grown = text;
  if (lines.length > 0) {
    if (anchor) grown = spliced(text, [insertion(restOfLine(text, anchor.end), eol + lines.join(eol))]);
    else if (parent.length === 0) grown = lines.join(eol) + eol + text;
    else tables.unshift([`[${dotted(parent)}]`, ...lines].join(eol));
  }
  return tables.length > 0 ? `${withEndedLine(grown, eol)}${grown && eol}${tables.join(eol + eol)}${eol}` : grown;
}

/** Edits a text that is known to parse. A value that has a pair of its own is replaced where it stands. */
export function editMembers(file: string, text: string, edits: readonly MemberEdit[], eol: string): string {
  const paths = edits.map(([path]) => path);
  const found = definitions(statementsNear(file, text, paths), paths);
  const placed = edits.map(([path, value], at) => {
    const span = value === undefined || holdsTables(value) ? undefined : valueSpan(found[at] ?? [], path);
    return { path, value, span, isThere: !!found[at]?.length };
  });
  const others = placed.filter(({ span }) => !span);
  const byParent = new Map<string, [parent: Path, edits: MemberEdit[]]>();
  for (const { path, value } of others.filter((it) => it.value !== undefined)) {
    const parent = path.slice(0, -1);
    const group = byParent.get(dotted(parent)) ?? [parent, []];
    byParent.set(dotted(parent), group);
    group[1].push([path, value]);
  }
  const replaced = spliced(
    text,
    placed.flatMap(({ span, value }) => (span ? { ...span, insert: inline(value) } : [])),
  );
  const emptied = withoutMembers(
    file,
    replaced,
    others.filter(({ isThere }) => isThere).map(({ path }) => path),
  );
  return [...byParent.values()].reduce((next, [parent, its]) => insert(file, next, parent, its, eol), emptied);
}
