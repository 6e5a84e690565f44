import { type JsonObject, listOf, objectOf, stringOf, stringsOf } from "../../base/formats/json.ts";
import type { Env, Machine } from "../../base/machine.ts";
import { type ParsedEntry, readEntry } from "../../config/declared-server.ts";
import { MAX_LIMIT_SEC } from "../../config/server-spec.ts";
import type { HarnessContext } from "../harness.ts";
import { pick, present, refuseKeys } from "../layers.ts";
import { staying } from "../staying.ts";
import { emptyHeader, looksLikeSse, orEmpty, untranslatable, verbatim } from "../translation.ts";
import { isHidden } from "./approval.ts";
import { redirectKeys } from "./redirect.ts";
import {
  codexEnvironment,
  codexInheritance,
  dotenvPath,
  dotenvVariables,
  inheritance,
  isPassable,
} from "./variables.ts";

/** Codex's limit on a whole call, which progress does not extend. Its documentation gives 60. */
export const CALL_LIMIT_SEC = 300;

/** The keys that we carry, if only for some values, and those that Codex ignores. */
export const CODEX_ENTRY_KEYS = [
  ...["command", "args", "env", "env_vars", "cwd", "environment_id"],
  ...["url", "http_headers", "env_http_headers", "bearer_token_env_var", "auth", "scopes"],
  ...["oauth.client_id", "oauth.client_secret", "oauth.callback_port", "oauth.callback_url"],
  ...["startup_timeout_sec", "startup_timeout_ms", "startup_readiness", "tool_timeout_sec"],
  ...["enabled", "required", "supports_parallel_tool_calls"],
  ...["enabled_tools", "disabled_tools", "omit_tools_from", "default_tools_approval_mode", "tools.*.approval_mode"],
  ...["name", "type", "description", "disabled"],
];

/** What both the reader and an adopt make of an entry, apart from its headers. */
function launchOf(entry: JsonObject, context?: HarnessContext): JsonObject {
  if (!entry.url) {
    const env = Object.entries(objectOf(entry.env));
    const isWhole = env.every(([name]) => isPassable(name));
    return {
      ...pick(entry, ["command", "args", "env", "cwd"]),
      ...(!isWhole && { env: Object.fromEntries(env.filter(([name]) => isPassable(name))) }),
    };
  }
  const { client_id: clientId, client_secret: clientSecret } = objectOf(entry.oauth);
  const oauth = present({ clientId, clientSecret, ...redirectKeys(entry, context), scopes: entry.scopes });
  return {
    // Codex speaks only Streamable HTTP, also at an address that we would take for SSE.
    ...(looksLikeSse(String(entry.url)) && { type: "http" }),
    url: entry.url,
    ...(Object.keys(oauth).length > 0 && { oauth }),
  };
}

/** A header from a variable replaces a written one of the same name, if the variable has a value. */
function headersOf(entry: JsonObject, env: Env): JsonObject {
  const valueIn = (variable: unknown): string => env[stringOf(variable) ?? ""]?.trim() ?? "";
  const token = valueIn(entry.bearer_token_env_var);
  const headers: [string, unknown][] = [
    ...Object.entries(objectOf(entry.http_headers)),
    ...Object.entries(objectOf(entry.env_http_headers))
      .map(([name, variable]): [string, string] => [name, valueIn(variable)])
      .concat([["Authorization", token && `Bearer ${token}`]])
      .filter(([, value]) => value),
  ];
  return Object.fromEntries(new Map(headers.map((header) => [header[0].toLowerCase(), header])).values());
}

function limitsOf({ startup_timeout_sec, startup_timeout_ms: ms, tool_timeout_sec }: JsonObject): JsonObject {
  const bounded = (seconds: unknown): unknown =>
    typeof seconds === "number" ? Math.min(seconds, MAX_LIMIT_SEC) : seconds;
  const callSec = bounded(tool_timeout_sec ?? CALL_LIMIT_SEC);
  return {
    startupTimeoutSec: bounded(startup_timeout_sec ?? (typeof ms === "number" ? ms / 1000 : undefined)),
    toolTimeoutSec: callSec,
    maxCallSec: callSec,
  };
}

