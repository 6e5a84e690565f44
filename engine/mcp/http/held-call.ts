import type { ServerContext } from "@modelcontextprotocol/server";
import { unlessAborted } from "../../base/abort.ts";
import { deferred } from "../../base/deferred.ts";
import { messageOf, RouterError } from "../../base/errors.ts";
import { isObject, type JsonObject } from "../../base/formats/json.ts";
import type { Channel, RequestContext } from "../host.ts";

interface Question {
  readonly request: { readonly method: string; readonly params: JsonObject };
  readonly resolve: (answer: JsonObject) => void;
}

/**
 * One call in the 2026-07-28 revision, where a question ends the HTTP request and the client repeats that with the answer.
 * The call itself goes on meanwhile, so that nothing runs twice.
 */
export class HeldCall implements Channel {
  readonly #cancel = new AbortController();
  readonly #questions = new Map<string, Question>();
  #asked = 0;
  /** Resolves when there is a question or an outcome. */
  #news = deferred();
  #outcome: Promise<JsonObject> | undefined;
  #isOver = false;
  /** The HTTP request that is being answered, if any. */
  #round: ServerContext["mcpReq"] | undefined;
  readonly #start: (request: RequestContext) => Promise<JsonObject>;

  constructor(start: (request: RequestContext) => Promise<JsonObject>) {
    this.#start = start;
  }

  /** Takes a request's answers. Gives the call's result, or else the questions that are now open. */
  async proceed(round: ServerContext["mcpReq"]): Promise<{ result: JsonObject } | { inputRequests: JsonObject }> {
    this.#round = round;
    round.signal.addEventListener("abort", this.cancel);
    if (round.signal.aborted) this.cancel();
    try {
      for (const [key, answer] of Object.entries(round.inputResponses ?? {})) {
        if (!isObject(answer)) continue;
        this.#questions.get(key)?.resolve(answer);
        this.#questions.delete(key);
      }
      this.#outcome ??= this.#run();
      while (!this.#isOver && this.#questions.size === 0) {
        this.#news = deferred();
        await this.#news.promise;
      }
      if (this.#isOver) return { result: await this.#outcome };
      return { inputRequests: Object.fromEntries([...this.#questions].map(([key, { request }]) => [key, request])) };
    } finally {
      round.signal.removeEventListener("abort", this.cancel);
      this.#round = undefined;
    }
  }

  async ask(method: string, params: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    if (this.#isOver) throw new RouterError("refused", "This client can be asked only during a call.");
    const key = `question-${++this.#asked}`;
    const answer = new Promise<JsonObject>((resolve) =>
      this.#questions.set(key, { request: { method, params }, resolve }),
    );
    this.#news.resolve();
    return unlessAborted(unlessAborted(answer, signal), this.#cancel.signal).finally(() => this.#questions.delete(key));
  }

  /** Only progress and log messages belong to a request in this revision. */
  tell(method: string, params: JsonObject): void {
    const round = this.#round;
    const progressToken = round?._meta?.progressToken;
    if (method === "notifications/progress" && progressToken !== undefined)
      round?.notify({ method, params: { ...params, progressToken } }).catch(messageOf);
    if (method === "notifications/message")
      round?.log(params.level as "info", params.data, params.logger as string).catch(messageOf);
  }

  readonly cancel = (): void => this.#cancel.abort();

  #run(): Promise<JsonObject> {
    const outcome = this.#start({ signal: this.#cancel.signal, channel: this });
    const end = (): void => {
      this.#isOver = true;
      this.#news.resolve();
    };
    outcome.then(end, end);
    return outcome;
  }
}
