import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { LATEST_PROTOCOL_VERSION } from "@modelcontextprotocol/sdk/types.js";
import { systemClock, timeoutSignal, waitAtMost } from "../../base/clock.ts";
import { hasCode, messageOf, RouterError } from "../../base/errors.ts";
import { isObject, type JsonObject, objectOf } from "../../base/formats/json.ts";
import { PROTOCOL_PREFIX } from "../../base/formats/meta.ts";
import { parsed } from "../../base/formats/unparsed-result.ts";
import type { Machine } from "../../base/machine.ts";
import { VERSION } from "../../base/version.ts";
import type { Listed } from "../../capability/listing.ts";
import type { LaunchableServer } from "../../config/server-spec.ts";
import { HttpFailure, RateLimited, ServerRefusal } from "../failures.ts";
import { ROOTS_APPLY_MS, ROOTS_PING_MS, ROOTS_READ_MS } from "./constants.ts";
import { Liveness } from "./liveness.ts";
import type { ServerTransport } from "./protocol.ts";
import { type AskOptions, type Result, Rpc } from "./rpc.ts";
import {
  changesToFollow,
  envelope,
  STATELESS_VERSION,
  serverInfoIn,
  UNSUPPORTED_VERSION,
  untilComplete,
} from "./stateless.ts";
import { TaskCall } from "./tasks.ts";
import { Relay, type Upstream } from "./upstream.ts";

const CLIENT_INFO = { name: "autorouter", version: VERSION };
/** How long a server that refused `initialize` gets to show that it speaks the 2026-07-28 revision. */
const DISCOVER_MS = 5000;
const RESUBSCRIBE_AFTER_MS = 2000;

export interface ClientOptions {
  readonly machine: Machine;
  /** What we tell the server that we can do. With `roots`, a server may replace the folders that it was configured with. */
  readonly capabilities: JsonObject;
  /** The folders to give a server that asks for roots. */
  readonly roots: () => readonly string[];
  /** The host that gets the server's messages, except those that go to a request's own `upstream`. */
  readonly upstream: () => Upstream | undefined;
  readonly onListChanged: () => void;
  /** Takes the secrets that were fetched for it out of what it says of itself and its tools, since that is stored. */
  readonly withoutSecrets?: (text: string) => string;
}

export interface CallOptions extends AskOptions {
  /** The tool that is called. */
  readonly tool?: Pick<Listed, "schemaText" | "needsTask">;
}

/** What a server says of itself in the handshake. */
interface Greeting {
  readonly capabilities: JsonObject;
  readonly about: string | undefined;
  readonly instructions?: string;
}

/** The MCP client for one connection to a server, in whichever revision of the protocol that server speaks. */
export class Client {
  greeting: Greeting = { capabilities: {}, about: undefined };
  /** When the handshake ended, by the system's own clock. */
  openedAtMs = 0;
  onclose?: () => void;
  readonly liveness: Liveness;

  readonly #server: LaunchableServer;
  readonly #transport: ServerTransport;
  readonly #options: ClientOptions;
  readonly #rpc: Rpc;
  readonly #relay: Relay;
  /** The `_meta` of every request, if the server speaks the 2026-07-28 revision. */
  #envelope: JsonObject | undefined;
  #hasGivenRoots = false;
  #logLevel: string | undefined;

