import type { AnySchema } from "@modelcontextprotocol/sdk/server/zod-compat.js";
import { ErrorCode, LATEST_PROTOCOL_VERSION, McpError } from "@modelcontextprotocol/sdk/types.js";
import { MAX_TIMER_MS } from "../../base/clock.ts";
import { hasCode, RouterError } from "../../base/errors.ts";
import { isObject, type JsonObject } from "../../base/formats/json.ts";
import { parsed, type UnparsedResult } from "../../base/formats/unparsed-result.ts";
import { oneLine } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import type { LaunchableServer } from "../../config/server-spec.ts";
import { connectionLost, failureOf, HttpFailure, ServerRefusal } from "../failures.ts";
import { type AskOptions, OpenRequests } from "./open-requests.ts";
import { Peer } from "./protocol.ts";
import type { ServerTransport } from "./server-transport.ts";
import {
  changesToFollow,
  envelope,
  STATELESS_VERSION,
  serverInfoIn,
  UNSUPPORTED_VERSION,
  untilComplete,
} from "./stateless.ts";

/** The SDK's own result schemas drop unknown fields, and reject a whole list for one odd entry. */
const AS_IT_CAME = { safeParse: (data: unknown) => ({ success: true, data }) } as unknown as AnySchema;

const CLIENT_INFO = { name: "autorouter", version: VERSION };
/** How long a server that refused `initialize` gets to show that it speaks the later revision. */
const DISCOVER_SEC = 5;
const RESUBSCRIBE_AFTER_MS = 2000;

/** Puts a server's question to the person. */
export type Elicit = (params: JsonObject, signal: AbortSignal) => Promise<JsonObject>;

export interface SessionOptions {
  /** What we tell the server that we can do. Never `roots`, which would replace the folders it was configured with. */
  readonly capabilities: JsonObject;
  readonly elicit: Elicit;
  readonly onElicitationComplete: (params: JsonObject) => void;
  readonly onListChanged: () => void;
}

/** What a server says of itself in the handshake. */
interface Greeting {
  readonly capabilities: JsonObject;
  readonly about: string | undefined;
  readonly instructions?: string;
}

/** The conversation with one server, on the SDK's protocol layer. */
export class Session extends Peer {
  greeting: Greeting = { capabilities: {}, about: undefined };

  readonly #server: LaunchableServer;
  readonly #transport: ServerTransport;
  readonly #options: SessionOptions;
  readonly #requests: OpenRequests;
  /** Set if the server speaks the 2026-07-28 revision. */
  #envelope: JsonObject | undefined;

  constructor(server: LaunchableServer, transport: ServerTransport, options: SessionOptions) {
    super();
    this.#server = server;
    this.#transport = transport;
    this.#options = options;
    this.#requests = new OpenRequests(server, transport);
    transport.onclose = () => this.#requests.close();
    this.fallbackNotificationHandler = async ({ method, params = {} }) => this.#notice(method, params);
    this.fallbackRequestHandler = ({ method, params = {} }, { signal }) => this.#answer(method, params, signal);
  }

