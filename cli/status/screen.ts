import { emitKeypressEvents, type Key } from "node:readline";
import type { Terminal } from "../terminal.ts";

/** The alternate screen, without a cursor or wrapping. With wrapping off, a resize cannot push lines off the screen. */
const ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE = "\x1b[?7h\x1b[?25h\x1b[?1049l";
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const DEFAULT_ROWS = 24;

/** Shows a report that keeps changing on the whole terminal, and scrolls it by key. `close` gives the terminal back. */
export class Screen {
  readonly #terminal: Terminal;
  readonly #quit = new AbortController();
  #render: (columns: number, isScreen: boolean) => readonly string[] = () => [];
  #shown: readonly string[] = [];
  #top = 0;

  constructor(terminal: Terminal) {
    this.#terminal = terminal;
    const { stdin, stdout } = terminal.streams;
    for (const signal of SIGNALS) process.on(signal, this.#onEnd);
    stdout.on("resize", this.#onResize).on("error", this.#onEnd).write(ENTER);
    if (!stdin.isTTY) return;
    emitKeypressEvents(stdin);
    stdin.setRawMode?.(true);
    stdin.on("keypress", this.#onKey).on("end", this.#onEnd).on("error", this.#onEnd);
  }

  /** Aborts when the person asks to leave. */
  get quit(): AbortSignal {
    return this.#quit.signal;
  }

  /** `render` is called again whenever the terminal is resized or scrolled. */
  show(render: (columns: number, isScreen: boolean) => readonly string[]): void {
    this.#render = render;
    this.#draw();
  }

  close(): void {
    const { stdin, stdout } = this.#terminal.streams;
    for (const signal of SIGNALS) process.off(signal, this.#onEnd);
    stdout.off("resize", this.#onResize).write(LEAVE);
    if (stdin.isTTY) stdin.off("keypress", this.#onKey).pause().setRawMode?.(false);
  }

  /** Without the last row, which tells the keys. */
  get #rows(): number {
    return Math.max(1, (this.#terminal.streams.stdout.rows || DEFAULT_ROWS) - 1);
  }

  readonly #onEnd = (): void => this.#quit.abort();

  readonly #onResize = (): void => {
    this.#shown = [];
    this.#draw();
  };

  readonly #onKey = (_text: string, { name = "", ctrl }: Key): void => {
    const page = this.#rows;
    const moves = {
      up: -1,
      k: -1,
      down: 1,
      j: 1,
      pageup: -page,
      pagedown: page,
      space: page,
      home: -Infinity,
      end: Infinity,
    };
    if (name === "q" || name === "escape" || (ctrl && (name === "c" || name === "d"))) this.#onEnd();
    else if (Object.hasOwn(moves, name)) {
      this.#top += moves[name as keyof typeof moves];
      this.#draw();
    }
  };

  /** Only the rows that differ are written, over what they held, so nothing flickers and a selection survives. */
  #draw(): void {
    const { paint, columns, streams } = this.#terminal;
    // Erasing the rest of a row that is full would take its last character.
    const [lines, rows] = [this.#render(columns - 1, true), this.#rows];
    this.#top = Math.max(0, Math.min(this.#top, lines.length - rows));
    const place = lines.length > rows && `${this.#top + 1}-${this.#top + rows} of ${lines.length}`;
    const keys = streams.stdin.isTTY ? ["q quits", place && "↑↓ scroll"] : ["Ctrl-C quits"];
    const footer = paint("dim", [...keys, place].filter(Boolean).join("   "));
    const frame = [...Array.from({ length: rows }, (_, at) => lines[this.#top + at] ?? ""), footer];
    const changes = frame
      .map((line, at) => (line === this.#shown[at] ? "" : `\x1b[${at + 1};1H${line}\x1b[K`))
      .join("");
    this.#shown = frame;
    if (changes) streams.stdout.write(changes);
  }
}
