import { performance } from "node:perf_hooks";
import { unlessAborted } from "../base/abort.ts";
import { timerMs } from "../base/clock.ts";
import { hasCode, RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import type { UnparsedResult } from "../base/formats/unparsed-result.ts";
import type { Machine } from "../base/machine.ts";
import type { Listing } from "../capability/listing.ts";
import { type LaunchableServer, TOOL_TIMEOUT_SEC } from "../config/server-spec.ts";
import { Connection, startupTimeoutSec } from "./connection.ts";
import { ServerRefusal, SessionExpired, speaksOfLostSession } from "./failures.ts";
import type { Elicit, Session } from "./protocol/client.ts";
import { enumerate } from "./protocol/enumerate.ts";
import { Watchdog } from "./stdio/watchdog.ts";

const PROBE_TIMEOUT_SEC = 5;
/** A server that announces changes without pause is listed no more often than this. */
const RELIST_GAP_MS = 250;

export type CallMethod = "tools/call" | "prompts/get" | "resources/read";

/** The host's way of asking the person. */
export interface Elicitation {
  /** As the host declared it. */
  readonly capability: JsonObject;
  readonly ask: Elicit;
  /** Tells the host that the visit to a URL which a server asked for is over. */
  readonly complete: (params: JsonObject) => void;
}

interface ConnectionsOptions {
  /** Its `cwd` is where a server without one of its own starts. */
  readonly machine: Machine;
  /** Zero means never. */
  readonly idleTimeoutSec: number;
  isStale(server: LaunchableServer): boolean;
  /** Follows a server's own `list_changed`, and a connection made for a call while `isStale` said so. */
  onListing(server: LaunchableServer, listing: Listing): void;
}

export interface RequestOptions {
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: JsonObject) => void;
  readonly elicitation?: Elicitation;
  /** Told when the server has lost the state that earlier calls left in it. */
  readonly onNotice?: (notice: string) => void;
}

/** A connection and who uses it. */
interface Lease {
  readonly server: LaunchableServer;
  readonly connection: Connection;
  /** Set once the handshake is over. */
  session?: Session;
  users: number;
  lastUsedMs: number;
  /** One that was opened only to be listed does not linger. */
  isCalled: boolean;
  elicitation?: Elicitation;
  idleTimer?: NodeJS.Timeout;
  stopped?: Promise<void>;
  relisting: "no" | "running" | "again";
}

/** The live connections, at most one for each launch spec: started on use, shared, and stopped when idle. */
export class Connections {
  readonly #options: ConnectionsOptions;
  readonly #watchdog = new Watchdog();
  /** By key: the connection that takes new work. */
  readonly #current = new Map<string, Lease>();
  /** Also those that only finish their calls, or are being stopped. */
  readonly #all = new Set<Lease>();
  /** By key: why a server that had been called is gone. The next call says so. */
  readonly #endings = new Map<string, string>();
  #isClosed = false;

  constructor(options: ConnectionsOptions) {
    this.#options = options;
  }

  /** Connects if need be. Connecting and listing each have the start-up timeout. Before a `call`, it stays connected. */
  async list(server: LaunchableServer, signal?: AbortSignal, call?: RequestOptions): Promise<Listing> {
    return this.#use(server, call, signal, (session) => listWithin(server, session, signal));
  }

