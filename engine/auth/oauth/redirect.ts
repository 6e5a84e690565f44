import { RouterError } from "../../base/errors.ts";
import type { Env } from "../../base/machine.ts";
import type { OAuthSettings } from "../../config/oauth-entry.ts";
import { quoted } from "./oauth-http.ts";

const USUAL_PORT = 33_418;
const USUAL_URI = "http://localhost/callback";
/** The text is edited in place, since a provider compares it letter by letter and `URL` would normalise it. */
const LOOPBACK_URI = /^(http:\/\/(?:localhost|127\.0\.0\.1|\[::1\]))(?::(\d+))?([/?].*)?$/i;

/** Where the provider sends the browser after a sign-in. */
export interface Redirect {
  /** The port to listen on, where 0 is any. Undefined if the redirect does not come to this machine. */
  readonly port: number | undefined;
  readonly path: string;
  /** The address, given the port that is listened on, or 0 if none is. */
  uriAt(port: number): string;
}

export function parsePort(source: string, text: string | undefined): number | undefined {
  if (!text) return undefined;
  if (/^\d{1,5}$/.test(text.trim()) && Number(text) <= 65_535) return Number(text);
  throw new RouterError("usage", `${source} takes a port from 0 to 65535, not "${text}".`);
}

/** `chosenPort` is `--port`. A loopback address without a port takes any, as in RFC 8252. */
export function redirectOf(settings: OAuthSettings, chosenPort: number | undefined, env: Env): Redirect {
  const [uri, { callbackPort }] = [settings.redirectUri?.trim() || USUAL_URI, settings];
  const path = URL.parse(uri)?.pathname;
  // `URL` takes the host of "localhost:8080/callback" for a scheme.
  if (path === undefined || /^[\w.-]+:\d/.test(uri)) {
    throw new RouterError("bad-config", `oauth.redirectUri is not an address: ${quoted(uri)}.`, {
      fix: "Give the whole redirect that the client is registered with, such as http://localhost:8080/callback.",
    });
  }
  const [, start, ownPort, rest = ""] = LOOPBACK_URI.exec(uri) ?? [];
  // With a port to listen on, the person has had this address forwarded to it.
  if (!start) return { port: chosenPort ?? callbackPort, path, uriAt: () => uri };
  if (ownPort && chosenPort === undefined) return { port: callbackPort || Number(ownPort), path, uriAt: () => uri };
  const port =
    chosenPort ?? parsePort("AUTOROUTER_OAUTH_PORT", env.AUTOROUTER_OAUTH_PORT) ?? callbackPort ?? USUAL_PORT;
  return { port, path, uriAt: (open) => `${start}:${open || port || USUAL_PORT}${rest}` };
}
