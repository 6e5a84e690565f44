// Writes SQLite databases, since Node 20 cannot. test/hosts/sqlite.test.ts has SQLite itself check the result.

export const PAGE_BYTES = 1024;
const FILE_HEADER_BYTES = 100;
/** Few enough for the pointers to them to fit in one page. */
const CHILDREN_PER_PAGE = 50;

function varint(value) {
  const bytes = [value % 128];
  for (let rest = Math.floor(value / 128); rest > 0; rest = Math.floor(rest / 128)) bytes.unshift(128 + (rest % 128));
  return Buffer.from(bytes);
}

function uint32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** A value's serial type and bytes. An object is stored as JSON. */
function encoded(value) {
  if (value === undefined || value === null) return [0, Buffer.alloc(0)];
  if (typeof value === "number") {
    const bytes = Buffer.alloc(6);
    bytes.writeIntBE(value, 0, 6);
    return [5, bytes];
  }
  const bytes = Buffer.from(typeof value === "string" ? value : JSON.stringify(value));
  return [13 + 2 * bytes.length, bytes];
}

function leafCell(pages, id, values) {
  const fields = values.map(encoded);
  const types = Buffer.concat(fields.map(([type]) => varint(type)));
  const record = Buffer.concat([varint(types.length + 1), types, ...fields.map(([, bytes]) => bytes)]);
  const [most, least] = [PAGE_BYTES - 35, Math.floor(((PAGE_BYTES - 12) * 32) / 255) - 23];
  const head = [varint(record.length), varint(id)];
  if (record.length <= most) return Buffer.concat([...head, record]);
  const fitting = least + ((record.length - least) % (PAGE_BYTES - 4));
  const local = fitting <= most ? fitting : least;
  const cell = Buffer.concat([...head, record.subarray(0, local), uint32(pages.length + 1)]);
  for (let at = local; at < record.length; at += PAGE_BYTES - 4) {
    const next = at + PAGE_BYTES - 4 < record.length ? pages.length + 2 : 0;
    pages.push(Buffer.concat([uint32(next), record.subarray(at)], PAGE_BYTES));
  }
  return cell;
}

/** A leaf, or with `lastChild` an interior page. */
function treePage(cells, lastChild, start = 0) {
  const page = Buffer.alloc(PAGE_BYTES);
  let end = PAGE_BYTES;
  for (const [at, cell] of cells.entries()) {
    end -= cell.length;
    cell.copy(page, end);
    page.writeUInt16BE(end, start + (lastChild ? 12 : 8) + 2 * at);
  }
  page[start] = lastChild ? 5 : 13;
  page.writeUInt16BE(cells.length, start + 3);
  page.writeUInt16BE(end, start + 5);
  if (lastChild) page.writeUInt32BE(lastChild, start + 8);
  return page;
}

function interiorPage(children, start) {
  const cells = children.slice(0, -1).map(({ page, id }) => Buffer.concat([uint32(page), varint(id)]));
  return treePage(cells, children.at(-1).page, start);
}

/** Gives each row a leaf of its own, and returns the pages just below the root. */
function branches(pages, rows) {
  let level = rows.map((values, at) => ({ page: pages.push(treePage([leafCell(pages, at + 1, values)])), id: at + 1 }));
  while (level.length > CHILDREN_PER_PAGE) {
    const [children, count] = [level, Math.ceil(level.length / CHILDREN_PER_PAGE)];
    const edge = (at) => Math.floor((at * children.length) / count);
    level = Array.from({ length: count }, (_, at) => children.slice(edge(at), edge(at + 1))).map((group) => ({
      page: pages.push(interiorPage(group)),
      id: group.at(-1).id,
    }));
  }
  return level;
}

/** `tables` maps each name to its rows, whose keys are the columns. */
export function sqliteDatabase(tables) {
  const pages = [undefined];
  const schema = Object.entries(tables).flatMap(([name, rows]) => {
    if (rows.length === 0) return [];
    const columns = [...new Set(rows.flatMap(Object.keys))];
    const top = branches(
      pages,
      rows.map((row) => columns.map((column) => row[column])),
    );
    const root = top.length === 1 ? top[0].page : pages.push(interiorPage(top));
    return [["table", name, name, root, `CREATE TABLE ${name} (${columns.join(", ")})`]];
  });
  const first =
    schema.length === 0 ? treePage([], 0, FILE_HEADER_BYTES) : interiorPage(branches(pages, schema), FILE_HEADER_BYTES);
  first.write("SQLite format 3");
  first.writeUInt16BE(PAGE_BYTES, 16);
  first.set([1, 1, 0, 64, 32, 32], 18);
  first.writeUInt32BE(4, 44);
  first.writeUInt32BE(1, 56);
  return Buffer.concat([first, ...pages.slice(1)]);
}
