import type { Machine } from "../base/machine.ts";
import { oneLine } from "../base/text.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import { identityText } from "./identity.ts";
import { type Revocation, revoke } from "./oauth/revocation.ts";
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

/** The grant is forgotten first, so that it goes even if the provider is down. */
export async function signOut(machine: Machine, server: LaunchableServer, options: SignOutOptions): Promise<SignedOut> {
  const { name, spec } = server;
  const none = { forgotten: false, text: oneLine(`${name} has no grant.`) };
  if (!usesOAuth(spec)) return none;
  const place = new GrantPlace(machine, server, spec);
  const grant = place.read();
  if (!(await forgetGrant(place))) return none;
  const { tokens, discovery, clientInformation: client } = grant ?? {};
  const { env, clock } = machine;
  const outcome =
    tokens && discovery && client
      ? options.skipsRevoking
        ? ({ state: "skipped" } as const)
        : await revoke({ discovery, client, spec, env, clock }, tokens, options.signal)
      : undefined;
  const identity = identityText(grant);
  const sentences = [
    `Forgot the grant of ${name}${identity ? ` (${identity})` : ""}.`,
    outcome && SENTENCES[outcome.state],
    outcome?.state === "failed" && outcome.reason,
  ];
  return { forgotten: true, revocation: outcome?.state, identity, text: oneLine(sentences.filter(Boolean).join(" ")) };
}
