import { changeText, type Recommendation } from "../../bench/retrieval/advice.ts";
import type { AutoRates, AutoReport } from "../../bench/retrieval/auto-run.ts";
import type { RetrievalReport } from "../../bench/retrieval/evaluation.ts";
import type { Quality } from "../../bench/retrieval/metrics.ts";
import type { QueriesReport } from "../../bench/retrieval/set-report.ts";
import type { StageReport } from "../../bench/retrieval/stages.ts";
import { MIN_QUERIES, type Tuning } from "../../bench/retrieval/tuning.ts";
import { counted, oneLine } from "../../engine/base/text.ts";
import { tableLines } from "./table.ts";

const HEADING = ["Tools", "Queries", "Hit@1", "Hit@5", "nDCG@10", "MRR", "Latency", "Held out @1", "@5"];

function percentages(quality: Quality | undefined): string[] {
  if (!quality) return [];
  return [quality.hitAt1, quality.hitAt5, quality.ndcgAt10, quality.mrr].map((share) => (share * 100).toFixed(1));
}

function rowOf(report: QueriesReport, indent: string, tools: string): string[] {
  const counts = [indent + oneLine(report.name), tools, String(report.queries)];
  return [
    ...counts,
    ...percentages(report),
    `${report.latencyMs.toFixed(3)} ms`,
    ...percentages(report.heldOut).slice(0, 2),
  ];
}

function stageLines({ name, sets, mean, heldOut }: StageReport): string[] {
  const rows = sets.flatMap((set) => [
    rowOf(set, "", String(set.tools)),
    ...set.kinds.map((kind) => rowOf(kind, "  ", "")),
  ]);
  const means =
    sets.length > 1 ? [["Mean of sets", "", "", ...percentages(mean), "", ...percentages(heldOut).slice(0, 2)]] : [];
  return [`Stage: ${name}`, ...tableLines([["Set", ...HEADING], ...rows, ...means]), ""];
}

function autoLines({ sets, mean }: AutoReport): string[] {
  const cells = ({ coverage, precision, withoutAnswer }: AutoRates): string[] =>
    [coverage, precision, withoutAnswer].map((share) => (share === null ? "-" : (share * 100).toFixed(1)));
  const rows = [...sets, ...(sets.length > 1 ? [{ name: "Mean of sets", ...mean }] : [])].map(
    ({ name, unmarked, readOnly }) => [oneLine(name), ...cells(unmarked), ...cells(readOnly)],
  );
  const heading = ["Set", "Runs", "Right", "Runs with its tool absent", "If read-only: runs", "Right", "Absent"];
  return ["One-step calls (auto), in percent", ...tableLines([heading, ...rows]), ""];
}

function tuningText(tuning: Tuning): string {
  if (Object.keys(tuning.settings).length === 0) return `No other weights did better on ${tuning.tunedOn} queries.`;
  const margin = `chance alone could move MRR by ${(tuning.margin * 100).toFixed(1)} points`;
  return (
    `The best weights on ${tuning.tunedOn} queries are ${JSON.stringify(tuning.settings)}.\n` +
    `On the other ${tuning.judgedOn} they take ${changeText(tuning)}; ${margin}. That is ${tuning.isBetter ? "a" : "no"} real gain.`
  );
}

function recommendationLines(advice: Recommendation, configPath: string): string[] {
  const what =
    "command" in advice
      ? `Run: ${advice.command}`
      : `In ${oneLine(configPath)}, set: ${JSON.stringify(advice.settings)}`;
  return [`- ${what}`, `  ${advice.why}`];
}

export interface ReportContext {
  readonly configPath: string;
  /** Whether the queries are the person's past searches. */
  readonly isHistory: boolean;
  readonly isLearning: boolean;
}

function tooFewText(queries: number, { isHistory, isLearning }: ReportContext): string {
  const had = isHistory
    ? `${counted(queries, "search", "searches")} here ended in a call`
    : counted(queries, "query", "queries");
  const remedy = `${isLearning ? "Use the router for a while" : "Turn on learn"}, or give bench retrieval a file with --queries.`;
  return `Too little data to recommend anything: ${had}, and it takes ${MIN_QUERIES}.${isHistory ? `\n${remedy}` : ""}`;
}

export function retrievalText(report: RetrievalReport, context: ReportContext): string {
  const { stages, tuning, recommendations, isEnough, queries } = report;
  const lines = [...stages.flatMap(stageLines), ...(report.auto ? autoLines(report.auto) : [])];
  if (!isEnough) return [...lines, tooFewText(queries, context)].join("\n");
  if (tuning) lines.push(tuningText(tuning), "");
  const advice = recommendations.flatMap((one) => recommendationLines(one, context.configPath));
  const none = tuning ? "No change." : "No change. --tune also tries other weights.";
  return [...lines, "Recommended settings", ...(advice.length > 0 ? advice : [none])].join("\n");
}
