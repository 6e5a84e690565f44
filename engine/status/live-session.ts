import { cacheDir, type Machine } from "../base/machine.ts";
import { briefMessage } from "../base/notice.ts";
import { redact } from "../base/redact.ts";
import { clip } from "../base/text.ts";
import { ListingStore } from "../catalog/listing-store.ts";
import type { ConnectionPool } from "../downstream/connections.ts";
import { logPathOf } from "../downstream/stdio/server-log.ts";
import { failureIn } from "../session/connection-failure.ts";
import type { Session } from "../session/session.ts";
import type { RoutedServer } from "../workspace/types.ts";
import { CommandFollower } from "./command-follower.ts";
import { type SessionFacts, SessionRecorder } from "./session-recorder.ts";

const MAX_CLIENT_CHARS = 100;

/** What the commands have of a running session: its record for `status`, and its part in `disable` and `restart`. */
export class LiveSession {
  readonly #machine: Machine;
  readonly #session: Session;
  readonly #client: () => string;
  readonly #follower: CommandFollower;
  readonly #recorder: SessionRecorder;
  readonly #store: ListingStore;
  #pool: ConnectionPool | undefined;

  /** `client` gives the name that the client has given itself. */
  constructor(machine: Machine, session: Session, client: () => string) {
    this.#machine = machine;
    this.#session = session;
    this.#client = client;
    this.#store = new ListingStore(cacheDir(machine));
    this.#follower = new CommandFollower(machine, session);
    this.#recorder = new SessionRecorder(machine, () => this.#facts());
    session.events.on("workspace", this.#onWorkspace);
  }

  onConnections(pool: ConnectionPool): void {
    this.#pool = pool;
    this.#follower.follow(pool);
    this.#recorder.update();
    // A list that is still good is not saved again, so its server's last failure would show in `status` for hours.
    for (const { server, openedAtMs } of pool.openConnections())
      if (this.#store.failureOf(server.key) && this.#store.survey().has(server.key))
        this.#store.forgetFailure(server.key, openedAtMs);
  }

  close(): void {
    this.#session.events.off("workspace", this.#onWorkspace);
    this.#follower.close();
    this.#recorder.close();
  }

  /** This runs before the search or call for which the workspace was read, so that one already gets a new process. */
  readonly #onWorkspace = (): void => {
    this.#follower.applyRestarts();
    this.#recorder.update();
  };

  #facts(): SessionFacts {
    const { workspace, allowance } = this.#session;
    const pool = this.#pool;
    const servers = pool ? [...workspace.servers.values()] : [];
    const about = (server: RoutedServer, opened = server): SessionFacts["connections"][number] => {
      const log = server.spec.transport === "stdio" ? logPathOf(opened, this.#machine) : undefined;
      return { name: server.name, key: server.key, entry: server.entry, log };
    };
    const connections = (pool?.openConnections() ?? []).map(({ server, pid, isShared, whyPrivate }) => {
      // An adopt moves the entry of a server that goes on running.
      const present = servers.find(({ key }) => key === server.key) ?? (server as RoutedServer);
      const reason = whyPrivate && redact(whyPrivate, server.secrets);
      return { ...about(present, server as RoutedServer), pid, isShared, whyPrivate: reason };
    });
    const failures = servers.flatMap((server) => {
      const failure = pool && failureIn(pool.stateOf(server));
      if (!failure || this.#follower.wasRestartedSince(server, failure.atMs)) return [];
      const { state, atMs, message, fix } = failure;
      return {
        ...about(server),
        state,
        atMs,
        message: briefMessage(redact(message, server.secrets)),
        fix: fix && redact(fix, server.secrets),
      };
    });
    const harness = allowance.harness?.name ?? clip(this.#client(), MAX_CLIENT_CHARS);
    return { harness, project: workspace.project.dir, connections, failures };
  }
}
