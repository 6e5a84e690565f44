import { hasCode, problemOf, RouterError } from "../base/errors.ts";
import type { Machine } from "../base/machine.ts";
import { oneLine } from "../base/text.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import { identityText } from "./identity.ts";
import { type Revocation, revoke } from "./oauth/revocation.ts";
import { isRevokedWith, otherGrantsAt } from "./other-grants.ts";
import type { Grant } from "./store/grant.ts";
import { usesOAuth } from "./store/grant-paths.ts";
import { GrantPlace } from "./store/grant-place.ts";
import { forgetGrant } from "./store/grant-store.ts";

export interface SignOutOptions {
  /** Forget the grant, and leave it valid at the provider. */
  readonly skipsRevoking?: boolean;
  readonly signal?: AbortSignal;
}

export interface SignedOut {
  /** Whether there was a grant. */
  readonly forgotten: boolean;
  /** Absent if it had no token to revoke. `shared` means that revoking could have ended another server's login. */
  readonly revocation?: Revocation["state"] | "skipped" | "shared";
  readonly identity?: string;
  /** What happened, on one printable line. */
  readonly text: string;
}

const SENTENCES = {
  revoked: "The provider has revoked it.",
  unsupported: "The provider offers no way to revoke it. To end it there, use your account's settings.",
  failed: "It could not be revoked. To end it at the provider, use your account's settings.",
  skipped: "It was not revoked.",
  shared: "It was not revoked, since that could end another server's login.",
} as const;

/** Forgetting a grant needs no key, so a locked keychain stops only a logout that revokes. */
function grantAt(place: GrantPlace, { skipsRevoking }: SignOutOptions): Grant | undefined {
  try {
    return skipsRevoking ? place.peek() : place.read();
  } catch (error) {
    if (!hasCode(error, "secret-unavailable")) throw error;
    const { message, fix = "" } = problemOf(error);
    throw new RouterError("secret-unavailable", message, {
      fix: `${fix} With --no-revoke it is only forgotten.`.trim(),
    });
  }
}

function isShared(place: GrantPlace, grant: Grant): boolean {
  if (place.isShared) return true;
  return !!grant.discovery && otherGrantsAt(place, grant.discovery).some((other) => isRevokedWith(grant, other));
}

/** The grant is forgotten first, so that it goes even if the provider is down. */
export async function signOut(machine: Machine, server: LaunchableServer, options: SignOutOptions): Promise<SignedOut> {
  const { name, spec } = server;
  const none = { forgotten: false, text: oneLine(`${name} has no grant.`) };
  if (!usesOAuth(spec)) return none;
  const place = new GrantPlace(machine, server, spec);
  const grant = grantAt(place, options);
  const spared = options.skipsRevoking ? "skipped" : grant && isShared(place, grant) && "shared";
  if (!(await forgetGrant(place))) return none;
  const revocation = grant?.tokens && !spared ? await revoke(grant, spec, machine, options.signal) : undefined;
  const state = spared || revocation?.state;
  const identity = identityText(grant);
  const sentences = [
    `Forgot the grant of ${name}${identity ? ` (${identity})` : ""}.`,
    state && SENTENCES[state],
    revocation?.state === "failed" && revocation.reason,
  ];
  return { forgotten: true, revocation: state, identity, text: oneLine(sentences.filter(Boolean).join(" ")) };
}
