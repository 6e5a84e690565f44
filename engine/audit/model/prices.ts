// Gives each call of a history its price.

import { DAY_MS } from "../../base/clock.ts";
import type { Usage } from "../../harness/transcript-events.ts";
import type { History } from "./history.ts";
import type { Band, ListedPrice, PriceList, Rates } from "./listed-prices.ts";
import { type OwnPrices, pricesOf, scaled, USUAL_RATIOS } from "./price-list.ts";

/** A model's rates in US dollars for one token, by the size of a call's input. */
export interface Price {
  readonly bands: readonly [Band, ...Band[]];
  /** If not, the rates serve only to weigh the calls in a replay, and must reach no sum of dollars. */
  readonly isKnown: boolean;
}

/** By event, the price of each call that the audit covers. */
export type CallPrices = readonly Price[];

const PER_TOKEN = 1e-6;
// A model without a price must not look free to the replay, so there it costs what a mid-sized model does.
const ASSUMED_INPUT_USD = 3;
const UNKNOWN_PRICE: Price = {
  bands: [scaled({ aboveTokens: 0, ...USUAL_RATIOS, webSearch: 0 }, ASSUMED_INPUT_USD * PER_TOKEN)],
  isKnown: false,
};

export function ratesAt({ bands }: Price, inputTokens: number): Rates {
  let band = bands.length - 1;
  while (band > 0 && inputTokens <= (bands[band] as Band).aboveTokens) band--;
  return bands[band] as Band;
}

function holdsAt({ fromMs = Number.NEGATIVE_INFINITY, daily }: ListedPrice, timeMs: number): boolean {
  if (!daily) return timeMs >= fromMs;
  const [hasBegun, hasEnded] = [timeMs % DAY_MS >= daily[0], timeMs % DAY_MS >= daily[1]];
  return daily[0] < daily[1] ? hasBegun && !hasEnded : hasBegun || !hasEnded;
}

function priceIn({ bands }: ListedPrice): Price {
  const [first, ...others] = bands.map((band) => scaled(band, PER_TOKEN));
  return first ? { bands: [first, ...others], isKnown: true } : UNKNOWN_PRICE;
}

export function priceCalls({ events, eventCount, models }: History, list: PriceList, own: OwnPrices): CallPrices {
  const listed = models.map(({ name, tier }) => pricesOf(list, own, name, tier));
  const prices = listed.map((ofModel) => ofModel.map(priceIn));
  const byEvent = new Array<Price>(eventCount).fill(UNKNOWN_PRICE);
  for (let call = 0; call < eventCount; call++) {
    if (!events.counts[call]) continue;
    const model = events.model[call] ?? 0;
    const dated = listed[model] as ListedPrice[];
    let at = dated.length - 1;
    while (at > 0 && !holdsAt(dated[at] as ListedPrice, events.timeMs[call] ?? 0)) at--;
    if (at >= 0) byEvent[call] = prices[model]?.[at] as Price;
  }
  return byEvent;
}

type TokenRates = Omit<Rates, "webSearch">;

/** The cost of the input that was not read from the cache. */
export function freshInputCost(rates: TokenRates, input: number, cacheWrite: number, cacheWrite1h: number): number {
  return input * rates.input + (cacheWrite - cacheWrite1h) * rates.cacheWrite + cacheWrite1h * rates.cacheWrite1h;
}

/** The cost of all the tokens of a usage. */
export function tokensCost(rates: TokenRates, { input, cacheWrite, cacheWrite1h, cacheRead, output }: Usage): number {
  return freshInputCost(rates, input, cacheWrite, cacheWrite1h) + cacheRead * rates.cacheRead + output * rates.output;
}

/** The report's `cost`: the same for every model, with one token of uncached input as its unit. */
export function relativeCostOf(usage: Usage): number {
  return tokensCost(USUAL_RATIOS, usage);
}
