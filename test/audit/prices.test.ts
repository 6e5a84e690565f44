import assert from "node:assert/strict";
import { test } from "node:test";
import { calcPrice, waitForUpdate } from "@pydantic/genai-prices";
import fc from "fast-check";
import { NEWER_MODELS } from "../../engine/audit/model/newer-prices.ts";
import { listedModelOf, readPriceList } from "../../engine/audit/model/price-list.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";
import { assistant, auditOf, FOLDER, growing, jsonl } from "./support.ts";

const SMALL = { input: 1000, write: 2000, hourly: 3000, read: 40_000, output: 500 };

function auditOfCalls(box, ...records) {
  box.write(`${FOLDER}/a.jsonl`, jsonl(records));
  return auditOf(box);
}

/** The dollars for one call, to a millionth. `more` goes into its usage. */
async function usdOf(box, model, tokens, { more, ...fields } = {}) {
  const call = assistant("m", tokens, [], { model, ...fields });
  Object.assign(call.message.usage, more);
  const { usd } = await auditOfCalls(box, call);
  return usd === null ? null : Number(usd.toFixed(6));
}

test("each kind of token has its model's own price, and `cost` is the same for every model", async (t) => {
  const box = sandbox(t);
  const report = await auditOfCalls(
    box,
    assistant("a", SMALL, [], { model: "claude-opus-5-6" }),
    assistant("b", SMALL, [], { model: "claude-haiku-4-5-20251001" }),
  );
  assert.deepEqual(
    report.models.map(({ model, cost, usd }) => [model, cost, Math.round(usd * 1e6)]),
    [
      ["claude-opus-5-6", 16_000, 4000 + 10_000 + 24_000 + 8000 + 10_000],
      ["claude-haiku-4-5-20251001", 16_000, 16_000],
    ],
  );
  const kinds = report.kinds.map(({ kind, count, usd }) => [kind, count, Math.round(usd * 1e6)]);
  assert.deepEqual(kinds, [
    ["cacheRead", 80_000, 12_000],
    ["cacheWrite5m", 4000, 12_500],
    ["cacheWrite1h", 6000, 30_000],
    ["uncachedInput", 2000, 5000],
    ["output", 1000, 12_500],
  ]);
  assert.match((await box.run(["audit"])).stdout, /claude-opus-5-6 .* \$0\.06 +77\.8%/);
});

test("a long context moves the whole call to the higher rates, for as long as that price held", async (t) => {
  const box = sandbox(t);
  assert.equal(await usdOf(box, "claude-haiku-5-5", { read: 100_000, output: 1000 }), 0.0015);
  assert.equal(await usdOf(box, "claude-haiku-5-5", { input: 20, read: 100_000, output: 1000 }), 0.00751);
  assert.equal(await usdOf(box, "gpt-6.3-astra", { input: 300_000, output: 1000 }), 4.86);
  const on = (timestamp) => usdOf(box, "claude-opus-4-6", { input: 300_000 }, { timestamp });
  assert.deepEqual([await on("2026-03-12T23:59:59Z"), await on("2026-03-13T00:00:00Z")], [3, 1.5]);
});

test("fast mode, inference in the US and web searches cost more", async (t) => {
  const box = sandbox(t);
  const usd = (model, more) => usdOf(box, model, { input: 100_000 }, { more });
  const searches = { server_tool_use: { web_search_requests: 3 } };
  assert.equal(await usd("claude-opus-5-6", { speed: "fast" }), 0.8);
  assert.equal(await usd("claude-opus-4-6", { speed: "fast" }), 3);
  assert.equal(await usd("claude-opus-5-6", { speed: "fast", inference_geo: "us", ...searches }), 0.91);
  assert.equal(await usd("claude-opus-5-6", { speed: "standard", inference_geo: "global" }), 0.4);
});

test("a model has its price under the name that Bedrock, Vertex or a gateway gives it", async (t) => {
  const box = sandbox(t);
  for (const [usd, ...names] of [
    [0.3, "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5@20250929", "anthropic/claude-sonnet-4.5"],
    [0.4, "global.anthropic.claude-opus-5-6-v1", "claude-opus-5-6[1m]", "Claude-Opus-5.6", "claude-opus-5-6-20261201"],
    [0.8, "openai/gpt-6.3-astra", "gpt-6.3-astra-2026-12-01"],
    [null, "claude-opus-5-7", "claude-opus-5-60", "gpt-6.3-astra-mini", "llama3:8b", "constructor"],
  ]) {
    for (const name of names) assert.equal(await usdOf(box, name, { input: 100_000 }), usd, name);
  }
});

test("any model of the library costs what the library says, at any size and time", async (t) => {
  const box = sandbox(t);
  const makers = (await waitForUpdate()).filter((provider) => provider.model_match);
  const pricesOf = ({ prices }) => (Array.isArray(prices) ? prices.map((it) => it.prices) : [prices]);
  const models = makers
    .flatMap((maker) => maker.models)
    .filter((model) =>
      pricesOf(model).every((prices) => prices.input_mtok && prices.output_mtok && !prices.requests_kcount),
    )
    .filter(({ id }) => calcPrice({}, id));
  const amount = fc.integer({ min: 1, max: 120_000 });
  const call = fc.record({
    tokens: fc.record({ input: amount, write: amount, hourly: amount, read: amount, output: amount }),
    time: fc.date({ min: new Date("2025-01-01"), max: new Date("2027-06-01"), noInvalidDate: true }),
  });
  const property = fc.asyncProperty(call, async ({ tokens, time }) => {
    const { input, write, hourly, read, output } = tokens;
    const records = models.map(({ id }, at) =>
      assistant(`m${at}`, tokens, [], { model: id, timestamp: time.toISOString() }),
    );
    const usage = {
      input_tokens: input + write + hourly + read,
      cache_write_tokens: write + hourly,
      cache_write_1h_tokens: hourly,
      cache_read_tokens: read,
      output_tokens: output,
    };
    const report = await auditOfCalls(box, records);
    assert.ok(report.models.length > 150);
    for (const { model, usd, calls } of report.models) {
      const expected = calcPrice(usage, model, { timestamp: time }).total_price;
      assert.ok(Math.abs(usd / calls / expected - 1) < 1e-9, `${model}: ${usd / calls} for ${expected}`);
    }
  });
  await check(property, 8);
});