/** Why Codex does not start an entry that the router can read, if it does not. */
function startFault({ command, cwd, env_vars }: JsonObject): string | undefined {
  if (listOf(env_vars).some((item) => objectOf(item).source === "remote")) return "its env_vars has a remote source";
  return stringsOf([command, cwd]).some((path) => /^~(\/|$)/.test(path)) ? "it does not expand ~" : undefined;
}

function reasonsToStay(context: HarnessContext, entry: JsonObject): (string | false | undefined)[] {
  const fault = startFault(entry);
  const variables = stringsOf([entry.bearer_token_env_var, ...Object.values(objectOf(entry.env_http_headers))]);
  const fromFile = variables.find((name) => Object.hasOwn(dotenvVariables(context), name));
  const empty = emptyHeader(entry.http_headers);
  return [
    fault && `Codex does not start it, since ${fault}`,
    entry.required === true && "it has required = true, and behind the router Codex would start even if it fails",
    entry.supports_parallel_tool_calls === true &&
      "it has supports_parallel_tool_calls, and Codex makes its calls of the router one at a time",
    listOf(entry.omit_tools_from).length > 0 &&
      !isHidden(entry) &&
      "it has omit_tools_from, and behind the router its tools would be offered as all others are",
    fromFile && `it uses the variable ${fromFile}, which is set in ${dotenvPath(context.machine)}`,
    empty && `its header ${empty} is empty, and the router would leave that out`,
  ];
}

export function readCodexEntry(context: HarnessContext, entry: JsonObject, folder: string | undefined): ParsedEntry {
  // Codex can run a server on another machine, and can sign in to one with the user's ChatGPT or company account.
  const { environment_id: environment = "local", auth = "oauth", http_headers_helper } = entry;
  const special = { http_headers_helper, environment_id: environment !== "local", auth: auth !== "oauth" };
  refuseKeys(special, Object.keys(special));
  const { machine } = context;
  const env = codexEnvironment(context);
  const ours = { ...launchOf(entry, context), headers: headersOf(entry, env), ...limitsOf(entry) };
  const missing = stringsOf(entry.url && entry.bearer_token_env_var).filter((name) => !env[name]?.trim());
  const read = readEntry(ours, {
    machine,
    folder,
    missing,
    inherit: codexInheritance(entry, machine),
    expand: (text) => text,
  });
  const parsed = read.state === "ready" ? { ...read, spec: { ...read.spec, ...inheritance(context, read) } } : read;
  return staying(parsed, ...reasonsToStay(context, entry));
}

function translateRemote(entry: JsonObject, context: HarnessContext | undefined): JsonObject {
  const written = verbatim({ ...launchOf(entry, context), ...present({ headers: entry.http_headers }) });
  const fromEnv = Object.entries(objectOf(entry.env_http_headers)).map(([name, from]) => [name, orEmpty(String(from))]);
  if (fromEnv.length > 0 && written.expand === false) {
    throw untranslatable("it holds both variables and text that only looks like one");
  }
  const names = [entry.http_headers, entry.env_http_headers].flatMap((table) => Object.keys(objectOf(table)));
  const twice = names.map((name) => name.toLowerCase()).find((name, at, all) => all.indexOf(name) !== at);
  if (twice) throw untranslatable(`it gives the header ${twice} twice, and our config has one value for each`);
  return {
    ...written,
    ...(fromEnv.length > 0 && { headers: { ...objectOf(written.headers), ...Object.fromEntries(fromEnv) } }),
    bearerTokenEnv: entry.bearer_token_env_var,
  };
}

/** Converts an entry to our config's format. */
export function translateCodexEntry(entry: JsonObject, machine: Machine, context?: HarnessContext): JsonObject {
  if (entry.url) return translateRemote(entry, context);
  return { ...verbatim(launchOf(entry)), inheritEnv: codexInheritance(entry, machine) };
}
