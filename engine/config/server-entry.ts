import { isAbsolute, resolve } from "node:path";
import * as z from "zod/mini";
import { RouterError } from "../base/errors.ts";
import { isObject } from "../base/formats/json.ts";
import { HEADER_NAME, HEADER_VALUE } from "../base/http/headers.ts";
import { type Env, type Machine, resolveUserPath } from "../base/machine.ts";
import { firstIssue, type Issue } from "./issues.ts";
import { migrationOf } from "./keychain-record.ts";
import { oauthEntrySchema, oauthSettingsOf } from "./oauth-entry.ts";
import { expandedSource, type SecretSource, SOURCE_FORMS, secretSourceSchema } from "./secret-source.ts";
import { type HttpSpec, MAX_LIMIT_SEC, type ServerSpec, SHARE_MODES, type StdioSpec } from "./server-spec.ts";
import { optional } from "./setting.ts";

// People write ports and switches without quotes.
const scalar = z.union([z.string(), z.number(), z.boolean()], "expected text");
const scalarOrSource = z.union([scalar, secretSourceSchema], `expected text, ${SOURCE_FORMS}`);
const seconds = z.number().check(z.positive(), z.maximum(MAX_LIMIT_SEC));

const toolRule = z.object({
  effect: z.enum(["deny", "ask", "allow"]),
  glob: z.string(),
  writesOnly: z.optional(z.literal(true)),
});
const toolPolicy = z.object({
  prefix: z.optional(z.string()),
  rules: z.array(toolRule),
  resources: z.optional(z.enum(["deny", "ask"])),
  harness: z.optional(z.string()),
});
const origin = z.object({
  name: z.string(),
  policies: z.optional(z.array(toolPolicy)),
  permissions: z.optional(z.record(z.string(), z.unknown())),
});

/** A server as our config holds it. Each harness's entries are translated to this. */
export const serverEntrySchema = z.object({
  type: optional(z.enum(["stdio", "http", "streamable-http", "streamableHttp", "sse"]), "The transport."),
  command: optional(z.string(), "The program of a stdio server."),
  args: optional(z.array(scalar), "Its arguments."),
  env: optional(z.record(z.string(), z.nullable(scalarOrSource)), "Variables that it gets. Null unsets one."),
  cwd: optional(z.string(), "Where it starts. The default is the project's folder."),
  inheritEnv: optional(
    z.union(
      [z.boolean(), z.literal("all-but-secrets"), z.array(z.string())],
      'expected true, false, "all-but-secrets" or a list',
    ),
    "What it gets of the environment besides env: all, nothing, all but secret-looking names, or those listed.",
  ),
  expand: optional(z.boolean(), "False leaves ${…} in this entry as written."),
  url: optional(z.string(), "The address of an HTTP server. It wins over command."),
  headers: optional(z.record(z.string(), scalarOrSource), "Headers sent to it."),
  bearerTokenEnv: optional(z.string(), "The variable whose value, if it has one, is sent as a bearer token."),
  caFile: optional(z.string(), "A PEM file of certificate authorities to trust for this server and its sign-in."),
  description: optional(z.string(), "What the server is for, in words that a search should find."),
  disabled: optional(z.boolean(), "True turns it off."),
  enabled: optional(z.boolean(), "False turns it off."),
  keepAlive: optional(z.boolean(), "Never stop it for being idle."),
  share: optional(z.enum(SHARE_MODES), "Run one process of it for all your sessions, or for those of one project."),
  startupTimeoutSec: optional(seconds, "How long it may take to start."),
  startup_timeout_sec: optional(seconds, "The same as startupTimeoutSec."),
  toolTimeoutSec: optional(seconds, "How long a call may go without progress."),
  maxCallSec: optional(seconds, "How long a call may take in all, whatever progress it reports."),
  roots: optional(z.boolean(), "True offers it the session's folders as MCP roots."),
  subfolders: optional(
    z.boolean(),
    "Under projects: true makes it apply in every folder below, other repositories included.",
  ),
  login: optional(z.unknown(), "Sign-in settings."),
  adoptedFrom: optional(z.record(z.string(), origin), "By harness: its name there, and the rules that came with it."),
  oauth: optional(oauthEntrySchema, "OAuth client settings. False means that we never sign in to it."),
});

