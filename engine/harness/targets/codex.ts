import { join } from "node:path";
import type { JsonObject } from "../../base/formats/json.ts";
import { listOf, objectOf } from "../../base/formats/json.ts";
import { codexDir } from "../../base/machine.ts";
import { codexRequirements } from "../codex/rules.ts";
import { codexConfigPath, codexInheritance, codexLayers, codexOauth } from "../codex/servers.ts";
import { hookGroups } from "../hooks.ts";
import { pick, present, serverLayers } from "../layers.ts";
import { agentFolders, filesUnder } from "./agents.ts";
import { strandedEntry, strandedHook } from "./obstacles.ts";
import { plainLaunch, type Target } from "./target.ts";
import { orEmpty, untranslatable, verbatim } from "./translation.ts";

const STARTUP_TIMEOUT_SEC = 60;

function httpEntry(entry: JsonObject): JsonObject {
  const written = verbatim({ url: entry.url, ...present({ headers: entry.http_headers }), ...codexOauth(entry) });
  const fromEnv = Object.entries(objectOf(entry.env_http_headers)).map(([name, from]) => [name, orEmpty(String(from))]);
  if (fromEnv.length > 0 && written.expand === false) {
    throw untranslatable("it holds both variables and text that only looks like one");
  }
  return {
    ...written,
    ...(fromEnv.length > 0 && { headers: { ...objectOf(written.headers), ...Object.fromEntries(fromEnv) } }),
    bearerTokenEnv: entry.bearer_token_env_var,
  };
}

export const codex: Target = {
  name: "codex",
  title: "Codex",
  key: "mcp_servers",
  envKey: "env",
  canAsk: true,
  files: (machine) => [codexConfigPath(machine)],
  launch: plainLaunch,
  marks: (isShown) => ({
    startup_timeout_sec: STARTUP_TIMEOUT_SEC,
    required: true,
    omit_tools_from: isShown ? ["deferred"] : undefined,
  }),
  callTimeout: { key: "tool_timeout_sec", perSecond: 1, defaultSec: 60 },
  forward(entry, names, machine) {
    const listed = listOf(entry.env_vars);
    const handed = codexInheritance(entry, machine);
    const missing = names.filter((name) => !handed.includes(name));
    return missing.length > 0 ? [[["env_vars"], [...listed, ...missing]]] : [];
  },
  translate: (entry, machine) =>
    entry.url
      ? httpEntry(entry)
      : {
          ...verbatim(pick(entry, ["command", "args", "env", "cwd"])),
          inheritEnv: codexInheritance(entry, machine),
        },
  obstacles(context) {
    const layers = codexLayers(context);
    const dir = codexDir(context.machine);
    const hookFiles = serverLayers(context, { user: [join(dir, "hooks.json")], project: [".codex/hooks.json"] });
    const hooks = hookGroups([...layers, ...hookFiles, ...codexRequirements(context)]);
    // An agent's file is one more layer of config.
    const agents = serverLayers(context, { user: filesUnder(context, agentFolders(context, dir, ".codex"), ".toml") });
    return (name, tools) => {
      const names = tools.map((tool) => `mcp__${name}__${tool}`.replace(/\W/g, "_"));
      return (
        strandedEntry([...layers, ...agents], "mcp_servers", name) ??
        strandedHook(hooks, names, "mcp__autorouter__call_capability")
      );
    };
  },
  knownProjects: ({ machine, files }) => Object.keys(objectOf(files.document(codexConfigPath(machine)).projects)),
  primer: (machine) => ({ path: join(codexDir(machine), "AGENTS.md") }),
};
