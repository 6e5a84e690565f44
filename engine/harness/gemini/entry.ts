import { joinedEnv } from "../../base/environment.ts";
import { RouterError } from "../../base/errors.ts";
import { isObject, type JsonObject, objectOf } from "../../base/formats/json.ts";
import type { Env } from "../../base/machine.ts";
import { type ParsedEntry, readEntry } from "../../config/declared-server.ts";
import { MAX_LIMIT_SEC } from "../../config/server-spec.ts";
import type { HarnessContext } from "../harness.ts";
import { oauthOf, pick, refuseKeys } from "../layers.ts";
import { mapStrings, untranslatable } from "../translation.ts";
import { type Dotenv, folderDotenv, userDotenv } from "./dotenv.ts";
import {
  inheritedVariables,
  isForwarded,
  isRefusedInEntry,
  isUsuallyWithheld,
  redactionOf,
  withoutWithheld,
} from "./environment.ts";
import { geminiNetwork } from "./network.ts";
import { expandedAgain, REFERENCE, shellVariables, valueIn } from "./variables.ts";

/** Progress does not extend this limit, and it is also the limit on a server's start. */
export const DEFAULT_TIMEOUT_SEC = 600;

/** On any port. */
export const USUAL_REDIRECT = "http://localhost/oauth/callback";

/** `oauth.enabled` only says whether a sign-in starts unasked. The others that are not translated become rules. */
export const ENTRY_KEYS = [
  ...["type", "command", "args", "env", "cwd", "url", "httpUrl", "headers", "timeout", "description"],
  ...["trust", "includeTools", "excludeTools", "authProviderType"],
  ...["oauth.enabled", "oauth.clientId", "oauth.clientSecret", "oauth.scopes", "oauth.redirectUri"],
];

/** The keys whose values Gemini CLI expands twice. */
const TABLES = ["env", "headers"];

/** The keys that say how a server is reached, in our config's format. `httpUrl` wins over `url`, and that over `command`. */
function launchOf(entry: JsonObject): JsonObject {
  const url = entry.httpUrl || entry.url;
  if (!url) return pick(entry, ["command", "args", "env", "cwd"]);
  const type = entry.httpUrl || (entry.type && entry.type !== "sse") ? "http" : entry.type;
  const client = pick(objectOf(entry.oauth), ["clientId", "clientSecret", "scopes", "redirectUri"]);
  return { ...pick({ ...entry, type, url }, ["type", "url", "headers"]), ...oauthOf(client, USUAL_REDIRECT) };
}

/** Changes every text of a launch. `isInTable` is true for the values of `env` and `headers`. */
function mapTexts(launch: JsonObject, change: (text: string, isInTable: boolean) => string): JsonObject {
  return Object.fromEntries(
    Object.entries(launch).map(([key, value]) => [
      key,
      mapStrings(value, (text) => change(text, TABLES.includes(key))),
    ]),
  );
}

interface Reference {
  readonly name: string;
  readonly isBare: boolean;
  readonly fallback?: string;
  readonly isInTable: boolean;
}

function referencesOf(entry: JsonObject): Reference[] {
  const found: Reference[] = [];
  mapTexts({ ...launchOf(entry), ...pick(entry, ["timeout"]) }, (text, isInTable) => {
    for (const [, bare, braced = "", fallback] of text.matchAll(REFERENCE)) {
      // Only the second expansion knows `${NAME-text}` and `${NAME:+text}`.
      const name = /^[A-Za-z_]\w*/.exec(bare ?? braced)?.[0];
      if (name) found.push({ name, isBare: !!bare, fallback, isInTable });
    }
    return text;
  });
  return found;
}

/** The variables that an entry takes from a `.env` file, if it takes any. The file is read only if it may. */
export function takenFrom(
  context: HarnessContext,
  entry: JsonObject,
  find: (context: HarnessContext) => Dotenv | undefined,
): Dotenv | undefined {
  const unset = referencesOf(entry).filter(({ name }) => !Object.hasOwn(context.machine.env, name));
  const file = unset.length > 0 ? find(context) : undefined;
  const taken = Object.entries(file?.variables ?? {}).filter(([name]) => unset.some((it) => it.name === name));
  return file && taken.length > 0 ? { path: file.path, variables: Object.fromEntries(taken) } : undefined;
}

/** Why a reference would come to something else once the entry is in our config. */
function referenceFault(context: HarnessContext, { name, isBare, fallback, isInTable }: Reference): string | undefined {
  const { env, platform } = context.machine;
  const value = valueIn(env, name);
  if (redactionOf(context).blocked.includes(name.toUpperCase())) {
    return `it needs ${name}, which Gemini CLI's settings would keep from the router`;
  }
  if (value !== undefined && expandedAgain(value, {}, platform) !== value) {
    return `the value of ${name} holds text that Gemini CLI expands a second time`;
  }
  // The router's entry names such a variable, and Gemini CLI then passes it as empty when it is unset.
  if (fallback && (value === undefined ? isUsuallyWithheld : isForwarded)(name, env)) {
    return `it has a default for ${name}, which Gemini CLI would hand the router as empty when it is not set`;
  }
  if (value === undefined && fallback === undefined && !isInTable && (isBare || isForwarded(name, env))) {
    return `${name} is not set, and the reference to it would not reach the server as it is written`;
  }
  return undefined;
}

