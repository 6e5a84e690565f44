import { checkResourceAllowed } from "@modelcontextprotocol/sdk/shared/auth-utils.js";
import type { Problem } from "../../base/errors.ts";
import type { Machine } from "../../base/machine.ts";
import { fewOf } from "../../base/text.ts";
import type { HttpSpec, LaunchableServer, Login } from "../../config/server-spec.ts";
import type { Grant } from "./grant.ts";
import { peekGrantFile, readGrantFile } from "./grant-file.ts";
import { bindingOf, grantPaths, loginBindingOf, loginOf, usesOAuth } from "./grant-paths.ts";
import { isSameLogin, type Keepers, keepersOf } from "./kept-grants.ts";

function loginText({ name, folder }: Login): string {
  return folder === undefined ? name : `${name} in ${folder}`;
}

/** Where one server's grant is kept. */
export class GrantPlace {
  readonly machine: Machine;
  readonly login: Login;
  /** The first is the login's own. The others were written by earlier releases, and may be another login's. */
  readonly paths: readonly [string, ...string[]];
  readonly #server: LaunchableServer;
  readonly #spec: HttpSpec;

  constructor(machine: Machine, server: LaunchableServer, spec: HttpSpec) {
    this.machine = machine;
    this.login = loginOf(server);
    this.paths = grantPaths(machine, server, spec);
    this.#server = server;
    this.#spec = spec;
  }

  /** The `boundTo` of this server's grant, if it is stored at `path`. */
  bindingAt(path: string): string {
    return path === this.paths[0] ? loginBindingOf(this.#server, this.#spec) : bindingOf(this.#spec);
  }

  /** Whether the file at `path` holds this server's grant. It never asks the keychain. */
  isAt(path: string): boolean {
    if (!this.#isForAddress(path)) return false;
    return path === this.paths[0] || this.#isAmong(this.keepersAt(path).keptBy);
  }

  /** The grant at `path`, if it is this server's. */
  at(path: string): Grant | undefined {
    const grant = this.isAt(path) ? readGrantFile(this.machine, path).grant : undefined;
    return grant && this.#isForAddress(path, grant) ? grant : undefined;
  }

  /** The file that holds the server's grant, or else the one where a new grant goes. */
  get path(): string {
    return this.paths.find((path) => this.isAt(path)) ?? this.paths[0];
  }

  read(): Grant | undefined {
    return this.at(this.path);
  }

  /** As `read`, without the keychain. Of an encrypted grant it gives only the fields that are no secret. */
  peek(): Grant | undefined {
    const { path } = this;
    return this.isAt(path) ? peekGrantFile(path).grant : undefined;
  }

  /** Whether its grant is from an earlier release, and other folders' servers of its name still use that. */
  get isShared(): boolean {
    return this.#sharers().length > 0;
  }

  /** What the person should know about a grant from an earlier release that several servers used. */
  get note(): string | undefined {
    if (this.peek()) {
      const others = this.#sharers().map(({ folder }) => folder ?? "the global one");
      return others.length > 0
        ? `It shares an earlier login with ${fewOf(others)}. A new login is its own.`
        : undefined;
    }
    const records = this.paths.slice(1).flatMap((path) => (this.#isForAddress(path) ? this.keepersAt(path) : []));
    const keeper = records.find(({ lostBy }) => this.#isAmong(lostBy))?.keptBy[0];
    return keeper && `It used to share one login with ${loginText(keeper)}, which keeps it.`;
  }

  /** Who keeps the grant of an earlier release that is at `path`. */
  keepersAt(path: string): Keepers {
    const usesIt = (server: LaunchableServer): boolean =>
      usesOAuth(server.spec) &&
      bindingOf(server.spec) === bindingOf(this.#spec) &&
      grantPaths(this.machine, server, server.spec).includes(path);
    return keepersOf(this.machine, path, () => {
      const users = this.#server.everywhere?.(this.machine).filter(usesIt) ?? [];
      return users.length > 0 ? users : [this.#server];
    });
  }

  /** A problem for each damaged file that might hold the server's grant. */
  problems(read = (path: string) => readGrantFile(this.machine, path)): Problem[] {
    return this.paths.flatMap((path) => {
      const { damage } = read(path);
      return damage
        ? { message: `A grant is ignored. ${damage}`, fix: "Mend or remove the file, or sign in again." }
        : [];
    });
  }

  #isAmong(logins: readonly Login[]): boolean {
    return logins.some((login) => isSameLogin(login, this.login));
  }

  #sharers(): Login[] {
    const { path } = this;
    return path === this.paths[0] ? [] : this.keepersAt(path).keptBy.filter((it) => !isSameLogin(it, this.login));
  }

  /** Whether the grant at `path` was given for this server's address. */
  #isForAddress(path: string, grant = peekGrantFile(path).grant): boolean {
    if (!grant || grant.boundTo !== undefined) return grant?.boundTo === this.bindingAt(path);
    const resource = grant.discovery?.resourceMetadata?.resource;
    // Only the file's name ties this grant to the server, and a repository can give its server any name.
    if (resource === undefined) return !this.#server.isFromRepository;
    const { url } = this.#spec;
    return URL.canParse(resource) && checkResourceAllowed({ requestedResource: url, configuredResource: resource });
  }
}

export function grantPlaceOf(machine: Machine, server: LaunchableServer): GrantPlace | undefined {
  return usesOAuth(server.spec) ? new GrantPlace(machine, server, server.spec) : undefined;
}
