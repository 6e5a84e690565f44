import { PassThrough } from "node:stream";
import { LineTransport } from "../../engine/downstream/stdio/line-transport.ts";
import { inChunks } from "./json-text.ts";

/** The messages that a line transport finds in `text`, when that comes in chunks of `sizes`. */
export async function messagesIn(text, sizes, options = undefined) {
  const transport = new LineTransport(inChunks(text, sizes), new PassThrough(), options);
  const messages = [];
  transport.onmessage = (message) => messages.push(message);
  await new Promise((onclose) => Object.assign(transport, { onclose }).start());
  return messages;
}
