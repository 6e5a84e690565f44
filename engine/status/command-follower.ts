import type { Timer } from "../base/clock.ts";
import { RouterError } from "../base/errors.ts";
import { SourceFiles } from "../base/files/source-files.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import { ListingStore } from "../catalog/listing-store.ts";
import type { ConnectionPool } from "../downstream/connections.ts";
import type { Session } from "../session/session.ts";
import { disabledPath } from "../workspace/disabled-servers.ts";
import { serversOnOrDisabled } from "../workspace/resolve.ts";
import { isSameServer, restartRequests, restartsPath } from "../workspace/restart-requests.ts";
import type { RoutedServer } from "../workspace/types.ts";

const LOOK_EVERY_MS = 1000;
const ENDING = 'the user ran "autorouter restart"';

/**
 * Has `disable` and `restart` take effect in one session. Every search and call reads their files with the workspace.
 * This class carries out the restarts, and watches both files while the session is idle with a connection open.
 */
export class CommandFollower {
  readonly #machine: Machine;
  readonly #session: Session;
  /** Each request is carried out once, or a clock that was set back would have it end every new connection. */
  #done = new Set<string>();
  /** By key. */
  readonly #restartedAtMs = new Map<string, number>();
  #pool: ConnectionPool | undefined;
  /** The two files as they were when the workspace was last read for them. */
  #seen: SourceFiles | undefined;
  #timer: Timer | undefined;

  constructor(machine: Machine, session: Session) {
    this.#machine = machine;
    this.#session = session;
    this.applyRestarts();
  }

  /** To be called whenever the pool's connections have changed. */
  follow(pool: ConnectionPool): void {
    if (!this.#pool) {
      this.#pool = pool;
      // The first connection may have been starting when a request came.
      this.#done.clear();
      this.applyRestarts();
    }
    if (this.#timer || pool.openConnections().length === 0) return;
    const look = (): void => {
      this.#timer = undefined;
      this.#readIfChanged();
      // A call that was waiting for a person's approval may have connected after the workspace was read.
      for (const server of this.#session.workspace.disabled.values()) pool.disconnect(server);
      this.follow(pool);
    };
    this.#timer = this.#machine.clock.after(LOOK_EVERY_MS, look, { isBackground: true });
  }

  applyRestarts(): void {
    const requests = restartRequests(this.#machine);
    const fresh = requests.filter(({ id }) => !this.#done.has(id));
    this.#done = new Set(requests.map(({ id }) => id));
    if (fresh.length === 0) return;
    const store = new ListingStore(cacheDir(this.#machine));
    const connected = this.#pool?.openConnections().map(({ server }) => server as RoutedServer) ?? [];
    for (const server of [...serversOnOrDisabled(this.#session.workspace), ...connected]) {
      const atMs = fresh.findLast((request) => isSameServer(request, server))?.atMs;
      if (atMs === undefined) continue;
      this.#restartedAtMs.set(server.key, atMs);
      // The command forgets the failure under its own key, which another environment changes.
      store.forgetFailure(server.key, atMs);
      this.#pool?.disconnect(server, { ending: ENDING, openedBeforeMs: atMs });
    }
  }

  wasRestartedSince({ key }: RoutedServer, atMs: number): boolean {
    return (this.#restartedAtMs.get(key) ?? 0) > atMs;
  }

  close(): void {
    this.#timer?.cancel();
  }

  /** Only these two files are watched. They are replaced in one step, while a config may be halfway through a save. */
  #readIfChanged(): void {
    if (this.#seen?.isCurrent()) return;
    const files = new SourceFiles();
    const isThere = [disabledPath, restartsPath].map((pathOf) => files.watch(pathOf(this.#machine)));
    try {
      if (isThere.includes(true)) this.#session.readWorkspace();
      this.#seen = files;
    } catch (error) {
      // The config is broken, which every search and call says. It is read again at the next look.
      if (!(error instanceof RouterError)) throw error;
      this.applyRestarts();
    }
  }
}
