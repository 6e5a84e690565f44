import { hasCode } from "../../base/errors.ts";
import { type JsonObject, stringOf } from "../../base/formats/json.ts";
import { identityIn, joined } from "../identity.ts";
import type { Identity, Tokens } from "../store/grant.ts";
import { checkAddress, metadataOf } from "./discovery.ts";
import { request } from "./oauth-http.ts";
import { type OAuthClient, postAsClient } from "./token-endpoint.ts";

/** A provider may well refuse these requests, as for a token that is meant for the server alone. It then tells nothing. */
async function claimsAt(endpoint: unknown, ask: (url: string) => Promise<JsonObject>): Promise<JsonObject> {
  try {
    return stringOf(endpoint) ? await ask(String(endpoint)) : {};
  } catch (error) {
    if (hasCode(error, "login-failed", "server-failed")) return {};
    throw error;
  }
}

/** Adds to what is `known` of a token's owner from userinfo, then from introspection, until there is a name to show. */
export async function lookUpIdentity(
  oauthClient: OAuthClient,
  { access_token: token }: Tokens,
  known: Identity | undefined,
  signal?: AbortSignal,
): Promise<Identity> {
  const { discovery, spec, env, clock } = oauthClient;
  const { userinfo_endpoint, introspection_endpoint } = metadataOf(discovery);
  if (known?.name) return known;
  const userinfo = await claimsAt(userinfo_endpoint, async (url) => {
    const headers = { authorization: `Bearer ${token}` };
    const { isOk, json } = await request(checkAddress(url, spec), { spec, env, clock, signal }, { headers });
    return isOk ? json : {};
  });
  const identity = joined(known, identityIn(userinfo, "sub"));
  if (identity.name) return identity;
  const introspected = await claimsAt(introspection_endpoint, (url) =>
    postAsClient(oauthClient, checkAddress(url, spec), { token }, ({ active }) => active === true, signal),
  );
  return joined(identity, identityIn(introspected, "token_sub"));
}
