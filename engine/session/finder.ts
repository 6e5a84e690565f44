import { hasCode, type Problem } from "../base/errors.ts";
import { cacheDir } from "../base/machine.ts";
import type { WithGaps } from "../catalog/catalog.ts";
import type { Hit, Snapshot } from "../catalog/snapshot.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { OnProgress } from "../search/embedding/service.ts";
import type { Evidence, Semantics } from "../search/fusion.ts";
import { headOf } from "../search/index/lexical-index.ts";
import type { Learner } from "../search/learning/learner.ts";
import type { Selection } from "../search/selector/question.ts";
import type { Asker, Backend } from "../search/selector/types.ts";
import type { Uncovered, Workspace } from "../workspace/types.ts";
import type { Flag, Pinning } from "./pinning.ts";
import type { Scope, ScopeOptions } from "./scope.ts";

export interface FindOptions extends ScopeOptions {
  readonly limit?: number;
  /** The index's own order: no selector is asked, and nothing is learnt. */
  readonly isRaw?: boolean;
  /** The harness that searches. Without one, it is a person at the terminal, for whom any harness's CLI may select. */
  readonly asker?: Asker;
  readonly signal?: AbortSignal;
}

/** The selector's reason and confidence are on the hits that it chose. Their scores are still the index's. */
export interface FoundHit extends Hit, Evidence, Partial<Omit<Selection, "id">> {}

export interface Found {
  readonly hits: readonly FoundHit[];
  /** Some of the hits that came next. A low limit must not make the first look clearer than it is. */
  readonly runnersUp: readonly FoundHit[];
  /** How many capabilities were searched. */
  readonly considered: number;
  /** The servers in scope whose capabilities were not searched. */
  readonly unsearched: readonly Uncovered[];
  /** The server or plugin that the search was limited to. */
  readonly server?: string;
  /** Matches that have changed since they were pinned. Those that are held are not among the hits. */
  readonly flags: readonly Flag[];
  /** What put the hits in order. */
  readonly backend: "index" | Backend["name"];
  /** The selector's model. */
  readonly model?: string;
  /** What went wrong with embeddings, the selector or learning. */
  readonly notes: readonly Problem[];
}

/** Runs `read` on the part of a workspace's catalog that `options` ask for. */
type ReadCatalog = <Value>(
  workspace: Workspace,
  options: ScopeOptions,
  read: (snapshot: Snapshot, scope: Scope) => Value,
) => Promise<WithGaps<Value>>;

/** A model gets no more hits than this, whatever limit it gives. */
export const MAX_HITS = 50;
/** However low the limit, this many hits are ranked. */
export const MIN_JUDGED_HITS = 8;

type Ranked = Pick<Found, "hits" | "considered" | "notes">;
type Ordered = Pick<Found, "hits" | "backend" | "model" | "notes">;

/** The chosen hits in the selector's order, then the others in the index's. */
function reordered(hits: readonly FoundHit[], selections: readonly Selection[]): FoundHit[] {
  const others = new Map(hits.map((hit) => [hit.capability.id, hit]));
  const chosen = selections.flatMap(({ id, ...judgement }) => {
    const hit = others.get(id);
    return hit && others.delete(id) ? { ...hit, ...judgement } : [];
  });
  return [...chosen, ...others.values()];
}

/** Runs a search's stages: words, lessons and embeddings together, then the selector. Each is loaded only if it is in use. */
export class Finder {
  readonly #runtime: Runtime;
  readonly #read: ReadCatalog;
  readonly #pinning: Pinning;
  readonly #learner: Learner;

  constructor(runtime: Runtime, read: ReadCatalog, pinning: Pinning, learner: Learner) {
    this.#runtime = runtime;
    this.#read = read;
    this.#pinning = pinning;
    this.#learner = learner;
  }

