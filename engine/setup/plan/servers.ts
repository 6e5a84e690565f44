import { messageOf, type Problem } from "../../base/errors.ts";
import { isObject, type JsonObject, listOf, objectOf, valueAt } from "../../base/formats/json.ts";
import type { Path } from "../../base/formats/splice.ts";
import { memoize } from "../../base/memoize.ts";
import { quoteFlag } from "../../base/shell-quoting.ts";
import { fewOf } from "../../base/text.ts";
import { serverNameInIds } from "../../capability/id.ts";
import type { ServerSpec } from "../../config/server-spec.ts";
import { userConfigPath } from "../../config/user-path.ts";
import { permissionsKey } from "../../harness/carried-permissions.ts";
import type { Harness, HarnessContext } from "../../harness/harness.ts";
import { HARNESSES, sourcesNamed } from "../../harness/registry.ts";
import { disabledGap, disabledIn } from "../../workspace/disabled-servers.ts";
import { userServer } from "../../workspace/resolve.ts";
import type { RoutedServer } from "../../workspace/types.ts";
import { journalPaths, readJournal } from "../apply/journal.ts";
import { keyRefusal } from "./carried.ts";
import type { Change } from "./change.ts";
import {
  disabledRefusal,
  entryRefusal,
  judge,
  type MoveCandidate,
  obstaclesAnywhere,
  obstaclesIn,
  READ_IN_PLACE,
  refusalAsDisabled,
  routedAs,
} from "./eligibility.ts";
import { differences, isSameLaunch, launchKey, replacement, specIn, translated, widening } from "./our-entry.ts";
import { ownServersIn } from "./own-entries.ts";
import { carriedKeys } from "./permissions.ts";
import { editOf, type Findings, type Plan, type Refusal, skip } from "./plan.ts";
import type { PlanContext } from "./plan-context.ts";
import { renumbering } from "./renumbering.ts";
import { isSameData } from "./same-data.ts";
import { projectKeyFor, twinRefusal, type UserEntry, userEntries } from "./user-entries.ts";

export interface ServerPlanOptions {
  readonly isForced: boolean;
  /** The servers whose entry in the harness replaces a different one of that name in our config. */
  readonly replace?: readonly string[];
  /** A reason to leave an entry in its harness without checking it, such as `--keep`. */
  stays(entry: UserEntry): Refusal | undefined;
}

export interface ServerPlan extends Plan {
  /** The entries that move, as our config will have them. */
  readonly moved: readonly JsonObject[];
}

/** The servers that a harness's rule keeps the router from offering: the reason for each, by `launchKey`. */
const barsByLaunch = memoize(({ workspace, here }: PlanContext) => {
  const declared = sourcesNamed(workspace.settings.import).flatMap((source) =>
    here.files.attempt(() => source.servers(here), []),
  );
  return new Map(
    declared.flatMap(({ parsed, barredBy }) =>
      barredBy && parsed.state === "ready" ? [[launchKey(parsed.spec), barredBy]] : [],
    ),
  );
});

/** A cache for `madeByOtherAdopt`: for each harness, the entries that its adopts created, by key path. */
const madeEntries = memoize((_: PlanContext) => new Map<string, Map<string, JsonObject | undefined>>());

/**
 * The entry as an adopt from another harness created it, if one did. It goes into this journal too, so that whichever
 * harness is restored last removes it.
 */
function madeByOtherAdopt(context: PlanContext, path: Path, present: unknown): JsonObject | undefined {
  const madeBy = (harnessName: string): Map<string, JsonObject | undefined> => {
    const changes = journalPaths(context.machine, harnessName)
      .flatMap((journal) => readJournal(journal).edits ?? [])
      .flatMap(({ changes }) => changes.filter((it) => it.kind === "server"));
    return new Map(changes.toReversed().map((it) => [it.path.join("\0"), it.entry]));
  };
  const known = madeEntries(context);
  const others = Object.keys(objectOf(objectOf(present).adoptedFrom)).filter((it) => it !== context.harness.name);
  for (const harnessName of others) known.set(harnessName, known.get(harnessName) ?? madeBy(harnessName));
  return others.map((harnessName) => known.get(harnessName)?.get(path.join("\0"))).find(Boolean);
}

