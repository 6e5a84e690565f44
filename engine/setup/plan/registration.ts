import { basename, isAbsolute, resolve } from "node:path";
import { withVariables } from "../../base/environment.ts";
import { RouterError } from "../../base/errors.ts";
import { realPathIfPresent } from "../../base/files/project.ts";
import { type JsonObject, objectOf, valueAt } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { memoize } from "../../base/memoize.ts";
import { hasEffect, toolNamed } from "../../capability/guards.ts";
import type { Settings } from "../../config/load.ts";
import { isRouter, ROUTER_NAME } from "../../config/router-command.ts";
import { userConfigPath } from "../../config/user-path.ts";
import type { HarnessContext, Launch, Ruling } from "../../harness/harness.ts";
import { resolveWorkspace } from "../../workspace/resolve.ts";
import { launcherPath, throughLauncher } from "../launcher/files.ts";
import { type PlanContext, projectsOf } from "./plan-context.ts";
import { isSameData } from "./same-data.ts";

/** Without either of these, nothing behind the router can be used. */
const NEEDED_TOOLS = ["find_capabilities", "call_capability"];

/** The router's entry in a harness. */
export interface Registration {
  readonly name: string;
  /** Absent if a plugin declares the router, in which case we do not edit the entry. */
  readonly entry?: JsonObject;
  /** What the entry runs, with its variables filled in. */
  readonly launch: Launch;
  /** Whether the entry starts `autorouter-mcp`, which ignores the rules in adopted entries. */
  readonly isOld: boolean;
  /** The machine as that router sees it, with the entry's `env` applied. */
  readonly machine: Machine;
}

export const registrationOf = memoize(({ harness, anywhere, machine }: PlanContext): Registration | undefined => {
  const [file] = harness.files(machine);
  const own = harness.servers(anywhere).find((it) => it.file === file && isRouter(it));
  const found = own ?? harness.plugins?.servers(anywhere).find(isRouter);
  if (found?.parsed.state !== "ready" || found.parsed.spec.transport !== "stdio") return undefined;
  const { command, args, env } = found.parsed.spec;
  return {
    name: found.name,
    entry: own && objectOf(valueAt(anywhere.files.document(file), [harness.key, own.name])),
    launch: { command, args },
    isOld: [command, ...args].some((word) => word.includes("autorouter-mcp")),
    machine: { ...withVariables(machine, env), home: resolve(env.AUTOROUTER_HOME || machine.home) },
  };
});

/** The settings of the router that this harness starts. Variables in its entry can make them differ from ours. */
export const routerSettings = memoize((context: PlanContext): Settings => {
  const registration = registrationOf(context);
  const isAsOurs = !registration || isSameData(registration.machine.env, context.machine.env);
  return (isAsOurs ? context.workspace : resolveWorkspace(registration.machine, context.dir)).settings;
});

/** Why the harness itself refuses every one of a server's `tools`, if it does. */
export function banOn(
  { isOff, isBanned, barredBy, policies = [] }: Ruling,
  tools: readonly string[],
): string | undefined {
  if (isOff) return "its settings leave it out";
  if (isBanned) return barredBy;
  const isDenied = (name: string): boolean => hasEffect("deny", policies, toolNamed(name));
  return tools.length > 0 && tools.every(isDenied) ? `a rule denies ${tools.join(", ")}` : undefined;
}

/** Why the harness forbids a router with this command, if it does. Hooks and conditional rules do not count as a ban. */
export function launchBan(context: PlanContext, harnessContext: HarnessContext, launch: Launch): string | undefined {
  const spec = { transport: "stdio", ...launch, env: {}, inherit: "all" } as const;
  const name = registrationOf(context)?.name ?? ROUTER_NAME;
  const ruling = context.harness.judge?.(harnessContext)(name, { state: "ready", spec }, true);
  const ownCheck = context.harness.permissions?.routerBan;
  if (ruling && ownCheck) return banOn(ruling, []) ?? ownCheck(harnessContext);
  return ruling && NEEDED_TOOLS.map((tool) => banOn(ruling, [tool])).find(Boolean);
}

/**
 * The command that we write into the entry. It is the launcher, unless an allow list admits only the direct command, which
 * is what earlier releases wrote.
 */
export const launchToWrite = memoize((context: PlanContext): Launch => {
  const { launch: direct, usesLauncher, machine, anywhere, here } = context;
  if (!usesLauncher) return direct;
  const launcher = throughLauncher(machine);
  const needsDirect = (where: HarnessContext): boolean =>
    here.files.attempt(() => !!launchBan(context, where, launcher) && !launchBan(context, where, direct), false);
  const projects = here.files.attempt(() => projectsOf(context), [here]);
  return [anywhere, ...projects].some(needsDirect) ? direct : launcher;
});

/** Whether the router's entry names the program of another installed copy. */
export function startsOtherCopy(context: PlanContext): boolean {
  const registration = registrationOf(context);
  const [program = ""] = context.launch.args;
  if (!registration?.entry || registration.launch.args.includes(launcherPath(context.machine))) return false;
  return [registration.launch.command, ...registration.launch.args]
    .flatMap((word) => (isAbsolute(word) && realPathIfPresent(word)) || [])
    .some((path) => path !== realPathIfPresent(program) && basename(path) === basename(program));
}

/** Why the harness forbids the router in a project, if it does: as it is registered, or as an adopt would register it. */
export function routerBan(context: PlanContext, harnessContext: HarnessContext): string | undefined {
  const registration = registrationOf(context);
  const present = registration && !registration.isOld ? [registration.launch] : [];
  const planned = present.length === 0 || startsOtherCopy(context) ? [launchToWrite(context)] : [];
  return [...present, ...planned].map((launch) => launchBan(context, harnessContext, launch)).find(Boolean);
}

/** An error if the harness's router could not serve moved servers: it reads another config file, or it is banned. */
export function routerFault(context: PlanContext, harnessContext = context.anywhere): RouterError | undefined {
  const { harness, machine } = context;
  const [ours, its] = [machine, registrationOf(context)?.machine ?? machine].map((it) => userConfigPath(it));
  if (ours !== its) {
    return new RouterError("refused", `The router in ${harness.title} reads ${its}, not ${ours}.`, {
      fix: "Run this command with the AUTOROUTER_ variables of its entry.",
    });
  }
  const ban = routerBan(context, harnessContext);
  const fix = `Allow "${ROUTER_NAME}" there first.`;
  return ban ? new RouterError("refused", `${harness.title} would not use the router: ${ban}.`, { fix }) : undefined;
}
