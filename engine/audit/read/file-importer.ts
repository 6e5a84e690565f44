// Adds one file's event logs to a history. It works out what cannot be known from a single range of the file: which
// tool each result belongs to, and the context, model and time of each event.
import {
  BlockField,
  BlockTag,
  EventField,
  EventKind,
  type EventLog,
  type Note,
  narrowId,
  TextKind,
  type ThreadNote,
} from "../../harness/transcript-events.ts";
import type { TranscriptFile } from "../../harness/transcript-format.ts";
import { type Context, isInPeriod, NO_EVENT } from "../model/history.ts";
import { callsOtherTools, IMAGE_OFFSET, isModelOutput, RESULT_OFFSET, type Sources } from "../model/sources.ts";
import { erase } from "./call-records.ts";
import type { HistoryBuilder } from "./history-builder.ts";
import { Thread } from "./threads.ts";

/**
 * Finds the source of each block of a file. A result holds only the id of its tool use, which may lie in an earlier
 * range.
 */
class ToolLinker {
  readonly #sources: Sources;
  /** The tool of each use that still waits for its result. */
  readonly #waiting = new Map<number, number>();
  #lastKey = 0;
  #lastTool: number | undefined;

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  sourceOf(tag: BlockTag, key: number, tool: number): number {
    if (tag === BlockTag.Text) return key;
    if (tag === BlockTag.InnerUse) return this.#linkInnerUse(tool);
    if (tag === BlockTag.ToolUse) {
      this.#waiting.set(key, tool);
      this.#lastKey = key;
      this.#lastTool = tool;
      return tool;
    }
    const used = this.#waiting.get(key) ?? this.#sources.unknownTool;
    if (tag === BlockTag.ToolImage) return used + IMAGE_OFFSET;
    this.#waiting.delete(key);
    return used + RESULT_OFFSET;
  }

  /**
   * The result of a script, or of a call through the router, is attributed to the last MCP tool that it called. A
   * direct call of an MCP tool is followed by an inner use too, which is ignored because the call itself was already
   * counted.
   */
  #linkInnerUse(tool: number): number {
    const outer = this.#lastTool === undefined ? undefined : this.#sources.all[this.#lastTool];
    if (!outer || outer.index === tool || !callsOtherTools(outer)) return TextKind.other;
    this.#waiting.set(this.#lastKey, tool);
    return tool;
  }
}

/**
 * Handles a format that writes a call's usage after its reply. It moves each call to before its reply, where the audit
 * expects it.
 */
class LateUsage {
  readonly #builder: HistoryBuilder;
  /** The latest call or compaction, and the first block that the file has after it. */
  #previous: number;
  #firstBlock: number;

  constructor(builder: HistoryBuilder) {
    this.#builder = builder;
    this.#previous = builder.eventCount - 1;
    this.#firstBlock = builder.blockCount;
  }

  /** Must be called for each of the file's calls and compactions, in order. */
  place(event: number, kind: EventKind): void {
    const { blocksEnd } = this.#builder.events;
    const end = blocksEnd[event] ?? 0;
    if (kind !== EventKind.Compaction) {
      const replyStart = this.#replyStart(end);
      for (let at = event; at > this.#previous; at--) blocksEnd[at] = Math.min(blocksEnd[at] ?? 0, replyStart);
    }
    this.#previous = event;
    this.#firstBlock = end;
  }

  #replyStart(end: number): number {
    const { blocks, sources } = this.#builder;
    for (let block = this.#firstBlock; block < end; block++) {
      const source = sources.all[blocks.source[block] ?? 0];
      // A use without tokens is a script's inner call, which the model did not write.
      if (source && isModelOutput(source) && (source.kind === "reply" || blocks.tokens[block] !== 0)) return block;
    }
    return end;
  }
}

const NO_HEADING: ThreadNote = { type: "thread", id: "", parentId: "", isFork: false, isSubagent: false, timeMs: 0 };

