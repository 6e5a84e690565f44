import { editFile, OWNER_ONLY } from "../../base/files/edit.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { objectOf } from "../../base/formats/json.ts";
import { setMember } from "../../base/formats/jsonc-edit.ts";
import { parseConfigFile } from "../../config/config-file.ts";
import { ownEntryReader, projectEntries } from "../../config/own-servers.ts";
import { configSchema } from "../../config/schema.ts";
import type { ServerEntry } from "../../config/server-entry.ts";
import type { ShareMode } from "../../config/server-spec.ts";
import { serversPath } from "../../config/store.ts";
import { userConfigPath } from "../../config/user-path.ts";
import { identityOf } from "../../workspace/merge.ts";
import type { RoutedServer, Workspace } from "../../workspace/types.ts";
import { projectKeyOf } from "./entry-place.ts";

/** The key paths of the entries in the user's config that are this server. One launch may stand there under several names. */
function entriesOf({ machine, project }: Workspace, server: RoutedServer): string[][] {
  const files = new SourceFiles();
  const { servers, projects } = files.document(userConfigPath(machine));
  const read = ownEntryReader(machine, project);
  const entries = [
    ...Object.entries(objectOf(servers)).map(([name, entry]) => ({
      name,
      entry: entry as ServerEntry,
      folder: undefined,
    })),
    ...projectEntries(machine, project, objectOf(projects), files),
  ];
  return entries.flatMap(({ name, entry, folder }) => {
    const parsed = read(entry);
    const isSame = parsed.state === "ready" && identityOf(parsed.spec) === identityOf(server.spec);
    return isSame ? [[...serversPath(projectKeyOf(machine, { name, folder })), name]] : [];
  });
}

/** Saves how a server is shared: on its entry if the user's config has that, and otherwise under `sharing` there. */
export async function saveShare(workspace: Workspace, server: RoutedServer, mode: ShareMode): Promise<void> {
  const path = userConfigPath(workspace.machine);
  const onEntries = entriesOf(workspace, server).map((keys) => [...keys, "share"]);
  const places = onEntries.length > 0 ? onEntries : [["sharing", server.name]];
  await editFile(path, {
    change: (text) => places.reduce((next, keys) => setMember(path, next, keys, mode), text),
    verify: (text) => parseConfigFile(path, text, configSchema),
    mode: OWNER_ONLY,
  });
}
