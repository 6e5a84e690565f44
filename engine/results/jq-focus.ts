// A filter often opens with the path of one part of the data. jq is then given that part alone, and a list as rows.
import { MIB } from "../base/files/read.ts";
import { firstStage, isOneTerm } from "./jq-plan.ts";
import { compactJson, itemLines, membersOf, OPEN_ARRAY, OPEN_OBJECT } from "./json-bytes.ts";
import { batchesOf, endOf, type Saved, save } from "./saved.ts";

/** Less than this fits in jq's memory whole, however small its values. */
const LARGE_BYTES = 4 * MIB;
const BLOCKS_PER_BATCH = 16;
/** A key, and then only more keys and constant indexes. */
const PATH = /^\.([a-z_]\w*)((?:\.[a-z_]\w*|\[-?\d*(?::-?\d*)?\])*)$/i;

/** Running `filter` on `data` gives the same output as running the original filter on the whole result. */
export interface Focus {
  readonly data: Saved;
  readonly filter: string;
}

/** If `filter` reads only one key of its input: that key, and the equivalent filter for the key's value. */
function firstStep(filter: string): { key: string; filter: string } | undefined {
  const [term, rest] = firstStage(filter);
  const piped = (first: string): string => (first === "." ? rest : `${first} | ${rest}`);
  if (term[0] === "[" && isOneTerm(term)) {
    const inner = firstStep(term.slice(1, -1));
    return inner && { key: inner.key, filter: piped(`[${inner.filter}\n]`) };
  }
  const [, key, path = ""] = PATH.exec(term) ?? [];
  return key === undefined ? undefined : { key, filter: piped(path[0] === "." ? path : `.${path}`) };
}

/** Of two members with one key, jq takes the last. */
function memberNamed(value: Buffer, name: string): Buffer | undefined {
  let found: Buffer | undefined;
  if (value[0] !== OPEN_OBJECT) return undefined;
  for (const member of membersOf(value)) if (JSON.parse(member.key) === name) found = member.value;
  return found;
}

/**
 * A model that knows the server's format writes `.data[]`, although we saved only the rows of `data`. This drops that
 * path from the filter, unless the rows have a field of the same name.
 */
function pastEnvelope(data: Saved, written: string): string {
  const [, ...keys] = data.rowsPath?.split(".") ?? [];
  let filter = written;
  for (const key of keys) {
    const step = firstStep(filter);
    if (step?.key !== key) return written;
    filter = step.filter;
  }
  if (keys[0] === undefined) return written;
  const [rows = ""] = batchesOf(data, 1);
  return memberNamed(Buffer.from(rows.slice(0, rows.indexOf("\n"))), keys[0]) ? written : filter;
}

function narrowed(data: Saved, written: string): Focus {
  let value = compactJson(Buffer.concat(Array.from(batchesOf(data, BLOCKS_PER_BATCH), (text) => Buffer.from(text))));
  if (!value) return { data, filter: written };
  let filter = written;
  for (let step = firstStep(filter); step; step = firstStep(filter)) {
    const member = memberNamed(value, step.key);
    if (!member) break;
    [value, filter] = [member, step.filter];
  }
  const isList = value[0] === OPEN_ARRAY && value.length > "[]".length;
  const part = isList
    ? ({ format: "jsonl", bytes: itemLines(value) } as const)
    : ({ format: "json", bytes: value } as const);
  return { data: save(part, "", { problem: "it is part of a saved result" }), filter };
}

export function focusOf(data: Saved, filter: string, largeBytes = LARGE_BYTES): Focus {
  if (data.format === "jsonl") return { data, filter: pastEnvelope(data, filter) };
  return endOf(data).byte < largeBytes ? { data, filter } : narrowed(data, filter);
}
