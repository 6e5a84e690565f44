import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { parseExact, parseIfJson, stringifyExact } from "../../engine/base/formats/exact-json.ts";
import { compactJson, indented } from "../../engine/results/json-bytes.ts";
import { damage, exactValue, spacing, tokens } from "../support/json-text.ts";
import { check } from "../support/property.ts";

const blanks = spacing(" ", "\t", "\r\n");
const isJson = (text) => {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
};

test("JSON that is parsed and written again keeps the exact value of every number, damaged or not", () =>
  check(
    fc.property(tokens.value, blanks, fc.option(damage, { freq: 2 }), (parts, join, damaged) => {
      const text = String((damaged ?? String)(join(parts)));
      assert.equal(parseIfJson(text) !== undefined, isJson(text));
      if (isJson(text)) assert.deepEqual(exactValue(stringifyExact(parseExact(text))), exactValue(text));
    }),
  ));

test("compacting and indenting change the blanks between tokens and nothing else", () =>
  check(
    fc.property(tokens.value, blanks, fc.option(damage, { freq: 2 }), (parts, join, damaged) => {
      const text = String((damaged ?? String)(join(parts)));
      const compact = compactJson(Buffer.from(text))?.toString();
      const withoutBlanks = (json) => json.replace(/("(?:[^"\\]|\\.)*")|[ \t\r\n]/gs, "$1");
      if (!compact?.includes("\n")) assert.equal(compact, isJson(text) ? withoutBlanks(text) : undefined);
      else assert.ok(compact.split("\n").every(isJson) && withoutBlanks(compact) === withoutBlanks(text));
      if (isJson(text)) assert.equal(withoutBlanks(String(indented(Buffer.from(compact)))), compact);
    }),
  ));
