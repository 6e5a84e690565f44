import type { JsonObject } from "../base/formats/json.ts";
import type { Caller, Router } from "../session/router.ts";
import type { Host } from "./host.ts";
import type { ToolList } from "./tool-list.ts";

/** The router and the host that it serves. */
export interface Session {
  readonly router: Router;
  readonly host: Host;
  readonly tools: ToolList;
}

/** One request of the host's. */
export interface Turn {
  readonly signal: AbortSignal;
  readonly progressToken?: unknown;
}

export type ToolHandler = (input: JsonObject, turn: Turn) => Promise<JsonObject>;

/** What the host offers the gate and the servers. `notices` collects what the caller is to be told. */
export function callerOf(
  host: Host,
  { signal, progressToken }: Turn,
  notices: string[] = [],
  isConfirmed = false,
): Caller {
  return {
    signal,
    isByModel: true,
    confirmation: isConfirmed ? "repeat" : undefined,
    howToConfirm: "If the user wants it, repeat it through call_capability with the same arguments and confirm: true.",
    askPerson: host.canAskPerson ? (question) => host.askPerson(question, signal) : undefined,
    elicitation: host.elicitation,
    onProgress:
      progressToken === undefined
        ? undefined
        : (progress) => host.tell("notifications/progress", { ...progress, progressToken }),
    onNotice: (text) => notices.push(text),
    autoMode: host.autoMode,
  };
}
