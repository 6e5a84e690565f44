// The revisions up to 2025-11-25, in which a client shakes hands and then names its session in each request.

import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage, RequestId } from "@modelcontextprotocol/sdk/types.js";
import { messageOf, type Problem, problemOf } from "../../base/errors.ts";
import { withNumbersMarked } from "../../base/formats/exact-json.ts";
import { listOf, objectOf } from "../../base/formats/json.ts";
import { encoded } from "../../downstream/protocol/messages.ts";
import { serve } from "../server.ts";
import type { OpenEndpoint } from "./clients.ts";

export function sessionEndpoint(sessionId: string, log: (problem: Problem) => void): OpenEndpoint {
  return (session, onEnd) => {
    const http = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: () => sessionId });
    /** The requests on whose streams the client can still be reached. */
    const open = new Set<unknown>();

    const transport: Transport = {
      start: () => http.start(),
      close: () => http.close(),
      async send(message, { relatedRequestId } = {}) {
        const marked = encoded(message, withNumbersMarked) as JSONRPCMessage;
        // What belongs to a request that is over goes on the session's own stream.
        if ("method" in message) return http.send(marked, open.has(relatedRequestId) ? { relatedRequestId } : {});
        const isAwaited = open.delete(message.id);
        // The SDK forgets a request only when it is answered, and throws if the client has gone.
        await http.send(marked).catch((error) => isAwaited && Promise.reject(error));
      },
    };
    http.onclose = () => transport.onclose?.();
    http.onmessage = (message) => {
      transport.onmessage?.(message);
      if (!("method" in message) || message.method !== "notifications/cancelled") return;
      // A cancelled request gets no answer, so nothing else would end its stream.
      const id = message.params?.requestId as RequestId;
      http.closeSSEStream(id);
      open.delete(id);
      http.send({ jsonrpc: "2.0", id, result: {} }).catch(messageOf);
    };
    serve(session, transport, log)
      .catch((error) => log(problemOf(error)))
      .finally(onEnd);

    return {
      answer(request, parsedBody) {
        const ids = listOf(parsedBody)
          .map(objectOf)
          .flatMap(({ id, method }) => (method === undefined || id === undefined ? [] : [id]));
        const forget = (): void => {
          for (const id of ids) open.delete(id);
        };
        for (const id of ids) open.add(id);
        request.signal.addEventListener("abort", forget);
        return http.handleRequest(request, { parsedBody }).then((response) => {
          if (!response.ok) forget();
          return response;
        });
      },
      close: () => http.close(),
    };
  };
}
