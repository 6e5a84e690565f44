import { buildDiscoveryUrls } from "@modelcontextprotocol/sdk/client/auth.js";
import { checkResourceAllowed } from "@modelcontextprotocol/sdk/shared/auth-utils.js";
import { hasCode, RouterError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/formats/json.ts";
import { stringOf, stringsOf } from "../../base/formats/json.ts";
import { isLoopback } from "../../base/http/network.ts";
import { tryAgainIn } from "../../base/http/retry-after.ts";
import { firstIssue, issueText } from "../../config/issues.ts";
import { secretsOf } from "../../config/secrets.ts";
import type { HttpSpec } from "../../config/server-spec.ts";
import { isSameIssuer } from "../identity.ts";
import type { Challenge } from "../login-needed.ts";
import { type Discovery, type Metadata, metadataSchema } from "../store/grant.ts";
import { quoted, type RequestContext, request } from "./oauth-http.ts";

// The SDK's own discovery drops the device endpoint from OpenID metadata, and treats a failed request as "no metadata".

/** The first of these documents that exists and has `field`. A server error throws, and does not count as "none". */
async function firstDocument(
  urls: readonly (string | URL)[],
  field: string,
  context: RequestContext,
): Promise<{ url: string; document: JsonObject } | undefined> {
  for (const url of new Set(urls.map(String))) {
    const { isOk, status, json, waitMs, proxyNote } = await request(url, context);
    if (isOk && typeof json[field] === "string") return { url, document: json };
    if (status >= 500 || status === 429) {
      throw new RouterError(
        "server-failed",
        `${new URL(url).host} answered HTTP ${status} when asked how to sign in${proxyNote}.`,
        { fix: tryAgainIn(waitMs) },
      );
    }
  }
  return undefined;
}

function isSecure(url: URL): boolean {
  return url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url));
}

/** Credentials travel over plain http only on this machine, or if the person chose that for the server itself. */
export function checkAddress(address: string, spec: HttpSpec): string {
  const url = URL.parse(address);
  if (url && (isSecure(url) || (url.protocol === "http:" && !isSecure(new URL(spec.url))))) return address;
  const where = url ? quoted(`${url.protocol}//${url.host}`) : "an invalid address";
  throw new RouterError("login-failed", `The sign-in would go through ${where}, which is not https.`);
}

async function resourceDocument(
  spec: HttpSpec,
  challenge: Challenge,
  context: RequestContext,
): Promise<JsonObject | undefined> {
  const { origin, pathname } = new URL(spec.url);
  const root = `${origin}/.well-known/oauth-protected-resource`;
  const named = challenge.resourceMetadataUrl && URL.parse(challenge.resourceMetadataUrl, origin)?.href;
  const urls = [...(named ? [checkAddress(named, spec)] : []), root + pathname.replace(/\/$/, ""), root];
  const { document } = (await firstDocument(urls, "resource", context)) ?? {};
  const resource = stringOf(document?.resource);
  if (resource === undefined) return undefined;
  if (URL.canParse(resource) && checkResourceAllowed({ requestedResource: spec.url, configuredResource: resource })) {
    return document;
  }
  throw new RouterError(
    "login-failed",
    `The server asks for a token meant for ${quoted(resource, secretsOf(spec))}, which is not its own address.`,
    {
      fix: "If you trust that address, make it the server's url.",
    },
  );
}

function checkedMetadata(document: JsonObject, spec: HttpSpec): Metadata {
  const { data, error } = metadataSchema.safeParse(document);
  if (error) {
    throw new RouterError(
      "login-failed",
      `The authorization server's metadata is faulty: ${issueText(firstIssue(error))}.`,
    );
  }
  const { token_endpoint, authorization_endpoint, device_authorization_endpoint, registration_endpoint } = data;
  for (const address of [
    token_endpoint,
    authorization_endpoint,
    device_authorization_endpoint,
    registration_endpoint,
  ]) {
    if (address) checkAddress(address, spec);
  }
  return data;
}

/** The remedy that sets one key of an entry's `oauth`. */
export function overrideFix(condition: string, key: string, value: string | boolean): string {
  return `${condition}, put this in the server's entry in autorouter's config: "oauth": { "${key}": ${JSON.stringify(value)} }`;
}

