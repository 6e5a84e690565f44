import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { parseExact, stringifyExact } from "../../engine/base/formats/exact-json.ts";
import { isObject } from "../../engine/base/formats/json.ts";
import { check } from "../support/property.ts";

test("numbers that a double cannot hold keep their digits", () => {
  for (const digits of [
    "9007199254740993",
    "-18446744073709551615",
    "0.10000000000000000001",
    "1e400",
    "1000000000000000000000",
  ]) {
    for (const text of [digits, `{"id":${digits},"ids":[${digits},1]}`, `{"__proto__":${digits}}`]) {
      assert.equal(stringifyExact(parseExact(text)), text);
    }
    assert.equal(isObject(parseExact(digits)), false);
  }
});

test("numbers that a double holds, and digits in strings, stay plain values", () => {
  const text = String.raw`[0.30000000000000004,9007199254740991,"9007199254740993","\\",1,"\"9007199254740993"]`;
  assert.deepEqual(parseExact(text), JSON.parse(text));
});

test("any JSON around any integer comes back as it was", () => {
  check(
    fc.property(
      fc.jsonValue(),
      fc.bigInt(),
      fc.string({ unit: fc.constantFrom('"', "\\", "9".repeat(17)) }),
      (value, big, odd) => {
        const text = `[${JSON.stringify(odd)},${big},${JSON.stringify(value)},${big}]`;
        assert.equal(stringifyExact(parseExact(text)), text);
      },
    ),
  );
});

test("what JSON.parse rejects is rejected", () => {
  for (const text of ["{9007199254740993:1}", "[09007199254740993]", "[9007199254740993"])
    assert.throws(() => parseExact(text), SyntaxError);
});

test("plain JSON.stringify gives the nearest double", () => {
  assert.equal(JSON.stringify(parseExact("[9007199254740993]")), "[9007199254740992]");
});
