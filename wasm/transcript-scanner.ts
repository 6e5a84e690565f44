// Picks fields out of JSON lines without parsing them into objects. A transcript format describes the fields that it
// needs as a `Shape`, and reads each line as a `Row`.
import { instantiate } from "./kernel.ts";
import { Keep, SLOT_BYTES } from "./transcript-layout.ts";

interface Kernel {
  readonly memory: WebAssembly.Memory;
  reserve(bytes: number): number;
  newShape(rowBytes: number): number;
  addField(shape: number, pathBytes: number, offset: number, keep: Keep, items: number): void;
  scan(shape: number, from: number, to: number): number;
  fingerprint(start: number, length: number): number;
  timeMsIn(slot: number): number;
}

type FieldKind = "string" | "word" | "id" | "count" | "flag" | "text" | "list";

/** The offset of a field in its row, in 32-bit words. The kind exists only for the type checker. */
export type Field<Kind extends FieldKind> = number & { readonly kind: Kind };

const SLOT_WORDS = SLOT_BYTES / 4;
// Offsets in a slot, in 32-bit words.
const LENGTH = 1;
const NUMBER = 2;
const SIZE = 2;
const FIRST_CODE = 3;

/** The fields to pick out of a JSON object, each named by its dotted path. `Keep` says what each kind holds. */
export class Shape {
  readonly fields: { readonly path: string; readonly keep: Keep; readonly items?: Shape }[] = [];

  string(path: string): Field<"string"> {
    return this.#add(path, Keep.String);
  }

  word(path: string): Field<"word"> {
    return this.#add(path, Keep.Word);
  }

  id(path: string): Field<"id"> {
    return this.#add(path, Keep.Id);
  }

  count(path: string): Field<"count"> {
    return this.#add(path, Keep.Count);
  }

  flag(path: string): Field<"flag"> {
    return this.#add(path, Keep.Flag);
  }

  text(path: string): Field<"text"> {
    return this.#add(path, Keep.Text);
  }

  json(path: string): Field<"text"> {
    return this.#add(path, Keep.Json);
  }

  /** A row for each object in an array. A path may be a list and one other kind of field at once. */
  list(path: string, items: Shape): Field<"list"> {
    return this.#add(path, Keep.Nothing, items);
  }

  #add<Kind extends FieldKind>(path: string, keep: Keep, items?: Shape): Field<Kind> {
    return (this.fields.push({ path, keep, items }) * SLOT_WORDS) as Field<Kind>;
  }
}

/** An instance of the kernel, with views of its memory. */
class Instance {
  readonly kernel: Kernel;
  /** The strings that `word` fields have held, by their numbers. */
  readonly words = [""];
  onLine: ((line: Row) => void) | undefined;
  bytes = Buffer.alloc(0);
  ints = new Int32Array(0);
  floats = new Float64Array(0);

  constructor() {
    const imports = {
      onLine: (address: number) => {
        this.refreshViews();
        this.onLine?.(new Row(this, address));
      },
      parseNumber: (start: number, end: number) => Number(this.decode(start, end)),
      parseTime: (start: number, end: number) => Date.parse(this.decode(start, end)) || 0,
      addWord: (start: number, end: number) => this.words.push(this.decode(start, end)) - 1,
    };
    this.kernel = instantiate<Kernel>("transcripts", { imports });
  }

  /** Call this after every kernel call that may allocate, since growing the memory detaches the old views. */
  refreshViews(): void {
    if (this.ints.length > 0) return;
    const { buffer } = this.kernel.memory;
    this.bytes = Buffer.from(buffer);
    this.ints = new Int32Array(buffer);
    this.floats = new Float64Array(buffer);
  }

  decode(start: number, end: number): string {
    this.refreshViews();
    return this.bytes.toString("utf8", start, end);
  }

  /** Copies `text` to the start of the kernel's text buffer, overwriting what is there. */
  put(text: string): { start: number; length: number } {
    const start = this.kernel.reserve(Buffer.byteLength(text));
    this.refreshViews();
    return { start, length: this.bytes.write(text, start) };
  }

