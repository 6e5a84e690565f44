// Finds a model's price by its name: in the person's config, in the list that the build extracts, or in our table of
// newer models.
import { readFileSync } from "node:fs";
import { builtFile } from "../../../wasm/built-files.ts";
import { fold, matchesGlob } from "../../capability/pattern.ts";
import type { Config } from "../../config/schema.ts";
import type { Band, ListedModel, ListedPrice, PriceList } from "./listed-prices.ts";
import { NEWER_MODELS, TIER_FACTORS } from "./newer-prices.ts";

export type OwnPrices = Config["prices"];

/** The usual price of each kind of token, as a multiple of the price of input. */
export const USUAL_RATIOS = { input: 1, output: 5, cacheRead: 0.1, cacheWrite: 1.25, cacheWrite1h: 2 } as const;

export function readPriceList(): PriceList {
  return JSON.parse(readFileSync(builtFile("prices.json"), "utf8"));
}

/** The maker's own name for a model, without what a gateway, Bedrock, Vertex or Claude Code adds to it. */
function plainName(name: string): string {
  return name
    .replace(/\[\w+\]$/, "")
    .replace(/^.*\//s, "")
    .replace(/^([\w-]+\.)?(anthropic|openai)\./, "")
    .replace(/(-v\d+)(:\d+)?$|@\w+$/, (suffix) => (/claude/i.test(name) ? "" : suffix));
}

const fits = ({ pattern }: { pattern: string }, name: string): boolean => new RegExp(pattern, "i").test(name);

export function listedModelOf({ makers }: PriceList, name: string): ListedModel | undefined {
  return [name, plainName(name)]
    .map((spelling) => makers.find((maker) => fits(maker, spelling))?.models.find((model) => fits(model, spelling)))
    .find(Boolean);
}

/** The rates that the person's `prices` give a model. Its own name wins over a pattern, and then the first match. */
export function ownRatesOf(own: OwnPrices, name: string): Band | undefined {
  const spellings = [name, plainName(name)].map(fold);
  const entries = Object.entries(own);
  const [, given] =
    entries.find(([key]) => spellings.includes(fold(key))) ??
    entries.find(([key]) => spellings.some((spelling) => matchesGlob(fold(key), spelling))) ??
    [];
  if (!given) return undefined;
  const rate = (kind: keyof typeof USUAL_RATIOS): number => given[kind] ?? given.input * USUAL_RATIOS[kind];
  const [cacheRead, cacheWrite, cacheWrite1h] = [rate("cacheRead"), rate("cacheWrite"), rate("cacheWrite1h")];
  return {
    aboveTokens: 0,
    input: given.input,
    output: given.output,
    cacheRead,
    cacheWrite,
    cacheWrite1h,
    webSearch: 0,
  };
}

/** The prices of a model at a tier, which is a few words such as "fast us". Empty if none is known. */
export function pricesOf(list: PriceList, own: OwnPrices, name: string, tier: string): ListedPrice[] {
  const plain = plainName(name);
  const listed = listedModelOf(list, name) ?? NEWER_MODELS.find((model) => fits(model, plain));
  const factor = tier
    .split(" ")
    .map((word) => listed?.tiers?.[word] ?? TIER_FACTORS.find((it) => it.tier === word && fits(it, plain))?.factor ?? 1)
    .reduce((product, each) => product * each);
  const ownRates = ownRatesOf(own, name);
  const webSearch = listed?.prices.at(-1)?.bands[0]?.webSearch ?? 0;
  const prices = ownRates ? [{ bands: [{ ...ownRates, webSearch }] }] : (listed?.prices ?? []);
  return prices.map((price) => ({ ...price, bands: price.bands.map((band) => scaled(band, factor)) }));
}

/** A band with each token's price multiplied by `factor`. */
export function scaled(band: Band, factor: number): Band {
  return {
    aboveTokens: band.aboveTokens,
    input: band.input * factor,
    output: band.output * factor,
    cacheRead: band.cacheRead * factor,
    cacheWrite: band.cacheWrite * factor,
    cacheWrite1h: band.cacheWrite1h * factor,
    webSearch: band.webSearch,
  };
}
