// For a transcript format whose records are not lines, but whole files or values in a database.
import { readFileSync, statSync } from "node:fs";
import { type Row, type Shape, TranscriptScanner } from "../../wasm/transcript-scanner.ts";
import { MIB } from "../base/files/read.ts";
import type { TranscriptRange } from "./transcript-format.ts";

/** A JSON document's bytes, or the path of the file that holds it. */
export type DocumentSource = Buffer | string;

/** The same as for a line. */
const MAX_DOCUMENT_BYTES = 256 * MIB;
// WebAssembly memory never shrinks, so a scanner that has held a larger document is not reused.
const MAX_KEPT_BYTES = 16 * MIB;
const LINE_FEED = 0x0a;
const SPACE = 0x20;

const scanners = new Map<Shape, TranscriptScanner>();

/** What `readValue` makes of a document's fields. A broken document gives undefined, and is counted in `problems`. */
export function scanDocument<Value>(
  { problems }: TranscriptRange,
  shape: Shape,
  source: DocumentSource,
  readValue: (document: Row) => Value,
): Value | undefined {
  if ((typeof source === "string" ? statSync(source).size : source.length) > MAX_DOCUMENT_BYTES) {
    problems.unparsedLines++;
    problems.failure ??= `has a record over the limit of ${MAX_DOCUMENT_BYTES / MIB} MiB`;
    return undefined;
  }
  const json = typeof source === "string" ? readFileSync(source) : source;
  const scanner = scanners.get(shape) ?? new TranscriptScanner(shape);
  if (json.length > MAX_KEPT_BYTES) scanners.delete(shape);
  else scanners.set(shape, scanner);

  const line = scanner.reserve(json.length + 1);
  json.copy(line);
  // JSON has line feeds only between its tokens, so spaces in their place make one line of it.
  for (let at = json.indexOf(LINE_FEED); at >= 0; at = json.indexOf(LINE_FEED, at + 1)) line[at] = SPACE;
  line[json.length] = LINE_FEED;
  let value: Value | undefined;
  const brokenLines = scanner.scan(0, json.length + 1, (document) => {
    value = readValue(document);
  });
  problems.unparsedLines += brokenLines;
  return value;
}
