import { hasCode, messageOf, RouterError } from "../../base/errors.ts";
import { isObject, type JsonObject, objectOf, valueAt } from "../../base/formats/json.ts";
import { parsed } from "../../base/formats/unparsed-result.ts";
import type { Listed, Listing } from "../../capability/listing.ts";
import type { LaunchableServer } from "../../config/server-spec.ts";
import { quote, ServerRefusal, SessionExpired } from "../failures.ts";
import type { Client } from "./client.ts";
import { type EntryReader, isApp, readPrompt, readResource, readTemplate, readTool } from "./list-entries.ts";
import type { AskOptions } from "./rpc.ts";

/** A list may have this many pages, and one more for every two entries. A list with more is treated as endless. */
const FREE_PAGES = 500;
const MAX_ENTRIES = 250_000;
const MAX_WARNINGS = 20;
/** The time limit for a page of prompts or resources, so that a slow list of those does not hold up the tools. */
const SIDE_PAGE_TIMEOUT_SEC = 10;
const METHOD_NOT_FOUND = -32601;

interface List {
  readonly capability: string;
  readonly method: string;
  readonly field: string;
  readonly read: EntryReader;
}

const TOOLS: List = { capability: "tools", method: "tools/list", field: "tools", read: readTool };
const SIDE_LISTS: readonly List[] = [
  { capability: "prompts", method: "prompts/list", field: "prompts", read: readPrompt },
  { capability: "resources", method: "resources/list", field: "resources", read: readResource },
  { capability: "resources", method: "resources/templates/list", field: "resourceTemplates", read: readTemplate },
];

const SANDBOX_STATE = ["experimental", "codex/sandbox-state-meta"];

const APPS = "extensions.io.modelcontextprotocol/ui";
const SUBSCRIBE = "resources.subscribe";

interface OneList extends Listing {
  /** FastMCP declares MCP Apps for every server, so there only the tools and resources tell whether it has any. */
  readonly isFastMcp?: boolean;
}

const NOTHING: OneList = { items: [], warnings: [] };

/** Lists all that a server offers. If the list of tools fails, so does this. Any other failed list becomes a warning. */
export async function enumerate(server: LaunchableServer, client: Client, options: AskOptions): Promise<Listing> {
  const { capabilities, about, instructions } = client.greeting;
  const offered = SIDE_LISTS.filter((list) => capabilities[list.capability]);
  const tools = capabilities.tools || offered.length === 0 ? await readList(server, client, TOOLS, options) : NOTHING;

  const sideOptions = { ...options, timeoutSec: Math.min(options.timeoutSec ?? Infinity, SIDE_PAGE_TIMEOUT_SEC) };
  const sides = offered.map((list) =>
    readList(server, client, list, sideOptions).catch((error: unknown): Listing => {
      if (
        !(error instanceof RouterError) ||
        error instanceof SessionExpired ||
        hasCode(error, "needs-login", "secret-unavailable")
      )
        throw error;
      return { items: [], warnings: [`${list.method} failed: ${quote(server, messageOf(error), 300)}`] };
    }),
  );
  const parts = [tools, ...(await Promise.all(sides))];
  const lifetimes = parts.flatMap((part) => part.ttlMs ?? []);
  const warnings = parts.flatMap((part) => part.warnings);
  const unshown = warnings.splice(MAX_WARNINGS).length;
  const items = withDistinctNames(parts.flatMap((part) => part.items)).map((item) =>
    client.withoutSecrets(item, ["description", "title", "schemaText"]),
  );
  // SDKs declare some capabilities for every server. Those count only if the server has something that they apply to.
  const isIdle: Readonly<Record<string, boolean | undefined>> = {
    [APPS]: tools.isFastMcp,
    completions: !items.some(({ kind, schemaText }) => kind !== "tool" && schemaText),
    [SUBSCRIBE]: !items.some(({ kind }) => kind === "resource"),
  };
  return {
    items,
    warnings: unshown > 0 ? [...warnings, `There are ${unshown} more warnings.`] : warnings,
    declares: declaredIn(capabilities).filter((name) => isIdle[name] !== true),
    ...(parts.some((part) => part.hasApps) && { hasApps: true }),
    ...(about && { about }),
    ...(instructions && { instructions }),
    ...(lifetimes.length > 0 && { ttlMs: Math.min(...lifetimes) }),
  };
}

