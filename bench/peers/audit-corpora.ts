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

export const projectsOf = (home: string): string => join(home, ".claude", "projects");

function corpusIn(home: string, write: () => Truth): Corpus {
  const note = join(home, "truth.json");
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
