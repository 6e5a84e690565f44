import { LoginNeeded } from "../auth/login-needed.ts";
import type { SignInUi } from "../auth/sign-in-ui.ts";
import { randomHex } from "../base/digest.ts";
import { RouterError } from "../base/errors.ts";
import { type JsonObject, objectOf, stringOf } from "../base/formats/json.ts";
import type { RequestOptions } from "../downstream/connections.ts";
import type { Upstream } from "../downstream/protocol/upstream.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { RoutedServer } from "../workspace/types.ts";

function form(message: string, properties: JsonObject = {}): JsonObject {
  return { message, requestedSchema: { type: "object", properties, required: Object.keys(properties) } };
}

/** A login through a harness's own dialogs, which the model does not see. */
function elicitedSignIn(host: Upstream): SignInUi {
  const capability = objectOf(host.capabilities.elicitation);
  const ask = (params: JsonObject, signal: AbortSignal): Promise<JsonObject> =>
    host.request("elicitation/create", params, signal);
  return {
    async show({ text, url }, signal): Promise<void> {
      const elicitationId = randomHex(16);
      if (capability.url)
        signal.addEventListener("abort", () => host.notify("notifications/elicitation/complete", { elicitationId }));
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

/** Turns a session's calls that fail for want of a login into sign-ins, through that session's own dialogs. */
export class LoginGuard {
  readonly #runtime: Runtime;
  readonly #ui: SignInUi | undefined;
  #pending = new AbortController();

  /** `ui` is a front end's own dialogs. Without it, those of the host that made the call are used. */
  constructor(runtime: Runtime, ui: SignInUi | undefined) {
    this.#runtime = runtime;
    this.#ui = ui;
  }

  /** Aborts when the session's sign-ins are cancelled. */
  get signal(): AbortSignal {
    return this.#pending.signal;
  }

  /** Runs one step of a call. If the server wants a login, the person is signed in where the entry allows, and the step fails. */
  async run<Value>(server: RoutedServer, call: RequestOptions, step: () => Promise<Value>): Promise<Value> {
    const startedAtMs = this.#runtime.machine.clock.monotonicMs();
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof LoginNeeded)) throw error;
      // Nobody waits for a cancelled call, so it must not start a sign-in.
      call.signal?.throwIfAborted();
      const ui = this.#ui ?? (call.upstream?.capabilities.elicitation ? elicitedSignIn(call.upstream) : undefined);
      const failed = { server, startedAtMs, ui, signal: call.signal, signInSignal: this.signal };
      throw await (await this.#runtime.signIns()).recover(failed, error);
    }
  }

  /** Ends this session's logins that are under way or waiting. */
  cancel(): void {
    this.#pending.abort(new RouterError("login-failed", "The sign-in was cancelled."));
    this.#pending = new AbortController();
  }
}
