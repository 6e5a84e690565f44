import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  chmodSync,
  copyFileSync,
  cpSync,
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { data, FILES } from "../adopt/support.ts";
import { connect } from "../support/mcp-host.ts";
import { ROOT } from "../support/sandbox.ts";

/** Where each version manager keeps a version of Node: under the home folder, or under the folder that its variable names. */
export const MANAGERS = {
  nvm: { root: "~/.nvm", variable: "NVM_DIR", version: (number) => `versions/node/v${number}` },
  fnm: {
    root: "~/.local/share/fnm",
    variable: "FNM_DIR",
    version: (number) => `node-versions/v${number}/installation`,
  },
  volta: { root: "~/.volta", variable: "VOLTA_HOME", version: (number) => `tools/image/node/${number}` },
  mise: { root: "~/.local/share/mise", variable: "MISE_DATA_DIR", version: (number) => `installs/node/${number}` },
};

export const nvm = (box, number) => box.path(`~/.nvm/${MANAGERS.nvm.version(number)}`);
export const remove = (path) => rmSync(path, { recursive: true });

/** Some builds of Node, such as conda-forge's, load shared libraries from the `lib` beside their `bin`. */
function linkLibraries(prefix) {
  const lib = join(process.execPath, "..", "..", "lib");
  const names = existsSync(lib) ? readdirSync(lib).filter((name) => /\.(so|dylib)\b/.test(name)) : [];
  if (!names.some((name) => name.startsWith("libnode."))) return;
  mkdirSync(join(prefix, "lib"), { recursive: true });
  for (const name of names) symlinkSync(join(lib, name), join(prefix, "lib", name));
}

/** Puts a real Node in `prefix`. It is no symbolic link, so that it reports that path as its own. */
export function installNode(prefix) {
  const node = join(prefix, "bin", "node");
  mkdirSync(dirname(node), { recursive: true });
  try {
    linkSync(process.execPath, node);
  } catch {
    // Another file system, or another user's file.
    copyFileSync(process.execPath, node);
  }
  linkLibraries(prefix);
  return node;
}

export function writeProgram(box, path, script) {
  chmodSync(box.write(path, `#!/bin/sh\n${script}\n`), 0o755);
}

/** Installs the built package globally in `prefix`, and returns its program. */
export function installPackage(prefix) {
  const root = join(prefix, "lib", "node_modules", "autorouter-engine");
  cpSync(join(ROOT, "dist"), join(root, "dist"), { recursive: true, filter: (path) => !path.endsWith("bytecode") });
  cpSync(join(ROOT, "package.json"), join(root, "package.json"));
  symlinkSync(join(ROOT, "node_modules"), join(root, "node_modules"));
  return join(root, "dist", "autorouter.cjs");
}

/** Runs a program to its end, in the project. `env` is its whole environment. */
export async function runProgram(box, [command, ...args], env, input = "") {
  const child = spawn(command, args, { cwd: box.project, env });
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}

/** Runs `init` for Claude Code with this Node and this copy. */
export async function initWith(box, node, program, env = {}) {
  const { code, stderr } = await runProgram(box, [node, program, "init", "--target", "claude"], { ...box.env, ...env });
  if (code !== 0) throw new Error(stderr);
}

/** All that a harness started from the desktop may give: no PATH, and no variable of a version manager. */
export const bareEnv = ({ env: { PATH, ...env } }) => env;

export function entryCommand(box) {
  const { command, args } = data(box, FILES.claude).mcpServers.autorouter;
  return [command, ...args];
}

/** Starts the entry, perhaps with another `shell`, and completes the handshake. */
export function startEntry(box, { env = bareEnv(box), shell } = {}) {
  const [sh, ...words] = entryCommand(box);
  const [command, ...args] = [...(shell ?? [sh]), ...words];
  return connect(box, { child: spawn(command, args, { cwd: box.project, env }) });
}

/** The Node and the program that the launcher starts now. */
export async function started(box, { env = bareEnv(box), shell } = {}) {
  const [sh, script] = entryCommand(box);
  const report =
    "if (process.argv[1]) { console.log(JSON.stringify([process.execPath, process.argv[1]])); process.exit(); }";
  const NODE_OPTIONS = `--require ${box.write(join(box.dir, "report.cjs"), report)}`;
  const { stdout, stderr } = await runProgram(box, [...(shell ?? [sh]), script, "version"], { ...env, NODE_OPTIONS });
  if (stderr) throw new Error(stderr);
  const [node, program] = JSON.parse(stdout);
  return { node, program };
}
