import { LoginNeeded, loginCommand } from "../auth/login-needed.ts";
import { loneText, saysLoginIsLost } from "../auth/lost-login.ts";
import type { SignInUi } from "../auth/sign-in-ui.ts";
import { grantPlaceOf } from "../auth/store/grant-place.ts";
import { unlessAborted } from "../base/abort.ts";
import { messageOf, RouterError } from "../base/errors.ts";
import { isNotice } from "../base/notice.ts";
import type { ServerSpec, StdioSpec } from "../config/server-spec.ts";
import { quote } from "../downstream/failures.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";
import type { SignIns } from "./sign-ins.ts";

/** A call that failed for want of a sign-in. */
export interface FailedCall {
  readonly server: RoutedServer;
  /** By `performance.now()`. */
  readonly startedAt: number;
  readonly ui: SignInUi | undefined;
  readonly signal?: AbortSignal;
}

/** Lists a server afresh. The result has its name if that failed. */
export type Reconnect = (server: RoutedServer) => Promise<ReadonlyMap<string, unknown>>;

interface Round {
  /** What each of its calls is told. */
  readonly outcome: Promise<RouterError>;
  endedAt: number;
}

const RESTARTED =
  "It is a local program with a sign-in of its own. It was stopped, and its next call starts it afresh. This call was not repeated.";

function asksForSignIns({ account }: ServerSpec): boolean {
  return (account?.authOnSessionStart ?? "off") !== "off";
}

/** Stopping a program loses its state, so a word such as "session expired" must be known to mean its own sign-in. */
function signsInAtStart(spec: StdioSpec): boolean {
  return asksForSignIns(spec) || [spec.command, ...spec.args].some((word) => /(^|[/\\])mcp-remote(@|\.|$)/.test(word));
}

/** What mends a lost sign-in. Undefined if the server has none of ours or its own, and so speaks of some other login. */
function remedyFor({ machine }: Workspace, server: RoutedServer): string | undefined {
  const { name, spec } = server;
  if (spec.transport === "stdio") return signsInAtStart(spec) ? RESTARTED : undefined;
  const place = grantPlaceOf(machine, server);
  return place && (spec.account || place.read()) ? loginCommand(name, "--force") : undefined;
}

/** The failure that a tool's error result amounts to, if it says that the sign-in is lost. */
export function lostLoginIn(
  workspace: Workspace,
  server: RoutedServer,
  content: readonly unknown[],
): LoginNeeded | undefined {
  const { name, aliases } = server;
  const text = loneText(content);
  // The card of a large result is short, and quotes its start.
  if (text === undefined || isNotice(text)) return undefined;
  const fix = saysLoginIsLost(text, [name, ...aliases], [...workspace.servers.keys()]) && remedyFor(workspace, server);
  return fix ? new LoginNeeded(name, {}, `${name} needs a new login. It said: ${quote(server, text)}`, fix) : undefined;
}

function retryRequired({ name }: RoutedServer, mended: string): RouterError {
  const code = "reauthenticated_retry_required";
  return new RouterError(code, `${code}: ${name} had lost its sign-in, and ${mended}. The call was not repeated.`, {
    fix: "Make it again if it is still wanted.",
  });
}

/** Signs in again after calls have failed, once for all of them. It never repeats a call. */
export class Reauthentication {
  readonly #signIns: SignIns;
  readonly #reconnect: Reconnect;
  /** By key: the latest sign-in. */
  readonly #rounds = new Map<string, Round>();

  constructor(signIns: SignIns, reconnect: Reconnect) {
    this.#signIns = signIns;
    this.#reconnect = reconnect;
  }

  /** The error that the call ends with. */
  async recover({ server, startedAt, ui, signal }: FailedCall, failure: LoginNeeded): Promise<RouterError> {
    const latest = this.#rounds.get(server.key);
    // A slow call may fail only after the sign-in that its fellows caused.
    if (latest && startedAt < latest.endedAt) return unlessAborted(latest.outcome, signal);
    this.#signIns.disconnect(server);
    if (!ui || !asksForSignIns(server.spec)) return failure;
    // Only the person undoes a narrowing that they chose.
    if (failure.challenge.error === "insufficient_scope" && failure.fix !== loginCommand(server.name)) return failure;
    const mending =
      server.spec.transport === "stdio" ? this.#restart(server, failure) : this.#signIn(server, ui, failure);
    const outcome = mending.finally(() => {
      round.endedAt = performance.now();
    });
    const round: Round = { outcome, endedAt: Number.POSITIVE_INFINITY };
    this.#rounds.set(server.key, round);
    return unlessAborted(outcome, signal);
  }

  async #signIn(server: RoutedServer, ui: SignInUi, failure: LoginNeeded): Promise<RouterError> {
    try {
      if ((await this.#signIns.signIn(server, ui, { isForced: true })).state === "open") return failure;
      await this.#reconnect(server);
    } catch (error) {
      return new RouterError("needs-login", `${failure.message} ${messageOf(error)}`, { fix: failure.fix });
    }
    return retryRequired(server, "is signed in again");
  }

  /** A local program has no grant of ours: it signs in by itself as it starts. */
  async #restart(server: RoutedServer, failure: LoginNeeded): Promise<RouterError> {
    const failures = await this.#reconnect(server);
    return failures.has(server.name) ? failure : retryRequired(server, "was started afresh, which is when it signs in");
  }
}
