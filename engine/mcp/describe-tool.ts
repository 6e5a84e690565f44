import { RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { notice, problemText } from "../base/notice.ts";
import { isGuarded } from "../capability/guards.ts";
import { descriptionText } from "../session/description-text.ts";
import { assertOpenToModels } from "../session/gate.ts";
import type { Router } from "../session/router.ts";
import { textResult } from "./call-result.ts";

export async function describe(router: Router, id: string): Promise<JsonObject> {
  if (id.startsWith("result:")) {
    throw new RouterError("usage", "A saved result has no description.", { fix: "Read it with call_capability." });
  }
  const description = await router.describe(id);
  const { capability, body, flag } = description;
  const { settings } = router.workspace.last;
  // To read instructions is to have them, so what guards their call guards this too.
  assertOpenToModels(capability);
  if (body !== undefined && (isGuarded("confirm", capability, settings) || isGuarded("ask", capability, settings))) {
    const withheld = notice("Its text is guarded. Only call_capability gives it.");
    return textResult(`${descriptionText({ capability })}\n${withheld}`);
  }
  return textResult((flag ? `${notice(problemText(flag))}\n` : "") + descriptionText(description));
}
