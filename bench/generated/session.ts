import type { Random } from "./random.ts";
import type { TranscriptText } from "./transcript-text.ts";

/** Token totals, with the field names of `audit --json`. */
export interface TrueUsage {
  calls: number;
  uncachedInput: number;
  cacheRead: number;
  cacheWrite: number;
  output: number;
}

export interface Truth {
  /** The totals of all calls, including those of subagents and compactions. */
  readonly usage: TrueUsage;
  readonly compactionCalls: TrueUsage;
  subagentCalls: number;
  compactions: number;
  files: number;
  unparsedLines: number;
  bytes: number;
}

export interface SessionPlan {
  readonly sessionId: string;
  readonly agentId?: string;
  readonly cwd: string;
  readonly model: string;
  readonly window: number;
  readonly startMs: number;
  readonly bytes: number;
}

interface ToolCall {
  readonly id: string;
  readonly name: string;
  readonly input: object;
  readonly content: string | object[];
  /** The second copy of the result, which the model never sees. */
  readonly copy: object;
  readonly tokens: number;
}

const RESERVE_TOKENS = 33_000;
const TOOLS = ["Bash", "Bash", "Bash", "Read", "Read", "Grep", "WebFetch", "Agent", "mcp__db__execute_sql"];

const tokensOf = (text: string): number => Math.ceil(Buffer.byteLength(text) / 3.6);

/** Generates the lines that Claude Code would record for one conversation, and adds its usage to `truth`. */
export class GeneratedSession {
  readonly lines: string[] = [];
  /** The lines of `calls.jsonl.record`, where Claude Code records its compaction calls. */
  readonly compactionLines: string[] = [];
  readonly #plan: SessionPlan;
  readonly #random: Random;
  readonly #text: TranscriptText;
  readonly #truth: Truth;
  readonly #startup: number;
  #timeMs: number;
  #parentUuid: string | null = null;
  #bytes = 0;
  #cached = 0;
  /** The tokens that the next call writes to the cache. */
  #pending: number;

  constructor(plan: SessionPlan, random: Random, text: TranscriptText, truth: Truth) {
    this.#plan = plan;
    this.#random = random;
    this.#text = text;
    this.#truth = truth;
    this.#timeMs = plan.startMs;
    this.#startup = random.between(18_000, 36_000);
    this.#pending = this.#startup;
    for (let needsPrompt = true; this.#bytes < plan.bytes; ) {
      if (needsPrompt) this.#prompt();
      if (this.#cached + this.#pending > plan.window - RESERVE_TOKENS) this.#compact();
      needsPrompt = this.#turn() === 0;
    }
  }

  #push(record: object, lines = this.lines): void {
    const line = JSON.stringify(record);
    lines.push(line);
    this.#bytes += line.length;
  }

  #emit(body: object, tail: object = {}, lines = this.lines): void {
    const { cwd, sessionId, agentId } = this.#plan;
    const uuid = this.#text.uuid();
    this.#timeMs += this.#random.between(200, 9000);
    const head = {
      parentUuid: this.#parentUuid,
      isSidechain: agentId !== undefined,
      userType: "external",
      cwd,
      sessionId,
    };
    const timestamp = new Date(this.#timeMs).toISOString();
    this.#push({ ...head, version: "2.1.358", gitBranch: "main", agentId, ...body, uuid, timestamp, ...tail }, lines);
    this.#parentUuid = uuid;
  }

