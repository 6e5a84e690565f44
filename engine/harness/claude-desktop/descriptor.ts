import { join } from "node:path";
import type { JsonObject } from "../../base/formats/json.ts";
import { type Machine, policyDir } from "../../base/machine.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { COMMON_CAPABILITIES } from "../carried.ts";
import { unreadPolicy } from "../device-policy.ts";
import type { Harness, HarnessContext, Judge } from "../harness.ts";
import { declareServers, ruleLayers, serverLayers } from "../layers.ts";
import { everySchema } from "../request-cost.ts";
import { importWarnings } from "../vscode/elsewhere.ts";
import { claudeDesktopLeaving } from "./leaving.ts";
import {
  DESKTOP_KEYS,
  desktopExtensions,
  desktopObstacles,
  desktopPath,
  forwardValues,
  readDesktopEntry,
  translateDesktopEntry,
} from "./servers.ts";

function claudeDesktopFiles(machine: Machine): [string] {
  return [desktopPath(machine, "claude_desktop_config.json")];
}

const MANAGED_DIRS = { linux: "/etc/claude-desktop", darwin: "", win32: "" };
const DEVICE_POLICY = {
  domain: "com.anthropic.claudefordesktop",
  registryKey: "Claude",
  // The second names a server from which the rest of the policy is fetched.
  settings: /isLocalDevMcpEnabled|bootstrapUrl/,
};

/** An administrator can turn off all the servers that a user adds. Values may be written as text. */
function judge(context: HarnessContext): Judge {
  const { machine } = context;
  const user = machine.platform === "linux" ? [join(policyDir(machine, MANAGED_DIRS), "managed-settings.json")] : [];
  const [{ path, document } = { path: "", document: {} as JsonObject }] = ruleLayers(context, { user });
  if (!/^(true|1)$/.test(String(document.isLocalDevMcpEnabled ?? true)))
    return () => ({ isBanned: true, barredBy: `isLocalDevMcpEnabled in ${path} turns off the user's servers` });
  const barredBy = document.bootstrapUrl
    ? `${path} takes policy from its bootstrapUrl, which we cannot read`
    : unreadPolicy(context, DEVICE_POLICY);
  return () => ({ barredBy });
}

function servers(context: HarnessContext): DeclaredServer[] {
  const { machine } = context;
  const layers = serverLayers(context, { user: claudeDesktopFiles(machine) });
  if (layers.length === 0) return [];
  return declareServers(context, layers, {
    source: "claude-desktop",
    key: "mcpServers",
    read: (entry) => readDesktopEntry(entry, machine),
    restrict: judge(context),
  });
}

export const claudeDesktop: Harness = {
  name: "claude-desktop",
  title: "Claude Desktop",
  client: { name: "claude-ai", pattern: /^claude-ai$/, traits: () => ({ hasNoProject: true }) },

  servers,
  judge,

  files: claudeDesktopFiles,
  key: "mcpServers",
  envKey: "env",

  launch: (launch) => ({ ...launch }),
  forward: forwardValues,

  carries: {
    entryKeys: DESKTOP_KEYS,
    layers: ["claude_desktop_config.json"],
    capabilities: COMMON_CAPABILITIES,
    pluginParts: [],
  },
  uncarried: desktopExtensions,
  sideEffects: (context) => importWarnings(context, "claude-desktop"),
  translate: translateDesktopEntry,
  ...claudeDesktopLeaving,
  obstacles: desktopObstacles,
  canAsk: false,
  hasUnreadSwitches: true,

  requestCost: everySchema({ isMeasured: false, toolName: (server, tool) => `${server}:${tool}` }),
};
