import { VERSION } from "../../engine/base/version.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { print, printJson } from "../render/output.ts";

export async function run({ switches }: Invocation): Promise<ExitCode> {
  if (switches.has("json")) printJson({ version: VERSION });
  else print(`autorouter ${VERSION}`);
  return 0;
}
