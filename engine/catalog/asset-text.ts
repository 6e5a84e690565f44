import { RouterError } from "../base/errors.ts";
import { MIB, readText } from "../base/files/read.ts";

const MAX_ASSET_BYTES = 4 * MIB;

export interface AssetText {
  readonly whole: string;
  /** Between the `---` lines; empty if there are none. */
  readonly frontMatter: string;
  readonly body: string;
}

/** Front matter that lacks its closing `---` ends with its paragraph. If it were read as the body, its guards would be lost. */
function closingOf(text: string): RegExpExecArray | null {
  const fence = /(?<=^|\n)(---|\.\.\.)[ \t]*(?=\n|$)/.exec(text);
  return fence ?? (/^[a-z][\w-]*:\s/.test(text) ? /\n(?=[ \t]*\n|#)|$/.exec(text) : null);
}

/** The file of a skill, command or agent, with plain line feeds. */
export function readAssetText(path: string): AssetText {
  const whole = readText(path, MAX_ASSET_BYTES)?.replace(/\r\n?/g, "\n");
  if (whole === undefined) throw new RouterError("bad-file", `${path}: no longer exists.`);
  const opening = /^\s*---[ \t]*\n/.exec(whole)?.[0].length;
  const closing = opening === undefined ? null : closingOf(whole.slice(opening));
  if (opening === undefined || !closing) return { whole, frontMatter: "", body: whole };
  const end = opening + closing.index;
  return { whole, frontMatter: whole.slice(opening, end), body: whole.slice(end + closing[0].length).trimStart() };
}
