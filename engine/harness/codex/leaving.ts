import { type JsonObject, listOf } from "../../base/formats/json.ts";
import { filled, type OutgoingEntry } from "../outgoing-entry.ts";
import { usualRedirect } from "./redirect.ts";

const WHOLE_VARIABLE = /^\$\{([A-Za-z_]\w*)(?::-)?\}$/;

/** Codex expands no variables. It has keys of its own for a value that is exactly one. */
function spell(entry: OutgoingEntry, original: JsonObject): JsonObject {
  const { command, args, cwd, url, onlyTools, exceptTools } = entry;
  const variableIn = (text = ""): string | undefined =>
    entry.hasVariables ? WHOLE_VARIABLE.exec(text)?.[1] : undefined;
  const common = {
    startup_timeout_sec: entry.startupSec,
    tool_timeout_sec: entry.callSec,
    enabled_tools: onlyTools,
    disabled_tools: exceptTools,
  };
  if (url === undefined) {
    const env = Object.entries(entry.env ?? {});
    const passed = env.filter(([name, value]) => variableIn(value) === name).map(([name]) => name);
    const names = [...new Set([...listOf(original.env_vars), ...entry.inherited, ...passed])];
    const written = filled(Object.fromEntries(env.filter(([name]) => !passed.includes(name))));
    return { command, args, env: written, env_vars: names.length > 0 ? names : undefined, cwd, ...common };
  }
  const bearer = variableIn(/^Bearer (.*)/.exec(entry.headers?.Authorization ?? "")?.[1]);
  const headers = Object.entries(entry.headers ?? {}).filter(([name]) => !bearer || name !== "Authorization");
  const { clientId, scopes, redirectUri, callbackPort } = entry.oauth || {};
  const callback_url = clientId && redirectUri === usualRedirect(url) ? undefined : redirectUri;
  // Codex does not take the port to listen on from the address.
  const callback_port = callbackPort || Number(URL.parse(callback_url ?? "")?.port) || undefined;
  return {
    url,
    bearer_token_env_var: bearer,
    http_headers: filled(Object.fromEntries(headers.filter(([, value]) => !variableIn(value)))),
    env_http_headers: filled(Object.fromEntries(headers.map(([name, value]) => [name, variableIn(value)]))),
    oauth: filled({ client_id: clientId, callback_url, callback_port }),
    scopes,
    ...common,
  };
}

export const codexLeaving = { spell };
