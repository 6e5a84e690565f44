import { serverNamed } from "../../engine/session/not-found.ts";
import { withSession } from "../command-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export function run(invocation: Invocation): Promise<ExitCode> {
  const { terminal, words, switches } = invocation;
  return withSession(invocation, async (session): Promise<ExitCode> => {
    const server = serverNamed(session.workspace, words[0] ?? "");
    const { text, ...outcome } = await session.signOut(server, { skipsRevoking: switches.has("no-revoke") });
    if (switches.has("json")) terminal.printJson({ name: server.name, ...outcome });
    else terminal.print(text);
    return 0;
  });
}
