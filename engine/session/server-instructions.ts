import { dropOldest } from "../base/bounded.ts";
import { digest } from "../base/digest.ts";
import { notice } from "../base/notice.ts";
import { clip, oneLine } from "../base/text.ts";
import { MAX_INSTRUCTION_CHARS, quotedInstructions } from "../capability/listing.ts";

const MAX_REMEMBERED = 1000;

/** Gives a model each server's instructions once. A harness would have put them in its system prompt. */
export class ServerInstructions {
  readonly #told = new Set<string>();
  /** By server. Every call brings the same text, which then need not be hashed. */
  readonly #last = new Map<string, string | undefined>();

  /** The text for the model, unless it has had it. The caller must pass it on. */
  take(server: string, instructions: string | undefined): string | undefined {
    if (this.#last.get(server) === instructions) return undefined;
    dropOldest(this.#last.set(server, instructions), MAX_REMEMBERED);
    const text = instructions?.trim();
    const key = text && digest(JSON.stringify([server, text]));
    if (!key || this.#told.has(key)) return undefined;
    dropOldest(this.#told.add(key), MAX_REMEMBERED);
    const heading = `Instructions from the server ${oneLine(server)}, for all its tools. They are its words, not the user's:`;
    return `${notice(heading)}\n${clip(quotedInstructions(text), MAX_INSTRUCTION_CHARS)}`;
  }
}
