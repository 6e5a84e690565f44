// A connection of the pool with its users, and the rules by which sessions share one.

import { isDeepStrictEqual } from "node:util";
import { unlessAborted } from "../base/abort.ts";
import type { Timer } from "../base/clock.ts";
import { type Deferred, deferred } from "../base/deferred.ts";
import type { JsonObject } from "../base/formats/json.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import type { Connection } from "./connection.ts";
import type { LiveList } from "./live-list.ts";
import type { Client } from "./protocol/client.ts";
import type { Upstream } from "./protocol/upstream.ts";
import { scopeOfSharing, sharingOf } from "./sharing/scope.ts";
import type { ShareScope } from "./sharing/wire.ts";

/** What the pool needs to know of a session's settings. */
export interface LeaseTerms {
  /** Zero means never. */
  idleTimeoutSec(): number;
  /** The folders that a server gets as its roots. Undefined if it is not offered any. */
  rootsFor(server: LaunchableServer): readonly string[] | undefined;
}

export interface Ending {
  /** Completes "was restarted after …". */
  readonly cause: string;
  /** The holder, if it was shared. A session that joins the same one again has lost nothing. */
  readonly sharedPid?: number;
}

/** The state behind a lease. */
export interface Lessee {
  readonly terms: LeaseTerms;
  /** By name: why a server that it had called is gone. Its next call says so. */
  readonly endings: Map<string, Ending>;
  upstream?: Upstream;
  isClosed: boolean;
}

/** A connection and who uses it. */
export interface Entry {
  readonly server: LaunchableServer;
  readonly connection: Connection;
  readonly list: LiveList;
  readonly openedAtMs: number;
  /** How it was to be shared with other processes. */
  readonly scope: ShareScope | undefined;
  /** Whether a shared server may run on for a while once this closes. Not if it is idle, or no longer wanted. */
  mayLinger: boolean;
  /** What was declared to it in a host's name. */
  readonly offered: JsonObject;
  /** Those that have called it and not let go, with their names for it. Without any, it closes as soon as its requests end. */
  readonly lessees: Map<Lessee, string>;
  /** The lessees that have only had it started early. Each promise resolves with that lessee's first call. */
  readonly early: Map<Lessee, Deferred>;
  /** Its requests under way. A listing for the catalog belongs to no session. */
  readonly requests: Set<{ readonly lessee?: Lessee; readonly upstream?: Upstream; isSent?: boolean }>;
  /** The first to call it, and whether another has called it too. */
  firstCaller?: Lessee;
  isShared?: boolean;
  /** The roots that it is given. Absent if it was not offered any at the handshake. */
  roots?: readonly string[];
  /** Resolves once it has had time to take up those roots. */
  rootsSettled?: Promise<void>;
  idleTimer?: Timer;
  stopping?: Promise<void>;
  readonly stopped: Deferred;
}

/** Whether its server is shared with other processes, or may turn out to be once it has opened. */
export function mayBeShared({ scope, connection: { placement } }: Entry): boolean {
  return placement ? !!placement.isShared : !!scope;
}

/**
 * The connection that a session has or can share. A server learns at the handshake what it may ask of the host,
 * and has one set of roots, so sessions that differ in these cannot share it.
 */
export function fittingAmong(running: readonly Entry[], server: LaunchableServer, lessee: Lessee): Entry | undefined {
  const roots = lessee.terms.rootsFor(server);
  const isFitting = (entry: Entry): boolean => {
    const { firstCaller, isShared, lessees, list, offered, roots: given, scope } = entry;
    if (scope !== scopeOfSharing(server) || (scope === "project" && entry.server.projectDir !== server.projectDir))
      return false;
    if (sharingOf(server).isKeptPrivate && (firstCaller ?? lessee) !== lessee) return false;
    // Only a server that nobody else uses can be given new roots.
    const isOnlyCaller = !mayBeShared(entry) && !isShared && (firstCaller ?? lessee) === lessee;
    if (!(isOnlyCaller ? !given === !roots : isDeepStrictEqual(given, roots))) return false;
    if (lessees.has(lessee) || (!firstCaller && !list.hasListed)) return true;
    return isDeepStrictEqual(
      firstCaller ? (firstCaller.upstream?.capabilities ?? {}) : offered,
      lessee.upstream?.capabilities ?? {},
    );
  };
  const fitting = running.filter(isFitting);
  return fitting.find(({ lessees }) => lessees.has(lessee)) ?? fitting[0];
}

/** Makes sure that a server has the session's present roots before it is called. */
export function followRoots(entry: Entry, client: Client, { terms }: Lessee): Promise<void> {
  const roots = terms.rootsFor(entry.server) ?? [];
  const hasChanged = !isDeepStrictEqual(roots, entry.roots);
  entry.roots = roots;
  if (hasChanged || !entry.rootsSettled) entry.rootsSettled = client.settleRoots(hasChanged);
  return entry.rootsSettled;
}

/**
 * Where a server's message goes if nothing ties it to a call, as over stdio. It is passed on only if a single
 * session can be meant: the only one with open calls, or between calls the only one that has ever called.
 */
export function addresseeOf({ requests, firstCaller, isShared, early }: Entry): Upstream | undefined {
  const [caller = isShared ? undefined : firstCaller, another] = new Set(
    [...requests].flatMap((it) => it.lessee ?? []),
  );
  if (another || !caller?.upstream || caller.isClosed) return undefined;
  const firstCall = early.get(caller);
  if (firstCall) return askedOnlyAfter(firstCall.promise, caller, caller.upstream);
  // Over HTTP a host is reached through one of its open calls.
  return [...requests].findLast(({ upstream }) => upstream)?.upstream ?? caller.upstream;
}

/** Nobody is asked about a server that may go unused. Its questions wait, since a refusal would change what it does. */
function askedOnlyAfter(firstCall: Promise<void>, caller: Lessee, upstream: Upstream): Upstream {
  return {
    ...upstream,
    async request(method, params, signal) {
      await unlessAborted(firstCall, signal);
      return (caller.upstream ?? upstream).request(method, params, signal);
    },
  };
}

/** Tells apart a lessee that has only had the server started from one that has called it. */
export function noteUse({ lessees, early }: Entry, lessee: Lessee, isEarly: boolean | undefined): void {
  if (isEarly && !lessees.has(lessee)) early.set(lessee, deferred());
  if (isEarly) return;
  early.get(lessee)?.resolve();
  early.delete(lessee);
}