/** `experimental` and `extensions` only hold other capabilities, so an empty one declares nothing. */
function declaredIn(capabilities: JsonObject): string[] {
  const declared = (holder: unknown): string[] =>
    Object.entries(objectOf(holder)).flatMap(([name, value]) => (value === null || value === false ? [] : name));
  const names = declared(capabilities).flatMap((name) =>
    name === "experimental" || name === "extensions" ? declared(capabilities[name]).map((it) => `${name}.${it}`) : name,
  );
  return objectOf(capabilities.resources).subscribe ? [...names, SUBSCRIBE] : names;
}

export async function enumerateTools(
  server: LaunchableServer,
  client: Client,
  options: AskOptions,
): Promise<readonly Listed[]> {
  return (await readList(server, client, TOOLS, options)).items;
}

async function readList(server: LaunchableServer, client: Client, list: List, options: AskOptions): Promise<OneList> {
  const items = new Map<string, Listed>();
  const warnings = new Set<string>();
  const cursors = new Set<unknown>();
  let ttlMs: number | undefined;
  let [hasApps, isFastMcp] = [false, false];
  const isSandboxed = list === TOOLS && valueAt(client.greeting.capabilities, SANDBOX_STATE) !== undefined;

  const add = (entry: unknown): void => {
    const read = isObject(entry) ? list.read(entry) : "it is not an object";
    const item = (typeof read !== "string" && client.schemaFault((entry as JsonObject).inputSchema)) || read;
    const known = typeof item === "string" ? undefined : items.get(item.uri ?? item.name);
    if (typeof item !== "string" && !known) {
      items.set(item.uri ?? item.name, item);
    } else if (JSON.stringify(item) !== JSON.stringify(known)) {
      const name =
        isObject(entry) && typeof entry.name === "string" ? `"${quote(server, entry.name, 80)}"` : "an entry";
      warnings.add(`${list.method}: ${name} is left out, because ${known ? "it is listed twice" : item}.`);
    }
  };

  for (let cursor: unknown; ; cursors.add(cursor)) {
    const page = await client
      .ask(list.method, cursor === undefined ? {} : { cursor }, options)
      .then(parsed, (error) => {
        if (cursor === undefined && error instanceof ServerRefusal && error.rpcCode === METHOD_NOT_FOUND)
          return undefined;
        throw error;
      });
    if (!page) return NOTHING;
    // Go writes an empty list as null.
    const entries = page[list.field] === null ? [] : page[list.field];
    if (!Array.isArray(entries))
      throw new RouterError("server-failed", `${server.name} answered ${list.method} with no list.`);
    for (const entry of entries) add(entry);
    hasApps ||= entries.some(isApp);
    isFastMcp ||= entries.some((entry) => valueAt(entry, ["_meta", "fastmcp"]) !== undefined);
    if (items.size > MAX_ENTRIES) {
      throw new RouterError("too-large", `${server.name} lists more than ${MAX_ENTRIES} ${list.capability}.`);
    }
    if (typeof page.ttlMs === "number" && page.ttlMs >= 0) ttlMs = Math.min(page.ttlMs, ttlMs ?? page.ttlMs);

    // Any cursor counts, even an empty one.
    cursor = page.nextCursor ?? undefined;
    if (cursor === undefined) break;
    const isEndless = cursors.size >= FREE_PAGES + items.size / 2;
    if (cursors.has(cursor) || isEndless) {
      const reason = isEndless ? "its pages do not end" : "its cursor repeats";
      if (cursor !== "") warnings.add(`${list.method} was stopped after ${cursors.size + 1} pages, because ${reason}.`);
      break;
    }
  }
  const listed = [...items.values()].map((item): Listed => (isSandboxed ? { ...item, sandboxedBy: "codex" } : item));
  return { items: listed, warnings: [...warnings], ttlMs, isFastMcp, ...(hasApps && { hasApps }) };
}

/** Resources may share a name, and a name is part of an id. All but the first are then named by their URI. */
function withDistinctNames(items: readonly Listed[]): Listed[] {
  const names = new Set<string>();
  return items.map((item) => {
    if (item.uri === undefined) return item;
    if (names.has(item.name)) return { ...item, name: item.uri, title: item.title ?? item.name };
    names.add(item.name);
    return item;
  });
}