export type ServerEntry = z.output<typeof serverEntrySchema>;

/**
 * Validates only the keys that an entry has. With hundreds of servers, the full schema would dominate a search's time.
 */
export function entryIssue(entry: unknown): Issue | undefined {
  if (!isObject(entry)) return { path: [], cause: "expected an object in braces" };
  const checks: Record<string, z.ZodMiniType> = serverEntrySchema.shape;
  for (const key in entry) {
    const error = Object.hasOwn(checks, key) ? checks[key]?.safeParse(entry[key]).error : undefined;
    if (error) return firstIssue(error, [key]);
  }
  return undefined;
}

/** Replaces the variables in one string of an entry, in the syntax of the file that it came from. */
export type Expand = (text: string) => string;

/** `${NAME}` and `${NAME:-default}`. An unset variable with no default stays as written. */
export function bracedVariables(env: Env): Expand {
  return (text) =>
    text.replace(/\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g, (written, name: string, fallback?: string) =>
      Object.hasOwn(env, name) ? (env[name] ?? "") : (fallback ?? written),
    );
}

export function isTurnedOff(entry: { disabled?: unknown; enabled?: unknown }): boolean {
  return entry.disabled === true || entry.enabled === false;
}

export interface EntryContext {
  readonly machine: Machine;
  readonly expand: Expand;
  /**
   * For a repository's entry, the folder that it configures. The server starts there, so that a relative command is
   * always the one that was approved.
   */
  readonly folder?: string;
  /** Which environment variables a stdio server inherits, unless its entry has `inheritEnv`. */
  readonly inherit?: StdioSpec["inherit"];
  /** Whether its values may come from a command or the keychain. No harness would accept that in its own files. */
  readonly allowsSources?: boolean;
  /** The unset variables that the caller met, if it has expanded the entry itself. */
  readonly missing?: readonly string[];
}

function expanded(values: ServerEntry["env"], expand: Expand): [string, string][] {
  return Object.entries(values ?? {}).flatMap(([name, value]) =>
    typeof value === "object" ? [] : [[name, expand(String(value))]],
  );
}

function fetchedOf(
  values: ServerEntry["env"],
  expand: Expand,
  nameOf = (name: string) => name,
): Pick<ServerSpec, "fetched"> {
  const sources = Object.entries(values ?? {}).flatMap(([name, value]): [string, SecretSource][] =>
    value && typeof value === "object" ? [[nameOf(name), expandedSource(value, expand)]] : [],
  );
  return sources.length > 0 ? { fetched: Object.fromEntries(sources) } : {};
}

/** Trims and validates a header. A key read from a file often ends in a line break. Errors never quote the value. */
function sendableHeader([written, text]: readonly [string, string]): [string, string] {
  const [name, value] = [written.trim(), text.trim()];
  if (!HEADER_NAME.test(name)) {
    throw new RouterError("bad-config", "a name in its headers is empty or has a character that HTTP does not allow");
  }
  if (!HEADER_VALUE.test(value)) {
    throw new RouterError("bad-config", `its header ${name} has a line break or a character that HTTP does not allow`);
  }
  return [name, value];
}

/** In the user's own entry a relative path is refused, since it would let each project supply the file. */
function caPath(written: string, { machine, expand, folder }: EntryContext): string {
  const path = expand(written);
  if (folder || isAbsolute(path) || /^~[/\\]/.test(path)) return resolveUserPath(path, machine, folder ?? "");
  throw new RouterError("bad-config", `its caFile, ${path}, is neither an absolute path nor one that starts with ~/`);
}

