import { type Challenge, LoginNeeded, loginCommand } from "../auth/login-needed.ts";
import { authorize, cancelled, type LoginChoice } from "../auth/oauth/authorize.ts";
import { discover } from "../auth/oauth/discovery.ts";
import type { SignInUi } from "../auth/sign-in-ui.ts";
import { type Discovery, type Grant, isUsable } from "../auth/store/grant.ts";
import { usesOAuth } from "../auth/store/grant-paths.ts";
import { GrantPlace } from "../auth/store/grant-place.ts";
import { eitherSignal, unlessAborted } from "../base/abort.ts";
import { hasCode, messageOf, RouterError } from "../base/errors.ts";
import type { HttpSpec } from "../config/server-spec.ts";
import type { Connections } from "../downstream/connections.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";

export interface SignInOptions extends LoginChoice {
  /** Authorise again, even if the grant works. */
  readonly isForced?: boolean;
  readonly signal?: AbortSignal;
}

export interface SignedIn {
  /** `open` means that the server asks for no login. */
  readonly state: "new" | "kept" | "open";
  readonly grant?: Grant;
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

/** Signs in to the workspace's servers. What a server wants is learnt by connecting to it, as a call would. */
export class SignIns {
  readonly #workspace: () => Workspace;
  readonly #connections: Connections;
  #pending = new AbortController();
  /** Logins share the redirect's port, and the person's attention. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(workspace: () => Workspace, connections: Connections) {
    this.#workspace = workspace;
    this.#connections = connections;
  }

  /** Leaves a working grant alone, unless the options ask for another. */
  signIn(server: RoutedServer, ui: SignInUi, options: SignInOptions = {}): Promise<SignedIn> {
    const signal = eitherSignal(this.#pending.signal, options.signal);
    const turn = this.#queue.then(() => this.#signIn(server, ui, options, signal));
    this.#queue = Promise.allSettled([turn]);
    return unlessAborted(turn, signal);
  }

  /** How the server wants to be signed in to. Undefined if it neither asks for a login nor describes one. */
  async explore(
    server: RoutedServer,
    signal?: AbortSignal,
  ): Promise<{ discovery: Discovery; challenge: Challenge } | undefined> {
    const spec = oauthSpecOf(server);
    const stranger = { ...server, key: `${server.key}-stranger`, isAnonymous: true };
    const failure = await this.#failureOf(stranger, signal);
    const challenge = failure instanceof LoginNeeded ? failure.challenge : undefined;
    const isSuspect = failure !== undefined && !challenge;
    const discovery = await discover(spec, challenge ?? {}, { env: this.#workspace().machine.env, signal }).catch(
      (error: unknown) => Promise.reject(isSuspect && hasCode(error, "server-failed") ? failure : error),
    );
    if (challenge || discovery.authorizationServerMetadata) return { discovery, challenge: challenge ?? {} };
    if (isSuspect) throw failure;
    return undefined;
  }

  /** Closes the server's connection once its calls have ended. The next use opens a new one. */
  disconnect({ key }: RoutedServer): void {
    const keys = [...this.#workspace().servers.values()].map((server) => server.key);
    this.#connections.retain(new Set(keys.filter((other) => other !== key)));
  }

  /** Asks a server that has no grant whether it wants one. */
  async stateWithoutGrant(server: RoutedServer): Promise<"needs-login" | "open" | "unknown"> {
    const failure = await this.#failureOf(server);
    return failure === undefined ? "open" : hasCode(failure, "needs-login") ? "needs-login" : "unknown";
  }

  /** Whether a server waits for a login, as far as its stored grant tells. */
  lacksGrant(server: RoutedServer): boolean {
    return !isUsable(new GrantPlace(this.#workspace().machine, server, oauthSpecOf(server)).read());
  }

  /** Ends the logins that are under way or waiting. */
  cancel(): void {
    this.#pending.abort(cancelled());
    this.#pending = new AbortController();
  }

  async #signIn(server: RoutedServer, ui: SignInUi, choice: SignInOptions, signal: AbortSignal): Promise<SignedIn> {
    signal.throwIfAborted();
    const { name } = server;
    const { machine } = this.#workspace();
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
    this.disconnect(server);
    return { state: "new", grant };
  }

  async #failureOf(server: RoutedServer, signal?: AbortSignal): Promise<unknown> {
    try {
      await this.#connections.list(server, signal);
      return undefined;
    } catch (error) {
      signal?.throwIfAborted();
      return error;
    }
  }
}
