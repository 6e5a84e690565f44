import { grantPaths, usesOAuth } from "../auth/store/grant-paths.ts";
import { unlessAborted } from "../base/abort.ts";
import { limitTimer, timerMs } from "../base/clock.ts";
import { messageOf, RouterError } from "../base/errors.ts";
import { redactOnly } from "../base/redact.ts";
import { tokensIn } from "../config/secrets.ts";
import { type HttpSpec, type LaunchableServer, STARTUP_TIMEOUT_SEC, type StdioSpec } from "../config/server-spec.ts";
import type { Footprint } from "../processes/process-table.ts";
import type { Watchdog } from "../processes/watchdog.ts";
import { connectionLost, HttpFailure, quote } from "./failures.ts";
import { FetchedHeaders } from "./http/fetched-headers.ts";
import { Client, type ClientOptions, rootsAt } from "./protocol/client.ts";
import type { Placement, ServerTransport } from "./protocol/protocol.ts";
import type { SharedTransport } from "./sharing/shared-transport.ts";
import type { ShareScope } from "./sharing/wire.ts";

/** What a server that has only the SSE transport answers to a POST. */
const NOT_STREAMABLE = [400, 404, 405];
/** A holder limits its server's start itself. This much more is for starting the holder. */
const JOIN_MARGIN_SEC = 10;
const MAX_REASON_CHARS = 300;

interface ConnectionOptions extends ClientOptions {
  readonly watchdog: Watchdog;
  /** Resolves when the server's previous process is gone. Until then that may hold a port or a lock that the new one needs. */
  readonly predecessor: Promise<void> | undefined;
  /** The connection ended by itself after its handshake. */
  readonly onLost: () => void;
  /** With a scope, a local server is joined or started as a shared one if that can be done. */
  readonly scope: ShareScope | undefined;
  /** A shared server is to get no new calls on this connection. */
  readonly onDismissed: (ending: string) => void;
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
  /** The same, if the server is shared. */
  #shared: SharedTransport | undefined;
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

  /** How many questions of a shared server were declined while a call was open here. */
  get declinedQuestions(): number {
    return this.#shared?.declinedQuestions ?? 0;
  }

  /** Has a shared server replaced for all its sessions. Without this, the next connection would join the same process. */
  retireShared(): void {
    this.#shared?.retire();
  }

  /** With `mayLinger`, a shared server that nobody else uses runs on for a while. */
  async close({ mayLinger = false } = {}): Promise<void> {
    if (this.#shared) this.#shared.mayLinger = mayLinger;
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
    const { scope } = this.#options;
    const openOwn = (whyPrivate?: string): Promise<Client> => this.#timed(() => this.#open(secrets), whyPrivate);
    if (!scope || spec.transport !== "stdio") return openOwn();
    return this.#join(...this.#withSecrets(spec, secrets), scope).catch(async (error: unknown) => {
      await this.#transport?.close();
      this.#opening.signal.throwIfAborted();
      this.#shared = undefined;
      return openOwn(quote(this.#server, messageOf(error), MAX_REASON_CHARS));
    });
  }

  async #timed(open: () => Promise<Client>, whyPrivate: string | undefined): Promise<Client> {
    const { clock } = this.#options.machine;
    const timer = limitTimer(clock, timerMs(startupTimeoutSec(this.#server)), () =>
      this.#opening.abort(this.#tooSlow()),
    );
    const startedAtMs = clock.monotonicMs();
    const client = await unlessAborted(open(), this.#opening.signal).finally(() => timer.cancel());
    this.startMs = clock.monotonicMs() - startedAtMs;
    this.placement = { pid: this.#transport?.processes?.pid, whyPrivate };
    return client;
  }

  /** Its log must know the secrets too, since it may cut one in half. */
  #withSecrets(spec: StdioSpec, secrets: Record<string, string> = {}): [LaunchableServer, StdioSpec] {
    const server = { ...this.#server, secrets: [...this.#server.secrets, ...Object.values(secrets)] };
    return [server, { ...spec, env: { ...spec.env, ...secrets } }];
  }

  /** An error's message completes "not shared: …". */
  async #join(server: LaunchableServer, spec: StdioSpec, scope: ShareScope): Promise<Client> {
    const { machine, capabilities, roots: folders, upstream, onDismissed } = this.#options;
    const [{ joinHolder }, { sharedLaunch }] = await Promise.all([
      import("./sharing/join.ts"),
      import("./sharing/launch.ts"),
    ]);
    const startedAtMs = machine.clock.monotonicMs();
    const limitSec = startupTimeoutSec(server) + JOIN_MARGIN_SEC;
    const late = new AbortController();
    const giveUp = (): void => late.abort(new Error(`it did not start that way in ${limitSec} s`));
    const timer = limitTimer(machine.clock, timerMs(limitSec), giveUp);
    const signal = AbortSignal.any([late.signal, this.#opening.signal]);
    try {
      const roots = capabilities.roots ? rootsAt(folders(), upstream()) : null;
      const shared = await joinHolder(server, sharedLaunch(server, spec, scope, capabilities, machine), {
        machine,
        roots,
        signal,
      });
      this.#transport = this.#shared = shared;
      const client = await unlessAborted(
        this.#handshake(() => shared),
        signal,
      ).catch((error: unknown) => {
        if (!this.#opening.signal.aborted) shared.retire();
        throw new Error(`it did not start that way (${messageOf(error).split("\n")[0]})`);
      });
      if (shared.hasLaunched) this.startMs = machine.clock.monotonicMs() - startedAtMs;
      void shared.dismissed.then(onDismissed);
      this.placement = { pid: shared.facts?.pid, isShared: true };
      return client;
    } finally {
      timer.cancel();
    }
  }

  async #open(secrets: Record<string, string> | undefined): Promise<Client> {
    const { spec } = this.#server;
    const { machine, watchdog } = this.#options;
    if (spec.transport === "stdio") {
      const { ProcessTransport } = await import("./stdio/process-transport.ts");
      return this.#handshake(() => new ProcessTransport(...this.#withSecrets(spec, secrets), machine, watchdog));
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
