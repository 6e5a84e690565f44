import { hasCode } from "../base/errors.ts";
import { SourceFiles } from "../base/files/source-files.ts";
import type { Machine } from "../base/machine.ts";
import { quoteFlag } from "../base/shell-quoting.ts";
import { clip, oneLine } from "../base/text.ts";
import { splitScopes } from "../config/oauth-entry.ts";
import type { HttpSpec, LaunchableServer } from "../config/server-spec.ts";
import { compareOwners } from "./identity.ts";
import { type Challenge, LoginNeeded, loginCommand } from "./login-needed.ts";
import { type Grant, isDue, scopesOfGrant } from "./store/grant.ts";
import { GrantPlace } from "./store/grant-place.ts";

/** Whether two readings of a server's grant are of one login, or of one account. */
function isSameOwner(a: Grant | undefined, b: Grant | undefined): boolean {
  return a && b ? a.grantedAt === b.grantedAt || compareOwners(a, b) === "same" : a === b;
}

/**
 * One connection's view of its server's grant. It rereads the grant when another process changes the file. A connection
 * serves one account only, since the server may have tied its session to the account that opened it.
 */
export class Credentials {
  readonly #name: string;
  readonly #spec: HttpSpec;
  readonly #place: GrantPlace;
  readonly #machine: Machine;
  readonly #outdated: () => Error;
  #known: { files: SourceFiles; grant: Grant | undefined } | undefined;
  /** The last grant that the connection was given. */
  #used: { grant: Grant | undefined } | undefined;
  /** By the access token that is being replaced. */
  readonly #refreshing = new Map<string, Promise<Grant | undefined>>();

  /** `outdated` makes the error for a request that is not sent, because the grant is now another account's or is gone. */
  constructor(machine: Machine, server: LaunchableServer, spec: HttpSpec, outdated: () => Error) {
    this.#name = server.name;
    this.#spec = spec;
    this.#machine = machine;
    this.#place = new GrantPlace(machine, server, spec);
    this.#outdated = outdated;
  }

  /** The grant to end the connection's session with. It is not renewed. */
  get stored(): Grant | undefined {
    const grant = this.#read();
    return this.#used && !isSameOwner(this.#used.grant, grant) ? this.#used.grant : grant;
  }

  #read(): Grant | undefined {
    if (!this.#known?.files.isCurrent()) {
      const files = new SourceFiles();
      for (const path of this.#place.paths) files.watch(path);
      this.#known = { files, grant: this.#place.read() };
    }
    return this.#known.grant;
  }

  /** The grant to send a request with: bound to this server, and renewed if it is about to expire. */
  async current(): Promise<Grant | undefined> {
    const grant = await this.#latest();
    if (this.#used && !isSameOwner(this.#used.grant, grant)) throw this.#outdated();
    this.#used = { grant };
    return grant;
  }

  async #latest(): Promise<Grant | undefined> {
    let grant = this.#read();
    if (grant?.tokens && grant.boundTo === undefined) {
      await this.#amend((unbound) => unbound);
      grant = this.#read();
    }
    if (!grant?.tokens?.refresh_token || !isDue(grant.tokens, this.#machine.clock)) return grant;
    try {
      return await this.#refresh(grant.tokens.access_token, {});
    } catch (error) {
      // The old token may still work. If not, the server's 401 leads to another refresh, whose failure is reported.
      if (hasCode(error, "server-failed", "secret-unavailable")) return grant;
      throw error;
    }
  }

  /** After a 401: the grant with a newer token from the same login, if one can be had. */
  async renewed(refused: Grant | undefined, challenge: Challenge): Promise<Grant | undefined> {
    if (!refused?.tokens) return undefined;
    const grant = await this.#refresh(refused.tokens.access_token, challenge);
    const isNewer = grant?.tokens && grant.tokens.access_token !== refused.tokens.access_token;
    // A new login may be another person's, and a call is not repeated in their name.
    return isNewer && grant.grantedAt === refused.grantedAt ? grant : undefined;
  }

  /** The error for a 401 that no renewal mends. */
  needsLogin(challenge: Challenge): LoginNeeded {
    const place = this.#place;
    const isOwnMissing = place.login.folder !== undefined && !place.peek();
    const note = place.note ?? (isOwnMissing ? "This folder's server has a login of its own." : "");
    return new LoginNeeded(this.#name, challenge, `${this.#name} needs a login. ${note}`.trim());
  }

  /** The error for a 403 that names a missing scope. A refresh cannot widen a grant, so that takes a login. */
  async lacksScope(challenge: Challenge): Promise<LoginNeeded> {
    const grant = this.stored;
    const needed = splitScopes(challenge.scope);
    const all = splitScopes([...scopesOfGrant(grant), ...needed].join(" "));
    const message = `${this.#name} needs a login with more scopes (${clip(oneLine(needed.join(" ")), 200) || "it does not say which"}).`;
    if (grant?.pinnedScope || needed.length === 0) {
      const flag = needed.length > 0 ? quoteFlag("--scopes", all.join(",")) : "--all-scopes";
      return new LoginNeeded(this.#name, challenge, message, loginCommand(this.#name, flag));
    }
    await this.#amend((stored) => ({ ...stored, neededScope: all.join(" ") }));
    return new LoginNeeded(this.#name, challenge, message);
  }

  #refresh(stale: string, challenge: Challenge): Promise<Grant | undefined> {
    const refreshing =
      this.#refreshing.get(stale) ??
      import("./refresh.ts")
        .then(({ refresh }) =>
          refresh({ name: this.#name, spec: this.#spec, place: this.#place, machine: this.#machine }, stale, challenge),
        )
        .finally(() => this.#refreshing.delete(stale));
    this.#refreshing.set(stale, refreshing);
    return refreshing;
  }

  async #amend(change: (grant: Grant) => Grant): Promise<void> {
    await (await import("./store/grant-store.ts")).amendGrant(this.#place, change);
  }
}