/** Adds the logs of one file to a history. They must be added in order, with no other file's log between them. */
export class FileImporter {
  /** The first working folder that the file names. */
  firstFolder = "";
  readonly #builder: HistoryBuilder;
  readonly #linker: ToolLinker;
  readonly #lateUsage: LateUsage | undefined;
  readonly #byAgent = new Map<string, Context>();
  readonly #path: string;
  readonly #firstEvent: number;
  #context: Context;
  #model: number;
  #modelName = "";
  /** The tier that the latest `tier` note named. */
  #tier = "";
  #thread: Thread | undefined;
  #latestTurn = { id: 0, request: 0 };
  /** The time given to an event that has none: that of the call before it, or else the file's modification time. */
  #timeMs: number;

  constructor(builder: HistoryBuilder, file: TranscriptFile, usageFollowsReply: boolean) {
    this.#builder = builder;
    this.#linker = new ToolLinker(builder.sources);
    this.#lateUsage = usageFollowsReply ? new LateUsage(builder) : undefined;
    this.#context = builder.newContext(file.sessionId, file.isSubagent);
    this.#byAgent.set("", this.#context);
    this.#model = builder.numberOfModel("unknown");
    this.#path = file.path;
    this.#firstEvent = builder.eventCount;
    this.#timeMs = file.modifiedMs;
  }

  /** A context that a `session` note opened keeps the folder that the note gave. */
  setProject(project: string): void {
    for (const context of this.#byAgent.values()) context.project ||= project;
  }

  add(log: EventLog): void {
    const builder = this.#builder;
    const firstBlock = builder.blockCount;
    builder.reserve(log.events.length / EventField.Count, log.blocks.length / BlockField.Count);
    this.#addBlocks(log.blocks, new Int32Array(log.tools.map((key) => builder.sources.ofTool(key))));
    let added = 0;
    for (const { event, note } of log.notes) {
      this.#addEvents(log.events, added, event + 1, firstBlock);
      added = event + 1;
      this.#applyNote(note, builder.eventCount - 1);
    }
  }

  #addBlocks(logged: Int32Array, toolSources: Int32Array): void {
    const builder = this.#builder;
    for (let at = 0; at < logged.length; at += BlockField.Count) {
      const tag = logged[at + BlockField.Tag] ?? 0;
      const tool =
        tag === BlockTag.ToolUse || tag === BlockTag.InnerUse
          ? (toolSources[logged[at + BlockField.Tool] ?? 0] ?? 0)
          : 0;
      const block = builder.blockCount++;
      builder.blocks.source[block] = this.#linker.sourceOf(tag, logged[at + BlockField.Key] ?? 0, tool);
      builder.blocks.tokens[block] = logged[at + BlockField.Tokens] ?? 0;
    }
  }

  /** Adds the logged events from `from` up to `to`, which all have the same context and model. */
  #addEvents(logged: Float64Array, from: number, to: number, firstBlock: number): void {
    const builder = this.#builder;
    const { events, clues } = builder;
    const context = this.#context;
    for (let at = from * EventField.Count; at < to * EventField.Count; at += EventField.Count) {
      const event = builder.eventCount++;
      const kind = logged[at + EventField.Kind] ?? EventKind.Nothing;
      const timeMs = logged[at + EventField.TimeMs] || this.#timeMs;
      const input = logged[at + EventField.Input] ?? 0;
      const cacheWrite = logged[at + EventField.CacheWrite] ?? 0;
      const cacheRead = logged[at + EventField.CacheRead] ?? 0;
      const id = logged[at + EventField.Id] ?? 0;
      // A call's further lines have records only where a range was cut, so their times must not be handed on.
      if (id === 0 || id !== this.#latestTurn.id) this.#timeMs = timeMs;

      events.kind[event] = kind;
      events.counts[event] = kind >= EventKind.CompactionCall && isInPeriod(builder.period, timeMs) ? 1 : 0;
      events.isOwn[event] = logged[at + EventField.IsOwn] ?? 0;
      events.context[event] = context.index;
      events.model[event] = this.#model;
      events.blocksEnd[event] = firstBlock + (logged[at + EventField.BlocksEnd] ?? 0);
      events.timeMs[event] = timeMs;
      events.input[event] = input;
      events.cacheWrite[event] = cacheWrite;
      events.cacheWrite1h[event] = logged[at + EventField.CacheWrite1h] ?? 0;
      events.cacheRead[event] = cacheRead;
      events.output[event] = logged[at + EventField.Output] ?? 0;
      events.webSearches[event] = logged[at + EventField.WebSearches] ?? 0;
      events.size[event] = input + cacheWrite + cacheRead;
      clues.flags[event] = logged[at + EventField.Flags] ?? 0;
      clues.request[event] = logged[at + EventField.Request] ?? 0;
      clues.line[event] = logged[at + EventField.Line] ?? 0;

      events.previous[event] = context.lastEvent;
      if (context.lastEvent === NO_EVENT) context.firstEvent = event;
      else events.next[context.lastEvent] = event;
      context.lastEvent = event;

      if (kind !== EventKind.Nothing) this.#register(event, kind, id);
    }
  }

