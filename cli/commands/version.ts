import { VERSION } from "../../engine/base/version.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run({ terminal, switches }: Invocation): Promise<ExitCode> {
  if (switches.has("json")) terminal.printJson({ version: VERSION });
  else terminal.print(`autorouter ${VERSION}`);
  return 0;
}
