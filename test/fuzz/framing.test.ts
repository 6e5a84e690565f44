import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { stringifyExact } from "../../engine/base/formats/exact-json.ts";
import { parsed, UnparsedResult } from "../../engine/base/formats/unparsed-result.ts";
import { EDGE_BYTES, MessageBuffer } from "../../engine/downstream/protocol/message-buffer.ts";
import { LONG_BYTES, refusing } from "../../engine/downstream/protocol/messages.ts";
import { chunkSizes, chunksOf, damage, exactValue, spacing, tokens } from "../support/json-text.ts";
import { messagesIn } from "../support/lines.ts";
import { connect } from "../support/mcp-host.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";

const idText = fc.oneof(
  fc.nat().map(String),
  fc.constantFrom('"7"', '"é\\"},\\"id\\":1"', '""', "-1", "9007199254740993"),
);
const noise = fc.oneof(
  fc.string({ unit: "binary" }).map((text) => text.replaceAll("\n", "")),
  fc.constantFrom('{"level":30}', '{"id":1,"result":{}}', "[1]", "[INFO] ", "\ufeff", "null", "\u001b[32m"),
);
const lineEnd = fc.constantFrom("\n", "\r\n");

/** `text(padding)` is a message with its members in any order, and `padding` deep in its body. */
const message = (body, id = idText) =>
  fc
    .tuple(id, tokens.value, tokens.value, fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 }), spacing(" ", "\t"))
    .map(([id, first, last, order, join]) => ({
      id,
      text(padding = "") {
        const members = [
          ['"jsonrpc"', ":", '"2.0"'],
          id && ['"id"', ":", id],
          [`"${body}"`, ":", "{", '"a":', ...first, `,"padding":"${padding}","id":`, ...last, "}"],
          body === "params" && ['"method"', ":", '"elicitation/create"'],
        ];
        const present = order.map((at) => members[at]).filter(Boolean);
        return join(["{", ...present.flatMap((member, at) => (at ? [",", ...member] : member)), "}"]);
      },
    }));
const anyMessage = fc.oneof(message("result"), message("params"), message("params", fc.constant("")));
const valuesOf = (messages) =>
  messages.map((found) => exactValue(stringifyExact({ ...found, result: found.result && parsed(found.result) })));

test("messages and batches are found however they are cut, and whatever noise lies between or before them", async () => {
  const line = fc.record({
    before: noise,
    glued: noise,
    sent: fc.oneof(anyMessage, fc.array(anyMessage, { maxLength: 3 })),
    end: lineEnd,
  });
  await check(
    fc.asyncProperty(fc.array(line, { maxLength: 4 }), chunkSizes, async (lines, sizes) => {
      const written = ({ sent, glued }) =>
        Array.isArray(sent) ? `[${sent.map(({ text }) => text())}]` : glued + sent.text();
      const text = lines.map((line) => line.before + line.end + written(line) + line.end).join("");
      const expected = lines.flatMap(({ sent }) => sent).map(({ text }) => exactValue(text()));
      assert.deepEqual(valuesOf(await messagesIn(text.trimEnd(), sizes)), expected);
    }),
    60,
  );
});

test("a damaged line costs no other line", async () => {
  await check(
    fc.asyncProperty(anyMessage, anyMessage, damage, chunkSizes, async (broken, sound, damaged, sizes) => {
      const bytes = Buffer.concat([damaged(broken.text()), Buffer.from(`\n${sound.text()}\n`)]);
      const found = await messagesIn(bytes, sizes);
      assert.deepEqual(valuesOf(found.slice(-1)), [exactValue(sound.text())]);
      assert.deepEqual(found, await messagesIn(bytes, [bytes.length]));
    }),
    60,
  );
});

