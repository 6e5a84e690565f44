import { basename, isAbsolute } from "node:path";
import { type Problem, RouterError } from "../../base/errors.ts";
import { type JsonObject, objectOf, stringOf, valueAt } from "../../base/formats/json.ts";
import { isThisMachine, networkVariablesIn, PROXY_VARIABLES } from "../../base/http/network.ts";
import { type Env, type Machine, resolveUserPath } from "../../base/machine.ts";
import { addressVariables } from "../../config/provider-variables.ts";
import { ROUTER_NAME } from "../../config/router-command.ts";
import { furtherStoreVariables, locatingVariables, namesIn, SECRETS_ONLY } from "../../config/store-variables.ts";
import type { CallLimits, EntrySetting, Launch } from "../../harness/harness.ts";
import { serverTable } from "../../harness/layers.ts";
import { HARNESSES } from "../../harness/registry.ts";
import { referencesIn } from "../../harness/translation.ts";
import { isLauncherAs, launcherPath, recordFor } from "../launcher/files.ts";
import { packageRunnerOf } from "../update/installation.ts";
import type { Change } from "./change.ts";
import { Draft } from "./draft.ts";
import { editOf, NO_PLAN, type Plan } from "./plan.ts";
import type { PlanContext } from "./plan-context.ts";
import { launchBan, launchToWrite, type Registration, registrationOf, startsOtherCopy } from "./registration.ts";
import { isSameData } from "./same-data.ts";

/**
 * These locate our files. They are copied into the entry, because a harness started from the desktop does not get the
 * shell's variables.
 */
const PATH_VARIABLES = ["AUTOROUTER_CONFIG", "AUTOROUTER_HOME", "AUTOROUTER_CACHE_DIR"];
/** The router needs these to find the harnesses' files. */
const LOCATING_VARIABLES = HARNESSES.flatMap(({ homeVariable }) => homeVariable ?? []);

/**
 * The proxy and CA variables that an HTTP server needs. For one on another machine that is every proxy variable, set or
 * not, since its harness would follow one that is set later, on another network.
 */
function networkVariables(address: string, env: Env): string[] {
  const url = URL.parse(address);
  return [...(!url || !isThisMachine(url) ? PROXY_VARIABLES : []), ...networkVariablesIn(env)];
}

/** The environment variables that these entries of our config use. An unset variable with a default is left out. */
export function variablesOf(entries: readonly unknown[], { env }: Machine): string[] {
  return entries
    .map(objectOf)
    .flatMap(({ adoptedFrom, inheritEnv, bearerTokenEnv, ...launch }) => [
      ...[...(launch.expand === false ? [] : referencesIn(launch))]
        .filter(([name, fallback]) => !name.startsWith("workspaceFolder") && (!fallback || name in env))
        .map(([name]) => name),
      ...(Array.isArray(inheritEnv) ? inheritEnv : []),
      ...(stringOf(bearerTokenEnv) ? [bearerTokenEnv] : []),
      ...(launch.url ? networkVariables(String(launch.url), env) : []),
    ]);
}

export interface RegistrationOptions {
  /** Also rewrite an existing entry, so that it starts this copy of the router with the current options. */
  readonly isRenewed: boolean;
  /** The variables that the harness must pass on for the servers behind the router. */
  readonly variables: readonly string[];
  /** The longest time limits among those servers. */
  readonly limits?: CallLimits;
  readonly env?: Readonly<Record<string, string>>;
}

function launchSettings({ harness }: PlanContext, launch: Launch): EntrySetting[] {
  return Object.entries(harness.launch(launch)).map(([key, value]): EntrySetting => [[key], value]);
}

/** The command of a new or renewed entry. An entry keeps its own if an allow list admits that and none of ours. */
export function renewedLaunch(context: PlanContext): Launch {
  const [registration, launch] = [registrationOf(context), launchToWrite(context)];
  const isBanned = (it: Launch): boolean => !!launchBan(context, context.anywhere, it);
  return registration && !registration.isOld && isBanned(launch) && !isBanned(registration.launch)
    ? registration.launch
    : launch;
}

