import { join } from "node:path";
import { canonicalDigest } from "../../base/digest.ts";
import { statIfPresent } from "../../base/files/read.ts";
import { type Machine, stateDir } from "../../base/machine.ts";
import { fileNamePart } from "../../base/text.ts";
import type { HttpSpec, LaunchableServer, ServerSpec } from "../../config/server-spec.ts";

/** Whether we sign in to it. We do not if its entry has credentials of its own. */
export function usesOAuth(spec: ServerSpec): spec is HttpSpec {
  if (spec.transport === "stdio" || spec.oauth === false || new URL(spec.url).username) return false;
  return !Object.keys({ ...spec.headers, ...spec.fetched }).some((name) => name.toLowerCase() === "authorization");
}

/**
 * The digest that ties a grant to an account, URL and headers, and not to a server's name. Headers count, since they can
 * choose a tenant. Stored grants are named by this digest, so it must not change.
 */
export function bindingOf({ account, url, headers, fetched }: HttpSpec): string {
  return canonicalDigest([account?.name ?? "", new URL(url).href, { ...headers, ...fetched }]);
}

export function grantsFolder(machine: Machine): string {
  return join(stateDir(machine), "oauth");
}

/** Our own file, then those that autorouter-mcp would have written. */
export function grantPaths(
  machine: Machine,
  { formerNames = [] }: LaunchableServer,
  spec: HttpSpec,
): [string, ...string[]] {
  const folder = grantsFolder(machine);
  return [
    join(folder, `${bindingOf(spec)}@${fileNamePart(new URL(spec.url).host)}.json`),
    ...formerNames.map((name) => join(folder, `${name.replace(/[^\w.-]/g, "_")}.json`)),
  ];
}

export function hasGrantChangedSince(machine: Machine, server: LaunchableServer, atMs: number): boolean {
  const paths = usesOAuth(server.spec) ? grantPaths(machine, server, server.spec) : [];
  return paths.some((path) => Math.floor(statIfPresent(path)?.mtimeMs ?? 0) > atMs);
}
