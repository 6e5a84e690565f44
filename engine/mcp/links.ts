import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { problemOf } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { problemText } from "../base/notice.ts";
import { ServerRefusal } from "../downstream/failures.ts";
import { ProtocolError } from "../downstream/protocol/protocol.ts";
import type { Caller, Session } from "../session/session.ts";

const RESOURCE_NOT_FOUND = -32002;

/** Answers `resources/read`, which some hosts send by themselves for a link in a result. No other URI is read this way. */
export async function readLink(session: Session, caller: Caller, uri: string): Promise<JsonObject> {
  const id = session.idOfLink(uri);
  if (!id) {
    session.noteUnknown(caller);
    throw new ProtocolError(RESOURCE_NOT_FOUND, "No result has linked to this resource.", { uri });
  }
  try {
    const { content, _meta } = await session.call(
      await session.resolve(id, caller),
      {},
      { ...caller, wantsContents: true },
    );
    return { contents: content.map(({ resource }) => resource), _meta };
  } catch (error) {
    const code = error instanceof ServerRefusal ? error.rpcCode : ErrorCode.InternalError;
    throw new ProtocolError(code, problemText(problemOf(error)));
  }
}
