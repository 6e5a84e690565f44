import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../../support/sandbox.ts";
import { HOSTS, NODE_22 } from "../programs.ts";

const SUITE = join(HOSTS, "node_modules", "@modelcontextprotocol", "conformance", "dist", "index.js");

export const runSuite = (args, env) =>
  promisify(execFile)(NODE_22, [SUITE, ...args], { cwd: ROOT, env: { ...env, NO_COLOR: "1" } });

/** The scenarios of one side, `--client` or `--server`, each with its revisions. */
export async function scenariosOf(side) {
  const { stdout } = await runSuite(["list", side]);
  return [...stdout.matchAll(/^ {2}- (\S+) \[(.+)\]$/gm)].map(([, name, versions]) => ({
    name,
    versions: versions.split(","),
  }));
}
