import { performance } from "node:perf_hooks";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { timerMs } from "../../base/clock.ts";
import { messageOf, RouterError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/formats/json.ts";
import type { UnparsedResult } from "../../base/formats/unparsed-result.ts";
import type { LaunchableServer } from "../../config/server-spec.ts";
import { connectionLost, failureOf } from "../failures.ts";
import type { ServerTransport } from "./server-transport.ts";

/** Clear of the ids that the SDK gives its own requests on the same transport, which count from zero. */
const FIRST_ID = 1_000_000;

export interface AskOptions {
  /** The longest silence. Progress starts it again, and it does not run while the person is being asked something. */
  readonly timeoutSec: number;
  readonly signal?: AbortSignal;
  /** Its presence also makes the request carry a progress token. */
  readonly onProgress?: (progress: JsonObject) => void;
  /** The input schema of the tool that is called. */
  readonly schemaText?: string;
}

interface OpenRequest {
  readonly method: string;
  readonly options: AskOptions;
  deadlineMs: number;
  readonly onAbort: () => void;
  readonly resolve: (result: JsonObject | UnparsedResult) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * The calls and lists that wait for a server's answer. They pass beside the SDK, whose timeout cannot pause for a
 * person, which loses progress that comes together with the result, and whose checks would double a small call's cost.
 */
export class OpenRequests {
  readonly #server: LaunchableServer;
  readonly #transport: ServerTransport;
  /** By id, which is also the progress token. */
  readonly #open = new Map<number, OpenRequest>();
  #nextId = FIRST_ID;
  #pauses = 0;
  /** One timer serves all, because setting and clearing one for each request shows in a small call. */
  #alarm: { readonly timer: NodeJS.Timeout; readonly atMs: number } | undefined;
  #failure: RouterError | undefined;

  constructor(server: LaunchableServer, transport: ServerTransport) {
    this.#server = server;
    this.#transport = transport;
  }

  /** The progress token is put into `params` itself: a copy takes V8's slow path, which shows in a small call. */
  send(method: string, params: JsonObject, options: AskOptions): Promise<JsonObject | UnparsedResult> {
    return new Promise((resolve, reject) => {
      const { signal, onProgress } = options;
      signal?.throwIfAborted();
      if (this.#failure) throw this.#failure;
      const id = this.#nextId++;
      if (onProgress) params._meta = params._meta ? { ...params._meta, progressToken: id } : { progressToken: id };
      const onAbort = (): void => this.#cancel(id, signal?.reason);
      const request = { method, options, deadlineMs: 0, onAbort, resolve, reject };
      this.#open.set(id, request);
      this.#restartClock(request);
      signal?.addEventListener("abort", onAbort);
      this.#transport.send({ jsonrpc: "2.0", id, method, params }).catch((error) => this.#take(id)?.reject(error));
    });
  }

  /** Takes the message if it is an answer or a progress report that belongs here, even to a request that is over. */
  accept(message: JSONRPCMessage): boolean {
    if ("method" in message) {
      if (message.method !== "notifications/progress") return false;
      const { progressToken, ...progress } = message.params ?? {};
      const request = this.#open.get(Number(progressToken));
      if (request) this.#restartClock(request);
      request?.options.onProgress?.(progress);
      return true;
    }
    const id = Number(message.id);
    if (id < FIRST_ID) return false;
    if ("result" in message) this.#take(id)?.resolve(message.result);
    else this.#take(id)?.reject(failureOf(this.#server, message.error));
    return true;
  }

  /** No request times out during `work`, and each then has its whole timeout again. */
  async pausedFor<Value>(work: Promise<Value>): Promise<Value> {
    this.#pauses++;
    try {
      return await work;
    } finally {
      this.#pauses--;
      for (const request of this.#open.values()) this.#restartClock(request);
    }
  }

  /** The transport has closed. */
  close(): void {
    clearTimeout(this.#alarm?.timer);
    this.#failure = this.#transport.failure ?? connectionLost(this.#server);
    for (const id of this.#open.keys()) this.#take(id)?.reject(this.#failure);
  }

  #restartClock(request: OpenRequest): void {
    request.deadlineMs = performance.now() + timerMs(request.options.timeoutSec);
    this.#wakeBy(request.deadlineMs);
  }

  #wakeBy(atMs: number): void {
    if (this.#alarm && this.#alarm.atMs <= atMs) return;
    clearTimeout(this.#alarm?.timer);
    this.#alarm = { atMs, timer: setTimeout(() => this.#timeOut(), Math.max(1, atMs - performance.now())).unref() };
  }

  #timeOut(): void {
    this.#alarm = undefined;
    if (this.#pauses > 0) return;
    for (const [id, { method, options, deadlineMs }] of this.#open) {
      if (deadlineMs > performance.now()) this.#wakeBy(deadlineMs);
      else {
        const silence = `${this.#server.name} did not answer ${method} in ${options.timeoutSec} s.`;
        this.#cancel(id, new RouterError("timeout", silence + (this.#transport.excerpt?.() ?? "")));
      }
    }
  }

  #cancel(id: number, reason: unknown): void {
    this.#take(id)?.reject(reason);
    const params = { requestId: id, reason: reason instanceof RouterError ? reason.code : messageOf(reason) };
    this.#transport
      .send({ jsonrpc: "2.0", method: "notifications/cancelled", params })
      .catch((error) => this.#transport.onerror?.(error));
  }

  #take(id: number): OpenRequest | undefined {
    const request = this.#open.get(id);
    if (!request) return undefined;
    this.#open.delete(id);
    request.options.signal?.removeEventListener("abort", request.onAbort);
    return request;
  }
}
