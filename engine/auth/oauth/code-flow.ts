import { randomBytes } from "node:crypto";
import { unescape as percentDecoded } from "node:querystring";
import { startAuthorization } from "@modelcontextprotocol/sdk/client/auth.js";
import { RouterError } from "../../base/errors.ts";
import { type OAuthSettings, splitScopes } from "../../config/oauth-entry.ts";
import { isSameIssuer } from "../identity.ts";
import type { Discovery, Grant } from "../store/grant.ts";
import { metadataOf, overrideFix } from "./discovery.ts";
import { quoted } from "./oauth-http.ts";
import { type Choosing, promptParameters, quirksOf, resourceOf, TENANT_TEMPLATE } from "./providers.ts";
import { type Issued, type OAuthClient, requestTokens } from "./token-endpoint.ts";

/** The provider sent the browser back with an error. */
export class RedirectRefusal extends RouterError {
  readonly oauthCode: string | undefined;

  constructor(query: URLSearchParams) {
    const reason = [query.get("error") ?? "no code", query.get("error_description")].filter(Boolean).join(": ");
    super("login-failed", `The sign-in was refused (${quoted(reason)}).`);
    this.oauthCode = query.get("error") ?? undefined;
  }
}

interface CodeRequest {
  readonly scope: string | undefined;
  readonly choosing: Choosing | undefined;
  readonly redirectUri: string;
  readonly signal: AbortSignal;
}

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

/** Compares letter by letter, as RFC 9207 asks. A template stands for each of its tenants. */
function isOwnIssuer(given: string, discovery: Discovery): boolean {
  const { issuer } = metadataOf(discovery);
  const parts = given.split("/");
  const filled = issuer.split("/").map((part, at) => (part === TENANT_TEMPLATE ? parts[at] || part : part));
  return given === filled.join("/") || given === discovery.authorizationServerUrl;
}

function codeIn(query: URLSearchParams, state: string, discovery: Discovery): string {
  const metadata = metadataOf(discovery);
  if (query.get("state") !== state) {
    throw new RouterError("login-failed", "The redirect's state is not this login's, so it was not used.", {
      fix: "Start again, and use only the newest link.",
    });
  }
  // RFC 9207: a code from another issuer must not be sent to this one.
  const issuer = query.get("iss");
  if (
    issuer === null ? metadata.authorization_response_iss_parameter_supported === true : !isOwnIssuer(issuer, discovery)
  ) {
    throw new RouterError(
      "login-failed",
      `The redirect does not name ${quoted(metadata.issuer)} as its issuer, so it was not used.`,
    );
  }
  const code = query.get("code");
  if (code && !query.has("error")) return code;
  throw new RedirectRefusal(query);
}

/**
 * A provider without PKCE would ignore our challenge, so one whose metadata is silent is refused, unless it has been
 * signed in to before. A server with no metadata is of the 2025-03-26 revision, which demands PKCE.
 */
export function checkPkce(discovery: Discovery, { assumePkce }: OAuthSettings, earlier: Grant | undefined): void {
  const { authorization_endpoint, code_challenge_methods_supported: methods } = metadataOf(discovery);
  if (!authorization_endpoint || methods?.includes("S256") === false) {
    throw new RouterError("login-failed", "The authorization server offers no browser sign-in with PKCE (S256).");
  }
  const { authorizationServerUrl: issuer, authorizationServerMetadata: published } = discovery;
  const isKnown = earlier && isSameIssuer(earlier.discovery?.authorizationServerUrl ?? issuer, issuer);
  if (methods || !published || assumePkce || isKnown || quirksOf(discovery).hasUnlistedPkce) return;
  throw new RouterError("login-failed", `The metadata of ${quoted(issuer)} does not say that it supports PKCE.`, {
    fix: overrideFix("If you know that it does", "assumePkce", true),
  });
}

/** The authorization code flow, with PKCE. */
export async function codeFlow(
  oauthClient: OAuthClient,
  { scope, choosing, redirectUri, signal }: CodeRequest,
  visit: Visit,
): Promise<Issued> {
  const { discovery, client } = oauthClient;
  const { issuer, token_endpoint, authorization_endpoint } = metadataOf(discovery);
  const state = randomBytes(24).toString("base64url");
  const { authorizationUrl, codeVerifier } = await startAuthorization(issuer, {
    metadata: {
      issuer,
      token_endpoint,
      authorization_endpoint: authorization_endpoint ?? "",
      response_types_supported: ["code"],
    },
    clientInformation: { client_id: client.client_id },
    redirectUrl: redirectUri,
    resource: resourceOf(discovery),
    state,
  });
  // The SDK is not given the scope, since it would add a `prompt` that does not suit every provider.
  const scopes = splitScopes(scope);
  // Some providers demand a nonce with `openid`. PKCE already does its job here.
  const nonce = scopes.includes("openid") ? randomBytes(16).toString("base64url") : undefined;
  for (const [name, value] of Object.entries({ scope, nonce, ...promptParameters(discovery, scopes, choosing) }))
    if (value) authorizationUrl.searchParams.set(name, value);
  const answer = await visit(authorizationUrl.href);
  const code = typeof answer === "string" ? answer : codeIn(answer, state, discovery);
  const fields = { grant_type: "authorization_code", code, code_verifier: codeVerifier, redirect_uri: redirectUri };
  return requestTokens(oauthClient, fields, signal);
}