  /** The handshake. It may not be cancelled, so whoever tires of waiting closes the transport. */
  async open(): Promise<void> {
    await this.connect(this.#transport);
    const toSdk = this.#transport.onmessage;
    this.#transport.onmessage = (message) => {
      // This runs in a stream's handler, where a throw over one server's odd message would end the router.
      try {
        if (!this.#requests.accept(message)) toSdk?.(message);
      } catch (cause) {
        this.onerror?.(new Error(`${this.#server.name} sent a message that cannot be handled.`, { cause }));
      }
    };
    if (this.#transport.prefersStateless) return this.#discover();
    try {
      await this.#initialize();
    } catch (error) {
      if (!(error instanceof ServerRefusal || (error instanceof HttpFailure && error.status < 500))) throw error;
      await this.#discover(AbortSignal.timeout(DISCOVER_SEC * 1000)).catch(() => Promise.reject(error));
    }
  }

  /** Why a tool with this input schema cannot be called here, if it cannot. */
  schemaFault(inputSchema: unknown): string | undefined {
    return this.#transport.schemaFault?.(inputSchema);
  }

  ask(method: string, params: JsonObject, options: AskOptions): Promise<JsonObject | UnparsedResult> {
    const _meta = this.#envelope;
    if (!_meta) return this.#requests.send(method, params, options);
    if (options.schemaText) this.#transport.noteSchema?.(String(params.name), options.schemaText);
    return untilComplete(
      (continuation) => this.#requests.send(method, { ...params, ...continuation, _meta }, options),
      (asked, question) => this.#answer(asked, question, options.signal ?? new AbortController().signal),
    );
  }

  async #initialize(): Promise<void> {
    const { capabilities } = this.#options;
    const params = { protocolVersion: LATEST_PROTOCOL_VERSION, capabilities, clientInfo: CLIENT_INFO };
    const result = parsed(await this.#send("initialize", params));
    if (typeof result.protocolVersion === "string") this.#transport.setProtocolVersion?.(result.protocolVersion);
    this.greeting = greetingOf(result, result.serverInfo);
    await this.notification({ method: "notifications/initialized" });
  }

  async #discover(signal?: AbortSignal): Promise<void> {
    this.#envelope = envelope(CLIENT_INFO, this.#options.capabilities);
    this.#transport.setProtocolVersion?.(STATELESS_VERSION);
    const discover = async (): Promise<JsonObject> => parsed(await this.#send("server/discover", {}, signal));
    const result = await discover().catch((error: unknown) => {
      // A refusal names the versions to try, and behind a balancer ours may be among them.
      const offered = error instanceof ServerRefusal && error.rpcCode === UNSUPPORTED_VERSION ? error.data : undefined;
      return isObject(offered) && hasStateless(offered.supported) ? discover() : Promise.reject(error);
    });
    if (!hasStateless(result.supportedVersions)) {
      throw new RouterError("server-failed", `${this.#server.name} does not speak the ${STATELESS_VERSION} revision.`);
    }
    this.greeting = greetingOf(result, serverInfoIn(result));
    const notifications = changesToFollow(this.greeting.capabilities);
    if (notifications) this.#subscribe(notifications);
  }

  /** The request stays open and carries the changes. It is renewed if it breaks off, but not if the server ends it. */
  #subscribe(notifications: JsonObject): void {
    this.#send("subscriptions/listen", { notifications }).catch((error: unknown) => {
      if (
        !this.transport ||
        error instanceof ServerRefusal ||
        error instanceof HttpFailure ||
        hasCode(error, "needs-login")
      )
        return;
      setTimeout(() => this.#subscribe(notifications), RESUBSCRIBE_AFTER_MS).unref();
    });
  }

  async #send(method: string, given: JsonObject, signal?: AbortSignal): Promise<JsonObject | UnparsedResult> {
    const params = this.#envelope ? { ...given, _meta: this.#envelope } : given;
    try {
      return await this.request({ method, params }, AS_IT_CAME, { signal, timeout: MAX_TIMER_MS });
    } catch (error) {
      if (error instanceof McpError && (this.transport || error.code !== ErrorCode.ConnectionClosed))
        throw failureOf(this.#server, error);
      throw this.#transport.failure ?? connectionLost(this.#server);
    }
  }

  #notice(method: string, params: JsonObject): void {
    if (method.endsWith("/list_changed")) this.#options.onListChanged();
    if (method === "notifications/elicitation/complete") this.#options.onElicitationComplete(params);
  }

  async #answer(method: string, params: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    if (method !== "elicitation/create")
      throw new McpError(ErrorCode.MethodNotFound, "autorouter passes on only elicitation.");
    // The host shows the question as the router's, so say whose it is.
    const message = `[${oneLine(this.#server.name)}] ${params.message ?? ""}`;
    return this.#requests.pausedFor(this.#options.elicit({ ...params, message }, signal));
  }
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
