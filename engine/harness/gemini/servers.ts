import { join, resolve } from "node:path";
import { type JsonObject, objectOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import { type Env, type Machine, policyDir } from "../../base/machine.ts";
import type { AssetPolicy } from "../../capability/asset-rules.ts";
import { type DeclaredServer, type ParsedEntry, readEntry } from "../../config/declared-server.ts";
import { bracedVariables, type Expand } from "../../config/server-entry.ts";
import type { HarnessContext, Judge } from "../harness.ts";
import { COMMON_KEYS, declareServers, type Layer, oauthOf, pick, refuseKeys, ruleLayers } from "../layers.ts";
import { geminiRestrictions, readPolicyTiers } from "./rules.ts";

/** Expands `$NAME`, `${NAME}` and `${NAME:-default}`. */
function shellVariables(env: Env): Expand {
  const braced = bracedVariables(env);
  return (text) =>
    text.replace(/\$(\w+)|\$\{[^}]*\}/g, (written, name?: string) => (name ? (env[name] ?? written) : braced(written)));
}

/** Converts an entry to our config's format. */
export function geminiEntry(entry: JsonObject): JsonObject {
  const { clientId, clientSecret, scopes } = objectOf(entry.oauth);
  return {
    ...pick(entry, [...COMMON_KEYS, "cwd"]),
    ...(entry.httpUrl !== undefined && { type: "http", url: entry.httpUrl }),
    ...(typeof entry.timeout === "number" && { toolTimeoutSec: entry.timeout / 1000 }),
    ...oauthOf(clientId, clientSecret, scopes),
  };
}

function readGeminiEntry(entry: JsonObject, machine: Machine, folder: string | undefined): ParsedEntry {
  refuseKeys(entry, ["authProviderType", "targetServiceAccount"]);
  const expand = shellVariables(machine.env);
  return readEntry(geminiEntry(entry), { machine, folder, expand, inherit: "all-but-secrets" });
}

function isLeftOut({ document }: Layer, name: string): boolean {
  const { allowed, excluded } = objectOf(document.mcp);
  const lists = (names: unknown): boolean => stringsOf(names).some((item) => item.toLowerCase() === name.toLowerCase());
  return lists(excluded) || (stringsOf(allowed).length > 0 && !lists(allowed));
}

export function geminiDir({ env, home, cwd }: Machine): string {
  return join(resolve(cwd, env.GEMINI_CLI_HOME || home), ".gemini");
}

function systemDir(machine: Machine): string {
  return policyDir(machine, {
    linux: "/etc/gemini-cli",
    darwin: "/Library/Application Support/GeminiCli",
    win32: "C:\\ProgramData\\gemini-cli",
  });
}

export function geminiLayers(context: HarnessContext): Layer[] {
  const { machine } = context;
  const system = machine.env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(systemDir(machine), "settings.json");
  return ruleLayers(context, {
    user: [join(geminiDir(machine), "settings.json"), resolve(machine.cwd, system)],
    project: [".gemini/settings.json"],
  });
}

export function geminiJudge(context: HarnessContext, layers = geminiLayers(context)): Judge {
  const { machine, project, files } = context;
  const dir = geminiDir(machine);
  const dirs = [dir, systemDir(machine), ...project.folders.map((folder) => join(folder, ".gemini"))];
  const tiers = readPolicyTiers(context, dirs, layers);
  const enablement = files.document(join(dir, "mcp-server-enablement.json"));
  return (name) => ({
    ...geminiRestrictions(layers, tiers, name),
    isOff: objectOf(enablement[name.toLowerCase()]).enabled === false || layers.some((layer) => isLeftOut(layer, name)),
  });
}

export function geminiServers(context: HarnessContext): DeclaredServer[] {
  const layers = geminiLayers(context);
  if (layers.length === 0) return [];
  return declareServers(context, layers, {
    source: "gemini",
    key: "mcpServers",
    launchKeys: ["command", "url", "httpUrl"],
    read: (entry, { folder }) => readGeminiEntry(entry, context.machine, folder),
    restrict: geminiJudge(context, layers),
  });
}

export function geminiSkillRules(context: HarnessContext): AssetPolicy[] {
  return geminiLayers(context).map(({ document }) => {
    const isOff = [document, document.admin].some((it) => valueAt(it, ["skills", "enabled"]) === false);
    const names = [...(isOff ? ["*"] : []), ...stringsOf(objectOf(document.skills).disabled)];
    return names.map((name) => ({ effect: "deny", id: `skill:${name}` }));
  });
}
