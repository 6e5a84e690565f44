import { fewOf, oneLine } from "../../engine/base/text.ts";
import { withheldError } from "../../engine/session/not-found.ts";
import { enableServer } from "../../engine/status/server-control.ts";
import { workspaceHere } from "../command-workspace.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run({ machine, terminal, words, switches }: Invocation): Promise<ExitCode> {
  const done = await enableServer(workspaceHere(machine), words[0] ?? "", switches.has("project"));
  const { name, project, changed, stillDisabledIn, gap } = done;
  const lines = [
    changed ? `Enabled ${name}${project ? ` in ${project}` : ""}.` : `${name} is not disabled here.`,
    ...(stillDisabledIn.length > 0 ? [`It stays disabled in ${fewOf(stillDisabledIn)}.`] : []),
  ];
  if (switches.has("json"))
    terminal.printJson({ name, disabled: gap?.state === "disabled", project, changed, stillDisabledIn });
  else terminal.print(lines.map(oneLine).join("\n"));
  if (gap) terminal.warn(withheldError(gap));
  return 0;
}
