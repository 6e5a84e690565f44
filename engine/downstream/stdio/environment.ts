import { joinedEnv, unsetting } from "../../base/environment.ts";
import type { Env, Machine } from "../../base/machine.ts";
import { looksSecret } from "../../config/secrets.ts";
import type { StdioSpec } from "../../config/server-spec.ts";
import { namesIn, SECRETS_ONLY } from "../../config/store-variables.ts";

type Surroundings = Pick<Machine, "env" | "platform">;

function inheritedBy({ inherit }: StdioSpec, machine: Surroundings): Env {
  const { env } = machine;
  if (typeof inherit !== "string") return Object.fromEntries(inherit.map((name) => [name, env[name]]));
  const secret = inherit === "all" ? [] : Object.keys(env).filter(looksSecret);
  return joinedEnv(machine, env, unsetting([SECRETS_ONLY, ...namesIn(env[SECRETS_ONLY]), ...secret]));
}

/** The variables with which a server starts, given the router's own. */
export function environmentOf(spec: StdioSpec, machine: Surroundings): Env {
  return joinedEnv(machine, inheritedBy(spec, machine), spec.inherited, unsetting(spec.unset ?? []), spec.env);
}
