import { basename, isAbsolute, resolve, sep } from "node:path";
import { RouterError } from "../base/errors.ts";
import { refuseStandIn } from "../base/files/project.ts";
import { isObject, type JsonObject, objectOf, stringOf, stringsOf, valueAt } from "../base/formats/json.ts";
import type { Machine } from "../base/machine.ts";
import { type ParsedEntry, readEntry } from "../config/declared-server.ts";
import { unsetIn } from "../config/missing-variables.ts";
import { MAX_LIMIT_SEC } from "../config/server-spec.ts";
import type { HarnessContext } from "./harness.ts";
import type { Dialect, Layer } from "./layers.ts";
import { emptyHeader, mapStrings, orEmpty, respell, untranslatable } from "./translation.ts";

// The entries of VS Code and Cursor, which share a format and a syntax for variables.

/** What an editor has at hand when it starts a server. */
export interface Surroundings {
  readonly home: string;
  /** What a variable of the server's environment is before the entry's `env` is applied. */
  inherited(name: string): string | undefined;
  /** For a repository's entry, the folder that it configures. */
  readonly folder?: string;
}

/** What differs between the two editors. */
export interface Editor {
  /** Converts an entry to our config's format, with its variables as written. Throws if the editor alone can start it. */
  convert(entry: JsonObject): JsonObject;
  /** Applies what the editor does to a local server's entry once its variables are filled in. */
  prepare?(entry: JsonObject, surroundings: Surroundings): JsonObject;
  parseEnvFile(text: string): JsonObject;
  /** Whether only the editor knows the value of a variable, given what is between its braces. */
  isEditorOnly(name: string): boolean;
}

const VARIABLE = /\$\{[^{}]*\}/g;

/** The variables that both editors define, with their values. */
function editorNames(home: string, workspace: string, workspaceName: string): Map<string, string> {
  return new Map([
    ["userHome", home],
    ["workspaceFolder", workspace],
    ["workspaceRoot", workspace],
    ["workspaceFolderBasename", workspaceName],
    ["workspaceRootFolderName", workspaceName],
    ["pathSeparator", sep],
    ["/", sep],
  ]);
}

/** Refuses the forms of variables that we cannot fill in as the editor would. */
function refuseVariables(editor: Editor, entry: JsonObject): void {
  const keys = [entry.env, entry.headers].flatMap((table) => Object.keys(objectOf(table)));
  if (keys.some((key) => key.includes("${"))) throw untranslatable("it has a variable in a name, and not in a value");
  mapStrings(entry, (text) => {
    if (/\$\{[^{}]*\$\{(env|input|config|command):/.test(text))
      throw untranslatable("it has one variable inside another");
    const written = text.match(VARIABLE)?.find((it) => editor.isEditorOnly(it.slice(2, -1)));
    if (written) throw new RouterError("bad-config", `it uses ${written}, which only the editor can fill in`);
    return text;
  });
}

const RELATIVE_PATH = /^\.\.?($|[/\\])|^\w[\w./\\-]*\.([cm]?[jt]s|py|rb|php|sh|jar|json|ya?ml|toml|db|sqlite3?)$/;

/** The first text of a local server's entry that names a file or folder by way of the working folder. */
export function relativePathIn({ command, args, env, cwd }: JsonObject): string | undefined {
  const isRelative = (path: string): boolean => !isAbsolute(path) && !/^(~($|[/\\])|\$\{)/.test(path);
  if (typeof cwd === "string" && cwd !== "") return isRelative(cwd) ? cwd : undefined;
  if (typeof command === "string" && /^[^\s/\\]+[/\\]/.test(command) && isRelative(command)) return command;
  const values = stringsOf(args).map((arg) => arg.replace(/^-[\w-]+=/, ""));
  return [...values, ...stringsOf(Object.values(objectOf(env)))].find((value) => RELATIVE_PATH.test(value));
}

/** For an application that does not say in which folder it starts a server: refuses an entry that depends on that. */
export function refuseRelativePaths(entry: JsonObject, title: string): void {
  if (relativePathIn(entry) !== undefined)
    throw untranslatable(`it has a relative path, and we cannot tell in which folder ${title} starts it`);
}

export function refuseEmptyHeaders({ headers }: JsonObject, expand?: (text: string) => string): void {
  const name = emptyHeader(headers, expand);
  if (name !== undefined) throw untranslatable(`its header ${name} is empty, and the router would not send it`);
}

/** Returns the parser for an editor's entries. Neither editor is known to limit a call, and both offer roots. */
export function editorEntryReader({ machine, project }: HarnessContext, editor: Editor): Dialect["read"] {
  return (written, { folder }, include): ParsedEntry => {
    const converted = editor.convert(written);
    refuseVariables(editor, converted);
    refuseStandIn(project, JSON.stringify(converted));
    const workspace = folder ?? project.root;
    const known = editorNames(machine.home, workspace, basename(workspace));
    const { envFile, ...entry } = mapStrings(converted, (text) =>
      text.replace(VARIABLE, (variable) => {
        const name = variable.slice(2, -1);
        return name.startsWith("env:") ? (machine.env[name.slice(4)] ?? "") : (known.get(name) ?? variable);
      }),
    ) as JsonObject;
    // The file is read after the variables are filled in, so its values are taken as they are.
    const fromFile = stringOf(envFile) ? editor.parseEnvFile(include(resolve(workspace, String(envFile)))) : {};
    const inherited = (name: string): string | undefined => stringOf(fromFile[name]) ?? machine.env[name];
    const prepared = editor.prepare?.(entry, { home: machine.home, inherited, folder }) ?? entry;
    const { env = {} } = prepared;
    const ours = { ...prepared, env: isObject(env) ? { ...fromFile, ...env } : env };
    const missing = unsetIn(converted, /\$\{env:(\w+)\}/g, machine.env);
    return readEntry(
      { ...ours, toolTimeoutSec: MAX_LIMIT_SEC, roots: true },
      { machine, missing, expand: (it) => it, folder },
    );
  };
}

/** Converts a user's entry to our config's format, with its variables in our syntax. */
export function translateEditorEntry(editor: Editor, written: JsonObject, { home, env }: Machine): JsonObject {
  const entry = editor.convert(written);
  if (entry.envFile) throw untranslatable("it takes its variables from envFile, which our config cannot refer to");
  refuseEmptyHeaders(entry);
  const inherited = (name: string): string | undefined => env[name] && `\${env:${name}}`;
  const known = editorNames(home, "${workspaceFolder}", "${workspaceFolderBasename}");
  return respell(editor.prepare?.(entry, { home, inherited }) ?? entry, VARIABLE, (variable) => {
    const name = variable.slice(2, -1);
    return name.startsWith("env:") ? orEmpty(name.slice(4)) : known.get(name);
  });
}

/** Both editors let a project's entry replace the user's. Behind the router, the user's server would be offered there too. */
export function replacingEntry(layers: readonly Layer[], key: string, name: string): string | undefined {
  const layer = layers.find(({ folder, document }) => folder && valueAt(document, [key, name]) !== undefined);
  return layer && `${layer.path} has an entry of the same name, which replaces it in that project`;
}
