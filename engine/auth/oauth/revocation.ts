import { messageOf } from "../../base/errors.ts";
import { stringOf } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import type { HttpSpec } from "../../config/server-spec.ts";
import type { Grant } from "../store/grant.ts";
import { checkAddress } from "./discovery.ts";
import { OAuthRefusal, postAsClient, withFetchedSecret } from "./token-endpoint.ts";

export type Revocation = { state: "revoked" | "unsupported" } | { state: "failed"; reason: string };

/**
 * Revokes a grant's tokens by RFC 7009, at the issuer that gave them. It never throws. The refresh token decides the
 * outcome: many providers end its access tokens with it and then refuse to revoke those, or cannot revoke one at all.
 */
export async function revoke(
  grant: Grant,
  spec: HttpSpec,
  machine: Machine,
  signal?: AbortSignal,
): Promise<Revocation> {
  const { tokens, discovery, clientInformation } = grant;
  const endpoint = stringOf(discovery?.authorizationServerMetadata?.revocation_endpoint);
  if (!endpoint || !tokens || !discovery || !clientInformation) return { state: "unsupported" };
  try {
    const client = await withFetchedSecret(clientInformation, spec.oauth || {}, machine, signal);
    const post = (hint: "refresh_token" | "access_token"): Promise<unknown> =>
      postAsClient(
        { discovery, client, spec, env: machine.env, clock: machine.clock },
        checkAddress(endpoint, spec),
        { token: tokens[hint] ?? undefined, token_type_hint: hint },
        ({ error }) => error === undefined,
        signal,
      );
    await post(tokens.refresh_token ? "refresh_token" : "access_token");
    if (tokens.refresh_token) await Promise.allSettled([post("access_token")]);
    return { state: "revoked" };
  } catch (error) {
    const code = error instanceof OAuthRefusal ? error.oauthCode : undefined;
    if (code === "unsupported_token_type") return { state: "unsupported" };
    // Google answers so for a token that has ended already.
    return code === "invalid_token" ? { state: "revoked" } : { state: "failed", reason: messageOf(error) };
  }
}
