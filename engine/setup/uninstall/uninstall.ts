import { routingPath } from "../../accounts/routing.ts";
import { hasCode, messageOf, type Problem, problemOf, RouterError } from "../../base/errors.ts";
import { clearStaleLock } from "../../base/files/edit.ts";
import { statIfPresent } from "../../base/files/read.ts";
import { distinctData, type JsonObject, objectOf, stringOf, valueAt } from "../../base/formats/json.ts";
import { type Machine, resolveUserPath } from "../../base/machine.ts";
import { fewOf } from "../../base/text.ts";
import { isRouter } from "../../config/router-command.ts";
import { usualPaths } from "../../config/user-path.ts";
import { adoptionRecordPath, journalDir, projectRecordPath } from "../../harness/adopt-records.ts";
import type { Harness } from "../../harness/harness.ts";
import { DEFAULT_HARNESS } from "../../harness/registry.ts";
import { Disk, withDisk } from "../apply/disk.ts";
import type { Outcome } from "../apply/execute.ts";
import { type Journal, liveJournalPaths, readJournalIfSound, retireJournal } from "../apply/journal.ts";
import { undoRecorded } from "../apply/project-restore.ts";
import { withRouterEntry } from "../apply/renewed-entry.ts";
import { keepServers, undoJournal, undoneOutcome } from "../apply/restore.ts";
import { launcherDir, launcherFiles } from "../launcher/files.ts";
import { removeNodeCopies } from "../launcher/node-copy.ts";
import type { Change } from "../plan/change.ts";
import { outsideProjects } from "../plan/handover.ts";
import { restoredProject, updateKeepList } from "../plan/keep-list.ts";
import { type OwnServer, ownServersIn } from "../plan/own-entries.ts";
import { editOf, type Step, skip } from "../plan/plan.ts";
import { withKeychainValues } from "../secrets/plain-values.ts";
import type { Home } from "./homes.ts";
import { type KeychainItem, keychainItems, keychainRecords, removeItems } from "./keychain-items.ts";
import { guardsOn } from "./lost-guards.ts";
import { deleteAll, ownFolders, purgeable } from "./purge.ts";
import { dropServer, handOver, hasServer, unhiddenNote } from "./remaining-servers.ts";
import { harnessOfJournal, type Survey, survey } from "./survey.ts";
import { removePrimer, removeRouter, startsRouter, undoRecordedSwitches } from "./traces.ts";

export interface UninstallOptions {
  readonly isDryRun: boolean;
  readonly isPurging: boolean;
  /** The harness that gets the servers which are only in our config. */
  readonly moveTo?: Harness;
  /** Whether such a server moves even if it loses a guard. */
  readonly isForced: boolean;
  readonly configDir?: string;
}

export interface UninstallOutcome extends Outcome {
  /** The servers that only our config has, and that `moveTo` was not asked to take. */
  readonly offered: readonly string[];
  /** The harnesses that had the router. */
  readonly harnesses: readonly Harness[];
  /** What kept the uninstall from finishing. */
  readonly faults: readonly Problem[];
}

const RUN_AGAIN = "Mend that, then run the command again.";

/**
 * One run. Each step leaves the files so that a second run can go on from there. A harness in which a step fails keeps
 * the router and its older journals, so that it goes on working, and the other harnesses are still cleared.
 */
class Uninstall {
  readonly #machine: Machine;
  readonly #disk: Disk;
  readonly #options: UninstallOptions;
  readonly #survey: Survey;
  readonly #steps: Step[] = [];
  readonly #notes: Problem[] = [];
  readonly #faults: Problem[] = [];
  readonly #offered: string[] = [];
  readonly #stopped = new Set<Harness>();
  /** The configs that hold the only copy of a server. */
  readonly #neededConfigs = new Set<string>();

  constructor(machine: Machine, disk: Disk, options: UninstallOptions) {
    this.#machine = machine;
    this.#disk = disk;
    this.#options = options;
    this.#survey = survey(machine, options.configDir);
  }

