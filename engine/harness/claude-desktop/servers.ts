import { existsSync, readdirSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { unlessItFails } from "../../base/errors.ts";
import { type JsonObject, objectOf, stringOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import { networkVariablesIn, PROXY_VARIABLES, proxySecrets } from "../../base/http/network.ts";
import { appSettingsDir, localAppDataDir, type Machine } from "../../base/machine.ts";
import { type ParsedEntry, readEntry } from "../../config/declared-server.ts";
import { looksSecret } from "../../config/secrets.ts";
import { userConfigPath } from "../../config/user-path.ts";
import { refuseRelativePaths } from "../editor-entry.ts";
import type { EntrySetting, Harness, HarnessContext, Uncarried } from "../harness.ts";
import { pick } from "../layers.ts";
import { referencesIn, untranslatable, verbatim } from "../translation.ts";

export const DESKTOP_KEYS = ["type", "command", "args", "env", "description", "disabled", "enabled"];
/** All that a server inherits from Claude Desktop, except on Windows. */
const INHERITED = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];
/** The longest that Claude Desktop has been reported to wait for a call. It has no setting for this. */
const CALL_TIMEOUT_SEC = 240;

/** The private folders of its MSIX packages, which is how its present installer for Windows sets it up. */
function packagedDirs(machine: Machine): string[] {
  if (machine.platform !== "win32") return [];
  const packages = join(localAppDataDir(machine), "Packages");
  const names = unlessItFails(() => readdirSync(packages)) ?? [];
  return names
    .filter((name) => /^Claude_\w+$/i.test(name))
    .map((name) => join(packages, name, "LocalCache", "Roaming", "Claude"));
}

/**
 * A file or folder of its settings. Windows shows a packaged program its private copy, or if there is none the file in the
 * usual place. A new file goes among the private ones.
 */
export function desktopPath(machine: Machine, name: string): string {
  const usual = join(appSettingsDir(machine), "Claude", name);
  const packaged = packagedDirs(machine).map((dir) => join(dir, name));
  const [first = usual] = packaged;
  return packaged.find(existsSync) ?? (first === usual || existsSync(usual) ? usual : first);
}

function converted(entry: JsonObject, { platform }: Machine): JsonObject {
  if (entry.command === undefined && entry.url !== undefined)
    throw untranslatable("it has a url, and Claude Desktop starts only commands from this file");
  return {
    ...pick(entry, ["command", "args", "env", "description"]),
    ...(platform !== "win32" && { inheritEnv: INHERITED }),
  };
}

export function readDesktopEntry(entry: JsonObject, machine: Machine): ParsedEntry {
  const ours = { ...converted(entry, machine), toolTimeoutSec: CALL_TIMEOUT_SEC };
  return readEntry(ours, { machine, expand: (text) => text });
}

export function translateDesktopEntry(entry: JsonObject, machine: Machine): JsonObject {
  refuseRelativePaths(entry, "Claude Desktop");
  return verbatim(converted(entry, machine));
}

/**
 * Claude Desktop has no syntax for variables, so the router's entry can only hold their values. Those that are paths are
 * written, such as the ones that locate a harness's files. So are the proxy and CA variables, but no password. Any
 * other value may be a secret, or may change.
 */
export function forwardValues(entry: JsonObject, names: readonly string[], { env, platform }: Machine): EntrySetting[] {
  // On Windows its servers inherit everything from the router, and so would get these too.
  const ofNetwork = platform === "win32" ? [] : networkVariablesIn(env);
  const isWritten = (name: string, value = ""): boolean =>
    ofNetwork.includes(name)
      ? isAbsolute(value) || (PROXY_VARIABLES.includes(name) && proxySecrets(value).length === 0)
      : isAbsolute(value) && (!looksSecret(name) || name.endsWith("_DIR")) && !INHERITED.includes(name);
  return [...new Set(["XDG_CONFIG_HOME", ...names])]
    .filter((name) => isWritten(name, env[name]))
    .filter((name) => objectOf(entry.env)[name] === undefined)
    .map((name) => [["env", name], env[name]]);
}

export const desktopObstacles: Harness["obstacles"] = ({ machine, files }) => {
  const [config, toggles] = [userConfigPath(machine), desktopPath(machine, "mcp-user-tool-toggles.json")];
  const owners = files.attempt(() => objectOf(files.document(toggles).owners), undefined);
  const switchedOff = Object.values(owners ?? {}).flatMap(stringsOf);
  return (name, tools) => {
    if (!owners) return `${toggles} may switch off its tools, and cannot be read`;
    const tool = tools.find((it) => switchedOff.includes(`local:${name}:${it}`));
    if (tool) return `its tool ${tool} is switched off in Claude Desktop (${toggles})`;
    // An adopt keeps an entry that our config already has, and that one may take its values from variables.
    const { adoptedFrom, ...ours } = objectOf(valueAt(files.document(config), ["servers", name]));
    const variables = ours.expand === false ? [] : [...referencesIn(ours).keys()];
    const missing = variables.find((it) => !INHERITED.includes(it));
    return missing && `its entry in ${config} needs ${missing}, which Claude Desktop does not pass to the router`;
  };
};

/** The extensions that are installed and not turned off. Each brings a server. */
export function desktopExtensions({ machine, files }: HarnessContext): Uncarried[] {
  const dir = desktopPath(machine, "Claude Extensions");
  const read = (path: string): JsonObject => files.attempt(() => files.document(path), {});
  return files.names(dir).flatMap((id) => {
    const file = join(dir, id, "manifest.json");
    if (
      !files.watch(file) ||
      read(desktopPath(machine, join("Claude Extensions Settings", `${id}.json`))).isEnabled === false
    )
      return [];
    return { kind: "plugin", name: stringOf(read(file).name) ?? id, file };
  });
}
