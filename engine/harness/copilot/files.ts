import { join, resolve } from "node:path";
import { type Machine, policyDir } from "../../base/machine.ts";
import type { HarnessContext } from "../harness.ts";
import { type Layer, ruleLayers, serverLayers } from "../layers.ts";

export const SERVERS_KEY = "mcpServers";

export function copilotDir({ env, home, cwd }: Machine): string {
  return env.COPILOT_HOME ? resolve(cwd, env.COPILOT_HOME) : join(home, ".copilot");
}

export function copilotConfigPath(machine: Machine): string {
  return join(copilotDir(machine), "mcp-config.json");
}

export function copilotPolicyDir(machine: Machine): string {
  return policyDir(machine, {
    linux: "/etc/github-copilot",
    darwin: "/Library/Application Support/GitHubCopilot",
    win32: "C:\\Program Files\\GitHubCopilot",
  });
}

/**
 * A repository's server files. If a folder has both, Copilot CLI reads only `.mcp.json`. Either may be a bare table of
 * servers. Claude Code uses `.mcp.json` too, so these are read only if Copilot CLI's own folder exists.
 */
function repositoryFiles(context: HarnessContext): Layer[] {
  const { machine, project, files } = context;
  const found = project.folders.flatMap((folder) => {
    const path = [join(folder, ".mcp.json"), join(folder, ".github", "mcp.json")].find((it) => files.watch(it));
    return path ? { path, folder } : [];
  });
  if (found.length === 0 || !files.follow(copilotDir(machine))) return [];
  return found.map((file) => {
    const document = files.attempt(() => files.document(file.path), {});
    return { ...file, document: { [SERVERS_KEY]: document[SERVERS_KEY] ?? document } };
  });
}

/** The files of servers, the user's first. */
export function copilotServerFiles(context: HarnessContext): Layer[] {
  return [...serverLayers(context, { user: [copilotConfigPath(context.machine)] }), ...repositoryFiles(context)];
}

/** The user's settings, then the repository's, which count only at its root. */
export function copilotSettings(context: HarnessContext): Layer[] {
  return ruleLayers(context, {
    user: [join(copilotDir(context.machine), "settings.json")],
    project: [".github/copilot/settings.json", ".github/copilot/settings.local.json"],
  }).filter(({ folder = context.project.root }) => folder === context.project.root);
}

/** The administrator's settings, if there are any. */
export function managedSettings(context: HarnessContext): Layer[] {
  return ruleLayers(context, { user: [join(copilotPolicyDir(context.machine), "managed-settings.json")] });
}
