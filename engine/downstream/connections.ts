import { setImmediate as nextTurn } from "node:timers/promises";
import { unlessAborted } from "../base/abort.ts";
import { dropOldest } from "../base/bounded.ts";
import { deferred } from "../base/deferred.ts";
import { hasCode, RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import type { Machine } from "../base/machine.ts";
import type { Listing } from "../capability/listing.ts";
import { type LaunchableServer, TOOL_TIMEOUT_SEC } from "../config/server-spec.ts";
import type { Footprint } from "../processes/process-table.ts";
import { Watchdog } from "../processes/watchdog.ts";
import { declinedNotice, noteEnding, takeRestartNotice } from "./call-notices.ts";
import { Connection } from "./connection.ts";
import { ServerRefusal, SessionExpired, speaksOfLostSession, withOutcome } from "./failures.ts";
import { type Expected, type IsEnough, type ListKeeper, LiveList } from "./live-list.ts";
import {
  addresseeOf,
  type Entry,
  fittingAmong,
  followRoots,
  type LeaseTerms,
  type Lessee,
  mayBeShared,
  noteUse,
} from "./pool-entry.ts";
import type { CallOptions, Client } from "./protocol/client.ts";
import type { Placement } from "./protocol/protocol.ts";
import type { Result } from "./protocol/rpc.ts";
import type { Upstream } from "./protocol/upstream.ts";
import { scopeOfSharing } from "./sharing/scope.ts";
import type { ShareScope } from "./sharing/wire.ts";

const SESSION_CHECK_SEC = 5;
const MAX_FAILURES = 1000;

export type CallMethod = "tools/call" | "prompts/get" | "resources/read";

export interface RequestOptions {
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: JsonObject) => void;
  readonly upstream?: Upstream;
  /** Told when the server has lost the state that earlier calls left in it. */
  readonly onNotice?: (notice: string) => void;
  /** No call has asked for the server yet. Until one does, its questions wait, and its end is no news to this session. */
  readonly isEarly?: boolean;
}

export interface ListOptions {
  readonly signal?: AbortSignal;
  readonly isEnough?: IsEnough;
  /** What this process's hosts offer servers. Some servers list a tool only to a client that offers what it needs. */
  readonly offered?: JsonObject;
  /** Told what a local server's processes hold once it has listed. */
  readonly onFootprint?: (footprint: Footprint) => void;
}

/** One session's use of the pool. A server that it has called runs until it lets go, or the server is idle. */
export interface Lease {
  /** Lists a server that is about to be called, so the connection stays open. */
  list(server: LaunchableServer, options: RequestOptions, isEnough: IsEnough): Promise<Listing>;
  /** Connects for a call, as `LiveList.prepareFor` describes. Gives the instructions of the server's handshake. */
  prepare(
    server: LaunchableServer,
    options: RequestOptions,
    tool: string | undefined,
    expected: () => Expected,
  ): Promise<string | undefined>;
  request(
    server: LaunchableServer,
    method: CallMethod,
    params: JsonObject,
    options?: RequestOptions,
    tool?: CallOptions["tool"],
  ): Promise<Result>;
  /** `LiveList.catchUp` for those of `servers` that it holds. It launches nothing. */
  catchUp(servers: readonly LaunchableServer[], options: { readonly onlyIfAnnounced: boolean }): Promise<unknown>;
  /** Whether it has connected to this server, and not let go. */
  holds(server: LaunchableServer): boolean;
  /** Lets go of a server in which it has left no state, so its next call tells of no restart. */
  letGo(server: LaunchableServer): void;
  /** Lets go of every server whose key is not in `keys`. Calls under way are finished first. */
  retain(keys: ReadonlySet<string>): void;
  /** Lets go of every server, and stops at once those that no other session uses. */
  close(): Promise<void>;
}

/** What this process knows of a server from its connections. */
export interface ConnectionState {
  readonly isRunning: boolean;
  /** Why its last connection failed, if none has opened since. */
  readonly failure?: { readonly error: unknown; readonly atMs: number };
}

