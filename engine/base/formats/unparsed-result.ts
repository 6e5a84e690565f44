import { messageOf, RouterError } from "../errors.ts";
import { madeExact } from "./exact-json.ts";
import { isObject, type JsonObject } from "./json.ts";

/** A server's result that is too long to parse on the main thread without stalling everything else. */
export class UnparsedResult {
  /** The whole JSON-RPC response. Nothing else uses its `buffer`, so that can be moved to another thread. */
  readonly bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }

  parse(): JsonObject {
    const { buffer, byteOffset, length } = this.bytes;
    try {
      const text = Buffer.from(buffer, byteOffset, length).toString();
      const response: unknown = JSON.parse(text);
      if (!isObject(response) || !isObject(response.result)) throw new Error("it holds no result");
      // Most long results are one string, which need not be searched for long numbers.
      return holdsNumber(response.result)
        ? (madeExact(response, text) as { result: JsonObject }).result
        : response.result;
    } catch (error) {
      throw new RouterError("server-failed", `The server's answer is not valid: ${messageOf(error)}.`);
    }
  }
}

export function parsed(result: JsonObject | UnparsedResult): JsonObject {
  return result instanceof UnparsedResult ? result.parse() : result;
}

function holdsNumber(root: object): boolean {
  const pending = [root];
  for (let holder = pending.pop(); holder; holder = pending.pop()) {
    for (const member of Object.values(holder)) {
      if (typeof member === "number") return true;
      if (typeof member === "object" && member !== null) pending.push(member);
    }
  }
  return false;
}
