import { counted, oneLine } from "../../engine/base/text.ts";
import { restartServer } from "../../engine/status/server-control.ts";
import { workspaceHere } from "../command-workspace.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run({ machine, terminal, words, switches }: Invocation): Promise<ExitCode> {
  const done = await restartServer(workspaceHere(machine), words[0] ?? "");
  const { name, sessions, shared } = done;
  const where = sessions > 0 ? ` in ${counted(sessions, "session")}, once the calls under way have ended` : "";
  const what = sessions + shared > 0 ? `${name} stops${where}.` : `${name} is not running.`;
  if (switches.has("json")) terminal.printJson(done);
  else terminal.print(`${oneLine(what)}\nIts next call starts it anew.`);
  return 0;
}
