import { RouterError } from "../../engine/base/errors.ts";
import { commandFor, fewOf, oneLine } from "../../engine/base/text.ts";
import { SHARE_MODES, type StdioSpec } from "../../engine/config/server-spec.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import { withheldCredentials } from "../../engine/downstream/sharing/environment.ts";
import { type Sharing, sharingOf } from "../../engine/downstream/sharing/scope.ts";
import { serverNamed } from "../../engine/session/not-found.ts";
import { saveShare } from "../../engine/setup/entries/share-setting.ts";
import { defaultProjectDir } from "../../engine/workspace/harness-variables.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

const MAX_NAMED = 12;

function stateLine(name: string, { scope, whyProject, whyPrivate }: Sharing): string {
  if (whyPrivate) return `${name} is private, since ${whyPrivate}. Each session runs its own.`;
  if (!scope) return `${name} is private: each session runs its own.`;
  const reach = scope === "user" ? "all your sessions" : "the sessions of each project";
  const why = whyProject ? ` It is not shared further, since ${whyProject}.` : "";
  return `${name} is shared by ${reach}.${why}`;
}

export async function run({ machine, terminal, words, switches }: Invocation): Promise<ExitCode> {
  const [given = "", wanted = "user"] = words;
  const mode = SHARE_MODES.find((it) => it === wanted);
  if (!mode) throw new RouterError("usage", `"share" takes one of ${SHARE_MODES.join(", ")}, not "${wanted}".`);
  const dir = defaultProjectDir(machine);
  const before = resolveWorkspace(machine, dir);
  const { name, spec } = serverNamed(before, given);
  if (spec.transport !== "stdio") throw new RouterError("usage", `${name} is remote, so it has no process to share.`);
  await saveShare(before, serverNamed(before, name), mode);

  const server = serverNamed(resolveWorkspace(machine, dir), name);
  const sharing = sharingOf(server);
  const withheld = sharing.scope ? withheldCredentials(name, server.spec as StdioSpec, machine) : [];
  const file = userConfigPath(machine);
  if (switches.has("json")) {
    const { scope = "off", whyProject, whyPrivate } = sharing;
    terminal.printJson({ name, share: scope, whyProject, whyPrivate, withheld, file });
    return 0;
  }
  const lines = [
    stateLine(name, sharing),
    `Saved in ${file}. Running sessions follow at their next call.`,
    sharing.scope && "What one session leaves in it, the others see.",
    sharing.scope === "user" && spec.cwd === undefined && "It starts in a folder of its own, and not in your project.",
    withheld.length > 0 && `It no longer inherits ${fewOf(withheld, MAX_NAMED)}.`,
    withheld.length > 0 && 'If it needs one, name that in its entry, as in "env": {"NAME": "${NAME}"}.',
    sharing.scope && `To undo this: ${commandFor("share", [name, "off"])}`,
  ];
  terminal.print(lines.flatMap((line) => (line ? oneLine(line) : [])).join("\n"));
  return 0;
}
