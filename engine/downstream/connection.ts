import { unlessAborted } from "../base/abort.ts";
import { timerMs } from "../base/clock.ts";
import { RouterError } from "../base/errors.ts";
import type { Machine } from "../base/machine.ts";
import { type LaunchableServer, STARTUP_TIMEOUT_SEC } from "../config/server-spec.ts";
import { connectionLost, HttpFailure } from "./failures.ts";
import { Session, type SessionOptions } from "./protocol/client.ts";
import type { ServerTransport } from "./protocol/server-transport.ts";
import type { Watchdog } from "./stdio/watchdog.ts";

/** What a server that has only the SSE transport answers to a POST. */
const NOT_STREAMABLE = [400, 404, 405];

interface ConnectionOptions extends SessionOptions {
  readonly machine: Machine;
  readonly watchdog: Watchdog;
  /** Resolves when the server's last process is gone. Until then it may hold a port or a lock that the next needs. */
  readonly predecessor: Promise<void> | undefined;
  /** The connection ended by itself after its handshake. */
  readonly onLost: () => void;
}

export function startupTimeoutSec({ spec }: LaunchableServer): number {
  return spec.startupTimeoutSec ?? STARTUP_TIMEOUT_SEC;
}

/** One life of one server: from its launch, or its first HTTP request, until it is closed or lost. */
export class Connection {
  /** Resolves after the handshake. */
  readonly session: Promise<Session>;

  readonly #server: LaunchableServer;
  readonly #options: ConnectionOptions;
  readonly #opening = new AbortController();
  #transport: ServerTransport | undefined;

  constructor(server: LaunchableServer, options: ConnectionOptions) {
    this.#server = server;
    this.#options = options;
    this.session = this.#start();
  }

  /** Whether the server has a live process that it started after its handshake, such as a browser. */
  async hasNewProcesses(): Promise<boolean> {
    return (await this.#transport?.processes?.hasGrown()) ?? false;
  }

  async close(): Promise<void> {
    this.#opening.abort(connectionLost(this.#server, "it was closed during its start"));
    await this.#transport?.close();
  }

  async #start(): Promise<Session> {
    if (this.#server.spec.transport === "stdio") await this.#options.predecessor;
    const timer = setTimeout(() => this.#opening.abort(this.#tooSlow()), timerMs(startupTimeoutSec(this.#server)));
    return unlessAborted(this.#open(), this.#opening.signal).finally(() => clearTimeout(timer));
  }

  async #open(): Promise<Session> {
    const { spec } = this.#server;
    const { machine, watchdog } = this.#options;
    if (spec.transport === "stdio") {
      const { ProcessTransport } = await import("./stdio/process-transport.ts");
      return this.#greet(() => new ProcessTransport(this.#server, spec, machine, watchdog));
    }
    const [{ HttpEndpoint }, { SseTransport }, { StreamableTransport }] = await Promise.all([
      import("./http/endpoint.ts"),
      import("./http/sse-transport.ts"),
      import("./http/streamable-transport.ts"),
    ]);
    const overSse = (): Promise<Session> =>
      this.#greet(() => new SseTransport(this.#server, new HttpEndpoint(this.#server, spec, machine)));
    if (spec.transport === "sse") return overSse();
    try {
      return await this.#greet(
        () => new StreamableTransport(this.#server, new HttpEndpoint(this.#server, spec, machine)),
      );
    } catch (error) {
      if (!(error instanceof HttpFailure && NOT_STREAMABLE.includes(error.status))) throw error;
      await this.#transport?.close();
      return overSse().catch((second: unknown) => Promise.reject(second instanceof HttpFailure ? error : second));
    }
  }

  async #greet(connect: () => ServerTransport): Promise<Session> {
    this.#opening.signal.throwIfAborted();
    const transport = connect();
    this.#transport = transport;
    const session = new Session(this.#server, transport, this.#options);
    await session.open();
    await transport.processes?.markOriginal();
    if (transport.failure) throw transport.failure;
    session.onclose = () => transport.failure && this.#options.onLost();
    return session;
  }

  #tooSlow(): RouterError {
    const seconds = startupTimeoutSec(this.#server);
    const message = `${this.#server.name} did not start in ${seconds} s.${this.#transport?.excerpt?.() ?? ""}`;
    return new RouterError("timeout", message, { fix: 'If it is only slow, raise "startupTimeoutSec" in its entry.' });
  }
}
