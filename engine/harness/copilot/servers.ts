import { isObject, type JsonObject, listOf, objectOf, valueAt } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { type DeclaredServer, readEntry } from "../../config/declared-server.ts";
import { bracedVariables } from "../../config/server-entry.ts";
import { STARTUP_TIMEOUT_SEC } from "../../config/server-spec.ts";
import type { HarnessContext } from "../harness.ts";
import { declareServers, pick, present, refuseKeys } from "../layers.ts";
import { referencesIn, untranslatable } from "../translation.ts";
import { copilotServerFiles, SERVERS_KEY } from "./files.ts";
import { confinement, settingsJudge, toolFilter } from "./rules.ts";

/** How long Copilot CLI waits for a call if the entry has no `timeout`. */
export const CALL_TIMEOUT_SEC = 180;

/** Keys for things that only Copilot CLI does: its own tokens, its filters on results, and its notifications. */
const OWN_KEYS = ["oidc", "headersRefreshTtlMs", "filterMapping", "disableSecretMasking", "events", "notifications"];

/** Copilot CLI neither passes these on to a server nor fills them in. It withholds some of GitHub's internal ones too. */
const WITHHELD_VARIABLES = [
  /^GITHUB_(TOKEN|PERSONAL_ACCESS_TOKEN|MCP_SERVER_TOKEN|VERIFICATION_TOKEN|COPILOT_\w*TOKEN)$/,
  /^COPILOT_(GITHUB_TOKEN|PROVIDER_\w+)$/,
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

/** Copilot CLI drops an entry with a value of the wrong type, where our own config would take a number for text. */
function refuseWrongTypes(entry: JsonObject): void {
  const isText = (value: unknown): boolean => typeof value === "string";
  const isList = (value: unknown = []): boolean => Array.isArray(value) && value.every(isText);
  const isTable = (value: unknown = {}): boolean => isObject(value) && Object.values(value).every(isText);
  const list = ["args", "tools", "excludeTools"].find((key) => !isList(entry[key]));
  if (list) throw untranslatable(`${list}: expected a list of texts in quotes`);
  const table = ["env", "headers"].find((key) => !isTable(entry[key]));
  if (table) throw untranslatable(`${table}: expected an object whose values are texts in quotes`);
  if (typeof (entry.timeout ?? 0) !== "number") throw untranslatable("timeout: expected a number");
}

function localEntry(entry: JsonObject, machine: Machine): JsonObject {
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
  const oauth = present({
    clientId: entry.oauthClientId ?? objectOf(entry.oauth).clientId,
    callbackPort: objectOf(entry.auth).redirectPort ?? objectOf(entry.oauth).callbackPort,
    scopes: entry.oauthScopes,
  });
  return present({
    // Always set, because without it our config takes a URL that ends in /sse for the SSE transport.
    type: entry.type ?? "http",
    url: respelt(entry.url),
    headers: entry.headers && mapValues(entry.headers, (value) => respelt(value)),
    oauth: Object.keys(oauth).length > 0 ? oauth : undefined,
  });
}

/** Converts an entry to our config's format and variable syntax. Throws if our format cannot express it. */
export function copilotEntry(entry: JsonObject, machine: Machine): JsonObject {
  refuseKeys(entry, OWN_KEYS);
  refuseWrongTypes(entry);
  const { type = entry.command === undefined ? "http" : "local", timeout = CALL_TIMEOUT_SEC * 1000 } = entry;
  const ours = type === "local" || type === "stdio" ? localEntry(entry, machine) : remoteEntry(entry);
  const withheld = [...referencesIn(ours).keys()].find((name) => WITHHELD_VARIABLES.some((it) => it.test(name)));
  if (withheld) throw untranslatable(`it refers to ${withheld}, which Copilot CLI keeps from its servers`);
  const seconds = Number(timeout) / 1000;
  return {
    ...ours,
    ...pick(entry, ["description"]),
    toolTimeoutSec: seconds,
    // The same `timeout` bounds the listing of its tools.
    ...(entry.timeout !== undefined && seconds > STARTUP_TIMEOUT_SEC && { startupTimeoutSec: seconds }),
  };
}

export function copilotServers(context: HarnessContext): DeclaredServer[] {
  const { machine } = context;
  const layers = copilotServerFiles(context);
  if (layers.length === 0) return [];
  const [expand, judge, confines] = [bracedVariables(machine.env), settingsJudge(context), confinement(context)];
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
    }),
  );
}
