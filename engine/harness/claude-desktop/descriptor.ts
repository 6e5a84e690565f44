import { join } from "node:path";
import { appSettingsDir, type Machine } from "../../base/machine.ts";
import { type DeclaredServer, readEntry } from "../../config/declared-server.ts";
import type { Harness, HarnessContext } from "../harness.ts";
import { COMMON_KEYS, declareServers, pick, serverLayers } from "../layers.ts";
import { everySchema } from "../request-cost.ts";
import { verbatim } from "../translation.ts";

function claudeDesktopFiles(machine: Machine): [string] {
  return [join(appSettingsDir(machine), "Claude", "claude_desktop_config.json")];
}

function servers(context: HarnessContext): DeclaredServer[] {
  const { machine } = context;
  return declareServers(context, serverLayers(context, { user: claudeDesktopFiles(machine) }), {
    source: "claude-desktop",
    key: "mcpServers",
    read: (entry) => readEntry(pick(entry, COMMON_KEYS), { machine, expand: (text) => text }),
  });
}

export const claudeDesktop: Harness = {
  name: "claude-desktop",
  title: "Claude Desktop",
  client: { name: "claude-ai", pattern: /^claude-ai$/, traits: () => ({ hasNoProject: true }) },

  servers,

  files: claudeDesktopFiles,
  key: "mcpServers",
  envKey: "env",

  launch: (launch) => ({ ...launch }),

  translate: (entry) => verbatim(pick(entry, COMMON_KEYS)),
  canAsk: false,
  hasUnreadSwitches: true,

  requestCost: everySchema({ isMeasured: false, toolName: (server, tool) => `${server}:${tool}` }),
};
