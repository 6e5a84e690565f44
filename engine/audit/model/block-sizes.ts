// A block's size is estimated from the transcript, which may hold more than the model was sent: Codex records a tool's
// whole output and sends a part. How much the context grew from one turn to the next shows what was really sent.
import { EventKind } from "../../harness/transcript-events.ts";
import { type History, NO_EVENT } from "./history.ts";
import { isModelOutput } from "./sources.ts";

/** Shrinks the blocks between the turns `from` and `to`, in proportion, if the context grew by less than they hold. */
function fitBetween({ events, blocks }: History, isOutput: Uint8Array, from: number, to: number): void {
  const growth = (events.size[to] ?? 0) - (events.size[from] ?? 0);
  // Something older was removed, so the growth says nothing about these blocks.
  if (growth <= 0) return;
  let written = 0;
  let received = 0;
  for (let event = to; event !== from; event = events.previous[event] ?? NO_EVENT) {
    for (let block = events.blocksEnd[event - 1] ?? 0; block < (events.blocksEnd[event] ?? 0); block++) {
      if (isOutput[blocks.source[block] ?? 0]) written += blocks.tokens[block] ?? 0;
      else received += blocks.tokens[block] ?? 0;
    }
  }
  // The turn's whole output joins the context, unless the harness dropped its thinking.
  const output = Math.max(events.output[from] ?? 0, written);
  const room = growth - (growth > output ? output : written);
  if (room <= 0 || received <= room) return;
  for (let event = to; event !== from; event = events.previous[event] ?? NO_EVENT) {
    for (let block = events.blocksEnd[event - 1] ?? 0; block < (events.blocksEnd[event] ?? 0); block++) {
      if (!isOutput[blocks.source[block] ?? 0]) {
        blocks.tokens[block] = Math.floor(((blocks.tokens[block] ?? 0) * room) / received);
      }
    }
  }
}

/** Corrects the sizes of a history's blocks in place. */
export function fitBlockSizes(history: History): void {
  const { events, contexts, sources } = history;
  const isOutput = Uint8Array.from(sources, (source) => Number(isModelOutput(source)));
  for (const context of contexts) {
    let turn = NO_EVENT;
    for (let event = context.firstEvent; event !== NO_EVENT; event = events.next[event] ?? NO_EVENT) {
      const kind = events.kind[event] ?? EventKind.Nothing;
      if (kind === EventKind.Compaction) turn = NO_EVENT;
      if (kind < EventKind.Tally) continue;
      if (turn !== NO_EVENT) fitBetween(history, isOutput, turn, event);
      turn = event;
    }
  }
}
