import { messageOf } from "../../base/errors.ts";
import { stringOf } from "../../base/formats/json.ts";
import type { Tokens } from "../store/grant.ts";
import { checkAddress, metadataOf } from "./discovery.ts";
import { type OAuthClient, OAuthRefusal, postAsClient } from "./token-endpoint.ts";

export type Revocation = { state: "revoked" | "unsupported" } | { state: "failed"; reason: string };

/**
 * Revokes tokens by RFC 7009. The refresh token decides the outcome: many providers end its access tokens with it, and
 * then refuse to revoke those, or cannot revoke one at all.
 */
export async function revoke(oauthClient: OAuthClient, tokens: Tokens, signal?: AbortSignal): Promise<Revocation> {
  const endpoint = stringOf(metadataOf(oauthClient.discovery).revocation_endpoint);
  if (!endpoint) return { state: "unsupported" };
  const post = (hint: "refresh_token" | "access_token"): Promise<unknown> =>
    postAsClient(
      oauthClient,
      checkAddress(endpoint, oauthClient.spec),
      { token: tokens[hint] ?? undefined, token_type_hint: hint },
      ({ error }) => error === undefined,
      signal,
    );
  try {
    await post(tokens.refresh_token ? "refresh_token" : "access_token");
  } catch (error) {
    if (error instanceof OAuthRefusal && error.oauthCode === "unsupported_token_type") return { state: "unsupported" };
    // Google answers so for a token that has ended already.
    if (error instanceof OAuthRefusal && error.oauthCode === "invalid_token") return { state: "revoked" };
    return { state: "failed", reason: messageOf(error) };
  }
  if (tokens.refresh_token) await Promise.allSettled([post("access_token")]);
  return { state: "revoked" };
}