test("a long line gives what the same line would if it were parsed at once", async () => {
  const padding = "x".repeat(LONG_BYTES);
  const frame = fc.constantFrom(
    ["", ""],
    ["working...", "\r"],
    ["\ufeff", " "],
    ["[", "]"],
    ["sent ", " in 5 ms"],
    ['{"log":', "}"],
  );
  await check(
    fc.asyncProperty(anyMessage, frame, async ({ text }, [opening, closing]) => {
      const line = `${opening}${text(padding)}${closing}\n`;
      const [deferred, atOnce] = [
        await messagesIn(line, [65_536], { deferLong: true }),
        await messagesIn(line, [65_536]),
      ];
      const written = (found) => stringifyExact([found.id, found.params, found.result && parsed(found.result)]);
      assert.ok(deferred.map(written).join() === atOnce.map(written).join());
      if (opening === "" && atOnce[0].result) assert.ok(deferred[0].result instanceof UnparsedResult);
    }),
    15,
  );
});

test("a message over the limit fails its own request, once, and never one whose id stands inside it", () => {
  const sent = fc
    .record({
      body: fc.constantFrom("result", "error", "params"),
      hasId: fc.boolean(),
    })
    .chain(({ body, hasId }) => message(body, hasId ? idText : fc.constant("")).map((made) => ({ ...made, body })));
  return check(
    fc.property(
      fc.array(sent, { maxLength: 3 }),
      fc.constantFrom("", "working..."),
      chunkSizes,
      (messages, glued, sizes) => {
        const refused = [];
        const tooLarge = refusing(({ id }, isRequest) => refused.push([exactValue(stringifyExact(id)), isRequest]));
        const buffer = new MessageBuffer({ whole: assert.fail, tooLarge }, 2 * EDGE_BYTES);
        for (const { text } of messages) {
          for (const chunk of chunksOf(glued + text("x".repeat(2 * EDGE_BYTES)), sizes)) buffer.append(chunk);
          buffer.finish();
        }
        const expected = messages.filter(({ id }) => id).map(({ id, body }) => [exactValue(id), body === "params"]);
        assert.deepEqual(refused, expected);
      },
    ),
    60,
  );
});

test("the router answers each request of a host exactly once, whatever is in it or around it", async (t) => {
  const host = await connect(sandbox(t));
  const anything = tokens.value.map((parts) => parts.join(""));
  const objectOf = (members) =>
    fc
      .record(members, { requiredKeys: [] })
      .map((chosen) => `{${Object.entries(chosen).map(([key, value]) => `"${key}":${value}`)}}`);
  const either = (...texts) => fc.oneof(anything, fc.constantFrom(...texts.map((text) => JSON.stringify(text))));
  const params = objectOf({
    name: either("call_capability", "describe_capability", "activate_capabilities", "find"),
    arguments: fc.oneof(anything, objectOf({ id: either("mcp:a/b", "result:0", "skill:x"), arguments: anything })),
    _meta: fc.oneof(anything, objectOf({ progressToken: anything, "io.modelcontextprotocol/related-task": anything })),
    task: anything,
    cursor: anything,
  });
  const request = fc.record({
    idForm: fc.constantFrom("N", "-N", '"N"', '"é\\nN"', "N.5", "90071992547409930N"),
    method: fc.constantFrom("tools/call", "tools/call", "tools/list", "ping", "prompts/get", "server/discover", ""),
    params: fc.oneof(params, anything),
    before: noise,
    isBatch: fc.boolean(),
    end: lineEnd,
  });
  let lastId = 1_000_000_000;
  await check(
    fc.asyncProperty(fc.array(request, { maxLength: 5 }), chunkSizes, async (requests, sizes) => {
      const ids = requests.map(({ idForm }) => idForm.replace("N", ++lastId));
      const lines = requests.map(({ method, params, before, isBatch, end }, at) => {
        const text = `{"jsonrpc":"2.0","id":${ids[at]},"method":"${method}","params":${params}}`;
        return before + end + (isBatch ? `[${text}]` : text) + end;
      });
      host.lines.length = 0;
      for (const chunk of chunksOf(lines.join(""), sizes)) host.child.stdin.write(chunk);
      const counts = () =>
        ids.map(
          (id) => host.lines.filter((line) => [",", "}"].some((next) => line.includes(`"id":${id}${next}`))).length,
        );
      const deadline = Date.now() + 30_000;
      do await host.request("ping");
      while (counts().includes(0) && Date.now() < deadline);
      assert.deepEqual(
        counts(),
        ids.map(() => 1),
      );
    }),
    40,
  );
});
