import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { EventStream } from "../../engine/downstream/http/event-stream.ts";
import { chunkSizes, damage, inChunks } from "../support/json-text.ts";
import { check } from "../support/property.ts";

/** The HTML standard's way to read a stream, on its bytes as Latin-1. A byte order mark may open any line. */
function reference(bytes, { lastEventId, retryMs }) {
  const events = [];
  let [type, data, id] = ["", [], lastEventId];
  for (const written of bytes
    .toString("latin1")
    .split(/\r\n|\r|\n/)
    .slice(0, -1)) {
    const line = written.replace(/^\xef\xbb\xbf/, "");
    const [, field, value] = /^([^:]*)(?:: ?)?(.*)$/s.exec(line);
    if (line === "") {
      if (data.length > 0) events.push([type || "message", data.join("\n")]);
      [type, data, lastEventId] = ["", [], id];
    } else if (field === "event") type = value;
    else if (field === "data") data.push(value);
    else if (field === "id" && !value.includes("\0")) id = value || undefined;
    else if (field === "retry" && /^\d+$/.test(value)) retryMs = Number(value);
  }
  return { events, lastEventId, retryMs };
}

const line = fc
  .tuple(
    fc.constantFrom("data", "data", "event", "id", "retry", "", "", "Data", "\ufeffdata", "\ufeff"),
    fc.constantFrom(":", ": ", ":  ", ""),
    fc.oneof(fc.constantFrom("", "", "70", "endpoint", '{"a":"b: c"}', "\0"), fc.string({ unit: "binary" })),
    fc.constantFrom("\n", "\r\n", "\r", "\n\n", "\r\n\r\n", "\r\r"),
  )
  .map((parts) => parts.join(""));
const body = fc
  .tuple(fc.array(line), fc.option(damage, { freq: 2 }))
  .map(([lines, damaged]) => (damaged ?? Buffer.from)(lines.join("")));

test("server-sent events are read as the standard has it, however they are cut, damaged or resumed", async () => {
  await check(
    fc.asyncProperty(fc.array(body, { maxLength: 3 }), chunkSizes, async (bodies, sizes) => {
      const events = [];
      const stream = new EventStream({ event: (type, data) => events.push([type, data.toString("latin1")]) });
      for (const bytes of bodies) {
        const expected = reference(bytes, stream);
        await stream.read(inChunks(bytes, sizes));
        assert.deepEqual(
          { events: events.splice(0), lastEventId: stream.lastEventId, retryMs: stream.retryMs },
          expected,
        );
      }
    }),
  );
});
