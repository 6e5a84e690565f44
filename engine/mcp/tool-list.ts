import { systemClock, waitAtMost } from "../base/clock.ts";
import { hasCode, type Problem, problemOf } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import type { Capability } from "../capability/types.ts";
import type { Router } from "../session/router.ts";
import { isClaudeCode, refetchesTools } from "./client-profile.ts";
import type { Host } from "./host.ts";
import type { RealTools } from "./real-tools.ts";
import { hasStandingTools, type Mode, routerTools } from "./surface.ts";

/** Claude Code spaces its fetches a second apart. */
const FETCH_WAIT_MS = 2000;
/** For the host to take in the list that it has fetched. */
const INTAKE_MS = 50;
const MAX_EAGER_TOOLS = 5;

/** What `tools/list` answers. It changes only when it must, since a change can void the model's prompt cache. */
export class ToolList {
  readonly #router: Router;
  readonly #host: Host;
  readonly #log: (problem: Problem) => void;
  #real: RealTools | undefined;
  #client: { readonly name: string; readonly refetches: boolean } | undefined;
  #frozenServerNames: readonly string[] | undefined;
  /** The list as the host has fetched it, or has been told to. */
  #known: string | undefined;
  #hasFetched = false;
  /** While the host has been told of a change and has not fetched it. */
  #awaited: { readonly fetched: Promise<void>; readonly resolve: () => void; isOverdue: boolean } | undefined;

  constructor(router: Router, host: Host, log: (problem: Problem) => void) {
    this.#router = router;
    this.#host = host;
    this.#log = log;
  }

  get mode(): Mode {
    const { settings, machine } = this.#router.workspace.last;
    const exposesAll = settings.expose === "all";
    const { name, version } = this.#host;
    if (this.#client?.name !== name)
      this.#client = { name, refetches: refetchesTools(name, version, machine.env.AUTOROUTER_DYNAMIC) };
    const canPromote = this.#client.refetches && !exposesAll && settings.activation !== "off";
    return { exposesAll, canPromote, canAddServers: settings.allowAddServer };
  }

  /** Waits for no index, worker or child. */
  async fetch(): Promise<JsonObject[]> {
    if (this.#hasFetched) this.#rereadConfig();
    const { tools, signature } = await this.#compose();
    this.#known = signature;
    this.#hasFetched = true;
    if (this.#awaited) setTimeout(this.#awaited.resolve, INTAKE_MS);
    this.#awaited = undefined;
    if (this.#hasStanding) setImmediate(() => this.#listNewServers());
    return tools;
  }

  /** From now on the list is in a prompt cache, which a new server's name is not worth voiding. */
  freezeServerNames(): void {
    this.#frozenServerNames ??= [...this.#router.workspace.last.servers.keys()];
  }

  /** Tells the host if the config or the catalog has changed the list. */
  async refresh(): Promise<void> {
    // Files are otherwise read only for a request: at any other moment an editor may be halfway through saving one.
    if (this.#router.workspace.isOutdated) this.#rereadConfig();
    if (this.#hasFetched) await this.#announce();
  }

  async realTools(): Promise<RealTools> {
    if (this.#real) return this.#real;
    const { RealTools } = await import("./real-tools.ts");
    this.#real ??= new RealTools(this.#router, { removalFrees: !isClaudeCode(this.#host.name) });
    return this.#real;
  }

  /** The id behind a real tool's name. */
  async idOf(name: string): Promise<string | undefined> {
    if (!this.#real?.idOf(name) && this.#hasStanding) await this.#compose();
    return this.#real?.idOf(name);
  }

  /** Makes a call, and promotes its tool if it succeeds. */
  around<Result extends { readonly isError?: boolean }>(
    capability: Capability,
    call: () => Promise<Result>,
  ): Promise<Result> {
    if (capability.kind !== "tool" || !this.mode.canPromote) return call();
    if (!this.#real) return this.realTools().then(() => this.around(capability, call));
    return this.#real.using(capability.id, (isPromoted) =>
      isPromoted
        ? call()
        : call().then(async (result) => {
            if (!result.isError) await this.#promoteIfAble([capability]);
            return result;
          }),
    );
  }

  /** Notes a search's hits, and in eager mode promotes them. Returns the names that the host now has for them. */
  async offer(hits: readonly Capability[]): Promise<string[]> {
    if (!this.mode.canPromote) return [];
    (await this.realTools()).offer(hits);
    if (this.#router.workspace.last.settings.activation !== "eager") return [];
    return this.#promoteIfAble(hits.filter(({ kind }) => kind === "tool").slice(0, MAX_EAGER_TOOLS));
  }

  /**
   * Tells the host of a change, and waits for it to fetch the list, so that a new tool is in the model's very next
   * request. Returns whether the host has the present list. One that let a notice pass is not waited for again.
   */
  async deliver(): Promise<boolean> {
    await this.#announce();
    const awaited = this.#awaited;
    if (!awaited) return true;
    if (this.#hasFetched && !awaited.isOverdue) await waitAtMost(systemClock, FETCH_WAIT_MS, awaited.fetched);
    awaited.isOverdue = true;
    return this.#awaited !== awaited;
  }

  get #hasStanding(): boolean {
    return hasStandingTools(this.#router.workspace.last.settings);
  }

  /** Whatever goes wrong here, the search or call that led to it keeps its result. */
  async #promoteIfAble(tools: readonly Capability[]): Promise<string[]> {
    try {
      const promotions = await (await this.realTools()).promote(tools);
      const names = promotions.flatMap((promotion) => ("name" in promotion ? promotion.name : []));
      return names.length > 0 && (await this.deliver()) ? names : [];
    } catch (error) {
      this.#log(problemOf(error));
      return [];
    }
  }

  async #compose(): Promise<{ tools: JsonObject[]; signature: string }> {
    const real = this.#hasStanding ? await this.realTools() : this.#real;
    const { mode } = this;
    const definitions = real?.current(mode.canPromote) ?? [];
    const serverNames = this.#frozenServerNames ?? [...this.#router.workspace.last.servers.keys()];
    return {
      tools: [...routerTools(serverNames, mode), ...definitions.map(({ tool }) => tool)],
      signature: JSON.stringify(mode) + definitions.map(({ text }) => text).join(),
    };
  }

  async #announce(): Promise<void> {
    const { signature } = await this.#compose();
    if (signature === this.#known) return;
    this.#known = signature;
    if (!this.#awaited) {
      let resolve = (): void => {};
      const fetched = new Promise<void>((done) => {
        resolve = done;
      });
      this.#awaited = { fetched, resolve, isOverdue: false };
    }
    this.#host.tell("notifications/tools/list_changed", {});
  }

  /** While the config is broken the list stays as it was. Every search and call says what is wrong. */
  #rereadConfig(): void {
    try {
      this.#router.workspace.current();
    } catch (error) {
      if (!hasCode(error, "bad-config", "bad-file", "too-large")) throw error;
    }
  }

  /** Standing tools of a server that was never listed join the list once it has been. */
  #listNewServers(): void {
    const { servers } = this.#router.workspace.last;
    if (this.#router.cached().size === servers.size) return;
    this.#router.list().catch((error) => this.#host.transport && this.#log(problemOf(error)));
  }
}
