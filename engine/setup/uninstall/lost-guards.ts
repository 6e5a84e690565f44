import { type JsonObject, listOf, objectOf, stringsOf } from "../../base/formats/json.ts";
import { harnessSpelling, hasEffect, type ToolPolicy, toolNamed } from "../../capability/guards.ts";
import { fold, matchesGlob } from "../../capability/pattern.ts";
import type { OutgoingEntry } from "../../harness/outgoing-entry.ts";

// Only the router applies the guards in our config. These functions tell which of them a server would lose in a harness.

const GUARD_LISTS = ["exclude", "confirm", "ask"];

/** Whether a pattern could cover something of a server. Its tools are not known, so a doubt counts as yes. */
export function couldCover(pattern: string, server: string): boolean {
  const glob = fold(pattern.trim());
  if (/^(skill|command|agent):/.test(glob)) return false;
  const [head = "", ...rest] = glob.replace(/^(mcp|prompt|resource):/, "").split("/");
  return rest.length === 0 || matchesGlob(head.replace(/^.*\*.*:/, "*"), fold(server));
}

/** The patterns of our config that may guard a server, each as in `exclude "db/drop"`. */
export function guardsOn(config: JsonObject, server: string): string[] {
  return GUARD_LISTS.flatMap((list) =>
    stringsOf(config[list]).flatMap((pattern) => (couldCover(pattern, server) ? `${list} "${pattern}"` : [])),
  );
}

/** The rules that adopts copied into a valid entry, from all its harnesses or from one. */
export function copiedPolicies(entry: JsonObject, harness?: string): ToolPolicy[] {
  return Object.entries(objectOf(entry.adoptedFrom))
    .filter(([name]) => harness === undefined || name === harness)
    .flatMap(([, origin]) => listOf(objectOf(origin).policies) as ToolPolicy[]);
}

/** A tool's name for each rule, which that rule covers. */
function sampleNames(policies: readonly ToolPolicy[]): string[] {
  return policies.flatMap(({ prefix = "", rules }) =>
    rules.map(({ glob }) => {
      const isPrefixed = harnessSpelling(glob).startsWith(harnessSpelling(prefix));
      return (isPrefixed ? glob.slice(prefix.length) : "*").replaceAll("*", "any");
    }),
  );
}

/** The tool filters that were in a server's own entry. Other rules have a prefix or name their harness. */
export function toolFilters(policies: readonly ToolPolicy[]): Pick<OutgoingEntry, "onlyTools" | "exceptTools"> {
  const filters = policies.filter(({ prefix, harness }) => prefix === undefined && !harness);
  const names = [...new Set(filters.flatMap(({ rules }) => rules.map(({ glob }) => glob)))].filter((it) => it !== "*");
  const isDenied = (name: string): boolean => hasEffect("deny", filters, toolNamed(name));
  if (isDenied("")) return { onlyTools: names.filter((name) => !isDenied(name)) };
  return names.some(isDenied) ? { exceptTools: names.filter(isDenied) } : {};
}

/** Whether `after` lets a tool through, or lets it run unasked, that `before` did not. */
export function isLooser(after: readonly ToolPolicy[], before: readonly ToolPolicy[]): boolean {
  return sampleNames(before)
    .map((name) => toolNamed(name))
    .some(
      (tool) =>
        !hasEffect("deny", after, tool) &&
        (hasEffect("deny", before, tool) || (hasEffect("ask", before, tool) && !hasEffect("ask", after, tool))),
    );
}
