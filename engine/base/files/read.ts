import { readFileSync, type Stats, statSync } from "node:fs";
import { hasCode, isMissing, messageOf, RouterError } from "../errors.ts";
import { onceFree, WAIT_MS } from "./in-use.ts";

export const MIB = 1024 * 1024;
export const MAX_CONFIG_BYTES = 128 * MIB;
const MAX_TOML_BYTES = 16 * MIB;

/** The size limit of one file: `maxBytes`, lowered for TOML, which is much slower to parse than JSON. */
export function sizeLimit(path: string, maxBytes: number): number {
  return path.endsWith(".toml") ? Math.min(maxBytes, MAX_TOML_BYTES) : maxBytes;
}

/** Follows links. A missing path, a dangling link and a loop of links all give undefined. */
export function statIfPresent(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (isMissing(error) || hasCode(error, "ELOOP")) return undefined;
    throw new RouterError("bad-file", `${path}: cannot be read (${messageOf(error)}).`, { cause: error });
  }
}

/** A person's UTF-8 file, with its byte order mark if it has one. A missing file gives undefined. */
export function readVerbatim(path: string, maxBytes: number): string | undefined {
  const stats = statIfPresent(path);
  if (!stats) return undefined;
  if (stats.isDirectory()) throw new RouterError("bad-file", `${path}: is a folder, not a file.`);
  // A repository can carry a link to a device or a pipe, whose read would never end.
  if (!stats.isFile()) throw new RouterError("bad-file", `${path}: is not a regular file.`);
  const limit = sizeLimit(path, maxBytes);
  if (stats.size > limit) throw new RouterError("too-large", `${path}: is over the limit of ${limit / MIB} MiB.`);
  try {
    const bytes = onceFree(() => readFileSync(path), WAIT_MS.long, ["EBUSY"]);
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch (error) {
    if (hasCode(error, "ERR_ENCODING_INVALID_ENCODED_DATA")) {
      throw new RouterError("bad-file", `${path}: is not UTF-8 text.`, { fix: "Save it as UTF-8." });
    }
    throw new RouterError("bad-file", `${path}: cannot be read (${messageOf(error)}).`, { cause: error });
  }
}

export function withoutBom(text: string): string {
  return text.startsWith("\ufeff") ? text.slice(1) : text;
}

/** The text of a person's UTF-8 file. A missing file gives undefined. */
export function readText(path: string, maxBytes: number): string | undefined {
  const text = readVerbatim(path, maxBytes);
  return text && withoutBom(text);
}
