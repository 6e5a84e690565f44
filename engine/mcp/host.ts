import { fileURLToPath } from "node:url";
import { LATEST_PROTOCOL_VERSION, ResultSchema, SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/sdk/types.js";
import { MAX_TIMER_MS } from "../base/clock.ts";
import { isObject, type JsonObject, listOf, objectOf, stringOf } from "../base/formats/json.ts";
import type { Elicitation } from "../downstream/connections.ts";
import { Peer } from "../downstream/protocol/protocol.ts";
import type { Asker } from "../search/selector/types.ts";
import { readsFiles } from "./client-profile.ts";

function localPath(uri: string): string {
  try {
    return fileURLToPath(uri);
  } catch {
    // Another scheme, or a share on another machine.
    return "";
  }
}

/**
 * The harness at the other end of stdio. It builds on the SDK's protocol class and not on its `Server`, which loads a
 * schema compiler at start-up and re-parses every result, dropping what it does not know.
 */
export class Host extends Peer {
  name = "";
  version = "";
  /** What `resultsMode: "auto"` means for it. */
  autoMode: "file" | "page" = "page";
  capabilities: JsonObject = {};

  /** Takes in the `initialize` request, and returns the protocol revision to speak. */
  greet({ clientInfo, capabilities, protocolVersion }: JsonObject): string {
    this.name = stringOf(objectOf(clientInfo).name) ?? "";
    this.version = stringOf(objectOf(clientInfo).version) ?? "";
    this.autoMode = readsFiles(this.name) ? "file" : "page";
    this.capabilities = objectOf(capabilities);
    return SUPPORTED_PROTOCOL_VERSIONS.find((known) => known === protocolVersion) ?? LATEST_PROTOCOL_VERSION;
  }

  /** The folders that it has open, if it declares roots. One that is not on this machine is an empty string. */
  async roots(): Promise<string[] | undefined> {
    // Claude Desktop has no project, and starts its servers in a folder that says nothing.
    if (!this.capabilities.roots) return this.name === "claude-ai" ? [] : undefined;
    const { roots } = await this.request({ method: "roots/list" }, ResultSchema);
    return listOf(roots).map((root) => localPath(stringOf(objectOf(root).uri) ?? ""));
  }

  /** Whether it can show a person a form. A declaration that names no mode means forms. */
  get canAskPerson(): boolean {
    const { elicitation } = this.capabilities;
    return isObject(elicitation) && (elicitation.form !== undefined || elicitation.url === undefined);
  }

  async askPerson(message: string, signal: AbortSignal): Promise<boolean> {
    const params = { message, requestedSchema: { type: "object", properties: {} } };
    return (await this.#elicit(params, signal)).action === "accept";
  }

  /** How a server's own question reaches the person, if the host can put it. */
  get elicitation(): Elicitation | undefined {
    const capability = this.capabilities.elicitation;
    if (!isObject(capability)) return undefined;
    return {
      capability,
      ask: (params, signal) => this.#elicit(params, signal),
      complete: (params) => this.tell("notifications/elicitation/complete", params),
    };
  }

  /** Itself, as the selector sees it. */
  get asker(): Asker {
    const sample = (params: JsonObject, signal: AbortSignal): Promise<JsonObject> =>
      this.request({ method: "sampling/createMessage", params }, ResultSchema, { signal, timeout: MAX_TIMER_MS });
    return { name: this.name, sample: this.capabilities.sampling ? sample : undefined };
  }

  /** Sends a notification without waiting. */
  tell(method: string, params: JsonObject): void {
    if (this.transport) this.notification({ method, params }).catch((error) => this.onerror?.(error));
  }

  #elicit(params: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    return this.request({ method: "elicitation/create", params }, ResultSchema, { signal, timeout: MAX_TIMER_MS });
  }
}
