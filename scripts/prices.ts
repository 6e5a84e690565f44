// Extracts the price list that the audit reads from @pydantic/genai-prices, which would take 0.1 s to load.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  type ConditionalPrice,
  type MatchLogic,
  type ModelInfo,
  type ModelPrice,
  waitForUpdate,
} from "@pydantic/genai-prices";
import type { Band, ListedModel, ListedPrice, PriceList } from "../engine/audit/model/listed-prices.ts";

/** The folder of the package, relative to the project's. */
export const PRICE_LIBRARY = "node_modules/@pydantic/genai-prices";

/** The package does not say when its prices were collected, so this is the day on which it was published. */
const PUBLISHED: Readonly<Record<string, string>> = { "0.1.13": "2026-10-15" };

const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** A regular expression that finds what `match` accepts. */
function patternOf(match: MatchLogic): string {
  if ("or" in match) return match.or.map(patternOf).join("|");
  if ("and" in match) return `^${match.and.map((part) => `(?=.*(?:${patternOf(part)}))`).join("")}`;
  if ("equals" in match) return `^${escaped(match.equals)}$`;
  if ("starts_with" in match) return `^${escaped(match.starts_with)}`;
  if ("ends_with" in match) return `${escaped(match.ends_with)}$`;
  return "contains" in match ? escaped(match.contains) : match.regex;
}

function rateAbove(price: ModelPrice[string], tokens: number): number | undefined {
  if (typeof price !== "object") return price;
  return price.tiers.findLast(({ start }) => start <= tokens)?.price ?? price.base;
}

/** Empty for a model that is not sold by the token. A kind of input without a price of its own costs what input does. */
function bandsOf(prices: ModelPrice): Band[] {
  const starts = Object.values(prices).flatMap((price) =>
    typeof price === "object" ? price.tiers.map(({ start }) => start) : [],
  );
  return [...new Set([0, ...starts])]
    .sort((a, b) => a - b)
    .flatMap((aboveTokens) => {
      const rate = (kind: string): number | undefined => rateAbove(prices[`${kind}_mtok`], aboveTokens);
      const [input, output] = [rate("input"), rate("output")];
      if (input === undefined || output === undefined) return [];
      const cacheWrite = rate("cache_write") ?? input;
      const [cacheRead, cacheWrite1h] = [rate("cache_read") ?? input, rate("cache_write_1h") ?? cacheWrite];
      const webSearch = (rateAbove(prices.web_searches_kcount, 0) ?? 0) / 1000;
      return { aboveTokens, input, output, cacheRead, cacheWrite, cacheWrite1h, webSearch };
    });
}

function listedPrice({ constraint, prices }: ConditionalPrice): ListedPrice {
  const bands = bandsOf(prices);
  if (!constraint) return { bands };
  if (constraint.type === "start_date") return { fromMs: Date.parse(constraint.start_date), bands };
  const msOf = (time: string): number => Date.parse(`1970-01-01T${time}`);
  return { daily: [msOf(constraint.start_time), msOf(constraint.end_time)], bands };
}

function listedModel({ match, prices, price_variants: variants = [] }: ModelInfo): ListedModel {
  const listed = (Array.isArray(prices) ? prices : [{ prices }]).map(listedPrice);
  const standard = listed.at(-1)?.bands[0]?.input;
  const tiers = variants.flatMap(({ when, prices: ofTier }) => {
    const input = rateAbove(ofTier.input_mtok, 0);
    return when.service_tier && input && standard ? [[when.service_tier, input / standard] as const] : [];
  });
  return { pattern: patternOf(match), prices: listed, ...(tiers.length > 0 && { tiers: Object.fromEntries(tiers) }) };
}

/** The models of every provider that the library can tell from a model's name. Those are the models' makers. */
export async function priceList(root: string): Promise<PriceList> {
  const { version } = JSON.parse(readFileSync(join(root, PRICE_LIBRARY, "package.json"), "utf8"));
  const date = PUBLISHED[version];
  if (!date) throw new Error(`scripts/prices.ts needs the date of @pydantic/genai-prices ${version}.`);
  const makers = ((await waitForUpdate()) ?? []).flatMap(({ model_match: match, models }) =>
    match ? { pattern: patternOf(match), models: models.map(listedModel) } : [],
  );
  return { date, makers };
}
