import * as fs from "node:fs";
import { dirname, join } from "node:path";
import type { Truth } from "../generated/session.ts";
import { generateTranscripts } from "../generated/transcripts.ts";

/** A home folder of generated transcripts, and their true totals. An existing folder is reused. */
export interface Corpus {
  readonly home: string;
  readonly truth: Truth;
}

export const TOKEN_KINDS = ["uncachedInput", "cacheRead", "cacheWrite", "output"] as const;

const ADDED_CALLS = 5;
const ADDED_USAGE = { uncachedInput: 3, cacheRead: 50_000, cacheWrite: 2000, output: 300 };

export const projectsOf = (home: string): string => join(home, ".claude", "projects");

const noteOf = (home: string): string => join(home, "truth.json");

function corpusIn(home: string, write: () => Truth): Corpus {
  const note = noteOf(home);
  if (!fs.existsSync(note)) {
    fs.rmSync(home, { recursive: true, force: true });
    fs.writeFileSync(note, JSON.stringify(write()));
  }
  return { home, truth: JSON.parse(fs.readFileSync(note, "utf8")) };
}

export function generated(dir: string, megabytes: number): Corpus {
  const home = join(dir, `${megabytes}-mb`);
  return corpusIn(home, () => generateTranscripts(join(home, ".claude"), { bytes: megabytes * 1e6, seed: 1 }));
}

function transcriptsOf(home: string): string[] {
  return fs
    .readdirSync(projectsOf(home), { recursive: true, encoding: "utf8" })
    .filter((name) => name.includes(".jsonl"));
}

function addedCall(serial: number): string {
  const usage = {
    input_tokens: ADDED_USAGE.uncachedInput,
    cache_read_input_tokens: ADDED_USAGE.cacheRead,
    cache_creation_input_tokens: ADDED_USAGE.cacheWrite,
    output_tokens: ADDED_USAGE.output,
  };
  const content = [{ type: "text", text: "Done." }];
  const message = { id: `msg_added_${serial}`, role: "assistant", model: "claude-opus-5-6", content, usage };
  return JSON.stringify({ type: "assistant", timestamp: new Date().toISOString(), message });
}

/** Runs `work` while a few more calls are at the end of the largest transcript, which costs a second audit the most. */
export function withCallsAdded<Result>({ home, truth }: Corpus, work: (grown: Corpus) => Result): Result {
  const { path, size } = transcriptsOf(home)
    .map((name) => join(projectsOf(home), name))
    .map((path) => ({ path, size: fs.statSync(path).size }))
    .reduce((largest, next) => (next.size > largest.size ? next : largest));
  const usage = { ...truth.usage, calls: truth.usage.calls + ADDED_CALLS };
  for (const kind of TOKEN_KINDS) usage[kind] += ADDED_CALLS * ADDED_USAGE[kind];
  // Without its note, a corpus that an interrupted run leaves changed is generated again.
  fs.rmSync(noteOf(home));
  try {
    // The file may end in half a line, so each line starts with a line feed.
    fs.appendFileSync(path, `${Array.from({ length: ADDED_CALLS }, (_, at) => `\n${addedCall(at)}`).join("")}\n`);
    return work({ home, truth: { ...truth, usage } });
  } finally {
    fs.truncateSync(path, size);
    fs.writeFileSync(noteOf(home), JSON.stringify(truth));
  }
}

export function inOneFile({ home, truth }: Corpus): Corpus {
  return corpusIn(`${home}-one-file`, () => {
    const file = join(projectsOf(`${home}-one-file`), "-home-dev-shop", "all.jsonl");
    fs.mkdirSync(dirname(file), { recursive: true });
    for (const name of transcriptsOf(home)) {
      fs.appendFileSync(file, fs.readFileSync(join(projectsOf(home), name)));
      fs.appendFileSync(file, "\n");
    }
    return truth;
  });
}

/**
 * Copies a corpus ten times, with different ids in each copy. That is much quicker than generating ten times as much.
 */
export function tenfoldOf({ home, truth }: Corpus): Corpus {
  return corpusIn(`${home}-tenfold`, () => {
    for (const name of transcriptsOf(home)) {
      const content = fs.readFileSync(join(projectsOf(home), name));
      const ids = [...content.toString("latin1").matchAll(/"msg_01|"req_01|"uuid":"./g)];
      for (let copy = 0; copy < 10; copy++) {
        for (const { index, 0: prefix } of ids) content.write(String(copy), index + prefix.length - 1);
        const file = join(projectsOf(`${home}-tenfold`), `${copy}${name}`);
        fs.mkdirSync(dirname(file), { recursive: true });
        fs.writeFileSync(file, content);
      }
    }
    const usage = { ...truth.usage };
    for (const kind of TOKEN_KINDS) usage[kind] *= 10;
    return { ...truth, usage };
  });
}