  async find(workspace: Workspace, text: string, options: FindOptions): Promise<WithGaps<Found>> {
    const query = headOf(text);
    const { selector } = workspace.settings;
    const limit = options.limit ?? selector.maxResults;
    // Loaded here, to keep the PATH look-up out of the handshake.
    const { backendsFor, isDecisive } = await import("../search/selector/backends.ts");
    const backends = options.isRaw ? [] : backendsFor(selector, workspace.machine, options.asker);
    const depth = Math.max(limit, MIN_JUDGED_HITS, backends.length > 0 ? selector.candidates : 0);
    const ranked = await this.#rank(workspace, query, depth, options);
    const { considered, notes } = ranked.value;
    const { kept, flags: allFlags } = this.#pinning.screen(ranked.value.hits, ({ capability }) => capability);
    const ordered: Ordered =
      backends.length > 0 && !isDecisive(kept.slice(0, selector.candidates))
        ? await this.#select(workspace, query, kept, { backends, limit, signal: options.signal })
        : { hits: kept, backend: "index", notes: [] };
    const [hits, runnersUp] = [ordered.hits.slice(0, limit), ordered.hits.slice(limit)];
    const matches = new Set([...ranked.value.hits.slice(0, limit), ...hits].map(({ capability }) => capability.id));
    const flags = allFlags.filter(({ id }) => matches.has(id));
    if (!options.isRaw)
      this.#learner.searched(
        workspace,
        query,
        hits.map(({ capability }) => capability.id),
      );
    const allNotes = [...notes, ...ordered.notes, ...this.#learner.takeProblems()];
    const scope = { unsearched: ranked.uncovered, server: options.server };
    return { ...ranked, value: { ...ordered, ...scope, hits, runnersUp, considered, flags, notes: allNotes } };
  }

  /** Embeds whatever of the catalog is not yet embedded. Gives how many capabilities it has. */
  async embedCatalog(workspace: Workspace, onProgress: OnProgress): Promise<number> {
    const { value } = await this.#read(workspace, {}, (snapshot) => ({
      path: snapshot.path,
      count: snapshot.count(),
    }));
    await (await this.#runtime.semanticSearch()).complete(workspace, value.path, onProgress);
    return value.count;
  }

  async #rank(workspace: Workspace, query: string, limit: number, options: ScopeOptions): Promise<WithGaps<Ranked>> {
    const { embeddings, lexicalWeight } = workspace.settings;
    const read = this.#read;
    const isSemantic = embeddings.provider !== "none" && query.trim() !== "";
    const understand = isSemantic ? (await this.#runtime.semanticSearch()).begin(workspace, query) : undefined;
    const lessons = await this.#learner.lessons(workspace);
    const rank = (snapshot: Snapshot, { filter }: Scope, semantics?: Semantics, note?: Problem): Ranked => ({
      hits: snapshot.rank(query, { limit, lessons, semantics, lexicalWeight }, filter),
      considered: snapshot.count(filter),
      notes: note ? [note] : [],
    });
    if (!understand) return read(workspace, options, rank);

    const opened = await read(workspace, options, (snapshot, scope) => ({ snapshot, scope }));
    const { snapshot, scope } = opened.value;
    const { semantics, note } = snapshot.count() > 0 ? await understand(snapshot.path) : {};
    try {
      return { ...opened, value: rank(snapshot, scope, semantics, note) };
    } catch (error) {
      // The snapshot is damaged, or another search has closed it meanwhile.
      if (!hasCode(error, "corrupt-cache")) throw error;
      return read(workspace, options, (now, scope) =>
        rank(now, scope, now.path === snapshot.path ? semantics : undefined, note),
      );
    }
  }

  async #select(
    { settings, machine }: Workspace,
    query: string,
    hits: readonly FoundHit[],
    request: { backends: readonly Backend[]; limit: number; signal: AbortSignal | undefined },
  ): Promise<Ordered> {
    const { select } = await import("../search/selector/selector.ts");
    const candidates = hits.slice(0, settings.selector.candidates).map(({ capability }) => capability);
    const outcome = await select({
      clock: machine.clock,
      ...request,
      query,
      candidates,
      settings: settings.selector,
      cacheDir: cacheDir(machine),
    });
    if ("note" in outcome) return { hits, backend: "index", notes: [outcome.note] };
    const { selections, backend, model } = outcome.choice;
    const notes = selections.length > 0 ? [] : [{ message: "The selector found none of these fit. Try other words." }];
    return { hits: reordered(hits, selections), backend, model, notes };
  }
}
