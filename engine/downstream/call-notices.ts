// What a call's result says of the server's process, besides the answer.

import { dropOldest } from "../base/bounded.ts";
import { commandFor } from "../base/text.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import type { Entry, Lessee } from "./pool-entry.ts";

const MAX_ENDINGS = 1000;

export function noteEnding(lessee: Lessee, name: string, { connection, early }: Entry, cause: string): void {
  // A session that has never called the server had no state in it.
  if (early.has(lessee)) return;
  const sharedPid = connection.placement?.isShared ? connection.placement.pid : undefined;
  dropOldest(lessee.endings.set(name, { cause, sharedPid }), MAX_ENDINGS);
}

/** Given once, if the server has lost the state that the session's earlier calls left in it. */
export function takeRestartNotice(
  { endings }: Lessee,
  { name }: LaunchableServer,
  { connection }: Entry,
): string | undefined {
  const ending = endings.get(name);
  endings.delete(name);
  if (!ending || (ending.sharedPid !== undefined && ending.sharedPid === connection.placement?.pid)) return undefined;
  return `${name} was restarted after ${ending.cause}. Any state that earlier calls left in it is gone.`;
}

export function declinedNotice({ name }: LaunchableServer): string {
  const cause = `${name} is shared, and asked a question that could have been for another session's call, so it was declined.`;
  return `${cause} If this call needed it, call again, or run: ${commandFor("share", [name, "off"])}`;
}
