import { canonicalDigest } from "../base/digest.ts";

const MAX_OPEN_REFUSALS = 100;

/** Requests refused for want of confirmation. Each can be repeated once, exactly as it was. */
export class Confirmations {
  readonly #refused = new Set<string>();

  /** Whether `request` is the confirmed repeat of a refused one. If not, it now counts as refused. */
  redeem(request: unknown, isConfirmed: boolean): boolean {
    const key = canonicalDigest(request);
    if (this.#refused.delete(key) && isConfirmed) return true;
    this.#refused.add(key);
    for (const oldest of this.#refused) if (this.#refused.size > MAX_OPEN_REFUSALS) this.#refused.delete(oldest);
    return false;
  }
}
