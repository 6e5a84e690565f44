import type { Definition } from "./definition.ts";

export const BUDGET_TOKENS = 3000;

interface Entry {
  readonly definition: Definition;
  isActivated: boolean;
  usedAt: number;
}

export interface Admission {
  /** The tokens of a definition's text, or a number above that. */
  readonly tokensOf: (text: string) => number;
  readonly isProtected: (id: string) => boolean;
  /** The model asked for it with `activate_capabilities`, so it is never evicted. */
  readonly isActivated: boolean;
}

/** The promoted tools of a session, within their budget. They keep the order in which they came, whatever their use. */
export class PromotedSet {
  readonly #entries = new Map<string, Entry>();
  /** For a host that goes on sending a removed tool: every text that it was ever given. */
  readonly #everSent: Set<string> | undefined;
  #uses = 0;

  constructor({ removalFrees }: { readonly removalFrees: boolean }) {
    this.#everSent = removalFrees ? undefined : new Set();
  }

  get definitions(): Definition[] {
    return [...this.#entries.values()].map(({ definition }) => definition);
  }

  get activatedIds(): string[] {
    return [...this.#entries].filter(([, { isActivated }]) => isActivated).map(([id]) => id);
  }

  /** The texts that the budget is spent on. */
  get charged(): string[] {
    return this.#everSent ? [...this.#everSent] : this.definitions.map(({ text }) => text);
  }

  /** Notes a use. Returns whether the tool is promoted. */
  touch(id: string): boolean {
    const entry = this.#entries.get(id);
    if (entry) entry.usedAt = ++this.#uses;
    return entry !== undefined;
  }

  /** Returns whether the tool is now promoted. If no room can be made for it, none is evicted. */
  admit(definition: Definition, { tokensOf, isProtected, isActivated }: Admission): boolean {
    const { id, text } = definition;
    const present = this.#entries.get(id);
    if (present) {
      present.isActivated ||= isActivated;
      return this.touch(id);
    }
    let excess = [...new Set([...this.charged, text])].reduce((sum, one) => sum + tokensOf(one), -BUDGET_TOKENS);
    const evicted: string[] = [];
    for (const { definition: other } of this.#evictable(isProtected)) {
      if (excess <= 0) break;
      excess -= tokensOf(other.text);
      evicted.push(other.id);
    }
    if (excess > 0) return false;
    for (const other of evicted) this.remove(other);
    this.#entries.set(id, { definition, isActivated, usedAt: ++this.#uses });
    this.#everSent?.add(text);
    return true;
  }

  remove(id: string): boolean {
    return this.#entries.delete(id);
  }

  /** Least recently used first. */
  #evictable(isProtected: (id: string) => boolean): Entry[] {
    if (this.#everSent) return [];
    const entries = [...this.#entries.values()];
    return entries
      .filter((it) => !it.isActivated && !isProtected(it.definition.id))
      .sort((a, b) => a.usedAt - b.usedAt);
  }
}
