import { parse, TomlError } from "smol-toml";
import { RouterError } from "../errors.ts";
import type { JsonObject } from "./json.ts";

/** Characters that are hard to see in an editor, and for which the parser says only "invalid". */
const UNSEEN: readonly (readonly [RegExp, string])[] = [
  [/\r(?!$)/, "a lone carriage return; save the file with LF or CRLF"],
  [/[^\S \t\r]/, "a no-break or other special space; use a plain one"],
  [/[“”‘’]/, "curly quotes; use straight ones"],
];

export function parseToml(path: string, text: string): JsonObject {
  try {
    return parse(text, { integersAsBigInt: "asNeeded" });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold secrets.
    const cause = error.message.split("\n")[0]?.replace("Invalid TOML document: ", "");
    const line = text.split("\n", error.line).at(-1) ?? "";
    const unseen = UNSEEN.find(([pattern]) => pattern.test(line))?.[1];
    const hint = unseen ? ` That line has ${unseen}.` : "";
    throw new RouterError("bad-file", `${path}:${error.line}:${error.column}: ${cause}.${hint}`);
  }
}
