import { readdirSync } from "node:fs";
import { join } from "node:path";
import { canonicalDigest } from "../../base/digest.ts";
import { statIfPresent } from "../../base/files/read.ts";
import { type Machine, stateDir } from "../../base/machine.ts";
import { fileNamePart } from "../../base/text.ts";
import type { HttpSpec, LaunchableServer, Login, ServerSpec } from "../../config/server-spec.ts";

/** Whether it is an HTTP server whose entry has no credentials of its own, so that only a login says who is calling. */
export function takesLogin(spec: ServerSpec): spec is HttpSpec {
  if (spec.transport === "stdio" || new URL(spec.url).username) return false;
  return !Object.keys({ ...spec.headers, ...spec.fetched }).some((name) => name.toLowerCase() === "authorization");
}

/** Whether we sign in to it. */
export function usesOAuth(spec: ServerSpec): spec is HttpSpec {
  return takesLogin(spec) && spec.oauth !== false;
}

/**
 * The digest of an account, URL and headers. Headers count, since they can choose a tenant. Stored grants are named by
 * these digests, so they must not change.
 */
export function bindingOf({ account, url, headers, fetched, formerBindings }: HttpSpec): string {
  const binding = canonicalDigest([account?.name ?? "", new URL(url).href, { ...headers, ...fetched }]);
  return formerBindings?.[binding] ?? binding;
}

export function loginOf({ name, login }: LaunchableServer): Login {
  return login ?? { name };
}

/** The digest that ties a grant to one login at one address. */
export function loginBindingOf(server: LaunchableServer, spec: HttpSpec): string {
  const { name, folder = "" } = loginOf(server);
  return canonicalDigest([bindingOf(spec), name, folder]);
}

function grantsFolder(machine: Machine): string {
  return join(stateDir(machine), "oauth");
}

export function grantFiles(machine: Machine): string[] {
  const folder = grantsFolder(machine);
  const names = statIfPresent(folder)?.isDirectory() ? readdirSync(folder) : [];
  return names.filter((name) => name.endsWith(".json")).map((name) => join(folder, name));
}

/** The login's own file, then the one that release 0.1 wrote for the address, then those of autorouter-mcp. */
export function grantPaths(machine: Machine, server: LaunchableServer, spec: HttpSpec): [string, ...string[]] {
  const path = (name: string): string => join(grantsFolder(machine), `${name}.json`);
  const host = fileNamePart(new URL(spec.url).host);
  return [
    path(`${loginBindingOf(server, spec)}@${host}`),
    path(`${bindingOf(spec)}@${host}`),
    ...(server.formerNames ?? []).map((name) => path(name.replace(/[^\w.-]/g, "_"))),
  ];
}

export function hasGrantChangedSince(machine: Machine, server: LaunchableServer, atMs: number): boolean {
  const paths = usesOAuth(server.spec) ? grantPaths(machine, server, server.spec) : [];
  return paths.some((path) => Math.floor(statIfPresent(path)?.mtimeMs ?? 0) > atMs);
}
