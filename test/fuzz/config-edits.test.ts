import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { getNodeValue, parseTree } from "jsonc-parser";
import { parse } from "smol-toml";
import { parseTOML } from "toml-eslint-parser";
import { parseJsonc } from "../../engine/base/formats/jsonc.ts";
import { memberSources } from "../../engine/base/formats/jsonc-edit.ts";
import { outline } from "../../engine/base/formats/toml-outline.ts";
import { applyChanges, undoChanges } from "../../engine/setup/plan/change.ts";
import { Draft } from "../../engine/setup/plan/draft.ts";
import { check } from "../support/property.ts";
import { edits, jsoncText, jsoncWithData, mutated, pathsIn, tomlText } from "./documents.ts";

const isTable = (it) => typeof it === "object" && it !== null && !Array.isArray(it) && !(it instanceof Date);
const at = (data, path) =>
  path.reduce((it, key) => (isTable(it) && Object.hasOwn(it, key) ? it[key] : undefined), data);
const notes = (text) => text.match(/note-\d+;/g) ?? [];

function orUndefined(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function referenceJsonc(text) {
  const errors = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors.length > 0 || (tree && tree.type !== "object")) throw new Error("not an object in JSONC");
  return tree ? getNodeValue(tree) : {};
}

/** Data as sorted lists. With `isPruned`, a table that holds nothing is the same as none. */
function canonical(data, isPruned = false) {
  if (Array.isArray(data)) return { list: data.map((item) => canonical(item)) };
  if (!isTable(data)) return data instanceof Date ? { date: data.toISOString() } : data;
  return Object.keys(data)
    .sort()
    .map((key) => [key, canonical(data[key], isPruned)])
    .filter(([, item]) => !(isPruned && item.length === 0 && Array.isArray(item)));
}

function withValue(data, [key, ...rest], value) {
  const inner = rest.length > 0 ? withValue(at(data, [key]) ?? {}, rest, value) : value;
  const others = Object.entries(data).filter(([name]) => name !== key);
  return Object.fromEntries(inner === undefined ? others : [...others, [key, inner]]);
}

/** Only a key that is given twice may stop an edit, and then the message names it. */
function unlessRepeated(work) {
  try {
    work();
  } catch (error) {
    if (!/^f\.json:\d+:\d+: ".*" is given twice/s.test(error.message)) throw error;
  }
}

test("JSONC is accepted and read as the reference parser does, and a refusal names its place", () =>
  check(
    fc.property(mutated(jsoncText), (text) => {
      const expected = orUndefined(() => referenceJsonc(text));
      if (expected) assert.deepEqual(canonical(parseJsonc("f", text)), canonical(expected));
      else assert.throws(() => parseJsonc("f", text), { message: /^f:\d+:\d+: [a-z]/ });
    }),
  ));

test("JSONC in any spelling gives the data that it was written from, and each member's text holds that member", () =>
  check(
    fc.property(jsoncWithData, ([text, data]) => {
      assert.deepEqual(canonical(parseJsonc("f", text)), canonical(data));
      const paths = pathsIn(data);
      const sources = memberSources("f", text, paths);
      assert.deepEqual(
        sources.map((source) => canonical(parseJsonc("f", `{"v":${source}}`).v)),
        paths.map((path) => canonical(at(data, path))),
      );
    }),
  ));

const parseTomlData = (text) => parse(text, { integersAsBigInt: "asNeeded" });
const allOf = (statements) => statements.flatMap((it) => [it, ...allOf(it.body)]);

