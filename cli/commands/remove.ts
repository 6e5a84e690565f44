import { locateProject } from "../../engine/base/files/project.ts";
import { oneLine } from "../../engine/base/text.ts";
import { projectOfServer, removeServer } from "../../engine/config/store.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import { defaultProjectDir } from "../../engine/workspace/harness-variables.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { print, printJson } from "../render/output.ts";

export async function run({ machine, words: [name = ""], switches }: Invocation): Promise<ExitCode> {
  const file = userConfigPath(machine);
  const dir = defaultProjectDir(machine);
  // A project's entry hides a global one of the same name, so the project's entry is the one to remove.
  const project = projectOfServer(machine, locateProject(dir), name);
  const removed = await removeServer(machine, name, project);
  if (switches.has("json")) {
    printJson({ name, removed, file, project });
  } else if (removed) {
    print(oneLine(`Removed ${name}${project ? ` (in ${project})` : ""} from ${file}`));
  } else {
    print(oneLine(`${file} has no server named ${name} for this folder.`));
    const origin = resolveWorkspace(machine, dir).servers.get(name)?.origin;
    if (origin) print(oneLine(`It is declared in ${origin}, and can be removed there.`));
  }
  return 0;
}
