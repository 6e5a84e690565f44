import { parseDocument } from "yaml";

/** The YAML parser needs a hundred times the text's size in memory, and harnesses cut descriptions well below this. */
const MAX_YAML_CHARS = 16 * 1024;
const BLOCK_HEADER = /^[ \t]*[>|][+-]?[ \t]*\n/;
const FIELD_HEAD = /(?<=\n)["']?([\w-]+)["']?[ \t]*:/g;

export interface Field {
  /** What follows the colon, on one line. */
  readonly written: string;
  /** A string, a list or a `Map`. Every scalar stays text, so a name such as `007` keeps its zeros. */
  readonly value: unknown;
}

/** A YAML mapping by its keys in lower case, or undefined if `text` is none. */
export function yamlMapping(text: string): Map<string, unknown> | undefined {
  if (text.length > MAX_YAML_CHARS) return undefined;
  try {
    const document = parseDocument(text, { schema: "failsafe", logLevel: "silent", prettyErrors: false });
    // "!important" is a tag that YAML only warns of.
    const isSound =
      document.errors.length === 0 && !document.warnings.some(({ code }) => code === "TAG_RESOLVE_FAILED");
    const mapping: unknown = isSound && document.toJS({ mapAsMap: true });
    if (!(mapping instanceof Map)) return undefined;
    const named = [...mapping].filter(([key]) => typeof key === "string").reverse();
    return new Map(named.map(([key, value]) => [key.toLowerCase(), value ?? ""]));
  } catch {
    // It throws for an undefined alias such as "*Always*", for too many aliases, and for very deep nesting.
    return undefined;
  }
}

/** For each of `keys`, the text from its first colon to the next field. */
function sourcesOf(frontMatter: string, keys: readonly string[]): Map<string, string> {
  const margin = /(?<=^|\n)[ \t]*(?=[^\s#])/.exec(frontMatter)?.[0] ?? "";
  const text = `\n${frontMatter}`.replaceAll(`\n${margin}`, "\n");
  const sources = new Map<string, string>();
  let open: { key: string; start: number } | undefined;
  const close = (end: number): void => {
    if (!open || !keys.includes(open.key) || sources.has(open.key)) return;
    sources.set(open.key, text.slice(open.start, end).slice(0, MAX_YAML_CHARS / 2));
  };
  for (const { 0: head, 1: key = "", index } of text.matchAll(FIELD_HEAD)) {
    close(index);
    open = { key: key.toLowerCase(), start: index + head.length };
  }
  close(text.length);
  return sources;
}

/**
 * The top-level fields of front matter. Harnesses accept values that YAML does not, such as `[pr] [priority]` or a bare
 * colon. So if the whole is not YAML each field is parsed alone, and one that is still not is the text that was written.
 */
export function parseFrontMatter(text: string, keys: readonly string[]): Map<string, Field> {
  const whole = yamlMapping(text);
  const sources = sourcesOf(text, keys);
  const fields = new Map<string, Field>();
  for (const key of keys.filter((one) => (whole ?? sources).has(one))) {
    const source = sources.get(key) ?? "";
    const written = source.replace(BLOCK_HEADER, "").replace(/\n#.*/g, "").replace(/\s+/g, " ").trim();
    const value = (whole ?? yamlMapping(`${key}: ${source}`))?.get(key) ?? written;
    if (!/^(~|null)$/i.test(written)) fields.set(key, { written, value });
  }
  return fields;
}
