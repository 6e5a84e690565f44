import { encryptsGrants } from "../../auth/store/grant-file.ts";
import type { Problem } from "../../base/errors.ts";
import { fewOf } from "../../base/text.ts";
import { sourcesIn } from "../../config/secret-source.ts";
import { storeVariablesIn } from "../../config/store-variables.ts";
import { ownEntries } from "../plan/init.ts";
import type { PlanContext } from "../plan/plan-context.ts";
import { registrationOf } from "../plan/registration.ts";

/** Says so if the router's entry in a harness does not pass on a variable that is set here, and that secrets may need. */
export function withheldStoreVariables(context: PlanContext): Problem[] {
  const { harness, machine } = context;
  const entry = harness.forward && registrationOf(context)?.entry;
  if (!entry) return [];
  const dueFor = (names: string[]): number => harness.forward?.(entry, names, machine).length ?? 0;
  const withheld = storeVariablesIn(machine).filter((name) => dueFor([name]) > dueFor([]));
  const message = `${harness.title} withholds ${fewOf(withheld)} from the router, so it may not reach your secrets.`;
  return withheld.length > 0 ? [{ message, fix: `autorouter init --target ${harness.name}` }] : [];
}

export function secretFaults(context: PlanContext): Problem[] {
  const usesStores =
    [...context.workspace.servers.values()].some(({ spec }) => spec.fetched) ||
    ownEntries(context).some((entry) => sourcesIn(entry).length > 0) ||
    encryptsGrants(context.machine);
  return usesStores ? withheldStoreVariables(context) : [];
}
