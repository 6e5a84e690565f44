import { EventEmitter } from "node:events";
import type { JsonObject } from "../base/formats/json.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import type { CountTokens } from "../capability/token-counter.ts";
import { PinStore } from "../catalog/pin-store.ts";
import { type Listed, ServerLists } from "../catalog/server-lists.ts";
import type { BuildSnapshot } from "../catalog/snapshot-format.ts";
import { OpenSnapshots } from "../catalog/snapshot-store.ts";
import { keepingCounts } from "../catalog/token-counts.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import type { ConnectionPool } from "../downstream/connections.ts";
import type { Footprint } from "../processes/process-table.ts";
import type { ResultJobs } from "../results/result-store.ts";
import type { ScriptJobs } from "../script/messages.ts";
import type { SemanticSearch } from "../search/embedding/semantic-search.ts";
import type { EmbeddingJobs } from "../search/embedding/service.ts";
import type { LessonCache } from "../search/learning/lesson-cache.ts";
import { withoutPluginVariables } from "../workspace/harness-variables.ts";
import type { SignIns } from "./sign-ins.ts";

/** The work that the engine hands to the worker pool. */
export interface Jobs extends ResultJobs, ScriptJobs {
  readonly buildSnapshot: BuildSnapshot;
  readonly countTokens: CountTokens;
  readonly embeddings: () => Promise<EmbeddingJobs>;
}

export interface RuntimeOptions {
  readonly machine: Machine;
  readonly jobs: Jobs;
  /** True when serving, so that slow work can finish in the background. False for one command. */
  readonly isLongLived: boolean;
}

interface RuntimeEvents {
  /** A server has given its list, which is about to be stored. */
  listed: [Listed];
  /** A connection has opened, failed or gone out of use. */
  connections: [];
  started: [server: LaunchableServer, startMs: number];
}

interface Closable {
  close(): Promise<void>;
}

/**
 * What the sessions of one process share: connections, servers' lists, open indexes, pins and sign-ins. It knows no project and no
 * client. Making one reads nothing and launches nothing.
 */
export class Runtime {
  readonly machine: Machine;
  readonly jobs: Jobs;
  readonly isLongLived: boolean;
  /** Each session listens, so there is no telling how many listeners are too many. */
  readonly events = new EventEmitter<RuntimeEvents>().setMaxListeners(0);
  readonly lists: ServerLists;
  readonly pins: PinStore;
  readonly snapshots = new OpenSnapshots();
  /** By key, what each local server held when it was listed. Only a command measures that, for its report. */
  readonly footprints = new Map<string, Footprint>();
  readonly #sessions = new Set<Closable>();
  #offered: JsonObject = {};
  #connections: Promise<ConnectionPool> | undefined;
  #signIns: Promise<SignIns> | undefined;
  #semantic: Promise<SemanticSearch> | undefined;
  #lessons: Promise<LessonCache> | undefined;

  constructor({ machine, jobs, isLongLived }: RuntimeOptions) {
    this.machine = machine;
    this.jobs = { ...jobs, countTokens: keepingCounts(cacheDir(machine), jobs.countTokens) };
    this.isLongLived = isLongLived;
    this.pins = new PinStore(machine);
    this.lists = new ServerLists({
      machine,
      list: async (server, isEnough) => {
        const note = (footprint: Footprint): void => void this.footprints.set(server.key, footprint);
        const onFootprint = isLongLived ? undefined : note;
        return (await this.connections()).list(server, { isEnough, onFootprint, offered: this.#offered });
      },
      onListed: (listed) => this.events.emit("listed", listed),
      isLongLived,
    });
  }

  /** Has servers that are started only to be listed told of these capabilities of a host. */
  offer(capabilities: JsonObject): void {
    this.#offered = { ...this.#offered, ...capabilities };
  }

  /** The MCP client is loaded with the first connection, which a search of a warm catalog never makes. */
  connections(): Promise<ConnectionPool> {
    this.#connections ??= import("../downstream/connections.ts").then(
      ({ ConnectionPool }) =>
        new ConnectionPool(withoutPluginVariables(this.machine), this.lists, {
          isCommand: !this.isLongLived,
          onChange: () => this.events.emit("connections"),
          onStarted: (server, startMs) => this.events.emit("started", server, startMs),
        }),
    );
    return this.#connections;
  }

  /** The OAuth code is loaded when a sign-in is first needed. */
  signIns(): Promise<SignIns> {
    this.#signIns ??= Promise.all([import("./sign-ins.ts"), this.connections()]).then(
      ([{ SignIns }, connections]) => new SignIns(this.machine, connections, this.lists),
    );
    return this.#signIns;
  }

  /** Search by meaning, with its open vectors. It is loaded only if embeddings are in use. */
  semanticSearch(): Promise<SemanticSearch> {
    this.#semantic ??= Promise.all([import("../search/embedding/semantic-search.ts"), this.jobs.embeddings()]).then(
      ([{ SemanticSearch }, jobs]) => new SemanticSearch(jobs, this.machine.clock, this.isLongLived),
    );
    return this.#semantic;
  }

  /** The index of what searches have taught. Its code is loaded once there is a lesson. */
  lessons(): Promise<LessonCache> {
    this.#lessons ??= import("../search/learning/lesson-cache.ts").then(({ LessonCache }) => new LessonCache());
    return this.#lessons;
  }

  /** Has `session` closed with the runtime. Returns the function that undoes this. */
  attach(session: Closable): () => void {
    this.#sessions.add(session);
    return () => this.#sessions.delete(session);
  }

  /** Closes every session and stops every server. What must survive a signal is done before the first `await`. */
  async close(): Promise<void> {
    const sessions = Promise.allSettled([...this.#sessions].map((session) => session.close()));
    try {
      this.lists.close();
    } finally {
      await (await this.#connections)?.close();
      await Promise.all([sessions, this.pins.close()]);
    }
  }
}
