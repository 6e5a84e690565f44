import { identityText } from "../auth/identity.ts";
import { loginCommand } from "../auth/login-needed.ts";
import { type Grant, isUsable, scopesOfGrant } from "../auth/store/grant.ts";
import { hasGrantChangedSince } from "../auth/store/grant-paths.ts";
import { grantPlaceOf } from "../auth/store/grant-place.ts";
import { hasCode, type Problem, problemOf } from "../base/errors.ts";
import type { Failure } from "../catalog/listing-store.ts";
import type { ConnectionState } from "../downstream/connections.ts";
import { asksForSignIns } from "../runtime/lost-sign-in.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { RoutedServer, Uncovered, Workspace } from "../workspace/types.ts";

export interface SignInState {
  readonly isSignedIn: boolean;
  /** Whose the grant is, if the provider tells. */
  readonly identity: string | undefined;
  readonly scopes: readonly string[];
  /** About a grant from an earlier release that several servers used. */
  readonly note: string | undefined;
}

export interface ServerState {
  readonly name: string;
  readonly state: "running" | "stopped" | "needs-login" | "failed" | "unapproved" | "not-routed";
  /** Why it cannot be used, and the remedy. */
  readonly problem?: Problem;
  /** Absent for a server that does not sign in with OAuth. */
  readonly signIn?: SignInState;
}

type Verdict = Pick<ServerState, "state" | "problem">;

/** The later of this process's last failed connection and the last failed listing of any process, if it still holds. */
function lastFailure(
  { lists, machine }: Runtime,
  server: RoutedServer,
  { failure }: ConnectionState,
): Failure | undefined {
  const own: Failure | undefined = failure && {
    ...problemOf(failure.error),
    state: hasCode(failure.error, "needs-login") ? "needs-login" : "failed",
    atMs: failure.atMs,
  };
  const stored = lists.failureOf(server);
  const last = stored && stored.state !== "indexing" && stored.atMs > (own?.atMs ?? 0) ? stored : own;
  return last?.state === "needs-login" && hasGrantChangedSince(machine, server, last.atMs) ? undefined : last;
}

function verdictOn(
  runtime: Runtime,
  server: RoutedServer,
  connection: ConnectionState,
  grant: Grant | undefined,
): Verdict {
  const needsLogin = (message: string): Verdict => ({
    state: "needs-login",
    problem: { message, fix: loginCommand(server.name) },
  });
  if (grant?.neededScope) return needsLogin("A call was refused for lack of a scope.");
  if (grant && !isUsable(grant, runtime.machine.clock)) return needsLogin("Its sign-in has ended.");
  if (connection.isRunning) return { state: "running" };
  const failure = lastFailure(runtime, server, connection);
  if (!failure) return { state: "stopped" };
  const { state, message, fix } = failure;
  return { state: state === "needs-login" ? state : "failed", problem: { message, fix } };
}

function stateOf(
  runtime: Runtime,
  { machine }: Workspace,
  server: RoutedServer,
  connection: ConnectionState,
): ServerState {
  const { name, spec } = server;
  const place = grantPlaceOf(machine, server);
  const grant = place?.read();
  const verdict = verdictOn(runtime, server, connection, grant);
  if (!place) return { name, ...verdict };
  const signIn = {
    isSignedIn: !!grant?.tokens,
    identity: identityText(grant),
    scopes: scopesOfGrant(grant),
    note: place.note,
  };
  if (grant || verdict.state !== "stopped") return { name, ...verdict, signIn };
  const [unread] = place.problems();
  if (unread) return { name, state: "needs-login", problem: unread, signIn };
  // Many servers need no login, and only asking would tell. So one is expected only where the entry speaks of it.
  const { clientId, scopes } = (spec.transport !== "stdio" && spec.oauth) || {};
  const isExpected = asksForSignIns(spec) || clientId || scopes?.length;
  if (!isExpected) return { name, ...verdict, signIn };
  return { name, state: "needs-login", problem: { message: "It has no grant.", fix: loginCommand(name) }, signIn };
}

function withheldState({ server, state, message, fix }: Uncovered): ServerState {
  return { name: server, state: state === "unapproved" ? state : "not-routed", problem: { message, fix } };
}

/** What is known of each server of a workspace, from connections, cached failures and grants. It starts and asks no server. */
export async function serverStates(runtime: Runtime, workspace: Workspace): Promise<ServerState[]> {
  const connections = await runtime.connections();
  const states = [...workspace.servers.values()].map((server): ServerState => {
    try {
      return stateOf(runtime, workspace, server, connections.stateOf(server));
    } catch (error) {
      // Its grant may be encrypted, with the keychain locked.
      return { name: server.name, state: "failed", problem: problemOf(error) };
    }
  });
  return [...states, ...workspace.withheld.map(withheldState)];
}
