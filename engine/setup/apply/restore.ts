import { dirname } from "node:path";
import { type Problem, RouterError } from "../../base/errors.ts";
import { statIfPresent } from "../../base/files/read.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { type JsonObject, objectOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { quoteFlag } from "../../base/shell-quoting.ts";
import { commandFor, fewOf } from "../../base/text.ts";
import { userConfigPath } from "../../config/user-path.ts";
import { projectRecordPath } from "../../harness/adopt-records.ts";
import { HIDDEN_SERVERS_KEY } from "../../harness/claude/files.ts";
import type { Harness } from "../../harness/harness.ts";
import type { Change, FileEdit } from "../plan/change.ts";
import { outsideProjects } from "../plan/handover.ts";
import { keepEntry, updateKeepList } from "../plan/keep-list.ts";
import { ownServersIn } from "../plan/own-entries.ts";
import { combined, NO_PLAN, type Step } from "../plan/plan.ts";
import { type Disk, withDisk } from "./disk.ts";
import type { Outcome } from "./execute.ts";
import { initScope, type Journal, type JournalEdit, journalPaths, readJournal, retireJournal } from "./journal.ts";
import { withNewestEntries } from "./newest-entry.ts";
import { inferredEdits, serverPaths, undoOldAdopt } from "./old-backup.ts";
import { changesInside, editsSince, renewed, withRouterEntry } from "./renewed-entry.ts";
import { type Leftover, undo } from "./transaction.ts";

const KINDS = new Map<string | undefined, Step["kind"]>([
  ["skillOverrides", "skill"],
  ["enabledPlugins", "plugin"],
]);

function stepOf(change: Change): Step[] {
  if (change.kind === "item")
    return change.path[0] === HIDDEN_SERVERS_KEY
      ? [{ action: "restore", kind: "server", name: String(change.item) }]
      : [];
  if (change.kind !== "member" || change.isPermission) return [];
  const { path, isRouter, after } = change;
  const name = path.at(-1) ?? "";
  if (isRouter) return [{ action: "remove", kind: "router", name }];
  const project = path[0] === "projects" ? path[1] : undefined;
  const isServer = after === undefined && path.length === (project ? 4 : 2);
  const kind = KINDS.get(path[0]) ?? (isServer ? "server" : undefined);
  return kind ? [{ action: "restore", kind, name, project }] : [];
}

function noteOn({ file, change }: Leftover, newer?: string): Problem {
  const name = change.path.at(-1) ?? "";
  if (change.kind === "server") {
    const scope = change.path[0] === "projects" ? quoteFlag("--project", change.path[1] ?? "") : "--global";
    return {
      message:
        `${name} stays in ${file}, since it or its harness's entry was edited after the adopt. ${newer ?? ""}`.trim(),
      fix: `To drop it: ${commandFor("remove", name, scope)}`,
    };
  }
  if (change.isPermission)
    return { message: `The router's allow rules stay in ${file}, where they are still in use or were edited.` };
  if (change.kind === "member" && change.isRouter)
    return { message: `The router stays in ${file}, where it is still in use or was edited.` };
  return { message: `${change.path.join(".")} in ${file} was changed after the adopt, and stays as it is.` };
}

/**
 * Describes the result of undoing `edits`: a step for each undone change, and a note for each that was left. `newer` says
 * of a server which of its two entries is the newer one.
 */
export function undoneOutcome(
  edits: readonly FileEdit[],
  left: readonly Leftover[],
  newer: ReadonlyMap<Change, string> = new Map(),
): Outcome {
  const kept = new Set<Change>(left.map(({ change }) => change));
  const steps = edits
    .filter(({ role }) => role !== "config" && role !== "state")
    .flatMap(({ path, changes }): Step[] => {
      const undone = changes.filter((change) => !kept.has(change));
      const hadRules = undone.some((change) => "isPermission" in change);
      const hadPrimer = undone.some((change) => change.kind === "primer" && change.body !== undefined);
      return [
        ...undone.flatMap(stepOf),
        ...(hadPrimer ? [{ action: "remove", kind: "primer", name: path } as const] : []),
        ...(hadRules ? [{ action: "remove", kind: "rule", name: path } as const] : []),
      ];
    });
  const notes = [
    ...[...newer].flatMap(([change, message]) => (kept.has(change) ? [] : [{ message }])),
    ...left.map((it) => noteOn(it, newer.get(it.change))),
  ];
  return { steps, edits, notes: combined([{ ...NO_PLAN, notes }]).notes };
}

function editsOf(disk: Disk, machine: Machine, journal: Journal): readonly FileEdit[] {
  return journal.edits ?? inferredEdits(disk, journal, userConfigPath(machine));
}

/** Whether an adopted repository still depends on the router's entry, so that a restore must leave that entry. */
export function isRouterNeeded(machine: Machine, harness: Harness, exceptRoot?: string): boolean {
  const projects = harness.adoptsProjects ? new SourceFiles().document(projectRecordPath(machine)) : {};
  return Object.entries(projects).some(
    ([root, routed]) =>
      root !== exceptRoot && Object.values(objectOf(routed)).flatMap(stringsOf).length > 0 && statIfPresent(root),
  );
}

