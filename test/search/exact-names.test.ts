import assert from "node:assert/strict";
import { test } from "node:test";
import { generateCatalog } from "../../bench/generated/catalog.ts";
import { paths, searcher, tool } from "./support.ts";

const search = searcher([
  tool("web/search", "Look on the web."),
  tool("web/fetch", "Download a page."),
  tool("web/echo", ""),
  tool("web/think", ""),
  tool("web/GitHub", "Front page."),
  tool("code/search_code", "Search the code on GitHub. Search search."),
  tool("code/get_me", "The signed-in GitHub account."),
  tool("code/getUser", ""),
  tool("code/getuser", ""),
  tool("code/ListBuckets", ""),
  tool("code/users.list", "GitHub accounts."),
  tool("code/!pg", ""),
  tool("code/Weekly report", ""),
  tool("code/résumé_lookup", ""),
  tool("decoy/helper", "search fetch echo think get_me getUser ListBuckets users.list weekly report ".repeat(5)),
  ...["a", "b", "c", "d", "e", "f"].map((server) =>
    tool(`${server}/read_file`, `Read a file on drive ${server}${server}.`),
  ),
  { id: "skill:pdf-tools", kind: "skill", name: "pdf-tools", description: "", keywords: [] },
]);
const exact = (query, options) => paths(search(query, options).filter((hit) => hit.exact));

test("every tool of a catalog comes first for its id and its name, in any case", () => {
  const tools = generateCatalog(1500, 7);
  const find = searcher(tools);
  for (const [doc, { id, name, server }] of tools.entries()) {
    for (const query of [id, `${server}/${name}`.toUpperCase()]) assert.equal(find(query)[0].doc, doc, query);
    for (const query of [name, `now use ${name} for it`]) assert.equal(tools[find(query)[0].doc].name, name, query);
  }
});

test("a name is found however it is quoted or qualified", () => {
  const spellings = [
    " get_me\n",
    "GET_ME",
    "`get_me`",
    '"get_me"',
    "get_me()",
    "/get_me",
    "code/get_me",
    "code.get_me",
  ];
  for (const query of [
    ...spellings,
    "mcp__code__get_me",
    "code:get_me",
    "call get_me.",
    "is it 'get_me'?",
    "用 get_me 查",
  ]) {
    assert.deepEqual(exact(query), ["code/get_me"], query);
  }
  for (const name of ["!pg", "users.list", "Weekly report", "résumé_lookup"]) {
    assert.deepEqual(exact(name.normalize("NFD")), [`code/${name}`]);
  }
  assert.deepEqual(exact("skill:pdf-tools"), ["skill:pdf-tools"]);
});

test("of names that differ in case only, the one as typed leads", () => {
  assert.deepEqual(exact("getUser"), ["code/getUser", "code/getuser"]);
  assert.deepEqual(exact("getuser"), ["code/getuser", "code/getUser"]);
});

test("several names in one query all come first, even if one is unknown and one is on many servers", () => {
  for (const separator of [" ", ", ", "\n", ","]) {
    const query = ["read_file", "get_me", "needs_login", "search", "ListBuckets", "users.list"].join(separator);
    const names = exact(query, { limit: 5 }).map((path) => path.split("/")[1]);
    assert.deepEqual(names.sort(), ["ListBuckets", "get_me", "read_file", "search", "users.list"]);
  }
  assert.equal(exact("search fetch echo think").length, 4);
  assert.equal(exact("search, fetch and echo").length, 3);
});

test("an ordinary word in a sentence is not taken for a name", () => {
  for (const query of ["search the code on GitHub", "search code", "Hi, search my code", "I think, so search code."]) {
    assert.deepEqual(exact(query), [], query);
    assert.equal(search(query)[0].path, "code/search_code", query);
  }
  assert.deepEqual(exact("search"), ["web/search"]);
  assert.deepEqual(exact("use `search` for this"), ["web/search"]);
  assert.deepEqual(exact("use ListBuckets for this"), ["code/ListBuckets"]);
});

test("the rest of the query chooses among namesakes, and otherwise none has a lead", () => {
  assert.equal(search("read_file on drive ee")[0].path, "e/read_file");
  const [first, second] = search("read_file");
  assert.ok(second.score > first.score * 0.9);
});

test("a name outside `within` is not a hit", () => {
  assert.deepEqual(exact("search", { within: [[1, 20]] }), []);
  assert.deepEqual(exact("read_file", { within: [[17, 18]] }), ["c/read_file"]);
});

test("a name that most of the catalog shares is still exact", () => {
  const find = searcher(Array.from({ length: 40 }, (_, at) => tool(`s${at}/${at % 2 ? "ping" : "pong"}`)));
  assert.equal(find("ping", { limit: 40 }).filter((hit) => hit.exact && hit.path.endsWith("/ping")).length, 20);
});