/** An entry in our config's format, with the launch that it has in its harness, or why we cannot stand in for it. */
export function understand(context: PlanContext, entry: UserEntry): Refusal | { ours: JsonObject; spec: ServerSpec } {
  const { parsed } = entry.declared;
  const refusal = entryRefusal(entry.declared, context) ?? keyRefusal(context.harness, entry.value);
  if (refusal || parsed.state !== "ready") return refusal ?? { message: "it is turned off" };
  try {
    return { ours: translated(context, entry, parsed.spec), spec: parsed.spec };
  } catch (error) {
    return { message: messageOf(error), fix: READ_IN_PLACE };
  }
}

/** The server to check. It keeps its name and key from the catalog if it has them, to reuse its grant and list. */
function launchable(
  { here, workspace }: PlanContext,
  { declared, project, harnessContext }: UserEntry,
  ours: JsonObject,
  written: ServerSpec,
): RoutedServer {
  const own = specIn(here, ours) ?? written;
  const spec = written.transport === "stdio" ? own : { ...own, network: written.network };
  const isElsewhere = project !== undefined && harnessContext.machine.cwd !== here.project.mainRoot;
  if (isElsewhere && spec.transport === "stdio") {
    return userServer(
      { ...declared, fromRepository: undefined, spec: { ...spec, cwd: harnessContext.machine.cwd } },
      harnessContext.project.dir,
    );
  }
  return (
    routedAs(workspace, spec, declared) ??
    routedAs(workspace, written, declared) ??
    userServer(
      { ...declared, fromRepository: undefined, spec },
      (project === undefined ? here : harnessContext).project.dir,
    )
  );
}

/** An entry that is no server of this folder, such as another project's, goes by its name in its own project. */
function disabling({ here, workspace }: PlanContext, entry: UserEntry, specs: ServerSpec[]): Refusal | undefined {
  const { declared, project, harnessContext } = entry;
  const isElsewhere = project !== undefined && harnessContext.machine.cwd !== here.project.mainRoot;
  if (!isElsewhere) {
    const refusal = specs.map((spec) => disabledRefusal(workspace, spec, declared)).find(Boolean);
    if (refusal || specs.some((spec) => routedAs(workspace, spec, declared))) return refusal;
  }
  const name = serverNameInIds(declared.name);
  const choice = disabledIn(workspace.choices, harnessContext.project).get(name);
  return choice && refusalAsDisabled(disabledGap(name, choice));
}

/** `ours` is the entry of our config that would start it, and `written` its launch in the harness. */
export function candidateOf(
  context: PlanContext,
  entry: UserEntry,
  ours: JsonObject,
  written: ServerSpec,
): MoveCandidate {
  const { declared, project, harnessContext, value } = entry;
  return {
    declared,
    harnessName: declared.name,
    obstacles: () => (project === undefined ? obstaclesAnywhere(context) : [obstaclesIn(context, harnessContext)]),
    carried: carriedKeys(context, value),
    server: launchable(context, entry, ours, written),
    disabled: disabling(context, entry, [specIn(context.here, ours) ?? written, written]),
  };
}

/** How to choose between a harness's entry and a different one of the same name in our config. */
export function choiceBetween({ name: target, title }: Harness, name: string): string {
  const replace = `autorouter adopt --target ${target} ${quoteFlag("--replace", name)}`;
  return `To keep ours, remove it from ${title}. To keep both, rename one. To use the one in ${title}, as after a new token: ${replace}`;
}

/** The folders for which a harness has a private server of this name. */
function privateFolders(harness: Harness, context: HarnessContext, name: string): string[] {
  const documents = (): JsonObject[] => harness.files(context.machine).map((path) => context.files.document(path));
  return (harness.privateTables?.(context) ?? [])
    .filter(({ within }) => documents().some((it) => valueAt(it, [...within, harness.key, name])))
    .map(({ dir }) => dir);
}

/** A folder's own server is signed in to from that folder. The shells have no common way to change to it first. */
function inItsFolder(refusal: Refusal, { project }: UserEntry): Refusal {
  if (project === undefined || !refusal.fix?.startsWith("autorouter login")) return refusal;
  return { ...refusal, fix: `In ${project}, run: ${refusal.fix}` };
}

