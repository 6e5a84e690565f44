import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ErrorCode, type JSONRPCMessage, type RequestId } from "@modelcontextprotocol/sdk/types.js";
import { parseExact, stringifyExact } from "../base/formats/exact-json.ts";
import { objectOf } from "../base/formats/json.ts";
import { withoutProtocolKeys } from "../base/formats/meta.ts";

const BAD_ID = { code: ErrorCode.InvalidRequest, message: "An id must be a string or a whole number." };
/** Starts a string that stands for another id, which follows as JSON. */
const ESCAPE = "\0";

/** The SDK drops a request whose id is too long for a double, and ignores the cancellation of 0 and of "". */
function escaped(id: unknown): RequestId {
  const isSafe = typeof id === "string" ? id !== "" && !id.startsWith(ESCAPE) : id !== 0 && Number.isSafeInteger(id);
  return isSafe ? (id as RequestId) : ESCAPE + stringifyExact(id ?? null);
}

function unescaped<Id extends RequestId | undefined>(id: Id): Id {
  return typeof id === "string" && id.startsWith(ESCAPE) ? (parseExact(id.slice(1)) as Id) : id;
}

/** The SDK also drops a message whose `_meta` does not fit its schema. So its keys move out of it. */
function acceptable(message: JSONRPCMessage): JSONRPCMessage {
  if (!("method" in message)) return message;
  const { _meta, ...params } = message.params ?? {};
  if ("id" in message) {
    const { progressToken, "claudecode/toolUseId": toolUseId } = objectOf(_meta);
    const meta = withoutProtocolKeys(_meta);
    return { ...message, id: escaped(message.id), params: { ...params, progressToken, toolUseId, meta } };
  }
  const isCancellation = message.method === "notifications/cancelled";
  // A reason that is not text would make it drop the cancellation.
  const reason = typeof params.reason === "string" ? params.reason : undefined;
  return { ...message, params: isCancellation ? { requestId: escaped(params.requestId), reason } : params };
}

/** A host's transport, with its messages put into a form that the SDK accepts, so that every request is answered. */
export function acceptableToSdk(transport: Transport): Transport {
  const adapted: Transport = {
    start: () => transport.start(),
    send: (message, options) =>
      "method" in message
        ? transport.send(message, { relatedRequestId: unescaped(options?.relatedRequestId) })
        : transport.send({ ...message, id: unescaped(message.id) } as JSONRPCMessage),
    close: () => transport.close(),
  };
  transport.onclose = () => adapted.onclose?.();
  transport.onerror = (error) => adapted.onerror?.(error);
  transport.onmessage = (message, extra) => {
    if ("method" in message && "id" in message && typeof message.id === "number" && !Number.isInteger(message.id))
      void transport.send({ jsonrpc: "2.0", id: message.id, error: BAD_ID });
    else adapted.onmessage?.(acceptable(message), extra);
  };
  return adapted;
}