function reasonToStay(context: HarnessContext, entry: JsonObject): string | undefined {
  const file = takenFrom(context, entry, userDotenv);
  if (file)
    return `it takes ${Object.keys(file.variables).join(", ")} from ${file.path}, which our config cannot refer to`;
  return referencesOf(entry)
    .map((reference) => referenceFault(context, reference))
    .find(Boolean);
}

function timeoutSec({ timeout }: JsonObject, env: Env): number {
  if (timeout === undefined || timeout === null) return DEFAULT_TIMEOUT_SEC;
  const ms = Number(typeof timeout === "string" ? shellVariables(env)(timeout) : timeout);
  if (ms > 0) return Math.min(ms / 1000, MAX_LIMIT_SEC);
  throw new RouterError("bad-config", "its timeout is not a number of milliseconds");
}

/** Refuses an entry that only Gemini CLI can reach. */
export function refuseOwnKeys(entry: JsonObject): void {
  refuseKeys(entry, ["targetServiceAccount", "extension"]);
  if (entry.authProviderType !== "dynamic_discovery") refuseKeys(entry, ["authProviderType"]);
}

/** Parses an entry as Gemini CLI would launch it. Only a repository's own entry may use that repository's `.env`. */
export function readGeminiEntry(context: HarnessContext, entry: JsonObject, folder: string | undefined): ParsedEntry {
  const { machine } = context;
  const isPlain = !JSON.stringify(entry).includes("$");
  const file = isPlain ? undefined : (folder !== undefined && folderDotenv(context)) || userDotenv(context);
  const env = file ? joinedEnv(machine, file.variables, machine.env) : machine.env;
  const given = isPlain && machine.platform !== "win32" ? {} : withoutWithheld(context, env);
  const launch = mapTexts(launchOf(entry), (written, isInTable) => {
    const text = shellVariables(env)(written);
    return isInTable ? expandedAgain(text, given, machine.platform) : text;
  });
  if (isObject(launch.env)) {
    launch.env = Object.fromEntries(Object.entries(launch.env).filter(([name]) => !isRefusedInEntry(name)));
  }
  const limit = timeoutSec(entry, env);
  const limits = { startupTimeoutSec: limit, toolTimeoutSec: limit, maxCallSec: limit };
  // `${NAME-text}` and `${NAME:+text}` need no value.
  const isNeeded = ({ name, isBare, fallback }: Reference): boolean =>
    fallback === undefined && (isBare || JSON.stringify(entry).includes(`\${${name}}`)) && !Object.hasOwn(env, name);
  const missing = isPlain
    ? []
    : referencesOf(entry)
        .filter(isNeeded)
        .map(({ name }) => name);
  const parsed = readEntry(
    { ...launch, ...pick(entry, ["description"]), ...limits, roots: true },
    { machine, folder, missing, expand: (text) => text, inherit: "all-but-secrets" },
  );
  if (parsed.state !== "ready") return parsed;
  const { spec } = parsed;
  return {
    ...parsed,
    spec:
      spec.transport === "stdio"
        ? { ...spec, inherited: inheritedVariables(context) }
        : { ...spec, ...geminiNetwork(context) },
    staysBecause: isPlain ? undefined : reasonToStay(context, entry),
  };
}

function respelt(text: string, isInTable: boolean): string {
  if (isInTable && text.includes("\\$")) throw untranslatable("it uses \\$, which our config does not have");
  return text.replace(REFERENCE, (written, bare?: string, braced?: string, fallback?: string) => {
    const name = bare ?? braced ?? "";
    if (/^\d/.test(bare ?? "")) return written;
    if (!/^[A-Za-z_]\w*$/.test(name) || fallback?.includes("$")) {
      throw untranslatable(`it uses a form of $\{${/^\w*/.exec(name)?.[0]}…} that our config does not have`);
    }
    return fallback === undefined && !isInTable ? `\${${name}}` : `\${${name}:-${fallback ?? ""}}`;
  });
}

export function translate(entry: JsonObject): JsonObject {
  const launch = launchOf(entry);
  // Older versions pass these on, so the server may depend on one.
  const refused = Object.keys(objectOf(launch.env)).find(isRefusedInEntry);
  if (refused) throw untranslatable(`it sets ${refused}, which only older versions of Gemini CLI pass on`);
  if (String(entry.timeout).includes("$")) throw untranslatable("its timeout is a variable, and ours is a number");
  return {
    ...mapTexts(launch, respelt),
    ...pick(entry, ["description"]),
    ...(!("url" in launch) && { inheritEnv: "all-but-secrets" }),
  };
}
