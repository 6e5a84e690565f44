import { encryptsGrants, peekGrantFile } from "../auth/store/grant-file.ts";
import { grantPaths, usesOAuth } from "../auth/store/grant-paths.ts";
import type { Timer } from "../base/clock.ts";
import type { Machine } from "../base/machine.ts";
import { isServed } from "../capability/id.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Lease } from "../downstream/connections.ts";
import type { Upstream } from "../downstream/protocol/upstream.ts";
import { signsInAtStart } from "../runtime/lost-sign-in.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { useOf } from "../runtime/usage.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";
import type { Allowance } from "./allowance.ts";
import { pointsToServer } from "./clear-hit.ts";
import type { Found } from "./finder.ts";
import { type Lookup, unguardedCapabilities } from "./lookup.ts";

/** A quicker start is hardly felt, and is not worth a process that may go unused. */
export const SLOW_START_MS = 500;
export const UNUSED_MS = 60_000;
/** A model that searches for one thing after another has no more than this many servers started for it at a time. */
export const MAX_PRESTARTED = 3;

interface PrestartParts {
  readonly runtime: Runtime;
  readonly catalog: Catalog;
  readonly lookup: Lookup;
  readonly allowance: Allowance;
  readWorkspace(): Workspace;
  lease(): Promise<Lease>;
}

/** A server that was started for a call which has not come yet. */
interface Prestarted {
  readonly server: RoutedServer;
  readonly lease: Lease;
  readonly starting: AbortController;
  timer?: Timer;
}

/** Whether connecting could open a browser, or a dialog to unlock a keychain or a password manager. */
function mayAskPerson(machine: Machine, server: RoutedServer): boolean {
  const { spec } = server;
  if (spec.fetched) return true;
  if (spec.transport === "stdio") return signsInAtStart(spec);
  if (!usesOAuth(spec)) return false;
  const grants = grantPaths(machine, server, spec).map((path) => peekGrantFile(path).grant);
  return grants.some((grant) => grant && (grant.encrypted || encryptsGrants(machine)));
}

/** Starts the slow server that a model's search points to, while the model writes its call. */
export class Prestarter {
  readonly #parts: PrestartParts;
  /** By key, oldest first. */
  readonly #waiting = new Map<string, Prestarted>();

  constructor(parts: PrestartParts) {
    this.#parts = parts;
  }

  /** `upstream` must be that of the host's calls, or they could not use the connection. */
  async after(query: string, { hits, runnersUp }: Found, upstream: Upstream): Promise<void> {
    const { runtime, lookup, readWorkspace } = this.#parts;
    const top = hits[0]?.capability;
    if (!top || !isServed(top.kind) || !this.#slowServer(readWorkspace(), top.server)) return;
    if (!pointsToServer(query, [...hits, ...runnersUp])) return;
    const [pool, lease] = await Promise.all([runtime.connections(), this.#parts.lease()]);

    // Nothing is awaited from here to the start, so the config cannot change between the two.
    const workspace = readWorkspace();
    const server = this.#slowServer(workspace, top.server);
    if (!server || this.#isGuarded(workspace, server) || mayAskPerson(workspace.machine, server)) return;
    const waiting = this.#waiting.get(server.key);
    if (waiting && lease.holds(server)) return this.#wait(waiting);
    // One that has failed waits for a call, which reports the failure. Otherwise each search would start it again.
    const { isRunning, failure } = pool.stateOf(server);
    if (isRunning || failure) return;
    const starting = new AbortController();
    this.#wait({ server, lease, starting });
    await lookup.prepare(workspace, server, top, { upstream, signal: starting.signal, isEarly: true });
  }

  /** A call has come for this server, so it now runs for as long as any other. */
  keep({ key }: RoutedServer): void {
    this.#waiting.get(key)?.timer?.cancel();
    this.#waiting.delete(key);
  }

  close(): void {
    for (const { server } of this.#waiting.values()) this.keep(server);
  }

  /** An unapproved or disabled server is not in the workspace. */
  #slowServer({ servers, settings, machine, project }: Workspace, name = ""): RoutedServer | undefined {
    const server = settings.prestart ? servers.get(name) : undefined;
    const startMs = server && useOf(machine, project.dir, server)?.startMs;
    return startMs !== undefined && startMs >= SLOW_START_MS ? server : undefined;
  }

  /** A guard on any of its capabilities counts, since that may be the one which the model was looking for. */
  #isGuarded(workspace: Workspace, server: RoutedServer): boolean {
    const { catalog, allowance } = this.#parts;
    const listing = catalog.offerOf(workspace, server)?.listing;
    if (!listing) return true;
    const all = unguardedCapabilities(server, listing);
    return [...all.values()].some((capability) => allowance.isGuarded({ capability, server }));
  }

  /** Gives a server its minute, or another one. */
  #wait(prestarted: Prestarted): void {
    const { clock } = this.#parts.runtime.machine;
    this.keep(prestarted.server);
    prestarted.timer = clock.after(UNUSED_MS, () => this.#stop(prestarted), { isBackground: true });
    this.#waiting.set(prestarted.server.key, prestarted);
    for (const oldest of [...this.#waiting.values()].slice(0, -MAX_PRESTARTED)) this.#stop(oldest);
  }

  #stop({ server, lease, starting }: Prestarted): void {
    this.keep(server);
    lease.letGo(server);
    starting.abort();
  }
}
