import { problemOf } from "../base/errors.ts";
import { SourceFiles } from "../base/files/source-files.ts";
import { stringifyExact } from "../base/formats/exact-json.ts";
import { isObject, type JsonObject, stringOf } from "../base/formats/json.ts";
import type { Machine } from "../base/machine.ts";
import { clip, counted } from "../base/text.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import { declareAccountServer } from "./account-servers.ts";
import type { RouteContext, RouteReport } from "./route-session.ts";
import { fileOfAccount, realFolder } from "./route-words.ts";
import {
  type AccountServer,
  accountsAt,
  checkRouting,
  type Routing,
  readRouting,
  routedName,
  serversOf,
} from "./routing.ts";

interface AccountSummary {
  readonly servers: AccountServer[];
  readonly paths: string[];
}

function byAccount({ accounts, servers, rules }: Routing): [string, AccountSummary][] {
  const summaries = new Map<string, AccountSummary>(
    [...accounts.keys()].map((name) => [name, { servers: [], paths: [] }]),
  );
  for (const server of servers) summaries.get(server.account)?.servers.push(server);
  for (const rule of rules) for (const name of new Set(rule.accounts)) summaries.get(name)?.paths.push(rule.path);
  return [...summaries];
}

function faultOf(routing: Routing): string[] {
  try {
    checkRouting(routing);
    return [];
  } catch (error) {
    const { message, fix = "" } = problemOf(error);
    return [`No account's servers are routed. ${message} ${fix}`.trim()];
  }
}

export function list({ machine }: RouteContext): RouteReport {
  const routing = readRouting(machine);
  const accounts = byAccount(routing).map(([name, { servers, paths }]) => ({
    name,
    servers: servers.map((server) => ({
      name: server.name,
      routedName: routedName(server),
      authOnSessionStart: server.entry.authOnSessionStart ?? "off",
      description: stringOf(server.entry.description),
    })),
    paths,
  }));
  const lines = accounts.flatMap(({ name, servers, paths }) => [
    name,
    ...servers.map(
      ({ name: server, authOnSessionStart: mode, description }) =>
        `  server ${server}${mode === "off" ? "" : ` (sign-in: ${mode})`}${description ? `: ${clip(description, 200)}` : ""}`,
    ),
    ...(paths.length > 0 ? paths.map((path) => `  folder ${path}`) : ["  no folder"]),
  ]);
  const problems = [...routing.warnings, ...faultOf(routing)];
  return {
    lines: [...(lines.length > 0 ? lines : ['No accounts. Start with "autorouter route add".']), ...problems],
    data: { accounts, problems },
  };
}

export function show({ machine }: RouteContext, [wanted]: readonly string[]): RouteReport {
  const routing = readRouting(machine);
  if (wanted !== undefined) fileOfAccount(routing, wanted);
  const accounts = byAccount(routing)
    .filter(([account]) => wanted === undefined || account === wanted)
    .map(([account, { servers }]) => [
      account,
      { servers: Object.fromEntries(servers.map(({ name, entry }) => [name, redactedEntry(entry)])) },
    ]);
  const data = {
    accounts: Object.fromEntries(accounts),
    access: routing.rules
      .filter(({ accounts }) => wanted === undefined || accounts.includes(wanted))
      .map(({ path, accounts }) => ({ path, accounts })),
  };
  return { lines: stringifyExact(data, 2).split("\n"), data };
}

/** What a folder gets. Throws if the routing is bad. */
export function routeAt(
  machine: Machine,
  folder: string,
): { accounts: string[]; servers: DeclaredServer[]; warnings: string[] } {
  const routing = readRouting(machine);
  checkRouting(routing);
  const accounts = accountsAt(routing, folder);
  const files = new SourceFiles();
  const servers = serversOf(routing, accounts).map((server) => declareAccountServer(server, machine, files));
  return { accounts, servers, warnings: [...routing.warnings, ...files.problems.map(({ message }) => message)] };
}

