import { randomUUID } from "node:crypto";
import type { SignInUi } from "../auth/sign-in-ui.ts";
import { RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { objectOf, stringOf } from "../base/formats/json.ts";
import type { Elicitation } from "../downstream/connections.ts";

function form(message: string, properties: JsonObject = {}): JsonObject {
  return { message, requestedSchema: { type: "object", properties, required: Object.keys(properties) } };
}

/** A login through a harness's own dialogs, which the model does not see. */
export function elicitedSignIn({ capability, ask, complete }: Elicitation): SignInUi {
  return {
    async show({ text, url }, signal): Promise<void> {
      const elicitationId = randomUUID();
      if (capability.url) signal.addEventListener("abort", () => complete?.({ elicitationId }));
      const { action } = await ask(
        capability.url ? { mode: "url", message: text, url, elicitationId } : form(text),
        signal,
      );
      if (action !== "accept") throw new RouterError("login-failed", "The sign-in was declined.");
    },

    async askRedirect({ text }, signal): Promise<string | undefined> {
      const { action, content } = await ask(
        form(text, { redirect: { type: "string", title: "Address or code" } }),
        signal,
      );
      return action === "accept" ? stringOf(objectOf(content).redirect) : undefined;
    },
  };
}
