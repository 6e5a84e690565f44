import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import type { JsonObject } from "../../engine/base/formats/json.ts";
import { envelope, STATELESS_VERSION } from "../../engine/downstream/protocol/stateless.ts";

const CLIENT = { name: "autorouter-bench", version: "1" };
const SESSION_VERSION = "2025-11-25";

/** A minimal MCP client over HTTP, in either revision. Like a harness, it keeps a stream open for notifications. */
export class HttpClient {
  readonly #url: string;
  readonly #isStateless: boolean;
  readonly #headers: Record<string, string>;
  #lastId = 0;
  #stream: IncomingMessage | undefined;

  constructor(url: string, token: string, isStateless: boolean) {
    this.#url = url;
    this.#isStateless = isStateless;
    this.#headers = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": isStateless ? STATELESS_VERSION : SESSION_VERSION,
    };
  }

  async open(): Promise<void> {
    if (this.#isStateless) await this.request("server/discover");
    else await this.request("initialize", { protocolVersion: SESSION_VERSION, capabilities: {}, clientInfo: CLIENT });
    await this.request("tools/list");
    const listen = { notifications: { toolsListChanged: true } };
    this.#stream = await (this.#isStateless ? this.#post("subscriptions/listen", listen) : this.#send("GET", {}));
    this.#stream.resume();
  }

  async request(method: string, params: JsonObject = {}): Promise<JsonObject> {
    const id = this.#lastId + 1;
    const response = await this.#post(method, params);
    const session = response.headers["mcp-session-id"];
    if (session) this.#headers["mcp-session-id"] = String(session);
    const body = await text(response);
    const answer = JSON.parse([...body.matchAll(/^data: (.*)$/gm)].at(-1)?.[1] ?? body);
    if (answer.id !== id || !answer.result) throw new Error(`${method} was answered with: ${body}`);
    return answer.result;
  }

  close(): void {
    this.#stream?.destroy();
  }

  #post(method: string, params: JsonObject): Promise<IncomingMessage> {
    const message = { jsonrpc: "2.0", id: ++this.#lastId, method, params };
    if (!this.#isStateless) return this.#send("POST", {}, message);
    const mirrored = { "mcp-method": method, ...(params.name !== undefined && { "mcp-name": String(params.name) }) };
    return this.#send("POST", mirrored, { ...message, params: { ...params, _meta: envelope(CLIENT, {}) } });
  }

  async #send(method: string, headers: Record<string, string>, body?: JsonObject): Promise<IncomingMessage> {
    const sent = request(this.#url, { method, headers: { ...this.#headers, ...headers } });
    return (await once(sent.end(body && JSON.stringify(body)), "response"))[0];
  }
}
