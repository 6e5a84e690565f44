// Prices the same calls with the audit and with ccusage, for models that ccusage prices at one rate.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { BenchOptions, Finding } from "../finding.ts";
import { AUTOROUTER, installCcusage } from "./audit.ts";

const MODELS = {
  claude:
    `claude-opus-4-1-20250805 claude-opus-4-5-20251101 claude-opus-4-6 claude-opus-4-8 claude-opus-5 claude-fable-5-1
    claude-sonnet-4-5-20250929 claude-sonnet-4-6 claude-sonnet-5 claude-haiku-4-5-20251001`.split(/\s+/),
  codex: "gpt-5 gpt-5-codex gpt-5.2-codex gpt-5.3-codex gpt-5.4 gpt-5.4-mini gpt-5.5 gpt-5.6-sol gpt-6-astra".split(
    " ",
  ),
};
const timestamp = "2026-12-20T10:00:00.000Z";

/** The path and the lines of a transcript with one call. */
function transcriptOf(harness: string, model: string): [string, object[]] {
  if (harness === "claude") {
    const cache_creation = { ephemeral_5m_input_tokens: 2000, ephemeral_1h_input_tokens: 7000 };
    const input = { input_tokens: 300, cache_read_input_tokens: 60_000, cache_creation_input_tokens: 9000 };
    const message = { id: "m", model, usage: { ...input, cache_creation, output_tokens: 1100 } };
    return [
      ".claude/projects/-shop/s.jsonl",
      [{ type: "assistant", timestamp, sessionId: "s", requestId: "r", message }],
    ];
  }
  const usage = { input_tokens: 70_000, cached_input_tokens: 61_000, output_tokens: 1100, total_tokens: 71_100 };
  const payload = { type: "token_count", info: { total_token_usage: usage, last_token_usage: usage } };
  const lines = [
    { timestamp, type: "turn_context", payload: { model } },
    { timestamp, type: "event_msg", payload },
  ];
  return [".codex/sessions/2026/12/20/rollout-s.jsonl", lines];
}

export async function auditPrices({ workDir }: BenchOptions): Promise<Finding[]> {
  const ccusage = installCcusage(join(workDir, "ccusage"));
  const home = join(workDir, "one-call");
  const printedBy = ([program = "", ...args]: readonly string[]): string =>
    execFileSync(program, args, { env: { HOME: home, PATH: "" }, encoding: "utf8" });

  function differenceFor(harness: string, model: string): number {
    const [path, lines] = transcriptOf(harness, model);
    rmSync(home, { recursive: true, force: true });
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    const { usd } = JSON.parse(printedBy([...AUTOROUTER.command, "--harness", harness]));
    const { totals } = JSON.parse(printedBy([ccusage, harness, "daily", "--offline", "--json"]));
    const theirs = totals.totalCost ?? totals.costUSD;
    if (!(usd > 0 && theirs > 0)) throw new Error(`${model} has no price: ${usd} here, and ${theirs} in ccusage.`);
    return Math.abs(usd / theirs - 1);
  }

  return Object.entries(MODELS).map(([harness, models]) => ({
    name: `Largest difference from ccusage's dollars, ${harness}`,
    value: 100 * Math.max(...models.map((model) => differenceFor(harness, model))),
    unit: "%",
    atMost: 1,
    detail: `${models.length} models`,
  }));
}
