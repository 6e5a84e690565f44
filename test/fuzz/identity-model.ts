// Says whose account a name means in a folder. It knows nothing of files, launches or digests.

export const GLOBAL = "global";
/** In the order in which they give a name to their entry. */
const HOLDERS = ["ours", "claude", "codex"];

/** An entry is its token. That of a server which signs in is `LOGIN`. */
export const LOGIN = "login";

export class IdentityModel {
  /** By scope and name: the entry in our config and in each harness. A scope is `GLOBAL`, a folder or an account. */
  #slots = new Map();
  /** By scope and name: who is signed in. */
  #logins = new Map();
  #owned = new Set();
  #rules = new Set();
  #adopts = { claude: [], codex: [] };
  #failing = new Set();

  slot(scope, name) {
    const key = `${scope} ${name}`;
    if (!this.#slots.has(key)) this.#slots.set(key, { key, from: new Set() });
    return this.#slots.get(key);
  }

  #has(scope, name) {
    return HOLDERS.some((holder) => this.slot(scope, name)[holder]);
  }

  /** The slot that a routed name means in a folder, if any. */
  meant(folder, routed) {
    const [name, account] = routed.split("__").reverse();
    if (account) return this.allows(folder, account) && this.#has(account, name) ? this.slot(account, name) : undefined;
    const scope = [folder, GLOBAL].find((it) => this.#has(it, name));
    return scope && this.slot(scope, name);
  }

  /** The scopes that `add` or `remove` without a flag could mean. It is refused if there are several. */
  scopesHere(folder, name, accounts) {
    const ofAccounts = accounts.filter((it) => this.meant(folder, `${it}__${name}`));
    const scopes = [...ofAccounts, ...[folder, GLOBAL].filter((it) => this.#has(it, name)).slice(0, 1)];
    return scopes.length > 0 ? scopes : [GLOBAL];
  }

  /** Who may answer for a slot. The first has the plain name, and the others a numbered one. */
  identities(slot) {
    const entries = HOLDERS.flatMap((holder) => slot?.[holder] ?? []);
    return entries.flatMap((entry) => (entry === LOGIN ? (this.#logins.get(slot.key) ?? []) : entry));
  }

  /** Who answers a call, or the reason why nobody does. */
  outcome(folder, routed) {
    const slot = this.meant(folder, routed);
    if (!slot) return { refusal: "unknown" };
    const entry = HOLDERS.map((holder) => slot[holder]).find(Boolean);
    if (this.#failing.has(entry)) return { refusal: "failed" };
    const [identity] = this.identities(slot);
    return identity ? { identity } : { refusal: "login" };
  }

  add(scope, name, entry) {
    this.slot(scope, name).ours = entry;
  }

  remove(scope, name) {
    Object.assign(this.slot(scope, name), { ours: undefined, from: new Set(), isAdopted: false });
  }

  /** `moved` are the slots that the plan said it moved. */
  adopt(harness, moved) {
    if (moved.length > 0) this.#adopts[harness].push(moved.map((slot) => [slot, slot[harness]]));
    for (const slot of moved) {
      slot.isAdopted ||= !slot.ours;
      slot.ours ??= slot[harness];
      slot.from.add(harness);
      slot[harness] = undefined;
    }
  }

  canRestore(harness) {
    return this.#adopts[harness].length > 0;
  }

  /** The harness gets the newest token back. */
  restore(harness) {
    for (const [slot, original] of this.#adopts[harness].pop()) {
      const isStillOurs = slot.from.delete(harness);
      slot[harness] = isStillOurs ? slot.ours : original;
      if (isStillOurs && slot.isAdopted && slot.from.size === 0)
        Object.assign(slot, { ours: undefined, isAdopted: false });
    }
  }

  allows(folder, account) {
    return this.#rules.has(`${folder} ${account}`);
  }

  setRule(folder, account, isAllowed) {
    this.#rules[isAllowed ? "add" : "delete"](`${folder} ${account}`);
  }

  /** A login remembers whose it was until it is logged out of, even when its tokens have been revoked. */
  hasOwner(slot) {
    return this.#owned.has(slot.key);
  }

  setLogin(slot, person) {
    this.#logins.set(slot.key, person);
    this.#owned[person ? "add" : "delete"](slot.key);
  }

  revokeLogins() {
    this.#logins.clear();
  }

  setFailing(entry, isFailing) {
    this.#failing[isFailing ? "add" : "delete"](entry);
  }

  isFailing(entry) {
    return this.#failing.has(entry);
  }
}
