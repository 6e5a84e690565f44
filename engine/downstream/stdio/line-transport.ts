import type { Readable, Writable } from "node:stream";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { messageOf, RouterError } from "../../base/errors.ts";
import { stringifyExact } from "../../base/formats/exact-json.ts";
import { MessageBuffer } from "../protocol/message-buffer.ts";
import { decodeMessages, failedResponse, refusing } from "../protocol/messages.ts";

const LINE_FEED = 0x0a;

interface LineOptions {
  /** Hand a long result over as an `UnparsedResult`. */
  readonly deferLong?: boolean;
  /** Gets each line that holds no message. */
  readonly onNoise?: (line: Buffer) => void;
}

/** One JSON-RPC message a line. Unlike the SDK's reader it takes linear time, skips noise and keeps long numbers. */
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
  #isClosed = false;

  constructor(input: Readable, output: Writable, options: LineOptions = {}) {
    this.#input = input;
    this.#output = output;
    this.#options = options;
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
        void this.close();
      });
    }
  }

  /** Still writes after the input has ended, so that requests already read can be answered. */
  async send(message: JSONRPCMessage): Promise<void> {
    if (this.#output.writable) this.#output.write(`${encode(message)}\n`);
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#input.off("data", this.#read).pause();
    this.onclose?.();
  }

  readonly #read = (chunk: Buffer): void => {
    for (let start = 0, end = 0; start < chunk.length; start = end + 1) {
      end = chunk.indexOf(LINE_FEED, start);
      if (end < 0) {
        this.#line.append(chunk.subarray(start));
        return;
      }
      this.#line.append(chunk.subarray(start, end));
      this.#line.finish();
    }
  };

  #deliver(line: Buffer): void {
    const messages = decodeMessages(line, this.#options.deferLong ?? false);
    if (messages.length === 0) this.#options.onNoise?.(line);
    for (const message of messages) this.onmessage?.(message);
  }
}

/** A result that is nested too deep to be written becomes an error response, so that its request does not wait for ever. */
function encode(message: JSONRPCMessage): string {
  try {
    return stringifyExact(message);
  } catch (error) {
    if (!("result" in message)) throw error;
    const failure = new RouterError("too-large", `The result cannot be passed on. ${messageOf(error)}`);
    return stringifyExact(failedResponse(message.id, failure));
  }
}
