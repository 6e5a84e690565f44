import { identityText } from "../auth/identity.ts";
import { type LoginNeeded, loginCommand } from "../auth/login-needed.ts";
import type { SignInUi } from "../auth/sign-in-ui.ts";
import type { Grant } from "../auth/store/grant.ts";
import { grantPlaceOf } from "../auth/store/grant-place.ts";
import { unlessAborted } from "../base/abort.ts";
import { dropOldest } from "../base/bounded.ts";
import { type Problem, problemOf, RouterError } from "../base/errors.ts";
import type { Machine } from "../base/machine.ts";
import type { ServerLists } from "../catalog/server-lists.ts";
import type { ConnectionPool } from "../downstream/connections.ts";
import type { RoutedServer } from "../workspace/types.ts";
import { asksForSignIns, type Complaint } from "./lost-sign-in.ts";

/** An error that comes back within this time, with a sign-in in between, is not about the sign-in. */
const FRESH_MS = 30 * 60_000;
const MAX_COMPLAINTS = 500;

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

/** Tells one sign-in to a server from the next: when its grant was made, or the recovery that last stopped its program. */
type LoginMark = string | Recovery | undefined;

interface Recovery {
  /** What each of its calls is told. */
  readonly outcome: Promise<RouterError>;
  /** The sign-in that was lost. */
  readonly lost: LoginMark;
  endedAtMs: number;
}

/** Gives no grant if the server asks for no login. */
type SignIn = (server: RoutedServer, ui: SignInUi, signal: AbortSignal) => Promise<{ readonly grant?: Grant }>;

function retryRequired({ name }: RoutedServer, mended: string): RouterError {
  const code = "reauthenticated_retry_required";
  return new RouterError(code, `${code}: ${name} had lost its sign-in, and ${mended}. The call was not repeated.`, {
    fix: "Make it again if it is still wanted.",
  });
}

/** Signs in again after calls have failed, once for all of them. No call is ever repeated. */
export class Recoveries {
  readonly #machine: Machine;
  readonly #connections: ConnectionPool;
  readonly #lists: ServerLists;
  readonly #signIn: SignIn;
  /** By key: the latest that a failed call caused. */
  readonly #latest = new Map<string, Recovery>();
  /** By key and text: under which sign-in and when it was last heard, or that a sign-in has not mended it. */
  readonly #complaints = new Map<string, { readonly login: LoginMark; readonly atMs: number } | "unmended">();

  constructor(machine: Machine, connections: ConnectionPool, lists: ServerLists, signIn: SignIn) {
    this.#machine = machine;
    this.#connections = connections;
    this.#lists = lists;
    this.#signIn = signIn;
  }

  /** After the server has refused a request. Gives the error that the call ends with. */
  async afterRefusal(call: FailedCall, failure: LoginNeeded): Promise<RouterError> {
    const recovery = this.#covering(call) ?? this.#begin(call, failure);
    return recovery ? unlessAborted(recovery.outcome, call.signal) : failure;
  }

  /** After a tool's error has read like a lost sign-in. Gives what to say beside that error. */
  async afterComplaint(call: FailedCall, { text, failure }: Complaint): Promise<Problem> {
    const { server } = call;
    // Request ids and times differ each time.
    const key = `${server.key} ${text.replace(/[\w-]+/g, (word) => (/\d/.test(word) ? "0" : word))}`;
    const [heard, covering] = [this.#complaints.get(key), this.#covering(call)];
    const [login, atMs] = [covering ? covering.lost : this.#markOf(server), this.#machine.clock.now()];
    if (heard === "unmended" || (heard && heard.login !== login && atMs - heard.atMs < FRESH_MS)) {
      this.#complaints.set(key, "unmended");
      return {
        message: `${server.name} gave this error after a fresh sign-in too, so no other is started.`,
        fix:
          server.spec.transport === "stdio" ? undefined : `If it is about the login all the same, run: ${failure.fix}`,
      };
    }
    dropOldest(this.#complaints.set(key, { login, atMs }), MAX_COMPLAINTS);
    return problemOf(await this.afterRefusal(call, failure));
  }

  /** A slow call may fail only after the sign-in that other failed calls caused. */
  #covering({ server, startedAtMs }: FailedCall): Recovery | undefined {
    const latest = this.#latest.get(server.key);
    return latest && startedAtMs < latest.endedAtMs ? latest : undefined;
  }

  #markOf(server: RoutedServer): LoginMark {
    const place = grantPlaceOf(this.#machine, server);
    return place ? place.peek()?.grantedAt : this.#latest.get(server.key);
  }

  #begin(call: FailedCall, failure: LoginNeeded): Recovery | undefined {
    const lost = this.#markOf(call.server);
    this.#connections.disconnect(call.server);
    const outcome = this.#mend(call, failure)?.finally(() => {
      if (recovery) recovery.endedAtMs = this.#machine.clock.monotonicMs();
    });
    const recovery: Recovery | undefined = outcome && { outcome, lost, endedAtMs: Number.POSITIVE_INFINITY };
    if (recovery) this.#latest.set(call.server.key, recovery);
    return recovery;
  }

  /** Undefined if only the person can do anything. */
  #mend(call: FailedCall, failure: LoginNeeded): Promise<RouterError> | undefined {
    const { server } = call;
    const ui = asksForSignIns(server.spec) ? call.ui : undefined;
    // A local program has no grant of ours: it signs in by itself as it starts, now or at its next call.
    if (server.spec.transport === "stdio") return ui ? this.#restart(server, failure) : Promise.resolve(failure);
    // If the person narrowed the scopes, only the person widens them again.
    if (failure.challenge.error === "insufficient_scope" && failure.fix !== loginCommand(server.name)) return undefined;
    return ui && this.#signInAgain(call, ui, failure);
  }

  async #signInAgain({ server, signInSignal }: FailedCall, ui: SignInUi, failure: LoginNeeded): Promise<RouterError> {
    try {
      const { grant } = await this.#signIn(server, ui, signInSignal);
      if (!grant) return failure;
      await this.#lists.refresh(server).outcome;
      const identity = identityText(grant);
      return retryRequired(server, `is signed in again${identity ? ` as ${identity}` : ""}`);
    } catch (error) {
      if (error instanceof RouterError && error.code === "secret-unavailable") return error;
      return new RouterError("needs-login", `${failure.message} ${problemOf(error).message}`, { fix: failure.fix });
    }
  }

  async #restart(server: RoutedServer, failure: LoginNeeded): Promise<RouterError> {
    const hasFailed = await this.#lists.refresh(server).outcome;
    return hasFailed ? failure : retryRequired(server, "was started afresh, which is when it signs in");
  }
}
