import assert from "node:assert/strict";
import { test } from "node:test";
import { Validator } from "@cfworker/json-schema";
import Ajv2020 from "ajv/dist/2020.js";
import fc from "fast-check";
import { apiSchema } from "../../engine/capability/api-schema.ts";
import { compactSchema } from "../../engine/capability/schema-compaction.ts";
import { outlineOf, parametersOf } from "../../engine/capability/schema-outline.ts";
import { misfitOf } from "../../engine/session/argument-fit.ts";
import { check } from "../support/property.ts";

const DRAFT_7 = "http://json-schema.org/draft-07/schema#";
const DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema";

// Few keys and values, so that random arguments often meet a schema's rules. The keys are also keywords that get trimmed.
const key = fc.constantFrom("title", "description", "examples", "$schema", "n");
const scalar = fc.constantFrom(0, 2, "", "a  b", null, true);
const data = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 2 }, scalar, fc.array(tie("value"), { maxLength: 2 }), tie("object")),
  object: fc.dictionary(key, tie("value"), { maxKeys: 3, noNullPrototype: true }),
}));

const DEFINED = ["#/$defs/title", "#/$defs/a~1b", "#/definitions/title", "#/definitions/two%20words"];
const some = (keywords) =>
  fc
    .array(fc.oneof(...Object.entries(keywords).map(([name, value]) => value.map((it) => [name, it]))), {
      maxLength: 3,
    })
    .map(Object.fromEntries);

/** A schema that is `depth` deep at most, and refers to `targets`. `deeper` are those for a value inside this one. */
function schemas(depth, targets, deeper) {
  const own = {
    type: fc.constantFrom("object", "string", "integer", "array", ["string", "null"]),
    required: fc.uniqueArray(key, { maxLength: 2 }),
    enum: fc.array(data.value, { minLength: 1, maxLength: 3 }),
    const: data.value,
    default: data.value,
    minimum: fc.constant(1),
    title: fc.constant("A title"),
    description: fc.constant("long  words ".repeat(30)),
    examples: fc.array(data.value, { maxLength: 1 }),
    ...(targets.length > 0 && { $ref: fc.constantFrom(...targets) }),
  };
  if (depth === 0) return some(own);
  const same = schemas(depth - 1, targets, deeper);
  const inner = fc.oneof({ arbitrary: schemas(depth - 1, deeper, deeper), weight: 5 }, fc.boolean());
  const list = fc.array(same, { minLength: 1, maxLength: 2 });
  const table = (value) => fc.dictionary(key, value, { maxKeys: 3, noNullPrototype: true });
  const holders = some({
    properties: table(inner),
    patternProperties: table(inner),
    additionalProperties: inner,
    items: inner,
    prefixItems: fc.array(inner, { minLength: 1, maxLength: 2 }),
    dependentSchemas: table(same),
    anyOf: list,
    oneOf: list,
    not: same,
  });
  return fc.tuple(some(own), holders).map((parts) => Object.assign({}, ...parts));
}

// A definition refers to later ones, and inside a value to any, so that references recur but never loop.
const ANYWHERE = [...DEFINED, "#", "#/properties/title"];
const definition = (at) => schemas(1, DEFINED.slice(at + 1), ANYWHERE);
const rootSchema = fc.record(
  {
    $schema: fc.constantFrom(DRAFT_7, DRAFT_2020),
    properties: fc.record(
      { title: schemas(2, DEFINED, ANYWHERE), n: schemas(2, DEFINED, ANYWHERE) },
      { noNullPrototype: true },
    ),
    additionalProperties: schemas(1, DEFINED, ANYWHERE),
    $defs: fc.record({ title: definition(0), "a/b": definition(1) }, { noNullPrototype: true }),
    definitions: fc.record({ title: definition(2), "two words": definition(3) }, { noNullPrototype: true }),
  },
  { requiredKeys: ["properties", "$defs", "definitions"], noNullPrototype: true },
);
const someArguments = fc.array(data.object, { minLength: 30, maxLength: 30 });

/** What a validator makes of each of `inputs`. A schema that names no draft is read as 2020-12, as MCP says. */
function verdicts(schema, inputs) {
  const validator = new Validator(structuredClone(schema), schema.$schema === DRAFT_7 ? "7" : "2020-12");
  return inputs.map((input) => validator.validate(input).valid);
}

