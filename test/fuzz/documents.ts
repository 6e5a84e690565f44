// Any JSONC or TOML document, in any spelling, and edits to it.
import fc from "fast-check";

const key = fc.constantFrom("a", "b", "c", "7", "a.b", "two words", "é", 'q"', "__proto__", "#", "", "b\\");
const word = fc.constantFrom(
  "",
  "x",
  "// no",
  "/* no",
  "# no",
  "a\\",
  'say "hi"',
  "it's",
  "[x]",
  "},",
  "$&",
  "😀",
  "a\nb",
  "a\n[b]\n[[c]]\n",
);
const scalar = fc.oneof(word, fc.constantFrom(0, -17, 1.5, true, false));
const tableOf = (value) => fc.array(fc.tuple(key, value), { maxLength: 4 }).map(Object.fromEntries);

const { value, table } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, scalar, tie("table"), tie("table"), fc.array(tie("value"), { maxLength: 3 })),
  table: tableOf(tie("value")),
}));

/** Random numbers that settle each choice of spelling in turn. */
const choices = fc.array(fc.nat(59), { minLength: 64, maxLength: 64 });
const isTable = (it) => typeof it === "object" && it !== null && !Array.isArray(it);

function chooser(rolls) {
  let at = 0;
  return (...choices) => choices[rolls[at++ % rolls.length] % choices.length];
}

function spellJsonc(data, rolls, eol) {
  const pick = chooser(rolls);
  let count = 0;
  const gap = () => pick("", "", " ", "\n", "\n\t ", `/* note-${count++}; ,}" */`, `// note-${count++}; "[ \n`);
  const write = (it) => {
    if (typeof it !== "object") return JSON.stringify(it);
    const label = (name) => pick(JSON.stringify(name), JSON.stringify(name).replace("a", "\\u0061"));
    const members = Object.entries(it).map(
      ([name, item]) => `${gap()}${isTable(it) ? `${label(name)}${gap()}:${gap()}` : ""}${write(item)}${gap()}`,
    );
    const body = members.join(",") + (members.length > 0 ? pick("", "", ",") : "") + gap();
    return isTable(it) ? `{${body}}` : `[${body}]`;
  };
  return (gap() + write(data) + gap()).replaceAll("\n", eol);
}

function spellToml(data, rolls, eol) {
  const pick = chooser(rolls);
  let count = 0;
  const blank = () => pick("", " ", "\t ");
  const endOfLine = () => pick("\n", "\n", " \n\n", ` # note-${count++}; "[x]\n`, `\n# note-${count++};'\n`);
  const short = (text) => (/['\n]/.test(text) ? JSON.stringify(text) : pick(JSON.stringify(text), `'${text}'`));
  const string = (text) => pick(short(text), short(text), `'''\n${text}'''`, `"""${text.replaceAll("\\", "\\\\")}"""`);
  const dotted = (path) =>
    path.map((name) => (/^\w+$/.test(name) ? pick(name, name, short(name)) : short(name))).join(pick(".", " . "));
  const pairs = (path, it) =>
    isTable(it) && Object.keys(it).length > 0 && pick(true, false)
      ? Object.entries(it).flatMap(([name, item]) => pairs([...path, name], item))
      : [`${dotted(path)}${blank()}=${blank()}${inline(it)}`];
  const inline = (it) => {
    if (typeof it === "string") return string(it);
    if (it === 0) return pick("0", "0x0", "1979-05-27 07:32:00Z", "9_007_199_254_740_993", "-inf");
    if (Array.isArray(it)) return `[${it.map((item) => `${inline(item)},${pick(" ", endOfLine())}`).join("")}]`;
    if (!isTable(it)) return String(it);
    const members = Object.entries(it).flatMap(([name, item]) => pairs([name], item));
    return `{${blank()}${members.join(`${blank()},${pick(" ", " ", " ", endOfLine())}`)}${blank()}}`;
  };
  /** Gives the lines under the table's own header, and adds the tables inside it to `sections`. */
  const body = (path, it, sections) =>
    Object.entries(it)
      .flatMap(([name, item]) => {
        const within = [...path, name];
        const isList = Array.isArray(item) && item.length > 0 && item.every(isTable);
        if (!(isList || isTable(item)) || pick(true, false, false)) return pairs([name], item);
        const header = () => `${blank()}${isList ? "[[" : "["}${blank()}${dotted(within)}${isList ? "]]" : "]"}`;
        const inner = [];
        for (const each of isList ? item : [item]) {
          const nested = [];
          const own = body(within, each, nested);
          const isImplied = !isList && own === "" && nested.length > 0 && pick(true, false);
          const section = isImplied ? "" : header() + endOfLine() + own;
          inner.push(...(isList ? [section + nested.join("")] : pick([section, ...nested], [...nested, section])));
        }
        for (const section of isList ? [inner.join("")] : inner) sections[pick("push", "unshift")](section);
        return [];
      })
      .map((line) => blank() + line + endOfLine())
      .join("");
  const sections = [];
  const text = body([], data, sections) + sections.join("");
  return pick(text, text.trimEnd()).replaceAll("\n", eol);
}

export const jsoncWithData = fc
  .tuple(table, choices, fc.constantFrom("\n", "\r\n", "\r"))
  .map((it) => [spellJsonc(...it), it[0]]);
export const jsoncText = jsoncWithData.map(([text]) => text);
export const tomlText = fc.tuple(table, choices, fc.constantFrom("\n", "\r\n")).map((it) => spellToml(...it));

/** The text with a few characters put in, taken out or repeated. */
export function mutated(texts) {
  const piece = fc.constantFrom(...`"'\\/*#,:=.[]{} \n\r\t\u00a0\u2028\ufeff\0a1`, "", '"""', "//", "*/");
  const mutation = fc.tuple(fc.nat(), fc.nat(3), piece, fc.integer({ min: -20, max: 12 }));
  return fc.tuple(texts, fc.array(mutation, { maxLength: 3 })).map(([text, mutations]) =>
    mutations.reduce((it, [place, cut, put, repeat]) => {
      const at = place % (it.length + 1);
      return it.slice(0, at) + (repeat > 0 ? it.slice(at, at + repeat) + it.slice(at) : put + it.slice(at + cut));
    }, text),
  );
}

/** The path of every member that is not inside a list. */
export function pathsIn(data, path = []) {
  if (!isTable(data) || data instanceof Date) return [];
  return Object.entries(data).flatMap(([name, item]) => [[...path, name], ...pathsIn(item, [...path, name])]);
}

/** Each takes the place of a member by its number, adds some keys to that path, and sets a value there or removes it. */
export const edits = fc.array(
  fc.record({
    place: fc.nat(),
    keys: fc.array(key, { maxLength: 2 }),
    value: fc.option(value, { nil: undefined, freq: 2 }),
  }),
  { minLength: 1, maxLength: 6 },
);
