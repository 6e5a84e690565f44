import { mkdirSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { RouterError } from "../../base/errors.ts";
import { cannotWrite, OWNER_ONLY, refuseOversize, replaceFile, withLock } from "../../base/files/edit.ts";
import { moveFile, removeFile } from "../../base/files/in-use.ts";
import { MAX_CONFIG_BYTES, readText, statIfPresent } from "../../base/files/read.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { ofVersion } from "../../base/formats/document.ts";
import { isObject, type JsonObject, objectOf } from "../../base/formats/json.ts";
import { parseJsonc } from "../../base/formats/jsonc.ts";
import type { Machine } from "../../base/machine.ts";
import { journalDir } from "../../harness/adopt-records.ts";
import type { FileEdit } from "../plan/change.ts";
import type { Plan } from "../plan/plan.ts";
import { storable } from "../plan/same-data.ts";

export interface JournalEdit extends FileEdit {
  /** The digest of the text that we wrote. If it still matches, a restore can write back the original text whole. */
  readonly digest: string;
  /** The folders that were created for the file, innermost first. A restore removes those that are empty. */
  readonly folders?: readonly string[];
  /** The digest of the text that it replaced, if `files` does not have that text. Empty stands for no file. */
  readonly replaced?: string;
}

/** The record of one run, saved before each of its writes. `autorouter-mcp` wrote only `harness` and `files`. */
export interface Journal {
  readonly version?: number;
  readonly harness: string;
  /** The original text of each file that existed. */
  readonly files: Readonly<Record<string, string>>;
  readonly edits?: readonly JournalEdit[];
  /** Set if `init` or a project's adopt wrote it. A restore undoes it together with the harness's adopt before it. */
  readonly supplement?: Plan["supplement"];
}

export const JOURNAL_VERSION = 2;
/** A journal holds whole files, with every quote escaped. */
const MAX_JOURNAL_BYTES = 3 * MAX_CONFIG_BYTES;
const NAME = /^(.*?)-(\d{4}-\d\d-\d\dT.*|\d{1,15})\.json$/;

function journalsIn(folder: string): string[] {
  const names = statIfPresent(folder) ? readdirSync(folder).sort() : [];
  return names.filter((name) => NAME.test(name)).map((name) => join(folder, name));
}

function oldestFirst(paths: readonly string[]): string[] {
  return paths.toSorted((a, b) => timeOf(a) - timeOf(b));
}

/** The journals of a scope (such as a harness or a project) that have not been restored, oldest first. */
export function journalPaths(machine: Machine, scope: string): string[] {
  return journalsIn(journalDir(machine)).filter((path) => scopeOf(path) === scope);
}

/** The journals of every scope that have not been restored, oldest first. */
export function liveJournalPaths(machine: Machine): string[] {
  return oldestFirst(journalsIn(journalDir(machine)));
}

/** Those, and the restored ones. */
export function allJournalPaths(machine: Machine): string[] {
  return oldestFirst([journalDir(machine), restoredDir(machine)].flatMap(journalsIn));
}

export function restoredDir(machine: Machine): string {
  return join(journalDir(machine), "restored");
}

/** The scope of what `init` writes into a harness, apart from allow rules. Only `uninstall` undoes it. */
export function initScope(harnessName: string): string {
  return `init-${harnessName}`;
}

export function scopeOf(path: string): string {
  return NAME.exec(basename(path))?.[1] ?? "";
}

/** When a journal was written, by its name. */
export function timeOf(path: string): number {
  const stamp = NAME.exec(basename(path))?.[2] ?? "";
  return Number(stamp) || Date.parse(stamp.replace(/(T\d\d)-(\d\d)-(\d\d)-(\d{3}Z).*/, "$1:$2:$3.$4")) || 0;
}

function hasSoundEdits({ edits = [] }: JsonObject): boolean {
  const isChange = (change: unknown): boolean => isObject(change) && typeof change.kind === "string";
  const isEdit = ({ path, changes }: JsonObject): boolean =>
    typeof path === "string" && Array.isArray(changes) && changes.every(isChange);
  return Array.isArray(edits) && edits.map(objectOf).every(isEdit);
}

export function readJournal(path: string): Journal {
  const journal = ofVersion(path, parseJsonc(path, readText(path, MAX_JOURNAL_BYTES) ?? ""), JOURNAL_VERSION);
  if (!journal.files || !hasSoundEdits(journal))
    throw new RouterError("bad-file", `${path}: is not a backup.`, { fix: "Move it elsewhere." });
  const files = Object.entries(objectOf(journal.files)).filter(([, text]) => typeof text === "string");
  return { ...journal, files: Object.fromEntries(files) } as unknown as Journal;
}

/** For a journal that is only consulted. One that cannot be read gives undefined, and so stops nothing. */
export function readJournalIfSound(path: string): Journal | undefined {
  return new SourceFiles().attempt(() => readJournal(path), undefined);
}

/** A name that sorts after every other journal, even if the clock has been put back. */
export function newJournalPath(machine: Machine, scope: string): string {
  const lastMs = timeOf(allJournalPaths(machine).at(-1) ?? "");
  const stamp = new Date(Math.max(machine.clock.now(), lastMs + 1)).toISOString().replace(/[:.]/g, "-");
  return join(journalDir(machine), `${scope}-${stamp}-v${JOURNAL_VERSION}.json`);
}

export function saveJournal(path: string, journal: Journal): void {
  try {
    const text = `${JSON.stringify(journal, (_, value) => storable(value), 2)}\n`;
    refuseOversize(path, text, MAX_JOURNAL_BYTES);
    replaceFile(path, text, OWNER_ONLY);
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

/** Moves an undone journal into `restored/`, where it is kept only as a backup. */
export function retireJournal(machine: Machine, path: string): void {
  const folder = restoredDir(machine);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    moveFile(path, join(folder, basename(path)));
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

export function discardJournal(path: string): void {
  removeFile(path);
}

/** Runs `work` while no other adopt or restore does. */
export function exclusively<Result>(machine: Machine, work: () => Promise<Result>): Promise<Result> {
  const folder = journalDir(machine);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw cannotWrite(folder, error);
  }
  return withLock(folder, work);
}