  #user(content: string | object[], tail?: object): void {
    this.#emit({ type: "user", message: { role: "user", content } }, tail);
  }

  /** Adds the next call's usage to each of `accounts`, and returns that usage in the transcript's form. */
  #bill(output: number, ...accounts: TrueUsage[]): object {
    const input = this.#random.between(1, 12);
    for (const account of accounts) {
      account.calls++;
      account.uncachedInput += input;
      account.cacheRead += this.#cached;
      account.cacheWrite += this.#pending;
      account.output += output;
    }
    const usage = {
      input_tokens: input,
      cache_creation_input_tokens: this.#pending,
      cache_read_input_tokens: this.#cached,
      cache_creation: { ephemeral_5m_input_tokens: this.#pending, ephemeral_1h_input_tokens: 0 },
      output_tokens: output,
      service_tier: "standard",
    };
    this.#cached += this.#pending;
    this.#pending = input + output;
    return usage;
  }

  #prompt(): void {
    this.#push({ type: "file-history-snapshot", messageId: this.#text.uuid(), snapshot: { trackedFileBackups: {} } });
    const prompt = this.#text.prose(this.#random.zipf(30, 2000));
    this.#user(prompt);
    this.#pending += tokensOf(prompt);
    if (this.#random.chance(0.1)) {
      // A ten-minute pause, after which the prompt cache has expired.
      this.#timeMs += 600_000;
      this.#pending += this.#cached;
      this.#cached = 0;
    }
    if (this.#random.chance(0.03)) {
      const content = [{ type: "text", text: "API Error" }];
      const message = {
        model: "<synthetic>",
        id: this.#text.uuid(),
        content,
        usage: { input_tokens: 0, output_tokens: 0 },
      };
      this.#emit({ message, type: "assistant" });
    }
  }

  #compact(): void {
    const summary = this.#text.prose(this.#random.between(6000, 20_000));
    const preTokens = this.#cached + this.#pending;
    const postTokens = tokensOf(summary) + this.#random.between(1000, 12_000);
    const usage = this.#bill(tokensOf(summary), this.#truth.usage, this.#truth.compactionCalls);
    for (const part of [{ sent: { model: this.#plan.model } }, { came: { requestId: this.#id("req"), usage } }]) {
      const attachment = { type: "model_call", source: "compact", ...part };
      this.#emit(
        { isSidechain: true, agentId: "model-calls", attachment, type: "attachment" },
        {},
        this.compactionLines,
      );
    }
    this.#emit({
      type: "system",
      subtype: "compact_boundary",
      compactMetadata: { trigger: "auto", preTokens, postTokens },
    });
    this.#user(summary, { isCompactSummary: true });
    this.#truth.compactions++;
    this.#cached = this.#startup;
    this.#pending = postTokens;
  }

  #id(prefix: string): string {
    return `${prefix}_01${this.#text.hex(22)}`;
  }

  #toolCall(): ToolCall {
    const [random, filler] = [this.#random, this.#text];
    const [id, name] = [this.#id("toolu"), random.pick(TOOLS)];
    const filePath = `${this.#plan.cwd}/src/${filler.words()}.ts`;
    if (name === "Read" && random.chance(0.01)) {
      const data = filler.base64(random.zipf(20_000, 200_000));
      const content = [{ type: "image", source: { type: "base64", media_type: "image/png", data } }];
      return { id, name, input: { file_path: filePath }, content, copy: { file: { base64: data } }, tokens: 1500 };
    }
    // Results have 200 to 200,000 characters, and most are short.
    const text = filler.code(Math.round(200 * 1000 ** (random.next() ** 2.5)));
    const call = { id, name, content: text, tokens: tokensOf(text) };
    const blocks = [{ type: "text", text }];
    const usage = { input_tokens: random.between(1, 999), output_tokens: random.between(1, 999) };
    switch (name) {
      case "Bash":
        return { ...call, input: { command: `npm test -- "${filler.words()}"` }, copy: { stdout: text, stderr: "" } };
      case "Read":
        return { ...call, input: { file_path: filePath }, copy: { type: "text", file: { filePath, content: text } } };
      case "Agent":
        return { ...call, input: { prompt: filler.prose(400) }, content: blocks, copy: { content: blocks, usage } };
      case "mcp__db__execute_sql":
        return {
          ...call,
          input: { query: filler.words(8), message: { id: "msg_decoy", usage } },
          content: blocks,
          copy: blocks,
        };
      default:
        return { ...call, input: { pattern: `${filler.words()}\\(` }, copy: { mode: "content", content: text } };
    }
  }

  /**
   * Writes one call, as a line for each block of its reply, and then its tool results. Returns how many tools it used.
   */
  #turn(): number {
    const [random, filler] = [this.#random, this.#text];
    const count = random.chance(0.12) ? 0 : random.chance(0.85) ? 1 : random.between(2, 3);
    const tools = Array.from({ length: count }, () => this.#toolCall());
    const thinking = random.chance(0.5) ? filler.prose(random.zipf(100, 6000)) : "";
    const text = count === 0 || random.chance(0.5) ? filler.prose(random.zipf(40, 2000)) : "";
    const blocks = [
      ...(thinking ? [{ type: "thinking", thinking, signature: filler.base64(random.between(300, 2000)) }] : []),
      ...(text ? [{ type: "text", text }] : []),
      ...tools.map(({ id, name, input }) => ({ type: "tool_use", id, name, input })),
    ];
    const output = 10 + tokensOf(thinking + text + tools.map(({ input }) => JSON.stringify(input)).join(""));
    const usage = this.#bill(output, this.#truth.usage);
    if (this.#plan.agentId) this.#truth.subagentCalls++;

    const [id, requestId, isStreamed] = [this.#id("msg"), this.#id("req"), random.chance(0.3)];
    for (const block of blocks) {
      const isPartial = isStreamed && block !== blocks.at(-1);
      const message = {
        model: this.#plan.model,
        id,
        type: "message",
        role: "assistant",
        content: [block],
        stop_reason: null,
      };
      const soFar = isPartial ? { ...usage, output_tokens: random.between(1, 9) } : usage;
      this.#emit({ message: { ...message, stop_sequence: null, usage: soFar }, requestId, type: "assistant" });
    }
    for (const tool of tools) {
      this.#user([{ tool_use_id: tool.id, type: "tool_result", content: tool.content }], { toolUseResult: tool.copy });
      this.#pending += tool.tokens;
    }
    return count;
  }
}
