import { fileURLToPath } from "node:url";
import {
  LATEST_PROTOCOL_VERSION,
  McpError,
  type RequestId,
  ResultSchema,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/sdk/types.js";
import { MAX_TIMER_MS } from "../base/clock.ts";
import { isObject, type JsonObject, listOf, objectOf, stringOf } from "../base/formats/json.ts";
import type { Reword } from "../base/notice.ts";
import { LOG_LEVELS } from "../downstream/protocol/constants.ts";
import { Peer } from "../downstream/protocol/protocol.ts";
import { offeredToServers, type Upstream } from "../downstream/protocol/upstream.ts";
import { clientTraits } from "../harness/registry.ts";
import type { Asker } from "../search/selector/types.ts";
import type { Consent } from "../session/gate.ts";
import type { Caller } from "../session/session.ts";

/** A way to reach the host. Over HTTP each request has its own. */
export interface Channel {
  ask(method: string, params: JsonObject, signal: AbortSignal): Promise<JsonObject>;
  /** Sends a notification without waiting. */
  tell(method: string, params: JsonObject): void;
}

/** What a transport knows of a request: how it is cancelled, and how its host is reached. */
export interface RequestContext {
  readonly signal: AbortSignal;
  readonly channel: Channel;
}

/** One request of the host's. */
export interface HostRequest extends RequestContext {
  readonly progressToken?: unknown;
  /** What of its `_meta` is for the server. */
  readonly meta?: JsonObject;
  /** What the host's prompt, or the hook that waived it, adds to the consent for this call. */
  readonly consent?: Pick<Consent, "isUnprompted" | "askPerson">;
}

function localPath({ uri }: JsonObject): string {
  try {
    return fileURLToPath(stringOf(uri) ?? "");
  } catch {
    // Another scheme, or a share on another machine.
    return "";
  }
}

function severityOf(level: unknown): number {
  return LOG_LEVELS.indexOf(String(level));
}

/** The SDK puts the code before the text of an error, and would do so again at the server's end. */
function asTheHostPutIt(error: unknown): never {
  if (error instanceof McpError) error.message = error.message.replace(/^MCP error -?\d+: /, "");
  throw error;
}

/**
 * The harness that a session serves. It builds on the SDK's protocol class and not on its `Server`, which loads a
 * schema compiler at start-up and re-parses every result, dropping what it does not know.
 */
export class Host extends Peer {
  name = "";
  /** Without a session of its own, its tool list may not depend on what it has called. */
  readonly hasSession: boolean = true;
  /** What it does that the protocol has no way to declare. Its name and version tell. */
  traits = clientTraits("", "");
  capabilities: JsonObject = {};
  /** The part of those that servers can use through the router. */
  offered: JsonObject = {};
  /** Every remedy that its model reads goes through this. */
  reword: Reword = (remedy) => remedy;
  /** The lowest level of log messages that it has asked for. */
  logLevel: string | undefined;
  /** What the model must learn of calls that it cancelled. The next result carries it. */
  undelivered: string[] = [];
  #roots: readonly JsonObject[] = [];

  /** Takes in the `initialize` request, and returns the protocol revision to speak. */
  greet({ clientInfo, capabilities, protocolVersion }: JsonObject): string {
    this.name = stringOf(objectOf(clientInfo).name) ?? "";
    this.traits = clientTraits(this.name, stringOf(objectOf(clientInfo).version) ?? "");
    this.capabilities = objectOf(capabilities);
    this.offered = offeredToServers(this.capabilities);
    return SUPPORTED_PROTOCOL_VERSIONS.find((known) => known === protocolVersion) ?? LATEST_PROTOCOL_VERSION;
  }

  /** The folders that it has open, if it declares roots. One that is not on this machine is an empty string. */
  async roots(): Promise<string[] | undefined> {
    if (!this.capabilities.roots) return this.traits.hasNoProject ? [] : undefined;
    const { roots } = await this.request({ method: "roots/list" }, ResultSchema);
    this.#roots = listOf(roots).map(objectOf);
    return this.#roots.map(localPath);
  }

  /** The host as servers reach it. */
  upstream(channel: Channel): Upstream {
    return {
      capabilities: this.offered,
      logLevel: this.logLevel,
      rootAt: (folder) => this.#roots.find((root) => localPath(root) === folder),
      request: (method, params, signal) => channel.ask(method, params, signal).catch(asTheHostPutIt),
      notify: (method, params) => {
        const isBelowLevel = method === "notifications/message" && severityOf(params.level) < severityOf(this.logLevel);
        if (!isBelowLevel) channel.tell(method, params);
      },
    };
  }

  /** What it offers the gate and the servers for one request. `notices` collects what the model is to be told. */
  caller({ signal, channel, progressToken, meta }: HostRequest, notices: string[] = []): Caller {
    return {
      signal,
      client: this.name,
      isByModel: true,
      howToConfirm:
        "If the user wants it, repeat it through call_capability with the same arguments and confirm: true.",
      askPerson: this.#canAskPerson
        ? (question, until = signal) => this.#askPerson(channel, question, until)
        : undefined,
      upstream: this.upstream(channel),
      meta,
      onProgress:
        progressToken === undefined
          ? undefined
          : (progress) => channel.tell("notifications/progress", { ...progress, progressToken }),
      onNotice: (text) => notices.push(text),
      autoMode: this.traits.readsFiles ? "file" : "page",
    };
  }

  get opensUrls(): boolean {
    return objectOf(this.capabilities.elicitation).url !== undefined;
  }

  /** Whether it can show a person a form. A declaration that names no mode means forms. */
  get #canAskPerson(): boolean {
    const { elicitation } = this.capabilities;
    return isObject(elicitation) && (elicitation.form !== undefined || elicitation.url === undefined);
  }

  async #askPerson(channel: Channel, message: string, signal: AbortSignal): Promise<boolean> {
    const fields = { properties: { run: { type: "boolean", title: "Run it" } }, required: ["run"] };
    const requestedSchema = { type: "object", ...(this.traits.acceptsEmptyForms ? fields : { properties: {} }) };
    const { action, content } = await channel.ask("elicitation/create", { message, requestedSchema }, signal);
    return action === "accept" && objectOf(content).run !== false;
  }

  /** What the selector needs to know of it. */
  asker({ channel }: HostRequest): Asker {
    const sample = (params: JsonObject, signal: AbortSignal): Promise<JsonObject> =>
      channel.ask("sampling/createMessage", params, signal);
    return { name: this.name, sample: this.capabilities.sampling ? sample : undefined };
  }

  /** Sends a notification without waiting. */
  tell(method: string, params: JsonObject, relatedRequestId?: RequestId): void {
    if (this.transport)
      this.notification({ method, params }, { relatedRequestId }).catch((error) => this.onerror?.(error));
  }

  channelOf(relatedRequestId: RequestId): Channel {
    return {
      ask: (method, params, signal) =>
        this.request({ method, params }, ResultSchema, { signal, timeout: MAX_TIMER_MS, relatedRequestId }),
      tell: (method, params) => this.tell(method, params, relatedRequestId),
    };
  }
}
