import * as z from "zod/mini";
import { rankingSchema } from "./ranking.ts";
import { serverEntrySchema } from "./server-entry.ts";
import { SHARE_MODES } from "./server-spec.ts";
import { optional, setting } from "./setting.ts";

const text = z.string();
const flag = z.boolean();
const texts = z.array(text);
const amount = z.number().check(z.minimum(0));
const count = z.int().check(z.minimum(1));
const servers = z.record(text, serverEntrySchema);
const allow = setting(texts, [], "Patterns of tools that need no prompt from the harness.");

const providerSettings = {
  model: optional(text, "The model's name."),
  apiKeyEnv: optional(text, "The variable that holds the API key."),
  baseUrl: optional(text, "The provider's address."),
};

const selector = z.object({
  mode: setting(z.enum(["auto", "sampling", "api", "cli", "off"]), "auto", "How the selector is reached."),
  provider: optional(z.enum(["anthropic", "openai", "openai-compatible", "ollama", "cli"]), "Whose model it is."),
  ...providerSettings,
  cliCommand: optional(text, "The harness's command, if it has another name."),
  candidates: setting(count, 30, "How many hits the selector is shown."),
  maxResults: setting(count, 8, "How many hits a search returns by default."),
  timeoutMs: setting(count, 20_000, "How long the selector may take."),
});

const embeddings = z.object({
  provider: setting(
    z.enum(["none", "voyage", "openai", "openai-compatible", "ollama", "local"]),
    "none",
    "Who computes embeddings.",
  ),
  ...providerSettings,
});

const price = z.object({
  input: amount,
  output: amount,
  cacheRead: optional(amount, "A cache read. The default is a tenth of input."),
  cacheWrite: optional(amount, "A five-minute cache write. The default is 1.25 times input."),
  cacheWrite1h: optional(amount, "A one-hour cache write. The default is twice input."),
});

const IMPORT_DESCRIPTION = "The harnesses whose servers are read in place.";

/**
 * The one definition of our config: its checks, its defaults and, through the build, its JSON Schema. This layer cannot
 * import the harnesses, so `import` accepts any name here; `schemaWithSources` restricts it.
 */
export const configSchema = z.object({
  $schema: optional(text, "The JSON Schema of this file, for editors."),
  import: setting(texts, [], IMPORT_DESCRIPTION),
  servers: setting(servers, {}, "Servers by name."),
  projects: setting(
    z.record(text, z.object({ servers: setting(servers, {}, "Servers by name."), allow })),
    {},
    "Servers and allowed tools for one project only, by its path.",
  ),
  // `accounts/routing` validates these two, so that a fault in them disables only the accounts.
  accounts: optional(z.unknown(), "Accounts by name, each with its servers. Only in the user's own config."),
  access: optional(z.unknown(), "A list of rules, each with a folder's path and the accounts that it may use."),
  grantStore: setting(
    z.enum(["file", "keychain"]),
    "file",
    "Whether grants are encrypted with a key in the system keychain. Only in the user's own config.",
  ),
  skillPaths: setting(
    texts,
    ["~/.claude/skills", ".claude/skills", "~/.config/skills"],
    "Folders that hold skills. A relative one is looked for in the project.",
  ),
  exclude: setting(texts, [], "Patterns of capabilities that are never shown, described or called."),
  confirm: setting(texts, [], "Patterns of capabilities whose call must be repeated with confirm: true."),
  ask: setting(texts, [], "Patterns of capabilities whose every call a person approves."),
  allow,
  allowReadOnly: setting(flag, false, "Whether tools that their servers mark read-only need no prompt."),
  pinTools: setting(z.enum(["warn", "block", "off"]), "warn", "What happens when a tool's definition changes."),
  alwaysExpose: setting(texts, [], "Patterns of tools that are always listed as real tools."),
  expose: setting(z.enum(["search", "all"]), "search", "Whether tools are found by search or all listed."),
  activation: setting(z.enum(["lazy", "eager", "off"]), "lazy", "When a tool becomes a real tool."),
  promptMode: setting(z.enum(["commands", "all", "none"]), "commands", "What is offered as prompts."),
  allowAddServer: setting(flag, false, "Whether the model may register servers."),
  scripts: setting(flag, true, "Whether the model may make many calls in one script."),
  autoAdopt: setting(flag, true, "Whether servers newly added to a harness are adopted."),
  autoAdoptProject: setting(flag, true, "Whether the current repository is routed."),
  spillOverTokens: setting(amount, 3000, "A result over this many tokens is saved. 0 means never."),
  spillOverrides: setting(z.record(text, amount), {}, "spillOverTokens by pattern. The first match wins."),
  resultsMode: setting(z.enum(["auto", "file", "page", "off"]), "auto", "How a large result is handed over."),
  resultsDir: setting(text, "", "Where large results are saved. Empty means in the cache."),
  idleTimeoutSec: setting(amount.check(z.maximum(2_000_000)), 600, "A server idle this long stops. 0 means never."),
  httpSessionTimeoutSec: setting(
    z.number().check(z.minimum(1)),
    1800,
    "With serve --http, a session with no open request for this long ends.",
  ),
  sharing: setting(
    z.record(text, z.enum(SHARE_MODES)),
    {},
    "share by server name, for servers whose entries are in other files.",
  ),
  prestart: setting(flag, true, "Whether a slow server that a search points to starts while the model thinks."),
  activity: setting(flag, true, "Whether searches, calls and refusals are logged, without arguments or results."),
  cacheTtlSec: setting(amount, 21_600, "A server's list older than this is refreshed when it next connects."),
  ranking: setting(rankingSchema, {}, "The weights of the lexical ranking."),
  lexicalWeight: setting(amount.check(z.maximum(1)), 0.5, "The lexical share of a score that also has embeddings."),
  learn: setting(flag, true, "Whether searches that end in a call teach the index."),
  selector: setting(selector, {}, "A cheap model that reorders the hits."),
  embeddings: setting(embeddings, {}, "Search by meaning."),
  prices: setting(
    z.record(text, price),
    {},
    "For audit: US dollars for a million tokens, by a model's name or pattern. Only in the user's own config.",
  ),
});

export type Config = Readonly<z.output<typeof configSchema>>;

export type ConfigSchema = z.ZodMiniType<z.output<typeof configSchema>>;

/** The schema in which `import` takes only these names, and has them all by default. */
export function schemaWithSources(names: readonly string[]): ConfigSchema {
  return z.extend(configSchema, { import: setting(z.array(z.enum(names)), [...names], IMPORT_DESCRIPTION) });
}

/** The JSON Schema that editors use, for the result of `schemaWithSources`. */
export function configJsonSchema(schema: ConfigSchema): unknown {
  return z.toJSONSchema(schema, { io: "input", target: "draft-7" });
}
