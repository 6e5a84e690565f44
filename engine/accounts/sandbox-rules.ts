import { isIP } from "node:net";
import { join } from "node:path";
import { type Problem, problemOf, RouterError } from "../base/errors.ts";
import { MAX_CONFIG_BYTES, readVerbatim, withoutBom } from "../base/files/read.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { objectOf, stringsOf } from "../base/formats/json.ts";
import { parseJsonc } from "../base/formats/jsonc.ts";
import { type Machine, resolveUserPath } from "../base/machine.ts";
import type { DeclaredServer } from "../config/declared-server.ts";

// pi-sandbox confines Pi's own tools, not an extension's connections, so we apply its host rules ourselves.

export type SandboxScope = "project" | "global";
const LIST_NAMES = ["allowedDomains", "deniedDomains"] as const;
type ListName = (typeof LIST_NAMES)[number];

export interface Sandbox {
  /** Whether the project's lists replace the global ones or add to them. If that is unknown, the stricter of the two applies. */
  readonly merging: "replace" | "unite" | "unknown";
}

export const MERGING_BY_VERSION: Readonly<Record<string, Sandbox["merging"]>> = {
  "0.4.3": "replace",
  "0.6.3": "unite",
};

/** In force only while neither file has the key. */
export const DEFAULT_ALLOWED = [
  "npmjs.org",
  "*.npmjs.org",
  "registry.npmjs.org",
  "registry.yarnpkg.com",
  "pypi.org",
  "*.pypi.org",
  "github.com",
  "*.github.com",
  "api.github.com",
  "raw.githubusercontent.com",
];

export interface SandboxRules {
  readonly isEnabled: boolean;
  readonly allowed: readonly string[];
  readonly denied: readonly string[];
  /** Each file's own `allowedDomains`, if it has the key. */
  readonly allowedIn: Readonly<Record<SandboxScope, readonly string[] | undefined>>;
  readonly problems: readonly Problem[];
}

export function piAgentDir(machine: Machine): string {
  const { env, home, cwd } = machine;
  return env.PI_CODING_AGENT_DIR ? resolveUserPath(env.PI_CODING_AGENT_DIR, machine, cwd) : join(home, ".pi", "agent");
}

export function sandboxPath(machine: Machine, scope: SandboxScope): string {
  return join(scope === "global" ? piAgentDir(machine) : join(machine.cwd, ".pi"), "sandbox.json");
}

/** Parses as strictly as `reader`, which ignores a file with comments or a byte order mark. */
export function parsePlainJson(reader: string, path: string, text = ""): JsonObject {
  const document = parseJsonc(path, withoutBom(text));
  try {
    JSON.parse(text.trim() ? text : "{}");
  } catch (cause) {
    throw new RouterError("bad-file", `${path}: is not plain JSON, so ${reader} ignores it.`, {
      cause,
      fix: "Remove any comment, trailing comma or byte order mark.",
    });
  }
  return document;
}

export function parseSandboxFile(path: string, text?: string): JsonObject {
  return parsePlainJson("pi-sandbox", path, text);
}

export function sandboxText(path: string): string | undefined {
  return readVerbatim(path, MAX_CONFIG_BYTES);
}

function writtenList(document: JsonObject, name: ListName): unknown {
  return objectOf(document.network)[name];
}

function isHostList(value: unknown): boolean {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}

/** A list of the wrong shape allows nothing, and denies whatever it names. */
export function listIn(document: JsonObject, name: ListName): string[] | undefined {
  const list = writtenList(document, name);
  if (list === undefined) return undefined;
  return name === "deniedDomains" || isHostList(list) ? stringsOf(list) : [];
}

function readSandboxFile(path: string): { document: JsonObject; problems: Problem[] } {
  let text: string | undefined;
  try {
    text = sandboxText(path);
  } catch (error) {
    // pi-sandbox may read what we cannot, such as an accent in another encoding, and so have deny rules that we lack.
    const { message, fix } = problemOf(error);
    return {
      document: { enabled: true, network: { deniedDomains: ["*"] } },
      problems: [{ message: `${message} Until it can be read, every host counts as denied.`, fix }],
    };
  }
  try {
    const document = parseSandboxFile(path, text);
    const problems = LIST_NAMES.filter((name) => !isHostList(writtenList(document, name) ?? [])).map((name) => ({
      message: `${path}: network.${name}: expected a list of names in square brackets.`,
    }));
    return { document, problems };
  } catch (error) {
    return { document: {}, problems: [problemOf(error)] };
  }
}

export function readSandboxRules(machine: Machine, { merging }: Sandbox): SandboxRules {
  const global = readSandboxFile(sandboxPath(machine, "global"));
  const project = readSandboxFile(sandboxPath(machine, "project"));
  const merged = (name: ListName, isUnited: boolean): string[] | undefined => {
    const [under, over] = [listIn(global.document, name), listIn(project.document, name)];
    return isUnited && under && over ? [...under, ...over] : (over ?? under);
  };
  return {
    isEnabled: (project.document.enabled ?? global.document.enabled) !== false,
    allowed: merged("allowedDomains", merging === "unite") ?? DEFAULT_ALLOWED,
    denied: merged("deniedDomains", merging !== "replace") ?? [],
    allowedIn: {
      global: listIn(global.document, "allowedDomains"),
      project: listIn(project.document, "allowedDomains"),
    },
    problems: [...global.problems, ...project.problems],
  };
}

function matches(host: string, written: string, coversApex: boolean): boolean {
  const pattern = written.toLowerCase().replace(/\.$/, "");
  if (!pattern.startsWith("*.")) return pattern === "*" || pattern === host;
  return host.endsWith(pattern.slice(1)) || (coversApex && host === pattern.slice(2));
}

export function verdictOn(
  host: string,
  { allowed, denied }: Pick<SandboxRules, "allowed" | "denied">,
): "allowed" | "denied" | "unlisted" {
  if (denied.some((pattern) => matches(host, pattern, false))) return "denied";
  return allowed.some((pattern) => matches(host, pattern, true)) ? "allowed" : "unlisted";
}

/** The DNS name that a server is reached at. A program, or an address in numbers, has none. */
function dnsHostOf({ parsed }: DeclaredServer): string | undefined {
  if (parsed.state !== "ready" || parsed.spec.transport === "stdio") return undefined;
  const { hostname } = new URL(parsed.spec.url);
  return isIP(hostname.replace(/^\[|\]$/g, "")) ? undefined : hostname.replace(/\.$/, "");
}

export function dnsHostsOf(servers: readonly DeclaredServer[]): string[] {
  return [...new Set(servers.flatMap((server) => dnsHostOf(server) ?? []))].sort();
}

/** Bars each server whose host the rules do not allow. */
export function withinSandbox(servers: readonly DeclaredServer[], rules: SandboxRules): DeclaredServer[] {
  return servers.map((server) => {
    const host = dnsHostOf(server);
    const verdict = host === undefined ? "allowed" : verdictOn(host, rules);
    if (verdict === "allowed") return server;
    const barredBy =
      verdict === "denied"
        ? `pi-sandbox denies ${host}`
        : `pi-sandbox does not list ${host}; see /mcp-route sandbox-domains`;
    return { ...server, barredBy };
  });
}
