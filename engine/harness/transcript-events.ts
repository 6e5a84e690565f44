// What a transcript format tells the audit, whichever harness wrote the transcript. A format records events (calls,
// compactions and notes) and the blocks of text between them. Ids are fingerprints, and an id or a time of 0 is unknown.
import type { Field, Row } from "../../wasm/transcript-scanner.ts";

/** The tokens that an API call was billed for. */
export interface Usage {
  /** The input tokens that were neither read from the cache nor written to it. */
  input: number;
  cacheWrite: number;
  /** The part of `cacheWrite` that is kept for an hour. */
  cacheWrite1h: number;
  cacheRead: number;
  /** Thinking included. */
  output: number;
  /** Searches of the web that the provider ran for the call, which have a price of their own. */
  webSearches?: number;
}

export function noUsage(): Required<Usage> {
  return { input: 0, cacheWrite: 0, cacheWrite1h: 0, cacheRead: 0, output: 0, webSearches: 0 };
}

/** All the input of a call. */
export function contextOf(usage: Usage): number {
  return usage.input + usage.cacheWrite + usage.cacheRead;
}

/**
 * Merges another record of the same call into `known`, keeping the larger counts. A call's early lines hold only part
 * of its output, and a copy in a fork may hold lower counts.
 */
export function raiseUsage(known: Usage, other: Usage): void {
  if (contextOf(other) > contextOf(known)) {
    known.input = other.input;
    known.cacheWrite = other.cacheWrite;
    known.cacheRead = other.cacheRead;
  }
  known.cacheWrite1h = Math.min(Math.max(known.cacheWrite1h, other.cacheWrite1h), known.cacheWrite);
  known.output = Math.max(known.output, other.output);
  known.webSearches = Math.max(known.webSearches ?? 0, other.webSearches ?? 0);
}

/** An id for what `id` and `detail` name together. Both are whole numbers. An unknown id stays unknown. */
export function narrowId(id: number, detail: number): number {
  if (id === 0) return 0;
  const mixed = Math.imul(id ^ Math.imul(detail | 0, 0x9e3779b1), 0x85ebca6b);
  const low = mixed ^ (mixed >>> 15);
  const high = Math.imul((id / 2 ** 32) ^ Math.imul((detail / 2 ** 32) | 0, 0x85ebca6b) ^ low ^ detail, 0xc2b2ae35);
  return (high >>> 11) * 2 ** 32 + (low >>> 0) || 1;
}

/** The order matters: the kinds from `CompactionCall` on are calls, and those from `Tally` on are turns. */
export enum EventKind {
  /** A note, or a duplicate record of a call. */
  Nothing,
  Compaction,
  /** The call that wrote a compaction's summary. */
  CompactionCall,
  /** Any other call that does not answer the conversation, such as one that the harness made for itself. */
  SideCall,
  /** A turn known only from a running total. It is dropped if a `Turn` of its thread records the same call. */
  Tally,
  /** A call in which the model answers the conversation. */
  Turn,
}

/** What a record says about its call, beyond the id and the usage. */
export enum CallFlag {
  /** A relay may have given the same id to other calls. */
  IdMayRepeat = 1,
  /** The answer was complete when this record was written. */
  Ended = 2,
  /** The usage is that of the last of several passes. It overrides the call's other records, even larger ones. */
  LastPass = 4,
  /** The usage is the thread's total so far. */
  RunningTotal = 8,
}

/** The kinds of block that belong to no tool. */
export enum TextKind {
  prompt,
  reply,
  thinking,
  summary,
  image,
  agentReport,
  reminder,
  startHook,
  skill,
  skillList,
  instructions,
  other,
}

export enum BlockTag {
  /** A block that belongs to no tool. Its key is its `TextKind`. */
  Text,
  /** A tool call that the model wrote. Its key identifies it, and is repeated in its images and its result. */
  ToolUse,
  /** An MCP tool that was called by the tool last used, such as a script. It has no key and no tokens. */
  InnerUse,
  ToolImage,
  ToolResult,
}

export type Trigger = "auto" | "manual" | "unknown";

