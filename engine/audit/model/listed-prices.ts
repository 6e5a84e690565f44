// The form in which prices are listed, by the build and in our table of newer models.

/** US dollars for a million tokens of each kind, and for one web search. */
export interface Rates {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  readonly cacheWrite1h: number;
  readonly webSearch: number;
}

/** The rates for every token of a call whose input is more than `aboveTokens`. */
export interface Band extends Rates {
  readonly aboveTokens: number;
}

export interface ListedPrice {
  /** When it came into force. */
  readonly fromMs?: number;
  /** The part of each day in which it holds, in milliseconds from midnight UTC. */
  readonly daily?: readonly [fromMs: number, toMs: number];
  /** In rising order, from 0. Empty if the model has no price by the token. */
  readonly bands: readonly Band[];
}

export interface ListedModel {
  /** A regular expression for its names. Case does not matter. */
  readonly pattern: string;
  /** The last that holds at a call's time is its price. */
  readonly prices: readonly ListedPrice[];
  /** What each tier costs, as a multiple of the standard price. */
  readonly tiers?: Readonly<Record<string, number>>;
}

export interface PriceList {
  readonly date: string;
  readonly makers: readonly { readonly pattern: string; readonly models: readonly ListedModel[] }[];
}
