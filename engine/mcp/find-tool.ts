import type { Problem } from "../base/errors.ts";
import { notice } from "../base/notice.ts";
import { clip, oneLine } from "../base/text.ts";
import { KINDS } from "../capability/types.ts";
import type { ScopeOptions } from "../session/scope.ts";
import { textResult } from "./call-result.ts";
import { callById } from "./call-tool.ts";
import { searchText } from "./search-text.ts";
import type { Session, ToolHandler } from "./session.ts";
import { isSet, objectInput, optionalChoice, optionalCount, optionalText, requiredText } from "./tool-input.ts";

const MAX_HITS = 50;
const MIN_JUDGED_HITS = 8;
/** An unknown name is compared with every server's. */
const MAX_SERVER_CHARS = 1000;
const MAX_BROWSED = 200;
const MAX_BROWSED_CHARS = 4000;

export function findTool(session: Session): ToolHandler {
  const { router, host, tools } = session;
  let told = new Set<string>();

  /** A problem with a file is told once, not with every search. */
  function untold(problems: readonly Problem[]): Problem[] {
    const fresh = problems.filter(({ message }) => !told.has(message));
    told = new Set(problems.map(({ message }) => message));
    return fresh;
  }

  /** A model that asks what a server has gives words that none of its tools does. */
  async function browsed(scope: ScopeOptions): Promise<string[]> {
    const ids = (await router.list(scope)).value.flatMap(({ id, isForPeopleOnly }) => (isForPeopleOnly ? [] : id));
    return ids.length > 0 ? [notice(clip(oneLine(`All that there is: ${ids.join(", ")}`), MAX_BROWSED_CHARS))] : [];
  }

  return async (input, turn) => {
    const server = optionalText(input, "server")?.slice(0, MAX_SERVER_CHARS);
    const scope = { kind: optionalChoice(input, "kind", KINDS), server };
    const isScoped = scope.kind !== undefined || scope.server !== undefined;
    const query = isScoped ? (optionalText(input, "query") ?? "") : requiredText(input, "query");
    const isAuto = isSet(input, "auto");
    const args = isAuto && input.arguments != null ? objectInput(input.arguments, "arguments") : undefined;
    const asked = optionalCount(input, "limit");
    const limit = asked && Math.min(asked, MAX_HITS);
    const {
      value: found,
      uncovered,
      problems,
    } = await router.find(query, {
      ...scope,
      // A low limit must not hide the runner-up from the judgement.
      limit: isAuto ? Math.max(limit ?? router.workspace.last.settings.selector.maxResults, MIN_JUDGED_HITS) : limit,
      asker: host.asker,
      signal: turn.signal,
    });

    const opening: string[] = [];
    if (isAuto) {
      const verdict = (await import("../session/auto-run.ts")).decideAutoRun(router, query, found, args);
      if (verdict.action === "run") {
        const { id } = verdict;
        return callById(session, { id, args: args ?? {}, notice: `Ran ${id}, the clear best match.` }, turn);
      }
      opening.push(notice(oneLine(`Not run: ${verdict.reason}.`)));
    }

    const hits = found.hits.slice(0, limit ?? router.workspace.last.settings.selector.maxResults);
    const [text, names] = await Promise.all([
      searchText({ ...found, hits }, { uncovered, problems: untold(problems) }, router.countTokens),
      tools.offer(hits.map(({ capability }) => capability)),
    ]);
    const closing = names.length > 0 ? [notice(`Now also real tools: ${names.join(", ")}`)] : [];
    if (isScoped && hits.length === 0 && found.considered <= MAX_BROWSED) closing.push(...(await browsed(scope)));
    return textResult([...opening, text, ...closing].join("\n"));
  };
}
