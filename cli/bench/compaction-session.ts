import { benchCompaction, type CompactionReport } from "../../bench/compaction.ts";
import { type Coverage, readReplayModel } from "../../engine/audit/report/report.ts";
import { withTranscriptPool } from "../../workers/transcript-pool.ts";
import type { Selection } from "../audit/selection.ts";

/** Runs the compaction benchmark on the selected transcripts. */
export async function replayTranscripts(
  selection: Selection,
  windows?: readonly number[],
): Promise<CompactionReport & Coverage> {
  const { coverage, model } = await withTranscriptPool(false, (scanning) =>
    readReplayModel({ ...selection, ...scanning }),
  );
  return { ...coverage, ...benchCompaction(model, windows) };
}
