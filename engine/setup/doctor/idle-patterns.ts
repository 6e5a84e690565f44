import { isGuarded } from "../../capability/guards.ts";
import type { Capability } from "../../capability/types.ts";
import { isOnAllowList } from "../../workspace/allow-list.ts";
import type { RoutedServer, Workspace } from "../../workspace/types.ts";
import { couldCover } from "../uninstall/lost-guards.ts";

export interface IdlePattern {
  readonly setting: string;
  readonly pattern: string;
}

/** A capability, whether or not it is excluded, with its server if it has one. */
export type Offered = readonly [Capability, RoutedServer?];

/** The patterns that match no capability. A mistyped guard protects nothing, and only `doctor` reports it. */
export function idlePatterns(workspace: Workspace, offered: readonly Offered[]): IdlePattern[] {
  const { exclude, confirm, ask, allow, alwaysExpose, spillOverrides } = workspace.settings;
  const matches = (setting: string, pattern: string): boolean =>
    offered.some(([capability, server]) =>
      setting === "allow"
        ? isOnAllowList([pattern], workspace, capability)
        : isGuarded("confirm", capability, { exclude: [], ask: [], confirm: [pattern] }, server),
    );
  // A disabled server is not listed, so a pattern that may be for it must not look mistyped.
  const disabled = [...workspace.disabled.values()].flatMap(({ name, aliases }) => [name, ...aliases]);
  const isIdle = (setting: string, pattern: string): boolean =>
    !matches(setting, pattern) && !disabled.some((name) => couldCover(pattern, name));
  // A bare server name in `alwaysExpose` matches no tool, but it does have an effect: `adopt` skips that server.
  const servers = new Set(offered.map(([{ server }]) => server?.toLowerCase()));
  const exposed = alwaysExpose.filter((pattern) => !servers.has(pattern.toLowerCase()));
  return Object.entries({
    exclude,
    confirm,
    ask,
    allow,
    alwaysExpose: exposed,
    spillOverrides: Object.keys(spillOverrides),
  }).flatMap(([setting, patterns]) =>
    patterns.filter((pattern) => isIdle(setting, pattern)).map((pattern) => ({ setting, pattern })),
  );
}
