// Reads one harness's transcripts and settings, and works out what the report needs of them.
import { isAbsolute } from "node:path";
import { unlessItFails } from "../../base/errors.ts";
import { bareProject, locateProject, type Project } from "../../base/files/project.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import type { HarnessSettings } from "../../harness/tuning.ts";
import { formatOf, type TunableFormat, tunableFormatOf } from "../formats.ts";
import { fitBlockSizes } from "../model/block-sizes.ts";
import { type Conversation, conversationsOf } from "../model/conversations.ts";
import type { History } from "../model/history.ts";
import { readPriceList } from "../model/price-list.ts";
import { type CallPrices, priceCalls } from "../model/prices.ts";
import { type ProjectSettings, type ReplayModel, replayModelOf } from "../model/replay-model.ts";
import { type RouterSettings, readRouterSettings } from "../model/router-settings.ts";
import { sumOf } from "../model/statistics.ts";
import { type HistoryRequest, type HistoryResult, readHistory } from "../read/history-reader.ts";
import { type CallGroup, costAtRates, groupCalls } from "./call-groups.ts";
import { countOf } from "./figures.ts";

/** What was read, and what could not be. */
export interface Coverage {
  readonly harness: string;
  readonly files: number;
  readonly bytes: number;
  readonly unparsedLines: number;
  /** Files and folders that were left out, in whole or in part. */
  readonly unreadableFiles: number;
  readonly warnings: readonly string[];
}

export interface AnalysisRequest extends HistoryRequest {
  /** The time of a change, whose two sides the report compares. */
  readonly compareMs?: number;
}

export interface Analysis {
  readonly coverage: Coverage;
  readonly history: History;
  readonly prices: CallPrices;
  /** The date of the price library's list. */
  readonly pricesDate: string;
  readonly router: RouterSettings;
  readonly conversations: readonly Conversation[];
  readonly groups: readonly CallGroup[];
  /** The number of calls in each band of the histogram. */
  readonly bands: readonly number[];
  /** What the calls cost at the prices that a replay uses. A saving is a fraction of this. */
  readonly cost: number;
  /** Absent if the harness's sessions cannot be replayed. */
  readonly model: ReplayModel | undefined;
}

function warningsOf({ unparsedLines, unparsedIn, skipped }: HistoryResult): string[] {
  const warnings = skipped.map(({ path, reason }) => `${path} ${reason}.`);
  const [worst] = [...unparsedIn].sort((a, b) => b[1] - a[1]);
  if (worst) {
    const where = unparsedIn.size === 1 ? worst[0] : `${countOf(unparsedIn.size, "file")}, such as ${worst[0]}`;
    const rule = "A line must be one whole JSON object, with numbers for its token counts.";
    warnings.push(`Left out ${countOf(unparsedLines, "unreadable line")} in ${where}. ${rule}`);
  }
  return warnings;
}

/** Reads each project's settings once. One whose folder is not on this machine has those of `--project`, or the user's. */
function settingsReader(
  { machine, project: selected }: HistoryRequest,
  format: TunableFormat,
  files: SourceFiles,
): (project: string) => ProjectSettings {
  const read = (project: Project): HarnessSettings => format.readSettings({ machine, files, project });
  const locate = (folder = ""): Project | undefined =>
    isAbsolute(folder) ? unlessItFails(() => locateProject(folder)) : undefined;
  const usual = { settings: read(locate(selected) ?? bareProject(machine.home, [])), isHere: false };
  const byFolder = new Map<string, ProjectSettings>();
  return (folder) => {
    if (!byFolder.has(folder)) {
      const project = locate(folder);
      byFolder.set(folder, project ? { settings: read(project), isHere: true } : usual);
    }
    return byFolder.get(folder) ?? usual;
  };
}

export async function analyse(request: AnalysisRequest): Promise<Analysis> {
  const { harness, machine } = request;
  const result = await readHistory(request);
  const { history } = result;
  fitBlockSizes(history);

  const files = new SourceFiles();
  const router = readRouterSettings(machine, files);
  const priceList = readPriceList();
  const prices = priceCalls(history, priceList, router.config.prices);
  const conversations = conversationsOf(history, prices);
  const format = formatOf(harness).tuning && tunableFormatOf(harness);
  const model = format && replayModelOf(history, conversations, format, settingsReader(request, format, files), router);
  const { groups, bands } = groupCalls(harness, history, prices, request.compareMs);
  const unread = files.problems.map(({ message }) => `${message} What is set there is not known.`);
  const coverage = {
    harness,
    files: result.files,
    bytes: result.bytes,
    unparsedLines: result.unparsedLines,
    unreadableFiles: new Set(result.skipped.map(({ path }) => path)).size,
    warnings: [...unread, ...warningsOf(result)],
  };
  const cost = sumOf(groups, costAtRates);
  return { coverage, history, prices, pricesDate: priceList.date, router, conversations, groups, bands, cost, model };
}
