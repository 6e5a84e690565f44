import { RouterError } from "../../engine/base/errors.ts";
import type { ExitCode } from "../invocation.ts";

export async function run(): Promise<ExitCode> {
  throw new RouterError("usage", "This command is not built yet.");
}
