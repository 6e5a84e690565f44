import { hasCode, problemOf } from "../base/errors.ts";
import type { Failure } from "../catalog/listing-store.ts";
import type { ConnectionState } from "../downstream/connections.ts";

/** The last failed connection of this process, if none has opened since. */
export function failureIn({ failure }: ConnectionState): (Failure & { state: "failed" | "needs-login" }) | undefined {
  if (!failure) return undefined;
  const { error, atMs } = failure;
  return { ...problemOf(error), state: hasCode(error, "needs-login") ? "needs-login" : "failed", atMs };
}