/** Undefined where the document is missing or faulty, or its host cannot be reached. */
function unlessUnavailable<Value>(reading: Promise<Value>): Promise<Value | undefined> {
  return reading.catch((error) =>
    hasCode(error, "login-failed", "server-failed") ? undefined : Promise.reject(error),
  );
}

function metadataUrls(issuer: string): URL[] {
  return buildDiscoveryUrls(issuer).map(({ url }) => url);
}

type SpecContext = RequestContext & { readonly spec: HttpSpec };

async function ownMetadata(issuer: string, context: SpecContext): Promise<Metadata | undefined> {
  const found = await firstDocument(metadataUrls(checkAddress(issuer, context.spec)), "issuer", context);
  return found && checkedMetadata(found.document, context.spec);
}

/**
 * Metadata that names another issuer than the one that it was fetched for could send that issuer's codes to a stranger.
 * It cannot if it all stays on one origin, or if that issuer publishes the same endpoints. Gives the metadata to use.
 */
async function despiteMismatch(metadata: Metadata, named: string, context: SpecContext): Promise<Metadata | undefined> {
  const { issuer, authorization_endpoint, token_endpoint, registration_endpoint } = metadata;
  const isOnOneOrigin = (...addresses: readonly unknown[]): boolean =>
    new Set(addresses.map((address) => URL.parse(String(address))?.origin)).size === 1;
  if (!isOnOneOrigin(issuer, authorization_endpoint)) return undefined;
  if (isOnOneOrigin(issuer, named, token_endpoint)) return metadata;
  const own = await unlessUnavailable(ownMetadata(issuer, context));
  const isConfirmed =
    own?.issuer === issuer &&
    own.authorization_endpoint === authorization_endpoint &&
    own.token_endpoint === token_endpoint;
  return isConfirmed ? { registration_endpoint, ...own } : undefined;
}

/** Whether a server publishes how to sign in to it. Some that do list their tools to anyone, and refuse only calls. */
export async function describesSignIn(spec: HttpSpec, caller: Omit<RequestContext, "spec">): Promise<boolean> {
  const document = await unlessUnavailable(resourceDocument(spec, {}, { ...caller, spec }));
  return stringsOf(document?.authorization_servers).length > 0;
}

/** Finds a server's authorization server: by RFC 9728 and RFC 8414, else at the server's own origin. */
export async function discover(
  spec: HttpSpec,
  challenge: Challenge,
  caller: Omit<RequestContext, "spec">,
): Promise<Discovery> {
  const context = { ...caller, spec };
  const resource = await resourceDocument(spec, challenge, context);
  const resourceMetadata = resource && {
    resource: String(resource.resource),
    scopes_supported: stringsOf(resource.scopes_supported),
  };
  const [named] = stringsOf(resource?.authorization_servers);
  const issuer = checkAddress(named ?? new URL(spec.url).origin, spec);
  const configured = spec.oauth ? spec.oauth.authServerMetadataUrl : undefined;
  const found = await firstDocument(
    configured ? [checkAddress(configured, spec)] : metadataUrls(issuer),
    "issuer",
    context,
  );
  if (configured && !found)
    throw new RouterError("login-failed", "There is no metadata at oauth.authServerMetadataUrl.");
  let metadata = found && checkedMetadata(found.document, spec);
  if (found && metadata && named && !configured && !isSameIssuer(metadata.issuer, named)) {
    const message = `The metadata of ${quoted(named)} names another issuer, ${quoted(metadata.issuer)}.`;
    metadata = await despiteMismatch(metadata, named, context);
    const fix = overrideFix("If you trust it", "authServerMetadataUrl", found.url);
    if (!metadata) throw new RouterError("login-failed", message, { fix });
  }
  return {
    authorizationServerUrl: configured && metadata ? metadata.issuer : issuer,
    authorizationServerMetadata: metadata,
    resourceMetadata,
  };
}

/** A server of the 2025-03-26 revision may publish nothing, and then has its endpoints at these paths. */
export function metadataOf({ authorizationServerUrl: issuer, authorizationServerMetadata }: Discovery): Metadata {
  const at = (path: string): string => new URL(path, issuer).href;
  return (
    authorizationServerMetadata ?? {
      issuer,
      authorization_endpoint: at("/authorize"),
      token_endpoint: at("/token"),
      registration_endpoint: at("/register"),
    }
  );
}
