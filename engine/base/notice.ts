import type { Problem } from "./errors.ts";
import { oneLine } from "./text.ts";

const MARK = "[autorouter] ";

/** Marks a line as the router's own. Text from others cannot forge the mark, because it is put on one line and indented. */
export function notice(text: string): string {
  return MARK + text;
}

export function isNotice(text: string): boolean {
  return text.startsWith(MARK);
}

export function problemText({ message, fix }: Problem): string {
  return oneLine(fix ? `${message} ${fix}` : message);
}