  constructor(server: LaunchableServer, transport: ServerTransport, options: ClientOptions) {
    this.#server = server;
    this.#transport = transport;
    this.#options = options;
    this.#rpc = new Rpc(server, transport, options.machine.clock, {
      onNotification: (method, params, cause) => this.#onNotification(method, params, cause),
      onHeard: () => this.liveness.noteHeard(),
      onRequest: (method, params, signal, cause) => this.#answer(method, params, signal, cause),
    });
    this.#rpc.onclose = () => this.onclose?.();
    this.#relay = new Relay(server.name);
    this.liveness = new Liveness(transport, options.machine.clock, {
      ask: (method, signal) => this.#send(method, {}, { signal }),
      isOpen: () => this.#rpc.isOpen,
    });
  }

  withoutSecrets<Texts extends object>(texts: Texts, keys: readonly (keyof Texts)[]): Texts {
    const { withoutSecrets } = this.#options;
    if (!withoutSecrets) return texts;
    const changed = keys.flatMap((key) => (typeof texts[key] === "string" ? [[key, withoutSecrets(texts[key])]] : []));
    return { ...texts, ...Object.fromEntries(changed) };
  }

  get isOpen(): boolean {
    return this.#rpc.isOpen;
  }

  /** Does the handshake. The protocol forbids cancelling it, so to give up, close the transport. */
  async open(): Promise<void> {
    await this.#rpc.start();
    const greeted = this.#transport.prefersStateless ? this.#discover() : this.#initializeOrDiscover();
    await greeted.catch((error: unknown) => Promise.reject(this.explained(error)));
    this.openedAtMs = systemClock.monotonicMs() - (this.#transport.ageMs ?? 0);
  }

  /**
   * Gives the server time to take up its roots, after the handshake or a change. A harness starts a server long before its
   * first call, whereas we call at once. Its request for them comes before its answer to a ping. These waits are for
   * another process, so they use real time.
   */
  async settleRoots(hasChanged: boolean): Promise<void> {
    if (this.#envelope) return;
    if (hasChanged) await this.#rpc.notify("notifications/roots/list_changed");
    await waitAtMost(systemClock, ROOTS_PING_MS, this.#send("ping", {}));
    if (!this.#hasGivenRoots) return;
    // The answer with the roots may still be queued in this turn, and has to go first.
    await nextTurn();
    await waitAtMost(systemClock, ROOTS_READ_MS, this.#send("ping", {}));
    await sleep(ROOTS_APPLY_MS);
  }

  /** The server's latest output, or the proxy on the way, to end the message of a timeout with. */
  excerpt(): string {
    return this.#transport.excerpt?.() ?? "";
  }

  /** Adds a local server's latest output to its refusal to start or to list, since its own error often says little. */
  explained(error: unknown): unknown {
    if (error instanceof ServerRefusal && this.#transport.processes) error.message += this.excerpt();
    return error;
  }

  /** Why a tool with this input schema cannot be called here, if it cannot. */
  schemaFault(inputSchema: unknown): string | undefined {
    return this.#transport.schemaFault?.(inputSchema);
  }

  /** Sends a request and waits for its result. */
  ask(method: string, params: JsonObject, options: CallOptions): Promise<Result> {
    const { tool, upstream } = options;
    if (!this.#envelope) {
      if (upstream?.logLevel) this.#setLogLevel(upstream.logLevel);
      if (!tool?.needsTask) return this.#send(method, params, options);
      return new TaskCall(this.#server, this.#rpc, this.#options.machine.clock, options).run(params);
    }
    if (tool?.schemaText) this.#transport.noteSchema?.(String(params.name), tool.schemaText);
    return untilComplete(
      this.#options.machine.clock,
      (continuation) => this.#send(method, { ...params, ...continuation }, options),
      (asked, question) => this.#answer(asked, question, options.signal ?? new AbortController().signal, options),
    );
  }

  /** The call does not wait for the answer, which changes nothing. */
  #setLogLevel(level: string): void {
    if (level === this.#logLevel || !this.greeting.capabilities.logging) return;
    this.#logLevel = level;
    this.#send("logging/setLevel", { level }).catch(messageOf);
  }

  async #initializeOrDiscover(): Promise<void> {
    try {
      await this.#initialize();
    } catch (error) {
      if (!(error instanceof ServerRefusal || (error instanceof HttpFailure && error.status < 500))) throw error;
      await this.#discover(timeoutSignal(this.#options.machine.clock, DISCOVER_MS)).catch(() => Promise.reject(error));
    }
  }

  async #initialize(): Promise<void> {
    const result = parsed(await this.#send("initialize", initializeParams(this.#options.capabilities)));
    if (typeof result.protocolVersion === "string") this.#transport.setProtocolVersion?.(result.protocolVersion);
    this.greeting = this.withoutSecrets(greetingOf(result, result.serverInfo), ["about", "instructions"]);
    await this.#rpc.notify("notifications/initialized");
  }

  async #discover(signal?: AbortSignal): Promise<void> {
    this.#envelope = envelope(CLIENT_INFO, this.#options.capabilities);
    this.#transport.setProtocolVersion?.(STATELESS_VERSION);
    const discover = async (): Promise<JsonObject> => parsed(await this.#send("server/discover", {}, { signal }));
    const result = await discover().catch((error: unknown) => {
      // The refusal lists the supported versions. If ours is among them, another server behind the same load balancer
      // may accept it, so ask once more.
      const offered = error instanceof ServerRefusal && error.rpcCode === UNSUPPORTED_VERSION ? error.data : undefined;
      return isObject(offered) && hasStateless(offered.supported) ? discover() : Promise.reject(error);
    });
    if (!hasStateless(result.supportedVersions)) {
      throw new RouterError("server-failed", `${this.#server.name} does not speak the ${STATELESS_VERSION} revision.`);
    }
    this.greeting = this.withoutSecrets(greetingOf(result, serverInfoIn(result)), ["about", "instructions"]);
    const notifications = changesToFollow(this.greeting.capabilities);
    if (notifications) this.#subscribe(notifications);
  }

  /** The request stays open and carries the changes. It is sent again if it breaks off, but not if the server ends it. */
  #subscribe(notifications: JsonObject): void {
    this.#send("subscriptions/listen", { notifications }).catch((error: unknown) => {
      const isRefused = error instanceof ServerRefusal || error instanceof HttpFailure || hasCode(error, "needs-login");
      if (isRefused || !this.#rpc.isOpen) return;
      const again = (): void => this.#subscribe(notifications);
      const waitMs = Math.max(RESUBSCRIBE_AFTER_MS, (error instanceof RateLimited && error.waitMs) || 0);
      this.#options.machine.clock.after(waitMs, again, { isBackground: true });
    });
  }

  #send(method: string, params: JsonObject, options?: AskOptions): Promise<Result> {
    if (!this.#envelope) return this.#rpc.request(method, params, options);
    const logLevel = { [`${PROTOCOL_PREFIX}logLevel`]: options?.upstream?.logLevel };
    const _meta = { ...objectOf(params._meta), ...this.#envelope, ...logLevel };
    return this.#rpc.request(method, { ...params, _meta }, options);
  }

  #onNotification(method: string, params: JsonObject, cause?: AskOptions): void {
    if (method.endsWith("/list_changed")) this.#options.onListChanged();
    else this.#relay.notify(cause?.upstream ?? this.#options.upstream(), method, params);
  }

  async #answer(method: string, params: JsonObject, signal: AbortSignal, cause?: AskOptions): Promise<JsonObject> {
    const host = cause?.upstream ?? this.#options.upstream();
    if (method === "roots/list" && this.#options.capabilities.roots) {
      this.#hasGivenRoots = true;
      return { roots: rootsAt(this.#options.roots(), host) };
    }
    return this.#rpc.pausedFor(this.#relay.request(host, method, params, signal));
  }
}

export function initializeParams(capabilities: JsonObject): JsonObject {
  return { protocolVersion: LATEST_PROTOCOL_VERSION, capabilities, clientInfo: CLIENT_INFO };
}

/** The roots as the host named them, where they are the host's. */
export function rootsAt(folders: readonly string[], host: Upstream | undefined): JsonObject[] {
  return folders.map((folder) => host?.rootAt?.(folder) ?? { uri: pathToFileURL(folder).href });
}

function hasStateless(versions: unknown): boolean {
  return Array.isArray(versions) && versions.includes(STATELESS_VERSION);
}

function greetingOf({ capabilities, instructions }: JsonObject, info: unknown): Greeting {
  const about = [isObject(info) && info.description, instructions].find((text) => text && typeof text === "string");
  return {
    capabilities: isObject(capabilities) ? capabilities : {},
    about: about as string | undefined,
    ...(typeof instructions === "string" && { instructions }),
  };
}
