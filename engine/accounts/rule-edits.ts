import { isAbsolute, resolve } from "node:path";
import { realPathIfPresent } from "../base/files/project.ts";
import { statIfPresent } from "../base/files/read.ts";
import type { KeyPath } from "../base/formats/jsonc.ts";
import { appendItem, removeMembers } from "../base/formats/jsonc-edit.ts";
import type { Machine } from "../base/machine.ts";
import { done, type RouteReport, type RouteSession } from "./route-session.ts";
import { fileOfAccount, realFolder, typedPath } from "./route-words.ts";
import { accountsAt, type Rule, readRouting, routingPaths } from "./routing.ts";
import { changeRouting } from "./routing-store.ts";

export async function allow(
  { machine }: RouteSession,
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

/** Where the rules that are meant name the account. A rule that names no other goes whole. */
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
  { machine }: RouteSession,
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
  { machine }: RouteSession,
  [account = ""]: readonly string[],
): Promise<RouteReport> {
  fileOfAccount(readRouting(machine), account);
  await removeFromBoth(machine, (rules) => [
    ...mentions(rules, account, (rule) => rule.accounts.includes(account)),
    ["accounts", account],
  ]);
  return done(`Removed ${account}, with its servers and rules.`, true);
}
