import { LoginNeeded, signInCancelled } from "../auth/login-needed.ts";
import type { SignInUi } from "../auth/sign-in-ui.ts";
import { randomHex } from "../base/digest.ts";
import { RouterError } from "../base/errors.ts";
import { type JsonObject, objectOf, stringOf } from "../base/formats/json.ts";
import { problemText } from "../base/notice.ts";
import { redact } from "../base/redact.ts";
import type { RequestOptions } from "../downstream/connections.ts";
import type { Upstream } from "../downstream/protocol/upstream.ts";
import type { FailedCall } from "../runtime/recoveries.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";
import type { CallOutcome } from "./call.ts";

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

    async confirmIdentity(question, signal): Promise<boolean | undefined> {
      if (capability.url && !capability.form) return undefined;
      // Some harnesses accept a form without fields by themselves.
      const { action, content } = await ask(form(question, { use: { type: "boolean", title: "Use it" } }), signal);
      return action === "accept" && objectOf(content).use !== false;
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
      const failed = this.#failedCall(server, call, startedAtMs);
      throw await (await this.#runtime.signIns()).recoveries.afterRefusal(failed, error);
    }
  }

  /** Runs the call itself. An error result that reads like a lost sign-in is returned too, after a notice of what was done. */
  async call(
    workspace: Workspace,
    server: RoutedServer,
    call: RequestOptions,
    send: () => Promise<CallOutcome>,
  ): Promise<CallOutcome> {
    const startedAtMs = this.#runtime.machine.clock.monotonicMs();
    const outcome = await this.run(server, call, send);
    if (!outcome.isError || (server.spec.transport === "stdio" && !server.spec.account)) return outcome;
    const complaint = (await import("../runtime/lost-sign-in.ts")).complaintIn(workspace, server, outcome.content);
    if (!complaint) return outcome;
    const failed = this.#failedCall(server, call, startedAtMs);
    call.onNotice?.(problemText(await (await this.#runtime.signIns()).recoveries.afterComplaint(failed, complaint)));
    // An error about a token may quote it.
    const text = redact(complaint.text, server.secrets);
    return {
      ...outcome,
      content: outcome.content.map((block) => (block.type === "text" ? { ...block, text } : block)),
    };
  }

  #failedCall(server: RoutedServer, { signal, upstream }: RequestOptions, startedAtMs: number): FailedCall {
    // Nobody waits for a cancelled call, so it must not start a sign-in.
    signal?.throwIfAborted();
    const ui = this.#ui ?? (upstream?.capabilities.elicitation ? elicitedSignIn(upstream) : undefined);
    return { server, startedAtMs, ui, signal, signInSignal: this.signal };
  }

  /** Ends this session's logins that are under way or waiting. */
  cancel(): void {
    this.#pending.abort(signInCancelled());
    this.#pending = new AbortController();
  }
}
