// Reads tables from another program's SQLite database, which Node 20 has no module for. It takes no lock and writes
// nothing. The format is at https://www.sqlite.org/fileformat2.html.
import { messageOf, RouterError } from "../errors.ts";
import { MIB, statIfPresent } from "../files/read.ts";
import { HEADER_BYTES, Snapshot } from "./sqlite-pages.ts";

export type Row = Record<string, string | number | Buffer | null>;

export interface Query {
  /** The columns to read. The default is all. */
  readonly columns?: readonly string[];
  /** The values that a row must have in some of `columns`. The later columns of any other row are never read. */
  readonly only?: Readonly<Record<string, ReadonlySet<Row[string]>>>;
  /** A column whose text is given as bytes. */
  readonly undecoded?: string;
}

interface Table {
  readonly root: number;
  readonly columns: readonly string[];
}

/** Only an id of over 49 bits is a bigint. */
type RowId = number | bigint;

const SCHEMA: Table = { root: 1, columns: ["type", "name", "tbl_name", "rootpage", "sql"] };
const INTERIOR_PAGE = 5;
const LEAF_PAGE = 13;
/** The sizes of the values whose serial types are 0 to 11. */
const FIXED_BYTES = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0];
/** SQLite itself stops at 20 levels. */
const MAX_DEPTH = 32;
/** Rows are held back until this much has been read, and the snapshot has been checked. */
const BATCH_BYTES = MIB;
const MAX_STALE_BATCHES = 100;

function varint(bytes: Buffer, start: number): [value: number, end: number] {
  let value = 0;
  for (let at = start; at < start + 8; at++) {
    const byte = bytes.readUInt8(at);
    value = value * 128 + (byte & 127);
    if (byte < 128) return [value, at + 1];
  }
  return [value * 256 + bytes.readUInt8(start + 8), start + 9];
}

function rowIdAt(bytes: Buffer, start: number): [id: RowId, end: number] {
  const [value, end] = varint(bytes, start);
  if (end - start < 8) return [value, end];
  const append = (id: bigint, byte: number, at: number): bigint =>
    at < 8 ? (id << 7n) | BigInt(byte & 127) : (id << 8n) | BigInt(byte);
  return [BigInt.asIntN(64, bytes.subarray(start, end).reduce(append, 0n)), end];
}

function decoded(type: number, bytes: Buffer): Row[string] {
  if (type >= 12) return type % 2 === 1 ? bytes.toString() : bytes;
  if (type >= 8) return type - 8;
  if (type === 7) return bytes.readDoubleBE();
  if (type === 6) return Number(bytes.readBigInt64BE());
  return type === 0 ? null : bytes.readIntBE(0, bytes.length);
}

/** The record in a leaf's cell. A long one continues in a chain of overflow pages, which are read only when needed. */
class Payload {
  readonly #pageOf: (number: number) => Buffer;
  readonly #length: number;
  #bytes: Buffer;
  #nextPage = 0;

  constructor(page: Buffer, start: number, length: number, pageOf: (number: number) => Buffer) {
    const [most, least] = [page.length - 35, Math.floor(((page.length - 12) * 32) / 255) - 23];
    const fitting = least + ((length - least) % (page.length - 4));
    const end = start + (length <= most ? length : fitting <= most ? fitting : least);
    if (end > page.length) throw new Error("a row runs past its page");
    if (length > most) this.#nextPage = page.readUInt32BE(end);
    this.#bytes = page.subarray(start, end);
    this.#length = length;
    this.#pageOf = pageOf;
  }

