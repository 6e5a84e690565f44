import { removeCacheFile } from "../../engine/base/cache/folder.ts";
import { problemOf } from "../../engine/base/errors.ts";
import { cacheDir } from "../../engine/base/machine.ts";
import { counted, oneLine } from "../../engine/base/text.ts";
import { isServed } from "../../engine/capability/id.ts";
import { KINDS } from "../../engine/capability/types.ts";
import { forgetLessons } from "../../engine/search/learning/learner.ts";
import { selectorDir } from "../../engine/search/selector/answer-cache.ts";
import { uncoveredCause } from "../../engine/session/coverage-text.ts";
import type { Session } from "../../engine/session/session.ts";
import { progressOf, withSession } from "../command-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { tableLines } from "../render/table.ts";

/**
 * Embeds the catalog and returns how many capabilities have vectors. Returns undefined if embeddings are off or fail.
 */
async function embedAll(session: Session, { terminal }: Invocation): Promise<number | undefined> {
  if (session.workspace.settings.embeddings.provider === "none") return undefined;
  return session.embedCatalog(progressOf(terminal, "Embedding")).catch((error) => {
    const { message, fix } = problemOf(error);
    terminal.warn({ message: `Not embedded: ${message}`, fix });
    return undefined;
  });
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, switches } = invocation;
  if (switches.has("forget")) await forgetLessons(machine);
  removeCacheFile(selectorDir(cacheDir(machine)));
  const { names, embedded, ...indexed } = await withSession(invocation, async (session) => ({
    ...(await session.reindex()),
    embedded: await embedAll(session, invocation),
    names: [...session.workspace.servers.keys()],
  }));
  const { value: capabilities, failures, uncovered, problems } = indexed;
  const counts = new Map<string | undefined, number>();
  for (const { kind, server } of capabilities) if (isServed(kind)) counts.set(server, (counts.get(server) ?? 0) + 1);
  const kinds = KINDS.map(
    (kind) => [kind, capabilities.filter((capability) => capability.kind === kind).length] as const,
  );
  const servers = names.map((name) => ({
    name,
    state: failures.get(name)?.state ?? "ok",
    capabilities: counts.get(name) ?? 0,
    error: failures.get(name)?.message,
  }));

  if (switches.has("json")) {
    terminal.printJson({
      capabilities: capabilities.length,
      kinds: Object.fromEntries(kinds),
      embedded,
      servers,
      uncovered,
      problems,
    });
  } else {
    const rows = servers.map((server) => [oneLine(server.name), String(server.capabilities), server.state]);
    for (const line of tableLines(rows, [0, 2])) terminal.print(line);
    const present = kinds.filter(([, count]) => count > 0).map(([kind, count]) => counted(count, kind));
    terminal.print(`Indexed ${present.join(", ") || "nothing"}.`);
    if (embedded !== undefined) terminal.print(`Embedded ${counted(embedded, "capability", "capabilities")}.`);
    if (switches.has("forget")) terminal.print("Forgot what was learnt from past searches.");
  }
  terminal.warnOfGaps(indexed);
  for (const [server, failure] of failures) {
    if (uncovered.some((gap) => gap.server === server)) continue;
    terminal.warn({
      message: `Kept the last good list of ${uncoveredCause({ ...failure, server })}`,
      fix: failure.fix,
    });
  }
  return 0;
}