test("the table of newer models has none that the library has", () => {
  const nameOf = ({ pattern }) => pattern.slice(1, pattern.indexOf("("));
  const spellings = (name) => [
    name.replaceAll("[.-]", "-"),
    name.replace(/(\d)\[\.-\](\d)/, "$1.$2").replaceAll("[.-]", "-"),
  ];
  const list = readPriceList();
  assert.ok(listedModelOf(list, spellings("gpt[.-]6[.-]1[.-]sol")[1]));
  assert.deepEqual(
    NEWER_MODELS.flatMap((model) => spellings(nameOf(model))).filter((name) => listedModelOf(list, name)),
    [],
  );
});

test("a model without a price is named and left out, and never counted as free", async (t) => {
  const box = sandbox(t);
  const report = await auditOfCalls(box, assistant("a", SMALL), assistant("b", SMALL, [], { model: "house-model" }));
  assert.deepEqual(report.prices.unpriced, ["house-model"]);
  assert.deepEqual(
    report.models.map(({ usd }) => usd),
    [report.usd, null],
  );
  assert.match((await box.run(["audit"])).stdout, /No price is known for house-model, so the dollars leave out 1 call/);

  const contexts = Array.from({ length: 120 }, (_, at) => 20_000 + at * 3000);
  const alone = await auditOfCalls(box, growing(contexts, { model: "house-model" }));
  assert.deepEqual([alone.usd, alone.shares[0].usd, alone.advice[0].usd], [null, null, null]);
  assert.ok(alone.advice[0].saving > 0.1);
  const { stdout } = await box.run(["audit", "--html", "page.html"]);
  assert.match(stdout, /120 calls, none of them with a known price/);
  assert.doesNotMatch(stdout, /\$|NaN/);
});

test("the person's prices win, a name over a pattern, and a mistake in them is a warning", async (t) => {
  const box = sandbox(t);
  const prices = {
    "claude-*": { input: 10, output: 0 },
    "claude-opus-5-6": { input: 1, output: 2, cacheRead: 0.5, cacheWrite: 3, cacheWrite1h: 4 },
    "House-Model": { input: 0, output: 0 },
  };
  box.config({ prices });
  assert.equal(await usdOf(box, "claude-opus-5-6", SMALL), 0.04);
  assert.equal(await usdOf(box, "claude-haiku-4-5", SMALL), 0.135);
  assert.equal(await usdOf(box, "house-model", SMALL), 0);
  assert.deepEqual((await auditOf(box)).prices.own, ["house-model"]);

  box.config({ prices: { "house-model": { input: "$3", output: 15 } } });
  const { usd, warnings } = await auditOf(box);
  assert.equal(usd, null);
  assert.match(warnings.join(), /config\.json:\d+.*prices.*input/);
});

test("what Claude Code's own total has beyond the recorded calls is given apart, where the two can be compared", async (t) => {
  const box = sandbox(t);
  const call = (id, hoursAgo, fields) =>
    assistant(id, { input: 250_000 }, [], {
      timestamp: new Date(Date.now() - hoursAgo * 3_600_000).toISOString(),
      ...fields,
    });
  const total = (totalCostUSD) => ({ type: "cost-state", totalCostUSD });
  const [first, second] = [call("a", 5), call("b", 1)];
  box.write(`${FOLDER}/main.jsonl`, jsonl([first, total(1.1), second, total(3.5)]));
  box.write(`${FOLDER}/main/subagents/agent-a.jsonl`, jsonl([call("c", 2, { isSidechain: true })]));
  const copies = [first, second].map((line) => ({ ...line, sessionId: "fork", requestSessionId: "main" }));
  box.write(`${FOLDER}/fork.jsonl`, jsonl([copies, call("d", 0, { sessionId: "fork" }), total(4.5)]));
  const { usd, usdUnrecorded } = await box.json(["audit"]);
  assert.deepEqual([usd, usdUnrecorded], [4, 0.5]);
  assert.match((await box.run(["audit"])).stdout, /own\s+totals\s+have\s+\$0\.50\s+more/);

  const between = Date.now() - 3 * 3_600_000;
  for (const period of [{ sinceMs: between }, { untilMs: between }])
    assert.equal((await auditOf(box, period)).usdUnrecorded, 0);
  box.config({ prices: { "claude-*": { input: 1, output: 1 } } });
  assert.equal((await auditOf(box)).usdUnrecorded, 0);
});

test("the replay uses each model's own prices, and the rates of the context that it replays", async (t) => {
  const box = sandbox(t);
  const contexts = Array.from({ length: 300 }, (_, at) => 20_000 + at * 1100);
  const windowOf = async (model) => (await auditOfCalls(box, growing(contexts, { model, output: 100 }))).window;
  const [dearReads, cheapReads] = [await windowOf("claude-opus-5"), await windowOf("claude-opus-5-6")];
  assert.ok(cheapReads.recommended > dearReads.recommended, `${cheapReads.recommended} and ${dearReads.recommended}`);
  // Above 100k this model costs five times as much, so the window that compacts at 87k is the last cheap one.
  assert.ok((await windowOf("claude-haiku-5-5")).recommended <= 120_000);
});