  slice(start: number, end: number): Buffer {
    if (end > this.#length) throw new Error("a value runs past its row");
    if (end > this.#bytes.length) this.#readTo(end);
    return this.#bytes.subarray(start, end);
  }

  header(): Buffer {
    return this.slice(0, varint(this.#bytes, 0)[0]);
  }

  #readTo(end: number): void {
    const parts = [this.#bytes];
    for (let length = this.#bytes.length; length < end; ) {
      const overflow = this.#pageOf(this.#nextPage);
      parts.push(overflow.subarray(4));
      length += overflow.length - 4;
      this.#nextPage = overflow.readUInt32BE(0);
    }
    this.#bytes = Buffer.concat(parts);
  }
}

/** Undefined if the query leaves the row out. */
function rowOf(payload: Payload, { columns }: Table, query: Query): Row | undefined {
  const row: Row = {};
  const header = payload.header();
  let [inBody, inHeader] = varint(header, 0);
  for (const column of columns) {
    // A row that is older than a column ends before it.
    if (inHeader >= header.length) break;
    const [type, next] = varint(header, inHeader);
    const end = inBody + (FIXED_BYTES[type] ?? Math.floor((type - 12) / 2));
    if (query.columns?.includes(column) ?? true) {
      const bytes = payload.slice(inBody, end);
      const value = column === query.undecoded && type >= 12 ? bytes : decoded(type, bytes);
      if (query.only?.[column]?.has(value) === false) return undefined;
      row[column] = value;
    }
    [inHeader, inBody] = [next, end];
  }
  return row;
}

/** One walk from a table's root, for the rows that follow a row id. */
class Batch {
  readonly rows: Row[] = [];
  /** The id of the last row that was looked at. */
  lastId: RowId;
  readonly #afterId: RowId;
  readonly #snapshot: Snapshot;
  readonly #query: Query;
  readonly #seenPages = new Set<number>();
  #leftBytes: number;

  constructor(snapshot: Snapshot, query: Query, afterId: RowId, maxBytes: number) {
    this.#snapshot = snapshot;
    this.#query = query;
    this.#afterId = afterId;
    this.lastId = afterId;
    this.#leftBytes = maxBytes;
  }

  /** Returns whether it reached the end of the rows under the page. */
  read(table: Table, number = table.root, depth = 0): boolean {
    const page = this.#pageOf(number);
    const header = number === 1 ? HEADER_BYTES : 0;
    const isLeaf = page[header] === LEAF_PAGE;
    if ((!isLeaf && page[header] !== INTERIOR_PAGE) || depth > MAX_DEPTH) {
      throw new Error(`page ${number} is not part of a table`);
    }
    for (let at = 0, cells = page.readUInt16BE(header + 3); at < cells; at++) {
      const cell = page.readUInt16BE(header + (isLeaf ? 8 : 12) + at * 2);
      if (isLeaf) {
        if (!this.#readRow(table, page, cell)) return false;
      } else if (rowIdAt(page, cell + 4)[0] > this.#afterId) {
        if (!this.read(table, page.readUInt32BE(cell), depth + 1)) return false;
      }
    }
    return isLeaf || this.read(table, page.readUInt32BE(header + 8), depth + 1);
  }

  /** Returns whether there is room for another. */
  #readRow(table: Table, page: Buffer, cell: number): boolean {
    const [length, afterLength] = varint(page, cell);
    const [id, start] = rowIdAt(page, afterLength);
    if (id <= this.lastId) {
      if (this.lastId === this.#afterId) return true;
      throw new Error("its rows are out of order");
    }
    const row = rowOf(new Payload(page, start, length, this.#pageOf), table, this.#query);
    if (row) this.rows.push(row);
    this.lastId = id;
    return this.#leftBytes > 0;
  }

  readonly #pageOf = (number: number): Buffer => {
    if (this.#seenPages.has(number)) throw new Error(`page ${number} is part of a loop`);
    this.#seenPages.add(number);
    const page = this.#snapshot.page(number);
    this.#leftBytes -= page.length;
    return page;
  };
}

/** The names in a `CREATE TABLE`, in order. Constraints come after the columns, so their names are never used. */
function columnsOf(sql: string): string[] {
  const definitions = sql.slice(sql.indexOf("(") + 1).replace(/\([^()]*\)|'[^']*'/g, "");
  return definitions.split(",").map((definition) => /\w+/.exec(definition)?.[0] ?? "");
}

function tableNamed(snapshot: Snapshot, name: string): Table | undefined {
  const only = { type: new Set(["table"]), name: new Set([name]) };
  const batch = new Batch(snapshot, { only }, Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY);
  batch.read(SCHEMA);
  const { rootpage: root, sql } = batch.rows[0] ?? {};
  return typeof root === "number" ? { root, columns: columnsOf(String(sql)) } : undefined;
}

/**
 * Yields the rows in batches, each from one commit. When a writer overwrites the snapshot, the batch is read again from
 * a new one. Row ids do not change, so no row is lost or repeated by that.
 */
function* readRows(path: string, name: string, query: Query): Generator<Row> {
  let snapshot: Snapshot | undefined;
  let table: Table | undefined;
  let lastId: RowId = Number.NEGATIVE_INFINITY;
  try {
    for (let isDone = false, staleBatches = 0; !isDone; ) {
      snapshot ??= new Snapshot(path);
      const batch: Batch = new Batch(snapshot, query, lastId, BATCH_BYTES);
      let failure: unknown;
      try {
        table ??= tableNamed(snapshot, name);
        isDone = !table || batch.read(table);
      } catch (error) {
        failure = error instanceof RangeError ? new Error("it is damaged", { cause: error }) : error;
      }
      if (snapshot.isStale()) {
        if (++staleBatches > MAX_STALE_BATCHES) throw new Error("it changes faster than it can be read");
        snapshot.close();
        [snapshot, table, isDone] = [undefined, undefined, false];
        continue;
      }
      yield* batch.rows;
      if (failure) throw failure;
      [lastId, staleBatches] = [batch.lastId, 0];
    }
  } finally {
    snapshot?.close();
  }
}

/**
 * The rows of a table of any size, in the order of their ids. A missing database or table has none. A column that is
 * the row id reads as null. In a damaged table, the rows before the damage come before the error, whose `cause` says
 * what is wrong.
 */
export function* streamSqliteRows(path: string, table: string, query: Query = {}): Generator<Row> {
  try {
    if (statIfPresent(path)?.size) yield* readRows(path, table, query);
  } catch (error) {
    throw new RouterError("bad-file", `${path}: cannot be read (${messageOf(error)}).`, { cause: error });
  }
}

/** All the rows of a small table. */
export function sqliteRows(path: string, table: string): Row[] {
  return [...streamSqliteRows(path, table)];
}