test("the outline of a TOML file, made table by table, has the paths and ranges of one syntax tree of all of it", () =>
  check(
    fc.property(mutated(tomlText), (unended) => {
      const text = `${unended}\n`;
      const [data, tree] = [() => parseTomlData(text), () => parseTOML(text, { tomlVersion: "1.1" })].map(orUndefined);
      // A byte order mark is taken off before a text gets here.
      if (!data || !tree || text.startsWith("\ufeff")) return;
      const expected = (base) => (node) => {
        const path = [...base, ...node.key.keys.map((key) => key.name ?? key.value)];
        return [path, ...node.range, node.value?.range[0], (node.body ?? node.value.body ?? []).map(expected(path))];
      };
      const found = ({ path, start, end, valueStart, body }) => [path, start, end, valueStart, body.map(found)];
      const statements = outline("f", text, new Set(Object.keys(data)));
      assert.deepEqual(statements.map(found), tree.body[0].body.map(expected([])));
    }),
  ));

test("each value in the outline of a TOML file is the one that a second parser finds at its path", () =>
  check(
    fc.property(tomlText, (text) => {
      const data = parseTomlData(text);
      const statements = allOf(outline("f", text, new Set(Object.keys(data))));
      for (const { path, valueStart, end, comma } of statements) {
        // `at` does not look into a list of tables.
        if (valueStart === undefined || at(data, path) === undefined) continue;
        assert.deepEqual(canonical(parseTomlData(`v = ${text.slice(valueStart, end)}`).v), canonical(at(data, path)));
        assert.equal(comma !== undefined && text[comma] === ",", /^\s*,/.test(text.slice(end)));
      }
      for (const path of pathsIn(data)) {
        assert.ok(statements.some((it) => path.every((key, depth) => it.path[depth] === key)));
      }
    }),
  ));

for (const [file, texts, reference] of [
  ["f.json", jsoncText, referenceJsonc],
  ["f.toml", tomlText, parseTomlData],
]) {
  test(`${file}: a run of edits gives the data that it should, with the file's own line ends`, () =>
    check(
      fc.property(mutated(texts), edits, (text, steps) => {
        let model = orUndefined(() => reference(text));
        if (!model || text.startsWith("\ufeff")) return;
        unlessRepeated(() => {
          const draft = new Draft(file, text);
          for (const { place, keys, value } of steps) {
            const places = [[], ...pathsIn(model)];
            const start = places[place % places.length];
            const path = isTable(at(model, start)) ? [...start, ...keys] : start;
            const isOpen = path.every((_, depth) => isTable(at(model, path.slice(0, depth)) ?? {}));
            if (path.length === 0 || !isOpen) continue;
            draft.set(path, value);
            model = withValue(model, path, value);
          }
          const edited = draft.finish();
          assert.deepEqual(canonical(reference(edited), true), canonical(model, true));
          const strayEnd = /(?<!\r)\n/;
          if (text.includes("\r\n") && !strayEnd.test(text)) assert.doesNotMatch(edited, strayEnd);
        });
      }),
    ));

  test(`${file}: members that are taken out come back with their data, and no comment outside them is lost`, () =>
    check(
      fc.property(texts, fc.array(fc.nat(), { minLength: 1, maxLength: 4 }), (text, places) => {
        const data = reference(text);
        const all = pathsIn(data);
        const isWithin = (path, outer) => outer.every((key, depth) => path[depth] === key);
        const chosen = [...new Set(places.map((place) => all[place % all.length]).filter(Boolean))];
        const paths = chosen.filter((path) => !chosen.some((other) => other !== path && isWithin(path, other)));
        const changes = paths.map((path) => ({ kind: "member", path, before: at(data, path) }));

        const { text: emptied, made } = applyChanges(file, text, changes);
        const { text: restored, left } = undoChanges(file, emptied, made);

        for (const path of paths) assert.equal(at(reference(emptied), path), undefined);
        assert.deepEqual([canonical(reference(restored)), left], [canonical(data), []]);
        // Only what stands between a key and its value is neither inside a member nor outside it.
        const kept = notes(
          text.replace(/"((?:\s|\/\*.*?\*\/|\/\/[^\r\n]*[\r\n])*:(?:\s|\/\*.*?\*\/|\/\/[^\r\n]*[\r\n])*)/g, ""),
        );
        assert.deepEqual(
          kept.filter((note) => !restored.includes(note)),
          [],
        );
      }),
    ));
}
