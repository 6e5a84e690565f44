import { visit } from "jsonc-parser";
import { RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { parseJsonc, placeOf } from "../base/formats/jsonc.ts";

/** The keys of a server's entry whose values reach the server as text. */
const TEXT_HOLDERS: readonly unknown[] = ["args", "env", "headers"];
const MAYBE_RESPELT_NUMBER = /(\d{16}|\.\d*0|\.0{6}\d+|\d[eE][+-]?\d+)[\s,\]}/]/;

/** JSON lets the last of two equal keys win, which would silently drop a list of guards. */
function refuseRepeatedKeys(path: string, text: string, written: JsonObject): void {
  // The walk below is slow. Skip it if the parsed data has as many keys as the text, since none was then repeated.
  const keysIn = (json: string): number | undefined => json.match(/"\s*[:/]/g)?.length;
  if (keysIn(text) === keysIn(JSON.stringify(written))) return;
  const open: Set<string>[] = [];
  visit(text, {
    onObjectBegin: () => void open.push(new Set()),
    onObjectEnd: () => void open.pop(),
    onObjectProperty(key, offset) {
      if (open.at(-1)?.has(key)) {
        throw new RouterError("bad-config", `${placeOf(path, text, offset)}: "${key}" is given twice.`);
      }
      open.at(-1)?.add(key);
    },
  });
}

/**
 * Turns a number into text if parsing changed its spelling. Otherwise an unquoted version 3.10 would reach the server
 * as 3.1, and a long id would be rounded.
 */
function keepSpellings(text: string, written: JsonObject): void {
  if (!MAYBE_RESPELT_NUMBER.test(text)) return;
  visit(text, {
    onLiteralValue(value, offset, length, _line, _column, pathOf) {
      const spelling = text.slice(offset, offset + length);
      if (typeof value !== "number" || String(value) === spelling) return;
      const path = pathOf();
      const key = path.pop() ?? "";
      if (!TEXT_HOLDERS.includes(path.at(-1))) return;
      path.reduce((node, step) => node[step] as JsonObject, written)[key] = spelling;
    },
  });
}

/**
 * Parses JSONC written for this program. It refuses repeated keys, and keeps the spelling of numbers sent to servers.
 */
export function parseOwnJson(path: string, text: string): JsonObject {
  const written = parseJsonc(path, text);
  try {
    refuseRepeatedKeys(path, text, written);
    keepSpellings(text, written);
  } catch (error) {
    throw error instanceof RangeError ? new RouterError("bad-file", `${path}: is nested too deeply.`) : error;
  }
  return written;
}
