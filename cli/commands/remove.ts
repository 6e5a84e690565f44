import { locateProject } from "../../engine/base/files/project.ts";
import { oneLine } from "../../engine/base/text.ts";
import { projectOfServer, removeServer } from "../../engine/config/store.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import { defaultProjectDir } from "../../engine/workspace/harness-variables.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run({ machine, terminal, words: [name = ""], switches }: Invocation): Promise<ExitCode> {
  const file = userConfigPath(machine);
  const dir = defaultProjectDir(machine);
  // A project's entry hides a global one of the same name, so the project's entry is the one to remove.
  const project = projectOfServer(machine, locateProject(dir), name);
  const removed = await removeServer(machine, name, project);
  if (switches.has("json")) {
    terminal.printJson({ name, removed, file, project });
  } else if (removed) {
    terminal.print(oneLine(`Removed ${name}${project ? ` (in ${project})` : ""} from ${file}`));
  } else {
    terminal.print(oneLine(`${file} has no server named ${name} for this folder.`));
    const origin = resolveWorkspace(machine, dir).servers.get(name)?.origin;
    if (origin) terminal.print(oneLine(`It is declared in ${origin}, and can be removed there.`));
  }
  return 0;
}
