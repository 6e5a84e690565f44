// Generates Claude Code histories with known totals. They include the cases that a reader can get wrong: a call written
// over several lines, of which only the last may have the final output count; forks that repeat another file's lines;
// error notices that look like replies; `usage` inside results, tool inputs and strings; compaction calls in a file of
// their own; and half-written lines.
import { appendFileSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { DAY_MS } from "../../engine/base/clock.ts";
import { Random } from "./random.ts";
import { GeneratedSession, type SessionPlan, type TrueUsage, type Truth } from "./session.ts";
import { TranscriptText } from "./transcript-text.ts";

export interface HistoryPlan {
  readonly bytes: number;
  readonly seed: number;
  /** The `autoCompactWindow` of every session. Without it each runs with its model's default. */
  readonly window?: number;
  /** Sessions start in the 12 days before this time. */
  readonly endMs?: number;
}

const MODELS = [
  { model: "claude-opus-5-6", window: 400_000 },
  { model: "claude-opus-5-6", window: 400_000 },
  { model: "claude-sonnet-4-5-20250929", window: 200_000 },
];
const SUBAGENT_MODEL = { model: "claude-haiku-4-5-20251001", window: 200_000 };
const PROJECTS = ["shop", "shop", "shop", "billing", "billing", "docs", "infra", "mobile"];
const FORKED_LINES = 200;
const HALF_A_LINE = '{"parentUuid":null,"type":"user","message":{"role":"user","content":"cut o';

const noUsage = (): TrueUsage => ({ calls: 0, uncachedInput: 0, cacheRead: 0, cacheWrite: 0, output: 0 });

/** Writes about `bytes` of transcripts under `claudeDir/projects`, which should be empty. Equal plans give equal files. */
export function generateTranscripts(claudeDir: string, history: HistoryPlan): Truth {
  const random = new Random(history.seed);
  const text = new TranscriptText(random);
  const counts = { subagentCalls: 0, compactions: 0, files: 0, unparsedLines: 0, bytes: 0 };
  const truth: Truth = { usage: noUsage(), compactionCalls: noUsage(), ...counts };
  const written = new Set<string>();

  function append(path: string, lines: readonly string[], ending = ""): void {
    const content = Buffer.from(`${lines.join("\n")}\n${ending}`);
    mkdirSync(dirname(path), { recursive: true });
    appendFileSync(path, content);
    truth.bytes += content.length;
    truth.files = written.add(path).size;
  }

  function write(plan: SessionPlan, inherited: readonly string[] = []): string[] {
    const bytes = Math.min(plan.bytes, history.bytes - truth.bytes);
    const session = new GeneratedSession(
      { ...plan, bytes, window: history.window ?? plan.window },
      random,
      text,
      truth,
    );
    const folder = join(claudeDir, "projects", plan.cwd.replaceAll("/", "-"), plan.sessionId);
    const isCutShort = random.chance(0.05);
    if (isCutShort) truth.unparsedLines++;
    const path = plan.agentId ? join(folder, "subagents", `agent-${plan.agentId}.jsonl`) : `${folder}.jsonl`;
    append(path, [...inherited, ...session.lines], isCutShort ? HALF_A_LINE : "");
    if (session.compactionLines.length > 0) {
      append(join(folder, "subagents", "model-calls", "calls.jsonl.record"), session.compactionLines);
    }
    return session.lines.slice(-FORKED_LINES);
  }

  let previous: { cwd: string; tail: string[] } | undefined;
  while (truth.bytes < history.bytes) {
    const parent = random.chance(0.1) ? previous : undefined;
    const cwd = parent?.cwd ?? `/home/dev/${random.pick(PROJECTS)}`;
    const startMs = (history.endMs ?? Date.UTC(2026, 11, 1)) - random.between(DAY_MS, 12 * DAY_MS);
    const session = { sessionId: text.uuid(), cwd, startMs };
    const bytes = Math.min(random.zipf(50e3, 40e6), Math.max(history.bytes / 8, 50e3));
    previous = { cwd, tail: write({ ...session, ...random.pick(MODELS), bytes }, parent?.tail) };
    while (truth.bytes < history.bytes && random.chance(0.3)) {
      write({ ...session, ...SUBAGENT_MODEL, agentId: text.hex(17), bytes: random.zipf(30e3, 1e6) });
    }
  }
  return truth;
}