/** Puts every server that the harness will have once `edits` are undone on the keep list. */
export function keepServers(machine: Machine, harness: Harness, edits: readonly FileEdit[]): Promise<void> {
  const files = new SourceFiles();
  const present = harness
    .files(machine)
    .flatMap((path) => files.attempt(() => serverPaths(files.document(path), harness.key), []));
  const restored = undoneOutcome(edits, []).steps.filter(({ kind }) => kind === "server");
  const names = [...present.map((path) => path.at(-1) ?? ""), ...restored.map(({ name }) => name)];
  return updateKeepList(
    machine,
    names.map((name) => keepEntry(harness.name, "servers", name)),
  );
}

/** A harness file that a journal changed, if it changed none in the folder `within`. */
function fileElsewhere(edits: readonly FileEdit[], within: string | undefined): string | undefined {
  const paths = edits.flatMap(({ path, role = "harness" }) => (role === "harness" ? path : []));
  return within && !paths.some((path) => dirname(path) === within) ? paths[0] : undefined;
}

/**
 * The journal of the latest adopt with its supplements, newest first. If there is no adopt, the supplements alone. Throws
 * if that adopt was made in another `--config-dir`: adopts from different folders can share entries of our config, so
 * they must be undone in reverse order.
 */
function latestJournals(disk: Disk, machine: Machine, harness: Harness, within?: string): [string, Journal][] {
  const latest: [path: string, journal: Journal][] = [];
  for (const path of journalPaths(machine, harness.name).toReversed()) {
    const journal = readJournal(path);
    const other = within && fileElsewhere(editsOf(disk, machine, journal), within);
    if (other && !journal.supplement) {
      throw new RouterError("refused", `The latest adopt changed ${other}, and not ${within}.`, {
        fix: "Restore that one first.",
      });
    }
    if (!other) latest.push([path, journal]);
    if (!journal.supplement) break;
  }
  return latest;
}

/** A journal of a harness that is about to be undone. */
export interface Undoing {
  readonly machine: Machine;
  readonly harness: Harness;
  readonly path: string;
  readonly journal: Journal;
  readonly isRouterNeeded: boolean;
}

export async function undoJournal(disk: Disk, undoing: Undoing): Promise<Outcome> {
  const { machine, harness, path } = undoing;
  const context = outsideProjects(machine, disk.files());
  const repairs = (): JournalEdit[] => editsSince(machine, path, ["repair"]);
  const { journal, notes } = withNewestEntries(harness, context, undoing.journal, repairs);
  const edits = editsOf(disk, machine, journal);
  const left = await undo(journal, disk, undoing.isRouterNeeded);
  for (const { path: file } of journal.edits ? [] : edits) await undoOldAdopt(disk, file, journal.files[file] ?? "");
  await disk.act(() => retireJournal(machine, path));
  return undoneOutcome(edits, left, notes);
}

/** A harness starts a restored global server everywhere, also in the folders whose own server only the router has. */
function unhiddenNotes(disk: Disk, machine: Machine, harness: Harness, { steps }: Outcome): Problem[] {
  const files = disk.files();
  const read = (path: string): JsonObject => files.attempt(() => files.document(path), {});
  const config = userConfigPath(machine);
  const own = ownServersIn(machine, config, read(config));
  const routed = Object.entries(harness.hiddenServers ? read(projectRecordPath(machine)) : {});
  return steps.flatMap(({ action, kind, name, project }) => {
    if (action !== "restore" || kind !== "server" || project !== undefined) return [];
    const folders = [
      ...own.flatMap((it) => (it.name === name && it.project) || []),
      ...routed.flatMap(([root, record]) => (stringsOf(objectOf(record).servers).includes(name) ? root : [])),
    ];
    if (folders.length === 0) return [];
    return {
      message: `${harness.title} now starts the global ${name} in ${fewOf(folders)} too, beside that folder's own.`,
    };
  });
}

/** Undoes the latest adopt of a harness, which must have been in the folder `within` if that is given. */
export async function restore(
  machine: Machine,
  harness: Harness,
  isDryRun: boolean,
  within?: string,
): Promise<Outcome> {
  if (journalPaths(machine, harness.name).length === 0) return NO_PLAN;
  return withDisk(machine, isDryRun, async (disk) => {
    const outcomes: Outcome[] = [];
    for (const [path, written] of latestJournals(disk, machine, harness, within)) {
      const later = (): JournalEdit[] => editsSince(machine, path, [harness.name, initScope(harness.name), "repair"]);
      const journal = withRouterEntry(written, (file, { path: entry, after }) =>
        renewed(after, valueAt(disk.files().document(file), entry), changesInside(later(), file, entry)),
      );
      // Update the keep list first, or a running router would adopt the restored servers again.
      if (!journal.supplement) await disk.act(() => keepServers(machine, harness, editsOf(disk, machine, journal)));
      const undoing = { machine, harness, path, journal, isRouterNeeded: isRouterNeeded(machine, harness) };
      outcomes.push(await undoJournal(disk, undoing));
    }
    // `combined` would reorder the edits.
    const outcome = { ...combined(outcomes), edits: outcomes.flatMap(({ edits }) => edits) };
    return { ...outcome, notes: [...(outcome.notes ?? []), ...unhiddenNotes(disk, machine, harness, outcome)] };
  });
}
