// The values of each kind of argument. They come from files alone: nothing here starts a server, opens the keychain or
// uses the network.
import { ROUTE_COMMANDS } from "../../engine/accounts/route-commands.ts";
import { readRouting } from "../../engine/accounts/routing.ts";
import { usesOAuth } from "../../engine/auth/store/grant-paths.ts";
import { objectOf } from "../../engine/base/formats/json.ts";
import { type Machine, resolveUserPath } from "../../engine/base/machine.ts";
import { isAssetId } from "../../engine/capability/id.ts";
import { parametersOf } from "../../engine/capability/schema-outline.ts";
import { KINDS } from "../../engine/capability/types.ts";
import { knownCapabilities, startsOfManyIds } from "../../engine/catalog/known-capabilities.ts";
import { readKeychainRecord } from "../../engine/config/keychain-record.ts";
import { SKILL_MODES } from "../../engine/setup/plan/skills.ts";
import { keychainUses, storedEntries } from "../../engine/setup/secrets/stored-entries.ts";
import { defaultProjectDir } from "../../engine/workspace/harness-variables.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import { onlyTurnedOff } from "../../engine/workspace/turned-off.ts";
import type { Workspace } from "../../engine/workspace/types.ts";
import type { Completes } from "../command.ts";
import { routeChoices } from "../pi/route-completions.ts";
import type { Candidate, Paths } from "./candidate.ts";

/** With more ids than this, their servers are offered first. */
const MAX_UNGROUPED_IDS = 40;

export interface Given {
  readonly machine: Machine;
  /** The positional arguments so far. */
  readonly words: readonly string[];
  /** The flags so far, each with its value or "". */
  readonly flags: ReadonlyMap<string, string>;
  /** As much of the value as is typed. */
  readonly begun: string;
}

type Values = readonly Candidate[] | Paths["paths"];

function plain(words: Iterable<string>): Candidate[] {
  return [...words].map((word) => ({ word }));
}

function workspaceOf({ machine, flags }: Given): Workspace {
  return resolveWorkspace(
    machine,
    resolveUserPath(flags.get("project") || defaultProjectDir(machine), machine, machine.cwd),
  );
}

function serverNames({ servers, withheld, turnedOff }: Workspace): string[] {
  return [...servers.keys(), ...[...withheld, ...turnedOff()].map(({ server }) => server)];
}

/** Those that `enable` can turn on. */
function disabledNames(workspace: Workspace): string[] {
  const disabled = workspace.withheld.filter(({ state }) => state === "disabled");
  return [...disabled, ...onlyTurnedOff(workspace).filter(({ by }) => by === "config")].map(({ server }) => server);
}

function pluginNames({ plugins }: Workspace): string[] {
  return plugins.map(({ name }) => name);
}

/** Many ids are cut after their server or kind, which leaves a list that a person can read. */
function grouped(ids: readonly string[], begun: string): Candidate[] {
  if (ids.length <= MAX_UNGROUPED_IDS) return plain(ids);
  const startOf = (id: string): string => id.slice(0, id.indexOf(isAssetId(id) ? ":" : "/") + 1);
  const starts = new Set(ids.map(startOf));
  if (starts.size === 1) return plain(ids);
  return ids.map((id) => (startOf(id).length > begun.length ? { word: startOf(id), isPartial: true } : { word: id }));
}

function ids(given: Given, isWanted = (_id: string): boolean => true): Candidate[] {
  const [workspace, { begun }] = [workspaceOf(given), given];
  const starts = startsOfManyIds(workspace, begun);
  if (starts) return starts.filter(isWanted).map((word) => ({ word, isPartial: true }));
  const known = knownCapabilities(workspace, begun).map(({ id }) => id);
  return grouped(known.filter(isWanted), begun);
}

function patterns(given: Given): Candidate[] {
  if (given.flags.has("remove")) {
    const { settings, projectAllow } = workspaceOf(given);
    return plain([...settings.allow, ...projectAllow]);
  }
  // As a pattern, a name with a star would allow other tools too.
  return ids(given, (id) => !isAssetId(id) && !id.includes("*"));
}

function argumentKeys(given: Given): Candidate[] {
  const [id = "", ...pairs] = given.words;
  const capability = knownCapabilities(workspaceOf(given), id).find((it) => it.id === id);
  if (!capability) return [];
  const parameters = isAssetId(id)
    ? [{ name: "arguments", types: ["string"], isRequired: false }]
    : parametersOf(objectOf(JSON.parse(capability.schemaText ?? "{}")));
  return parameters
    .filter(({ name }) => /^[^={][^=]*$/.test(name) && !pairs.some((pair) => pair.startsWith(`${name}=`)))
    .map(({ name, types, isRequired }) => ({
      word: `${name}=`,
      about: [types.join(" or "), isRequired && "required"].filter(Boolean).join(", "),
      isPartial: true,
    }));
}

function routeWords({ machine, words }: Given): Values {
  const choices = routeChoices(machine, words)?.choices ?? [];
  const placeholder = ROUTE_COMMANDS.get(words[0] ?? "")?.[1].split(" ")[words.length - 1];
  return choices.length === 0 && placeholder?.includes("PATH") ? "folders" : choices;
}

function approvals(given: Given): Candidate[] {
  const approver = given.flags.has("revoke") ? "autorouter" : undefined;
  const items = workspaceOf(given).repositoryItems.filter(({ approvedBy }) => approvedBy === approver);
  return plain(items.map(({ name }) => name).filter((name) => !given.words.includes(name)));
}

const SOURCES: Readonly<Record<Exclude<Completes, "commands" | readonly string[]>, (given: Given) => Values>> = {
  nothing: () => [],
  route: routeWords,
  folders: () => "folders",
  files: () => "files",
  kinds: () => plain(KINDS),
  "skill modes": () => plain(SKILL_MODES),
  servers: (given) => plain(serverNames(workspaceOf(given))),
  "servers and plugins": (given) => {
    const workspace = workspaceOf(given);
    return plain([...serverNames(workspace), ...pluginNames(workspace)]);
  },
  "disabled servers": (given) => plain(disabledNames(workspaceOf(given))),
  "servers with a login": (given) =>
    plain([...workspaceOf(given).servers].flatMap(([name, { spec }]) => (usesOAuth(spec) ? name : []))),
  approvals,
  plugins: (given) => plain(pluginNames(workspaceOf(given))),
  skills: (given) =>
    plain(knownCapabilities(workspaceOf(given), "skill:").flatMap(({ name, server }) => (server ? [] : name))),
  ids,
  patterns,
  arguments: argumentKeys,
  accounts: ({ machine }) => plain(readRouting(machine).accounts.keys()),
  secrets: ({ machine }) =>
    plain([...Object.keys(readKeychainRecord(machine).secrets), ...keychainUses(storedEntries(machine)).keys()]),
};

export function valuesOf(completes: Exclude<Completes, "commands">, given: Given): Values {
  return typeof completes === "string" ? SOURCES[completes](given) : plain(completes);
}
