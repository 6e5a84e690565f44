import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { addLesson, readHistory, trimHistory } from "../../engine/search/learning/history.ts";
import { RecentSearches } from "../../engine/search/learning/recent-searches.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { idsOf, OFFICE, office, toolServer } from "../support/meaning.ts";
import { inSession } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";

const HISTORY = "~/.autorouter/learned.jsonl";
const PAY = "mcp:office/pay_invoice";

/** What one `search` command finds. */
const search = async (box, query) => (await inSession(box, (session) => session.find(query))).value;

function everythingIn(folder) {
  const paths = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  return paths.flatMap((path) => (statSync(path).isFile() ? readFileSync(path, "latin1") : [])).join();
}

describe("learning", { concurrency: 3 }, () => {
  test("a search and a successful call teach this session and later ones, until --forget", async (t) => {
    const box = sandbox(t);
    office(box);
    const host = await connectInProcess(box);
    assert.notEqual(hitIds(await host.find("message the plumber's dues"))[0], PAY);
    await host.call(PAY, { amount: "the secret argument" });
    assert.equal(hitIds(await host.find("message the plumber's dues"))[0], PAY);
    await host.close();

    assert.equal(
      readFileSync(box.path(HISTORY), "utf8"),
      `{"query":"message the plumber's dues","relevant":["${PAY}"]}\n`,
    );
    assert.equal(statSync(box.path(HISTORY)).mode & 0o777, 0o600);
    const { hits } = await box.json(["search", "plumber"]);
    assert.deepEqual([hits[0].capability.id, hits[0].reason], [PAY, "past searches"]);
    await box.run(["reindex", "--forget"]);
    assert.doesNotMatch(everythingIn(box.home), /plumber|secret argument/);
    assert.deepEqual(idsOf(await search(box, "plumber")), []);
  });

  test("search and call at the command line teach too, with configured secrets left out", async (t) => {
    const box = sandbox(t);
    box.config({ import: [], servers: { office: { ...toolServer(box), env: { API_TOKEN: "hunter2hunter2" } } } });
    await box.run(["search", "plumber", "hunter2hunter2"]);
    await box.run(["call", PAY]);
    assert.deepEqual(readHistory(box.path(HISTORY)), [{ query: "plumber [redacted]", id: PAY }]);
  });

  test("a lesson puts a tool first, but does not make it safe to run unseen", async (t) => {
    const box = sandbox(t);
    office(box);
    box.write(HISTORY, '{"query":"inbox message","relevant":["mcp:office/delete_mail"]}');
    const text = await (await connectInProcess(box)).find("inbox message", { auto: true, arguments: {} });
    assert.match(text, /Not run: mcp:office\/delete_mail is not clearly the best match/);
  });

  test("a failed call teaches nothing", async (t) => {
    const box = sandbox(t);
    const failing = toolServer(box, OFFICE, { "tools/call": { content: [], isError: true } });
    box.config({ import: [], servers: { office: failing } });
    const host = await connectInProcess(box);
    await host.find("pay");
    assert.equal((await host.call(PAY)).isError, true);
    await host.close();
    assert.equal(existsSync(box.path(HISTORY)), false);
  });

  test("learn: false neither uses the history nor stores a query", async (t) => {
    const box = sandbox(t);
    office(box, { learn: false });
    box.write(HISTORY, `{"query":"plumber","relevant":["${PAY}"]}\n`);
    assert.deepEqual(idsOf(await search(box, "plumber zebra")), []);
    await box.run(["call", PAY]);
    assert.doesNotMatch(everythingIn(box.home), /zebra/);
  });

  test("a history that cannot be read costs a note, and not the search", async (t) => {
    const box = sandbox(t);
    office(box);
    box.write(HISTORY, Uint8Array.of(0xff, 0xfe, 0x7b));
    const found = await box.json(["search", "invoice"]);
    assert.deepEqual(idsOf(found), [PAY]);
    assert.match(found.note, /learned\.jsonl: is not UTF-8 text.*Save it as UTF-8.*reindex --forget/);

    box.write(HISTORY, `{"query":"tab","relevant":["${PAY}"]}\r\n\r\n{"query":"two","relevant":["a"],}\r\n{}`);
    const edited = await search(box, "tab");
    assert.deepEqual(idsOf(edited), [PAY]);
    assert.match(edited.notes[0].message, /learned\.jsonl:3: is not a lesson, and is passed over, like 1 later line\./);
  });
});

test("the first released history still opens, also as an editor saved it or a crash cut it", (t) => {
  const path = sandbox(t).write(
    HISTORY,
    '\ufeff{"query":"one","relevant":["mcp:a/b"]}\r\n\r\n{"query":"two","relevant":["skill:c"],"later":1}\r\n{"query":"thr',
  );
  addLesson(path, { query: "four", id: "mcp:a/b" });
  assert.deepEqual(readHistory(path), [
    { query: "one", id: "mcp:a/b" },
    { query: "two", id: "skill:c" },
    { query: "four", id: "mcp:a/b" },
  ]);
});

test("the history keeps the newest 20 wordings of a capability and 2,000 in all, and its file is cut to them", async (t) => {
  const line = (at, id) => JSON.stringify({ query: `${at} ${"x".repeat(280)}`, relevant: [id] });
  const lines = Array.from({ length: 8000 }, (_, at) => line(at, at < 7900 ? `mcp:s/${at}` : "mcp:s/busy"));
  const path = sandbox(t).write(HISTORY, lines.join("\n"));
  const lessons = readHistory(path);
  assert.equal(lessons.length, 2000);
  const busy = lessons.filter(({ id }) => id === "mcp:s/busy");
  assert.deepEqual([busy.length, Number.parseInt(busy[0].query, 10)], [20, 7980]);
  await trimHistory(path);
  assert.equal(readFileSync(path, "utf8").trim().split("\n").length, 2000);
  assert.deepEqual(readHistory(path), lessons);
});

test("a call is put down to the search that showed it, once, and not to an old or unrelated one", () => {
  const recent = new RecentSearches();
  recent.add("first", ["a", "b"], 0);
  recent.add("second", ["c"], 1);
  assert.equal(recent.wordingFor("a", 2), "first");
  assert.equal(recent.wordingFor("a", 2), undefined);
  assert.equal(recent.wordingFor("missed", 2), "second");
  assert.equal(recent.wordingFor("unrelated", 2), undefined);
  recent.add("third", [], 3);
  assert.equal(recent.wordingFor("unrelated", 4), undefined);
  assert.equal(recent.wordingFor("b", 3_600_000), undefined);
});
