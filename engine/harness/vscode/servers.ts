import { delimiter, join } from "node:path";
import { isObject, type JsonObject, objectOf } from "../../base/formats/json.ts";
import { type Editor, relativePathIn, type Surroundings } from "../editor-entry.ts";
import { oauthOf, pick, present, refuseKeys } from "../layers.ts";

/**
 * `gallery` is not here, since an organisation may admit only the gallery's servers, which the router is not. Nor is `dev`,
 * which restarts or debugs a server. `version` is only shown, and `sandboxEnabled` is refused unless it is false.
 */
export const VSCODE_KEYS = [
  ...["type", "command", "args", "env", "envFile", "cwd", "url", "headers", "oauth.clientId"],
  ...["version", "sandboxEnabled", "description", "disabled", "enabled"],
];

/** Variables that come from a prompt, a setting, a command, the open file or the installation. */
const EDITOR_ONLY = [
  /^(input|config|command|extensionInstallFolder|workspace(Folder|Root)\w*):|^env:?$/,
  /^file(WorkspaceFolder(Basename)?|Dirname(Basename)?|Extname|Basename(NoExtension)?)?(:|$)/,
  /^(relativeFile(Dirname)?|lineNumber|columnNumber|selectedText|execPath|execInstallFolder|defaultBuildTask|cwd)(:|$)/,
];

/** Its usual port is ours. */
const USUAL_REDIRECT = "http://127.0.0.1/";

function convert(written: JsonObject): JsonObject {
  // An early version of its gallery put the launch under `config`.
  const entry = isObject(written.config) ? written.config : written;
  refuseKeys(entry, ["sandboxEnabled"]);
  // Any type but these two is decided by whether there is a command.
  const isLocal = entry.type === "stdio" || (entry.type !== "http" && !!entry.command);
  if (isLocal) return pick(entry, ["command", "args", "env", "envFile", "cwd", "description"]);
  return {
    ...pick(entry, ["url", "headers", "description"]),
    ...(entry.type !== undefined && { type: entry.type === "sse" ? "sse" : "http" }),
    ...oauthOf(pick(objectOf(entry.oauth), ["clientId"]), USUAL_REDIRECT),
  };
}

/**
 * VS Code's documentation says that a server starts in the workspace's folder, but its source starts one of the user's
 * own in the home folder. We follow the source where the entry shows that it matters. Any other server starts in the
 * project, and so is still merged with the same server of another harness.
 */
function workingFolder(entry: JsonObject, { home, folder }: Surroundings): unknown {
  if (folder !== undefined || relativePathIn(entry) === undefined) return entry.cwd;
  return typeof entry.cwd === "string" ? join(home, entry.cwd) : home;
}

function prepare(entry: JsonObject, surroundings: Surroundings): JsonObject {
  const { home, inherited } = surroundings;
  const withHome = (word: unknown): unknown =>
    typeof word === "string" ? word.replace(/^~(?=$|[/\\])/, () => home) : word;
  const appended = ([name, value]: [string, unknown]): [string, unknown] => {
    const start = name.toUpperCase() === "PATH" && value !== null && inherited(name);
    return [name, start ? `${start}${delimiter}${value}` : value];
  };
  const { command, args, env } = entry;
  return present({
    ...entry,
    command: withHome(command),
    args: Array.isArray(args) ? args.map(withHome) : args,
    env: isObject(env) ? Object.fromEntries(Object.entries(env).map(appended)) : env,
    cwd: workingFolder(entry, surroundings),
  });
}

/** Text in any of three kinds of quotes, which run to the end of the line if they are not closed. */
const QUOTED = ['"', "'", "`"]
  .map((quote) => `${quote}(?:[^${quote}]|(?<=\\\\)${quote})*(?:(?<!\\\\)${quote}|$)`)
  .join("|");
const ENV_LINE = new RegExp(`^(?:export )?([^#=:][^=:]*)[=:]((?:${QUOTED}|[^#"'\`])*)`);

/** VS Code's own format, which unlike Node's has one variable to a line, and takes `:` for `=`. */
function parseEnvFile(text: string): JsonObject {
  const pairs = text.split(/[\r\n]/).flatMap((line) => {
    const [, name, written = ""] = ENV_LINE.exec(line.trim()) ?? [];
    const [, quote, value = written.trim()] = /^(["'`])(.*)\1$/.exec(written.trim()) ?? [];
    return name ? [[name.trim(), quote === '"' ? value.replaceAll("\\n", "\n").replaceAll("\\r", "\r") : value]] : [];
  });
  return Object.fromEntries(pairs);
}

export const vscodeEditor: Editor = {
  convert,
  prepare,
  parseEnvFile,
  isEditorOnly: (name) => EDITOR_ONLY.some((it) => it.test(name)),
};
