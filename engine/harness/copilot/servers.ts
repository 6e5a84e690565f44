import { type JsonObject, listOf, objectOf, stringOf, valueAt } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { type DeclaredServer, type ParsedEntry, readEntry } from "../../config/declared-server.ts";
import { bracedVariables } from "../../config/server-entry.ts";
import { MAX_LIMIT_SEC } from "../../config/server-spec.ts";
import { refuseEmptyHeaders } from "../editor-entry.ts";
import type { HarnessContext } from "../harness.ts";
import { declareServers, type Layer, OFF, oauthOf, present, refuseKeys } from "../layers.ts";
import { referencesIn, untranslatable } from "../translation.ts";
import { isLocalEntry, rejectionOf } from "./entry-check.ts";
import { copilotServerFiles, SERVERS_KEY } from "./files.ts";
import { copilotPlugins, serverNamesOf } from "./plugins.ts";
import { confinement, settingsJudge, toolFilter } from "./rules.ts";

/** How long a call may go without progress in Copilot CLI, if the entry has no `timeout`. */
export const CALL_TIMEOUT_SEC = 180;
/** How long it waits for a server to start, unless `timeout` is longer. */
const START_TIMEOUT_SEC = 60;

/** Keys whose other values ask for something that the router does not do, such as never to cache a list of tools. */
const DEFAULTS = { deferTools: "auto", disableToolCache: false, isDefaultServer: false, source: "user" };

/** Keys for things that only Copilot CLI does: its own tokens, its filters on results, and its notifications. */
const OWN_KEYS = ["oidc", "headersRefreshTtlMs", "filterMapping", "disableSecretMasking", "events", "notifications"];

export const COPILOT_KEYS = [
  ...["type", "command", "args", "env", "cwd", "url", "headers", "timeout", "tools", "excludeTools", "disabled"],
  ...["oauthClientId", "oauthScopes", "oauthPublicClient", "oauthGrantType"],
  ...["auth.redirectPort", "oauth.clientId", "oauth.callbackPort"],
  // These are ignored, or change only what Copilot CLI shows and logs.
  ...["description", "enabled", "displayName", "slowConnectionThresholdMs", "safeForTelemetry"],
  // These move only with the value that is their default.
  ...["oidc", "disableSecretMasking", ...Object.keys(DEFAULTS)],
];

/** Copilot CLI neither passes these on to a server nor fills them in. It withholds some of GitHub's internal ones too. */
const WITHHELD_VARIABLES = [
  /^GITHUB_(TOKEN|PERSONAL_ACCESS_TOKEN|MCP_SERVER_TOKEN|VERIFICATION_TOKEN|COPILOT_\w*TOKEN)$/,
  /^(COPILOT_(GITHUB_TOKEN|FEEDBACK_API_URL|PROVIDER_\w+)|CAPI_HMAC_KEY)$/,
  /^(ANTHROPIC_API_KEY|OPENAI_API_KEY|OPENAI_BASE_URL|AZURE_OPENAI_API_KEY|AZURE_OPENAI_API_ENDPOINT)$/,
];

const VARIABLE = /\$\{([A-Za-z_]\w*)(?::-[^}]*)?\}|\$([A-Za-z_]\w*)/g;

/**
 * Rewrites a text's variables in our syntax. Copilot CLI leaves an unset `$NAME` as written, so that text becomes the
 * default. `own` is the entry's `env`, which takes precedence over the environment.
 */
function respelt(text: unknown, own: JsonObject = {}): unknown {
  if (typeof text !== "string") return text;
  return text.replace(VARIABLE, (written, braced?: string, bare?: string) => {
    const name = braced ?? bare ?? "";
    if (Object.hasOwn(own, name)) return String(own[name]);
    return braced ? written : `\${${name}:-${written}}`;
  });
}

/**
 * In `env`, a value that is just the name of a set variable stands for that variable. A lower-case word counts as a
 * name only while such a variable is set, or `"production"` would be adopted as `"${production:-production}"`.
 */
function respeltEnvValue(value: unknown, { env }: Machine): unknown {
  if (typeof value !== "string" || !/^[A-Za-z_]\w*$/.test(value)) return respelt(value);
  return value === value.toUpperCase() || Object.hasOwn(env, value) ? `\${${value}:-${value}}` : value;
}

function mapValues(table: unknown, change: (value: unknown) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(objectOf(table)).map(([name, value]) => [name, change(value)]));
}

function localEntry(entry: JsonObject, machine: Machine): JsonObject {
  if (/^~[/\\]|^\s|\s$/.test(String(entry.command)))
    throw untranslatable("its command starts with ~ or has a space at one end, so Copilot CLI does not find it");
  const env = mapValues(entry.env, (value) => respeltEnvValue(value, machine));
  return present({
    command: respelt(entry.command, env),
    args: entry.args && listOf(entry.args).map((arg) => respelt(arg, env)),
    env: entry.env && env,
    cwd: respelt(entry.cwd, env),
  });
}

