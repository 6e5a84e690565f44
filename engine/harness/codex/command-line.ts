import { hasExactArguments, startedBy } from "../../base/ancestors.ts";
import type { JsonObject } from "../../base/formats/json.ts";
import { parseToml } from "../../base/formats/toml.ts";
import type { Machine } from "../../base/machine.ts";

/** The flags with which Codex adds config layers. */
export interface CommandLine {
  readonly profile?: string;
  /** Each `-c key=value`, as a document. */
  readonly overrides: readonly JsonObject[];
}

/** Also the names of the release archives' programs, such as `codex-aarch64-apple-darwin`. */
const PROGRAM = /(^|[/\\])codex(-app-server)?(-(x86_64|aarch64)[\w-]*)?$/;

/** The values of a flag, in each spelling that Codex takes: `-c V`, `-cV`, `-c=V`, `--config V` and `--config=V`. */
function valuesOf(argv: readonly string[], short: string, long: string): string[] {
  const joined = new RegExp(`^(?:${long}=|${short}=?)(.+)`, "s");
  return argv.flatMap((word, at) => ([short, long].includes(word) ? argv[at + 1] : joined.exec(word)?.[1]) ?? []);
}

/** Codex splits the key at every dot, and takes a value that is not TOML as text. */
function overrideOf(setting: string): JsonObject[] {
  const [, key, text = ""] = /^([^=]+)=(.*)/s.exec(setting) ?? [];
  if (!key) return [];
  let value: unknown;
  try {
    value = parseToml("-c", `value = ${text}`).value;
  } catch {
    value = text.trim().replace(/^["']|["']$/g, "");
  }
  const keys = key.trim().split(".");
  return [keys.reduceRight((inner, name) => ({ [name]: inner }), value) as JsonObject];
}

/** `ps` has lost the bounds of the arguments, so a setting is taken to run until it has a value with closed brackets. */
function rejoined(argv: readonly string[]): string[] {
  const words: string[] = [];
  for (const word of argv) {
    const [before = "", last = ""] = words.slice(-2);
    const isSetting = before === "-c" || before === "--config" || last.startsWith("--config=");
    const isWhole = /=.*[^=]$/s.test(last) && last.split(/[[{]/).length <= last.split(/[\]}]/).length;
    words.push(isSetting && !isWhole ? `${words.pop()} ${word}` : word);
  }
  return words;
}

/** The command line of the Codex that started this process. Undefined if none did, or if it cannot be read. */
export function codexCommandLine(machine: Machine): CommandLine | undefined {
  const argv = startedBy(machine, PROGRAM);
  if (!argv) return undefined;
  const given = argv.includes("--") ? argv.slice(0, argv.indexOf("--")) : argv;
  const flags = hasExactArguments(machine) ? given : rejoined(given);
  return {
    profile: valuesOf(flags, "-p", "--profile").at(-1),
    overrides: valuesOf(flags, "-c", "--config").flatMap(overrideOf),
  };
}
