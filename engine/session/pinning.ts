import { messageOf, type Problem, RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { objectOf } from "../base/formats/json.ts";
import { commandFor, oneLine } from "../base/text.ts";
import { isSameDefinition, type Pin, pinOf } from "../capability/pin.ts";
import type { Capability } from "../capability/types.ts";
import type { PinStore } from "../catalog/pin-store.ts";
import type { Listed } from "../catalog/server-lists.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";

/** Says that a tool is not what was pinned. */
export interface Flag extends Problem {
  readonly id: string;
  /** It is neither shown nor run until a person approves it. */
  readonly isHeld: boolean;
}

export interface ToolChange {
  readonly id: string;
  readonly server: RoutedServer;
  readonly pinned: Pin;
  readonly present: Pin;
}

export function heldError({ message, fix }: Flag): RouterError {
  return new RouterError("refused", message, { fix });
}

/** Applies `pinTools`: remembers each tool as first seen, and tells when it is no longer that. */
export class Pinning {
  readonly #workspace: () => Workspace;
  readonly #store: PinStore;

  constructor(workspace: () => Workspace, store: PinStore) {
    this.#workspace = workspace;
    this.#store = store;
  }

  get problems(): Problem[] {
    return this.#store.problem ? [this.#store.problem] : [];
  }

  /** Pins the tools that have no pin. The previous list goes first: it was seen earlier, perhaps with pinning off. */
  see(server: RoutedServer, { listing, previous }: Listed): void {
    if (this.#workspace().settings.pinTools === "off") return;
    const tools = [...(previous?.items ?? []), ...listing.items].filter(({ kind }) => kind === "tool");
    this.#store.addNew(server, tools.map(pinOf));
  }

  flagOf(capability: Capability): Flag | undefined {
    const { id } = capability;
    const isHeld = this.#workspace().settings.pinTools === "block";
    const flag = (cause: string, fix: string): Flag => ({
      id,
      isHeld,
      message: `${oneLine(id)} ${isHeld ? "is held: it " : ""}${cause}`,
      fix,
    });
    try {
      if (!this.changeOf(capability)) return undefined;
      const command = commandFor("approve", id);
      return flag("has changed its description or schema.", `The user can review that with: ${command}`);
    } catch (error) {
      const fix = "Mend that file, or delete it and run: autorouter reindex";
      return flag(`cannot be compared with its pin. ${messageOf(error)}`, fix);
    }
  }

  /** Takes the held tools out of `items`, and gives the flags of all. */
  screen<Item>(items: readonly Item[], capabilityOf: (item: Item) => Capability): { kept: Item[]; flags: Flag[] } {
    const flags = items.map((item) => this.flagOf(capabilityOf(item)));
    return { kept: items.filter((_, at) => !flags[at]?.isHeld), flags: flags.filter((flag) => flag !== undefined) };
  }

  /** Throws if the pins cannot be read. */
  changeOf(capability: Capability): ToolChange | undefined {
    const server = this.#serverOf(capability);
    if (!server) return undefined;
    const present = pinOf(capability);
    const pinned = this.#store.get(server, capability.name);
    return pinned && !isSameDefinition(pinned, present) ? { id: capability.id, server, pinned, present } : undefined;
  }

  /** The annotations that a tool was pinned with, if it has a pin. */
  pinnedHints(capability: Capability): JsonObject | undefined {
    const server = this.#serverOf(capability);
    const pinned = server && this.#store.get(server, capability.name);
    return pinned && objectOf(pinned.hints);
  }

  /** Pins exactly what `changes` showed, whatever the server has come to say since. */
  async approve(changes: readonly ToolChange[]): Promise<void> {
    for (const server of new Set(changes.map((change) => change.server))) {
      const approved = changes.filter((change) => change.server === server).map(({ present }) => present);
      await this.#store.replace(server, approved);
    }
  }

  #serverOf({ kind, server }: Capability): RoutedServer | undefined {
    const { settings, servers } = this.#workspace();
    return kind === "tool" && settings.pinTools !== "off" ? servers.get(server ?? "") : undefined;
  }
}