export interface CompactionNote {
  readonly type: "compaction";
  readonly id: number;
  readonly timeMs: number;
  readonly trigger: Trigger;
  /** The size of the context before the compaction as the harness recorded it, or 0 if it did not. */
  readonly preTokens: number;
  /** The size of the conversation after the compaction, without the system prompt and tools. */
  readonly postTokens: number;
  /** The id or the request of the call that wrote the summary, if that call was recorded as a turn. Otherwise 0. */
  readonly callId: number;
}

export interface HookNote {
  readonly type: "startHook";
  readonly id: number;
  readonly timeMs: number;
  readonly command: string;
  /** Such as `SessionStart:compact`. */
  readonly event: string;
  readonly stdoutBytes: number;
}

/** The heading of a thread. The first in a file is its own, and any other was copied from an ancestor. */
export interface ThreadNote {
  readonly type: "thread";
  readonly id: string;
  /** The thread that it was forked from or spawned by, or "". */
  readonly parentId: string;
  /** Whether it is known to begin with its parent's history. */
  readonly isFork: boolean;
  readonly isSubagent: boolean;
  readonly timeMs: number;
}

/** A tool's definition or an instruction file, which every call of a context is sent. `name` is a name or a path. */
export interface SentPart {
  readonly name: string;
  readonly tokens: number;
}

export type SentKind = "tools" | "instructions";

/** An event that is not a call. Notes are rare, so they are kept as objects and not in typed arrays. */
export type Note =
  | CompactionNote
  | HookNote
  /** What the harness itself reckons that the session has cost so far, subagents included. */
  | { readonly type: "ownTotal"; readonly usd: number }
  /** All the parts of one kind that a request holds. Their tokens are in other blocks, or in none. */
  | { readonly type: "sent"; readonly kind: SentKind; readonly parts: readonly SentPart[] }
  /** What follows happens in this subagent's context. The empty id is the file's own context. */
  | { readonly type: "agent"; readonly id: string }
  /** In a file of several sessions: what follows happens in the context `id`, which belongs to that session. */
  | {
      readonly type: "session";
      readonly id: string;
      readonly sessionId: string;
      readonly folder: string;
      readonly isSubagent: boolean;
    }
  /** The working folder. */
  | { readonly type: "folder"; readonly path: string }
  /** The model of the calls that follow. */
  | { readonly type: "model"; readonly name: string; readonly tier?: string }
  | { readonly type: "modelWindow"; readonly tokens: number }
  /** The tier of the calls that follow, for a format that names it apart from the model. */
  | { readonly type: "tier"; readonly name: string }
  | ThreadNote
  /** Whether the turns that follow began before the file's thread did. */
  | { readonly type: "turn"; readonly isInherited: boolean }
  /** The last event of every log, so that every block has an event after it. */
  | { readonly type: "end" };

/** The layout of one event in `EventLog.events`. `Count` is the number of fields. */
export enum EventField {
  Kind,
  /** How many of the log's blocks come before it. */
  BlocksEnd,
  Id,
  TimeMs,
  /** 1 if the call was made in the session of this file, and 0 if it may be a copy. */
  IsOwn,
  Input,
  CacheWrite,
  CacheWrite1h,
  CacheRead,
  Output,
  WebSearches,
  /** The arguments of `Recorder.describeCall`. */
  Flags,
  Request,
  Line,
  Count,
}

/** The layout of one block in `EventLog.blocks`. `Count` is the number of fields. */
export enum BlockField {
  Tag,
  Tokens,
  Key,
  /** For a tool use: the tool's index in `EventLog.tools`. */
  Tool,
  Count,
}

/** What was recorded of one range of a file, in a form that is cheap to send between threads. */
export interface EventLog {
  readonly events: Float64Array;
  readonly blocks: Int32Array;
  readonly notes: readonly { readonly event: number; readonly note: Note }[];
  /** Each tool's name. For a call through the router, a line feed and the capability's id follow. */
  readonly tools: readonly string[];
}

// A key only has to tell apart the tool uses that still wait for a result, so 30 bits of the id are plenty.
const USE_KEY_MASK = 2 ** 30 - 1;

