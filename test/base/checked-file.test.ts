import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { CheckedFile, readChecked, withChecksums } from "../../engine/base/cache/checked-file.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";

const payloadOf = (length) => Buffer.from(Array.from({ length }, (_, at) => (at * 31 + (at >> 8)) & 255));
const lengths = fc.oneof(fc.integer({ min: 1, max: 70_000 }), fc.constantFrom(16_384, 16_385, 32_768));

test("any span of a checked file reads back as it was written", (t) => {
  const box = sandbox(t);
  const property = fc.property(lengths, fc.nat(), fc.nat(), (length, a, b) => {
    const payload = payloadOf(length);
    const [start, end] = [a % (length + 1), b % (length + 1)].sort((x, y) => x - y);
    const file = new CheckedFile(
      box.write("file", withChecksums([payload.subarray(0, start), payload.subarray(start)])),
    );
    assert.deepEqual(Buffer.from(file.read(start, end - start)), payload.subarray(start, end));
    file.close();
  });
  check(property, 60);
});

test("a changed byte or a cut, wherever it falls, is an error and never other data", (t) => {
  const box = sandbox(t);
  const property = fc.property(lengths, fc.nat(), fc.boolean(), fc.boolean(), (length, place, nearEnd, isCut) => {
    const bytes = withChecksums([payloadOf(length)]);
    const at = nearEnd ? bytes.length - 1 - (place % 9) : place % bytes.length;
    bytes[at] ^= 1 << (place % 8);
    assert.throws(() => readChecked(box.write("file", isCut ? bytes.subarray(0, at) : bytes)), {
      code: "corrupt-cache",
    });
  });
  check(property, 100);
});
