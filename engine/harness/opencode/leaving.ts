import { type JsonObject, objectOf } from "../../base/formats/json.ts";
import type { HarnessContext, PermissionSetting } from "../harness.ts";
import { filled, milliseconds, type OutgoingEntry, withVariables } from "../outgoing-entry.ts";
import { usualRedirect } from "./entries.ts";
import { opencodeFiles } from "./permissions.ts";
import { toolName } from "./ruleset.ts";

function spell(entry: OutgoingEntry): JsonObject {
  const { command, args = [], env, cwd, url, headers } = entry;
  const { clientId, clientSecret, scopes, redirectUri } = entry.oauth || {};
  const redirect = { redirectUri: clientId && redirectUri === usualRedirect() ? undefined : redirectUri };
  const oauth =
    entry.oauth === false ? false : filled({ clientId, clientSecret, scope: scopes?.join(" "), ...redirect });
  const launch =
    url === undefined
      ? { type: "local", command: [command, ...args], environment: env, cwd }
      : { type: "remote", url, headers, oauth };
  return withVariables(entry, { ...launch, timeout: milliseconds(entry.callSec) }, (name) => `{env:${name}}`);
}

/** Beside an allow rule for real tools, `init` may have copied an ask rule. Only a real tool has two underscores. */
function routerRules({ machine, files }: HarnessContext, router: string): PermissionSetting[] {
  return opencodeFiles(machine).flatMap((file) =>
    Object.entries(objectOf(files.document(file).permission))
      .filter(([name, effect]) => name.startsWith(toolName(router, "")) && (effect === "allow" || name.includes("__")))
      .map(([name]) => ({ file, path: ["permission", name], value: undefined })),
  );
}

export const opencodeLeaving = { spell, routerRules };
