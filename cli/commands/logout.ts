import { grantPlaceOf } from "../../engine/auth/store/grant-place.ts";
import { forgetGrant } from "../../engine/auth/store/grant-store.ts";
import { oneLine } from "../../engine/base/text.ts";
import { serverNamed } from "../../engine/session/not-found.ts";
import { defaultProjectDir } from "../../engine/workspace/harness-variables.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run({ machine, terminal, words: [wanted = ""], switches }: Invocation): Promise<ExitCode> {
  const server = serverNamed(resolveWorkspace(machine, defaultProjectDir(machine)), wanted);
  const place = grantPlaceOf(machine, server);
  const forgotten = place !== undefined && (await forgetGrant(place));
  if (switches.has("json")) terminal.printJson({ name: server.name, forgotten });
  else terminal.print(oneLine(forgotten ? `Forgot the grant of ${server.name}.` : `${server.name} has no grant.`));
  return 0;
}
