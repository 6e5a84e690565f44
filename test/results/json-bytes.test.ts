import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { parseIfJson } from "../../engine/base/formats/exact-json.ts";
import { compactJson, indented } from "../../engine/results/json-bytes.ts";
import { check } from "../support/property.ts";

const compact = (text) => compactJson(Buffer.from(text))?.toString();
const PIECES = [...'{}[],:" \t\\/-+.eE019u', "true", "null", "fals", '"a"', '"\\u00e9"', "é", "\u0001", "\0"];

test("compacting and indenting agree with JSON.stringify", () => {
  check(
    fc.property(fc.jsonValue({ stringUnit: "binary" }), fc.constantFrom("", " ", "\t", "\r\n"), (value, gap) => {
      const text = JSON.stringify(value);
      assert.equal(compact(` ${JSON.stringify(value, undefined, gap)}\n`), text);
      assert.equal(indented(Buffer.from(text)).toString(), `${JSON.stringify(value, undefined, 2)}\n`);
    }),
    500,
  );
});

test("a line is valid exactly when JSON.parse takes it", () => {
  const soup = fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 8 });
  const damaged = fc
    .tuple(fc.json(), fc.nat(), fc.nat(2), fc.constantFrom("", ...PIECES))
    .map(([json, place, cut, piece]) => {
      const at = place % (json.length + 1);
      return json.slice(0, at) + piece + json.slice(at + cut);
    });
  check(
    fc.property(fc.oneof(soup, damaged), (text) => {
      const result = compact(text);
      assert.equal(result !== undefined, parseIfJson(text) !== undefined);
      if (result !== undefined) assert.deepEqual(JSON.parse(result), JSON.parse(text));
    }),
    5000,
  );
});

test("values that each start a line come out one a line", () => {
  assert.equal(compact('{ "a": 1 }\r\n\n{\n"b": [ ]}\n'), '{"a":1}\n{"b":[]}');
  assert.equal(compact("{}\r{}"), "{}\n{}");
  assert.equal(compact('{"a":1} {"b":2}'), undefined);
});

test("nesting of any depth is read, and left unindented where that would explode", () => {
  const deep = "[".repeat(100_000) + "]".repeat(100_000);
  assert.equal(indented(compactJson(Buffer.from(deep))).toString(), deep);
});
