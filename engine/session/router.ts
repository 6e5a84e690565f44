import type { SignInUi } from "../auth/sign-in-ui.ts";
import type { Problem, RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import { isServed, serverOfId } from "../capability/id.ts";
import type { Listing } from "../capability/listing.ts";
import type { CountTokens } from "../capability/token-counter.ts";
import type { Capability } from "../capability/types.ts";
import { readAssetText } from "../catalog/asset-text.ts";
import { type Basis, Catalog, type WithGaps } from "../catalog/catalog.ts";
import type { Failure } from "../catalog/listing-store.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { BuildSnapshot } from "../catalog/snapshot-format.ts";
import { keepingCounts } from "../catalog/token-counts.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import type { Connections, RequestOptions } from "../downstream/connections.ts";
import type { ResultJobs } from "../results/result-store.ts";
import { Access } from "../runtime/login-guard.ts";
import { type Flag, heldError, Pinning } from "../runtime/pinning.ts";
import type { EmbeddingJobs } from "../search/embedding/service.ts";
import { LiveWorkspace } from "../workspace/live-workspace.ts";
import type { ResolveOptions } from "../workspace/resolve.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";
import { type CallOutcome, callServer } from "./dispatch.ts";
import { Finder, type FindOptions, type Found } from "./finder.ts";
import { type Consent, Gate, type Permit, type Target } from "./gate.ts";
import { LargeResults } from "./large-results.ts";
import { type Scope, type ScopeOptions, scopeOf } from "./scope.ts";
import { withheldError } from "./server-names.ts";
import { idsLike, unknownId } from "./unknown-id.ts";

/** The work that the router hands to the worker pool. */
export interface RouterJobs extends ResultJobs {
  readonly buildSnapshot: BuildSnapshot;
  readonly countTokens: CountTokens;
  readonly embeddings: () => Promise<EmbeddingJobs>;
}

export interface RouterOptions {
  readonly machine: Machine;
  readonly jobs: RouterJobs;
  /** True when serving; false for one command. */
  readonly isLongLived: boolean;
  readonly onIndexProgress?: (done: number, total: number) => void;
  readonly only?: ResolveOptions["only"];
  readonly signInUi?: SignInUi;
}

export interface Description {
  readonly capability: Capability;
  /** The whole file of a skill, command or agent. */
  readonly body?: string;
  readonly flag?: Flag;
}

export interface Caller extends Consent, RequestOptions {
  /** What `resultsMode: "auto"` means for this caller. Without it no result is spilled. */
  readonly autoMode?: "file" | "page";
}

/** Calls can come thousands a second, so they look at the config files no more often than this. */
const CALL_RECHECK_MS = 50;

/** The engine behind every front end. Making one reads the config, and launches nothing. */
export class Router {
  readonly countTokens: CountTokens;
  readonly workspace: LiveWorkspace;
  readonly results: LargeResults;
  readonly pinning: Pinning;
  readonly access: Access;
  readonly finder: Finder<Workspace>;
  /** Called when the workspace has been read anew, or a server has given its list. It must not read either at once. */
  onChange: ((what: "workspace" | "listing") => void) | undefined;
  /** Called as a search ends. It gives the news that the search is to pass on. */
  onSearch: (() => readonly Problem[]) | undefined;
  readonly #catalog: Catalog;
  readonly #gate: Gate;
  #connections: Promise<Connections> | undefined;
  #connected: Connections | undefined;

  constructor({ machine, jobs, isLongLived, onIndexProgress, only, signInUi }: RouterOptions) {
    const onWorkspace = ({ servers }: Workspace): void => {
      const keys = new Set([...servers.values()].map(({ key }) => key));
      this.#connected?.retain(keys);
      this.onChange?.("workspace");
    };
    this.workspace = new LiveWorkspace(machine, onWorkspace, { only });
    this.access = new Access({
      workspace: () => this.workspace.last,
      connections: () => this.#connect(),
      reindex: (server) => this.refresh([server]),
      ui: signInUi,
    });
    this.pinning = new Pinning(() => this.workspace.last);
    this.finder = new Finder({
      read: (workspace, options, read) => this.#read(options, read, workspace),
      pinning: this.pinning,
      embeddingJobs: jobs.embeddings,
      isLongLived,
    });
    this.#gate = new Gate(this.pinning);
    this.results = new LargeResults(() => this.workspace.last, jobs);
    this.countTokens = keepingCounts(cacheDir(machine), jobs.countTokens);
    this.#catalog = new Catalog({
      cacheDir: cacheDir(machine),
      list: (server) => this.#list(server),
      buildSnapshot: jobs.buildSnapshot,
      isLongLived,
      onProgress: onIndexProgress,
    });
  }

  /** What the last search or listing of every server rested on. */
  get basis(): Basis | undefined {
    return this.#catalog.basis;
  }

  async find(query: string, options: FindOptions = {}): Promise<WithGaps<Found>> {
    const found = await this.finder.find(this.workspace.current(), query, options);
    return this.onSearch ? { ...found, problems: [...this.onSearch(), ...found.problems] } : found;
  }

  async list(options: ScopeOptions = {}): Promise<WithGaps<Capability[]>> {
    const listed = await this.#read(options, (snapshot, { filter }) => snapshot.list(filter));
    const { kept, flags } = this.pinning.screen(listed.value, (capability) => capability);
    return { ...listed, value: kept, problems: [...listed.problems, ...flags] };
  }

  /** What servers offer by their cached lists, held tools too. It waits for nothing and launches nothing. */
  cached(servers: Iterable<RoutedServer> = this.workspace.last.servers.values()): Map<RoutedServer, Capability[]> {
    return this.#catalog.lookup.cached(this.workspace.last, servers);
  }

  /** The skills, commands and agents. It launches nothing. */
  async assets(): Promise<Capability[]> {
    const list = (snapshot: Snapshot): Capability[] => snapshot.list((kind) => !isServed(kind));
    return (await this.#catalog.read(this.workspace.last, [], list)).value;
  }

  async describe(id: string): Promise<Description> {
    const { capability } = await this.target(id);
    const flag = this.pinning.flagOf(capability);
    if (flag?.isHeld) throw heldError(flag);
    return { capability, flag, body: capability.bodyPath && readAssetText(capability.bodyPath).whole };
  }

  /** What an id names. For a `call`, a server that must be started to find out stays up. */
  async target(id: string, call?: RequestOptions): Promise<Target> {
    const name = serverOfId(id);
    const recent = this.workspace.current(call ? CALL_RECHECK_MS : 0);
    const workspace = name !== undefined && recent.servers.has(name) ? recent : this.workspace.current();
    const server = name === undefined ? undefined : workspace.servers.get(name);
    const capability = server
      ? await this.access.guard(server, call, () =>
          this.#catalog.lookup.find(workspace, server, id, () => this.#list(server, call)),
        )
      : (await this.#catalog.read(workspace, [], (snapshot) => snapshot.get(id))).value;
    if (!capability) throw await this.#unknown(workspace, id, server ? undefined : name);
    return { capability, server };
  }

  /** The `target` of a call, if it is at hand. A small call is too short to spend on an `await` that it does not need. */
  recentTarget(id: string): Target | undefined {
    const workspace = this.workspace.current(CALL_RECHECK_MS);
    const server = workspace.servers.get(id.slice(id.indexOf(":") + 1, id.indexOf("/")));
    const capability = server && this.#catalog.lookup.recent(server, id);
    return capability && { capability, server };
  }

  async call(target: Target, args: JsonObject, caller: Caller): Promise<CallOutcome> {
    const workspace = this.workspace.last;
    const decision = this.#gate.permit(target, args, workspace.settings, caller);
    const permit = decision instanceof Promise ? await decision : decision;
    const { capability, server, flag } = permit;
    if (flag) caller.onNotice?.(`${flag.message} ${flag.fix}`);
    const outcome = server
      ? await this.#dispatch(permit, server, caller)
      : (await import("./asset-call.ts")).callAsset(permit, workspace);
    if (!outcome.isError) this.finder.learner.called(this.workspace.last, capability.id);
    return outcome;
  }

  #dispatch(permit: Permit, server: RoutedServer, caller: Caller): Promise<CallOutcome> {
    const connections = this.#connected;
    if (!connections) return this.#connect().then(() => this.#dispatch(permit, server, caller));
    const { capability } = permit;
    return this.access.guardResult(server, caller, () =>
      callServer(
        permit,
        (method, params) => connections.request(server, method, params, caller, capability.schemaText),
        (raw) => this.results.present(raw, capability, caller.autoMode),
      ),
    );
  }

  /** Lists `servers` afresh. Gives the failures by name. */
  refresh(servers: readonly RoutedServer[]): Promise<Map<string, Failure>> {
    return this.#catalog.refresh(servers);
  }

  /** Lists every server afresh and builds the index anew. */
  async reindex(): Promise<WithGaps<Capability[]> & { readonly failures: ReadonlyMap<string, Failure> }> {
    const failures = await this.refresh([...this.workspace.current().servers.values()]);
    this.#catalog.discardSnapshots();
    return { ...(await this.list()), failures };
  }

  async close(): Promise<void> {
    try {
      this.results.close();
      this.#catalog.close();
    } finally {
      await this.access.close();
      await (await this.#connections)?.close();
      await Promise.all([this.pinning.close(), this.finder.learner.close()]);
    }
  }

  async #read<Value>(
    options: ScopeOptions,
    read: (snapshot: Snapshot, scope: Scope) => Value,
    workspace = this.workspace.current(),
  ): Promise<WithGaps<Value>> {
    const scope = scopeOf(workspace, options);
    const { value, uncovered, problems } = await this.#catalog.read(workspace, scope.servers, (it) => read(it, scope));
    return {
      value,
      uncovered: [...uncovered, ...scope.withheld],
      problems: [...workspace.problems, ...problems, ...this.pinning.problems],
    };
  }

  async #unknown(workspace: Workspace, id: string, unroutedServer: string | undefined): Promise<RouterError> {
    const withheld = workspace.withheld.find(({ server }) => server === unroutedServer);
    if (withheld) return withheldError(withheld);
    const { value, problems } = await this.#catalog.read(workspace, [], (snapshot) => idsLike(snapshot, id));
    return unknownId(id, value, problems);
  }

  async #list(server: LaunchableServer, call?: RequestOptions): Promise<Listing> {
    return this.#seen(server, await (await this.#connect()).list(server, undefined, call));
  }

  /** Every list passes here on its way from a server to the catalog. */
  #seen(server: LaunchableServer, listing: Listing): Listing {
    this.pinning.see(server, listing, this.#catalog.lookup.cachedListing(this.workspace.last, server.key));
    this.onChange?.("listing");
    return listing;
  }

  /** The client side is loaded with the first launch, which a search of a warm catalog never makes. */
  #connect(): Promise<Connections> {
    const current = (): Workspace => this.workspace.last;
    this.#connections ??= import("../downstream/connections.ts").then(({ Connections }) => {
      this.#connected = new Connections({
        get machine(): Machine {
          return current().machine;
        },
        get idleTimeoutSec(): number {
          return current().settings.idleTimeoutSec;
        },
        isStale: ({ key }) => this.#catalog.lookup.isStale(current(), key),
        onListing: (server, listing) => this.#catalog.accept(current(), server.key, this.#seen(server, listing)),
      });
      return this.#connected;
    });
    return this.#connections;
  }
}
