import type { LaunchableServer } from "../../config/server-spec.ts";

export type ShareScope = "user" | "project";

/** Which sessions are to use one process of a server. Undefined for a private or a remote one. */
export function scopeOfSharing({ spec, share }: LaunchableServer): ShareScope | undefined {
  const mode = spec.transport === "stdio" ? (share ?? spec.share) : undefined;
  return mode === "off" ? undefined : mode;
}
