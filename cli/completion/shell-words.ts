// Reads an unfinished command line as a shell would. It only removes quoting: nothing is expanded or run.

export type Quote = "" | "'" | '"' | "$'";

export interface TypedLine {
  /** The finished words. */
  readonly before: readonly string[];
  /** The word at the end, which is empty after a space. */
  readonly begun: string;
  /** The quote that is still open at the end. */
  readonly quote: Quote;
}

const CONTROLS: Readonly<Record<string, string>> = {
  a: "\x07",
  b: "\b",
  e: "\x1b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
};

/** An escape as in C, or one that the end of the line cuts short. */
const C_ESCAPE = /(?:\\[xX][\da-fA-F]{2})+|\\(?:[xX][\da-fA-F]?$|u[\da-fA-F]{4}|[0-7]{1,3}|.|$)/sy;

function unescaped(written: string): string {
  const rest = written.slice(1);
  if (/^x/i.test(rest)) return Buffer.from(written.replace(/\\x/gi, ""), "hex").toString();
  if (/^u..../.test(rest)) return String.fromCharCode(Number.parseInt(rest.slice(1), 16));
  if (/^[0-7]/.test(rest)) return String.fromCharCode(Number.parseInt(rest, 8));
  return CONTROLS[rest] ?? rest;
}

/** What the backslash at `at` stands for, with the length of its sequence. */
function escapeAt(line: string, at: number, quote: Quote, isFish: boolean): [text: string, length: number] {
  const next = line[at + 1] ?? "";
  if (next === "\n" && (quote === "" || quote === '"')) return ["", 2];
  if (quote === "$'" || (isFish && quote === "")) {
    C_ESCAPE.lastIndex = at;
    const written = C_ESCAPE.exec(line)?.[0] ?? "\\";
    return [unescaped(written), written.length];
  }
  if (quote === "'" && !isFish) return ["\\", 1];
  const escapable = quote === "'" ? "'\\" : isFish ? '"$\\' : '"$\\`';
  return quote === "" || escapable.includes(next) ? [next, 2] : ["\\", 1];
}

export function readLine(line: string, { isFish = false } = {}): TypedLine {
  const before: string[] = [];
  let word: string | undefined;
  let quote: Quote = "";
  for (let at = 0; at < line.length; ) {
    const character = line.charAt(at);
    let [text, length] = ["", 1];
    if (quote === "" && " \t\n".includes(character)) {
      if (word !== undefined) before.push(word);
      [word, at] = [undefined, at + 1];
      continue;
    }
    if (character === "\\") [text, length] = escapeAt(line, at, quote, isFish);
    else if (quote !== "" && quote.endsWith(character)) quote = "";
    else if (quote !== "") text = character;
    else if (character === "'" || character === '"') quote = character;
    else if (!isFish && line.startsWith("$'", at)) [quote, length] = ["$'", 2];
    else text = character;
    // A backslash before a line break joins two lines, and begins no word.
    if (text || !line.startsWith("\\\n", at)) word = (word ?? "") + text;
    at += length;
  }
  return { before, begun: word ?? "", quote };
}
