// Gathers sessions from where opencode keeps them: an SQLite database, or before version 1.2 a tree of JSON files.
import { Shape } from "../../../wasm/transcript-scanner.ts";
import { messageOf, RouterError } from "../../base/errors.ts";
import { type Query, type Row, streamSqliteRows } from "../../base/formats/sqlite.ts";
import { scanDocument } from "../transcript-documents.ts";
import type { TranscriptRange } from "../transcript-format.ts";
import { messageFilesOf, partFilesOf } from "./transcript-files.ts";
import { type Message, RecordParser } from "./transcript-records.ts";

export interface Session {
  /** Empty unless it is a subagent's. */
  readonly parentId: string;
  readonly folder: string;
  /** The version of opencode that started it. */
  readonly version: string;
  /** A fork's copied messages are older than this. */
  readonly createdMs: number;
  readonly messages: Message[];
}

const SESSION = new Shape();
const PARENT_ID = SESSION.string("parentID");
const DIRECTORY = SESSION.string("directory");
const VERSION = SESSION.string("version");
const CREATED_MS = SESSION.count("time.created");

const SESSION_COLUMNS = ["id", "parent_id", "directory", "version", "time_created"];

function sessionOf(row: Row): Session {
  return {
    parentId: String(row.parent_id ?? ""),
    folder: String(row.directory ?? ""),
    version: String(row.version ?? ""),
    createdMs: Number(row.time_created ?? 0),
    messages: [],
  };
}

class DatabaseReader {
  readonly sessions = new Map<string, Session>();
  readonly #range: TranscriptRange;
  readonly #parser: RecordParser;
  readonly #messages = new Map<string, Message>();

  constructor(range: TranscriptRange) {
    this.#range = range;
    this.#parser = new RecordParser(range);
  }

  readSessions(table: string): void {
    for (const row of this.#rows(table, { columns: SESSION_COLUMNS }))
      this.sessions.set(String(row.id), sessionOf(row));
  }

  readMessages(): void {
    for (const [row, data] of this.#records("message", ["id", "session_id"])) {
      this.#add(row.session_id, String(row.id), this.#parser.message(data));
    }
    for (const [row, data] of this.#records("part", ["message_id"])) {
      const message = this.#messages.get(String(row.message_id));
      const part = message && this.#parser.part(data, message);
      if (part) message.parts.push(part);
    }
  }

  /** An undo deletes messages that were paid for. Their last state is still in the log of events. */
  readUndoneMessages(): void {
    const [ids, sessionIds] = [new Set<string | undefined>(), new Set<Row[string]>()];
    const columns = ["aggregate_id", "type"];
    for (const [row, data] of this.#records("event", columns, { type: new Set(["message.removed.1"]) })) {
      ids.add(this.#parser.removedId(data));
      sessionIds.add(row.aggregate_id ?? null);
    }
    if (ids.size === 0) return;
    const latest = new Map<string, [Row, Message | undefined]>();
    const only = { aggregate_id: sessionIds, type: new Set(["message.updated.1"]) };
    for (const [row, data] of this.#records("event", columns, only)) {
      const update = this.#parser.update(data);
      if (update && ids.has(update.id)) latest.set(update.id, [row, update.message]);
    }
    for (const [id, [row, message]] of latest) this.#add(row.aggregate_id, id, message);
  }

  readSecondLayoutMessages(): void {
    for (const [row, data] of this.#records("session_message", ["id", "session_id", "type"])) {
      this.#add(row.session_id, String(row.id), this.#parser.secondLayoutMessage(data, String(row.type)));
    }
  }

  /** opencode 2 copies the messages of version 1 into its own table, under the same ids. The first copy says more. */
  #add(sessionId: unknown, id: string, message: Message | undefined): void {
    if (!message || this.#messages.has(id)) return;
    this.#messages.set(id, message);
    const session = this.sessions.get(String(sessionId)) ?? sessionOf({});
    this.sessions.set(String(sessionId), session);
    session.messages.push(message);
  }

  /** Each row without its JSON, and that JSON. */
  *#records(table: string, columns: readonly string[], only?: Query["only"]): Generator<[Row, Buffer]> {
    for (const { data, ...row } of this.#rows(table, { columns: [...columns, "data"], only, undecoded: "data" })) {
      if (Buffer.isBuffer(data)) yield [row, data];
      else this.#range.problems.unparsedLines++;
    }
  }

  /** Damage ends the table with a warning. The other tables may still be whole. */
  *#rows(table: string, query: Query): Generator<Row> {
    try {
      yield* streamSqliteRows(this.#range.path, table, query);
    } catch (error) {
      if (!(error instanceof RouterError)) throw error;
      this.#range.problems.failure ??= `cannot be read (${messageOf(error.cause)})`;
    }
  }
}

export function sessionsInDatabase(range: TranscriptRange): Map<string, Session> {
  const reader = new DatabaseReader(range);
  reader.readSessions("session");
  reader.readSessions("session_v2");
  reader.readMessages();
  reader.readUndoneMessages();
  reader.readSecondLayoutMessages();
  return reader.sessions;
}

export function sessionInFiles(range: TranscriptRange): Map<string, Session> {
  const session: Session =
    scanDocument(range, SESSION, range.path, (row) => ({
      parentId: row.string(PARENT_ID),
      folder: row.string(DIRECTORY),
      version: row.string(VERSION),
      createdMs: row.count(CREATED_MS),
      messages: [],
    })) ?? sessionOf({});
  const parser = new RecordParser(range);
  for (const file of messageFilesOf(range.path)) {
    const message = parser.message(file);
    if (!message) continue;
    session.messages.push(message);
    for (const partFile of partFilesOf(file)) {
      const part = parser.part(partFile, message);
      if (part) message.parts.push(part);
    }
  }
  return new Map([[range.sessionId, session]]);
}
