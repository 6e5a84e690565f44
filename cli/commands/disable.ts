import { commandFor, oneLine } from "../../engine/base/text.ts";
import { harnessOfSource } from "../../engine/harness/registry.ts";
import { disableServer } from "../../engine/status/server-control.ts";
import { workspaceHere } from "../command-workspace.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run({ machine, terminal, words, switches }: Invocation): Promise<ExitCode> {
  const done = await disableServer(workspaceHere(machine), words[0] ?? "", switches.has("project"));
  const { name, project, changed, sources } = done;
  if (switches.has("json")) {
    terminal.printJson({ name, disabled: true, project, changed });
    return 0;
  }
  const reach = `in ${project ?? "every project"}`;
  const titles = [...new Set(sources.flatMap((source) => harnessOfSource(source)?.title ?? []))];
  const lines = [
    changed ? `Disabled ${name} ${reach}, also in running sessions.` : `${name} is already disabled ${reach}.`,
    ...titles.map((title) => `If ${title} also starts it by itself, that copy is not affected.`),
    `To undo: ${commandFor("enable", name, ...(project ? ["--project"] : []))}`,
  ];
  terminal.print(lines.map(oneLine).join("\n"));
  return 0;
}