/** A connection that has shaken hands, and takes new work. */
export interface OpenConnection extends Placement {
  readonly server: LaunchableServer;
  readonly openedAtMs: number;
}

export interface PoolOptions {
  /** A command lists servers in private, to see what they do now, and leaves no shared one running behind it. */
  readonly isCommand?: boolean;
  /** A connection has opened, failed or gone out of use. */
  onChange?(): void;
  /** How long a server took from its launch or first request to its handshake. Joining a running one is no start. */
  onStarted?(server: LaunchableServer, startMs: number): void;
}

export interface DisconnectOptions {
  /** Completes "was restarted after …", for the next call of each session that used it. */
  readonly ending?: string;
  /** Leaves the connections that were opened at this time or later. */
  readonly openedBeforeMs?: number;
}

interface Call {
  readonly lessee: Lessee;
  readonly options: RequestOptions;
}

/** Who wants a connection: a session's call, or a listing for the catalog. */
interface User {
  /** What it would declare to the server in a host's name. */
  readonly offered: JsonObject;
  readonly scope: ShareScope | undefined;
  readonly call?: Call;
}

/** The live connections of a process: started on use, shared by sessions with the same launch, and stopped when idle. */
export class ConnectionPool {
  readonly #machine: Machine;
  readonly #keeper: ListKeeper;
  readonly #options: PoolOptions;
  readonly #watchdog = new Watchdog();
  /** Those that take new work. */
  readonly #current = new Set<Entry>();
  /** Also those that only finish their requests, or are being stopped. */
  readonly #all = new Set<Entry>();
  /** By key. */
  readonly #failures = new Map<string, ConnectionState["failure"]>();
  #isClosed = false;

  /** `keeper` gets the lists that nobody waits for: after a server's `list_changed`, or in place of a stale one. */
  constructor(machine: Machine, keeper: ListKeeper, options: PoolOptions = {}) {
    this.#options = options;
    this.#machine = machine;
    this.#keeper = keeper;
  }

