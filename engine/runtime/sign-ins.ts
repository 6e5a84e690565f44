import pLimit from "p-limit";
import { type Challenge, LoginNeeded, loginCommand } from "../auth/login-needed.ts";
import { authorize, type LoginChoice } from "../auth/oauth/authorize.ts";
import { discover } from "../auth/oauth/discovery.ts";
import type { SignInUi } from "../auth/sign-in-ui.ts";
import { type SignedOut, type SignOutOptions, signOut } from "../auth/sign-out.ts";
import type { Discovery, Grant } from "../auth/store/grant.ts";
import { usesOAuth } from "../auth/store/grant-paths.ts";
import { GrantPlace } from "../auth/store/grant-place.ts";
import { unlessAborted } from "../base/abort.ts";
import { hasCode, messageOf, RouterError } from "../base/errors.ts";
import type { Machine } from "../base/machine.ts";
import type { ServerLists } from "../catalog/server-lists.ts";
import type { HttpSpec } from "../config/server-spec.ts";
import type { ConnectionPool } from "../downstream/connections.ts";
import type { RoutedServer } from "../workspace/types.ts";
import { asksForSignIns } from "./lost-sign-in.ts";

export interface SignInOptions extends LoginChoice {
  /** Authorise again, even if the grant works. */
  readonly isForced?: boolean;
}

export interface SignedIn {
  /** `open` means that the server asks for no login. */
  readonly state: "new" | "kept" | "open";
  readonly grant?: Grant;
}

/** A call that failed for want of a sign-in. */
export interface FailedCall {
  readonly server: RoutedServer;
  /** By the monotonic clock. */
  readonly startedAtMs: number;
  readonly ui: SignInUi | undefined;
  /** Ends this call's wait. The sign-in goes on, for the other calls. */
  readonly signal?: AbortSignal;
  /** Ends the sign-in itself. */
  readonly signInSignal: AbortSignal;
}

interface Recovery {
  /** What each of its calls is told. */
  readonly outcome: Promise<RouterError>;
  endedAtMs: number;
}

function oauthSpecOf({ name, spec }: RoutedServer): HttpSpec {
  const why =
    spec.transport === "stdio" ? "it is a local program" : "its entry has credentials of its own, or turns OAuth off";
  if (usesOAuth(spec)) return spec;
  throw new RouterError("usage", `${name} does not sign in with OAuth: ${why}.`);
}

function asksForChange({ scopes, isAll, isReadOnly, clientId, clientSecret, isForced }: SignInOptions): boolean {
  return !!(scopes || isAll || isReadOnly || clientId || clientSecret || isForced);
}

function retryRequired({ name }: RoutedServer, mended: string): RouterError {
  const code = "reauthenticated_retry_required";
  return new RouterError(code, `${code}: ${name} had lost its sign-in, and ${mended}. The call was not repeated.`, {
    fix: "Make it again if it is still wanted.",
  });
}

/** Signs in to servers, for all sessions of a process. What a server wants is learnt by connecting to it, as a call would. */
export class SignIns {
  readonly #machine: Machine;
  readonly #connections: ConnectionPool;
  readonly #lists: ServerLists;
  /** Logins take turns, since they share the redirect's port and the person's attention. */
  readonly #inTurn = pLimit(1);
  /** By key: the latest sign-in that a failed call caused. */
  readonly #recoveries = new Map<string, Recovery>();

  constructor(machine: Machine, connections: ConnectionPool, lists: ServerLists) {
    this.#machine = machine;
    this.#connections = connections;
    this.#lists = lists;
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
    return outcome;
  }

  /** Signs in again after calls have failed, once for all of them. Gives the error that the call ends with: it is never repeated. */
  async recover(call: FailedCall, failure: LoginNeeded): Promise<RouterError> {
    const { server, startedAtMs, ui, signal } = call;
    const latest = this.#recoveries.get(server.key);
    // A slow call may fail only after the sign-in that other failed calls caused.
    if (latest && startedAtMs < latest.endedAtMs) return unlessAborted(latest.outcome, signal);
    this.#connections.disconnect(server);
    if (!ui || !asksForSignIns(server.spec)) return failure;
    // If the person narrowed the scopes, only the person widens them again.
    if (failure.challenge.error === "insufficient_scope" && failure.fix !== loginCommand(server.name)) return failure;
    const mending =
      server.spec.transport === "stdio" ? this.#restart(server, failure) : this.#signInAgain(call, ui, failure);
    const outcome = mending.finally(() => {
      recovery.endedAtMs = this.#machine.clock.monotonicMs();
    });
    const recovery: Recovery = { outcome, endedAtMs: Number.POSITIVE_INFINITY };
    this.#recoveries.set(server.key, recovery);
    return unlessAborted(outcome, signal);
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

  /** Asks a server that has no grant whether it wants one. */
  async stateWithoutGrant(server: RoutedServer): Promise<"needs-login" | "open" | "unknown"> {
    const failure = await this.#failureOf(server);
    return failure === undefined ? "open" : hasCode(failure, "needs-login") ? "needs-login" : "unknown";
  }

  async #signInAgain({ server, signInSignal }: FailedCall, ui: SignInUi, failure: LoginNeeded): Promise<RouterError> {
    try {
      if ((await this.signIn(server, ui, { isForced: true }, signInSignal)).state === "open") return failure;
      await this.#lists.refresh(server).outcome;
    } catch (error) {
      return new RouterError("needs-login", `${failure.message} ${messageOf(error)}`, { fix: failure.fix });
    }
    return retryRequired(server, "is signed in again");
  }

  /** A local program has no grant of ours: it signs in by itself as it starts. */
  async #restart(server: RoutedServer, failure: LoginNeeded): Promise<RouterError> {
    const hasFailed = await this.#lists.refresh(server).outcome;
    return hasFailed ? failure : retryRequired(server, "was started afresh, which is when it signs in");
  }

  async #signIn(server: RoutedServer, ui: SignInUi, choice: SignInOptions, signal: AbortSignal): Promise<SignedIn> {
    signal.throwIfAborted();
    const { name } = server;
    const machine = this.#machine;
    const spec = oauthSpecOf(server);
    const place = new GrantPlace(machine, server, spec);
    const earlier = place.read();
    if (earlier?.tokens && !earlier.neededScope && !asksForChange(choice)) {
      const failure = await this.#failureOf(server, signal);
      if (failure === undefined) return { state: "kept", grant: place.read() };
      if (!hasCode(failure, "needs-login")) {
        throw new RouterError("server-failed", `The grant could not be checked. ${messageOf(failure)}`, {
          fix: `To sign in again all the same, run: ${loginCommand(name, "--force")}`,
        });
      }
    }
    const found = await this.explore(server, signal);
    if (!found) return { state: "open" };
    const grant = await authorize({ machine, name, spec, place, ...found, choice, ui, signal });
    this.#connections.disconnect(server);
    return { state: "new", grant };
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