export function runsLauncher({ machine }: PlanContext, { args }: Launch): boolean {
  return args.includes(launcherPath(machine));
}

/** Adds writing the launcher to a plan, if the entry will run it and it is missing or starts something else. */
function withLauncher(context: PlanContext, launch: Launch, plan: Plan): Plan {
  const { machine, usesLauncher } = context;
  if (!usesLauncher || !runsLauncher(context, launch) || isLauncherAs(machine, recordFor(machine, context.launch)))
    return plan;
  const name = registrationOf(context)?.name ?? ROUTER_NAME;
  const step = { action: "update", kind: "router", name, reason: `writes ${launcherPath(machine)}` } as const;
  return { ...plan, steps: plan.steps.length > 0 ? plan.steps : [step], writesLauncher: true };
}

/**
 * The settings that have the harness pass variables on. A renewed entry also gets those of secret stores, whether or not
 * a secret is set up yet. Those may be a vault's token, so any that is passed only for that is marked, and no server gets it.
 */
function forwarding(
  { harness, machine }: PlanContext,
  entry: JsonObject,
  { isRenewed, variables }: RegistrationOptions,
): EntrySetting[] {
  const forward = (names: readonly string[]): EntrySetting[] =>
    harness.forward?.(entry, [...new Set(names)], machine) ?? [];
  const needed = [...variables, ...addressVariables(variables, machine.env)];
  const all = isRenewed ? [...LOCATING_VARIABLES, ...locatingVariables(machine), ...needed] : needed;
  const further = isRenewed ? furtherStoreVariables(machine.env) : [];
  const added = further.filter((name) => !isSameData(forward([...all, name]), forward(all)));
  const markPath = [harness.envKey, SECRETS_ONLY];
  const marked = [...new Set([...namesIn(valueAt(entry, markPath)), ...added])].filter(
    (name) => !needed.includes(name),
  );
  return [...forward([...all, ...added]), [markPath, marked.join(",") || undefined]];
}

function entrySettings(context: PlanContext, entry: JsonObject, registering: RegistrationOptions): EntrySetting[] {
  const { harness, machine, workspace } = context;
  const { isRenewed, limits, env } = registering;
  const forwarded = [
    ...forwarding(context, entry, registering),
    ...((limits && harness.raiseLimits?.(entry, limits, context.anywhere)) ?? []),
  ];
  if (!isRenewed) return forwarded;
  const paths = PATH_VARIABLES.flatMap((name) =>
    machine.env[name] ? [[name, resolveUserPath(machine.env[name], machine, machine.cwd)]] : [],
  );
  const launch = renewedLaunch(context);
  const options = harness.entryOptions?.(workspace.settings.expose !== "all") ?? {};
  return [
    ...(launch === registrationOf(context)?.launch ? [] : launchSettings(context, launch)),
    ...Object.entries(options).map(([key, value]): EntrySetting => [[key], value]),
    ...Object.entries({ ...Object.fromEntries(paths), ...env }).map(
      ([name, value]): EntrySetting => [[harness.envKey, name], value],
    ),
    ...forwarded,
  ];
}

function newEntry(context: PlanContext, options: RegistrationOptions): Change {
  const { harness, machine, anywhere } = context;
  const [path] = harness.files(machine);
  if (Object.hasOwn(serverTable({ path, document: anywhere.files.document(path) }, harness.key), ROUTER_NAME)) {
    throw new RouterError("refused", `${path}: the entry "${ROUTER_NAME}" is turned off, or starts something else.`, {
      fix: "Turn it on, rename it or remove it.",
    });
  }
  const entry = new Draft("the router's entry", "{}");
  for (const [key, value] of entrySettings(context, {}, { ...options, isRenewed: true })) {
    if (value !== undefined) entry.set(key, value);
  }
  return { kind: "member", path: [harness.key, ROUTER_NAME], after: entry.get([]), isRouter: true };
}

