import { join } from "node:path";
import { isObject, type JsonObject, listOf, objectOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import { policyDir } from "../../base/machine.ts";
import type { ToolPolicy, ToolRule } from "../../capability/guards.ts";
import type { ParsedEntry } from "../../config/declared-server.ts";
import type { HarnessContext } from "../harness.ts";
import { type Layer, ruleLayers } from "../layers.ts";

function approvalRules(glob: string, mode: unknown): ToolRule[] {
  if (mode === undefined) return [];
  const allowed: ToolRule = { effect: "allow", glob };
  if (mode === "writes") return [allowed, { effect: "ask", glob, writesOnly: true }];
  // `prompt` asks, and so does any mode that we do not know.
  return mode === "auto" || mode === "approve" ? [allowed] : [{ effect: "ask", glob }];
}

export function codexPolicies(entry: JsonObject): ToolPolicy[] {
  const each = (effect: ToolRule["effect"], globs: unknown): ToolRule[] =>
    stringsOf(globs).map((glob) => ({ effect, glob }));
  const filter = [
    ...(entry.enabled_tools === undefined ? [] : [...each("deny", "*"), ...each("allow", entry.enabled_tools)]),
    ...each("deny", entry.disabled_tools),
  ];
  const approval = [
    ...approvalRules("*", entry.default_tools_approval_mode),
    ...Object.entries(objectOf(entry.tools)).flatMap(([tool, its]) => approvalRules(tool, objectOf(its).approval_mode)),
  ];
  return [{ rules: filter }, { rules: approval }].filter(({ rules }) => rules.length > 0);
}

/** The administrator's `requirements.toml`, if there is one. */
export function codexRequirements(context: HarnessContext): Layer[] {
  const dirs = { linux: "/etc/codex", darwin: "/etc/codex", win32: "C:\\ProgramData\\OpenAI\\Codex" };
  return ruleLayers(context, { user: [join(policyDir(context.machine, dirs), "requirements.toml")] });
}

/**
 * Whether a text meets a requirement, which is an exact string or a table such as `{match = "prefix", value = "…"}`.
 */
function fits(wanted: unknown, text: string): boolean {
  const { match = "exact", value = wanted, expression } = objectOf(wanted);
  if (match === "exact") return value === text;
  if (match === "prefix") return typeof value === "string" && text.startsWith(value);
  try {
    return match === "regex" && new RegExp(`^(?:${expression})$`).test(text);
  } catch {
    // Codex uses Rust's regex syntax. An expression that JavaScript cannot compile allows nothing.
    return false;
  }
}

function hasIdentity({ command, url }: JsonObject, parsed: ParsedEntry): boolean {
  if (parsed.state !== "ready") return true;
  const { spec } = parsed;
  if (spec.transport !== "stdio") return fits(url, spec.url);
  if (!isObject(command)) return command === spec.command;
  const args = listOf(command.args);
  return (
    command.executable === spec.command &&
    args.length === spec.args.length &&
    spec.args.every((arg, at) => fits(args[at], arg))
  );
}

/**
 * Why the requirements forbid a server, if they do. Their `mcp_servers` is an allow list, by name and command or URL.
 */
export function unmetRequirement(
  requirements: readonly Layer[],
  name: string,
  parsed: ParsedEntry,
): string | undefined {
  const unmet = requirements.find(
    ({ document: { mcp_servers: allowed } }) =>
      allowed !== undefined && !hasIdentity(objectOf(valueAt(allowed, [name, "identity"])), parsed),
  );
  return unmet && `mcp_servers in ${unmet.path} leaves it out`;
}
