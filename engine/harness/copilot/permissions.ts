import { join } from "node:path";
import type { JsonObject } from "../../base/formats/json.ts";
import { listOf, objectOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import type { Allows } from "../../capability/guards.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import { ROUTER_NAME } from "../../config/router-command.ts";
import { keysOfFolder } from "../folder-keys.ts";
import type { HarnessContext, Permissions } from "../harness.ts";
import type { Layer } from "../layers.ts";
import { allowByMark, isMarkedReadOnly } from "../read-only-marks.ts";
import { toolsInFlag } from "./command-line.ts";
import { copilotDir, managedSettings } from "./files.ts";
import { MCP_RULE, managedGlobs } from "./managed.ts";

/** The approvals that a person has saved, by folder. They only grant, so a broken file is read as empty. */
export function savedLocations({ machine, files }: HarnessContext): JsonObject {
  const paths = ["permissions-config.json", "permissions-config"].map((name) => join(copilotDir(machine), name));
  const path = paths.find((it) => files.watch(it));
  return path ? files.attempt(() => objectOf(files.document(path).locations), {}) : {};
}

/** The administrator's settings, if they have any rule on MCP tools. Copilot CLI then asks about all that they do not allow. */
export function managedAllowList(context: HarnessContext): Layer | undefined {
  return managedSettings(context).find(({ document }) =>
    ["allow", "ask", "deny"]
      .flatMap((list) => stringsOf(valueAt(document, ["permissions", list])))
      .some((rule) => MCP_RULE.test(rule.trim())),
  );
}

export function isOnManagedList(list: Layer, server: string, tool: string): boolean {
  return managedGlobs(list, "allow", server).some((glob) => matchesGlob(glob, tool));
}

/** What Copilot CLI runs of a server without a prompt. */
export function copilotAllows(context: HarnessContext, server: string): Allows {
  const { machine, project } = context;
  return (capability) => {
    const { kind, name } = capability;
    if (kind !== "tool") return false;
    const list = managedAllowList(context);
    if (list) return isOnManagedList(list, server, name);
    // A worktree shares the approvals of its main checkout.
    const locations = savedLocations(context);
    const saved = keysOfFolder(machine, locations, project.mainRoot)
      .flatMap((key) => listOf(valueAt(locations, [key, "tool_approvals"])))
      .map(objectOf);
    return (
      isMarkedReadOnly(capability) ||
      saved.some(
        (it) => it.kind === "mcp" && it.serverName === server && (it.toolName === null || it.toolName === name),
      ) ||
      toolsInFlag(machine, "--allow-tool", server).some((tool) => tool === "*" || tool === name)
    );
  };
}

export const copilotPermissions: Permissions = {
  ...allowByMark,
  losses(context) {
    const list = managedAllowList(context);
    const asksToSearch = list && !isOnManagedList(list, ROUTER_NAME, "find_capabilities");
    return () =>
      asksToSearch ? [`Copilot CLI will also ask before each search for its tools, because of ${list.path}`] : [];
  },
};
