import assert from "node:assert/strict";
import { test } from "node:test";
import { parsed, UnparsedResult } from "../../engine/base/formats/unparsed-result.ts";
import { EventStream } from "../../engine/downstream/http/event-stream.ts";
import { MessageBuffer } from "../../engine/downstream/protocol/message-buffer.ts";
import { inChunks } from "../support/json-text.ts";
import { messagesIn } from "../support/lines.ts";

test("a long result is left unparsed, wherever its id stands", async () => {
  const result = { id: 99, text: `${"x".repeat(2e6)}"},"id":98}`, more: { id: 97 } };
  for (const message of [
    { jsonrpc: "2.0", id: 7, result },
    { result, jsonrpc: "2.0", id: 7 },
    { jsonrpc: "2.0", result, id: 7 },
  ]) {
    const [received] = await messagesIn(
      `working...${JSON.stringify(message, undefined, 1).replaceAll("\n", "")}\r\n`,
      [65_536],
      {
        deferLong: true,
      },
    );
    assert.ok(received.result instanceof UnparsedResult);
    assert.deepEqual([received.id, parsed(received.result)], [7, result]);
  }
});

test("a request of ours that a server logs to its stdout is not taken for the server's", async () => {
  const request = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: {} });
  assert.deepEqual(await messagesIn(`received ${request}\n\ufeff${request}\n`, [99]), [JSON.parse(request)]);
});

test("a message after noise is found whichever member opens it", async () => {
  const message = { params: { progress: 1 }, jsonrpc: "2.0", method: "notifications/progress" };
  assert.deepEqual(await messagesIn(`working...${JSON.stringify(message)}\n`, [99]), [message]);
});

test("a long batch is read, and a long log line that quotes an answer is not one", async () => {
  const answer = JSON.stringify({ jsonrpc: "2.0", id: 7, result: { text: "x".repeat(2e6) } });
  const found = (line) => messagesIn(line, [65_536], { deferLong: true });
  assert.deepEqual(await found(`[${answer}]\n`), [JSON.parse(answer)]);
  assert.deepEqual(await found(`sent ${answer} in 5 ms\n${answer.slice(0, -9)}`), []);
});

test("a message right at the limit passes, and one byte more is refused at once", () => {
  const seen = [];
  const buffer = new MessageBuffer(
    { whole: (bytes) => seen.push(`${bytes}`), tooLarge: (...ends) => seen.push(ends.map(String)) },
    4,
  );
  for (const pieces of [["ab", "cd"], ["ab", "cde", "f"], ["z"]]) {
    for (const piece of pieces) buffer.append(Buffer.from(piece));
    buffer.finish();
  }
  assert.deepEqual(seen, ["abcd", ["abcde", ""], ["abcde", "abcdef"], "z"]);
});

test("an event's field may have no colon, and an id may hold no NUL", async () => {
  const seen = [];
  const stream = new EventStream({ event: (type, data) => seen.push([type, String(data)]) });
  await stream.read(inChunks("\ufeffid: 1\rdata: a\r\ndata\ndata:b\nid: 2\0\n\nretry: 70\nid: cut\ndata: off", [3]));
  assert.deepEqual([seen, stream.lastEventId, stream.retryMs], [[["message", "a\n\nb"]], "1", 70]);
});
