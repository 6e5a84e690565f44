import { selectClientAuthMethod } from "@modelcontextprotocol/sdk/client/auth.js";
import type { Clock } from "../../base/clock.ts";
import { RouterError } from "../../base/errors.ts";
import { stringOf } from "../../base/formats/json.ts";
import { tryAgainIn } from "../../base/http/retry-after.ts";
import type { Env, Machine } from "../../base/machine.ts";
import { rememberSecrets } from "../../base/redact.ts";
import type { OAuthSettings } from "../../config/oauth-entry.ts";
import type { SecretSource } from "../../config/secret-source.ts";
import type { HttpSpec } from "../../config/server-spec.ts";
import { identityInTokens } from "../identity.ts";
import type { ClientInformation, Discovery, Identity, Tokens } from "../store/grant.ts";
import { metadataOf } from "./discovery.ts";
import { type Answer, reasonIn, request } from "./oauth-http.ts";
import { resourceOf } from "./providers.ts";

const MAX_RENEWAL_LEAD_SEC = 60;

/** The router as a client of one authorization server. */
export interface OAuthClient {
  readonly discovery: Discovery;
  readonly client: ClientInformation;
  readonly spec: HttpSpec;
  readonly env: Env;
  readonly clock: Clock;
}

/** An authorization server refused a request. */
export class OAuthRefusal extends RouterError {
  /** Such as `invalid_grant`. Absent if the answer was no OAuth error. */
  readonly oauthCode: string | undefined;
  readonly status: number;
  readonly reason: string;
  readonly waitMs: number | undefined;

  constructor(answer: Answer, secrets: readonly string[]) {
    const reason = reasonIn(answer, secrets);
    super("login-failed", `The authorization server refused (${reason}).`, { fix: tryAgainIn(answer.waitMs) });
    this.oauthCode = stringOf(answer.json.error);
    this.status = answer.status;
    this.reason = reason;
    this.waitMs = answer.waitMs;
  }
}

/** What a token endpoint gave. */
export interface Issued {
  readonly tokens: Tokens;
  readonly identity: Identity;
}

function secretSourceOf(
  client: ClientInformation,
  { clientId, clientSecret }: OAuthSettings,
): SecretSource | undefined {
  // Only a client that we registered has redirects, and it has a secret of its own.
  const isEntrys = clientId ? clientId === client.client_id : !client.redirect_uris;
  return isEntrys && typeof clientSecret === "object" ? clientSecret : undefined;
}

/** The client for a request to the provider, with the secret that the entry says to fetch. It must not be stored. */
export async function withFetchedSecret(
  client: ClientInformation,
  settings: OAuthSettings,
  machine: Machine,
  signal?: AbortSignal,
): Promise<ClientInformation> {
  const source = secretSourceOf(client, settings);
  if (!source) return client;
  const { fetchSecret } = await import("../../secrets/fetch.ts");
  return { ...client, client_secret: await fetchSecret(source, machine, signal) };
}

/** The client to store. A secret that an earlier login left goes once the entry says where to fetch it. */
export function withoutFetchedSecret(client: ClientInformation, settings: OAuthSettings): ClientInformation {
  return secretSourceOf(client, settings) ? { ...client, client_secret: undefined } : client;
}

type Fields = Readonly<Record<string, string | undefined>>;

/** Posts a form as the client. `isGood` checks the answer's fields, since some servers send an error with status 200. */
export async function postAsClient(
  { discovery, client, spec, env, clock }: OAuthClient,
  url: string,
  fields: Fields,
  isGood: (json: Answer["json"]) => unknown,
  signal?: AbortSignal,
): Promise<Answer["json"]> {
  const { client_id } = client;
  const client_secret = client.client_secret || undefined;
  const known = {
    client_id,
    client_secret,
    token_endpoint_auth_method: client.token_endpoint_auth_method ?? undefined,
  };
  const method = selectClientAuthMethod(known, metadataOf(discovery).token_endpoint_auth_methods_supported ?? []);
  const basic =
    method === "client_secret_basic" && client_secret
      ? btoa(`${encodeURIComponent(client_id)}:${encodeURIComponent(client_secret)}`)
      : undefined;
  const form: Fields = {
    ...fields,
    ...(!basic && { client_id }),
    ...(method === "client_secret_post" && { client_secret }),
    // Revocation and introspection take no resource.
    resource: fields.token ? undefined : resourceOf(discovery),
  };
  const answer = await request(
    url,
    { spec, env, clock, signal },
    {
      headers: {
        "content-type": "application/x-www-form-urlencoded",
        ...(basic && { authorization: `Basic ${basic}` }),
      },
      body: String(new URLSearchParams(Object.entries(form).filter((pair): pair is [string, string] => !!pair[1]))),
    },
  );
  if (answer.isOk && isGood(answer.json)) return answer.json;
  const sent = [
    client_secret,
    basic,
    fields.refresh_token,
    fields.code,
    fields.code_verifier,
    fields.device_code,
    fields.token,
  ];
  throw new OAuthRefusal(
    answer,
    sent.flatMap((secret) => secret ?? []),
  );
}

export async function requestTokens(oauthClient: OAuthClient, fields: Fields, signal?: AbortSignal): Promise<Issued> {
  const json = await postAsClient(
    oauthClient,
    metadataOf(oauthClient.discovery).token_endpoint,
    fields,
    ({ access_token }) => stringOf(access_token),
    signal,
  );
  const lifetimeSec = Number(json.expires_in);
  const leadSec = Math.min(lifetimeSec / 10, MAX_RENEWAL_LEAD_SEC);
  const tokens = {
    access_token: String(json.access_token),
    token_type: stringOf(json.token_type) ?? "Bearer",
    refresh_token: stringOf(json.refresh_token) || undefined,
    scope: stringOf(json.scope) || undefined,
    renew_at:
      lifetimeSec > 0 && Number.isFinite(lifetimeSec)
        ? Math.floor(oauthClient.clock.now() / 1000 + lifetimeSec - leadSec)
        : undefined,
  };
  rememberSecrets([tokens.access_token, tokens.refresh_token ?? ""]);
  return { tokens, identity: identityInTokens(json) };
}
