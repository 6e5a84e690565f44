// The 2026-07-28 revision, in which each request says who is asking and there is no handshake.

import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { createMcpHandler, Server, type ServerContext } from "@modelcontextprotocol/server";
import { type Timer, timerMs } from "../../base/clock.ts";
import { canonicalDigest, randomHex } from "../../base/digest.ts";
import type { Problem } from "../../base/errors.ts";
import { withNumbersMarked } from "../../base/formats/exact-json.ts";
import { type JsonObject, listOf, objectOf } from "../../base/formats/json.ts";
import { PROTOCOL_PREFIX, withoutProtocolKeys } from "../../base/formats/meta.ts";
import { URL_REQUIRED } from "../../downstream/failures.ts";
import { LOG_LEVELS } from "../../downstream/protocol/constants.ts";
import { ProtocolError } from "../../downstream/protocol/protocol.ts";
import type { Session } from "../../session/session.ts";
import { Host, type RequestContext } from "../host.ts";
import { CAPABILITIES, type Front, openFront, SERVER_INFO } from "../server.ts";
import { instructions } from "../surface.ts";
import type { Endpoint } from "./clients.ts";
import { HeldCall } from "./held-call.ts";

const MAX_HELD_CALLS = 256;

/** It is connected to no transport. A request reaches it through its own channel, and a changed list through a subscription. */
class StatelessHost extends Host {
  override readonly hasSession = false;
  onListChanged: (method: string) => void = () => {};

  override tell(method: string): void {
    this.onListChanged(method);
  }
}

/** The session of a client that has none of its own. It is greeted with what the client's first request says. */
export class StatelessEndpoint implements Endpoint {
  readonly #session: Session;
  readonly #host = new StatelessHost();
  readonly #front: Front;
  readonly #handler: ReturnType<typeof createMcpHandler>;
  /** The calls that wait for answers, by the state that the client is to send back. Each state is good for one request. */
  readonly #held = new Map<string, { readonly call: HeldCall; readonly subject: string; readonly expiry: Timer }>();

  constructor(session: Session, greeting: JsonObject, log: (problem: Problem) => void) {
    this.#session = session;
    this.#front = openFront(session, this.#host, log);
    this.#front.greet(greeting);
    this.#handler = createMcpHandler(
      ({ requestInfo }) => this.#serverFor(requestInfo?.headers.get("mcp-method") ?? ""),
      {
        legacy: "reject",
        // Claude Code gives up on a request whose response has not begun within a minute.
        responseMode: "sse",
      },
    );
    this.#host.onListChanged = (method) => {
      if (method === "notifications/tools/list_changed") this.#handler.notify.toolsChanged();
      if (method === "notifications/prompts/list_changed") this.#handler.notify.promptsChanged();
    };
  }

  answer(request: Request, parsedBody: unknown): Promise<Response> {
    return this.#handler.fetch(request, { parsedBody });
  }

  async close(): Promise<void> {
    for (const state of this.#held.keys()) this.#take(state)?.cancel();
    this.#front.close();
    await this.#handler.close();
  }

  /** The SDK has checked that the header names the method of the body. */
  #serverFor(method: string): Server {
    // A client asks this as it starts, so its model has not had the servers' instructions.
    if (method === "server/discover") this.#session.forgetWhatWasTold();
    const server = new Server(SERVER_INFO, {
      capabilities: CAPABILITIES,
      instructions: instructions(this.#front.mode),
    });
    // A handler for one method would have the SDK parse each result again, and drop what it does not know.
    if (this.#front.has(method))
      server.fallbackRequestHandler = async ({ params }, { mcpReq }) =>
        withNumbersMarked(await this.#answer(method, objectOf(params), mcpReq)) as JsonObject;
    return server;
  }

  async #answer(method: string, { _meta, ...params }: JsonObject, round: ServerContext["mcpReq"]): Promise<JsonObject> {
    // Most calls ask no question, and their arguments need not be hashed.
    const subject = (): string => canonicalDigest([method, params]);
    const state = round.requestState();
    const level = objectOf(round.envelope)[`${PROTOCOL_PREFIX}logLevel`];
    this.#host.logLevel = LOG_LEVELS.find((it) => it === level) ?? this.#host.logLevel;
    const given = { ...params, progressToken: objectOf(_meta).progressToken, meta: withoutProtocolKeys(_meta) };
    const call =
      state === undefined
        ? new HeldCall((request) => this.#call(method, given, request))
        : this.#held.get(String(state))?.subject === subject() && this.#take(String(state));
    if (!call) throw new ProtocolError(ErrorCode.InvalidParams, "This requestState is not that of a call that waits.");
    const step = await call.proceed(round);
    if ("result" in step) return step.result;
    return { resultType: "input_required", ...step, requestState: this.#hold(call, subject()) };
  }

  /** This revision has no error by which a server turns a call away until pages are visited. So the pages become questions. */
  async #call(method: string, params: JsonObject, request: RequestContext): Promise<JsonObject> {
    for (;;) {
      try {
        return await this.#front.answer(method, params, request);
      } catch (error) {
        if (!(error instanceof ProtocolError) || error.code !== URL_REQUIRED) throw error;
        const pages = listOf(objectOf(error.data).elicitations).map(objectOf);
        const ask = (page: JsonObject): unknown => request.channel.ask("elicitation/create", page, request.signal);
        const answers = await Promise.all(pages.map(ask));
        if (pages.length === 0 || answers.some((answer) => objectOf(answer).action !== "accept"))
          throw new ProtocolError(ErrorCode.InternalError, error.message);
      }
    }
  }

  #hold(call: HeldCall, subject: string): string {
    const { clock, workspace } = this.#session;
    const state = randomHex(16);
    const giveUp = (): void => this.#take(state)?.cancel();
    const expiry = clock.after(timerMs(workspace.settings.httpSessionTimeoutSec), giveUp, { isBackground: true });
    this.#held.set(state, { call, subject, expiry });
    const [oldest = ""] = this.#held.keys();
    if (this.#held.size > MAX_HELD_CALLS) this.#take(oldest)?.cancel();
    return state;
  }

  #take(state: string): HeldCall | undefined {
    const held = this.#held.get(state);
    this.#held.delete(state);
    held?.expiry.cancel();
    return held?.call;
  }
}
