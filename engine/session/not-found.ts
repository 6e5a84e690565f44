import { sep } from "node:path";
import { hasCode, type Problem, RouterError } from "../base/errors.ts";
import { clip, nearest, oneLine } from "../base/text.ts";
import { serverOfId } from "../capability/id.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { headOf } from "../search/index/lexical-index.ts";
import type { RoutedServer, Uncovered, Workspace } from "../workspace/types.ts";
import { uncoveredCause, uncoveredRemedy } from "./coverage-text.ts";

export function withheldError(gap: Uncovered): RouterError {
  return new RouterError("refused", `Cannot use ${uncoveredCause(gap)}`, { fix: uncoveredRemedy(gap) });
}

/** A model is not told of an entry that its harness has turned off, as it would not be without the router. */
export function turnedOffNamed(workspace: Workspace, name: string | undefined): Uncovered | undefined {
  return workspace.turnedOff().find(({ server, by }) => server === name && by !== "harness");
}

/** Why no server of this name is routed, if one is declared. */
export function gapNamed(workspace: Workspace, name: string | undefined): Uncovered | undefined {
  return workspace.withheld.find(({ server }) => server === name) ?? turnedOffNamed(workspace, name);
}

const MAX_FAULTS_TOLD = 3;

/** Adds the broken and lost files to a refusal, since it may be due to one of them. */
export function withFaults(error: unknown, workspace: Workspace): unknown {
  if (!(error instanceof RouterError) || !hasCode(error, "refused", "unknown-id")) return error;
  const faults = [...new Map(workspace.faults().map((it) => [it.message, it])).values()].slice(0, MAX_FAULTS_TOLD);
  if (faults.length === 0) return error;
  const untold = faults.map(({ message }) => oneLine(message)).filter((message) => !error.message.includes(message));
  const fixes = new Set([error.fix, ...faults.map(({ fix = "Mend that file." }) => fix)].filter(Boolean));
  return new RouterError(error.code, [error.message, ...untold].join(" "), { fix: [...fixes].join(" ") });
}

export function unknownServer({ servers, disabled, plugins }: Workspace, name: string): RouterError {
  const names = [...servers.keys(), ...disabled.keys(), ...plugins.map((plugin) => plugin.name)];
  const guess = nearest(name, names);
  const known = names.length > 0 ? `There are: ${clip(names.join(", "), 400)}` : 'Add one with "autorouter add".';
  return new RouterError("usage", `No server is named "${clip(oneLine(name), 200)}".`, {
    fix: guess ? `Did you mean "${guess}"?` : known,
  });
}

/** The server that a person means, which must be usable. */
export function serverNamed(workspace: Workspace, typed: string): RoutedServer {
  const name = declaredName(workspace, typed);
  const server = workspace.servers.get(name);
  if (server) return server;
  throw withheldError(
    gapNamed(workspace, name) ?? (workspace.turnedOff().find((it) => it.server === name) as Uncovered),
  );
}

/** The name of the server that a person means, usable or not: the one typed, else that of the only server to go by it. */
export function declaredName(workspace: Workspace, name: string): string {
  const { servers, disabled, withheld, problems } = workspace;
  if (servers.has(name) || withheld.some(({ server }) => server === name)) return name;
  const aliased = [...servers.values(), ...disabled.values()].filter(({ otherNames }) => otherNames.includes(name));
  if (aliased[0] && aliased.length === 1) return aliased[0].name;
  if (aliased.length > 1) throw new RouterError("usage", `Choose one of ${aliased.map((it) => it.name).join(", ")}.`);
  const off = workspace.turnedOff().find(({ server, entry }) => name === server || name === entry.name);
  if (off) return off.server;
  const { message, fix } = unknownServer(workspace, name);
  const elsewhere = 'An account\'s servers exist only in its folders: see "autorouter route test".';
  throw new RouterError("usage", message, { fix: name.includes("__") ? (problems[0]?.message ?? elsewhere) : fix });
}

const SUGGESTIONS = 3;
const SHORTLIST = 20;

/** Ids with like words, led by the one that `id` misspells, if there is one. */
export function idsLike(snapshot: Snapshot, id: string): string[] {
  const words = headOf(id)
    .replace(/^(mcp|prompt|resource|skill|command|agent):/, "")
    .replace(/[/:]/g, " ");
  const ids = snapshot.search(words, SHORTLIST).map(({ capability }) => capability.id);
  const meant = nearest(headOf(id), ids);
  return [...new Set(meant ? [meant, ...ids] : ids)].slice(0, SUGGESTIONS);
}

/** Whether a problem of the catalog is about the entry or the file that would have had this id. */
function isAbout(id: string, { message }: Problem): boolean {
  const server = serverOfId(id);
  if (server !== undefined) {
    return message.startsWith(`${server}: `) && message.includes(`"${id.slice(id.indexOf("/") + 1)}" is left out`);
  }
  const name = id.slice(id.lastIndexOf(":") + 1);
  return [`${sep}SKILL.md:`, ".md:", ":"].some((ending) => message.includes(sep + name + ending));
}

export function unknownId(
  id: string,
  suggestions: readonly string[],
  problems: readonly Problem[],
  doubt?: string,
): RouterError {
  const message = `No capability has the id ${clip(oneLine(headOf(id)), 200)}.`;
  const cause = problems.find((problem) => isAbout(id, problem));
  if (cause) return new RouterError("unknown-id", `${message} ${oneLine(cause.message)}`, { fix: cause.fix });
  const fix =
    suggestions.length > 0 ? `Did you mean ${oneLine(suggestions.join(", "))}?` : "Search for it to get its id.";
  return new RouterError("unknown-id", message, { fix: doubt ? `${fix} ${oneLine(doubt)}` : fix });
}
