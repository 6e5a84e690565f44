// What the price library lacks. Claude's figures are what Claude Code 2.1.358 charges, and test/hosts/audit-prices.test.ts
// checks them against it. OpenAI's and Google's are from the table of models in Pi 1.10.0. Remove a row when the
// library has its model.
import type { Band, ListedModel } from "./listed-prices.ts";

/** The day on which the later of those two was published. */
export const NEWER_PRICES_DATE = "2026-12-24";

type Row = readonly [name: string, input: number, cacheRead: number, output: number];

/** US dollars for a million tokens. */
const CLAUDE: readonly Row[] = [
  ["claude-opus-5-6", 4, 0.2, 20],
  ["claude-sonnet-5-6", 2, 0.1, 10],
  ["claude-fable-5-2", 8, 0.2, 40],
];
const OPENAI: readonly Row[] = [
  ["gpt-6-cyber", 20, 2, 100],
  ["gpt-6.1-terra", 1, 0.05, 5],
  ["gpt-6.2-sol", 2, 0.1, 10],
  ["gpt-6.2-astra", 8, 0.4, 40],
  ["gpt-6.3-astra", 8, 0.4, 40],
];
const GOOGLE: readonly Row[] = [
  ["gemini-4-carbon", 4, 0.2, 20],
  ["gemini-4-hydrogen", 1.5, 0.075, 7.5],
  ["gemini-4-neon", 3, 0.15, 15],
];

/** Above this much input, OpenAI charges twice for the input and half as much again for the output. */
const OPENAI_LONG_TOKENS = 272_000;

/** `write` and `write1h` are the prices of cache writes, as multiples of the price of input. */
function band([, input, cacheRead, output]: Row, write: number, write1h = write): Band {
  const writes = { cacheWrite: input * write, cacheWrite1h: input * write1h };
  return { aboveTokens: 0, input, cacheRead, output, ...writes, webSearch: 0.01 };
}

/** A model is also named with dots for hyphens, and with a date after it. */
function model([name]: Row, ...bands: Band[]): ListedModel {
  return {
    pattern: `^${name.replace(/[.-]/g, "[.-]")}(-\\d{4}-?\\d\\d-?\\d\\d)?$`,
    prices: [{ bands }],
  };
}

export const NEWER_MODELS: readonly ListedModel[] = [
  ...CLAUDE.map((row) => model(row, band(row, 1.25, 2))),
  ...OPENAI.map((row) => {
    const [name, input, cacheRead, output] = row;
    const long = band([name, 2 * input, 2 * cacheRead, 1.5 * output], 1.25);
    return model(row, band(row, 1.25), { ...long, aboveTokens: OPENAI_LONG_TOKENS });
  }),
  ...GOOGLE.map((row) => model(row, band(row, 1))),
];

/** What a tier costs as a multiple of the standard price, where the library does not say. The first match counts. */
export const TIER_FACTORS = [
  { tier: "fast", pattern: "^claude-opus-4[.-][67]", factor: 6 },
  { tier: "fast", pattern: "^claude-(opus-(4[.-]8|5)|fable-5[.-]2)|^gpt-", factor: 2 },
  { tier: "us", pattern: "^claude-", factor: 1.1 },
  { tier: "priority", pattern: "^gpt-", factor: 2 },
  { tier: "flex", pattern: "^gpt-", factor: 0.5 },
];
