import { hasCode } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { sourceOf } from "../session/dispatch.ts";
import { callResult, errorResult } from "./call-result.ts";
import { callerOf, type Session, type ToolHandler, type Turn } from "./session.ts";
import { isSet, objectInput, requiredText } from "./tool-input.ts";

const SAVED_RESULT = "result:";

export interface Call {
  readonly id: string;
  readonly args: JsonObject;
  /** Only `call_capability` can say so. */
  readonly isConfirmed?: boolean;
  readonly notice?: string;
}

/** Every call that a model makes ends here, whether by `call_capability`, a real tool or `auto`. */
export async function callById({ router, host, tools }: Session, call: Call, turn: Turn): Promise<JsonObject> {
  const notices = call.notice ? [call.notice] : [];
  const caller = callerOf(host, turn, notices, call.isConfirmed);
  let source: string | undefined;
  try {
    const target = router.recentTarget(call.id) ?? (await router.target(call.id, caller));
    source = sourceOf(target.capability);
    const outcome = await tools.around(target.capability, () => router.call(target, call.args, caller));
    return callResult(source, outcome, notices, host.name);
  } catch (error) {
    if (hasCode(error, "unknown-id")) throw error;
    return callResult(source ?? call.id.slice(call.id.indexOf(":") + 1), errorResult(error), notices, host.name);
  }
}

export function callTool(session: Session): ToolHandler {
  return (input, turn) => {
    const id = requiredText(input, "id");
    const args = objectInput(input.arguments, "arguments");
    if (!id.startsWith(SAVED_RESULT))
      return callById(session, { id, args, isConfirmed: isSet(input, "confirm") }, turn);
    return session.router.results
      .read(id.slice(SAVED_RESULT.length), args, turn.signal)
      .then((page) => callResult(id, page, [], session.host.name));
  };
}
