import { isAbsolute, join } from "node:path";
import { objectOf } from "../../base/formats/json.ts";
import { parseJsonc } from "../../base/formats/jsonc.ts";
import { sqliteRows } from "../../base/formats/sqlite.ts";
import type { Machine } from "../../base/machine.ts";
import { unreadPolicy } from "../device-policy.ts";
import type { HarnessContext } from "../harness.ts";

// What opencode records for itself: its projects, and the organisations whose config it fetches.

const PROFILE = { domain: "ai.opencode.managed", settings: /permission|tools|mcp|plugin/ };

export function dataDir({ env, home }: Machine): string {
  return join((!env.AUTOROUTER_HOME && env.XDG_DATA_HOME) || join(home, ".local", "share"), "opencode");
}

export function databasePath(machine: Machine): string {
  const name = machine.env.OPENCODE_DB || "opencode.db";
  return isAbsolute(name) ? name : join(dataDir(machine), name);
}

/** The address of an organisation that the user signed in to, and whose `.well-known/opencode` is then config. */
function wellKnownSite({ machine, files }: HarnessContext): string | undefined {
  const { OPENCODE_AUTH_CONTENT: content } = machine.env;
  const path = join(dataDir(machine), "auth.json");
  // The file changes whenever a token is renewed, so it is parsed only if it can matter.
  const text = content || files.text(path);
  if (!text?.includes("wellknown")) return undefined;
  const logins = parseJsonc(content ? "OPENCODE_AUTH_CONTENT" : path, text);
  return Object.keys(logins).find((site) => objectOf(logins[site]).type === "wellknown");
}

/** Says where opencode gets config that we cannot read, if it does. Such config may hold any rule. */
export function unreadConfig(context: HarnessContext): string | undefined {
  const site = wellKnownSite(context);
  return site ? `opencode takes config from ${site}, which we cannot read` : unreadPolicy(context, PROFILE);
}

/** `unreadConfig` for an organisation in opencode's console. Its database changes too often for a session to watch. */
export function consoleConfig({ machine }: HarnessContext): string | undefined {
  const isActive = sqliteRows(databasePath(machine), "account_state").some((row) => row.active_org_id);
  return isActive ? "opencode takes config from an organisation in its console, which we cannot read" : undefined;
}

export function knownProjects({ machine, files }: HarnessContext): string[] {
  const rows = files.attempt(() => sqliteRows(databasePath(machine), "project"), []);
  // All folders outside a repository share one row, whose path is the root.
  return rows.flatMap(({ worktree }) => (typeof worktree === "string" && worktree !== "/" ? worktree : []));
}
