import { fileURLToPath } from "node:url";
import {
  LATEST_PROTOCOL_VERSION,
  McpError,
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

/** One request of the host's. */
export interface HostRequest {
  readonly signal: AbortSignal;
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
  /** What it does that the protocol has no way to declare. Its name and version tell. */
  traits = clientTraits("", "");
  capabilities: JsonObject = {};
  /** Every remedy that its model reads goes through this. */
  reword: Reword = (remedy) => remedy;
  /** The host as servers reach it. */
  readonly upstream: Upstream & { capabilities: JsonObject; logLevel?: string } = {
    capabilities: {},
    rootAt: (folder) => this.#roots.find((root) => localPath(root) === folder),
    request: (method, params, signal) => this.#ask(method, params, signal).catch(asTheHostPutIt),
    notify: (method, params) => {
      const isBelowLevel =
        method === "notifications/message" && severityOf(params.level) < severityOf(this.upstream.logLevel);
      if (!isBelowLevel) this.tell(method, params);
    },
  };
  /** What the model must learn of calls that it cancelled. The next result carries it. */
  undelivered: string[] = [];
  #roots: readonly JsonObject[] = [];

  /** Takes in the `initialize` request, and returns the protocol revision to speak. */
  greet({ clientInfo, capabilities, protocolVersion }: JsonObject): string {
    this.name = stringOf(objectOf(clientInfo).name) ?? "";
    this.traits = clientTraits(this.name, stringOf(objectOf(clientInfo).version) ?? "");
    this.capabilities = objectOf(capabilities);
    this.upstream.capabilities = offeredToServers(this.capabilities);
    return SUPPORTED_PROTOCOL_VERSIONS.find((known) => known === protocolVersion) ?? LATEST_PROTOCOL_VERSION;
  }

  /** The folders that it has open, if it declares roots. One that is not on this machine is an empty string. */
  async roots(): Promise<string[] | undefined> {
    if (!this.capabilities.roots) return this.traits.hasNoProject ? [] : undefined;
    const { roots } = await this.request({ method: "roots/list" }, ResultSchema);
    this.#roots = listOf(roots).map(objectOf);
    return this.#roots.map(localPath);
  }

  /** What it offers the gate and the servers for one request. `notices` collects what the model is to be told. */
  caller({ signal, progressToken, meta }: HostRequest, notices: string[] = []): Caller {
    return {
      signal,
      client: this.name,
      isByModel: true,
      howToConfirm:
        "If the user wants it, repeat it through call_capability with the same arguments and confirm: true.",
      askPerson: this.#canAskPerson ? (question, until = signal) => this.#askPerson(question, until) : undefined,
      upstream: this.upstream,
      meta,
      onProgress:
        progressToken === undefined
          ? undefined
          : (progress) => this.tell("notifications/progress", { ...progress, progressToken }),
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

  async #askPerson(message: string, signal: AbortSignal): Promise<boolean> {
    const fields = { properties: { run: { type: "boolean", title: "Run it" } }, required: ["run"] };
    const requestedSchema = { type: "object", ...(this.traits.acceptsEmptyForms ? fields : { properties: {} }) };
    const { action, content } = await this.#ask("elicitation/create", { message, requestedSchema }, signal);
    return action === "accept" && objectOf(content).run !== false;
  }

  /** What the selector needs to know of it. */
  get asker(): Asker {
    const sample = (params: JsonObject, signal: AbortSignal): Promise<JsonObject> =>
      this.#ask("sampling/createMessage", params, signal);
    return { name: this.name, sample: this.capabilities.sampling ? sample : undefined };
  }

  /** Sends a notification without waiting. */
  tell(method: string, params: JsonObject): void {
    if (this.transport) this.notification({ method, params }).catch((error) => this.onerror?.(error));
  }

  #ask(method: string, params: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    return this.request({ method, params }, ResultSchema, { signal, timeout: MAX_TIMER_MS });
  }
}
