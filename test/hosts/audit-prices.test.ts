// The audit's dollars against those that the real Claude Code works out for the same calls.
import assert from "node:assert/strict";
import { test } from "node:test";
import { builtSandbox } from "../support/sandbox.ts";
import { harness } from "./support/harness.ts";

function usage(read, more) {
  const cache_creation = { ephemeral_5m_input_tokens: 2000, ephemeral_1h_input_tokens: 7000 };
  const input = { input_tokens: 300, cache_creation_input_tokens: 9000, cache_read_input_tokens: read, cache_creation };
  return { ...input, output_tokens: 1100, ...more };
}

const CALLS = [
  usage(40_000),
  usage(150_000),
  usage(40_000, { speed: "fast" }),
  usage(40_000, { inference_geo: "us", server_tool_use: { web_search_requests: 2 } }),
];

for (const model of ["opus", "sonnet", "haiku", "fable", "claude-opus-4-6", "claude-opus-4-8", "claude-sonnet-4-5"]) {
  test(`the dollars for ${model} are Claude Code's own`, async (t) => {
    const box = builtSandbox(t);
    const { events } = await harness(box, "claude").session({
      model,
      prompts: CALLS.map(() => "go"),
      script: CALLS.map((billed) => ({ blocks: [{ text: "ok" }], usage: billed })),
    });
    const own = events.findLast(({ type }) => type === "result").total_cost_usd;
    const { usd, calls } = await box.json(["audit"]);
    assert.equal(calls, CALLS.length);
    assert.ok(Math.abs(usd - own) < 1e-6, `${usd} for ${own}`);
  });
}
