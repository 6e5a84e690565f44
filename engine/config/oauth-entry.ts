import * as z from "zod/mini";
import { optional } from "./setting.ts";

export interface OAuthSettings {
  readonly clientId?: string;
  readonly clientSecret?: string;
  readonly clientMetadataUrl?: string;
  readonly callbackPort?: number;
  readonly authServerMetadataUrl?: string;
  readonly scopes?: readonly string[];
}

const scopes = z.union([z.string(), z.array(z.string())], "expected text, or a list of texts");

const clientSchema = z.object({
  clientId: optional(z.string(), "A client registered beforehand."),
  clientSecret: optional(z.string(), "Its secret, if it has one."),
  clientMetadataUrl: optional(z.string(), "The address of a client metadata document, for servers that take one."),
  callbackPort: optional(z.int().check(z.minimum(0), z.maximum(65_535)), "The port of the browser's redirect."),
  authServerMetadataUrl: optional(z.string(), "The authorization server's metadata, in place of discovery."),
  scopes: optional(scopes, "The scopes to ask for."),
  scope: optional(scopes, "The same as scopes."),
});

/** A server entry's `oauth`. */
export const oauthEntrySchema = z.union(
  [clientSchema, z.boolean()],
  "expected false, or an object with clientId, clientSecret and scopes as text and callbackPort as a number",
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
    clientSecret: filled(entry.clientSecret),
    clientMetadataUrl: filled(entry.clientMetadataUrl),
    authServerMetadataUrl: filled(entry.authServerMetadataUrl),
    callbackPort: entry.callbackPort,
    scopes: splitScopes(filled([entry.scopes ?? entry.scope ?? []].flat().join(" "))),
  };
}