test("compaction never changes which arguments a schema accepts", (t) => {
  const seen = { accepted: 0, rejected: 0, before: 0, after: 0 };
  check(
    fc.property(rootSchema, someArguments, (schema, inputs) => {
      const compact = compactSchema(structuredClone(schema));
      const expected = verdicts(schema, inputs);
      assert.deepEqual(verdicts(compact, inputs), expected);
      for (const verdict of expected) seen[verdict ? "accepted" : "rejected"]++;
      seen.before += JSON.stringify(schema).length;
      seen.after += JSON.stringify(compact).length;
    }),
    100,
  );
  assert.ok(Math.min(seen.accepted, seen.rejected) > (seen.accepted + seen.rejected) / 5, JSON.stringify(seen));
  t.diagnostic(`${(seen.accepted + seen.rejected) / 30} cases`);
  assert.ok(seen.after < seen.before * 0.8, JSON.stringify(seen));
});

test("a schema fit for listing accepts the same arguments, and is valid in 2020-12 by a second validator", (t) => {
  const ajv = new Ajv2020({ strict: false });
  const slip = fc.constantFrom(
    ...[{}, {}, {}, {}, {}, {}, { type: "float" }, { required: true }, { items: [{}] }, { exclusiveMinimum: true }],
    ...[{ minLength: "1" }, { required: ["n", "n"] }, { anyOf: [] }, { properties: { n: "string" } }, { type: [] }],
  );
  let listed = 0;
  check(
    fc.property(rootSchema, slip, someArguments, (root, slipped, inputs) => {
      const original = { ...root, type: "object", properties: { ...root.properties, slipped } };
      const { schema } = apiSchema(JSON.stringify(original));
      if (!schema) return;
      listed++;
      assert.ok(ajv.validateSchema(schema), ajv.errorsText());
      assert.deepEqual(verdicts(schema, inputs), verdicts(original, inputs));
    }),
  );
  assert.ok(listed > 20, `${listed} listed`);
  t.diagnostic(`${listed} cases`);
});

test("a schema of any shape is compacted, outlined and judged without a fault", (t) => {
  const keyword = fc.constantFrom(
    ...["properties", "required", "type", "items", "enum", "const", "allOf", "anyOf", "not", "pattern", "description"],
    ...["$ref", "$defs", "definitions", "$id", "$anchor", "$schema", "title", "__proto__", "constructor", "toString"],
    ...["a", "a\nb", "請".repeat(90)],
  );
  const leaf = fc.constantFrom(
    ...[
      null,
      true,
      0,
      "",
      "a",
      "array",
      "object",
      "(",
      DRAFT_7,
      "#a",
      "#/%",
      "#/$defs",
      "#/$defs/a",
      "#/$defs/constructor",
    ],
    ...["#", "#/properties/a", "#/properties", "#/allOf/0", "#/allOf/length", "#/title", "#/__proto__", "#/enum/0"],
  );
  const junk = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, leaf, fc.array(tie("value"), { maxLength: 3 }), tie("object"), tie("object")),
    object: fc.array(fc.tuple(keyword, tie("value")), { maxLength: 5 }).map(Object.fromEntries),
  }));
  let cases = 0;
  check(
    fc.property(junk.object, fc.integer({ min: 20, max: 700 }), (schema, maxBytes) => {
      cases++;
      const text = JSON.stringify(schema);
      const compact = compactSchema(schema);
      assert.equal(JSON.stringify(schema), text);
      assert.ok(JSON.stringify(compact).length <= text.length);
      const outline = outlineOf(parametersOf(schema), maxBytes);
      assert.match(outline, /^\{.*\}$/);
      assert.ok(Buffer.byteLength(outline) <= maxBytes + 20);
      const listed = apiSchema(text);
      assert.ok(listed.fault || listed.schema.type === "object");
      assert.match(misfitOf(text, { a: 1 }) ?? "fits", /\w/);
    }),
    100,
  );
  t.diagnostic(`${cases} cases`);
});

test("an outline names every argument that a schema requires, first", () => {
  check(
    fc.property(rootSchema, fc.uniqueArray(key), (root, required) => {
      const shown = outlineOf(parametersOf({ ...root, required }), 700).slice(1, -1);
      const names = shown.split(", ").map((part) => part.split(":")[0]);
      const optional = Object.keys(root.properties).filter((name) => !required.includes(name));
      assert.deepEqual(names, [...required, ...optional.map((name) => `${name}?`)]);
    }),
    30,
  );
});
