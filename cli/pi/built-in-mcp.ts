import { join } from "node:path";
import { piAgentDir } from "../../engine/accounts/sandbox-rules.ts";
import { type JsonObject, stringsOf } from "../../engine/base/formats/json.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { matchesGlob } from "../../engine/capability/pattern.ts";
import { documentAt } from "./other-extensions.ts";
import type { Pi, PiContext } from "./pi-api.ts";

// When our `/mcp` replaces Pi's own MCP support, Pi advises removing us. An extension cannot prevent that. Only the
// person's settings or flags can, by turning that support off before it loads.

const BUILT_IN = "builtin:mcp";
export const OFF = `-${BUILT_IN}`;
const FLAGS_THAT_DISABLE = ["--no-mcp", "--no-extensions", "-ne"];
export const SCOPES = ["global", "project"] as const;
export type Scope = (typeof SCOPES)[number];

export function settingsPath(machine: Machine, scope: Scope): string {
  return join(scope === "global" ? piAgentDir(machine) : join(machine.cwd, ".pi"), "settings.json");
}

/** What a settings file says of it, if anything. Among a project's entries the last wins, and among the user's `-` does. */
export function isEnabledBy({ extensions }: JsonObject, scope: Scope): boolean | undefined {
  const entries = stringsOf(extensions).filter((entry) =>
    entry.startsWith("!") ? matchesGlob(entry.slice(1), BUILT_IN) : [OFF, `+${BUILT_IN}`].includes(entry),
  );
  if (entries.length === 0) return undefined;
  if (scope === "project") return entries.at(-1)?.startsWith("+");
  return !entries.includes(OFF) && entries.includes(`+${BUILT_IN}`);
}

/** Whether Pi has advised removing us, given that we registered `/mcp` while the extensions loaded. */
export function hasPiWarned(pi: Pi, context: PiContext, machine: Machine, argv: readonly string[]): boolean {
  if (!pi.registerMcpServer || argv.some((arg) => FLAGS_THAT_DISABLE.includes(arg))) return false;
  const said = (scope: Scope): boolean | undefined => isEnabledBy(documentAt(settingsPath(machine, scope)), scope);
  return (context.isProjectTrusted?.() ? said("project") : undefined) ?? said("global") ?? true;
}
