import pLimit from "p-limit";
import { type Challenge, LoginNeeded, loginCommand } from "../auth/login-needed.ts";
import type { LoginChoice } from "../auth/oauth/attempt.ts";
import { authorize } from "../auth/oauth/authorize.ts";
import { describesSignIn, discover } from "../auth/oauth/discovery.ts";
import { learnOwner } from "../auth/refresh.ts";
import type { SignInUi } from "../auth/sign-in-ui.ts";
import { type SignedOut, type SignOutOptions, signOut } from "../auth/sign-out.ts";
import { type Discovery, type Grant, isUsable } from "../auth/store/grant.ts";
import { usesOAuth } from "../auth/store/grant-paths.ts";
import { GrantPlace } from "../auth/store/grant-place.ts";
import { unlessAborted } from "../base/abort.ts";
import { hasCode, messageOf, RouterError } from "../base/errors.ts";
import type { Machine } from "../base/machine.ts";
import type { ServerLists } from "../catalog/server-lists.ts";
import type { HttpSpec } from "../config/server-spec.ts";
import type { ConnectionPool } from "../downstream/connections.ts";
import type { RoutedServer } from "../workspace/types.ts";
import { Recoveries } from "./recoveries.ts";

export interface SignInOptions extends LoginChoice {
  /** Authorise again, even if the grant works. */
  readonly isForced?: boolean;
}

export interface SignedIn {
  /** `open` means that the server asks for no login. */
  readonly state: "new" | "kept" | "open";
  readonly grant?: Grant;
  /** What the person should know of whose a new grant is, each on one printable line. */
  readonly notes: readonly string[];
}

function oauthSpecOf({ name, spec }: RoutedServer): HttpSpec {
  const why =
    spec.transport === "stdio" ? "it is a local program" : "its entry has credentials of its own, or turns OAuth off";
  if (usesOAuth(spec)) return spec;
  throw new RouterError("usage", `${name} does not sign in with OAuth: ${why}.`);
}

function asksForChange(options: SignInOptions): boolean {
  const { scopes, isAll, isReadOnly, clientId, clientSecret, isForced, isSwitch } = options;
  return !!(scopes || isAll || isReadOnly || clientId || clientSecret || isForced || isSwitch);
}

/** Signs in to servers, for all sessions of a process. What a server wants is learnt by connecting to it, as a call would. */
export class SignIns {
  readonly recoveries: Recoveries;
  readonly #machine: Machine;
  readonly #connections: ConnectionPool;
  readonly #lists: ServerLists;
  /** Logins take turns, since they share the redirect's port and the person's attention. */
  readonly #inTurn = pLimit(1);

  constructor(machine: Machine, connections: ConnectionPool, lists: ServerLists) {
    this.#machine = machine;
    this.#connections = connections;
    this.#lists = lists;
    this.recoveries = new Recoveries(machine, connections, lists, (server, ui, signal) =>
      this.signIn(server, ui, { isForced: true, isUnasked: true }, signal),
    );
  }

  /** Leaves a working grant alone, unless the options ask for another. */
  signIn(server: RoutedServer, ui: SignInUi, options: SignInOptions, signal: AbortSignal): Promise<SignedIn> {
    return unlessAborted(
      this.#inTurn(() => this.#signIn(server, ui, options, signal)),
      signal,
    );
  }

  /** Forgets the grant, and revokes it where that can be done. */
  async signOut(server: RoutedServer, options: SignOutOptions): Promise<SignedOut> {
    const outcome = await signOut(this.#machine, server, options);
    this.#connections.disconnect(server);
    if (outcome.forgotten) this.#lists.forget(server);
    return outcome;
  }

  /** How the server wants to be signed in to. Undefined if it neither asks for a login nor describes one. */
  async explore(
    server: RoutedServer,
    signal?: AbortSignal,
  ): Promise<{ discovery: Discovery; challenge: Challenge } | undefined> {
    const spec = oauthSpecOf(server);
    const anonymous = { ...server, key: `${server.key}-anonymous`, isAnonymous: true };
    const failure = await this.#failureOf(anonymous, signal);
    const challenge = failure instanceof LoginNeeded ? failure.challenge : undefined;
    const isOtherFailure = failure !== undefined && !challenge;
    const discovery = await discover(spec, challenge ?? {}, { env: this.#machine.env, signal }).catch(
      (error: unknown) => Promise.reject(isOtherFailure && hasCode(error, "server-failed") ? failure : error),
    );
    if (challenge || discovery.authorizationServerMetadata) return { discovery, challenge: challenge ?? {} };
    if (isOtherFailure) throw failure;
    return undefined;
  }

  /** Asks a server that has no grant whether it wants one. It may list its tools to anyone, and refuse only calls. */
  async stateWithoutGrant(server: RoutedServer): Promise<"needs-login" | "open" | "unknown"> {
    const failure = await this.#failureOf(server);
    if (failure !== undefined) return hasCode(failure, "needs-login") ? "needs-login" : "unknown";
    return (await describesSignIn(oauthSpecOf(server), this.#machine)) ? "needs-login" : "open";
  }

  async #signIn(server: RoutedServer, ui: SignInUi, choice: SignInOptions, signal: AbortSignal): Promise<SignedIn> {
    signal.throwIfAborted();
    const { name } = server;
    const machine = this.#machine;
    const spec = oauthSpecOf(server);
    const place = new GrantPlace(machine, server, spec);
    await learnOwner({ name, spec, place, machine }, signal);
    const earlier = place.read();
    if (earlier?.tokens && !earlier.neededScope && !asksForChange(choice)) {
      const failure = await this.#failureOf(server, signal);
      // A server that lists its tools to anyone does not show that the grant has ended.
      const grant = place.read();
      if (failure === undefined && isUsable(grant, machine.clock)) return { state: "kept", grant, notes: [] };
      if (failure !== undefined && !hasCode(failure, "needs-login")) {
        throw new RouterError("server-failed", `The grant could not be checked. ${messageOf(failure)}`, {
          fix: `To sign in again all the same, run: ${loginCommand(name, "--force")}`,
        });
      }
    }
    const found = await this.explore(server, signal);
    if (!found) return { state: "open", notes: [] };
    const { grant, mayHaveSwitched, notes } = await authorize({
      machine,
      name,
      spec,
      place,
      ...found,
      choice,
      ui,
      signal,
    });
    this.#connections.disconnect(server);
    if (mayHaveSwitched) this.#lists.forget(server);
    return { state: "new", grant, notes };
  }

  async #failureOf(server: RoutedServer, signal?: AbortSignal): Promise<unknown> {
    try {
      await this.#connections.list(server, { signal });
      return undefined;
    } catch (error) {
      signal?.throwIfAborted();
      return error;
    }
  }
}
