// The launcher is a shell script: a few lines about this machine, made here, and then launcher.sh. On Windows it is a
// script for the launcher's own Node.
import { readFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { builtFile } from "../../../wasm/built-files.ts";
import { objectOf, stringOf } from "../../base/formats/json.ts";
import type { Env } from "../../base/machine.ts";
import { shellWord } from "../../base/text.ts";
import { PACKAGE_NAME } from "../../base/version.ts";

/** What a launcher starts, and where it looks once that is gone. */
export interface LauncherRecord {
  readonly node: string;
  /** The installed `dist/autorouter.cjs`. It is empty if only the spare is known. */
  readonly copy: string;
  /** The spare copy's `dist/autorouter.cjs`. */
  readonly spare: string;
  /** The values that locate Node's versions. A harness may withhold these variables from the script. */
  readonly variables: Readonly<Record<string, string>>;
}

/** By the variable that they start from, the folders in which version managers keep a folder for each version. */
const VERSION_FOLDERS: Readonly<Record<string, readonly string[]>> = {
  HOME: [
    ".nvm/versions/node",
    ".config/nvm/versions/node",
    ".local/share/nvm",
    ".fnm/node-versions",
    ".local/share/fnm/node-versions",
    "Library/Application Support/fnm/node-versions",
    ".volta/tools/image/node",
    ".local/share/mise/installs/node",
    ".asdf/installs/nodejs",
    ".nodenv/versions",
  ],
  XDG_CONFIG_HOME: ["nvm/versions/node"],
  XDG_DATA_HOME: ["nvm", "fnm/node-versions", "mise/installs/node"],
  NVM_DIR: ["versions/node"],
  FNM_DIR: ["node-versions"],
  VOLTA_HOME: ["tools/image/node"],
  MISE_DATA_DIR: ["installs/node"],
  MISE_INSTALLS_DIR: ["node"],
  ASDF_DATA_DIR: ["installs/nodejs"],
  NODENV_ROOT: ["versions"],
};

const LAST_LINE = /\n(#|\/\/) end\n$/;
const RECORD_LINE = /\n(?:# record: |const record = )([^\n]*?);?\n/;
const ABOUT =
  "Starts autorouter, even after the Node or the copy that it names is removed. autorouter rewrites this file.";

/** With the recorded Node as `execPath`, the router finds `npx` beside it, and renews the copy when it is upgraded. */
const ON_WINDOWS = `const { existsSync } = require("node:fs");
const copy = [record.copy, record.spare].find(existsSync);
if (!copy) {
  console.error("autorouter is no longer installed, and its spare copy is gone. Install it again, then run: autorouter init --target HARNESS");
  process.exit(1);
}
if (existsSync(record.node)) process.execPath = record.node;
process.argv[1] = copy;
process.env.AUTOROUTER_PRIVATE_ENV = "";
require(copy);
// end
`;

/** The folder of versions that holds this Node or global package, if a version manager keeps it. */
export function versionFolderOf(path: string): string | undefined {
  const onWindows = /^(.+)\\(v?\d+\.\d+\.\d+(\\installation)?|fnm_multishells\\\w+)\\(node\.exe$|node_modules\\)/i;
  return (/^(.+)\/v?\d+\.\d+\.\d+(\/installation)?\/(bin\/node$|lib\/node_modules\/)/s.exec(path) ??
    onWindows.exec(path))?.[1];
}

export function locatingVariables(env: Env): Record<string, string> {
  const names = [...Object.keys(VERSION_FOLDERS), "AUTOROUTER_SYSTEM_ROOT"];
  const values = names.map((name): [string, string] => [name, env[name] ?? ""]);
  return Object.fromEntries(values.filter(([, value]) => isAbsolute(value)));
}

/** Shell words for the folders of versions: where they were when the script was written, and where they are as it runs. */
function versionFolderWords({ node, variables }: LauncherRecord): string[] {
  const words = Object.entries(VERSION_FOLDERS).flatMap(([name, folders]) =>
    folders.flatMap((folder) => {
      const recorded = variables[name];
      const current = `"\${${name}:+$${name}/${folder}}"`;
      return recorded ? [shellWord(join(recorded, folder)), current] : [current];
    }),
  );
  return [...new Set([shellWord(versionFolderOf(node) ?? ""), ...words])];
}

export function scriptOf(record: LauncherRecord, platform?: NodeJS.Platform): string {
  const { node, copy, spare, variables } = record;
  if (platform === "win32")
    return `// ${ABOUT}\nconst record = ${JSON.stringify({ node, copy, spare })};\n${ON_WINDOWS}`;
  const values = { node, copy, spare, package: PACKAGE_NAME, system: variables.AUTOROUTER_SYSTEM_ROOT ?? "" };
  return [
    "#!/bin/sh",
    `# ${ABOUT}`,
    `# record: ${JSON.stringify({ node, copy, spare, variables })}`,
    ...Object.entries(values).map(([name, value]) => `autorouter_${name}=${shellWord(value)}`),
    "with_version_folders() {",
    ['  "$1"', ...versionFolderWords(record)].join(" \\\n    "),
    "}",
    "",
    readFileSync(builtFile("launcher.sh"), "utf8"),
    "# end\n",
  ].join("\n");
}

/** Undefined if the script was cut short, or has no record. */
export function recordIn(script: string): LauncherRecord | undefined {
  let parsed: unknown;
  try {
    parsed = JSON.parse(RECORD_LINE.exec(script)?.[1] ?? "");
  } catch {
    // The script is then written anew.
    return undefined;
  }
  const fields = objectOf(parsed);
  const [node, copy = "", spare] = [fields.node, fields.copy, fields.spare].map(stringOf);
  const variables = Object.entries(objectOf(fields.variables)).map(([name, value]) => [name, stringOf(value)]);
  if (!node || !spare || !LAST_LINE.test(script)) return undefined;
  return { node, copy, spare, variables: locatingVariables(Object.fromEntries(variables)) };
}
