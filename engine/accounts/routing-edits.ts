import { existsSync, lstatSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { hasCode, messageOf, RouterError } from "../base/errors.ts";
import { editFile, OWNER_ONLY } from "../base/files/edit.ts";
import { removeTree } from "../base/files/in-use.ts";
import { realPathIfPresent } from "../base/files/project.ts";
import { statIfPresent } from "../base/files/read.ts";
import type { JsonObject } from "../base/formats/json.ts";
import type { KeyPath } from "../base/formats/jsonc.ts";
import { appendItem, removeMember, removeMembers, setMember } from "../base/formats/jsonc-edit.ts";
import type { Machine } from "../base/machine.ts";
import { commandFor, oneLine } from "../base/text.ts";
import { AUTH_MODES } from "../config/server-spec.ts";
import { done, type RouteContext, type RouteReport } from "./route-session.ts";
import { fileOfAccount, httpUrl, modeOf, newName, realFolder, serverIn, typedPath, usage } from "./route-words.ts";
import {
  accountsAt,
  checkRouting,
  parseRouting,
  type Routing,
  type Rule,
  readRouting,
  routedName,
  routingPath,
  routingPaths,
  routingText,
} from "./routing.ts";

const EMPTY_ROUTING = `${JSON.stringify({ version: 1, accounts: {}, access: [] }, undefined, 2)}\n`;

/** Changes the routing in one file, given what that file holds once it is locked. Returns whether it changed. */
function changeRouting(file: string, change: (text: string, routing: Routing) => string): Promise<boolean> {
  return editFile(file, {
    change(text) {
      const start = text.trim() ? text : EMPTY_ROUTING;
      const next = change(start, parseRouting(file, start));
      return next === start ? text : next;
    },
    verify: (text) => parseRouting(file, text),
    mode: OWNER_ONLY,
    isBackedUp: true,
  });
}

/** Asks until the answer passes `check`, so that a typo does not lose the earlier answers. An empty answer cancels. */
async function askFor(
  question: string,
  ask: (question: string) => Promise<string | undefined>,
  check: (answer: string) => string,
): Promise<string | undefined> {
  for (let complaint = ""; ; ) {
    const answer = (await ask(complaint + question))?.trim();
    try {
      return answer ? check(answer) : undefined;
    } catch (error) {
      if (!hasCode(error, "usage")) throw error;
      complaint = `${messageOf(error)} `;
    }
  }
}

async function askForServer({ ui }: RouteContext): Promise<string[] | undefined> {
  if (!ui) throw usage("Nobody can be asked here, so give ACCOUNT SERVER URL [MODE].");
  const ask = (question: string): Promise<string | undefined> => ui.ask(question);
  const account = await askFor("Account", ask, (word) => newName("account", word));
  const name = account && (await askFor("Server name", ask, (word) => newName("server", word)));
  const url = name && (await askFor("Server URL", ask, httpUrl));
  const mode = url && (await askFor("Sign in at session start", (question) => ui.choose(question, AUTH_MODES), modeOf));
  return mode ? [account, name, url, mode] : undefined;
}

/** The default is never written. */
function writtenMode(word: string): string | undefined {
  return modeOf(word) === "off" ? undefined : word;
}

export async function add(context: RouteContext, words: readonly string[]): Promise<RouteReport> {
  const routing = readRouting(context.machine);
  const given = words.length > 0 ? words : await askForServer(context);
  if (!given) return done("Nothing was added.", false);
  const [account = "", name = "", url, mode = "off"] = given;
  if (url === undefined) throw usage("Give ACCOUNT SERVER URL [MODE], or nothing to be asked.");
  const path = ["accounts", newName("account", account), "servers", newName("server", name)];
  const entry = { url: httpUrl(url), authOnSessionStart: writtenMode(mode) };
  const refuseTaken = ({ servers }: Routing): void => {
    if (!servers.some((it) => it.account === account && it.name === name)) return;
    throw usage(
      `${account} already has a server named ${name}.`,
      `Remove it first: ${commandFor("route remove", [account, name])}`,
    );
  };
  refuseTaken(routing);
  const file = fileFor(context.machine, account);
  await changeRouting(file, (text, current) => {
    refuseTaken(current);
    return setMember(file, text, path, entry);
  });
  const isReached = routing.rules.some(({ accounts }) => accounts.includes(account));
  const next = isReached ? "" : ` No folder may use ${account} yet: route allow PATH ${account}`;
  return done(`Added ${routedName({ account, name })}.${next}`, true);
}

/** The file that an account's servers go in. */
export function fileFor(machine: Machine, account: string): string {
  return readRouting(machine).accounts.get(account) ?? routingPath(machine);
}

/** Saves a server in an account, which is made if it is new. One that it replaces passes on its description and mode. */
export async function saveAccountServer(
  machine: Machine,
  account: string,
  name: string,
  entry: JsonObject,
): Promise<void> {
  const path = ["accounts", newName("account", account), "servers", newName("server", name)];
  const former = readRouting(machine).servers.find((it) => it.account === account && it.name === name);
  const { description, authOnSessionStart } = former?.entry ?? {};
  const file = former?.file ?? fileFor(machine, account);
  await changeRouting(file, (text) => setMember(file, text, path, { description, authOnSessionStart, ...entry }));
}

/** Sets a server's key, or with `undefined` removes it. An empty `key` is the server itself. */
function setKey(
  { machine }: Pick<RouteContext, "machine">,
  account: string,
  name: string,
  key: string[],
  value?: string,
): Promise<boolean> {
  const { file } = serverIn(readRouting(machine), account, name);
  const path = ["accounts", account, "servers", name, ...key];
  return changeRouting(file, (text, current) => {
    serverIn(current, account, name);
    return value === undefined ? removeMember(file, text, path) : setMember(file, text, path, value);
  });
}

export async function describe(
  context: RouteContext,
  [account = "", name = "", ...words]: readonly string[],
): Promise<RouteReport> {
  const text = words.join(" ").trim() || undefined;
  const changed = await setKey(context, account, name, ["description"], text);
  return done(`${text ? "Set" : "Cleared"} the description of ${routedName({ account, name })}.`, changed);
}

export async function auth(
  context: RouteContext,
  [account = "", name = "", mode = ""]: readonly string[],
): Promise<RouteReport> {
  const changed = await setKey(context, account, name, ["authOnSessionStart"], writtenMode(mode));
  return done(`Sign-in at session start is "${mode}" for ${routedName({ account, name })}.`, changed);
}

export async function remove(
  context: Pick<RouteContext, "machine">,
  [account = "", name = ""]: readonly string[],
): Promise<RouteReport> {
  return done(`Removed ${routedName({ account, name })}.`, await setKey(context, account, name, []));
}

export async function allow(
  { machine }: Pick<RouteContext, "machine">,
  [word = "", account = ""]: readonly string[],
): Promise<RouteReport> {
  const path = realFolder(word, machine);
  const file = fileOfAccount(readRouting(machine), account);
  const changed = await changeRouting(file, (text, { rules }) => {
    const isHere = (rule: Rule): boolean => isAbsolute(rule.path) && resolve(rule.path) === path;
    if (rules.some((rule) => isHere(rule) && rule.accounts.includes(account))) return text;
    const at = rules.findIndex(isHere);
    return at < 0
      ? appendItem(file, text, ["access"], { path, accounts: [account] })
      : appendItem(file, text, ["access", at, "accounts"], account);
  });
  return done(`${path} may use ${account}.`, changed);
}

/** The paths to remove in order to take `account` out of the chosen rules. A rule with no other account is removed whole. */
function mentions(rules: readonly Rule[], account: string, isMeant: (rule: Rule) => boolean): KeyPath[] {
  return rules.flatMap((rule, at) => {
    if (!isMeant(rule)) return [];
    const own = rule.accounts.flatMap((name, index) => (name === account ? [["access", at, "accounts", index]] : []));
    return own.length === rule.accounts.length ? [["access", at]] : own;
  });
}

/** Removes from each file that exists, the config before the routing file. Returns whether any changed. */
async function removeFromBoth(machine: Machine, pathsIn: (rules: readonly Rule[]) => KeyPath[]): Promise<boolean> {
  let changed = false;
  for (const file of routingPaths(machine).filter(statIfPresent).reverse()) {
    if (await changeRouting(file, (text, { rules }) => removeMembers(file, text, pathsIn(rules)))) changed = true;
  }
  return changed;
}

export async function disallow(
  { machine }: RouteContext,
  [word = "", account = ""]: readonly string[],
): Promise<RouteReport> {
  // Also as written, and for a folder that is gone, so that a bad rule can be removed.
  const path = readRouting(machine).rules.some((rule) => rule.path === word) ? word : typedPath(word, machine);
  const spellings = [path, realPathIfPresent(path)];
  const isMeant = (rule: Rule): boolean =>
    rule.path === path || (isAbsolute(rule.path) && spellings.includes(resolve(rule.path)));
  const changed = await removeFromBoth(machine, (rules) => mentions(rules, account, isMeant));
  const routing = readRouting(machine);
  if (!changed) fileOfAccount(routing, account);
  const still = accountsAt(routing, path).includes(account) ? ", but a rule for a folder above still gives it" : "";
  return done(`${path} ${changed ? "no longer has a" : "has no"} rule for ${account}${still}.`, changed);
}

export async function removeAccount(
  { machine }: RouteContext,
  [account = ""]: readonly string[],
): Promise<RouteReport> {
  fileOfAccount(readRouting(machine), account);
  await removeFromBoth(machine, (rules) => [
    ...mentions(rules, account, (rule) => rule.accounts.includes(account)),
    ["accounts", account],
  ]);
  return done(`Removed ${account}, with its servers and rules.`, true);
}

/** In a shared temporary folder, someone else may have made a folder of that name first. */
function runtimeDir({ env }: Machine): string {
  const uid = process.getuid?.();
  const dir = env.XDG_RUNTIME_DIR
    ? join(env.XDG_RUNTIME_DIR, "pi-mcp-router")
    : join(env.TMPDIR || tmpdir(), `pi-mcp-router-${uid ?? "user"}`);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const stats = lstatSync(dir);
  if (stats.isDirectory() && (uid === undefined || (stats.uid === uid && !(stats.mode & 0o077)))) return dir;
  throw new RouterError("cannot-write", `${dir} is not a folder of yours alone.`, {
    fix: "Remove it, or set XDG_RUNTIME_DIR.",
  });
}

function save(machine: Machine, file: string, before: string, after: string): Promise<boolean> {
  return editFile(file, {
    change(text) {
      if (text === before) return after;
      throw new RouterError("cannot-write", `${file} was changed while you edited it.`);
    },
    verify: (text) => checkRouting(readRouting(machine, (path) => (path === file ? text : routingText(path)))),
    mode: OWNER_ONLY,
    isBackedUp: true,
  });
}

/** Has the person edit a private copy, which replaces the routing file only if it is valid. */
export async function edit({ machine, ui, edit: editor }: RouteContext): Promise<RouteReport> {
  const file = routingPath(machine);
  if (!editor) throw usage("There is no editor here.", `Set EDITOR, or edit ${file} yourself.`);
  const before = routingText(file) ?? "";
  const shown = before || EMPTY_ROUTING;
  const draft = join(mkdtempSync(join(runtimeDir(machine), "edit-")), basename(file));
  writeFileSync(draft, shown, { mode: OWNER_ONLY });
  const discard = (): void => removeTree(dirname(draft));
  for (;;) {
    try {
      const after = ((await editor(draft)) ? routingText(draft) : undefined) ?? shown;
      const changed = after !== shown && (await save(machine, file, before, after));
      discard();
      return done(changed ? `Saved ${file}.` : "Nothing was changed.", changed);
    } catch (error) {
      const message = `Not saved. ${messageOf(error)}`;
      if (hasCode(error, "bad-file", "bad-config") && (await ui?.confirm("Edit it again?", oneLine(message)))) continue;
      // A copy holds the file's secrets, so it stays only if it holds the person's work too.
      const isWorkedOn = existsSync(draft) && readFileSync(draft, "utf8") !== shown;
      if (!isWorkedOn) discard();
      throw new RouterError("bad-config", message, { fix: isWorkedOn ? `Your text is kept in ${draft}` : undefined });
    }
  }
}
