import { identityText } from "../auth/identity.ts";
import { loginCommand } from "../auth/login-needed.ts";
import { type Grant, isUsable, scopesOfGrant } from "../auth/store/grant.ts";
import { peekGrantFile } from "../auth/store/grant-file.ts";
import { hasGrantChangedSince } from "../auth/store/grant-paths.ts";
import { grantPlaceOf } from "../auth/store/grant-place.ts";
import { type Problem, problemOf } from "../base/errors.ts";
import type { Machine } from "../base/machine.ts";
import type { Failure } from "../catalog/listing-store.ts";
import { asksForSignIns } from "../runtime/lost-sign-in.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { RoutedServer, Uncovered, Workspace } from "../workspace/types.ts";
import { failureIn } from "./connection-failure.ts";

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
  readonly state: "running" | "stopped" | "needs-login" | "failed" | "disabled" | "unapproved" | "not-routed";
  /** Why it cannot be used, and the remedy. */
  readonly problem?: Problem;
  /** Absent for a server that does not sign in with OAuth. */
  readonly signIn?: SignInState;
}

type Verdict = Pick<ServerState, "state" | "problem">;

/** What is known of a server's connections and listings, in this process or in others. */
export interface Evidence {
  readonly isRunning: boolean;
  readonly failures: readonly (Failure | undefined)[];
}

/** The last of the failures, if it still holds. */
function lastFailure(machine: Machine, server: RoutedServer, { failures }: Evidence): Failure | undefined {
  const [last] = failures.flatMap((it) => (it && it.state !== "indexing" ? it : [])).sort((a, b) => b.atMs - a.atMs);
  return last?.state === "needs-login" && hasGrantChangedSince(machine, server, last.atMs) ? undefined : last;
}

/** A grant that was not decrypted is taken to have its tokens. */
function verdictOn(machine: Machine, server: RoutedServer, evidence: Evidence, grant: Grant | undefined): Verdict {
  const needsLogin = (message: string): Verdict => ({
    state: "needs-login",
    problem: { message, fix: loginCommand(server.name) },
  });
  if (grant?.neededScope) return needsLogin("A call was refused for lack of a scope.");
  if (grant && !grant.encrypted && !isUsable(grant, machine.clock)) return needsLogin("Its sign-in has ended.");
  if (evidence.isRunning) return { state: "running" };
  const failure = lastFailure(machine, server, evidence);
  if (!failure) return { state: "stopped" };
  const { state, message, fix } = failure;
  return { state: state === "needs-login" ? state : "failed", problem: { message, fix } };
}

function stateOf(machine: Machine, server: RoutedServer, evidence: Evidence, asksKeychain: boolean): ServerState {
  const { name, spec } = server;
  const place = grantPlaceOf(machine, server);
  const grant = asksKeychain ? place?.read() : place?.peek();
  const verdict = verdictOn(machine, server, evidence, grant);
  if (!place) return { name, ...verdict };
  const signIn = {
    isSignedIn: !!(grant?.tokens ?? grant?.encrypted),
    identity: identityText(grant),
    scopes: scopesOfGrant(grant),
    note: place.note,
  };
  if (grant || verdict.state !== "stopped") return { name, ...verdict, signIn };
  const [unread] = asksKeychain ? place.problems() : place.problems(peekGrantFile);
  if (unread) return { name, state: "needs-login", problem: unread, signIn };
  // Many servers need no login, and only asking would tell. So one is expected only where the entry speaks of it.
  const { clientId, scopes } = (spec.transport !== "stdio" && spec.oauth) || {};
  const isExpected = asksForSignIns(spec) || clientId || scopes?.length;
  if (!isExpected) return { name, ...verdict, signIn };
  return { name, state: "needs-login", problem: { message: "It has no grant.", fix: loginCommand(name) }, signIn };
}

/** A grant may be encrypted with the keychain locked, or the record of who keeps it may be damaged. */
function stateOrFailure(...args: Parameters<typeof stateOf>): ServerState {
  try {
    return stateOf(...args);
  } catch (error) {
    return { name: args[1].name, state: "failed", problem: problemOf(error) };
  }
}

/** A server's state by `evidence` and by what its grant shows without a key, so that no unlock dialog can come up. */
export function stateWithoutKeychain(machine: Machine, server: RoutedServer, evidence: Evidence): ServerState {
  return stateOrFailure(machine, server, evidence, false);
}

function withheldState({ server, state, message, fix }: Uncovered): ServerState {
  const isByChoice = state === "unapproved" || state === "disabled";
  return { name: server, state: isByChoice ? state : "not-routed", problem: { message, fix } };
}

/** What is known of each server of a workspace, from connections, cached failures and grants. It starts and asks no server. */
export async function serverStates(runtime: Runtime, workspace: Workspace): Promise<ServerState[]> {
  const connections = await runtime.connections();
  const states = [...workspace.servers.values()].map((server) => {
    const connection = connections.stateOf(server);
    const failures = [failureIn(connection), runtime.lists.failureOf(server)];
    return stateOrFailure(workspace.machine, server, { isRunning: connection.isRunning, failures }, true);
  });
  return [...states, ...workspace.withheld.map(withheldState)];
}
