import { withoutBom } from "../base/files/read.ts";
import { parseIfJson } from "../base/formats/exact-json.ts";
import { isObject } from "../base/formats/json.ts";
import { clip, counted } from "../base/text.ts";
import {
  compactJson,
  findMember,
  indented,
  LINE_FEED,
  membersOf,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
} from "./json-bytes.ts";

export type Format = "jsonl" | "json" | "md" | "txt";

const MARKDOWN = /^(#{1,6} \S|```|\|[ :|-]{3,}\|$)/m;
const SNIFF_CHARS = 8192;
const MAX_WRAPPER_CHARS = 4000;
const CLOSING_TAG = /^<\/(untrusted-data[\w-]*)>/;

/** A text in the form in which it is saved, and what a card can say of it. */
export interface Shaped {
  readonly format: Format;
  readonly bytes: Buffer;
  /** Such as "812 rows". */
  readonly extent: string;
  readonly fields: readonly string[];
  sample(maxChars: number): string;
  /** The words of an `<untrusted-data>` wrapper, which `bytes` leave out. */
  readonly warning?: string;
  /** The object around the rows, which `bytes` leave out. */
  readonly envelope?: { readonly path: string; readonly rest: string };
  /** The text as a JSON string, if it holds half a character, which UTF-8 cannot. */
  readonly exactCopy?: string;
}

/** With `mayUnwrap`, the data is taken out of its wrapper and envelope. */
export function shape(text: string, mayUnwrap: boolean): Shaped {
  const { data, warning } = (mayUnwrap ? unwrapped(text) : undefined) ?? { data: text };
  return { ...(asJson(withoutBom(data), mayUnwrap) ?? asText(data)), warning };
}

function asJson(text: string, mayUnwrap: boolean): Shaped | undefined {
  if (!/^\s*[{[]/.test(text)) return undefined;
  const found = rowsOrValue(Buffer.from(text.isWellFormed() ? text : withEscapedHalves(text)), mayUnwrap);
  return found && (Buffer.isBuffer(found) ? asValue(found) : asRows(found));
}

function asRows(rows: Rows): Shaped {
  return {
    format: "jsonl",
    bytes: rows.bytes,
    extent: counted(rows.ends.length, "row"),
    fields: fieldsOfRows(rows),
    sample: (maxChars) => abridged(rowAt(rows, 0), maxChars),
    envelope: rows.envelope,
  };
}

function asValue(json: Buffer): Shaped {
  const bytes = indented(json);
  return {
    format: "json",
    bytes,
    extent: `${counted(lineCount(bytes), "line")} of JSON`,
    fields: json[0] === OPEN_OBJECT ? fieldsOf([json]) : [],
    sample: (maxChars) => abridged(json, maxChars),
  };
}

/** Half a character becomes its JSON escape, unless a backslash before it would then make broken JSON valid. */
function withEscapedHalves(text: string): string {
  return text.replace(/\\.|\p{Surrogate}/gsu, (match) =>
    match.length > 1 ? match : JSON.stringify(match).slice(1, -1),
  );
}

function asText(text: string): Shaped {
  const bytes = Buffer.from(text);
  const start = text.slice(0, SNIFF_CHARS);
  return {
    format: MARKDOWN.test(start) ? "md" : "txt",
    bytes,
    extent: counted(lineCount(bytes), "line"),
    fields: [],
    sample: (maxChars) => JSON.stringify(clip(start, maxChars)),
    exactCopy: text.isWellFormed() ? undefined : JSON.stringify(text),
  };
}

function lineCount(bytes: Buffer): number {
  let lines = bytes.at(-1) === LINE_FEED ? 0 : 1;
  for (let at = 0; at < bytes.length; at++) if (bytes[at] === LINE_FEED) lines++;
  return lines;
}

/** Splits `warning <untrusted-data-ID> data </untrusted-data-ID> warning`. The warning itself may name the tag. */
function unwrapped(outer: string): { data: string; warning: string } | undefined {
  if (!outer.includes("</untrusted-data")) return undefined;
  const text = soleString(outer) ?? outer;
  const end = text.lastIndexOf("</untrusted-data");
  const [closer, name] = CLOSING_TAG.exec(text.slice(end, end + 200)) ?? [];
  if (!closer) return undefined;
  const opener = `<${name}>`;
  const onOwnLine = text.search(new RegExp(`${opener}\\r?\\n`));
  const start = onOwnLine >= 0 ? onOwnLine : text.lastIndexOf(opener, end);
  if (start < 0 || start > end) return undefined;
  const data = text.slice(start + opener.length, end).replace(/^\r?\n/, "");
  const words = `${text.slice(0, start).trim()} ${text.slice(end + closer.length).trim()}`;
  // Tags in the middle of a long text, or inside a JSON document, are part of the data.
  if (!data.trim() || words.length > Math.min(data.length, MAX_WRAPPER_CHARS)) return undefined;
  if (text === outer && /^\s*[{[]/.test(outer) && compactJson(Buffer.from(outer))) return undefined;
  return {
    data: data.slice(0, data.endsWith("\r\n") ? -2 : data.endsWith("\n") ? -1 : undefined),
    warning: words.replaceAll(opener, "<untrusted-data>").trim() || "The server marks this data as untrusted.",
  };
}

/** The string in `"…"` or `{"result":"…"}`, which is how a server that answers only in JSON sends text. */
function soleString(text: string): string | undefined {
  const value = /^\s*(\{\s*"result"\s*:\s*)?"/.test(text) ? parseIfJson(text) : undefined;
  const [only, ...others] = isObject(value) ? Object.values(value) : [value];
  return typeof only === "string" && others.length === 0 ? only : undefined;
}

/** An object is only an envelope if its rows are this much of it. */
const ENVELOPE_SHARE = 0.8;
const MAX_ENVELOPE_DEPTH = 4;
const MIN_ROW_BYTES = "{},".length;

interface Rows {
  /** One object a line. */
  readonly bytes: Buffer;
  /** Where each row's line feed is. */
  readonly ends: Uint32Array;
  /** If the rows came inside an object: their jq path, and that object with their array emptied. */
  readonly envelope?: { readonly path: string; readonly rest: string };
}

/**
 * The rows of `text` if it is a list of objects: bare, one a line or in an envelope. Else its one value, compacted.
 * Undefined if it is neither. It may overwrite `text`.
 */
function rowsOrValue(text: Buffer, mayUnwrap: boolean): Rows | Buffer | undefined {
  const ends = new Uint32Array(Math.ceil(text.length / MIN_ROW_BYTES));
  let count = 0;
  const json = compactJson(text, (end) => {
    ends[count++] = end;
  });
  if (!json) return undefined;
  if (json.includes(LINE_FEED)) return linesOf(Buffer.concat([json, Buffer.of(LINE_FEED)]), ends);

  const { value, path } = mayUnwrap ? bulkOf(json) : { value: json, path: "" };
  const start = value.byteOffset - json.byteOffset;
  const rows = value[0] === OPEN_ARRAY && itemsOf(value.subarray(1), start + 1, ends.subarray(0, count));
  if (!rows || value === json) return rows || json;
  const rest = `${json.toString("utf8", 0, start)}[]${json.toString("utf8", start + value.length)}`;
  return { ...rows, envelope: { path, rest } };
}

/** The innermost member that makes up most of `json`, and its jq path. */
function bulkOf(json: Buffer): { value: Buffer; path: string } {
  let [value, path] = [json, ""];
  for (let depth = 0; depth < MAX_ENVELOPE_DEPTH && value[0] === OPEN_OBJECT; depth++) {
    const member = findMember(value, (found) => found.value.length >= json.length * ENVELOPE_SHARE);
    if (!member) break;
    value = member.value;
    path += /^"[a-z_]\w*"$/i.test(member.key) ? `.${member.key.slice(1, -1)}` : `.${member.key}`;
  }
  return { value, path };
}

/** Turns an array's items into rows, in place. `bytes` follow its `[`. `start` and `objectEnds` are offsets in the whole text. */
function itemsOf(bytes: Buffer, start: number, objectEnds: Uint32Array): Rows | undefined {
  const ends = objectEnds.subarray(objectEnds.findIndex((end) => end > start));
  let count = 0;
  for (let at = 0; at < bytes.length; at++) {
    if (bytes[at] !== OPEN_OBJECT) return undefined;
    at = (ends[count] as number) - start;
    ends[count++] = at;
  }
  for (let row = 0; row < count; row++) bytes[ends[row] as number] = LINE_FEED;
  return { bytes, ends: ends.subarray(0, count) };
}

/** `ends` is scratch space, which is overwritten with the rows' ends. */
function linesOf(bytes: Buffer, ends: Uint32Array): Rows | undefined {
  let count = 0;
  for (let at = 0; at < bytes.length; at++) {
    if (bytes[at] !== OPEN_OBJECT) return undefined;
    at = bytes.indexOf(LINE_FEED, at);
    ends[count++] = at;
  }
  return { bytes, ends: ends.subarray(0, count) };
}

function rowAt({ bytes, ends }: Rows, index: number): Buffer {
  return bytes.subarray((ends[index - 1] ?? -1) + 1, ends[index]);
}

const MAX_ROWS_READ = 5000;
const MAX_FIELDS = 200;
const MAX_KEY_CHARS = 48;
const MIN_VALUE_CHARS = 40;
const TYPES: Readonly<Record<string, string>> = {
  '"': "string",
  "{": "object",
  "[": "array",
  t: "boolean",
  f: "boolean",
  n: "null",
};
/** Steps by the golden ratio cover a list evenly, and unlike a fixed stride they miss no pattern that repeats. */
const GOLDEN_STEP = (Math.sqrt(5) - 1) / 2;

/** Such as `id: number` and `note?: string|null`. Of a long list, rows from all over it are read. */
function fieldsOfRows(rows: Rows): string[] {
  const { length } = rows.ends;
  const indexOf = (at: number): number =>
    length <= MAX_ROWS_READ ? at : Math.floor(((at * GOLDEN_STEP) % 1) * length);
  return fieldsOf(Array.from({ length: Math.min(length, MAX_ROWS_READ) }, (_, at) => rowAt(rows, indexOf(at))));
}

function fieldsOf(objects: readonly Buffer[]): string[] {
  const fields = new Map<string, { count: number; types: Set<string> }>();
  for (const object of objects) {
    for (const { key, value } of membersOf(object)) {
      if (!fields.has(key) && fields.size === MAX_FIELDS) break;
      const field = fields.get(key) ?? { count: 0, types: new Set() };
      field.count++;
      field.types.add(TYPES[String.fromCharCode(value[0] ?? 0)] ?? "number");
      fields.set(key, field);
    }
  }
  return [...fields].map(([key, { count, types }]) => {
    const name = clip(/^"[\w$@-]+"$/.test(key) ? key.slice(1, -1) : key, MAX_KEY_CHARS);
    return `${name}${count < objects.length ? "?" : ""}: ${[...types].join("|")}`;
  });
}

/** Compact `json` in about `maxChars`. An object keeps as many members as fit, and a number is whole or absent. */
export function abridged(json: Buffer, maxChars: number): string {
  if (json.length <= maxChars) return json.toString();
  if (json[0] !== OPEN_OBJECT) return opening(json, maxChars);
  const shown: string[] = [];
  let left = maxChars;
  for (const { key, value } of membersOf(json)) {
    const member = `${key}:${opening(value, Math.max(MIN_VALUE_CHARS, maxChars >> 2))}`;
    left -= member.length + 1;
    if (left < 0) return `{${[...shown, "…"].join(",")}}`;
    shown.push(member);
  }
  return `{${shown.join(",")}}`;
}

function opening(value: Buffer, maxBytes: number): string {
  if (value.length <= maxBytes) return value.toString();
  const start = value.toString("utf8", 0, maxBytes).replace(/[\d.eE+-]+$|\ufffd$/, "");
  return value[0] === QUOTE ? `${start.replace(/\\+u?$/, "")}…"` : `${start}…`;
}