  async run(): Promise<UninstallOutcome> {
    const { homes, configs, cacheDirs, primers, written, folders, used } = this.#survey;
    const disk = this.#disk;
    for (const path of liveJournalPaths(this.#machine).toReversed()) await this.#undo(path);
    await this.#attempt(DEFAULT_HARNESS, () => this.#undoRecords());
    this.#noteLostGuards();
    for (const config of configs) await this.#placeServers(config);
    for (const home of homes) await this.#attempt(home.harness, () => removeRouter(disk, home, cacheDirs));
    for (const { harness, path, opening } of primers)
      await this.#attempt(harness, () => removePrimer(disk, path, opening));
    for (const path of written)
      await this.#attempt(undefined, () => disk.act(() => clearStaleLock(path)).then(() => []));
    disk.removeIfEmpty(folders);
    const isRouterLeft = this.#noteOtherRouters();
    await this.#finish(isRouterLeft);
    return {
      steps: distinctData(this.#steps),
      edits: [...disk.changed].map((path) => editOf(path, undefined)),
      notes: distinctData(this.#notes),
      faults: distinctData(this.#faults),
      offered: this.#offered,
      harnesses: [...used],
    };
  }

  async #attempt(harness: Harness | undefined, step: () => Promise<readonly Step[]>): Promise<void> {
    if (harness && this.#stopped.has(harness)) return;
    try {
      this.#steps.push(...(await step()));
    } catch (error) {
      if (!(error instanceof RouterError)) throw error;
      // A broken file of a harness that never had the router is none of our business.
      if (harness && !this.#survey.used.has(harness) && harness !== this.#options.moveTo) return;
      this.#stop(harness, problemOf(error));
    }
  }

  #stop(harness: Harness | undefined, { message, fix }: Problem): void {
    if (harness) this.#stopped.add(harness);
    const state = harness ? `${harness.title} is not cleared. ` : "";
    this.#faults.push({ message: state + message, fix: fix ? `${fix} Then run the command again.` : RUN_AGAIN });
  }

  /** The router's entry goes whatever it now holds, so the changes inside it need no undoing. */
  #forLeaving(harness: Harness, journal: Journal): Journal {
    const files = this.#disk.files();
    const isInsideEntry = (change: Change): boolean =>
      change.kind === "member" && change.path[0] === harness.key && change.path.length > 2;
    const edits = journal.edits
      ?.filter(({ path }) => !this.#survey.unusable.has(path))
      .map((edit) => ({
        ...edit,
        changes: edit.changes.filter((it) => edit.role !== "harness" || !isInsideEntry(it)),
      }));
    return withRouterEntry({ ...journal, edits }, (file, { path, after }) => {
      const present = valueAt(files.document(file), path);
      return startsRouter(present) ? present : after;
    });
  }

  async #undo(path: string): Promise<void> {
    const harness = harnessOfJournal(path);
    // What `repair` did stays, since it only put things back.
    if (!harness) return;
    await this.#attempt(harness, async () => {
      const written = readJournalIfSound(path);
      if (!written) {
        const message = `${path} cannot be read, so the servers of that run come back from your config.`;
        this.#notes.push({
          message,
          fix: harness.plugins && 'Skills that it set to "name-only" in skillOverrides stay so.',
        });
        return [];
      }
      const journal = this.#forLeaving(harness, written);
      const undoing = { machine: this.#machine, harness, path, journal, isRouterNeeded: false };
      const { steps, notes = [] } = await undoJournal(this.#disk, undoing);
      this.#notes.push(...notes);
      return steps;
    });
  }

  async #undoRecords(): Promise<Step[]> {
    const files = this.#disk.files();
    const roots = Object.keys(files.attempt(() => files.document(projectRecordPath(this.#machine)), {}));
    const steps: Step[] = [];
    for (const root of roots)
      steps.push(...undoneOutcome(await undoRecorded(this.#disk, this.#machine, root), []).steps);
    return [...steps, ...(await undoRecordedSwitches(this.#disk, this.#machine))];
  }

  #configData(path: string): JsonObject {
    const files = this.#disk.files();
    return files.attempt(() => files.document(path), {});
  }

  #noteLostGuards(): void {
    const names = this.#steps.flatMap(({ kind, name }) => (kind === "server" ? name : []));
    const guards = this.#survey.configs
      .map((path) => this.#configData(path))
      .flatMap((config) => names.flatMap((name) => guardsOn(config, name)));
    const message = `Only the router applied these guards: ${[...new Set(guards)].join(", ")}.`;
    if (guards.length > 0) this.#notes.push({ message, fix: "To keep them, write them as rules of your harness." });
  }

  async #placeServers(config: string): Promise<void> {
    const fault = this.#survey.unusable.get(config);
    const document = this.#configData(config);
    if (fault) {
      this.#stop(undefined, { ...fault, message: `Your config was left as it is. ${fault.message}` });
      return;
    }
    const servers = ownServersIn(this.#machine, config, document).filter(({ entry }) => !startsRouter(entry));
    for (const server of servers) await this.#place(server);
    const { homes, used } = this.#survey;
    for (const home of homes.filter(({ harness }) => used.has(harness) || harness === this.#options.moveTo)) {
      const notes = servers.flatMap((server) => unhiddenNote(this.#disk, home, server) ?? []);
      this.#notes.push(...notes.map((message) => ({ message })));
    }
    const accounts = Object.keys(objectOf(document.accounts));
    if (accounts.length === 0) return;
    this.#neededConfigs.add(config);
    this.#notes.push({
      message: `The servers of the accounts ${fewOf(accounts)} stay in ${config}, since no harness keeps accounts apart.`,
    });
  }

  /** Gives a server back to each harness that it came from. One that no harness has then is offered to `moveTo`. */
  async #place(server: OwnServer): Promise<void> {
    const { name, project, config, entry } = server;
    const [disk, { homes }, { moveTo, isForced }] = [this.#disk, this.#survey, this.#options];
    let handed = server;
    const isIn = (harness: Harness): boolean =>
      homes.some((it) => it.harness === harness && hasServer(disk, it, handed));
    const give = (home: Home, isReturning: boolean): Promise<void> =>
      this.#attempt(home.harness, async () => {
        // A value leaves the keychain only for a harness that had it as plain text, or by force.
        const which = isForced ? "all" : "migrated";
        if (isForced || isReturning) handed = { ...server, entry: withKeychainValues(entry, this.#machine, which) };
        return [await handOver(disk, home, isForced || isReturning ? handed : server, { isForced, isReturning })];
      });
    const firstHomes = homes.filter((home) => homes.find((it) => it.harness === home.harness) === home);
    const origins = firstHomes.filter(({ harness }) => valueAt(entry, ["adoptedFrom", harness.name]));
    if (origins.some(({ harness }) => this.#stopped.has(harness))) return;

    const lacking = origins.filter(({ harness }) => !isIn(harness));
    for (const home of lacking) await give(home, true);
    if (lacking.length > 0 && lacking.every(({ harness }) => isIn(harness))) {
      if (!this.#survey.unusable.has(config)) await dropServer(disk, server);
      return;
    }
    const target = homes.find((home) => home.harness === moveTo && home.machine === this.#machine);
    if (target && !lacking.some(({ harness }) => harness === moveTo) && !isIn(target.harness))
      await give(target, false);
    if (firstHomes.some(({ harness }) => isIn(harness))) return;

    this.#neededConfigs.add(config);
    if (moveTo || lacking.length > 0) return;
    this.#offered.push(name);
    const fix = "To give it to a harness, run the command again with --move-to and the harness's name.";
    this.#steps.push(skip({ kind: "server", name, project }, { message: `it is only in ${config}`, fix }));
  }

  /** Names the entries of the router in files that we never edit: a plugin's, a repository's or an administrator's. */
  #noteOtherRouters(): boolean {
    const files = this.#disk.files();
    const found = this.#survey.homes
      .filter(({ harness }) => !this.#stopped.has(harness))
      .flatMap(({ harness, machine }) => {
        const anywhere = outsideProjects(machine, files);
        const [project = anywhere.project] = this.#survey.projects;
        const ofPlugins = files.attempt(() => harness.plugins?.servers(anywhere) ?? [], []).filter(isRouter);
        for (const { file } of ofPlugins) {
          this.#stop(harness, { message: `A plugin starts the router, in ${file}.`, fix: "Remove that plugin." });
        }
        return files.attempt(() => harness.servers({ ...anywhere, project }), []).filter(isRouter);
      });
    for (const { file } of found)
      this.#notes.push({ message: `${file} still starts the router.`, fix: "Remove it there." });
    return found.length > 0;
  }

  async #finish(isRouterLeft: boolean): Promise<void> {
    const [machine, disk] = [this.#machine, this.#disk];
    if (this.#faults.length > 0) {
      await disk.act(() => this.#holdAutomaticAdoption());
      if (this.#options.isPurging) this.#notes.push({ message: "None of our files is deleted until all is restored." });
      return;
    }
    await disk.act(() => {
      for (const path of liveJournalPaths(machine)) retireJournal(machine, path);
    });
    const launcher = isRouterLeft || launcherFiles(machine).length === 0 ? [] : [launcherDir(machine)];
    const paths = this.#options.isPurging ? await this.#purgeable(isRouterLeft) : launcher;
    this.#steps.push(...paths.map((name): Step => ({ action: "remove", kind: "file", name })));
    await disk.act(() => {
      for (const path of isRouterLeft ? [] : removeNodeCopies(launcherDir(machine))) {
        const message = `The launcher's Node is still running, so it was moved to ${path}.`;
        this.#notes.push({ message, fix: "Delete it once you have closed your harnesses." });
      }
      deleteAll(paths);
    });
  }

  /** A router that stays registered must not take again what has been given back. */
  async #holdAutomaticAdoption(): Promise<void> {
    if (this.#survey.unusable.has(adoptionRecordPath(this.#machine))) return;
    const stopped = this.#survey.homes.filter(({ harness }) => this.#stopped.has(harness));
    for (const { harness, machine } of stopped) await keepServers(machine, harness, []);
    const roots = this.#stopped.has(DEFAULT_HARNESS) ? this.#survey.adoptedRoots : [];
    await updateKeepList(this.#machine, roots.map(restoredProject));
  }

  /** Removes our items from the keychain, except those that a file in `spared` names. Returns whether any is left. */
  async #purgeKeychain(spared: readonly string[]): Promise<boolean> {
    const { items, kept } = keychainItems(this.#machine, spared);
    if (kept.length > 0) this.#notes.push({ message: `The keychain keeps ${fewOf(kept)}, for the entries that stay.` });
    try {
      await this.#disk.act(() => removeItems(this.#machine, items));
    } catch (error) {
      if (!hasCode(error, "secret-unavailable")) throw error;
      const message = `Our items stay in the keychain. ${messageOf(error)}`;
      this.#notes.push({ message, fix: "To remove them, run the command again where the keychain is unlocked." });
      return true;
    }
    const stepOf = ({ service, name }: KeychainItem): Step => ({
      action: "remove",
      kind: "secret",
      name,
      reason: `of ${service} in the keychain`,
    });
    this.#steps.push(...items.map(stepOf));
    return kept.length > 0;
  }

  async #purgeable(isRouterLeft: boolean): Promise<string[]> {
    const machine = this.#machine;
    const { configs, cacheDirs } = this.#survey;
    const usual: readonly string[] = usualPaths(machine);
    for (const path of usual.filter((it) => !configs.includes(it) && statIfPresent(it))) {
      this.#notes.push({ message: `${path} stays, since it is not the config in use.` });
    }
    const present = configs.filter((path) => this.#disk.has(path));
    const spared = present.filter((path) => this.#neededConfigs.has(path) || !usual.includes(path));
    for (const path of spared) {
      const reason = this.#neededConfigs.has(path) ? "it has the only copy of a server" : "you chose its place";
      this.#notes.push({ message: `${path} stays, since ${reason}.`, fix: "Delete it when you no longer need it." });
    }
    const resultsDir = machine.env.AUTOROUTER_RESULTS_DIR || stringOf(this.#configData(configs[0] ?? "").resultsDir);
    const hasItems = await this.#purgeKeychain([...spared, routingPath(machine)]);
    return purgeable(machine, {
      configs: present,
      spared: [
        ...spared,
        ...(hasItems ? keychainRecords(machine) : []),
        ...(isRouterLeft ? launcherFiles(machine) : []),
      ],
      resultsDir: resultsDir && resolveUserPath(resultsDir, machine, machine.home),
      cacheDirs,
    });
  }
}

/** Undoes every run of `init` and `adopt`, and takes the router out of every harness. */
export async function uninstall(machine: Machine, options: UninstallOptions): Promise<UninstallOutcome> {
  const { isDryRun } = options;
  const outcome = await withDisk(machine, isDryRun, (disk) => new Uninstall(machine, disk, options).run());
  // The lock was in the first of these.
  if (!isDryRun) new Disk().removeIfEmpty([journalDir(machine), ...ownFolders(machine)]);
  return outcome;
}