  define({ fields }: Shape): number {
    const shape = this.kernel.newShape((fields.length + 1) * SLOT_BYTES);
    for (const [at, { path, keep, items }] of fields.entries()) {
      const itemShape = items ? this.define(items) : 0;
      this.kernel.addField(shape, this.put(path).length, (at + 1) * SLOT_BYTES, keep, itemShape);
    }
    return shape;
  }
}

/** The fields of one line, or of one object of a list in it. A missing value reads as "" or 0. Valid until the next line. */
export class Row {
  // These are read a million times in an audit, mostly before V8 has optimised the code, where `#private` is slower.
  declare private readonly instance: Instance;
  /** In 32-bit words. */
  declare private readonly at: number;

  constructor(instance: Instance, address: number) {
    this.instance = instance;
    this.at = address >>> 2;
  }

  /** Whether a flag is true, or whether any other field has a value. */
  has(field: Field<"flag" | "count" | "text">): boolean {
    return this.instance.ints[this.at + field] !== 0;
  }

  count(field: Field<"count">): number {
    return this.instance.floats[(this.at + field + NUMBER) >> 1] as number;
  }

  /** The size of a text in bytes. */
  size(field: Field<"text">): number {
    return this.instance.ints[this.at + field + SIZE] as number;
  }

  word(field: Field<"word">): string {
    const { words, ints } = this.instance;
    return words[ints[this.at + field] as number] as string;
  }

  /** The decoded value of a string field, or the raw JSON of a text field. */
  string(field: Field<"string" | "text">): string {
    const { instance, at } = this;
    const start = instance.ints[at + field] as number;
    return start === 0 ? "" : instance.decode(start, start + (instance.ints[at + field + LENGTH] as number));
  }

  /** The `fingerprint` of a string. */
  id(field: Field<"id">): number {
    return this.instance.floats[(this.at + field + NUMBER) >> 1] as number;
  }

  /** Returns what Date.parse would for the field, or 0 if it is not a valid time. */
  timeMs(field: Field<"string">): number {
    return this.instance.kernel.timeMsIn((this.at + field) * 4);
  }

  /** The code of a text's first character if that is ASCII. It is 0 if there is no text. */
  firstCode(field: Field<"text">): number {
    return this.instance.ints[this.at + field + FIRST_CODE] as number;
  }

  /** The first row of a list. */
  first(field: Field<"list">): Row | undefined {
    const address = this.instance.ints[this.at + field] as number;
    return address === 0 ? undefined : new Row(this.instance, address);
  }

  /** The row after this one in its list. */
  next(): Row | undefined {
    return this.first(0 as Field<"list">);
  }
}

let hasher: Instance | undefined;

/** A 53-bit hash that stands for an id. It is 0 for the empty string and for no other. */
export function fingerprint(text: string): number {
  // This needs a separate instance, since a scanner's text buffer is in use while its rows are read.
  hasher ??= new Instance();
  const { start, length } = hasher.put(text);
  return hasher.kernel.fingerprint(start, length);
}

/** Reads JSON lines of one shape, which the caller puts straight into its memory. */
export class TranscriptScanner {
  readonly #instance = new Instance();
  readonly #shape: number;
  #text: Buffer = Buffer.alloc(0);

  constructor(shape: Shape) {
    this.#shape = this.#instance.define(shape);
  }

  get memoryBytes(): number {
    return this.#instance.kernel.memory.buffer.byteLength;
  }

  /** The text buffer, grown to at least `bytes` with its content kept. It is valid until the next `scan`. */
  reserve(bytes: number): Buffer {
    if (bytes > this.#text.length) {
      const start = this.#instance.kernel.reserve(bytes);
      this.#text = Buffer.from(this.#instance.kernel.memory.buffer, start, bytes);
    }
    return this.#text;
  }

  /**
   * Calls `onLine` for each readable line between two offsets of the text buffer, and returns the number of unreadable
   * ones. The byte before `to` must be a line feed.
   */
  scan(from: number, to: number, onLine: (line: Row) => void): number {
    this.#instance.onLine = onLine;
    return this.#instance.kernel.scan(this.#shape, from, to);
  }
}
