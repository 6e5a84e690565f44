import { sep } from "node:path";
import { type Problem, RouterError } from "../base/errors.ts";
import { clip, nearest, oneLine } from "../base/text.ts";
import { serverOfId } from "../capability/id.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { headOf } from "../search/index/lexical-index.ts";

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

export function unknownId(id: string, suggestions: readonly string[], problems: readonly Problem[]): RouterError {
  const message = `No capability has the id ${clip(oneLine(headOf(id)), 200)}.`;
  const cause = problems.find((problem) => isAbout(id, problem));
  if (cause) return new RouterError("unknown-id", `${message} ${oneLine(cause.message)}`, { fix: cause.fix });
  return new RouterError("unknown-id", message, {
    fix: suggestions.length > 0 ? `Did you mean ${oneLine(suggestions.join(", "))}?` : "Search for it to get its id.",
  });
}
