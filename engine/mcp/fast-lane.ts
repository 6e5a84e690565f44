import { getEventListeners } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ErrorCode, type RequestId } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";

const BAD_ID = { code: ErrorCode.InvalidRequest, message: "An id must be a string, or a whole number below 2^53." };

/** `signal` is good only until the answer is given. */
type Answer = (params: JsonObject, signal: AbortSignal) => JsonObject | Promise<JsonObject>;

/**
 * Answers one method on a transport that the SDK is already connected to, and leaves the SDK all the rest. Its own
 * dispatch tries each message against three schemas, which costs more than the whole of a small call.
 */
export function openFastLane(transport: Transport, method: string, answer: Answer): void {
  const { onmessage: toSdk, onclose } = transport;
  const running = new Map<unknown, AbortController>();
  /** Node's signals are slow to make and slow to collect, so one that was never aborted serves the next request. */
  let spare: AbortController | undefined;
  /** The SDK starts its handlers a moment late. A request must not overtake the messages that came before it. */
  let sdkCaughtUp: Promise<void> | undefined;

  async function run(id: RequestId, params: JsonObject): Promise<void> {
    const controller = spare ?? new AbortController();
    spare = undefined;
    const { signal } = controller;
    running.set(id, controller);
    try {
      if (sdkCaughtUp) await sdkCaughtUp;
      const result = await answer(params, signal);
      if (!signal.aborted) void transport.send({ jsonrpc: "2.0", id, result });
    } catch (failure) {
      const error = { code: ErrorCode.InternalError, message: messageOf(failure) };
      if (!signal.aborted) void transport.send({ jsonrpc: "2.0", id, error });
    } finally {
      running.delete(id);
      if (!signal.aborted && getEventListeners(signal, "abort").length === 0) spare = controller;
    }
  }

  transport.onmessage = (message, extra) => {
    let passed = message;
    if ("method" in message) {
      const { params = {} } = message;
      if ("id" in message) {
        const { id } = message;
        if (message.method === method) return void run(id, params);
        // The SDK would drop a request with such an id, or with an odd `_meta`, and never answer it.
        if (typeof id !== "string" && !Number.isSafeInteger(id))
          return void transport.send({ jsonrpc: "2.0", id, error: BAD_ID });
      } else if (message.method === "notifications/cancelled") running.get(params.requestId)?.abort(params.reason);
      if ("_meta" in params) passed = { ...message, params: { ...params, _meta: undefined } };
    }
    const caughtUp: Promise<void> = nextTurn().then(() => {
      if (sdkCaughtUp === caughtUp) sdkCaughtUp = undefined;
    });
    sdkCaughtUp = caughtUp;
    toSdk?.(passed, extra);
  };
  transport.onclose = () => {
    for (const controller of running.values()) controller.abort();
    onclose?.();
  };
}
