import type { Usage } from "../../harness/transcript-events.ts";

/**
 * The price of each kind of token, relative to one token of uncached input. Every cost in the audit is in that unit.
 */
export const PRICES = { cacheRead: 0.1, cacheWrite5m: 1.25, cacheWrite1h: 2, input: 1, output: 5 } as const;

/** The cost of the input that was not read from the cache. */
export function freshInputCost(input: number, cacheWrite: number, cacheWrite1h: number): number {
  return input * PRICES.input + (cacheWrite - cacheWrite1h) * PRICES.cacheWrite5m + cacheWrite1h * PRICES.cacheWrite1h;
}

export function costOf({ input, cacheWrite, cacheWrite1h, cacheRead, output }: Usage): number {
  return freshInputCost(input, cacheWrite, cacheWrite1h) + cacheRead * PRICES.cacheRead + output * PRICES.output;
}
