import { checkResourceAllowed } from "@modelcontextprotocol/sdk/shared/auth-utils.js";
import type { Problem } from "../../base/errors.ts";
import type { Machine } from "../../base/machine.ts";
import type { HttpSpec, LaunchableServer } from "../../config/server-spec.ts";
import type { Grant } from "./grant.ts";
import { readGrantFile } from "./grant-file.ts";
import { bindingOf, grantPaths, usesOAuth } from "./grant-paths.ts";

/** Where one server's grant is kept. */
export class GrantPlace {
  readonly machine: Machine;
  readonly binding: string;
  readonly paths: readonly [string, ...string[]];
  readonly #url: string;
  readonly #isFromRepository: boolean;

  constructor(machine: Machine, server: LaunchableServer, spec: HttpSpec) {
    this.machine = machine;
    this.#url = spec.url;
    this.#isFromRepository = server.isFromRepository ?? false;
    this.binding = bindingOf(spec);
    this.paths = grantPaths(machine, server, spec);
  }

  /** The grant at `path`, if it is this server's. */
  at(path: string): Grant | undefined {
    const { grant } = readGrantFile(this.machine, path);
    if (!grant || grant.boundTo !== undefined) return grant?.boundTo === this.binding ? grant : undefined;
    const resource = grant.discovery?.resourceMetadata?.resource;
    // Only the file's name ties this grant to the server, and a repository can give its server any name.
    if (resource === undefined) return this.#isFromRepository ? undefined : grant;
    const isOwn =
      URL.canParse(resource) && checkResourceAllowed({ requestedResource: this.#url, configuredResource: resource });
    return isOwn ? grant : undefined;
  }

  /** The file that holds the server's grant, or else the one where a new grant goes. */
  get path(): string {
    return this.paths.find((path) => this.at(path)) ?? this.paths[0];
  }

  read(): Grant | undefined {
    return this.at(this.path);
  }

  /** A problem for each damaged file that might hold the server's grant. */
  problems(): Problem[] {
    return this.paths.flatMap((path) => {
      const { damage } = readGrantFile(this.machine, path);
      return damage
        ? { message: `A grant is ignored. ${damage}`, fix: "Mend or remove the file, or sign in again." }
        : [];
    });
  }
}

export function grantPlaceOf(machine: Machine, server: LaunchableServer): GrantPlace | undefined {
  return usesOAuth(server.spec) ? new GrantPlace(machine, server, server.spec) : undefined;
}
