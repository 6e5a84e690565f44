import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { selectionsIn } from "../../engine/search/selector/question.ts";
import { check } from "../support/property.ts";

const IDS = ["mcp:a/one", 'mcp:a/t"w}o', "skill:[三]"];
const candidates = IDS.map((id) => ({ id }));
const textOf = (...pieces) => fc.array(fc.constantFrom(...pieces)).map((some) => some.join(""));
const noise = textOf(...'{}[]"\\,: \n', '"selections"', '{"id":', '"mcp:a/one"', "1e999", "</think>");
const selection = fc.record({
  id: fc.constantFrom(...IDS),
  reason: textOf(...'{}[]"\\ab'),
  confidence: fc.constantFrom(0, 0.5, 1),
});
const selections = fc.uniqueArray(selection, { minLength: 1, selector: ({ id }) => id });

test("a selector's answer is found in fences, prose and thinking", (t) => {
  const prose = textOf(
    "Here it is:",
    "```json",
    "```",
    "\n",
    'the "best"',
    "[1]",
    "{a}",
    '{"note": 1}',
    '[{"note": 1}]',
  );
  let cases = 0;
  check(
    fc.property(selections, noise, prose, prose, fc.boolean(), (list, thought, before, after, isBare) => {
      cases++;
      const answer = JSON.stringify(isBare ? list : { selections: list }, undefined, before.length % 3);
      const reply = `<think>${thought}</think>${before}${answer}${after}`;
      assert.equal(JSON.stringify(selectionsIn(reply, candidates)), JSON.stringify(list));
    }),
  );
  t.diagnostic(`${cases} cases`);
});

test("a damaged answer gives candidates only, or a failure of the provider", (t) => {
  let cases = 0;
  check(
    fc.property(selections, fc.nat(), fc.nat(9), noise, (list, at, cut, put) => {
      cases++;
      const whole = JSON.stringify({ selections: list });
      const reply = whole.slice(0, at % whole.length) + put + whole.slice((at % whole.length) + cut);
      let chosen = [];
      try {
        chosen = selectionsIn(reply, candidates);
      } catch (error) {
        assert.equal(error.code, "provider-failed");
      }
      assert.equal(new Set(chosen.map(({ id }) => id)).size, chosen.length);
      for (const { id, confidence = 0 } of chosen) assert.ok(IDS.includes(id) && confidence >= 0 && confidence <= 1);
    }),
  );
  t.diagnostic(`${cases} cases`);
});
