import { RouterError } from "../../base/errors.ts";
import type { Machine } from "../../base/machine.ts";
import { RecordFolder } from "../record-folder.ts";
import { WriteBehind } from "../write-behind.ts";
import { type ActivityEvent, lineOf } from "./event.ts";
import { activityDir, append, MAX_APPEND_BYTES } from "./log-files.ts";

/** A burst of calls is written once in this time. */
const WRITE_GAP_MS = 50;
/** How many events are held while the disk takes none. The oldest go first. */
export const MAX_WAITING = 5000;

interface Waiting {
  readonly event: ActivityEvent;
  readonly secrets: readonly string[];
}

/** Appends one session's events to the log. It never throws. */
export class ActivityWriter {
  readonly #folder: RecordFolder;
  readonly #writes: WriteBehind;
  readonly #waiting: Waiting[] = [];

  constructor(machine: Machine, refuseIfPurged: () => unknown) {
    this.#folder = new RecordFolder(activityDir(machine), refuseIfPurged);
    this.#writes = new WriteBehind(machine.clock, WRITE_GAP_MS, () => this.#write());
  }

  add(event: ActivityEvent, secrets: readonly string[]): void {
    if (this.#waiting.push({ event, secrets }) > MAX_WAITING) this.#waiting.shift();
    this.#writes.request();
  }

  close(): void {
    this.#writes.close();
  }

  #write(): void {
    this.#folder.prepare();
    while (this.#waiting.length > 0) {
      const { text, ends } = this.#nextBatch();
      const written = append(this.#folder.path, Buffer.from(text));
      const whole = ends.filter((end) => end <= written).length;
      this.#waiting.splice(0, whole);
      if (whole < ends.length) throw new RouterError("cannot-write", "The disk took only a part of the events.");
    }
  }

  /** `ends` are the offsets at which its events are whole. */
  #nextBatch(): { text: string; ends: number[] } {
    // The file may end in a line that any process left unfinished, so each write starts a new one.
    let text = "\n";
    const ends: number[] = [];
    for (const { event, secrets } of this.#waiting) {
      const line = lineOf(event, secrets);
      const end = (ends.at(-1) ?? 0) + 1 + Buffer.byteLength(line);
      if (end >= MAX_APPEND_BYTES && ends.length > 0) break;
      text += `${line}\n`;
      ends.push(end);
    }
    return { text, ends };
  }
}