function httpSpec(entry: ServerEntry, url: string, context: EntryContext): HttpSpec {
  const { machine, expand } = context;
  const parsed = URL.parse(url);
  if (parsed?.protocol !== "http:" && parsed?.protocol !== "https:") {
    const unset = /\$\{(\w+)\}/.exec(url)?.[1];
    throw new RouterError("bad-config", unset ? `its url needs ${unset}, which is not set` : "its url is not http(s)");
  }
  const isSse = entry.type ? entry.type === "sse" : /\/sse\/?$/.test(parsed.pathname);
  const headers = expanded(entry.headers, expand).filter(([, value]) => value.trim() !== "");
  const token = entry.bearerTokenEnv && machine.env[entry.bearerTokenEnv]?.trim();
  if (token) headers.push(["Authorization", `Bearer ${token}`]);
  return {
    transport: isSse ? "sse" : "http",
    url,
    headers: Object.fromEntries(headers.map(sendableHeader)),
    ...fetchedOf(entry.headers, expand, (name) => sendableHeader([name, ""])[0]),
    oauth: oauthSettingsOf(entry.oauth, expand),
    ...(entry.caFile && { caFile: caPath(entry.caFile, context) }),
  };
}

function stdioSpec(entry: ServerEntry, command: string, context: EntryContext): StdioSpec {
  const { machine, expand, folder, inherit = "all" } = context;
  const { inheritEnv = true, env = {} } = entry;
  const unset = Object.keys(env).filter((name) => env[name] === null);
  return {
    transport: "stdio",
    command: /^~[/\\]/.test(command) ? resolve(machine.home, command.slice(2)) : command,
    args: (entry.args ?? []).map((arg) => expand(String(arg))),
    env: Object.fromEntries(expanded(entry.env, expand)),
    ...fetchedOf(entry.env, expand),
    ...(unset.length > 0 && { unset }),
    cwd: entry.cwd ? resolveUserPath(expand(entry.cwd), machine, folder ?? machine.cwd) : folder,
    inherit: inheritEnv === true ? inherit : inheritEnv || [],
    ...(entry.share && { share: entry.share }),
  };
}

/** The unset variables that a server cannot do without. One that its own `env` gives is for the program to fill in. */
function neededAmong(unset: ReadonlySet<string>, entry: ServerEntry, { env }: Machine): string[] {
  const { url, bearerTokenEnv } = entry;
  if (url) return [...new Set([...unset, ...(bearerTokenEnv && !env[bearerTokenEnv]?.trim() ? [bearerTokenEnv] : [])])];
  const isGiven = (name: string): boolean => {
    const value = entry.env?.[name];
    return !!value && !String(value).includes(name);
  };
  return [...unset].filter((name) => !isGiven(name));
}

/** Builds the spec of an entry. If it is invalid, throws a reason that completes "the server cannot be used: …". */
export function specOf(entry: ServerEntry, context: EntryContext): ServerSpec {
  const unset = new Set(context.missing);
  const expand: Expand = (written) => {
    const text = context.expand(written);
    if (!text.includes("${")) return text;
    // A reference that is left is only text to an expander that would not fill in a default for it either.
    for (const [, name = ""] of text.matchAll(/\$\{(\w+)\}/g)) {
      if (written.includes(name) && context.expand(`\${${name}:-}`) === "") unset.add(name);
    }
    return text;
  };
  const spec = expandedSpec(entry, { ...context, expand });
  const missing = neededAmong(unset, entry, context.machine);
  return Object.assign(spec, missing.length > 0 && { missing }, migrationOf(spec, context.machine));
}

function expandedSpec(entry: ServerEntry, context: EntryContext): ServerSpec {
  const { expand } = context;
  const common = {
    startupTimeoutSec: entry.startupTimeoutSec ?? entry.startup_timeout_sec,
    toolTimeoutSec: entry.toolTimeoutSec,
    keepAlive: entry.keepAlive,
    ...(entry.maxCallSec !== undefined && { maxCallSec: entry.maxCallSec }),
    ...(entry.roots && { roots: true }),
  };
  if (entry.url) return Object.assign(httpSpec(entry, expand(entry.url).trim(), context), common);
  const command = expand(entry.command ?? "").trim();
  if (!command) throw new RouterError("bad-config", "it has neither a command nor a url");
  return Object.assign(stdioSpec(entry, command, context), common);
}
