import { RouterError } from "../base/errors.ts";
import { isObject, type JsonObject, objectOf } from "../base/formats/json.ts";
import { rootOf } from "../base/formats/jsonc-scan.ts";
import type { Machine } from "../base/machine.ts";
import { clip } from "../base/text.ts";
import { serverNameInIds } from "../capability/id.ts";
import { readEntry } from "./declared-server.ts";
import { issueText, unknownKeys } from "./issues.ts";
import { parseOwnJson } from "./own-json.ts";
import { isRouterCommand } from "./router-command.ts";
import { looksSecret } from "./secrets.ts";
import { bracedVariables, isTurnedOff, serverEntrySchema } from "./server-entry.ts";

// Reads and checks the servers that are given to `autorouter add` or to the tool `add_server`.

const CODE_FENCE = /^[ \t]*```.*$/gm;

function isEntry(value: unknown): boolean {
  return isObject(value) && ["command", "url"].some((key) => key in value && !isObject(value[key]));
}

/** Parses a snippet. READMEs often show only `"name": {…}`, and a pasted snippet may include its code fence. */
function documentOf(snippet: string): JsonObject {
  const text = snippet.replace(CODE_FENCE, "");
  return parseOwnJson("the snippet", text[rootOf(text)?.start ?? 0] === '"' ? `{${text}\n}` : text);
}

function checkedEntry([name, value]: [string, unknown]): [string, JsonObject] {
  if (isEntry(value)) return [name, objectOf(value)];
  const keys = clip(Object.keys(objectOf(value)).join(", "), 200);
  const lack = `is not a server with a "command" or a "url"${keys && ` (it has ${keys})`}`;
  throw new RouterError("usage", `In the snippet, "${clip(name, 200)}" ${lack}.`, {
    fix: 'Write it as {"mcpServers": {"NAME": {"command": "…"}}}, or with "url" in place of "command".',
  });
}

/** The servers in a snippet from a README: under `mcpServers`, `servers` or `mcp.servers`, by name, or one bare entry. */
export function serversInSnippet(snippet: string, name: string | undefined): Map<string, JsonObject> {
  const document = documentOf(snippet);
  if (isEntry(document)) {
    if (name !== undefined) return new Map([[name, document]]);
    throw new RouterError("usage", "The snippet names no server.", { fix: "Give a name before it." });
  }
  const tables = [document.mcpServers, document.servers, objectOf(document.mcp).servers].filter(isObject);
  const servers = new Map((tables.length > 0 ? tables : [document]).flatMap(Object.entries).map(checkedEntry));
  if (servers.size === 0) throw new RouterError("usage", "The snippet holds no server.");
  if (name === undefined) return servers;
  const chosen = servers.size === 1 ? [...servers.values()][0] : servers.get(name);
  if (!chosen) throw new RouterError("usage", `The snippet holds several servers, and none is named "${name}".`);
  return new Map([[name, chosen]]);
}

/** Throws unless the entry is one that we could route. */
export function checkNewServer(machine: Machine, name: string, entry: JsonObject): void {
  const refuse = (reason: string): RouterError => new RouterError("usage", `"${name}" is not added: ${reason}.`);
  if (!name.trim() || serverNameInIds(name) !== name)
    throw refuse("a name cannot be empty, or hold a slash or a line break");
  if (JSON.stringify(entry).includes("${input:"))
    throw refuse("only VS Code can fill in ${input:…}; write ${VARIABLE}");
  const parsed = readEntry(entry, { machine, expand: bracedVariables(machine.env), allowsSources: true });
  if (parsed.state === "unusable") throw refuse(parsed.reason);
  if (parsed.state === "ready" && isRouterCommand(parsed.spec)) throw refuse("it is the router itself");
}

/** Warnings about a new entry: that it is turned off, or has unknown keys. */
export function cautionsOn(name: string, entry: JsonObject): string[] {
  return [
    ...(isTurnedOff(entry) ? [`The entry of ${name} turns it off, so it is not checked or used.`] : []),
    ...[...unknownKeys(serverEntrySchema, entry, ["servers", name])].map((issue) => `${issueText(issue)}.`),
  ];
}

/** The variables and headers of an entry that look like secrets, and are written out in it. */
export function plainSecretsIn({ env, headers }: JsonObject): string[] {
  return Object.entries({ ...objectOf(env), ...objectOf(headers) }).flatMap(([name, value]) =>
    looksSecret(name) && typeof value === "string" && value !== "" && !value.includes("${") ? name : [],
  );
}
