import * as z from "zod/mini";
import { expandedSource, type SecretSource, SOURCE_FORMS, secretSourceSchema } from "./secret-source.ts";
import { optional } from "./setting.ts";

export interface OAuthSettings {
  readonly clientId?: string;
  readonly clientSecret?: string | SecretSource;
  readonly clientMetadataUrl?: string;
  readonly callbackPort?: number;
  readonly redirectUri?: string;
  readonly openid?: boolean;
  readonly assumePkce?: boolean;
  readonly authServerMetadataUrl?: string;
  readonly scopes?: readonly string[];
}

const scopes = z.union([z.string(), z.array(z.string())], "expected text, or a list of texts");

const clientSchema = z.object({
  clientId: optional(z.string(), "A client registered beforehand."),
  clientSecret: optional(
    z.union([z.string(), secretSourceSchema], `expected text, ${SOURCE_FORMS}`),
    "Its secret, if it has one, or where to fetch that.",
  ),
  clientMetadataUrl: optional(z.string(), "The address of a client metadata document, for servers that take one."),
  callbackPort: optional(z.int().check(z.minimum(0), z.maximum(65_535)), "The port of the browser's redirect."),
  redirectUri: optional(z.string(), "The redirect that the client is registered with."),
  openid: optional(z.boolean(), "False if a login is not to ask for the scopes that tell who signs in."),
  assumePkce: optional(z.boolean(), "Sign in even if the provider's metadata does not say that it supports PKCE."),
  authServerMetadataUrl: optional(z.string(), "The authorization server's metadata, in place of discovery."),
  scopes: optional(scopes, "The scopes to ask for."),
  scope: optional(scopes, "The same as scopes."),
});

/** A server entry's `oauth`. */
export const oauthEntrySchema = z.union(
  [clientSchema, z.boolean()],
  `expected false, or an object with clientId, redirectUri and scopes as text, callbackPort as a number, and clientSecret as text, ${SOURCE_FORMS}`,
);

/** Splits a list of scopes on commas and spaces. */
export function splitScopes(text: string | undefined): string[] {
  return [...new Set(text?.split(/[\s,]+/).filter(Boolean))];
}

export function oauthSettingsOf(
  entry: z.output<typeof oauthEntrySchema> | undefined,
  expand: (text: string) => string,
): OAuthSettings | false | undefined {
  if (typeof entry !== "object") return entry === false ? false : undefined;
  const filled = (text: string | undefined): string | undefined => expand(text ?? "") || undefined;
  return {
    clientId: filled(entry.clientId),
    clientSecret:
      typeof entry.clientSecret === "object" ? expandedSource(entry.clientSecret, expand) : filled(entry.clientSecret),
    clientMetadataUrl: filled(entry.clientMetadataUrl),
    authServerMetadataUrl: filled(entry.authServerMetadataUrl),
    callbackPort: entry.callbackPort,
    redirectUri: filled(entry.redirectUri),
    openid: entry.openid,
    assumePkce: entry.assumePkce,
    scopes: splitScopes(filled([entry.scopes ?? entry.scope ?? []].flat().join(" "))),
  };
}