  #register(event: number, kind: EventKind, id: number): void {
    const builder = this.#builder;
    const { events, clues, calls } = builder;
    if (kind === EventKind.Tally) {
      const thread = this.#thread ?? this.#openThread(NO_HEADING);
      if (!thread.addTally(events, clues, event, id)) {
        erase(events, event);
        return;
      }
      // Other threads can reach the same running total, but one thread can be in two files.
      calls.add(event, narrowId(id, builder.numberOfThread(thread.id)));
    } else if (id !== 0) calls.add(event, id);
    if (kind === EventKind.Turn) {
      if (this.#lateUsage) (this.#thread ?? this.#openThread(NO_HEADING)).addTurn(events, event, id);
      this.#latestTurn.id = id;
      this.#latestTurn.request = clues.request[event] ?? 0;
    }
    this.#lateUsage?.place(event, kind);
  }

  #openThread(heading: ThreadNote): Thread {
    this.#thread = new Thread({ ...heading, id: heading.id || this.#path });
    this.#builder.threads.push(this.#thread);
    return this.#thread;
  }

  /** The calls that a file records before it names a model are taken to be that model's. */
  #setModel(name: string, tier: string, event: number): void {
    this.#model = this.#builder.numberOfModel(name, tier);
    if (this.#modelName === "") this.#builder.events.model.fill(this.#model, this.#firstEvent, event);
    this.#modelName = name;
  }

  #applyNote(note: Note, event: number): void {
    const builder = this.#builder;
    const context = this.#context;
    switch (note.type) {
      case "agent":
        this.#context = this.#byAgent.get(note.id) ?? builder.newContext(context.sessionId, true);
        this.#byAgent.set(note.id, this.#context);
        break;
      case "session":
        this.#context = this.#byAgent.get(note.id) ?? builder.newContext(note.sessionId, note.isSubagent);
        this.#context.project ||= note.folder;
        this.#byAgent.set(note.id, this.#context);
        break;
      case "folder":
        this.firstFolder ||= note.path;
        break;
      case "model":
        this.#setModel(note.name, note.tier ?? this.#tier, event);
        break;
      case "tier":
        this.#tier = note.name;
        if (this.#modelName !== "") this.#setModel(this.#modelName, note.name, event);
        break;
      case "modelWindow":
        context.modelWindow = note.tokens;
        break;
      case "thread":
        if (this.#thread) this.#thread.addCopiedHeading(note);
        else {
          this.#openThread(note);
          context.isSubagent ||= note.isSubagent;
          if (note.isSubagent && note.parentId) builder.parentSessions.set(context.sessionId, note.parentId);
        }
        break;
      case "turn":
        if (this.#thread) this.#thread.isTurnInherited = note.isInherited;
        break;
      case "compaction":
        if (note.callId !== 0) {
          builder.summaryCallIds.push(note.callId === this.#latestTurn.request ? this.#latestTurn.id : note.callId);
        }
        builder.compactions.push({ note, context, event, timeMs: note.timeMs || this.#timeMs });
        break;
      case "ownTotal":
        (this.#byAgent.get("") ?? context).ownTotalUsd = note.usd;
        break;
      case "sent":
        // A request that the harness makes for itself, such as a web search, has fewer tools than the conversation.
        if (note.parts.length >= context.sent[note.kind].length) context.sent[note.kind] = note.parts;
        break;
      case "startHook":
        builder.startHooks.push({ note, context, event, timeMs: note.timeMs || this.#timeMs });
        break;
    }
  }
}
