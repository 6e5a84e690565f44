// To a filter, rows are one array. But jq takes ten times their size to hold them, so the commonest openings of a filter
// are rewritten to read the rows as a stream, and to keep only those that the rest of it can see.

/** `source | filter` gives what the filter as written would give for the array of all rows. In `source`, `rows` yields them. */
export interface JqPlan {
  readonly source: string;
  readonly filter: string;
}

export const EACH_ROW = "rows";
export const ALL_ROWS = "[rows]";

const ROWS_PER_CHUNK = 4096;
const PATH = String.raw`(?:\.[a-z_]\w*)*`;
const ROWS = new RegExp(String.raw`^\.\[\](${PATH})$`, "i");
/** `first`, `.[3]` or `.[2:4]`, which need no row past that number. */
const HEAD = new RegExp(String.raw`^(?:first|\.\[(?:\d*:)?(\d{1,9})\])${PATH}$`, "i");
/** `last`, `.[-3]` or `.[-3:]`. */
const TAIL = new RegExp(String.raw`^(?:last|\.\[-([1-9]\d{0,8}):?\])${PATH}$`, "i");
const STOPS_EARLY = /^(first\(|limit\(\s*\d+\s*;)(.*)\)$/s;
/** A `reduce` of the rows that starts from a constant. */
const REDUCTION = /^reduce\s+\.\[\](\s+as\s+\$\w+\s*)(\(\s*(?:\{\}|\[\]|\d+|null)\s*;.*)$/s;
/** Such as `map({plan: .[0].plan, count: length})`, which sees of each group only its first row and its length. */
const COUNTS_GROUPS = new RegExp(
  String.raw`^map\((?:[\s{}\](),:]|(?<![\w\])]\s*)\[|(?:\w+|"\w*")(?=:)|\.\[0\]${PATH}(?!\w)|length\b(?!:))+$`,
  "i",
);

export function planFor(written: string, rowsPerChunk = ROWS_PER_CHUNK): JqPlan {
  const [term, rest] = firstStage(written);
  const each = forEachRow(written);
  if (each) return { source: EACH_ROW, filter: each };
  const head = HEAD.exec(term);
  if (head) return { source: `[limit(${Number(head[1] ?? 0) + 1}; rows)]`, filter: written };
  const [, limit, body = ""] = (isOneTerm(term) && STOPS_EARLY.exec(term)) || [];
  const limited = forEachRow(body);
  if (limited) return { source: `${limit} rows | ${limited})`, filter: rest };
  const chunk = `[limit(${rowsPerChunk}; rows)]`;
  return planAfter("", written, `${chunk} | while(length > 0; ${chunk})`);
}

/** What a filter that opens with `.[] |` does to each row. */
function forEachRow(filter: string): string | undefined {
  const [term, rest] = firstStage(filter);
  const path = ROWS.exec(term)?.[1];
  return path === undefined ? undefined : `${path || "."} | ${rest}`;
}

/** The plan for `filter`, which gets the array of what the stages in `mapping` make of the rows. */
function planAfter(mapping: string, filter: string, chunks: string): JqPlan {
  const [term, rest] = firstStage(filter);
  const each = argumentOf("map", term) ?? (term[0] === "[" && isOneTerm(term) && forEachRow(term.slice(1, -1)));
  if (each) return planAfter(`${mapping} | (${each})`, rest, chunks);
  if (term === "length") return { source: `reduce (rows${mapping}) as $row (0; . + 1)`, filter: rest };
  const [, binding, steps = ""] = REDUCTION.exec(term) ?? [];
  if (isOneTerm(steps)) return { source: `reduce (rows${mapping})${binding}${steps}`, filter: rest };

  const mapped = `${chunks} | [.[]${mapping}] | select(length > 0)`;
  const prefilter = prefilterFor(term, rest);
  if (prefilter) return { source: `[${mapped} | ${prefilter} | .[]]`, filter };
  const key = argumentOf("group_by", term);
  const [use] = firstStage(rest);
  if (key && COUNTS_GROUPS.test(use) && isOneTerm(use)) {
    // Each group is rebuilt as repeats of its first row, which jq stores only once.
    const groups = `group_by(.[0] | (${key})) | map(.[0][0] as $first | [range(map(.[1]) | add) | $first])`;
    return { source: `[${mapped} | ${term} | .[] | [.[0], length]] | ${groups}`, filter: rest };
  }
  return { source: `[rows${mapping}]`, filter };
}

/** A filter that drops from a chunk the rows that cannot affect the output of `term | rest`. Equal rows keep their order. */
function prefilterFor(term: string, rest: string): string | undefined {
  const isCall = (name: string): boolean => term === name || argumentOf(`${name}_by`, term) !== undefined;
  if (isCall("unique")) return term;
  if (isCall("min") || isCall("max")) return `[${term}]`;
  if (!isCall("sort")) return endNeeded(term, false);
  const [next, beyond] = firstStage(rest);
  const end = next === "reverse" ? endNeeded(firstStage(beyond)[0], true) : endNeeded(next, false);
  return end && `${term} | ${end}`;
}

/** A slice from the start or the end of an array that contains every item that `term` reads. */
function endNeeded(term: string, isReversed: boolean): string | undefined {
  const [head, tail] = [HEAD.exec(term), TAIL.exec(term)];
  if (!head && !tail) return undefined;
  const count = Number((head ?? tail)?.[1] ?? 0) + 1;
  return Boolean(head) === isReversed ? `.[-${count}:]` : `.[:${count}]`;
}

function argumentOf(name: string, term: string): string | undefined {
  return term.startsWith(`${name}(`) && isOneTerm(term) ? term.slice(name.length + 1, -1) : undefined;
}

// The rest of this file parses just enough of jq's syntax to tell how a filter starts.

/** What stands before and after the first pipe, which binds loosest. The term is empty if that cannot be told. */
export function firstStage(filter: string): [term: string, rest: string] {
  for (const { token, index, depth } of tokensOf(filter)) {
    if (depth === 0 && (token === "|" || token === ""))
      return [filter.slice(0, index).trim(), filter.slice(index + 1).trim() || "."];
  }
  return ["", filter];
}

/** Whether `term` ends where its first bracket closes. */
export function isOneTerm(term: string): boolean {
  for (const { token, index, depth } of tokensOf(term)) {
    if (depth === 0 && (token === ")" || token === "]")) return index === term.length - 1;
  }
  return false;
}

/** Brackets, pipes and an empty token for the end. It stops at a comment or an interpolation, which could hide one. */
function* tokensOf(filter: string): Generator<{ token: string; index: number; depth: number }> {
  let depth = 0;
  for (const { 0: token, index } of filter.matchAll(/"(?:[^"\\]|\\.)*"|[()[\]{}#]|\|=?|$/gs)) {
    if (token === "#" || token.includes("\\(")) return;
    if (/^[([{]/.test(token)) depth++;
    else if (/^[)\]}]/.test(token)) depth--;
    yield { token, index, depth };
  }
}
