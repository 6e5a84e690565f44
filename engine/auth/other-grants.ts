import { hasCode } from "../base/errors.ts";
import type { Machine } from "../base/machine.ts";
import { compareOwners, isSameIssuer } from "./identity.ts";
import { quirksOf } from "./oauth/providers.ts";
import type { Discovery, Grant } from "./store/grant.ts";
import { readGrantFile } from "./store/grant-file.ts";
import { grantFiles } from "./store/grant-paths.ts";
import type { GrantPlace } from "./store/grant-place.ts";

/** Another server's grant that cannot be opened now must not stop this one's login. */
function readableGrant(machine: Machine, path: string): Grant | undefined {
  try {
    return readGrantFile(machine, path).grant;
  } catch (error) {
    if (hasCode(error, "secret-unavailable")) return undefined;
    throw error;
  }
}

/** The grants that other names and folders hold at this provider. */
export function otherGrantsAt({ machine, path: own }: GrantPlace, { authorizationServerUrl }: Discovery): Grant[] {
  return grantFiles(machine).flatMap((path) => {
    const grant = path !== own ? readableGrant(machine, path) : undefined;
    const issuer = grant?.discovery?.authorizationServerUrl;
    return grant && issuer && isSameIssuer(issuer, authorizationServerUrl) ? [grant] : [];
  });
}

/** Whether revoking `grant` may end `other` too. Many providers end all that one person has given one client. */
export function isRevokedWith(grant: Grant, other: Grant): boolean {
  if (!other.tokens || !grant.discovery) return false;
  const { access_token, refresh_token } = grant.tokens ?? {};
  if (other.tokens.access_token === access_token || (refresh_token && other.tokens.refresh_token === refresh_token))
    return true;
  const likeness = compareOwners(other, grant);
  if (quirksOf(grant.discovery).revokesAcrossClients) return likeness !== "different";
  return likeness === "same" && other.clientInformation?.client_id === grant.clientInformation?.client_id;
}