// The initial room for events and for blocks. It is enough for most ranges, and doubles when it runs out.
const FIRST_CAPACITY = 2048;

function copied<Numbers extends Int32Array | Float64Array>(from: Numbers, into: Numbers): Numbers {
  into.set(from);
  return into;
}

function writeUsage(events: Float64Array, at: number, usage: Usage): void {
  events[at + EventField.Input] = usage.input;
  events[at + EventField.CacheWrite] = usage.cacheWrite;
  events[at + EventField.CacheWrite1h] = usage.cacheWrite1h;
  events[at + EventField.CacheRead] = usage.cacheRead;
  events[at + EventField.Output] = usage.output;
  events[at + EventField.WebSearches] = usage.webSearches ?? 0;
}

/** Writes the logs of ranges, one after the other. New arrays for each would add a tenth to an audit, in garbage collection. */
export class Recorder {
  #events = new Float64Array(FIRST_CAPACITY * EventField.Count);
  #eventCount = 0;
  #blocks = new Int32Array(FIRST_CAPACITY * BlockField.Count);
  #blockCount = 0;
  #notes: { event: number; note: Note }[] = [];
  readonly #tools = new Map<string, number>();
  #model = "";
  #tier = "";
  /** Where the latest call is in `#events`, and its usage so far. */
  #callAt = 0;
  #callUsage: Usage = noUsage();

  call(kind: EventKind, id: number, timeMs: number, isOwn: boolean, usage: Usage): void {
    const at = this.#addEvent(kind);
    const events = this.#events;
    events[at + EventField.Id] = id;
    events[at + EventField.TimeMs] = timeMs;
    events[at + EventField.IsOwn] = isOwn ? 1 : 0;
    this.#callAt = at;
    this.#callUsage = usage;
    writeUsage(events, at, usage);
  }

  /**
   * Adds what tells the latest call from others, for a format whose ids do not. `flags` are `CallFlag`s. `request` is a
   * second name for the call, such as a request's id or a running total, and `line` is the id of the record itself.
   */
  describeCall(flags: number, request: number, line = 0): void {
    this.#events[this.#callAt + EventField.Flags] = flags;
    this.#events[this.#callAt + EventField.Request] = request;
    this.#events[this.#callAt + EventField.Line] = line;
  }

