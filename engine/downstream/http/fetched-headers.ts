import { isDeepStrictEqual } from "node:util";

export type HeaderValues = Readonly<Record<string, string>>;

/** A connection's headers that come from a command or the keychain. */
export class FetchedHeaders {
  #current: HeaderValues;
  readonly #fetch: () => Promise<HeaderValues>;
  /** By the values that were refused. */
  readonly #renewals = new WeakMap<HeaderValues, Promise<boolean>>();

  constructor(first: HeaderValues, fetch: () => Promise<HeaderValues>) {
    this.#current = first;
    this.#fetch = fetch;
  }

  get current(): HeaderValues {
    return this.#current;
  }

  /** After a 401: fetches them again, once for all requests that were sent with `refused`. Gives whether they changed. */
  renew(refused: HeaderValues): Promise<boolean> {
    const renewal = this.#renewals.get(refused) ?? this.#replace(refused);
    this.#renewals.set(refused, renewal);
    return renewal;
  }

  async #replace(refused: HeaderValues): Promise<boolean> {
    try {
      this.#current = await this.#fetch();
      return !isDeepStrictEqual(this.#current, refused);
    } finally {
      // Later requests get an object of their own even after a failure, so that their 401 fetches again.
      this.#current = { ...this.#current };
    }
  }
}
