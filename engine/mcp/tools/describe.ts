import { RouterError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/formats/json.ts";
import { notice, problemText } from "../../base/notice.ts";
import { isGuarded } from "../../capability/guards.ts";
import { descriptionText } from "../../session/description.ts";
import { assertOpenToModels } from "../../session/gate.ts";
import type { Session } from "../../session/session.ts";
import { requiredText } from "./input.ts";
import { textResult } from "./result.ts";
import { type RouterTool, TEXT } from "./tool.ts";

async function describe(session: Session, id: string): Promise<JsonObject> {
  if (id.startsWith("result:")) {
    throw new RouterError("usage", "A saved result has no description.", { fix: "Read it with call_capability." });
  }
  const description = await session.describe(id);
  const { capability, body, flag } = description;
  const { settings } = session.workspace;
  // Describing a skill gives its whole text, as calling it does, so the same guards apply.
  assertOpenToModels(capability);
  if (body !== undefined && (isGuarded("confirm", capability, settings) || isGuarded("ask", capability, settings))) {
    const withheld = notice("Its text is guarded. Only call_capability gives it.");
    return textResult(`${descriptionText({ capability })}\n${withheld}`);
  }
  return textResult((flag ? `${notice(problemText(flag))}\n` : "") + descriptionText(description));
}

export const describeTool: RouterTool = {
  name: "describe_capability",
  description: () => "Get a full schema, or a skill's whole text.",
  properties: { id: TEXT },
  required: "id",
  annotations: { readOnlyHint: true },
  run: async ({ session }, input) => describe(session, requiredText(input, "id")),
};
