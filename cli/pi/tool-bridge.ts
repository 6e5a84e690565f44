import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import type { AnySchema } from "@modelcontextprotocol/sdk/server/zod-compat.js";
import { LATEST_PROTOCOL_VERSION } from "@modelcontextprotocol/sdk/types.js";
import { dropOldest } from "../../engine/base/bounded.ts";
import { MAX_TIMER_MS } from "../../engine/base/clock.ts";
import { problemOf } from "../../engine/base/errors.ts";
import { stringifyExact } from "../../engine/base/formats/exact-json.ts";
import type { JsonObject } from "../../engine/base/formats/json.ts";
import { listOf, objectOf, stringOf } from "../../engine/base/formats/json.ts";
import { notice } from "../../engine/base/notice.ts";
import { VERSION } from "../../engine/base/version.ts";
import { Peer } from "../../engine/downstream/protocol/protocol.ts";
import { MAX_GONE_NAMES } from "../../engine/mcp/promotion/real-tools.ts";
import { type ServeOptions, serve } from "../../engine/mcp/server.ts";
import { withStructureInText } from "../../engine/results/tool-result.ts";
import type { Session } from "../../engine/session/session.ts";
import { blockText } from "../render/block-text.ts";
import type { Person } from "./person.ts";
import type { Pi, PiContent, PiTool, PiToolResult } from "./pi-api.ts";

const AS_IT_CAME = { safeParse: (data: unknown) => ({ success: true, data }) } as unknown as AnySchema;

/** Converts an MCP content block for Pi, which supports only text and images. Any other block becomes text. */
function piContent(block: unknown): PiContent {
  const { type, data, mimeType } = objectOf(block);
  const isImage = type === "image" && typeof data === "string" && typeof mimeType === "string";
  return isImage ? { type, data, mimeType } : { type: "text", text: blockText(block) };
}

/**
 * An in-process MCP client of our own server, which registers that server's tools with Pi. So Pi gets the same search,
 * guards, promotion and handling of large results as every other harness.
 */
export class ToolBridge extends Peer {
  readonly #pi: Pi;
  readonly #person: Person;
  readonly #onAbort: () => void;
  /** The JSON definition of each tool in the latest tool list, by name. */
  #listed = new Map<string, string>();
  readonly #evicted = new Set<string>();

  /** `onAbort` is told when the person stops a call. */
  constructor(pi: Pi, person: Person, onAbort: () => void) {
    super();
    this.#pi = pi;
    this.#person = person;
    this.#onAbort = onAbort;
    this.fallbackRequestHandler = async ({ params }, { signal }) => person.fillIn(objectOf(params), signal);
    this.fallbackNotificationHandler = async ({ method }) => {
      if (method === "notifications/tools/list_changed") await this.#sync();
    };
    this.onerror = (error) => person.warn(problemOf(error));
  }

  async open(session: Session, onGreeted: ServeOptions["onGreeted"]): Promise<void> {
    const [ours, theirs] = InMemoryTransport.createLinkedPair();
    const options = { reword: this.#person.remedies.forModel, onGreeted };
    serve(session, theirs, (problem) => this.#person.warn(problem), options).catch(this.onerror);
    await this.connect(ours);
    await this.#ask("initialize", {
      protocolVersion: LATEST_PROTOCOL_VERSION,
      capabilities: this.#person.ui ? { elicitation: { form: {} } } : {},
      clientInfo: { name: "pi", version: VERSION },
    });
    await this.notification({ method: "notifications/initialized" });
    await this.#sync();
  }

  /** Pi cannot unregister a tool, so one that has left the list is made inactive. */
  async #sync(): Promise<void> {
    const tools = listOf((await this.#ask("tools/list", {})).tools).map(objectOf);
    const before = this.#listed;
    this.#listed = new Map(tools.map((tool) => [String(tool.name), stringifyExact(tool)]));
    for (const [name, text] of this.#listed)
      if (before.get(name) !== text) this.#pi.registerTool(this.#tool(JSON.parse(text)));
    if (before.size === 0) return;
    const kept = this.#pi.getActiveTools().filter((name) => !before.has(name) || this.#listed.has(name));
    // Pi activates a tool only when it is first registered. So we reactivate those that we deactivated, and leave alone
    // any that the person switched off.
    const added = [...this.#listed.keys()].filter((name) => !before.has(name) && this.#evicted.delete(name));
    for (const name of before.keys()) if (!this.#listed.has(name)) this.#evicted.add(name);
    dropOldest(this.#evicted, MAX_GONE_NAMES);
    this.#pi.setActiveTools([...new Set([...kept, ...added])]);
  }

  #tool({ name, description, inputSchema }: JsonObject): PiTool {
    return {
      name: String(name),
      label: String(name),
      description: stringOf(description) ?? "",
      parameters: inputSchema,
      execute: async (_id, input, signal, onUpdate) => {
        const onprogress = ({ progress, total, message }: JsonObject): void =>
          onUpdate?.({
            content: [{ type: "text", text: String(message ?? [progress, total].filter(Boolean).join(" of ")) }],
            details: {},
          });
        try {
          return resultOf(await this.#ask("tools/call", { name, arguments: input }, { signal, onprogress }));
        } catch (error) {
          if (!signal?.aborted) throw error;
          this.#onAbort();
          throw new Error(notice("The call was stopped. It may have been carried out all the same."));
        }
      },
    };
  }

  #ask(
    method: string,
    params: JsonObject,
    options: { signal?: AbortSignal; onprogress?: (progress: JsonObject) => void } = {},
  ): Promise<JsonObject> {
    return this.request({ method, params }, AS_IT_CAME, { ...options, timeout: MAX_TIMER_MS });
  }
}

function resultOf({ content, isError, structuredContent }: JsonObject): PiToolResult {
  const result = withStructureInText({
    content: listOf(content).map(objectOf),
    isError: isError === true,
    structuredContent,
  });
  if (result.isError) throw new Error(result.content.map((block) => blockText(block)).join("\n"));
  return { content: result.content.map(piContent), details: {} };
}
