import { grantPaths, usesOAuth } from "../auth/store/grant-paths.ts";
import { unlessAborted } from "../base/abort.ts";
import { limitTimer, timerMs } from "../base/clock.ts";
import { RouterError } from "../base/errors.ts";
import { redactOnly } from "../base/redact.ts";
import { tokensIn } from "../config/secrets.ts";
import { type HttpSpec, type LaunchableServer, STARTUP_TIMEOUT_SEC } from "../config/server-spec.ts";
import type { Footprint } from "../processes/process-table.ts";
import type { Watchdog } from "../processes/watchdog.ts";
import { connectionLost, HttpFailure } from "./failures.ts";
import { FetchedHeaders } from "./http/fetched-headers.ts";
import { Client, type ClientOptions } from "./protocol/client.ts";
import type { Placement, ServerTransport } from "./protocol/protocol.ts";

/** What a server that has only the SSE transport answers to a POST. */
const NOT_STREAMABLE = [400, 404, 405];

interface ConnectionOptions extends ClientOptions {
  readonly watchdog: Watchdog;
  /** Resolves when the server's previous process is gone. Until then that may hold a port or a lock that the new one needs. */
  readonly predecessor: Promise<void> | undefined;
  /** The connection ended by itself after its handshake. */
  readonly onLost: () => void;
}

export function startupTimeoutSec({ spec }: LaunchableServer): number {
  return spec.startupTimeoutSec ?? STARTUP_TIMEOUT_SEC;
}

/** A connection to one server, from its launch or first HTTP request until it is closed or lost. It never reconnects. */
export class Connection {
  /** Resolves after the handshake. */
  readonly client: Promise<Client>;
  /** These two are set by then. `startMs` stays unset if the server was running already. */
  placement: Placement | undefined;
  startMs: number | undefined;

  readonly #server: LaunchableServer;
  readonly #options: ConnectionOptions;
  readonly #opening = new AbortController();
  #transport: ServerTransport | undefined;
  /** The latest fetch of its secrets, which `close` ends and waits for. */
  #fetching: Promise<unknown> | undefined;
  #tokens: readonly string[] = [];

  constructor(server: LaunchableServer, options: ConnectionOptions) {
    this.#server = server;
    this.#options = options;
    this.client = this.#start();
  }

  /** Whether the server has a live process that it started after its handshake, such as a browser. */
  async hasNewProcesses(): Promise<boolean> {
    return (await this.#transport?.processes?.hasGrown()) ?? false;
  }

  /** Undefined for a remote server. */
  async footprint(): Promise<Footprint | undefined> {
    return this.#transport?.processes?.footprint();
  }

  async close(): Promise<void> {
    this.#opening.abort(connectionLost(this.#server, "it was closed during its start"));
    await Promise.all([this.#transport?.close(), Promise.allSettled([this.#fetching])]);
  }

  async #fetchSecrets(): Promise<Record<string, string>> {
    const fetching = import("../secrets/fetch.ts").then(({ fetchValues }) =>
      fetchValues(this.#server, this.#options.machine, this.#opening.signal),
    );
    this.#fetching = fetching;
    const values = await fetching;
    this.#tokens = Object.values(values).flatMap(tokensIn);
    return values;
  }

  #openGrants(spec: HttpSpec): Promise<unknown> {
    const { machine } = this.#options;
    this.#fetching = import("../auth/store/grant-encryption.ts").then(({ openGrants }) =>
      openGrants(machine, grantPaths(machine, this.#server, spec), this.#opening.signal),
    );
    return this.#fetching;
  }

  async #start(): Promise<Client> {
    const { spec, isAnonymous } = this.#server;
    if (spec.transport === "stdio") await this.#options.predecessor;
    // A fetch has a time limit of its own, so the time that a person takes to unlock a store is not the server's.
    if (usesOAuth(spec) && !isAnonymous) await this.#openGrants(spec);
    const secrets = spec.fetched && (await this.#fetchSecrets());
    const limitMs = timerMs(startupTimeoutSec(this.#server));
    const timer = limitTimer(this.#options.machine.clock, limitMs, () => this.#opening.abort(this.#tooSlow()));
    const startedAtMs = this.#options.machine.clock.monotonicMs();
    const client = await unlessAborted(this.#open(secrets), this.#opening.signal).finally(() => timer.cancel());
    this.startMs = this.#options.machine.clock.monotonicMs() - startedAtMs;
    this.placement = { pid: this.#transport?.processes?.pid };
    return client;
  }

  async #open(secrets: Record<string, string> | undefined): Promise<Client> {
    const { spec } = this.#server;
    const { machine, watchdog } = this.#options;
    if (spec.transport === "stdio") {
      const { ProcessTransport } = await import("./stdio/process-transport.ts");
      // Its log must know them too, since it may cut one in half.
      const server = secrets
        ? { ...this.#server, secrets: [...this.#server.secrets, ...Object.values(secrets)] }
        : this.#server;
      const filled = { ...spec, env: { ...spec.env, ...secrets } };
      return this.#handshake(() => new ProcessTransport(server, filled, machine, watchdog));
    }
    const [{ HttpEndpoint }, { SseTransport }, { StreamableTransport }] = await Promise.all([
      import("./http/endpoint.ts"),
      import("./http/sse-transport.ts"),
      import("./http/streamable-transport.ts"),
    ]);
    const fetched = secrets && new FetchedHeaders(secrets, () => this.#fetchSecrets());
    const overSse = (): Promise<Client> =>
      this.#handshake(
        () => new SseTransport(this.#server, new HttpEndpoint(this.#server, spec, machine, fetched), machine.clock),
      );
    if (spec.transport === "sse") return overSse();
    try {
      return await this.#handshake(
        () =>
          new StreamableTransport(this.#server, new HttpEndpoint(this.#server, spec, machine, fetched), machine.clock),
      );
    } catch (error) {
      if (!(error instanceof HttpFailure && NOT_STREAMABLE.includes(error.status))) throw error;
      await this.#transport?.close();
      return overSse().catch((second: unknown) => Promise.reject(second instanceof HttpFailure ? error : second));
    }
  }

  async #handshake(connect: () => ServerTransport): Promise<Client> {
    this.#opening.signal.throwIfAborted();
    const transport = connect();
    this.#transport = transport;
    const withoutSecrets = this.#server.spec.fetched && ((text: string) => redactOnly(text, this.#tokens));
    const client = new Client(this.#server, transport, { ...this.#options, withoutSecrets });
    await client.open();
    await transport.processes?.markOriginal();
    if (transport.failure) throw transport.failure;
    client.onclose = () => transport.failure && this.#options.onLost();
    return client;
  }

  #tooSlow(): RouterError {
    const seconds = startupTimeoutSec(this.#server);
    const message = `${this.#server.name} did not start in ${seconds} s.${this.#transport?.excerpt?.() ?? ""}`;
    return new RouterError("timeout", message, { fix: 'If it is only slow, raise "startupTimeoutSec" in its entry.' });
  }
}
