// Parses the JSON in which opencode stores a message or a part of one, and keeps only its counts and sizes.
import { type Field, type Row, Shape } from "../../../wasm/transcript-scanner.ts";
import { type DocumentSource, scanDocument } from "../transcript-documents.ts";
import { IMAGE_TOKENS, TextKind, type TokenMeter, type Trigger } from "../transcript-events.ts";
import type { TranscriptRange } from "../transcript-format.ts";
import { routedToolId, splitAtUnderscore } from "../transcript-tools.ts";

/** A call's tokens as opencode wrote them. What each count includes depends on the version and the provider. */
export interface Counts {
  readonly input: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  readonly output: number;
  readonly reasoning: number;
  /** 0 if it was not written. */
  readonly total: number;
}

export interface ToolPart {
  readonly type: "tool";
  readonly id: number;
  readonly name: string;
  readonly capabilityId: string;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly images: number;
}

export type Part =
  | { readonly type: "text"; readonly kind: TextKind; readonly tokens: number }
  | ToolPart
  /** The end of a call. */
  | { readonly type: "step"; readonly counts: Counts }
  /** The request for a compaction. */
  | { readonly type: "compaction"; readonly trigger: Trigger };

export interface Message {
  readonly role: "user" | "assistant" | "summary";
  readonly createdMs: number;
  readonly provider: string;
  readonly model: string;
  readonly hasFailed: boolean;
  /** Whether it has the layout of opencode 2, which keeps a message's parts inside it. */
  readonly isSecondLayout: boolean;
  /** The counts of its last call. */
  readonly counts: Counts;
  readonly parts: Part[];
}

// Some versions wrote a negative count when a provider's own counts did not add up. A `count` field would refuse those.
function countFields(shape: Shape, prefix: string): Record<keyof Counts, Field<"text">> {
  return {
    input: shape.json(`${prefix}tokens.input`),
    cacheRead: shape.json(`${prefix}tokens.cache.read`),
    cacheWrite: shape.json(`${prefix}tokens.cache.write`),
    output: shape.json(`${prefix}tokens.output`),
    reasoning: shape.json(`${prefix}tokens.reasoning`),
    total: shape.json(`${prefix}tokens.total`),
  };
}
type CountFields = ReturnType<typeof countFields>;

const PIECE = new Shape();
const PIECE_TEXT = PIECE.text("text");
const PIECE_MIME = PIECE.word("mime");

const PART = new Shape();
const PART_TYPE = PART.word("type");
const PART_TEXT = PART.text("text");
const PART_MIME = PART.word("mime");
const IS_SYNTHETIC = PART.flag("synthetic");
const IS_IGNORED = PART.flag("ignored");
const IS_AUTOMATIC = PART.flag("auto");
const STEP_COUNTS = countFields(PART, "");
const [USE_ID, SECOND_USE_ID] = [PART.id("callID"), PART.id("id")];
const [USE_NAME, SECOND_USE_NAME] = [PART.word("tool"), PART.word("name")];
const USE_INPUT = PART.json("state.input");
const USE_CAPABILITY = PART.string("state.input.id");
const RESULT_TEXTS = [PART.text("state.output"), PART.json("state.error")];
const RESULT_PIECES = [PART.list("state.attachments", PIECE), PART.list("state.content", PIECE)];

function messageFields(shape: Shape, prefix: string) {
  return {
    id: shape.string(`${prefix}id`),
    role: shape.word(`${prefix}role`),
    createdMs: shape.count(`${prefix}time.created`),
    provider: shape.word(`${prefix}providerID`),
    model: shape.word(`${prefix}modelID`),
    isSummary: shape.flag(`${prefix}summary`),
    error: shape.text(`${prefix}error.name`),
    counts: countFields(shape, prefix),
  };
}
type MessageFields = ReturnType<typeof messageFields>;

const MESSAGE = new Shape();
const MESSAGE_FIELDS = messageFields(MESSAGE, "");

const EVENT = new Shape();
const EVENT_FIELDS = messageFields(EVENT, "info.");
const REMOVED_ID = EVENT.string("messageID");

const SECOND = new Shape();
const CREATED_MS = SECOND.count("time.created");
const PROVIDER = SECOND.word("model.providerID");
const MODEL = SECOND.word("model.id");
const COUNTS = countFields(SECOND, "");
const CONTENT = SECOND.list("content", PART);
const TEXT = SECOND.text("text");
const FILES = SECOND.list("files", PIECE);
const SUMMARY = SECOND.text("summary");
const STATUS = SECOND.word("status");
const REASON = SECOND.word("reason");

/** The built-in tools whose names look like an MCP tool's `SERVER_TOOL`. */
const OWN_TOOL = /^(apply_patch|plan_(enter|exit)|lsp_(diagnostics|hover)|(list|read)_mcp_resource\w*)$/;
const MEDIUM = /^image\/|^application\/pdf$/;
const IMAGE: Part = { type: "text", kind: TextKind.image, tokens: IMAGE_TOKENS };

/** Each method gives undefined for a record that is broken, or that has no bearing on the audit. */
export class RecordParser {
  readonly #range: TranscriptRange;
  readonly #tokens: TokenMeter;

  constructor(range: TranscriptRange) {
    this.#range = range;
    this.#tokens = range.tokens;
  }

