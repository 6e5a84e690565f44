import * as z from "zod/mini";
import { type Clock, systemClock } from "../../base/clock.ts";
import { RouterError } from "../../base/errors.ts";
import { firstIssue, issueText } from "../../config/issues.ts";
import { splitScopes } from "../../config/oauth-entry.ts";

/** The scope that asks for a refresh token. It grants access to nothing. */
export const OFFLINE = "offline_access";

/** Token endpoints send null for what they leave out, and it is stored as it came. */
const text = z.nullish(z.string());
const texts = z.nullish(z.array(z.string()));

const tokensSchema = z.looseObject({
  access_token: z.string(),
  refresh_token: text,
  scope: text,
  /** When to renew it, in seconds since 1970: a little before it ends. */
  renew_at: z.optional(z.number()),
});

const clientSchema = z.looseObject({
  client_id: z.string(),
  client_secret: text,
  client_secret_expires_at: z.nullish(z.number()),
  token_endpoint_auth_method: text,
  redirect_uris: texts,
  grant_types: texts,
  scope: text,
});

export const metadataSchema = z.looseObject({
  issuer: z.string(),
  token_endpoint: z.string(),
  authorization_endpoint: text,
  device_authorization_endpoint: text,
  registration_endpoint: text,
  scopes_supported: texts,
  grant_types_supported: texts,
  code_challenge_methods_supported: texts,
  token_endpoint_auth_methods_supported: texts,
  // Grants were stored with these unchecked, so a wrong one counts as absent.
  subject_types_supported: z.catch(texts, undefined),
  prompt_values_supported: z.catch(texts, undefined),
});

const discoverySchema = z.looseObject({
  authorizationServerUrl: z.string(),
  authorizationServerMetadata: z.optional(metadataSchema),
  resourceMetadata: z.optional(z.looseObject({ resource: z.string(), scopes_supported: texts })),
});

const identitySchema = z.looseObject({
  /** The person's email address or name, for display. */
  name: z.optional(z.string()),
  /** The name of the tenant, organisation or workspace, for display. */
  tenant: z.optional(z.string()),
  /** What two logins are compared by. `identity.ts` has the keys. */
  ids: z.record(z.string(), z.string()),
});

/** A superset of what autorouter-mcp stores, so that its grant files can be read and renewed in place. */
const grantSchema = z.looseObject({
  /** A digest of the account, URL and headers that it is for. A grant of autorouter-mcp gets it at first use. */
  boundTo: z.optional(z.string()),
  /** When the person signed in. It tells a renewed token from that of another login. */
  grantedAt: z.optional(z.string()),
  /** The name that it was signed in to under, for display. */
  server: z.optional(z.string()),
  /** Whose it is, if the provider tells. It stays when the tokens are removed. */
  identity: z.optional(identitySchema),
  tokens: z.nullish(tokensSchema),
  clientInformation: z.nullish(clientSchema),
  /** The person gave the client; we did not register it. */
  isClientGiven: z.optional(z.boolean()),
  discovery: z.nullish(discoverySchema),
  requestedScope: text,
  /** What was asked for besides, only to learn whose it is. */
  identityScope: text,
  /** The scopes that the person chose. They hold for later logins too. */
  pinnedScope: text,
  /** Scopes that a call was refused for lacking. The next login asks for them. */
  neededScope: text,
});

export type Tokens = z.output<typeof tokensSchema>;
export type ClientInformation = z.output<typeof clientSchema>;
export type Metadata = z.output<typeof metadataSchema>;
export type Discovery = z.output<typeof discoverySchema>;
export type Identity = z.output<typeof identitySchema>;
export type Grant = z.output<typeof grantSchema>;

export function parseGrant(path: string, document: unknown): Grant {
  const parsed = grantSchema.safeParse(document);
  if (parsed.success) return parsed.data;
  throw new RouterError("bad-file", `${path}: ${issueText(firstIssue(parsed.error))}.`);
}

export function isDue({ renew_at }: Tokens, clock: Clock): boolean {
  return renew_at !== undefined && clock.now() / 1000 >= renew_at;
}

/** Whether it can be used without the person, as far as can be told without asking the server. */
export function isUsable(grant: Grant | undefined, clock: Clock = systemClock): boolean {
  return !!grant?.tokens && (!!grant.tokens.refresh_token || !isDue(grant.tokens, clock));
}

/** What it covers. A token endpoint names the scopes only if they differ from those asked for. */
export function scopesOfGrant(grant: Grant | undefined): string[] {
  const scopes = grant?.tokens ? splitScopes(grant.tokens.scope ?? grant.requestedScope ?? undefined) : [];
  const added = [OFFLINE, ...splitScopes(grant?.identityScope ?? undefined)];
  return scopes.filter((scope) => !added.includes(scope));
}

export function secretsOfGrant(grant: Grant | undefined): string[] {
  const { tokens, clientInformation } = grant ?? {};
  return [tokens?.access_token, tokens?.refresh_token, clientInformation?.client_secret].flatMap((it) => it ?? []);
}
