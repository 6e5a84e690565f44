import { RouterError } from "../errors.ts";

// Node 20 has no `JSON.rawJSON`, so long numbers cross the native parser and writer disguised as strings. The mark is
// random, so that no real string can pass for one.
const MARK = `exact-${Math.random().toString(36).slice(2)}${Math.random().toString(36).slice(2)}:`;
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");

// A double holds any number of up to 15 digits whose exponent has at most two.
const MAYBE_INEXACT = /[\d.]{16}|[\d.][eE][+-]?\d{3}/;

/** Set while `writeMarked` runs. */
let writing: { marked: boolean } | undefined;

/** A JSON number that would not come back from a double as it was written. It does not survive a thread boundary. */
export class ExactNumber {
  readonly digits: string;

  constructor(digits: string) {
    this.digits = digits;
  }

  toString(): string {
    return this.digits;
  }

  /** Plain `JSON.stringify` gets the nearest double. */
  toJSON(): string | number {
    if (!writing) return Number(this.digits);
    writing.marked = true;
    return MARK + this.digits;
  }
}

/** `JSON.parse`, except that a number which a double cannot hold keeps its digits through `stringifyExact`. */
export function parseExact(text: string): unknown {
  return madeExact(JSON.parse(text), text);
}

/** The same as `parseExact(text)`, for a caller that already has `plain`, the result of `JSON.parse(text)`. */
export function madeExact(plain: unknown, text: string): unknown {
  if (!MAYBE_INEXACT.test(text)) return plain;
  const marked = markInexact(text);
  return marked === undefined ? plain : unmark(JSON.parse(marked));
}

/** As `parseExact`, but undefined if the text is not JSON. */
export function parseIfJson(text: string): unknown {
  try {
    return parseExact(text);
  } catch {
    return undefined;
  }
}

export function stringifyExact(value: unknown, indent?: number): string {
  const { text, marked } = writeMarked(value, indent);
  return marked ? text.replace(MARKED, "$1") : text;
}

/** For a library that writes `value` with `JSON.stringify`. What it writes must go through `withoutMarks`. */
export function withNumbersMarked(value: unknown): unknown {
  const { text, marked } = writeMarked(value);
  return marked ? JSON.parse(text) : value;
}

export function withoutMarks({ buffer, byteOffset, length }: Uint8Array): Buffer {
  const bytes = Buffer.from(buffer, byteOffset, length);
  return bytes.includes(MARK) ? Buffer.from(bytes.toString().replace(MARKED, "$1")) : bytes;
}

function writeMarked(value: unknown, indent?: number): { text: string; marked: boolean } {
  const state = { marked: false };
  writing = state;
  try {
    const text = JSON.stringify(value, undefined, indent);
    return { text, marked: state.marked };
  } catch (cause) {
    throw cause instanceof RangeError ? beyondEngine(cause) : cause;
  } finally {
    writing = undefined;
  }
}

/** JavaScript's stack ends some thousands of levels down, and its strings at 512 Mi characters. */
function beyondEngine(cause: RangeError): RouterError {
  const fault = /stack/.test(cause.message) ? "nested too deep" : "too long";
  return new RouterError("too-large", `The JSON is ${fault} to be written.`, { cause });
}

/** Valid JSON `text` with its inexact numbers turned into marked strings, or undefined if it has none. */
function markInexact(text: string): string | undefined {
  const token = /"|-?\d[\d.eE+-]*/g;
  let marked = "";
  let copied = 0;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [word] = match;
    if (word === '"') {
      token.lastIndex = stringEnd(text, match.index);
    } else if (MAYBE_INEXACT.test(word) && String(Number(word)) !== word) {
      marked += `${text.slice(copied, match.index)}"${MARK}${word}"`;
      copied = token.lastIndex;
    }
  }
  return copied === 0 ? undefined : marked + text.slice(copied);
}

// A reviver would do, but it recurses, and deep nesting would overflow the stack.
function unmark(value: unknown): unknown {
  const root = { value };
  const pending: Record<string, unknown>[] = [root];
  for (let holder = pending.pop(); holder; holder = pending.pop()) {
    for (const key of Object.keys(holder)) {
      const member = holder[key];
      if (typeof member === "object" && member !== null) pending.push(member as Record<string, unknown>);
      else if (typeof member === "string" && member.startsWith(MARK)) {
        holder[key] = new ExactNumber(member.slice(MARK.length));
      }
    }
  }
  return root.value;
}

/** Where the JSON string that opens at `start` ends. One that is never closed ends with the text. */
export function stringEnd(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let slashes = 0;
    while (text[at - slashes - 1] === "\\") slashes++;
    if (slashes % 2 === 0) return at + 1;
  }
  return text.length;
}
