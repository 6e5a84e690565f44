import { resolve } from "node:path";
import { RouterError } from "../../base/errors.ts";
import { type JsonObject, objectOf, valueAt } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { memoize } from "../../base/memoize.ts";
import { isGuarded, NO_PATTERNS } from "../../capability/guards.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import type { Settings } from "../../config/load.ts";
import { isRouterCommand } from "../../config/router-command.ts";
import { userConfigPath } from "../../config/user-path.ts";
import type { HarnessContext, Ruling } from "../../harness/harness.ts";
import { resolveWorkspace } from "../../workspace/resolve.ts";
import type { Scene } from "./plan-context.ts";
import { isSameData } from "./same-data.ts";

export const ROUTER_NAME = "autorouter";
/** Without either of these, nothing behind the router can be used. */
const NEEDED_TOOLS = ["find_capabilities", "call_capability"];

/** The router's entry in a harness. */
export interface Registration {
  readonly name: string;
  /** Absent if a plugin brings it, so that it is not ours to edit. */
  readonly entry?: JsonObject;
  /** It starts `autorouter-mcp`, which knows nothing of the rules in an adopted entry. */
  readonly isOld: boolean;
  /** The surroundings of the router that it starts. */
  readonly machine: Machine;
}

export function isRouter({ reading }: Pick<DeclaredServer, "reading">): boolean {
  return reading.state === "ready" && isRouterCommand(reading.spec);
}

export const registrationOf = memoize(({ target, anywhere, machine }: Scene): Registration | undefined => {
  const [file] = target.files(machine);
  const own = target.servers(anywhere).find((it) => it.file === file && isRouter(it));
  const found = own ?? target.plugins?.servers(anywhere).find(isRouter);
  if (found?.reading.state !== "ready" || found.reading.spec.transport !== "stdio") return undefined;
  const { command, args, env } = found.reading.spec;
  return {
    name: found.name,
    entry: own && objectOf(valueAt(anywhere.files.document(file), [target.key, own.name])),
    isOld: [command, ...args].some((word) => word.includes("autorouter-mcp")),
    machine: { ...machine, env: { ...machine.env, ...env }, home: resolve(env.AUTOROUTER_HOME || machine.home) },
  };
});

/** The settings that the harness's router runs under, which the variables of its entry may override. */
export const routerSettings = memoize((scene: Scene): Settings => {
  const registration = registrationOf(scene);
  const isAsOurs = !registration || isSameData(registration.machine.env, scene.machine.env);
  return (isAsOurs ? scene.workspace : resolveWorkspace(registration.machine, scene.dir)).settings;
});

/** Why the harness itself refuses every one of a server's `tools`, if it does. */
export function banOn(
  { isOff, isBanned, barredBy, policies = [] }: Ruling,
  tools: readonly string[],
): string | undefined {
  if (isOff) return "its settings leave it out";
  if (isBanned) return barredBy;
  const isDenied = (name: string): boolean =>
    isGuarded("exclude", { id: name, kind: "tool", name, description: "", keywords: [] }, NO_PATTERNS, {
      aliases: [],
      policies,
    });
  return tools.length > 0 && tools.every(isDenied) ? `a rule denies ${tools.join(", ")}` : undefined;
}

/** Why the harness would not let the model use the router in a project. A hook or a condition on its tools is no bar. */
export function routerBan(scene: Scene, context: HarnessContext): string | undefined {
  const spec = { transport: "stdio", ...scene.launch, env: {}, inherit: "all" } as const;
  const name = registrationOf(scene)?.name ?? ROUTER_NAME;
  const ruling = scene.target.judge?.(context)(name, { state: "ready", spec }, true);
  return ruling && NEEDED_TOOLS.map((tool) => banOn(ruling, [tool])).find(Boolean);
}

/** Why the harness's router would not serve what we take out of the harness, if it would not. */
export function routerFault(scene: Scene, context = scene.anywhere): RouterError | undefined {
  const { target, machine } = scene;
  const [ours, its] = [machine, registrationOf(scene)?.machine ?? machine].map((it) => userConfigPath(it));
  if (ours !== its) {
    return new RouterError("refused", `The router in ${target.title} reads ${its}, not ${ours}.`, {
      fix: "Run this command with the AUTOROUTER_ variables of its entry.",
    });
  }
  const ban = routerBan(scene, context);
  const fix = `Allow "${ROUTER_NAME}" there first.`;
  return ban ? new RouterError("refused", `${target.title} would not use the router: ${ban}.`, { fix }) : undefined;
}
