import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { parseArguments } from "../../cli/arguments.ts";
import { splitPair, typedArguments } from "../../cli/call-arguments.ts";
import { flagsOf } from "../../cli/command.ts";
import { COMMANDS } from "../../cli/command-table.ts";
import { stringifyExact } from "../../engine/base/formats/exact-json.ts";
import { check } from "../support/property.ts";

const TRICKY = [
  "007",
  "1e3",
  "0x10",
  "true",
  "false",
  "run",
  "help",
  "__proto__",
  "constructor",
  "a=b",
  "=",
  " ",
  "no-x",
];
const text = fc.oneof(fc.constantFrom(...TRICKY), fc.string({ unit: "binary" }), fc.string());
const word = text.filter((it) => !it.startsWith("-"));

/** A command with some of its flags and words, and each piece as it may be typed. */
const invocations = fc.constantFrom(...COMMANDS.filter(({ name }) => name !== "help")).chain((command) => {
  const slots = command.words?.split(" ") ?? [];
  const minLength = slots.filter((slot) => slot.startsWith("<")).length;
  const flags = fc.shuffledSubarray(flagsOf(command)).chain((chosen) =>
    fc.tuple(
      ...chosen.map(({ name, placeholder }) =>
        placeholder
          ? fc.tuple(text.filter(Boolean), fc.boolean()).map(([value, isJoined]) => ({
              name,
              value,
              typed: isJoined || value.startsWith("-") ? [`--${name}=${value}`] : [`--${name}`, value],
            }))
          : fc.constant({ name, typed: [`--${name}`] }),
      ),
    ),
  );
  return fc.record({
    command: fc.constant(command),
    flags,
    words: fc.array(word, { minLength, maxLength: command.words?.includes("...") ? 5 : slots.length }),
    rest: command.takesRest ? fc.array(fc.oneof(text, fc.constantFrom("--", "-h", "--json"))) : fc.constant([]),
    turns: fc.infiniteStream(fc.boolean()),
  });
});

test("flags and words arrive as they were typed, in any order and either spelling", () =>
  check(
    fc.property(invocations, ({ command, flags, words, rest, turns }) => {
      const piles = [flags.map(({ typed }) => typed), words.map((it) => [it])];
      const argv = command.name.split(" ");
      while (piles.flat().length > 0) argv.push(...(piles[Number(turns.next().value)].shift() ?? []));
      const parsed = parseArguments([...argv, "--", ...rest]);
      assert.deepEqual([parsed.command, parsed.words, parsed.rest], [command, words, [...rest]]);
      const given = [
        ...Object.entries(parsed.values).filter(([, it]) => it),
        ...Object.entries(parsed.lists).map(([name, [only]]) => [name, only]),
        ...[...parsed.switches].map((it) => [it]),
      ];
      assert.deepEqual(Object.fromEntries(given), Object.fromEntries(flags.map(({ name, value }) => [name, value])));
    }),
  ));

test("any command line is either parsed or refused as a usage error", () => {
  const names = COMMANDS.flatMap((command) => [
    ...command.name.split(" "),
    ...flagsOf(command).map(({ name }) => `--${name}`),
  ]);
  const known = fc.constantFrom(...names, "-", "--", "-h", "-v", "--=", "--no-json");
  const token = fc.oneof(
    known,
    text,
    fc.tuple(known, text).map((parts) => parts.join("=")),
  );
  return check(
    fc.property(
      fc.constantFrom(...COMMANDS),
      fc.boolean(),
      fc.array(token, { maxLength: 6 }),
      ({ name }, isNamed, more) => {
        try {
          assert.ok(COMMANDS.includes(parseArguments([...(isNamed ? name.split(" ") : []), ...more]).command));
        } catch (error) {
          if (error.code !== "usage") throw error;
        }
      },
    ),
  );
});

test("key=value gives back the value of the schema's type, digit for digit", () => {
  const json = (values) => values.map((value) => JSON.stringify(value));
  const typed = fc.oneof(
    text.map((it) => ["string", it, JSON.stringify(it)]),
    ...Object.entries({
      integer: fc.bigInt().map(String),
      number: json(fc.double({ noNaN: true, noDefaultInfinity: true })),
      boolean: json(fc.boolean()),
      array: json(fc.array(fc.jsonValue({ maxDepth: 2 }))),
      object: json(fc.dictionary(text, fc.jsonValue({ maxDepth: 2 }))),
    }).map(([type, texts]) => texts.map((it) => [type, it, it])),
  );
  const key = text.filter((it) => /^[^={][^=]*$/.test(it));
  return check(
    fc.property(key, typed, fc.boolean(), (name, [type, written, expected], isNamed) => {
      const schema = isNamed ? { properties: { [name]: { type } } } : { additionalProperties: { type } };
      const args = typedArguments([splitPair(`${name}=${written}`)], JSON.stringify(schema));
      assert.equal(stringifyExact(args), `{${JSON.stringify(name)}:${expected}}`);
    }),
  );
});
