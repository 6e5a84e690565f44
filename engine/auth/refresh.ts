import { hasCode, problemOf, RouterError } from "../base/errors.ts";
import type { Machine } from "../base/machine.ts";
import type { HttpSpec } from "../config/server-spec.ts";
import { compareOwners, identityText, joined, ownerOf } from "./identity.ts";
import { type Challenge, LoginNeeded } from "./login-needed.ts";
import { discover } from "./oauth/discovery.ts";
import { lookUpIdentity } from "./oauth/identity-lookup.ts";
import { quirksOf } from "./oauth/providers.ts";
import {
  type OAuthClient,
  OAuthRefusal,
  requestTokens,
  withFetchedSecret,
  withoutFetchedSecret,
} from "./oauth/token-endpoint.ts";
import { type ClientInformation, type Grant, isDue } from "./store/grant.ts";
import type { GrantPlace } from "./store/grant-place.ts";
import { amendGrant, withGrant } from "./store/grant-store.ts";

/** The server whose grant is renewed. */
interface GrantOwner {
  readonly name: string;
  readonly spec: HttpSpec;
  readonly place: GrantPlace;
  readonly machine: Machine;
}

const TRANSIENT = ["server_error", "temporarily_unavailable", "slow_down"];

function isFinal(error: unknown): error is OAuthRefusal {
  if (!(error instanceof OAuthRefusal) || error.oauthCode === undefined) return false;
  return [200, 400, 401, 403].includes(error.status) && !TRANSIENT.includes(error.oauthCode);
}

/** The identity stays, so that the next login is checked against it. */
function withoutTokens(grant: Grant): Grant {
  return { ...grant, identity: ownerOf(grant), tokens: undefined };
}

/** What is left of a grant whose refresh was refused. Only `invalid_grant` and `invalid_client` remove anything. */
function afterRefusal(grant: Grant, { oauthCode }: OAuthRefusal): Grant {
  if (oauthCode === "invalid_grant") return withoutTokens(grant);
  if (oauthCode === "invalid_client" && !grant.isClientGiven) {
    return { ...withoutTokens(grant), clientInformation: undefined };
  }
  return grant;
}

async function clientOf(
  { spec, machine }: GrantOwner,
  grant: Grant,
  stored: ClientInformation,
  challenge: Challenge,
): Promise<OAuthClient> {
  const { env, clock } = machine;
  // A token goes only to the issuer that gave it, whatever the server names now.
  const discovery = grant.discovery ?? (await discover(spec, challenge, { env, clock }));
  return { discovery, client: await withFetchedSecret(stored, spec.oauth || {}, machine), spec, env, clock };
}

/** The grant with new tokens, and with only what those say of their owner. */
async function refreshed(oauthClient: OAuthClient, grant: Grant, refresh_token: string): Promise<Grant> {
  const { discovery } = oauthClient;
  const scope =
    quirksOf(discovery).takesResourceAsScope && [grant.requestedScope, grant.identityScope].join(" ").trim();
  const { tokens, identity } = await requestTokens(oauthClient, { grant_type: "refresh_token", refresh_token, scope });
  const kept = { refresh_token: tokens.refresh_token ?? refresh_token, scope: tokens.scope ?? grant.tokens?.scope };
  return { ...grant, discovery, identity, tokens: { ...tokens, ...kept } };
}

/**
 * Replaces the access token `stale`, unless another process already has. Returns the grant as it then stands. If
 * only a login can help, that still holds `stale`, or no token. A temporary failure throws, and changes nothing.
 *
 * It cannot be cancelled: the issuer may already have revoked the old refresh token, so its answer must be saved.
 */
export function refresh(owner: GrantOwner, stale: string, challenge: Challenge): Promise<Grant | undefined> {
  const { name, place } = owner;
  return withGrant(place, async (locked) => {
    const grant = locked.read();
    const { tokens, clientInformation: client } = grant ?? {};
    if (!grant || !client || tokens?.access_token !== stale || !tokens.refresh_token) return grant;
    let next: Grant;
    let oauthClient: OAuthClient | undefined;
    try {
      oauthClient = await clientOf(owner, grant, client, challenge);
      next = await refreshed(oauthClient, grant, tokens.refresh_token);
    } catch (error) {
      if (hasCode(error, "secret-unavailable")) throw error;
      if (!isFinal(error)) {
        const { message, fix = "Try again later." } = problemOf(error);
        throw new RouterError("server-failed", `The login of ${name} could not be renewed. ${message}`, {
          fix: `The grant is kept. ${fix}`,
        });
      }
      next = afterRefusal(grant, error);
    }
    const current = locked.read();
    if (current?.tokens?.refresh_token !== tokens.refresh_token) return current;
    if (compareOwners(grant, next) === "different") {
      await locked.save(withoutTokens(grant));
      const message = `${name} needs a login: it was signed in as ${identityText(grant)}, and its provider renewed that as ${identityText(next)}. The new token was not used.`;
      throw new LoginNeeded(name, challenge, message);
    }
    const clientInformation = next.clientInformation && withoutFetchedSecret(client, owner.spec.oauth || {});
    const saved = { ...next, clientInformation, identity: grant.identity ?? ownerOf(grant) };
    await locked.save(saved);
    // A stored identity, even an empty one, says that the provider has been asked.
    if (grant.identity || !oauthClient || !next.tokens || next === grant) return saved;
    const identity = await lookUpIdentity(oauthClient, next.tokens, joined(saved.identity, next.identity));
    if (locked.read()?.tokens?.access_token === next.tokens.access_token) await locked.save({ ...saved, identity });
    return { ...saved, identity };
  });
}

/** Learns whose a grant is that was stored without that, while its token still works. A provider's failure is passed over. */
export async function learnOwner(owner: GrantOwner, signal: AbortSignal): Promise<void> {
  const { place, machine } = owner;
  const grant = place.read();
  if (!grant?.tokens || !grant.clientInformation || grant.identity) return;
  try {
    if (!isDue(grant.tokens, machine.clock)) {
      const oauthClient = await clientOf(owner, grant, grant.clientInformation, {});
      const identity = await lookUpIdentity(oauthClient, grant.tokens, ownerOf(grant), signal);
      if (ownerOf({ identity }))
        return await amendGrant(place, (now) => (now.grantedAt === grant.grantedAt ? { ...now, identity } : now));
    }
    // The token may have ended, and a refresh may bring an ID token.
    await refresh(owner, grant.tokens.access_token, {});
  } catch (error) {
    if (!hasCode(error, "server-failed", "login-failed", "needs-login")) throw error;
  }
}