/** Warns if the entry names a copy in a package runner's cache. If the cache is emptied, the harness loses all routed servers. */
function temporaryCopyWarnings({ harness }: PlanContext, launch: Launch): Problem[] {
  const runner = packageRunnerOf(launch.args[0] ?? "");
  const message = `${harness.title} will start this copy from the cache of ${runner}, which may be emptied at any time.`;
  return runner ? [{ message, fix: `Install it, then run: autorouter init --target ${harness.name}` }] : [];
}

/** Registers the router, or brings its entry up to date. What the user added to that entry stays. */
export function planRegistration(context: PlanContext, options: RegistrationOptions): Plan {
  const registration = registrationOf(context);
  const { harness, machine } = context;
  const [file] = harness.files(machine);
  const launch = renewedLaunch(context);
  const notes = temporaryCopyWarnings(context, launch);
  if (!registration) {
    const steps = [{ action: "register", kind: "router", name: ROUTER_NAME } as const];
    return withLauncher(context, launch, {
      steps,
      edits: [editOf(file, "harness", newEntry(context, options))],
      notes,
    });
  }
  const { entry } = registration;
  const update = planEntryUpdate(context, registration, entry ? entrySettings(context, entry, options) : []);
  return options.isRenewed && entry ? withLauncher(context, launch, { ...update, notes }) : update;
}

function planEntryUpdate(
  { harness, machine }: PlanContext,
  { name, entry }: Registration,
  settings: readonly EntrySetting[],
): Plan {
  const [file] = harness.files(machine);
  const due = settings.filter(([path, value]) => !isSameData(valueAt(entry, path), value));
  const changes = due.map(
    ([path, after]): Change => ({
      kind: "member",
      path: [harness.key, name, ...path],
      before: valueAt(entry, path),
      after,
    }),
  );
  const reason = `sets ${due.map(([path]) => path.join(".")).join(", ")}`;
  return {
    steps: due.length > 0 ? [{ action: "update", kind: "router", name, reason }] : [],
    edits: [editOf(file, "harness", ...changes)],
  };
}

/** Whether this is the command that an earlier release wrote: Node and the package by their paths, and nothing else. */
function isDirectLaunch({ command, args: [program = "", ...rest] }: Launch): boolean {
  const arePaths = isAbsolute(command) && isAbsolute(program);
  return (
    arePaths &&
    /^node(js)?(-?\d+)?(\.exe)?$/.test(basename(command)) &&
    basename(program) === "autorouter.cjs" &&
    isSameData(rest, ["serve"])
  );
}

/** Makes the router's entry run `launchToWrite`, unless that would change whether the harness admits it. */
function planSwitch(context: PlanContext, registration: Registration): Plan {
  const launch = launchToWrite(context);
  if ([registration.launch, launch].some((it) => launchBan(context, context.anywhere, it))) return NO_PLAN;
  const update = planEntryUpdate(context, registration, launchSettings(context, launch));
  return withLauncher(context, launch, { ...update, notes: temporaryCopyWarnings(context, launch) });
}

/** Moves an entry that an earlier release wrote to the launcher, or mends the launcher that the entry runs. */
export function planLauncher(context: PlanContext): Plan {
  const registration = registrationOf(context);
  if (!registration?.entry || registration.isOld) return NO_PLAN;
  const isDirect = isDirectLaunch(registration.launch) && !runsLauncher(context, registration.launch);
  const isMoved = isDirect && runsLauncher(context, launchToWrite(context));
  return isMoved ? planSwitch(context, registration) : withLauncher(context, registration.launch, NO_PLAN);
}

/** If the router's entry starts another installed copy, makes it start this one. Undefined if it must not. */
export function planSwitchToThisCopy(context: PlanContext): Plan | undefined {
  const registration = registrationOf(context);
  if (!registration || !startsOtherCopy(context)) return planLauncher(context);
  const plan = planSwitch(context, registration);
  return plan.edits.length > 0 ? plan : undefined;
}
