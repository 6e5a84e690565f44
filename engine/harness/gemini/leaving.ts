import { type JsonObject, listOf, objectOf, stringsOf } from "../../base/formats/json.ts";
import type { HarnessContext, PermissionSetting } from "../harness.ts";
import { commonKeys, filled, milliseconds, type OutgoingEntry } from "../outgoing-entry.ts";
import { USUAL_REDIRECT } from "./entry.ts";
import { routerPolicyPath } from "./policy.ts";
import { fullName } from "./policy-engine.ts";
import { policySource } from "./router-policy.ts";
import { userSettingsPath } from "./settings.ts";

function spell(entry: OutgoingEntry, original: JsonObject): JsonObject {
  const { type, url } = entry;
  const { clientId, clientSecret, scopes, redirectUri } = entry.oauth || {};
  const address = type === "http" && original.httpUrl !== undefined ? { url: undefined, httpUrl: url } : { type };
  return {
    ...commonKeys(entry),
    ...(url !== undefined && address),
    oauth: filled({
      clientId,
      clientSecret,
      scopes,
      redirectUri: redirectUri === USUAL_REDIRECT ? undefined : redirectUri,
    }),
    timeout: milliseconds(entry.callSec),
    includeTools: entry.onlyTools,
    excludeTools: entry.exceptTools,
  };
}

/** A rule that the user has added to the router's policy file, about something else, stays there. */
function routerRules({ machine, files }: HarnessContext, router: string): PermissionSetting[] {
  const file = routerPolicyPath(machine);
  const rules = listOf(files.document(file).rule).map(objectOf);
  const isRouters = ({ mcpName, toolName }: JsonObject): boolean =>
    mcpName === router || stringsOf(toolName).some((name) => name.startsWith(fullName(router, "")));
  const others = rules.filter((rule) => !isRouters(rule));
  const policy = { file, path: ["rule"], value: others.length > 0 ? others : undefined, source: policySource(others) };
  const listing = { file: userSettingsPath(machine), path: ["policyPaths"], item: file };
  return [...(others.length === 0 ? [listing] : []), ...(others.length < rules.length ? [policy] : [])];
}

export const geminiLeaving = { spell, routerRules };
