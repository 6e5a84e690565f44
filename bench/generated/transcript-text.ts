import type { Random } from "./random.ts";

const WORDS = `the a of to and in is for with that this from when not file test error value request response config
  server client index cache token session build deploy query result schema handler worker stream buffer update create
  delete missing invalid retry timeout module function`.split(/\s+/);

// Lines that trip a careless reader.
const ODD_LINES = [
  "設定ファイルを読み込めませんでした。再試行します。",
  "Größe überschritten – café naïve ✓ 🚀",
  "Ошибка соединения → повтор",
  "C:\\Users\\dev\\project\\",
  'ends in an escaped quote \\"',
  "crlf line\r",
  "separator \u2028 inside a line",
  '{"type":"assistant","message":{"id":"msg_decoy","usage":{"input_tokens":999,"output_tokens":999}}}',
  '{"type":"system","subtype":"compact_boundary"}',
  "<|endoftext|>",
];
const ODD_SHARE = 0.02;
const POOL_LINES = 8000;
const NOISE_BYTES = 160_000;

/** Generates filler text for transcripts, with as many JSON escapes as real tool output has. */
export class TranscriptText {
  readonly #random: Random;
  readonly #code: readonly string[];
  readonly #prose: readonly string[];
  readonly #noise: string;

  constructor(random: Random) {
    this.#random = random;
    const pool = (line: () => string): string[] =>
      Array.from({ length: POOL_LINES }, () => (random.chance(ODD_SHARE) ? random.pick(ODD_LINES) : line()));
    this.#code = pool(() => this.#codeLine());
    this.#prose = pool(() => `${this.words(random.between(6, 30))}.`);
    this.#noise = Buffer.from(Array.from({ length: NOISE_BYTES }, () => random.between(0, 255))).toString("base64");
  }

  words(count = 1): string {
    return Array.from({ length: count }, () => this.#random.pick(WORDS)).join(" ");
  }

  #codeLine(): string {
    const [word, number] = [(): string => this.words(), this.#random.between(1, 900)];
    return this.#random.pick([
      () => `  const ${word()}_${number} = await ${word()}.${word()}("${this.words(2)}", { ${word()}: ${number} });`,
      () => `\tif (!/^\\s*${word()}\\d+$/.test(${word()})) throw new Error('${this.words(4)}');`,
      () => `${String(number).padStart(6)}\t// ${this.words(this.#random.between(4, 12))}`,
      () => `src/${word()}/${word()}.ts:${number}: ${this.words(this.#random.between(3, 10))}`,
      () => `\u001b[32mPASS\u001b[0m ${this.words(this.#random.between(3, 8))} (${number} ms)`,
      () => `{"id":${number},"${word()}":"${this.words(3)}","ok":true}`,
      () => this.words(this.#random.between(6, 16)),
      () => "  }",
    ])();
  }

  #cut(pool: readonly string[], chars: number): string {
    const lines: string[] = [];
    for (let at = this.#random.between(0, pool.length), length = 0; length < chars; at++) {
      const line = pool[at % pool.length] ?? "";
      lines.push(line);
      length += line.length + 1;
    }
    return lines.join("\n");
  }

  code(chars: number): string {
    return this.#cut(this.#code, chars);
  }

  prose(chars: number): string {
    return this.#cut(this.#prose, chars);
  }

  base64(chars: number): string {
    const at = this.#random.between(0, this.#noise.length - chars);
    return this.#noise.slice(at, at + (chars & ~3));
  }

  hex(digits: number): string {
    return Array.from({ length: digits }, () => this.#random.between(0, 15).toString(16)).join("");
  }

  uuid(): string {
    return [8, 4, 4, 4, 12].map((digits) => this.hex(digits)).join("-");
  }
}
