import { editFile, OWNER_ONLY } from "../../base/files/edit.ts";
import { ofVersion } from "../../base/formats/document.ts";
import type { JsonObject } from "../../base/formats/json.ts";
import { stringsOf, valueAt } from "../../base/formats/json.ts";
import type { Path } from "../../base/formats/splice.ts";
import type { Machine } from "../../base/machine.ts";
import { adoptionRecordPath } from "../../harness/adopt-records.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import { Draft } from "./draft.ts";
import { isSameData } from "./same-data.ts";

// The keep list records what the user chose to keep or restore, so that automatic adoption leaves it alone. It is
// stored in adoption.json, whose layout is in docs/formats.md.

/** One name on the keep list, with the key path of the array that holds it. */
export type KeepEntry = readonly [list: Path, name: string];

export function readKeepList({ machine, files }: HarnessContext): JsonObject {
  return ofVersion(adoptionRecordPath(machine), files.document(adoptionRecordPath(machine)), 1);
}

/**
 * `scope` is a harness's name or a project's folder. The kind `modes` lists skills that this program hid, to tell them
 * from those that `autorouter-mcp` hid.
 */
export function keepEntry(scope: string, kind: "servers" | "skills" | "modes", name: string): KeepEntry {
  return [["held", scope, kind], name];
}

export function restoredProject(root: string): KeepEntry {
  return [["restoredProjects"], root];
}

export function isKept(keepList: JsonObject, [list, name]: KeepEntry): boolean {
  return stringsOf(valueAt(keepList, list)).includes(name);
}

/** Groups the changes by array, so that each is written once. A restore adds every server of its harness. */
function changedLists(draft: Draft, add: readonly KeepEntry[], remove: readonly KeepEntry[]): [Path, Set<string>][] {
  const lists = new Map<string, [Path, Set<string>]>();
  const namesIn = (list: Path): Set<string> => {
    const key = JSON.stringify(list);
    const known = lists.get(key) ?? [list, new Set(stringsOf(draft.get(list)))];
    lists.set(key, known);
    return known[1];
  };
  for (const [list, name] of add) namesIn(list).add(name);
  for (const [list, name] of remove) namesIn(list).delete(name);
  return [...lists.values()].filter(([list, names]) => !isSameData(stringsOf(draft.get(list)), [...names]));
}

export async function updateKeepList(
  machine: Machine,
  add: readonly KeepEntry[],
  remove: readonly KeepEntry[] = [],
): Promise<void> {
  if (add.length + remove.length === 0) return;
  const path = adoptionRecordPath(machine);
  await editFile(path, {
    change(text) {
      const draft = new Draft(path, text);
      for (const [list, names] of changedLists(draft, add, remove)) draft.set(list, [...names]);
      return draft.finish();
    },
    verify: (text) => new Draft(path, text),
    mode: OWNER_ONLY,
  });
}
