import type { Readable, Writable } from "node:stream";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { type Clock, systemClock } from "../../base/clock.ts";
import { stringifyExact } from "../../base/formats/exact-json.ts";
import { UnparsedResult } from "../../base/formats/unparsed-result.ts";
import { MessageBuffer } from "../protocol/message-buffer.ts";
import { decodeMessages, encoded, refusing, withId } from "../protocol/messages.ts";
import { OpenRequests } from "./open-requests.ts";
import { SendQueue } from "./send-queue.ts";

const LINE_FEED = 0x0a;
/** After this many lines the event loop gets a turn, so that a flood on one connection does not hold up the others. */
export const LINES_PER_TURN = 100;
/**
 * How many more requests are read once too many answers are unread. A peer that finishes a few writes before it reads
 * must not be blocked in them.
 */
export const GRACE_REQUESTS = 16;

interface LineOptions {
  /** Hand a long result over as an `UnparsedResult`. */
  readonly deferLong?: boolean;
  /** Gets each line that holds no message. */
  readonly onNoise?: (line: Buffer) => void;
  /** Stay open when a write fails, so that what the peer wrote before it ended is still read. */
  readonly readsToEnd?: boolean;
  readonly clock?: Clock;
}

/**
 * One JSON-RPC message a line. Unlike the SDK's reader it takes linear time, skips noise and keeps long numbers. It stops
 * reading from a peer that sends requests faster than they are answered, or than it reads the answers.
 */
export class LineTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;

  readonly #input: Readable;
  readonly #output: Writable;
  readonly #options: LineOptions;
  readonly #line = new MessageBuffer({
    whole: (line) => this.#deliver(line),
    tooLarge: refusing((response, isRequest) => (isRequest ? this.send(response) : this.onmessage?.(response))),
  });
  readonly #queue: SendQueue;
  readonly #open: OpenRequests;
  #linesSincePause = 0;
  #requestsWhileFull = 0;
  #isClosed = false;

  constructor(input: Readable, output: Writable, options: LineOptions = {}) {
    this.#input = input;
    this.#output = output;
    this.#options = options;
    this.#queue = new SendQueue(output, () => {
      const wasStopped = this.#isStopped;
      this.#requestsWhileFull = 0;
      if (wasStopped) this.#resume();
    });
    this.#open = new OpenRequests(options.clock ?? systemClock, () => this.#resume());
  }

  async start(): Promise<void> {
    this.#input.on("data", this.#read);
    this.#input.on("end", () => {
      if (!this.#line.isEmpty) this.#line.finish();
      void this.close();
    });
    for (const stream of [this.#input, this.#output]) {
      stream.on("error", (error: Error) => {
        this.onerror?.(error);
        if (stream === this.#input || !this.#options.readsToEnd) void this.close();
      });
    }
  }

  /** Still writes after the input has ended, so that requests already read can be answered. */
  async send(message: JSONRPCMessage): Promise<void> {
    this.#open.noteSent(message);
    if (this.#output.writable) this.#queue.write(message, `${encode(message)}\n`);
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#open.close();
    this.#input.off("data", this.#read).pause();
    this.onclose?.();
  }

  readonly #read = (chunk: Buffer): void => {
    for (let start = 0, end = 0; start < chunk.length; start = end + 1) {
      if (this.#isStopped || this.#linesSincePause === LINES_PER_TURN) {
        this.#pause(chunk.subarray(start));
        return;
      }
      end = chunk.indexOf(LINE_FEED, start);
      if (end < 0) {
        this.#line.append(chunk.subarray(start));
        return;
      }
      this.#line.append(chunk.subarray(start, end));
      this.#line.finish();
      this.#linesSincePause++;
    }
  };

  get #isStopped(): boolean {
    return this.#requestsWhileFull >= GRACE_REQUESTS || this.#open.isFull;
  }

  #pause(unread: Buffer): void {
    this.#linesSincePause = 0;
    this.#input.pause().unshift(unread);
    setImmediate(() => this.#resume());
  }

  #resume(): void {
    if (!this.#isStopped && !this.#isClosed) this.#input.resume();
  }

  #deliver(line: Buffer): void {
    const messages = decodeMessages(line, this.#options.deferLong ?? false);
    if (messages.length === 0) this.#options.onNoise?.(line);
    for (const message of messages) {
      if ("method" in message && "id" in message && this.#queue.isFullOf("answer")) this.#requestsWhileFull++;
      this.#open.noteReceived(message);
      this.onmessage?.(message);
    }
  }
}

function encode(message: JSONRPCMessage): string {
  if ("result" in message && message.result instanceof UnparsedResult) return withId(message.result, message.id);
  return encoded(message, stringifyExact);
}
