import { declareAccountServer } from "../../accounts/account-servers.ts";
import { routingPaths } from "../../accounts/routing.ts";
import { bindingOf, grantFiles, takesLogin } from "../../auth/store/grant-paths.ts";
import type { Problem } from "../../base/errors.ts";
import { locateProject } from "../../base/files/project.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { type JsonObject, objectOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import type { Path } from "../../base/formats/splice.ts";
import type { Machine } from "../../base/machine.ts";
import { fewOf } from "../../base/text.ts";
import { type SecretSource, valuesIn } from "../../config/secret-source.ts";
import { looksSecret, secretsInWords } from "../../config/secrets.ts";
import type { ServerSpec } from "../../config/server-spec.ts";
import { HARNESSES } from "../../harness/registry.ts";
import { MAX_SECRET_CHARS } from "../../secrets/keychain.ts";
import { allJournalPaths } from "../apply/journal.ts";
import { inProse, inSetting } from "../export/secret-spans.ts";
import { outsideProjects, withDifferences } from "../plan/handover.ts";
import { specIn } from "../plan/our-entry.ts";
import { labelOf, type StoredEntry } from "./stored-entries.ts";

// Finds the plain tokens that `secret migrate` can move. It only reads.

/** One plain value, at `path` within its entry. */
export interface PlainToken {
  readonly stored: StoredEntry;
  readonly path: Path;
  readonly value: string;
}

export interface Move extends PlainToken {
  /** Its name in the keychain. */
  readonly name: string;
}

const MIN_TOKEN_CHARS = 6;
const SETTING_NAME = /(mode|type|method|provider|ur[il]|host|endpoint|scopes?)$/i;

function hasVariables({ entry, account }: StoredEntry, text: string): boolean {
  return account === undefined ? entry.expand !== false && text.includes("${") : /\$\{|\$env:/.test(text);
}

/** The name of a setting is not enough: `AUTH_MODE` and `KEY_FILE` hold no secret. */
function isToken(key: string, value: string): boolean {
  if (value.length < MIN_TOKEN_CHARS || value.length > MAX_SECRET_CHARS || !value.trim()) return false;
  const isNamedSecret = looksSecret(key) && !SETTING_NAME.test(key);
  return (isNamedSecret ? inSetting(key, value) : inProse(value)).some(({ start, end }) => end > start);
}

export function plainTokensIn(stored: StoredEntry): PlainToken[] {
  const used = stored.entry.url ? ["headers", "oauth", ...(stored.account ? ["bearerToken"] : [])] : ["env"];
  return valuesIn(stored.entry).flatMap(([path, written]) => {
    if (typeof written !== "string" || !used.includes(path[0] ?? "") || hasVariables(stored, written)) return [];
    const value = path[0] === "env" ? written : written.trim();
    return isToken(keyOf(path), value) ? [{ stored, path, value }] : [];
  });
}

export function keyOf(path: Path): string {
  return (path.at(-1) ?? "").trim();
}

/** A bare token in `Authorization` was sent with no scheme, and must go on so. */
export function sourceOf({ path, value, name }: Move): SecretSource {
  const isBare = path[0] === "headers" && keyOf(path).toLowerCase() === "authorization" && !/\s/.test(value);
  return { keychain: name, ...(isBare && { prefix: "" }) };
}

function specOfStored(machine: Machine, stored: StoredEntry, written: JsonObject): ServerSpec | undefined {
  const { disabled, enabled, ...entry } = written;
  const { account, project, path, config: file } = stored;
  const anywhere = outsideProjects(machine, new SourceFiles());
  if (account !== undefined) {
    const { parsed } = declareAccountServer({ account, name: keyOf(path), entry, file }, machine, anywhere.files);
    return parsed.state === "ready" ? parsed.spec : undefined;
  }
  const its = anywhere.files.attempt(() => (project ? locateProject(project) : undefined), undefined);
  return specIn({ ...anywhere, project: its ?? anywhere.project }, entry);
}

/** Why an entry must stay as it is. Its grants are named after its address and headers, so those must be known. */
export function reasonToStay(machine: Machine, stored: StoredEntry): string | undefined {
  if (!stored.entry.url) return undefined;
  const spec = specOfStored(machine, stored, stored.entry);
  if (!spec) return "its entry cannot be used here, so a login that it has could be lost";
  const unset = takesLogin(spec) && spec.missing;
  return unset ? `it needs ${fewOf(unset)}, without which a login that it has could be lost` : undefined;
}

/** The new binding of an entry's grants and the present one, if the moves change it. */
export function bindingChange(machine: Machine, stored: StoredEntry, moves: readonly Move[]): [string, string][] {
  const moved = withDifferences(
    stored.entry,
    moves.map((move) => [move.path, sourceOf(move)]),
  );
  const [before, after] = [stored.entry, moved].map((entry) => specOfStored(machine, stored, entry));
  if (!before || !after || !takesLogin(before) || !takesLogin(after)) return [];
  const change: [string, string] = [bindingOf({ ...after, formerBindings: undefined }), bindingOf(before)];
  return change[0] === change[1] ? [] : [change];
}

/** Tokens that are no value of their own, and so cannot come from the keychain. */
export function unmovableNotes(entries: readonly StoredEntry[]): Problem[] {
  const holds = (stored: StoredEntry): boolean =>
    secretsInWords(stringsOf(stored.entry.url ?? stored.entry.args)).some(
      (secret) => secret.length >= MIN_TOKEN_CHARS && !hasVariables(stored, secret),
    );
  const labels = entries.filter(holds).map(labelOf);
  const message = `The args or url of ${fewOf(labels)} may hold a token, which cannot be moved from there.`;
  return labels.length > 0 ? [{ message, fix: "If the server takes it as a variable or a header, put it there." }] : [];
}

/** The files that hold one of the tokens besides its `stored` entry: backups, the harnesses' own, and grants. */
export function filesWithCopies(machine: Machine, moves: readonly { value: string; stored?: StoredEntry }[]): string[] {
  // A backup holds a file's text as JSON, so only a run that needs no escape is sure to be found.
  const longestRun = (value: string): string =>
    value.split(/[^\w.+=-]+/).reduce((best, run) => (run.length > best.length ? run : best));
  const runs = moves.map(({ value }) => longestRun(value)).filter((run) => run.length >= MIN_TOKEN_CHARS - 2);
  const files = new SourceFiles();
  const own = routingPaths(machine);
  const ofHarnesses = HARNESSES.flatMap((harness) => harness.files(machine));
  const backups = [...own, ...ofHarnesses].flatMap((path) => [`${path}.bak`, `${path}.backup`]);
  return [...new Set([...own, ...ofHarnesses, ...backups, ...allJournalPaths(machine), ...grantFiles(machine)])].filter(
    (path) => {
      const text = files.attempt(() => files.text(path), undefined) ?? "";
      const inFile = moves.filter(({ stored }) => stored?.config === path);
      return runs.some((run) => text.split(run).length - 1 > inFile.filter(({ value }) => value.includes(run)).length);
    },
  );
}

/** Whether the file still has the value that the plan found. */
export function isStillThere(document: JsonObject, { stored, path }: PlainToken): boolean {
  return valueAt(objectOf(valueAt(document, stored.path)), path) === valueAt(stored.entry, path);
}
