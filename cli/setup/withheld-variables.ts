import type { Problem } from "../../engine/base/errors.ts";
import { SourceFiles } from "../../engine/base/files/source-files.ts";
import { DEFAULT_HARNESS, HARNESSES } from "../../engine/harness/registry.ts";
import { withheldStoreVariables } from "../../engine/setup/doctor/secret-faults.ts";
import { readPlanContext } from "../../engine/setup/plan/plan-context.ts";
import type { Surroundings } from "../invocation.ts";
import { requestFor } from "./request.ts";

/** A warning for each harness under which the router could not reach a secret. A broken file is left to `doctor`. */
export function withheldByHarnesses(surroundings: Surroundings): Problem[] {
  const files = new SourceFiles();
  const context = files.attempt(() => readPlanContext(requestFor(surroundings, DEFAULT_HARNESS)), undefined);
  if (!context) return [];
  return HARNESSES.flatMap((harness) => files.attempt(() => withheldStoreVariables({ ...context, harness }), []));
}
