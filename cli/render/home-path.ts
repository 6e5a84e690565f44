import type { Machine } from "../../engine/base/machine.ts";

/** Writes the home folder as `~`, wherever it starts a path in the text. */
export function shortenHome(text: string, { home }: Machine): string {
  const escaped = home.replace(/[^\w]/g, "\\$&");
  return text.replace(new RegExp(`(?<=^|[\\s(])${escaped}(?=[/\\\\]|$)`, "g"), "~");
}