export function test({ machine, ownServersAt }: RouteContext, [word = machine.cwd]: readonly string[]): RouteReport {
  const path = realFolder(word, machine);
  const { accounts, servers: declared, warnings: ofRouting } = routeAt(machine, path);
  const own = ownServersAt?.(path) ?? { servers: [], warnings: [] };
  const warnings = [...ofRouting, ...own.warnings];
  const servers = declared.filter(({ parsed }) => parsed.state === "ready").map(({ name }) => name);
  const leftOut = declared.flatMap(({ name, parsed }) =>
    parsed.state === "ready" ? [] : [{ name, reason: parsed.state === "off" ? "it is turned off" : parsed.reason }],
  );
  const lines = [
    `${path} ${accounts.length > 0 ? `may use ${accounts.join(", ")}` : "has no account"}.`,
    ...servers.map((name) => `  ${name}`),
    ...leftOut.map(({ name, reason }) => `  ${name} is left out: ${reason}`),
    ...(own.servers.length > 0 ? ["Its own servers:"] : []),
    ...own.servers.flatMap(({ name, file, hides, reason }) => [
      `  ${name}, from ${file}${reason ? `, is left out: ${reason}` : ""}`,
      ...hides.map((hidden) => `    hides the one in ${hidden}`),
    ]),
    ...warnings,
  ];
  return { lines, data: { path, accounts, servers, leftOut, ownServers: own.servers, warnings } };
}

export function reload({ machine, restartNote }: RouteContext): RouteReport {
  const { accounts, servers, warnings } = routeAt(machine, machine.cwd);
  const summary = `The routing is sound: this folder has ${counted(accounts.length, "account")} and ${counted(servers.length, "server")}.`;
  return { lines: [summary, ...warnings, restartNote], data: { accounts, warnings, restart: restartNote } };
}

// The rest of this file redacts entries. Only what is known to be harmless is shown.
// Any other text or number in an entry may be, or hold, a secret.

const REDACTED = "[redacted]";
const FLAG = /^(-[a-z]|--[a-z-]+)$/;
const ANY_TEXT = /^/;

/** By key: the texts that are shown. */
const SHOWN = new Map([
  ["description", ANY_TEXT],
  ["cwd", ANY_TEXT],
  ["scope", ANY_TEXT],
  ["scopes", ANY_TEXT],
  // People also write a whole command line here.
  ["command", /^[^\s=]+$/],
  ["args", FLAG],
  ["authOnSessionStart", ANY_TEXT],
  ["type", /^(stdio|sse|(streamable-?)?http)$/i],
  ["auth", /^(oauth|bearer)$/],
  ["lifecycle", /^(lazy|eager|(lazy-)?keep-alive)$/],
  ["bearerTokenEnv", /^[A-Z][A-Z\d]*(_[A-Z\d]+)+$|^[A-Z]+$/],
]);
const OAUTH_SHOWN = ["scope", "scopes", "callbackPort", "openid", "assumePkce"];
const MEASURE = /[a-z](Sec|_sec|Ms|Port|Timeout)$/;

function withoutUrls(text: string): string {
  return text.replace(/\S+/g, (word) => (word.includes("://") ? REDACTED : word));
}

function redactedScalar(key: string, value: unknown): unknown {
  if (typeof value === "boolean" || value === null || (typeof value === "number" && MEASURE.test(key))) return value;
  return typeof value === "string" && SHOWN.get(key)?.test(value) ? withoutUrls(value) : REDACTED;
}

function redactedMembers(object: JsonObject, redacted: (key: string, value: unknown) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [withoutUrls(key), redacted(key, value)]));
}

function redactedValue(key: string, value: unknown): unknown {
  return Array.isArray(value) ? value.map((item) => redactedScalar(key, item)) : redactedScalar(key, value);
}

/** A server's entry as `route show` gives it. */
function redactedEntry(entry: JsonObject): JsonObject {
  return redactedMembers(entry, (key, value) => {
    if (!isObject(value)) return redactedValue(key, value);
    return redactedMembers(value, (inner, its) =>
      key === "oauth" && OAUTH_SHOWN.includes(inner) ? redactedValue(inner, its) : REDACTED,
    );
  });
}
