import { basename } from "node:path";
import { cacheDir } from "../../engine/base/machine.ts";
import type { Listing } from "../../engine/capability/listing.ts";
import type { Capability } from "../../engine/capability/types.ts";
import { ListingStore, readRecord } from "../../engine/catalog/listing-store.ts";
import { historyPath, readHistory } from "../../engine/search/learning/history.ts";
import type { Workspace } from "../../engine/workspace/types.ts";
import { type LabelledQuery, type RetrievalSet, readQueries } from "./data.ts";

function serverAboutOf({ servers, machine }: Workspace): Map<string, string> {
  const lists = new ListingStore(cacheDir(machine)).survey();
  return new Map(
    [...servers.values()].map(({ name, key, description }) => {
      const path = lists.get(key);
      return [name, [description, path && readRecord<Listing>(path)?.about].filter(Boolean).join("\n")];
    }),
  );
}

/**
 * The search history is shared by all projects, so searches that ended in a capability outside this catalog are left
 * out.
 */
function pastSearches({ machine }: Workspace, ids: ReadonlySet<string>): LabelledQuery[] {
  const byQuery = new Map<string, Set<string>>();
  for (const { query, id } of readHistory(historyPath(machine))) {
    if (ids.has(id)) byQuery.set(query, (byQuery.get(query) ?? new Set<string>()).add(id));
  }
  return [...byQuery].map(([query, relevant]) => ({ query, relevant, kind: undefined }));
}

/**
 * Makes a retrieval set of the person's own catalog. Its queries come from `queriesPath`, or else from past searches,
 * and there may be none.
 */
export function ownSet(workspace: Workspace, catalog: readonly Capability[], queriesPath?: string): RetrievalSet {
  const capabilities = catalog.filter(({ isForPeopleOnly }) => !isForPeopleOnly);
  const ids = new Set(capabilities.map(({ id }) => id));
  const past = workspace.settings.learn ? pastSearches(workspace, ids) : [];
  return {
    name: queriesPath ? basename(queriesPath) : "your searches",
    capabilities,
    serverAbout: serverAboutOf(workspace),
    queries: queriesPath ? readQueries(queriesPath, ids, "your catalog") : past,
    history: past.length > 0 ? past : undefined,
  };
}
