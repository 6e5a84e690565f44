import { type Problem, RouterError } from "../../base/errors.ts";
import { type JsonObject, objectOf, stringOf, valueAt } from "../../base/formats/json.ts";
import { type Machine, resolveUserPath } from "../../base/machine.ts";
import type { EntrySetting, Harness } from "../../harness/harness.ts";
import { serverTable } from "../../harness/layers.ts";
import { HARNESSES } from "../../harness/registry.ts";
import { referencesIn } from "../../harness/translation.ts";
import { passingRunner } from "../update/installation.ts";
import type { Change } from "./change.ts";
import { Draft } from "./draft.ts";
import { editOf, type Plan } from "./plan.ts";
import type { Scene } from "./plan-context.ts";
import { ROUTER_NAME, registrationOf } from "./registration.ts";
import { isSameData } from "./same-data.ts";

/** They say where our files are, and a harness that is started from the desktop has no shell to get them from. */
const PINNED_VARIABLES = ["AUTOROUTER_CONFIG", "AUTOROUTER_HOME", "AUTOROUTER_CACHE_DIR"];
/** The router needs these to find the harnesses' files. */
const LOCATING_VARIABLES = HARNESSES.flatMap(({ homeVariable }) => homeVariable ?? []);

/** The variables that entries of ours take from the router's environment. One that is unset may rely on its default. */
export function variablesOf(entries: readonly unknown[], { env }: Machine): string[] {
  return entries
    .map(objectOf)
    .flatMap(({ adoptedFrom, inheritEnv, bearerTokenEnv, ...launch }) => [
      ...[...(launch.expand === false ? [] : referencesIn(launch))]
        .filter(([name, fallback]) => !name.startsWith("workspaceFolder") && (!fallback || name in env))
        .map(([name]) => name),
      ...(Array.isArray(inheritEnv) ? inheritEnv : []),
      ...(stringOf(bearerTokenEnv) ? [bearerTokenEnv] : []),
    ]);
}

export interface RegistrationWish {
  /** Also point an entry that exists at this copy, with all its marks. */
  readonly isRenewed: boolean;
  /** What the servers behind the router need of the harness's environment. */
  readonly variables: readonly string[];
  /** The longest that one of their calls may take. */
  readonly callTimeoutSec?: number;
  readonly env?: Readonly<Record<string, string>>;
}

/** The harness now times the router's calls, so it must wait as long as it did for the slowest server. */
function longerTimeout({ callTimeout }: Harness, entry: JsonObject, seconds = 0): EntrySetting[] {
  if (!callTimeout) return [];
  const { key, perSecond, defaultSec } = callTimeout;
  return seconds * perSecond > Number(entry[key] ?? defaultSec * perSecond) ? [[[key], seconds * perSecond]] : [];
}

function entrySettings(
  scene: Scene,
  entry: JsonObject,
  { isRenewed, variables, callTimeoutSec, env }: RegistrationWish,
): EntrySetting[] {
  const { target, machine, workspace, launch } = scene;
  const names = [...new Set([...(isRenewed ? LOCATING_VARIABLES : []), ...variables])];
  const forwarded = [
    ...(target.forward?.(entry, names, machine) ?? []),
    ...longerTimeout(target, entry, callTimeoutSec),
  ];
  if (!isRenewed) return forwarded;
  const pinned = PINNED_VARIABLES.flatMap((name) =>
    machine.env[name] ? [[name, resolveUserPath(machine.env[name], machine, machine.cwd)]] : [],
  );
  const members = { ...target.launch(launch), ...target.marks?.(workspace.settings.expose !== "all") };
  return [
    ...Object.entries(members).map(([key, value]): EntrySetting => [[key], value]),
    ...Object.entries({ ...Object.fromEntries(pinned), ...env }).map(
      ([name, value]): EntrySetting => [[target.envKey, name], value],
    ),
    ...forwarded,
  ];
}

function newEntry(scene: Scene, wish: RegistrationWish): Change {
  const { target, machine, anywhere } = scene;
  const [path] = target.files(machine);
  if (Object.hasOwn(serverTable({ path, document: anywhere.files.document(path) }, target.key), ROUTER_NAME)) {
    throw new RouterError("refused", `${path}: the entry "${ROUTER_NAME}" is turned off, or starts something else.`, {
      fix: "Turn it on, rename it or remove it.",
    });
  }
  const entry = new Draft("the router's entry", "{}");
  for (const [key, value] of entrySettings(scene, {}, { ...wish, isRenewed: true })) {
    if (value !== undefined) entry.set(key, value);
  }
  return { kind: "member", path: [target.key, ROUTER_NAME], after: entry.get([]), isRouter: true };
}

/** A harness that loses this copy loses every server behind it. */
function fleetingCopy({ launch, target }: Scene): Problem[] {
  const runner = passingRunner(launch.args[0] ?? "");
  const message = `${target.title} will start this copy from the cache of ${runner}, which may be emptied at any time.`;
  return runner ? [{ message, fix: `Install it, then run: autorouter init --target ${target.name}` }] : [];
}

/** Registers the router, or brings its entry up to date. What the user added to that entry stays. */
export function planRegistration(scene: Scene, wish: RegistrationWish): Plan {
  const registration = registrationOf(scene);
  const { target, machine } = scene;
  const [file] = target.files(machine);
  if (!registration) {
    const steps = [{ action: "register", kind: "router", name: ROUTER_NAME } as const];
    return { steps, edits: [editOf(file, "harness", newEntry(scene, wish))], notes: fleetingCopy(scene) };
  }
  const { name, entry } = registration;
  const settings = entry ? entrySettings(scene, entry, wish) : [];
  const due = settings.filter(([path, value]) => !isSameData(valueAt(entry, path), value));
  const changes = due.map(
    ([path, after]): Change => ({
      kind: "member",
      path: [target.key, name, ...path],
      before: valueAt(entry, path),
      after,
    }),
  );
  const reason = `sets ${due.map(([path]) => path.join(".")).join(", ")}`;
  return {
    steps: due.length > 0 ? [{ action: "update", kind: "router", name, reason }] : [],
    edits: [editOf(file, "harness", ...changes)],
    notes: wish.isRenewed ? fleetingCopy(scene) : [],
  };
}