  /** Connects if need be, and then only for as long as it takes. Connecting and listing each have the start-up timeout. */
  list(server: LaunchableServer, { signal, isEnough, offered, onFootprint }: ListOptions = {}): Promise<Listing> {
    const scope = this.#options.isCommand ? undefined : scopeOfSharing(server);
    // All hosts share the catalog, and most can ask the person questions. A shared server is offered only what the host
    // has, so that its calls reach the process that was listed.
    const user = { scope, offered: { ...offered, ...(!scope && { elicitation: { form: {}, url: {} } }) } };
    return this.#use(server, user, signal, async (_client, { list, connection }) => {
      const listing = await unlessAborted(list.list(isEnough), signal);
      const footprint = onFootprint && (await connection.footprint());
      if (footprint) onFootprint(footprint);
      return listing;
    });
  }

  lease(terms: LeaseTerms): Lease {
    const lessee: Lessee = { terms, endings: new Map(), isClosed: false };
    const callOf = (server: LaunchableServer, options: RequestOptions): User => ({
      scope: scopeOfSharing(server),
      offered: options.upstream?.capabilities ?? {},
      call: { lessee, options },
    });
    return {
      list: (server, options, isEnough) =>
        this.#use(server, callOf(server, options), undefined, (_client, { list }) => list.list(isEnough)),
      prepare: (server, options, tool, expected) =>
        this.#use(server, callOf(server, options), options.signal, async (client, { list }) => {
          if (!list.isReadyFor(tool)) await unlessAborted(list.prepareFor(tool, expected), options.signal);
          return client.greeting.instructions;
        }),
      request: (server, method, params, options = {}, tool) =>
        this.#use(server, callOf(server, options), options.signal, async (client, entry) => {
          const restarted = takeRestartNotice(lessee, server, entry);
          if (restarted) options.onNotice?.(restarted);
          const declined = entry.connection.declinedQuestions;
          try {
            return await send(client, server, method, params, { ...options, tool });
          } finally {
            if (entry.connection.declinedQuestions > declined) options.onNotice?.(declinedNotice(server));
          }
        }),
      catchUp: (servers, options) => {
        const held = [...this.#current].filter(({ lessees }) => lessees.has(lessee));
        const meant = held.filter((entry) => servers.some(({ key }) => key === entry.server.key));
        return Promise.all(meant.map(({ list }) => list.catchUp(options)));
      },
      holds: ({ key }) => [...this.#current].some(({ server, lessees }) => server.key === key && lessees.has(lessee)),
      letGo: ({ key }) => {
        for (const entry of this.#current) {
          if (entry.server.key !== key || !entry.lessees.delete(lessee)) continue;
          entry.mayLinger = false;
          this.#stopOrWatch(entry);
        }
      },
      retain: (keys) => this.#retain(lessee, keys),
      close: () => this.#release(lessee),
    };
  }

  /** Closes a server's connections once their calls have ended, whoever holds them. The next use opens a new one. */
  disconnect({ key }: LaunchableServer, { ending, openedBeforeMs = Infinity }: DisconnectOptions = {}): void {
    for (const entry of this.#current) {
      if (entry.server.key !== key || entry.openedAtMs >= openedBeforeMs) continue;
      entry.connection.retireShared();
      this.#retire(entry, ending);
    }
  }

  openConnections(): OpenConnection[] {
    return [...this.#current].flatMap(({ server, openedAtMs, connection: { placement } }) =>
      placement ? { ...placement, server, openedAtMs } : [],
    );
  }

  stateOf({ key }: LaunchableServer): ConnectionState {
    return { isRunning: [...this.#current].some(({ server }) => server.key === key), failure: this.#failures.get(key) };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#all].map((entry) => this.#stop(entry)));
    this.#watchdog.close();
  }

  /** Runs `work` on a live connection, and once more on a new one if the server refused it for an expired session. */
  async #use<Value>(
    server: LaunchableServer,
    user: User,
    signal: AbortSignal | undefined,
    work: (client: Client, entry: Entry) => Promise<Value>,
  ): Promise<Value> {
    const lessee = user.call?.lessee;
    for (let [isRetry, isReplaced] = [false, false]; ; ) {
      signal?.throwIfAborted();
      const entry = this.#acquire(server, user);
      const request = { lessee, upstream: user.call?.options.upstream, isSent: false };
      entry.requests.add(request);
      let client: Client | undefined;
      try {
        client = await unlessAborted(entry.connection.client, signal);
        // After a suspension, the news that the connection has ended may be waiting beside the call.
        await nextTurn();
        if (!isReplaced && client.liveness.isInDoubt && !(await this.#passesProbe(entry, client, signal))) {
          isReplaced = true;
          continue;
        }
        if (lessee && entry.roots && !mayBeShared(entry))
          await unlessAborted(followRoots(entry, client, lessee), signal);
        request.isSent = true;
        return await work(client, entry);
      } catch (error) {
        // A person who gives up on a remote server may have waited for as long as a time limit. A local one may just be busy.
        if (hasCode(error, "timeout") || (signal?.aborted && server.spec.transport !== "stdio"))
          client?.liveness.suspect();
        if (hasCode(error, "needs-login")) this.#fail(entry, error, "its login ran out");
        if (!(await hasExpired(entry, error))) throw error;
        this.#retire(entry, "its session expired");
        if (isRetry) throw error;
        isRetry = true;
      } finally {
        entry.requests.delete(request);
        this.#stopOrWatch(entry);
      }
    }
  }

  /** Whether a connection that may be dead can still be used. One that stays silent is retired. */
  async #passesProbe(entry: Entry, client: Client, signal: AbortSignal | undefined): Promise<boolean> {
    const isLocal = entry.server.spec.transport === "stdio";
    while (!(await unlessAborted(client.liveness.probe(), signal))) {
      // A program that does one thing at a time is silent while it works on another call, which has its own limit.
      if (isLocal && [...entry.requests].some(({ isSent }) => isSent)) continue;
      entry.connection.retireShared();
      this.#retire(entry, "it stopped answering");
      if (isLocal) void this.#stop(entry);
      return false;
    }
    return client.isOpen;
  }

  #acquire(server: LaunchableServer, user: User): Entry {
    const { call } = user;
    if (this.#isClosed || call?.lessee.isClosed)
      throw new RouterError("server-failed", `${server.name} is not started: the router is closing.`);
    if (call) call.lessee.upstream = call.options.upstream ?? call.lessee.upstream;
    const running = [...this.#current].filter((entry) => entry.server.key === server.key);
    const fitting = call ? fittingAmong(running, server, call.lessee) : running[0];
    // One that only waits for late tools makes way, since the new connection will hear of those too.
    if (!fitting) for (const other of running) if (!other.firstCaller && other.list.hasListed) this.#retire(other);
    // What a session held under another `share`, or shared under other roots, it will not call again.
    if (!fitting && call)
      for (const other of running) if (other.scope !== user.scope || mayBeShared(other)) this.#drop(other, call.lessee);
    const entry = fitting ?? this.#open(server, user);
    entry.idleTimer?.cancel();
    entry.idleTimer = undefined;
    if (call) {
      noteUse(entry, call.lessee, call.options.isEarly);
      entry.lessees.set(call.lessee, server.name);
      entry.firstCaller ??= call.lessee;
      entry.isShared ||= entry.firstCaller !== call.lessee;
    }
    return entry;
  }

  #open(server: LaunchableServer, { offered, scope, call }: User): Entry {
    const ownFolder = server.spec.roots ? [server.folder ?? this.#machine.cwd] : undefined;
    const roots = call ? call.lessee.terms.rootsFor(server) : ownFolder;
    const isEnding = (other: Entry): boolean => !!other.stopping || (!other.firstCaller && !this.#current.has(other));
    const connection = new Connection(server, {
      machine: this.#machine,
      watchdog: this.#watchdog,
      predecessor: [...this.#all].findLast((it) => it.server.key === server.key && isEnding(it))?.stopped.promise,
      capabilities: { ...offered, ...(roots && { roots: { listChanged: true } }) },
      roots: () => entry.roots ?? [],
      upstream: () => addresseeOf(entry),
      scope,
      onDismissed: (ending) => this.#retire(entry, ending),
      onListChanged: () => list.announce(entry.lessees.size > 0),
      onLost: () =>
        server.spec.transport === "stdio"
          ? this.#fail(entry, new RouterError("server-failed", `${server.name} ended by itself.`), "it ended")
          : this.#retire(entry, "its connection was lost"),
    });
    const list = new LiveList(server, connection.client, this.#machine.clock, this.#keeper);
    const entry: Entry = {
      server,
      connection,
      list,
      offered,
      roots,
      scope,
      mayLinger: !this.#options.isCommand,
      openedAtMs: this.#machine.clock.now(),
      lessees: new Map(),
      early: new Map(),
      requests: new Set(),
      stopped: deferred(),
    };
    this.#current.add(entry);
    this.#all.add(entry);
    connection.client.then(
      () => {
        this.#failures.delete(server.key);
        if (connection.startMs !== undefined) this.#options.onStarted?.(server, connection.startMs);
        this.#options.onChange?.();
      },
      (error: unknown) => this.#fail(entry, error),
    );
    return entry;
  }

  #retain(lessee: Lessee, keys: ReadonlySet<string>): void {
    for (const entry of this.#current) if (!keys.has(entry.server.key)) this.#drop(entry, lessee);
  }

  #drop(entry: Entry, lessee: Lessee): void {
    const name = entry.lessees.get(lessee);
    if (name === undefined) return;
    entry.lessees.delete(lessee);
    if (entry.lessees.size > 0) {
      this.#stopOrWatch(entry);
    } else {
      noteEnding(lessee, name, entry, "a change in its settings");
      entry.mayLinger &&= lessee.isClosed;
      this.#retire(entry);
    }
  }

  async #release(lessee: Lessee): Promise<void> {
    lessee.isClosed = true;
    const isOnlyItsOwn = ({ firstCaller, lessees, requests }: Entry): boolean =>
      firstCaller !== undefined &&
      [...lessees.keys(), ...[...requests].map((request) => request.lessee)].every((user) => user?.isClosed);
    const stopping = [...this.#all].filter(isOnlyItsOwn).map((entry) => this.#stop(entry));
    this.#retain(lessee, new Set());
    await Promise.all(stopping);
  }

  /** Once a connection has no request, stops it if nobody holds it, and otherwise starts its idle time. */
  #stopOrWatch(entry: Entry): void {
    if (entry.requests.size > 0) return;
    entry.idleTimer?.cancel();
    entry.idleTimer = undefined;
    if (entry.lessees.size === 0 || !this.#current.has(entry)) return void this.#stop(entry);
    const timeouts = [...entry.lessees.keys()].map(({ terms }) => terms.idleTimeoutSec());
    if (timeouts.includes(0) || entry.server.spec.keepAlive) return;
    const seconds = Math.max(...timeouts);
    const stopIfIdle = async (): Promise<void> => {
      const isBusy = await entry.connection.hasNewProcesses();
      // A request has come meanwhile.
      if (entry.idleTimer !== timer) return;
      if (isBusy) return this.#stopOrWatch(entry);
      entry.mayLinger = false;
      this.#retire(entry, `${seconds} s without a call`);
    };
    const timer = this.#machine.clock.after(seconds * 1000, stopIfIdle, { isBackground: true });
    entry.idleTimer = timer;
  }

  /** Retires a connection, and keeps the cause for `stateOf`. One that we had given up ourselves has not failed. */
  #fail(entry: Entry, error: unknown, ending?: string): void {
    if (this.#current.has(entry))
      dropOldest(this.#failures.set(entry.server.key, { error, atMs: this.#machine.clock.now() }), MAX_FAILURES);
    this.#retire(entry, ending);
  }

  /** Takes a connection out of use. It stops when its requests have ended. */
  #retire(entry: Entry, ending?: string): void {
    if (!this.#current.delete(entry)) return;
    entry.list.close();
    if (ending) for (const [lessee, name] of entry.lessees) noteEnding(lessee, name, entry, ending);
    this.#stopOrWatch(entry);
    this.#options.onChange?.();
  }

  async #stop(entry: Entry): Promise<void> {
    if (this.#current.delete(entry)) this.#options.onChange?.();
    entry.idleTimer?.cancel();
    entry.list.close();
    entry.stopping ??= entry.connection.close(entry).finally(entry.stopped.resolve);
    await entry.stopping;
    this.#all.delete(entry);
  }
}

function send(
  client: Client,
  { spec }: LaunchableServer,
  method: CallMethod,
  params: JsonObject,
  // A progress token is sent even if nobody listens, since progress is what keeps a long call alive.
  { signal, upstream, tool, onProgress = () => {} }: CallOptions,
): Promise<Result> {
  const { maxCallSec: maxSec, toolTimeoutSec: timeoutSec = maxSec ?? TOOL_TIMEOUT_SEC } = spec;
  const answer = client.ask(method, params, { signal, upstream, tool, onProgress, timeoutSec, maxSec });
  return method === "tools/call" ? answer.catch((error) => Promise.reject(withOutcome(error))) : answer;
}

/**
 * Some HTTP servers report a lost session as an ordinary error. A tool's own failure may read the same, and then the
 * call has run. So the error counts as an expired session only if a harmless request gets it too.
 */
async function hasExpired({ server, connection }: Entry, error: unknown): Promise<boolean> {
  if (error instanceof SessionExpired) return true;
  if (!(error instanceof ServerRefusal) || server.spec.transport === "stdio" || !speaksOfLostSession(error.reason))
    return false;
  try {
    await (await connection.client).ask("tools/list", {}, { timeoutSec: SESSION_CHECK_SEC });
    return false;
  } catch (second) {
    return second !== error && second instanceof ServerRefusal && second.reason === error.reason;
  }
}