class ServerPlanner {
  readonly #context: PlanContext;
  readonly #findings: Findings;
  readonly #options: ServerPlanOptions;
  readonly #configPath: string;
  readonly #config: JsonObject;
  /** Whether each global entry planned so far will move, by name. */
  readonly #global = new Map<string, boolean>();

  constructor(context: PlanContext, findings: Findings, options: ServerPlanOptions) {
    this.#context = context;
    this.#findings = findings;
    this.#options = options;
    this.#configPath = userConfigPath(context.machine);
    this.#config = context.here.files.document(this.#configPath);
  }

  plan(entry: UserEntry): ServerPlan {
    const { declared, project, file, path, value } = entry;
    const subject = { kind: "server", name: declared.name, project } as const;
    const outcome = this.#decide(entry);
    if (project === undefined) this.#global.set(declared.name, "ours" in outcome);
    if (!("ours" in outcome)) return { steps: [skip(subject, outcome)], edits: [], moved: [] };
    const changes = this.#configChanges(entry, outcome.ours);
    return {
      steps: [{ action: "move", ...subject }],
      edits: [
        editOf(this.#configPath, "config", ...changes),
        editOf(file, "harness", { kind: "member", path, before: value }),
      ],
      notes: outcome.notes,
      moved: [{ ...outcome.ours, ...(declared.policies?.length && { adoptedFrom: {} }) }],
    };
  }

  #decide(entry: UserEntry): Refusal | { ours: JsonObject; notes: readonly Problem[] } {
    const context = this.#context;
    const { declared } = entry;
    const understood = this.#options.stays(entry) ?? twinRefusal(context, entry) ?? understand(context, entry);
    if ("message" in understood) return understood;
    const { ours, spec } = understood;
    const candidate = candidateOf(context, entry, ours, spec);
    const refusal =
      this.#clash(entry, spec) ??
      candidate.disabled ??
      renumbering(context, this.#findings, declared, spec) ??
      this.#withheld(entry, ours);
    const verdict = refusal ?? judge(context, this.#findings, candidate, this.#options.isForced);
    if ("message" in verdict) return inItsFolder(verdict, entry);
    const shared = [...this.#sharingNotes(entry, ours), ...this.#hidingNotes(entry)];
    return (context.isAutomatic && shared[0]) || { ours, notes: [...verdict.notes, ...shared] };
  }

  /** In a folder with its own server of this name, the harness will get that one in place of the one that it had. */
  #hidingNotes({ declared: { name }, project }: UserEntry): Problem[] {
    const { machine, harness, anywhere } = this.#context;
    if (project !== undefined) return [];
    const ours = ownServersIn(machine, this.#configPath, this.#config)
      .filter((it) => it.name === name && !valueAt(it.entry, ["adoptedFrom", harness.name]))
      .flatMap((it) => it.project ?? []);
    const ofOthers = HARNESSES.filter((it) => it !== harness).flatMap((other) =>
      anywhere.files.attempt(() => privateFolders(other, anywhere, name), []),
    );
    const folders = [...new Set([...ours, ...ofOthers])];
    if (folders.length === 0) return [];
    return [{ message: `${name}: in ${fewOf(folders)}, ${harness.title} will get that folder's own ${name} instead.` }];
  }

  #pathInConfig({ declared: { name }, project }: UserEntry): Path {
    if (project === undefined) return ["servers", name];
    return ["projects", projectKeyFor(this.#context.machine, this.#config, project), "servers", name];
  }

  #clash(entry: UserEntry, spec: ServerSpec): Refusal | undefined {
    const { declared, project, harnessContext } = entry;
    const { name } = declared;
    const fix = "Rename one of the two, then run the command again.";
    if (name === "__proto__") return { message: "our config cannot hold this name", fix: "Rename it." };
    if (project === undefined ? this.#global.has(name) : this.#global.get(name) === false) {
      return {
        message: `another server of this name stays in ${this.#context.harness.title}, or was moved first`,
        fix,
      };
    }
    const taken = valueAt(this.#config, this.#pathInConfig(entry));
    const other = specIn(harnessContext, taken ?? {});
    if (taken === undefined || isSameLaunch(other, spec) || this.#replaces(entry)) return undefined;
    const message = `its name clashes with a different server in ${this.#configPath}`;
    if (!other) return { message, fix };
    return {
      message: `${message}. They differ in ${fewOf(differences(other, spec))}, and mcp:${name}/… still goes to that one`,
      fix: choiceBetween(this.#context.harness, name),
    };
  }

  #replaces(entry: UserEntry): boolean {
    return (
      !!this.#options.replace?.includes(entry.declared.name) &&
      valueAt(this.#config, this.#pathInConfig(entry)) !== undefined
    );
  }

  /** Two harnesses can share an entry of our config, so the plan says what that changes for either. */
  #sharingNotes(entry: UserEntry, ours: JsonObject): Problem[] {
    const present = valueAt(this.#config, this.#pathInConfig(entry));
    if (!isObject(present)) return [];
    const { name } = entry.declared;
    const others = Object.keys(objectOf(present.adoptedFrom)).filter((it) => it !== this.#context.harness.name);
    const isReplaced = this.#replaces(entry) && Object.keys(replacement(present, ours)).length > 0;
    const { maxCallSec = Infinity } = { ...present, ...widening(present, ours) };
    const isOwnLimit = Object.keys(objectOf(entry.value)).some((key) => /timeout/i.test(key) && !/start/i.test(key));
    return [
      isReplaced &&
        others.length > 0 &&
        `${name}: the new entry also replaces the one adopted from ${others.join(" and ")}.`,
      isOwnLimit &&
        Number(maxCallSec) > Number(ours.maxCallSec) &&
        `${name}: its limit of ${ours.maxCallSec} s on a call gives way to the longer one of its entry in your config.`,
    ].flatMap((message) => (message ? { message } : []));
  }

  /** Refuses to move a server that the router would not offer, because of a harness's rule on the same server. */
  #withheld({ declared }: UserEntry, ours: JsonObject): Refusal | undefined {
    const { workspace, here } = this.#context;
    const spec = specIn(here, ours);
    if (!spec || routedAs(workspace, spec, declared)) return undefined;
    const message =
      barsByLaunch(this.#context).get(launchKey(spec)) ??
      workspace.withheld.find((gap) => gap.server === declared.name && gap.fix?.includes(this.#configPath))?.message;
    return message === undefined ? undefined : { message, fix: "To move it, change that first." };
  }

  #configChanges(entry: UserEntry, ours: JsonObject): Change[] {
    const { declared, file, value } = entry;
    const path = this.#pathInConfig(entry);
    const present = valueAt(this.#config, path);
    const policies = (declared.policies ?? []).filter(
      ({ rules, isTransient }) => !isTransient && rules.some(({ effect }) => effect !== "allow"),
    );
    const harnessName = this.#context.harness.name;
    // Rules that an earlier adopt brought are never dropped by a later one.
    const earlier = valueAt(present, ["adoptedFrom", harnessName]);
    const brought = listOf(objectOf(earlier).policies);
    const all = [...brought, ...policies.filter((policy) => !brought.some((it) => isSameData(it, policy)))];
    const [key, grants] = [permissionsKey(this.#context.machine, file), carriedKeys(this.#context, value)];
    const { [key]: _, ...ofOtherHomes } = objectOf(objectOf(earlier).permissions);
    const permissions = { ...ofOtherHomes, ...(Object.keys(grants).length > 0 && { [key]: grants }) };
    const origin = {
      name: declared.name,
      ...(all.length > 0 && { policies: all }),
      ...(Object.keys(permissions).length > 0 && { permissions }),
    };
    const from = { file, path: entry.path, value };
    const server: Change = {
      kind: "server",
      path,
      harness: harnessName,
      origin,
      ...(isObject(earlier) && { earlier }),
      from,
      entry: present ? madeByOtherAdopt(this.#context, path, present) : ours,
    };
    if (present === undefined) return [server];
    const replaced = this.#replaces(entry) && replacement(objectOf(present), ours);
    const widened = Object.entries({ ...widening(objectOf(present), ours), ...replaced }).map(
      ([key, after]): Change => ({ kind: "member", path: [...path, key], before: valueAt(present, [key]), after }),
    );
    return [...widened, server];
  }
}

/** One plan for each server in the user's files, which either moves it into our config or says why it stays. */
export function planServers(context: PlanContext, findings: Findings, options: ServerPlanOptions): ServerPlan[] {
  const planner = new ServerPlanner(context, findings, options);
  return userEntries(context).map((entry) => planner.plan(entry));
}
