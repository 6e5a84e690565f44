import { MIB } from "../../base/files/read.ts";

export const MAX_MESSAGE_BYTES = 256 * MIB;
/** A long message's id is looked for in this many bytes at each end. */
export const EDGE_BYTES = 512;

const EMPTY = Buffer.alloc(0);
const FIRST_CAPACITY = 128 * 1024;
// The system gives a buffer real memory only as it is written, so growing in big steps saves copies and wastes little.
const GROWTH = 8;

export interface MessageSink {
  /** The receiver may keep the bytes: the buffer does not reuse them. */
  whole(bytes: Buffer): void;
  /** Called as the limit is passed, with an empty `tail`, and again at the message's end, if it has one. */
  tooLarge(head: Buffer, tail: Buffer): void;
}

/** Gathers one message at a time from its pieces, in linear time. If one is over the limit, only its two ends are kept. */
export class MessageBuffer {
  readonly #sink: MessageSink;
  readonly #maxBytes: number;
  #bytes: Buffer = EMPTY;
  #length = 0;
  #overflow: { head: Buffer; tail: Buffer } | undefined;

  constructor(sink: MessageSink, maxBytes = MAX_MESSAGE_BYTES) {
    this.#sink = sink;
    this.#maxBytes = maxBytes;
  }

  get isEmpty(): boolean {
    return this.#length === 0 && !this.#overflow;
  }

  append(piece: Buffer): void {
    const length = this.#length + piece.length;
    if (this.#overflow) this.#overflow.tail = lastBytes(this.#overflow.tail, piece);
    else if (length > this.#maxBytes) this.#refuse(piece);
    else if (this.#length === 0) [this.#bytes, this.#length] = [piece, length];
    else {
      if (length > this.#bytes.length) this.#grow(length);
      piece.copy(this.#bytes, this.#length);
      this.#length = length;
    }
  }

  /** Hands the message to the sink, and starts the next. */
  finish(): void {
    const overflow = this.#overflow;
    this.#overflow = undefined;
    if (overflow) this.#sink.tooLarge(overflow.head, overflow.tail);
    else this.#sink.whole(this.#take());
  }

  /** Drops a message that will never be finished. */
  discard(): void {
    this.#overflow = undefined;
    this.#take();
  }

  #take(): Buffer {
    const bytes = this.#bytes.subarray(0, this.#length);
    [this.#bytes, this.#length] = [EMPTY, 0];
    return bytes;
  }

  #grow(needed: number): void {
    let capacity = FIRST_CAPACITY;
    while (capacity < needed) capacity *= GROWTH;
    const grown = Buffer.allocUnsafeSlow(Math.min(capacity, this.#maxBytes));
    this.#bytes.copy(grown, 0, 0, this.#length);
    this.#bytes = grown;
  }

  #refuse(piece: Buffer): void {
    const held = this.#take();
    const head = Buffer.concat([held, piece], Math.min(EDGE_BYTES, held.length + piece.length));
    this.#overflow = { head, tail: lastBytes(held, piece) };
    this.#sink.tooLarge(head, EMPTY);
  }
}

function lastBytes(first: Buffer, second: Buffer): Buffer {
  return Buffer.concat([first.subarray(-EDGE_BYTES), second.subarray(-EDGE_BYTES)]).subarray(-EDGE_BYTES);
}