  /** Merges the usage from a further line of the latest call into that call. */
  continueCall(usage: Usage): void {
    raiseUsage(this.#callUsage, usage);
    writeUsage(this.#events, this.#callAt, this.#callUsage);
  }

  /**
   * Names the model of the calls that follow. An empty name changes nothing. `tier` is for calls that are not sold at
   * the standard price: the provider's words for that, such as "fast" or "flex", with spaces between them.
   */
  model(name: string, tier = ""): void {
    if (name === "" || (name === this.#model && tier === this.#tier)) return;
    this.#model = name;
    this.#tier = tier;
    this.note({ type: "model", name, ...(tier && { tier }) });
  }

  note(note: Note): void {
    this.#notes.push({ event: this.#eventCount, note });
    this.#addEvent(note.type === "compaction" ? EventKind.Compaction : EventKind.Nothing);
  }

  text(kind: TextKind, tokens: number): void {
    this.#addBlock(BlockTag.Text, tokens, kind, 0);
  }

  /** For a call through the router, `capabilityId` is the capability that it names. */
  toolUse(useId: number, name: string, tokens: number, capabilityId = ""): void {
    this.#addBlock(BlockTag.ToolUse, tokens, useId & USE_KEY_MASK, this.#numberOfTool(name, capabilityId));
  }

  innerUse(name: string, capabilityId: string): void {
    this.#addBlock(BlockTag.InnerUse, 0, 0, this.#numberOfTool(name, capabilityId));
  }

  /** An image in a result. Record it before the result itself. */
  toolImage(useId: number): void {
    this.#addBlock(BlockTag.ToolImage, IMAGE_TOKENS, useId & USE_KEY_MASK, 0);
  }

  toolResult(useId: number, tokens: number): void {
    this.#addBlock(BlockTag.ToolResult, tokens, useId & USE_KEY_MASK, 0);
  }

  /** Returns the log of the range, and gets ready for the next. */
  finish(): EventLog {
    this.note({ type: "end" });
    const log = {
      events: this.#events.slice(0, this.#eventCount * EventField.Count),
      blocks: this.#blocks.slice(0, this.#blockCount * BlockField.Count),
      notes: this.#notes,
      tools: [...this.#tools.keys()],
    };
    this.#events.fill(0, 0, log.events.length);
    this.#eventCount = 0;
    this.#blockCount = 0;
    this.#notes = [];
    this.#tools.clear();
    this.#model = "";
    return log;
  }

  /** Returns where the event is in `#events`. */
  #addEvent(kind: EventKind): number {
    const at = this.#eventCount++ * EventField.Count;
    if (at === this.#events.length) this.#events = copied(this.#events, new Float64Array(2 * at));
    this.#events[at + EventField.Kind] = kind;
    this.#events[at + EventField.BlocksEnd] = this.#blockCount;
    return at;
  }

  #addBlock(tag: BlockTag, tokens: number, key: number, tool: number): void {
    const at = this.#blockCount++ * BlockField.Count;
    if (at === this.#blocks.length) this.#blocks = copied(this.#blocks, new Int32Array(2 * at));
    const blocks = this.#blocks;
    blocks[at + BlockField.Tag] = tag;
    blocks[at + BlockField.Tokens] = tokens;
    blocks[at + BlockField.Key] = key;
    blocks[at + BlockField.Tool] = tool;
  }

  #numberOfTool(name: string, capabilityId: string): number {
    const key = capabilityId === "" ? name : `${name}\n${capabilityId}`;
    return this.#tools.get(key) ?? this.#tools.set(key, this.#tools.size).size - 1;
  }
}

// Measured with tiktoken's `o200k_base`. docs/audit.md gives the samples.
export const PROSE_BYTES_PER_TOKEN = 3.8;
export const OUTPUT_BYTES_PER_TOKEN = 3.4;
export const JSON_OUTPUT_BYTES_PER_TOKEN = 2.8;
export const ARGUMENT_BYTES_PER_TOKEN = 3.3;
export const IMAGE_TOKENS = 1600;

const OPEN_BRACE = "{".charCodeAt(0);
const OPEN_BRACKET = "[".charCodeAt(0);
const OPEN_TAG = "<".charCodeAt(0);

/** Whether a text starts with `<`, as do the reminders that a harness writes in the person's name. */
export function startsWithTag(row: Row, text: Field<"text">): boolean {
  return row.firstCode(text) === OPEN_TAG;
}

export type CountTokens = (text: string) => number;

/** A JSON string's own text, or any other value as compact JSON. */
function textOf(json: string): string {
  try {
    const value: unknown = JSON.parse(json);
    return typeof value === "string" ? value : JSON.stringify(value);
  } catch (error) {
    // The value is nested too deeply for JSON.stringify.
    if (error instanceof RangeError) return json;
    throw error;
  }
}

/** Gives the size of a text in tokens: estimated from its bytes, or counted if there is a `countTokens`. */
export class TokenMeter {
  readonly #countTokens: CountTokens | undefined;

  constructor(countTokens?: CountTokens) {
    this.#countTokens = countTokens;
  }

  prose(row: Row, text: Field<"text">): number {
    return this.#tokens(row, text, PROSE_BYTES_PER_TOKEN);
  }

  toolInput(row: Row, json: Field<"text">): number {
    return this.#tokens(row, json, ARGUMENT_BYTES_PER_TOKEN);
  }

  toolOutput(row: Row, text: Field<"text">): number {
    const first = row.firstCode(text);
    const isJson = first === OPEN_BRACE || first === OPEN_BRACKET;
    return this.#tokens(row, text, isJson ? JSON_OUTPUT_BYTES_PER_TOKEN : OUTPUT_BYTES_PER_TOKEN);
  }

  #tokens(row: Row, text: Field<"text">, bytesPerToken: number): number {
    if (this.#countTokens && row.has(text)) return this.#countTokens(textOf(row.string(text)));
    return Math.ceil(row.size(text) / bytesPerToken);
  }
}
