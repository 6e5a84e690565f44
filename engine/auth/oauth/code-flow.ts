import { randomBytes } from "node:crypto";
import { unescape as percentDecoded } from "node:querystring";
import { startAuthorization } from "@modelcontextprotocol/sdk/client/auth.js";
import { RouterError } from "../../base/errors.ts";
import type { Metadata, Tokens } from "../store/grant.ts";
import { metadataOf } from "./discovery.ts";
import { quoted } from "./oauth-http.ts";
import { type OAuthClient, requestTokens } from "./token-endpoint.ts";

/** Takes the person to the address. Resolves to the redirect's query, or a bare code. */
export type Visit = (url: string) => Promise<URLSearchParams | string>;

/**
 * Reads what the person pasted, with or without quotes: the redirect's address, its query, the part from the code's value
 * to the end, or the code alone. Returns undefined for anything else.
 */
export function pastedRedirect(pasted: string): URLSearchParams | string | undefined {
  const text = pasted.trim().replace(/^["'<]+|(?<!["'>])["'>]+$/g, "");
  // An address holds no spaces, unless it was copied from lines that wrapped.
  const query = text
    .replace(/\s+/g, "")
    .replace(/^[^?=]*\?|#.*/g, "")
    .replaceAll("&amp;", "&");
  if (/(^|&)(code|error)=/.test(query)) return new URLSearchParams(query);
  // A code that is copied out of the address bar is still percent-encoded.
  if (/^[^\s?&]+$/.test(text) && !text.includes("://")) return percentDecoded(text);
  return /^[^\s?&=]+=*&\S+$/.test(text) ? new URLSearchParams(`code=${query}`) : undefined;
}

function codeIn(query: URLSearchParams, state: string, metadata: Metadata): string {
  if (query.get("state") !== state) {
    throw new RouterError("login-failed", "The redirect's state is not this login's, so it was not used.", {
      fix: "Start again, and use only the newest link.",
    });
  }
  // RFC 9207: a code from another issuer must not be sent to this one.
  const issuer = query.get("iss");
  if (issuer === null ? metadata.authorization_response_iss_parameter_supported === true : issuer !== metadata.issuer) {
    throw new RouterError(
      "login-failed",
      `The redirect does not name ${quoted(metadata.issuer)} as its issuer, so it was not used.`,
    );
  }
  const code = query.get("code");
  if (code && !query.has("error")) return code;
  const reason = [query.get("error") ?? "no code", query.get("error_description")].filter(Boolean).join(": ");
  throw new RouterError("login-failed", `The sign-in was refused (${quoted(reason)}).`);
}

/** The authorization code flow, with PKCE. */
export async function codeFlow(
  oauthClient: OAuthClient,
  { scope, redirectUri, signal }: { scope: string | undefined; redirectUri: string; signal: AbortSignal },
  visit: Visit,
): Promise<Tokens> {
  const metadata = metadataOf(oauthClient.discovery);
  const { issuer, token_endpoint, authorization_endpoint, code_challenge_methods_supported: methods } = metadata;
  if (!authorization_endpoint || methods?.includes("S256") === false) {
    throw new RouterError("login-failed", "The authorization server offers no browser sign-in with PKCE (S256).");
  }
  const state = randomBytes(24).toString("base64url");
  const { authorizationUrl, codeVerifier } = await startAuthorization(issuer, {
    metadata: { issuer, token_endpoint, authorization_endpoint, response_types_supported: ["code"] },
    clientInformation: { client_id: oauthClient.client.client_id },
    redirectUrl: redirectUri,
    resource: oauthClient.discovery.resourceMetadata?.resource,
    scope,
    state,
  });
  const answer = await visit(authorizationUrl.href);
  const code = typeof answer === "string" ? answer : codeIn(answer, state, metadata);
  const fields = { grant_type: "authorization_code", code, code_verifier: codeVerifier, redirect_uri: redirectUri };
  return requestTokens(oauthClient, fields, signal);
}
