import { RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { clip } from "../base/text.ts";
import { Confirmations } from "../session/confirmations.ts";
import { errorResult } from "./call-result.ts";
import { callById, callTool } from "./call-tool.ts";
import { findTool } from "./find-tool.ts";
import type { Session, ToolHandler, Turn } from "./session.ts";
import { callInput, isSet, objectInput, requiredText } from "./tool-input.ts";

function unknownTool(name: string): RouterError {
  return new RouterError("unknown-id", `There is no tool named ${clip(name, 200)}.`, {
    fix: "Use find_capabilities, then call_capability.",
  });
}

/** What answers `tools/call` in one session. */
export function toolCalls(session: Session): (name: string, input: unknown, turn: Turn) => Promise<JsonObject> {
  const { router, tools } = session;
  const additions = new Confirmations();

  const describe: ToolHandler = async (input) =>
    (await import("./describe-tool.ts")).describe(router, requiredText(input, "id"));

  const callAsGiven = callTool(session);
  const call: ToolHandler = (input, turn) => callAsGiven(callInput(input), turn);

  const activate: ToolHandler = async (input) =>
    (await import("./activate-tool.ts")).activate(session, input, isSet(input, "off"));

  const addServer: ToolHandler = async (input) => {
    if (!router.workspace.current().settings.allowAddServer) throw unknownTool("add_server");
    return (await import("./add-server-tool.ts")).addServer(router, additions, input);
  };

  const handlers = new Map<string, ToolHandler>([
    ["find_capabilities", findTool(session)],
    ["describe_capability", describe],
    ["call_capability", call],
    ["activate_capabilities", activate],
    ["deactivate_capabilities", (input, turn) => activate({ ...input, off: true }, turn)],
    ["add_server", addServer],
  ]);

  return async (name, input, turn) => {
    try {
      const args = objectInput(input, "arguments");
      const handler = handlers.get(name);
      if (handler) return await handler(args, turn);
      const id = await tools.idOf(name);
      if (id === undefined) throw unknownTool(name);
      return await callById(session, { id, args }, turn);
    } catch (error) {
      return errorResult(error);
    }
  };
}
