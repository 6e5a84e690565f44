import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { pack } from "msgpackr/pack";
import { withChecksums } from "../../engine/base/cache/checked-file.ts";
import { servedCapabilities } from "../../engine/catalog/server-capabilities.ts";
import { Snapshot } from "../../engine/catalog/snapshot.ts";
import { buildSnapshot } from "../../engine/catalog/snapshot-builder.ts";
import { DEFAULT_RANKING } from "../../engine/config/ranking.ts";
import { readPrompt, readResource, readTool } from "../../engine/downstream/protocol/list-entries.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";

const NO_GUARDS = { exclude: [], confirm: [], ask: [] };
const odd = fc.constantFrom(
  ..."_ - / : . \0 \n \ud800 \udfff \ufeff é 漢字 😀 __proto__ constructor getHTTPs ß İ".split(" "),
  " ",
);
const word = fc.oneof(
  fc.constantFrom("read", "files", "send", "mail"),
  odd,
  fc.string({ unit: "binary", maxLength: 4 }),
);
const text = fc
  .tuple(fc.array(word, { maxLength: 8 }), fc.constantFrom(1, 1, 1, 40))
  .map(([words, times]) => words.join("").repeat(times));
const entry = fc.record({
  name: text,
  title: text,
  uri: text,
  description: text,
  _meta: fc.record({ "anthropic/searchHint": text }),
  inputSchema: fc.record({
    properties: fc.oneof(fc.jsonValue(), fc.dictionary(word, fc.record({ description: text }))),
  }),
});
const item = fc
  .tuple(fc.constantFrom(readTool, readTool, readPrompt, readResource), entry)
  .map(([read, given]) => read(given))
  .filter((listed) => typeof listed !== "string");
const catalogs = fc.array(fc.array(item, { maxLength: 12 }), { minLength: 1, maxLength: 3 });

/** Builds a snapshot from lists on disk. Gives its path, and what the servers listed. */
function built(dir, lists) {
  const servers = lists.map((items, at) => {
    const listPath = join(dir, `${at}.list`);
    writeFileSync(listPath, withChecksums([pack({ items, warnings: [] })]));
    return { name: `s${at}`, origin: "config", aliases: [], policies: [], listPath };
  });
  const path = join(dir, "catalog");
  buildSnapshot({ path, servers, assets: [], exclude: [], ranking: DEFAULT_RANKING });
  const all = servers.flatMap((server, at) => [
    ...servedCapabilities(server, { items: lists[at] }, NO_GUARDS).values(),
  ]);
  return { path, all: all.sort((a, b) => (a.id < b.id ? -1 : 1)) };
}

function using(path, use) {
  const snapshot = new Snapshot(path);
  try {
    return use(snapshot);
  } finally {
    snapshot.close();
  }
}

test("a catalog file gives back whatever servers listed, and answers any query", (t) => {
  const { dir } = sandbox(t);
  const property = fc.property(catalogs, fc.array(text, { maxLength: 5 }), (lists, queries) => {
    const { path, all } = built(dir, lists);
    using(path, (snapshot) => {
      assert.deepEqual(snapshot.list(), all);
      for (const capability of all) {
        assert.deepEqual(snapshot.get(capability.id), capability);
        assert.ok(snapshot.search(capability.id, all.length).some((hit) => hit.capability.id === capability.id));
      }
      for (const query of queries) {
        const hits = snapshot.search(query, 5, (kind, server) => kind === "tool" && server === "s0");
        assert.ok(
          hits.every(({ capability, score }) => capability.id.startsWith("mcp:s0/") && score > 0 && score < Infinity),
        );
      }
    });
  });
  check(property, 40);
});

const place = fc.nat();
const damage = fc.oneof(
  fc.tuple(place, fc.nat(7)).map(
    ([at, bit]) =>
      (bytes) =>
        bytes.fill(bytes[at % bytes.length] ^ (1 << bit), at % bytes.length, (at % bytes.length) + 1),
  ),
  place.map((at) => (bytes) => bytes.subarray(0, at % bytes.length)),
  place.map((at) => (bytes) => bytes.subarray(at % bytes.length)),
  fc.tuple(place, fc.constantFrom(0, 255)).map(
    ([at, byte]) =>
      (bytes) =>
        bytes.fill(byte, at % bytes.length),
  ),
  fc.tuple(place, place, fc.constantFrom(4, 512, 4096)).map(([to, from, size]) => (bytes) => {
    const block = (at) => (at * size) % bytes.length;
    return bytes.copyWithin(block(to), block(from), block(from) + size);
  }),
  fc.tuple(place, fc.uint8Array()).map(
    ([at, more]) =>
      (bytes) =>
        Buffer.concat([bytes.subarray(0, at % bytes.length), more, bytes.subarray(at % bytes.length)]),
  ),
  fc.constant((bytes) => Buffer.concat([bytes, bytes])),
);

test("a damaged catalog file gives the right answer or says that it is damaged", (t) => {
  const { dir } = sandbox(t);
  const property = fc.property(
    catalogs,
    fc.array(damage, { minLength: 8, maxLength: 20 }),
    text,
    (lists, damages, query) => {
      const { path, all } = built(dir, lists);
      const questions = [
        (snapshot) => snapshot.list((kind) => kind === "tool"),
        (snapshot) => snapshot.search(`${query} read mail`, 5),
        (snapshot) => snapshot.get(all[0]?.id ?? ""),
        (snapshot) => snapshot.problems,
      ];
      const [whole, answers] = [readFileSync(path), questions.map((ask) => using(path, ask))];
      for (const spoil of damages) {
        writeFileSync(path, spoil(Buffer.from(whole)));
        for (const [at, ask] of questions.entries()) {
          try {
            assert.deepEqual(using(path, ask), answers[at]);
          } catch (error) {
            if (error.code !== "corrupt-cache") throw error;
          }
        }
      }
    },
  );
  check(property, 15);
});
