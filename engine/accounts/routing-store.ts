import { editFile, OWNER_ONLY } from "../base/files/edit.ts";
import { parseRouting, type Routing } from "./routing.ts";

export const EMPTY_ROUTING = `${JSON.stringify({ version: 1, accounts: {}, access: [] }, undefined, 2)}\n`;

/** Changes the routing in one file, given what that file holds once it is locked. Returns whether it changed. */
export function changeRouting(file: string, change: (text: string, routing: Routing) => string): Promise<boolean> {
  return editFile(file, {
    change(text) {
      const start = text.trim() ? text : EMPTY_ROUTING;
      const next = change(start, parseRouting(file, start));
      return next === start ? text : next;
    },
    verify: (text) => parseRouting(file, text),
    mode: OWNER_ONLY,
    isBackedUp: true,
  });
}
