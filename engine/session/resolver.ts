import { RouterError } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { serverOfId } from "../capability/id.ts";
import type { Catalog, WithGaps } from "../catalog/catalog.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { RequestOptions } from "../downstream/connections.ts";
import { CALL_RECHECK_MS, type LiveWorkspace } from "../workspace/live-workspace.ts";
import type { Callee, RoutedServer, Workspace } from "../workspace/types.ts";
import type { Allowance } from "./allowance.ts";
import type { Attempt } from "./attempts.ts";
import { HarnessNames, isHarnessName } from "./harness-names.ts";
import type { LoginGuard } from "./login-guard.ts";
import type { Lookup, Sought } from "./lookup.ts";
import { gapNamed, idsLike, unknownId, withFaults, withheldError } from "./not-found.ts";
import { PeopleOnly } from "./people-only.ts";

interface ResolverParts {
  readonly live: LiveWorkspace;
  readonly catalog: Catalog;
  readonly lookup: Lookup;
  readonly logins: LoginGuard;
  readonly allowance: Allowance;
}

/** Finds what an id names, or says why it names nothing. */
export class Resolver {
  readonly #parts: ResolverParts;
  readonly #peopleOnly = new PeopleOnly();
  readonly #harnessNames = new HarnessNames();

  constructor(parts: ResolverParts) {
    this.#parts = parts;
  }

  /** If a server must be started to find out, it stays up only for a `call`. */
  async resolve(id: string, call?: RequestOptions, attempt?: Attempt): Promise<Callee> {
    if (isHarnessName(id)) return this.resolve(await this.#idOfHarnessName(id), call, attempt);
    const { live } = this.#parts;
    const name = serverOfId(id);
    const recent = live.current(call ? CALL_RECHECK_MS : 0);
    const workspace = name !== undefined && recent.servers.has(name) ? recent : live.current();
    live.use(workspace);
    attempt?.asksFor(id);
    const server = name === undefined ? undefined : workspace.servers.get(name);
    const { capability, doubt, excluded }: Sought = server
      ? await this.#findIn(workspace, server, id, call)
      : { capability: (await this.readCatalog(workspace, [], (snapshot) => snapshot.get(id))).value };
    if (!server) await this.#peopleOnly.check(id, capability);
    if (capability) return { capability, server };
    attempt?.missed(id, excluded);
    throw withFaults(await this.#unknown(workspace, id, server ? undefined : name, doubt), workspace);
  }

  /** Reads the catalog, and notes which skills and commands it keeps from models. */
  readCatalog<Value>(
    workspace: Workspace,
    needed: readonly RoutedServer[],
    read: (snapshot: Snapshot) => Value,
  ): Promise<WithGaps<Value>> {
    return this.#parts.catalog.read(workspace, needed, (snapshot) => {
      this.#peopleOnly.see(snapshot);
      return read(snapshot);
    });
  }

  async #idOfHarnessName(name: string): Promise<string> {
    const { live, catalog, lookup, allowance } = this.#parts;
    const workspace = live.current();
    const id = await this.#harnessNames.idOf(name, workspace, {
      list: async (servers) => {
        await this.readCatalog(workspace, servers, () => undefined);
        return catalog.cached(live.last, servers);
      },
      listAgain: (server, isMeant) => lookup.search(workspace, server, ({ byId }) => [...byId.values()].find(isMeant)),
    });
    if (id === undefined) throw withFaults(await this.#unknown(workspace, name, undefined), workspace);
    const check = allowance.checkOnIds;
    if (!check) return id;
    throw new RouterError("refused", `${oneLine(name)} is not taken as an id, since ${check} goes by ids.`, {
      fix: `Use ${oneLine(id)}.`,
    });
  }

  #findIn(workspace: Workspace, server: RoutedServer, id: string, call?: RequestOptions): Promise<Sought> {
    const { lookup, logins } = this.#parts;
    const find = (): Promise<Sought> => lookup.find(workspace, server, id, call);
    return call ? logins.run(server, call, find) : find();
  }

  async #unknown(
    workspace: Workspace,
    id: string,
    unroutedServer: string | undefined,
    doubt?: string,
  ): Promise<RouterError> {
    const withheld = gapNamed(workspace, unroutedServer);
    if (withheld) return withheldError(withheld);
    const { value, problems } = await this.#parts.catalog.read(workspace, [], (snapshot) => idsLike(snapshot, id));
    return unknownId(id, value, problems, doubt);
  }
}