  message(source: DocumentSource): Message | undefined {
    return scanDocument(this.#range, MESSAGE, source, (row) => this.#messageOf(row, MESSAGE_FIELDS));
  }

  part(source: DocumentSource, { role }: Message): Part | undefined {
    return scanDocument(this.#range, PART, source, (row) => this.#partOf(row, role));
  }

  /** The id in a `message.removed` event. */
  removedId(source: DocumentSource): string | undefined {
    return scanDocument(this.#range, EVENT, source, (row) => row.string(REMOVED_ID));
  }

  /** The content of a `message.updated` event. */
  update(source: DocumentSource): { id: string; message: Message | undefined } | undefined {
    return scanDocument(this.#range, EVENT, source, (row) => ({
      id: row.string(EVENT_FIELDS.id),
      message: this.#messageOf(row, EVENT_FIELDS),
    }));
  }

  /** A message of opencode 2, whose `type` is stored beside it. */
  secondLayoutMessage(source: DocumentSource, type: string): Message | undefined {
    return scanDocument(this.#range, SECOND, source, (row) => {
      const role = type === "compaction" ? "summary" : type === "assistant" ? type : "user";
      const counts = this.#countsOf(row, COUNTS);
      return (
        counts && {
          role,
          createdMs: row.count(CREATED_MS),
          provider: row.word(PROVIDER),
          model: row.word(MODEL),
          hasFailed: role === "summary" && row.word(STATUS) !== "completed",
          isSecondLayout: true,
          counts,
          parts: this.#secondLayoutParts(row, type),
        }
      );
    });
  }

  #countsOf(row: Row, fields: CountFields): Counts | undefined {
    const numberIn = (field: Field<"text">): number => (row.string(field) === "null" ? 0 : Number(row.string(field)));
    const counts = {
      input: numberIn(fields.input),
      cacheRead: numberIn(fields.cacheRead),
      cacheWrite: numberIn(fields.cacheWrite),
      output: numberIn(fields.output),
      reasoning: numberIn(fields.reasoning),
      total: numberIn(fields.total),
    };
    if (Object.values(counts).every(Number.isSafeInteger)) return counts;
    this.#range.problems.unparsedLines++;
    return undefined;
  }

  #messageOf(row: Row, fields: MessageFields): Message | undefined {
    const role = row.word(fields.role);
    const counts = this.#countsOf(row, fields.counts);
    if (!counts || (role !== "user" && role !== "assistant")) return undefined;
    return {
      role: role === "assistant" && row.has(fields.isSummary) ? "summary" : role,
      createdMs: row.count(fields.createdMs),
      provider: row.word(fields.provider),
      model: row.word(fields.model),
      hasFailed: row.has(fields.error),
      isSecondLayout: false,
      counts,
      parts: [],
    };
  }

  #textPart(kind: TextKind, row: Row, text: Field<"text">): Part {
    return { type: "text", kind, tokens: this.#tokens.prose(row, text) };
  }

  #partOf(row: Row, role: Message["role"]): Part | undefined {
    const type = row.word(PART_TYPE);
    if (type === "tool") return this.#toolPart(row);
    if (type === "compaction") return { type, trigger: row.has(IS_AUTOMATIC) ? "auto" : "manual" };
    if (type === "file") return MEDIUM.test(row.word(PART_MIME)) ? IMAGE : undefined;
    if (type === "step-finish") {
      const counts = this.#countsOf(row, STEP_COUNTS);
      return counts && { type: "step", counts };
    }
    if (type !== "text" || row.has(IS_IGNORED)) return undefined;
    const userKind = row.has(IS_SYNTHETIC) ? TextKind.reminder : TextKind.prompt;
    return this.#textPart(role === "user" ? userKind : TextKind.reply, row, PART_TEXT);
  }

  #toolPart(row: Row): ToolPart {
    const given = row.word(USE_NAME) || row.word(SECOND_USE_NAME);
    const name = OWN_TOOL.test(given) ? given : splitAtUnderscore(given);
    let [outputTokens, images] = [0, 0];
    for (const text of RESULT_TEXTS) outputTokens += this.#tokens.toolOutput(row, text);
    for (const list of RESULT_PIECES) {
      for (let piece = row.first(list); piece; piece = piece.next()) {
        if (MEDIUM.test(piece.word(PIECE_MIME))) images++;
        else outputTokens += this.#tokens.toolOutput(piece, PIECE_TEXT);
      }
    }
    return {
      type: "tool",
      id: row.id(USE_ID) || row.id(SECOND_USE_ID),
      name,
      capabilityId: routedToolId(name, row, USE_CAPABILITY),
      inputTokens: this.#tokens.toolInput(row, USE_INPUT),
      outputTokens,
      images,
    };
  }

  #secondLayoutParts(row: Row, type: string): Part[] {
    if (type === "compaction") {
      const trigger = row.word(REASON) === "manual" ? "manual" : "auto";
      return [{ type, trigger }, this.#textPart(TextKind.reply, row, SUMMARY)];
    }
    const kind = type === "user" ? TextKind.prompt : type === "skill" ? TextKind.skill : TextKind.reminder;
    const parts = row.has(TEXT) ? [this.#textPart(kind, row, TEXT)] : [];
    for (let file = row.first(FILES); file; file = file.next())
      if (MEDIUM.test(file.word(PIECE_MIME))) parts.push(IMAGE);
    for (let item = row.first(CONTENT); item; item = item.next()) {
      const part = this.#partOf(item, "assistant");
      if (part) parts.push(part);
    }
    return parts;
  }
}