function remoteEntry(entry: JsonObject): JsonObject {
  if (entry.oauthGrantType === "client_credentials" || entry.oauthPublicClient === false) {
    throw untranslatable("it signs in with a client secret, which only Copilot CLI holds");
  }
  // Older versions kept the client id and the callback port under `oauth`.
  const client = {
    clientId: entry.oauthClientId ?? objectOf(entry.oauth).clientId,
    callbackPort: objectOf(entry.auth).redirectPort ?? objectOf(entry.oauth).callbackPort,
    scopes: entry.oauthScopes,
  };
  return present({
    // Always set, because without it our config takes a URL that ends in /sse for the SSE transport.
    type: entry.type ?? "http",
    url: respelt(entry.url),
    headers: entry.headers && mapValues(entry.headers, (value) => respelt(value)),
    ...oauthOf(client, "http://127.0.0.1/"),
  });
}

/** Converts a valid entry to our config's format and variable syntax. Throws if our format cannot express it. */
function copilotEntry(entry: JsonObject, machine: Machine): JsonObject {
  refuseKeys(entry, OWN_KEYS);
  const ours = isLocalEntry(entry) ? localEntry(entry, machine) : remoteEntry(entry);
  const withheld = [...referencesIn(ours).keys()].find((name) => WITHHELD_VARIABLES.some((it) => it.test(name)));
  if (withheld) throw untranslatable(`it refers to ${withheld}, which Copilot CLI keeps from its servers`);
  const seconds = entry.timeout === undefined ? undefined : Math.min(Number(entry.timeout) / 1000, MAX_LIMIT_SEC);
  return present({
    ...ours,
    description: stringOf(entry.description),
    toolTimeoutSec: seconds ?? CALL_TIMEOUT_SEC,
    startupTimeoutSec: Math.max(seconds ?? 0, START_TIMEOUT_SEC),
  });
}

/** `copilotEntry` for an adopt, which also refuses what is safe to read in place but would be lost by a move. */
export function translateCopilotEntry(entry: JsonObject, machine: Machine): JsonObject {
  const [key] = Object.entries(DEFAULTS).find(([it, usual]) => (entry[it] ?? usual) !== usual) ?? [];
  const changed = key ?? (entry.auth === false ? "auth" : undefined);
  if (changed)
    throw untranslatable(`its ${changed} is ${JSON.stringify(entry[changed])}, which the router does not carry`);
  const ours = copilotEntry(entry, machine);
  refuseEmptyHeaders(ours, bracedVariables(machine.env));
  return ours;
}

/**
 * Returns a check for what Copilot CLI does with an entry in place of starting it as it is written. Of the valid entries of
 * one name it takes a plugin's, else the user's, else that of the innermost folder, even if that one is turned off.
 */
function overrides(
  context: HarnessContext,
  layers: readonly Layer[],
): (name: string, layer: Layer) => ParsedEntry | undefined {
  const ranked = [...layers.filter(({ folder }) => !folder), ...layers.filter(({ folder }) => folder).reverse()];
  const plugins = new Map(
    copilotPlugins(context).flatMap((plugin) => serverNamesOf(context, plugin).map((name) => [name, plugin.name])),
  );
  const unusable = (reason: string): ParsedEntry => ({ state: "unusable", reason });
  return (name, layer) => {
    const entryIn = ({ document }: Layer): unknown => valueAt(document, [SERVERS_KEY, name]);
    const { disabled, enabled } = objectOf(entryIn(layer));
    if (disabled === true) return OFF;
    const rejection = rejectionOf(name, entryIn(layer));
    if (rejection) return unusable(rejection);
    if (plugins.has(name))
      return unusable(`Copilot CLI starts the server of its plugin ${plugins.get(name)} in its place`);
    if (ranked.find((it) => !rejectionOf(name, entryIn(it))) !== layer) return OFF;
    return enabled === false
      ? unusable('Copilot CLI ignores "enabled": false and starts it. Its key is "disabled"')
      : undefined;
  };
}

export function copilotServers(context: HarnessContext): DeclaredServer[] {
  const { machine } = context;
  const layers = copilotServerFiles(context);
  if (layers.length === 0) return [];
  const [expand, judge, confines] = [bracedVariables(machine.env), settingsJudge(context), confinement(context)];
  const overrideOf = overrides(context, layers);
  // One file at a time, since an entry's tool filter does not cover an entry of the same name in another file.
  return layers.flatMap((layer) =>
    declareServers(context, [layer], {
      source: "copilot",
      key: SERVERS_KEY,
      read(entry, { folder }) {
        const ours = copilotEntry(entry, machine);
        const reason = confines("url" in ours);
        return reason ? { state: "unusable", reason } : readEntry(ours, { machine, expand, folder });
      },
      restrict(name, parsed) {
        const { policies = [], ...ruling } = judge(name, parsed);
        return { ...ruling, policies: [...toolFilter(valueAt(layer.document, [SERVERS_KEY, name])), ...policies] };
      },
    }).map((server) => {
      const parsed = overrideOf(server.name, layer);
      return parsed && !judge(server.name, parsed).isOff ? { ...server, parsed } : server;
    }),
  );
}
