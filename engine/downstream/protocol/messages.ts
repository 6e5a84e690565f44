import type { JSONRPCMessage, RequestId } from "@modelcontextprotocol/sdk/types.js";
import { messageOf, RouterError } from "../../base/errors.ts";
import { MIB } from "../../base/files/read.ts";
import { ExactNumber, parseIfJson } from "../../base/formats/exact-json.ts";
import { isObject, type JsonObject, objectOf } from "../../base/formats/json.ts";
import { UnparsedResult } from "../../base/formats/unparsed-result.ts";
import { EDGE_BYTES, MAX_MESSAGE_BYTES, type MessageSink } from "./message-buffer.ts";

/** A message of this size or more is long. A shorter one takes only a few milliseconds to parse. */
export const LONG_BYTES = MIB;
const INTERNAL_ERROR = -32603;

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const MEMBER = String.raw`"\w+"\s*:\s*(?:${STRING}|-?\d+|null)`;
/** What precedes the first brace is noise, such as "working..." printed without a line end. */
const HEAD = new RegExp(String.raw`^[^{]*\{\s*((?:${MEMBER}\s*,\s*)*)"(result|error|params)"\s*:\s*\{`);
const TAIL = new RegExp(String.raw`\}\s*,((?:\s*${MEMBER}\s*,)*\s*${MEMBER})\s*\}\s*$`);
const MESSAGE_START = /\{\s*"(?:jsonrpc|id|result|error|method|params)"\s*:/g;
const MAX_STARTS_TRIED = 4;

interface Envelope {
  readonly id: RequestId;
  readonly body: "result" | "error" | "params";
  /** Whether `"jsonrpc": "2.0"` was found in its first or last bytes. */
  readonly isRpc: boolean;
}

/** Reads a message's id and kind from its first and last bytes. Servers put the id either before the body or after it. */
function peek(head: Buffer, tail: Buffer): Envelope | undefined {
  const [, before, body] = HEAD.exec(head.toString()) ?? [];
  if (body === undefined) return undefined;
  const after = TAIL.exec(tail.toString())?.[1] ?? '"":0';
  const { id, jsonrpc } = objectOf(parseIfJson(`{${before}${after}}`));
  return isId(id) ? { id, body: body as Envelope["body"], isRpc: jsonrpc === "2.0" } : undefined;
}

/** An `ExactNumber` counts as a numeric id, so that it is echoed with the same digits. */
function isId(id: unknown): id is RequestId {
  return typeof id === "string" || typeof id === "number" || id instanceof ExactNumber;
}

/**
 * Handles messages that are over the size limit. As soon as such a message's id is known, `refuse` is called once with an
 * error response for that id. `isRequest` tells whether the message was a request or an answer.
 */
export function refusing(refuse: (response: JSONRPCMessage, isRequest: boolean) => void): MessageSink["tooLarge"] {
  let isRefused = false;
  return (head, tail) => {
    const isOver = tail.length > 0;
    const envelope = isOver && isRefused ? undefined : peek(head, tail);
    isRefused = envelope !== undefined;
    if (envelope) refuse(failedResponse(envelope.id, tooLarge()), envelope.body === "params");
  };
}

/**
 * The messages in one line, event or body: none if it is noise, several if it is a batch. With `deferLong`, a long
 * result comes as an `UnparsedResult`.
 */
export function decodeMessages(bytes: Buffer, deferLong: boolean): JSONRPCMessage[] {
  if (bytes.length >= LONG_BYTES) {
    const deferred = deferLong ? unparsedResponse(bytes) : undefined;
    if (deferred) return [deferred];
    if (!bytes.includes('"jsonrpc"')) return [];
  }
  const text = bytes.toString();
  const value = parseOrSkip(text) ?? afterNoise(text);
  return (Array.isArray(value) ? value : [value]).flatMap((item) => wellFormed(item) ?? []);
}

/** Fails one request from inside a transport. `failureOf` takes the failure out of `data` again. */
export function failedResponse(id: RequestId, failure: RouterError): JSONRPCMessage {
  return { jsonrpc: "2.0", id, error: { code: INTERNAL_ERROR, message: failure.message, data: failure } };
}

/** What `encode` makes of a message. A result that cannot be written becomes an error, so that its request is answered. */
export function encoded<Form>(message: JSONRPCMessage, encode: (message: JSONRPCMessage) => Form): Form {
  try {
    return encode(message);
  } catch (error) {
    if (!("result" in message)) throw error;
    const failure = new RouterError("too-large", `The result cannot be passed on. ${messageOf(error)}`);
    return encode(failedResponse(message.id, failure));
  }
}

/** A long response as text, under another id, without parsing it. Of two members with one name, the later counts. */
export function withId({ bytes }: UnparsedResult, id: RequestId): string {
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
  return `${text.slice(0, text.lastIndexOf("}"))},"id":${JSON.stringify(id)}}`;
}

export function tooLarge(): RouterError {
  return new RouterError("too-large", `The message is over the limit of ${MAX_MESSAGE_BYTES / MIB} MiB.`, {
    fix: "Ask for less at a time.",
  });
}

function unparsedResponse(line: Buffer): JSONRPCMessage | undefined {
  const tail = line.subarray(-EDGE_BYTES);
  const envelope = peek(line.subarray(0, EDGE_BYTES), tail);
  // A line that does not end in a brace is a batch, a log line that quotes an answer, or was cut off by a crash.
  if (envelope?.body !== "result" || !envelope.isRpc || !tail.toString().trimEnd().endsWith("}")) return undefined;
  const result = new UnparsedResult(line.subarray(line.indexOf("{")));
  return { jsonrpc: "2.0", id: envelope.id, result: result as unknown as JsonObject };
}

function parseOrSkip(text: string): unknown {
  return /^\s*[{[]/.test(text) ? parseIfJson(text) : undefined;
}

/** Finds a message that follows other output on the same line, such as "working..." printed without a line end. */
function afterNoise(text: string): unknown {
  let tried = 0;
  for (const { index } of text.matchAll(MESSAGE_START)) {
    const value = index > 0 ? parseOrSkip(text.slice(index)) : undefined;
    if (isObject(value) && value.jsonrpc === "2.0") {
      // A server that logs what it receives prints our own requests, which must not be taken for its own.
      const isEcho = "id" in value && "method" in value && value.method !== "elicitation/create";
      return isEcho && text.slice(0, index).trim() ? undefined : value;
    }
    if (++tried === MAX_STARTS_TRIED) break;
  }
  return undefined;
}

/** Rebuilds a message from its known members. The SDK would drop one with an extra member or a malformed body. */
function wellFormed(value: unknown): JSONRPCMessage | undefined {
  if (!isObject(value) || value.jsonrpc !== "2.0") return undefined;
  const { method, params, result, error } = value;
  const id = isId(value.id) ? value.id : undefined;
  if (typeof method === "string") {
    const body = isObject(params) ? params : undefined;
    return id === undefined ? { jsonrpc: "2.0", method, params: body } : { jsonrpc: "2.0", id, method, params: body };
  }
  if (id === undefined) return undefined;
  if (error !== undefined && error !== null) {
    const { code, message, data }: JsonObject = isObject(error) ? error : { message: error };
    const wholeCode = Number.isSafeInteger(code) ? Number(code) : INTERNAL_ERROR;
    return {
      jsonrpc: "2.0",
      id,
      error: { code: wholeCode, message: typeof message === "string" ? message : "no reason given", data },
    };
  }
  if (!isObject(result)) return failedResponse(id, new RouterError("server-failed", "The answer holds no result."));
  if (result._meta !== undefined && !isObject(result._meta)) result._meta = undefined;
  return { jsonrpc: "2.0", id, result };
}