  /** A long result is left for a worker to parse. `schemaText` is the input schema of the tool that is called. */
  request(
    server: LaunchableServer,
    method: CallMethod,
    params: JsonObject,
    options: RequestOptions = {},
    schemaText?: string,
  ): Promise<JsonObject | UnparsedResult> {
    // A token is sent even if nobody listens, since progress is what keeps a long call alive.
    const { signal, onProgress = ignoreProgress } = options;
    const timeoutSec = server.spec.toolTimeoutSec ?? TOOL_TIMEOUT_SEC;
    return this.#use(server, options, signal, (session) => {
      const ending = this.#endings.size > 0 && this.#endings.get(server.key);
      if (ending && this.#endings.delete(server.key)) {
        options.onNotice?.(
          `${server.name} was restarted after ${ending}. Any state that earlier calls left in it is gone.`,
        );
      }
      return session.ask(method, params, { signal, schemaText, onProgress, timeoutSec });
    });
  }

  /** Stops the servers whose key is no longer configured, once their calls end. */
  retain(keys: ReadonlySet<string>): void {
    for (const [key, lease] of this.#current) if (!keys.has(key)) this.#retire(lease);
    for (const key of this.#endings.keys()) if (!keys.has(key)) this.#endings.delete(key);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#current.clear();
    await Promise.all([...this.#all].map((lease) => this.#stop(lease)));
    this.#watchdog.close();
  }

  /** Runs `work` on the server's session, and once more on a new one if the server refused it for an expired session. */
  async #use<Value>(
    server: LaunchableServer,
    call: RequestOptions | undefined,
    signal: AbortSignal | undefined,
    work: (session: Session) => Promise<Value>,
  ): Promise<Value> {
    for (let isRetry = false; ; isRetry = true) {
      signal?.throwIfAborted();
      const lease = this.#acquire(server, call);
      try {
        return await work(lease.session ?? (await unlessAborted(lease.connection.session, signal)));
      } catch (error) {
        if (hasCode(error, "needs-login")) this.#retire(lease, "its login ran out");
        if (!(await hasExpired(lease, error))) throw error;
        this.#retire(lease, "its session expired");
        if (isRetry) throw error;
      } finally {
        lease.users--;
        this.#settle(lease);
      }
    }
  }

  #acquire(server: LaunchableServer, call: RequestOptions | undefined): Lease {
    if (this.#isClosed) throw new RouterError("server-failed", `${server.name} is not started: the router is closing.`);
    const lease = this.#current.get(server.key) ?? this.#open(server, call);
    lease.users++;
    if (call) {
      lease.isCalled = true;
      lease.elicitation = call.elicitation ?? lease.elicitation;
    }
    return lease;
  }

  #open(server: LaunchableServer, call: RequestOptions | undefined): Lease {
    // Some servers list a tool only to a client that can be asked things. All hosts share the catalog, so a listing
    // claims that it can, while a call claims just what its host did.
    const elicitation = call ? call.elicitation?.capability : { form: {}, url: {} };
    const connection = new Connection(server, {
      machine: this.#options.machine,
      watchdog: this.#watchdog,
      predecessor: [...this.#all].findLast((other) => other.server.key === server.key && other.stopped)?.stopped,
      capabilities: elicitation ? { elicitation } : {},
      elicit: async (params, signal) => (await lease.elicitation?.ask(params, signal)) ?? { action: "cancel" },
      onElicitationComplete: (params) => lease.elicitation?.complete(params),
      onListChanged: () => lease.isCalled && this.#relist(lease),
      onLost: () => this.#retire(lease, server.spec.transport === "stdio" ? "it ended" : "its connection was lost"),
    });
    const lease: Lease = { server, connection, users: 0, lastUsedMs: 0, isCalled: false, relisting: "no" };
    this.#current.set(server.key, lease);
    this.#all.add(lease);
    connection.session.then(
      (session) => {
        lease.session = session;
        if (call && this.#options.isStale(server)) this.#relist(lease);
      },
      () => this.#retire(lease),
    );
    return lease;
  }

  /** Lists in the background. A failure leaves the catalog with its last good list. */
  #relist(lease: Lease): void {
    const wasIdle = lease.relisting === "no";
    lease.relisting = wasIdle ? "running" : "again";
    if (!wasIdle) return;
    const { server, connection } = lease;
    const next = (): void => {
      const isWanted = lease.relisting === "again" && this.#isCurrent(lease);
      lease.relisting = "no";
      if (isWanted) this.#relist(lease);
    };
    const pause = (): unknown => setTimeout(next, RELIST_GAP_MS).unref();
    // A turn later, so that the call which opened the connection is sent first.
    setImmediate(() => {
      connection.session
        .then((session) => listWithin(server, session))
        .then((listing) => this.#isCurrent(lease) && this.#options.onListing(server, listing))
        .then(pause, pause);
    });
  }

  /** Decides what becomes of a connection that nobody may be using. */
  #settle(lease: Lease): void {
    if (lease.users > 0) return;
    lease.lastUsedMs = performance.now();
    if (!lease.isCalled || !this.#isCurrent(lease)) void this.#stop(lease);
    else if (!lease.idleTimer) this.#watchIdle(lease);
  }

  /** The timer is not moved by each call, which would show in a small one. It finds out when it fires. */
  #watchIdle(lease: Lease): void {
    const { idleTimeoutSec } = this.#options;
    lease.idleTimer = undefined;
    if (idleTimeoutSec === 0 || lease.server.spec.keepAlive || !this.#isCurrent(lease)) return;
    const { lastUsedMs } = lease;
    const isUnused = (): boolean => lease.users === 0 && lease.lastUsedMs === lastUsedMs;
    const check = async (): Promise<void> => {
      if (isUnused() && !(await lease.connection.hasNewProcesses()) && isUnused()) {
        return this.#retire(lease, `${idleTimeoutSec} s without a call`);
      }
      if (lease.lastUsedMs === lastUsedMs) lease.lastUsedMs = performance.now();
      this.#watchIdle(lease);
    };
    const leftMs = lastUsedMs + timerMs(idleTimeoutSec) - performance.now();
    lease.idleTimer = setTimeout(check, Math.max(1, leftMs)).unref();
  }

  /** Takes a connection out of use. It stops when its calls have ended. */
  #retire(lease: Lease, ending?: string): void {
    if (!this.#isCurrent(lease)) return;
    this.#current.delete(lease.server.key);
    if (ending && lease.isCalled) this.#endings.set(lease.server.key, ending);
    this.#settle(lease);
  }

  async #stop(lease: Lease): Promise<void> {
    if (this.#isCurrent(lease)) this.#current.delete(lease.server.key);
    clearTimeout(lease.idleTimer);
    lease.stopped ??= lease.connection.close();
    await lease.stopped;
    this.#all.delete(lease);
  }

  #isCurrent(lease: Lease): boolean {
    return this.#current.get(lease.server.key) === lease;
  }
}

/**
 * Some HTTP servers report a lost session as an ordinary error. A tool's own failure may read the same, and then the
 * call has run. So the words count only if a harmless request gets them too.
 */
async function hasExpired({ server, connection }: Lease, error: unknown): Promise<boolean> {
  if (error instanceof SessionExpired) return true;
  if (!(error instanceof ServerRefusal) || server.spec.transport === "stdio" || !speaksOfLostSession(error.reason))
    return false;
  try {
    await (await connection.session).ask("tools/list", {}, { timeoutSec: PROBE_TIMEOUT_SEC });
    return false;
  } catch (second) {
    return second !== error && second instanceof ServerRefusal && second.reason === error.reason;
  }
}

function ignoreProgress(): void {}

async function listWithin(server: LaunchableServer, session: Session, signal?: AbortSignal): Promise<Listing> {
  const timeoutSec = startupTimeoutSec(server);
  const deadline = new AbortController();
  const late = (): void =>
    deadline.abort(new RouterError("timeout", `${server.name} did not list what it offers in ${timeoutSec} s.`));
  const timer = setTimeout(late, timerMs(timeoutSec));
  try {
    return await enumerate(server, session, {
      timeoutSec,
      signal: AbortSignal.any(signal ? [signal, deadline.signal] : [deadline.signal]),
    });
  } finally {
    clearTimeout(timer);
  }
}
