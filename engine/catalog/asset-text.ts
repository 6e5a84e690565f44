import { RouterError } from "../base/errors.ts";
import { MIB, readText } from "../base/files/read.ts";

const MAX_ASSET_BYTES = 4 * MIB;

export interface AssetText {
  readonly whole: string;
  /** The text between the `---` lines. It is empty if the file has no front matter. */
  readonly frontMatter: string;
  readonly body: string;
}

/**
 * Finds the end of the front matter. Without a closing `---`, it ends with its first paragraph: reading it as the body
 * would lose restrictions such as `disable-model-invocation`.
 */
function closingOf(text: string): RegExpExecArray | null {
  const fence = /(?<=^|\n)(---|\.\.\.)[ \t]*(?=\n|$)/.exec(text);
  return fence ?? (/^[a-z][\w-]*:\s/.test(text) ? /\n(?=[ \t]*\n|#)|$/.exec(text) : null);
}

/** Reads the file of a skill, command or agent, with its line endings changed to LF. */
export function readAssetText(path: string): AssetText {
  const whole = readText(path, MAX_ASSET_BYTES)?.replace(/\r\n?/g, "\n");
  if (whole === undefined) throw new RouterError("bad-file", `${path}: no longer exists.`);
  const opening = /^\s*---[ \t]*\n/.exec(whole)?.[0].length;
  const closing = opening === undefined ? null : closingOf(whole.slice(opening));
  if (opening === undefined || !closing) return { whole, frontMatter: "", body: whole };
  const end = opening + closing.index;
  return { whole, frontMatter: whole.slice(opening, end), body: whole.slice(end + closing[0].length).trimStart() };
}
