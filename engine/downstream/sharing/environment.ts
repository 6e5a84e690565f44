// A harness gives its servers variables that belong to one session, such as an id and a token. Inherited, they would
// keep any two sessions apart, or reach the other. So a shared server gets only the variables that it is likely to need.

import { realpathSync } from "node:fs";
import { delimiter, isAbsolute } from "node:path";
import { statIfPresent } from "../../base/files/read.ts";
import type { Machine } from "../../base/machine.ts";
import { looksSecret } from "../../config/secrets.ts";
import type { StdioSpec } from "../../config/server-spec.ts";
import { HARNESSES } from "../../harness/registry.ts";
import { environmentOf } from "../stdio/environment.ts";
import { reviewedPackageOf } from "./reviewed-packages.ts";

const BASE = [
  ...["HOME", "USER", "LOGNAME", "PATH", "LANG", "LC_ALL", "TZ"],
  ...["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"],
  ...["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY"],
  ...["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"],
  ...["NODE_OPTIONS", "NODE_TLS_REJECT_UNAUTHORIZED", "DOCKER_HOST", "DOCKER_CONTEXT"],
  // Without these, a package manager would fetch the server from another registry.
  ...["NPM_CONFIG_REGISTRY", "NPM_CONFIG_USERCONFIG", "PIP_INDEX_URL", "UV_INDEX_URL", "UV_INDEX", "UV_DEFAULT_INDEX"],
];
/** An entry that was adopted from Codex lists these, but they describe one terminal. */
const OF_ONE_TERMINAL = ["TERM", "SHELL", "TMPDIR"];
const NAMES_AN_ACCOUNT = /PROFILE|ACCOUNT|TENANT|CONTEXT|CONFIG|_URL$|^PG[A-Z]+$/;
const COMMON_WORDS = ["MCP", "SERVER", "NODE", "BASH"];

function isPackageName(arg: string): boolean {
  return /^(@[\w.-]+\/)?\w[\w.-]*(@[\w.]+)?$/.test(arg) && /mcp|server/i.test(arg);
}

/** Each shell of a version manager has a link of its own to one folder, and a harness may add folders for one session. */
function commonPath(path: string): string {
  const isOfHarness = (folder: string): boolean => HARNESSES.some((it) => it.ownPathFolder?.test(folder));
  const folders = path.split(delimiter).flatMap((folder) => {
    if (!isAbsolute(folder)) return folder;
    return isOfHarness(folder) || !statIfPresent(folder) ? [] : realpathSync(folder);
  });
  return [...new Set(folders)].join(delimiter);
}

/** The variables with which a shared server starts. */
export function sharedEnvironment(name: string, spec: StdioSpec, machine: Machine): Record<string, string> {
  // Without AWS_PROFILE, a server named "aws" would use another account than it does in private.
  const words = [spec.account?.server ?? name, spec.command.replace(/^.*\//, ""), ...spec.args.filter(isPackageName)];
  const prefixes = (
    words
      .join(" ")
      .toUpperCase()
      .match(/[A-Z\d]{2,}/g) ?? []
  ).filter((it) => !COMMON_WORDS.includes(it));
  const named = new Set([
    ...Object.keys(spec.env),
    ...(spec.args.join(" ").match(/\w+/g) ?? []),
    ...(typeof spec.inherit === "string" ? [] : spec.inherit.filter((it) => !OF_ONE_TERMINAL.includes(it))),
    ...(reviewedPackageOf(spec)?.variables ?? []),
  ]);
  const isGiven = (variable: string): boolean =>
    named.has(variable) ||
    BASE.includes(variable.toUpperCase()) ||
    prefixes.some((word) => variable.startsWith(`${word}_`));

  const all = Object.entries(environmentOf(spec, machine)) as [string, string][];
  const given = Object.fromEntries(all.filter(([variable]) => isGiven(variable)));
  if (given.PATH !== undefined && spec.env.PATH === undefined) given.PATH = commonPath(given.PATH);
  return given;
}

/** The variables that may choose an account, and that this server inherits only while it is private. */
export function withheldCredentials(name: string, spec: StdioSpec, machine: Machine): string[] {
  if (reviewedPackageOf(spec)) return [];
  const given = sharedEnvironment(name, spec, machine);
  return Object.keys(environmentOf(spec, machine))
    .filter((variable) => !Object.hasOwn(given, variable) && (looksSecret(variable) || NAMES_AN_ACCOUNT.test(variable)))
    .sort();
}
