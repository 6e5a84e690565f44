import type { Env, Machine } from "../../base/machine.ts";
import { findProgram } from "../../base/programs.ts";
import { looksSecret } from "../../config/secrets.ts";
import type { StdioSpec } from "../../config/server-spec.ts";
import { namesIn, SECRETS_ONLY } from "../../config/store-variables.ts";

function inheritedBy({ inherit }: StdioSpec, env: Env): Env {
  const withheld = [SECRETS_ONLY, ...namesIn(env[SECRETS_ONLY])];
  const isInherited = (name: string): boolean => !withheld.includes(name) && (inherit === "all" || !looksSecret(name));
  const names = typeof inherit === "string" ? Object.keys(env).filter(isInherited) : inherit;
  return Object.fromEntries(names.map((name) => [name, env[name]]));
}

/** The variables with which a server starts, given the router's own. */
export function environmentOf(spec: StdioSpec, env: Env): Env {
  const kept = Object.entries({ ...inheritedBy(spec, env), ...spec.inherited }).filter(
    ([name, value]) => value !== undefined && !spec.unset?.includes(name),
  );
  return { ...Object.fromEntries(kept), ...spec.env };
}

/** A server that inherits no `PATH` is still looked for in the router's. */
export function locatedCommand(command: string, env: Env, machine: Machine): string {
  if (env.PATH !== undefined || command.includes("/") || machine.platform === "win32") return command;
  return findProgram(command, machine.env) ?? command;
}
