import type { Env } from "../base/machine.ts";
import { isSwitchOn } from "../config/environment.ts";
import type { ClientTraits } from "./harness.ts";
import { CLIENTS } from "./registry.ts";

/** What is known of the client that sent this `clientInfo`. An unknown client has none of the traits. */
export function clientTraits(name: string, version: string): ClientTraits {
  const known = CLIENTS.filter(({ client }) => client.pattern.test(name)).map(({ client }) =>
    client.traits({ name, version }),
  );
  const has = (trait: keyof ClientTraits): boolean => known.some((traits) => traits[trait]);
  return {
    readsFiles: has("readsFiles"),
    hidesTextBehindStructure: has("hidesTextBehindStructure"),
    refetchesTools: has("refetchesTools"),
    keepsRemovedTools: has("keepsRemovedTools"),
    splitsPromptArguments: has("splitsPromptArguments"),
    hasNoProject: has("hasNoProject"),
  };
}

/** Whether to count on a client fetching a changed tool list. `AUTOROUTER_DYNAMIC` decides, unless it is empty or `auto`. */
export function refetchesTools(traits: ClientTraits, env: Env): boolean {
  const override = env.AUTOROUTER_DYNAMIC ?? "";
  return /^\s*(auto)?\s*$/i.test(override) ? traits.refetchesTools : isSwitchOn(override);
}
