import type { Clock } from "../../base/clock.ts";
import { RouterError } from "../../base/errors.ts";
import { stringOf } from "../../base/formats/json.ts";
import { tryAgainIn } from "../../base/http/retry-after.ts";
import { VERSION } from "../../base/version.ts";
import { type OAuthSettings, splitScopes } from "../../config/oauth-entry.ts";
import { isSameIssuer } from "../identity.ts";
import { loginCommand } from "../login-needed.ts";
import type { ClientInformation, Discovery, Grant } from "../store/grant.ts";
import { metadataOf } from "./discovery.ts";
import { type RequestContext, reasonIn, request } from "./oauth-http.ts";

export const DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code";

/** What a login needs its OAuth client to support. */
export interface ClientNeeds {
  readonly name: string;
  readonly discovery: Discovery;
  readonly redirectUri: string;
  readonly isDevice: boolean;
  readonly scope: string | undefined;
  readonly settings: OAuthSettings;
  readonly earlier: Grant | undefined;
  readonly context: RequestContext & { readonly clock: Clock };
}

export interface KnownClient {
  readonly client: ClientInformation;
  readonly isGiven: boolean;
}

function serves(client: ClientInformation, { isDevice, redirectUri, scope, context }: ClientNeeds): boolean {
  const endsAtSec = client.client_secret_expires_at;
  if (endsAtSec && endsAtSec * 1000 < context.clock.now()) return false;
  const registered = splitScopes(client.scope ?? undefined);
  if (registered.length > 0 && splitScopes(scope).some((wanted) => !registered.includes(wanted))) return false;
  return (isDevice ? client.grant_types?.includes(DEVICE_GRANT) : client.redirect_uris?.includes(redirectUri)) ?? false;
}

async function register({
  name,
  discovery,
  redirectUri,
  isDevice,
  scope,
  context,
}: ClientNeeds): Promise<ClientInformation> {
  const metadata = metadataOf(discovery);
  const fix = `Register a client with the provider, with the redirect ${redirectUri}, then run: ${loginCommand(name, "--client-id ID")}`;
  if (!metadata.registration_endpoint) {
    throw new RouterError("login-failed", `The authorization server of ${name} does not register new clients.`, {
      fix,
    });
  }
  const methods = metadata.token_endpoint_auth_methods_supported ?? ["none"];
  const canRefresh = metadata.grant_types_supported?.includes("refresh_token") ?? true;
  const asked = {
    client_name: "autorouter",
    software_version: VERSION,
    application_type: "native",
    // A device login registers a redirect too, so that a later login in the browser can use the same client.
    redirect_uris: [redirectUri],
    response_types: ["code"],
    grant_types: ["authorization_code", ...(canRefresh ? ["refresh_token"] : []), ...(isDevice ? [DEVICE_GRANT] : [])],
    token_endpoint_auth_method: ["none", "client_secret_basic", "client_secret_post"].find((it) =>
      methods.includes(it),
    ),
    scope,
  };
  const post = (body: object): ReturnType<typeof request> =>
    request(metadata.registration_endpoint ?? "", context, {
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    });
  let answer = await post(asked);
  // Some issuers refuse a resource's scopes at registration, but grant them at login.
  const isUnscoped = answer.status === 400 && scope !== undefined && /scope/i.test(answer.text);
  if (isUnscoped) answer = await post({ ...asked, scope: undefined });
  const { json } = answer;
  if (!answer.isOk && answer.waitMs !== undefined) {
    throw new RouterError("login-failed", `The authorization server of ${name} is busy (${reasonIn(answer)}).`, {
      fix: tryAgainIn(answer.waitMs),
    });
  }
  if (!answer.isOk || !stringOf(json.client_id)) {
    throw new RouterError(
      "login-failed",
      `The authorization server of ${name} refused to register autorouter as a client (${reasonIn(answer)}).`,
      { fix },
    );
  }
  return {
    client_id: String(json.client_id),
    client_secret: stringOf(json.client_secret),
    client_secret_expires_at: Number(json.client_secret_expires_at) || undefined,
    token_endpoint_auth_method: stringOf(json.token_endpoint_auth_method),
    redirect_uris: asked.redirect_uris,
    grant_types: asked.grant_types,
    // An issuer may register fewer scopes than it was asked for.
    scope: isUnscoped ? undefined : scope && (stringOf(json.scope) || scope),
  };
}

/** The client that the person gave, else the one of an earlier login with this issuer, else a newly registered one. */
export async function clientFor(needs: ClientNeeds): Promise<KnownClient> {
  const { discovery, settings, earlier } = needs;
  const isSame =
    earlier?.discovery && isSameIssuer(earlier.discovery.authorizationServerUrl, discovery.authorizationServerUrl);
  const former = isSame ? earlier.clientInformation : undefined;
  if (settings.clientId) {
    const formerSecret = former?.client_id === settings.clientId ? former.client_secret : undefined;
    return {
      client: { client_id: settings.clientId, client_secret: stringOf(settings.clientSecret) ?? formerSecret },
      isGiven: true,
    };
  }
  // autorouter-mcp stores a client that the person gave without redirects, and a registered one with them.
  const isGiven = earlier?.isClientGiven ?? !former?.redirect_uris;
  if (former && (isGiven || serves(former, needs))) return { client: former, isGiven };
  if (settings.clientMetadataUrl && metadataOf(discovery).client_id_metadata_document_supported === true) {
    return { client: { client_id: settings.clientMetadataUrl }, isGiven: true };
  }
  return { client: await register(needs), isGiven: false };
}
