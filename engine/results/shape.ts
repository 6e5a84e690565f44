import { withoutBom } from "../base/files/read.ts";
import { parseIfJson } from "../base/formats/exact-json.ts";
import { isObject } from "../base/formats/json.ts";
import { clip, counted } from "../base/text.ts";
import { compactJson, indented, LINE_FEED, OPEN_OBJECT } from "./json-bytes.ts";
import { abridged, fieldsOf, fieldsOfRows } from "./outline.ts";
import { type Rows, rowAt, rowsOrValue } from "./rows.ts";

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
