import { messageOf, type Problem, RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { objectOf } from "../base/formats/json.ts";
import { oneLine, shellWord } from "../base/text.ts";
import type { Listing } from "../capability/listing.ts";
import { isSameDefinition, type Pin, pinOf } from "../capability/pin.ts";
import type { Capability } from "../capability/types.ts";
import { PinStore } from "../catalog/pin-store.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import type { ServerView, WorkspaceView } from "../workspace/types.ts";

/** Says that a tool is not what was pinned. */
export interface Flag extends Problem {
  readonly id: string;
  /** It is neither shown nor run until a person approves it. */
  readonly isHeld: boolean;
}

export interface ToolChange {
  readonly id: string;
  readonly server: ServerView;
  readonly pinned: Pin;
  readonly present: Pin;
}

export function heldError({ message, fix }: Flag): RouterError {
  return new RouterError("refused", message, { fix });
}

/** Applies `pinTools`: remembers each tool as first seen, and tells when it is no longer that. */
export class Pinning {
  readonly #workspace: () => WorkspaceView;
  readonly #store: PinStore;
  /** A new list or config makes new objects, so calls to a tool that matched its pin need not look at the disk again. */
  readonly #matched = new WeakSet<Capability>();

  constructor(workspace: () => WorkspaceView) {
    this.#workspace = workspace;
    this.#store = new PinStore(workspace().machine);
  }

  get problems(): Problem[] {
    return this.#store.problem ? [this.#store.problem] : [];
  }

  /** `cached` is the list that `listing` replaces. It was seen first, perhaps under another name or with pinning off. */
  see(server: LaunchableServer, listing: Listing, cached: Listing | undefined): void {
    if (this.#workspace().settings.pinTools === "off") return;
    const tools = [...(cached?.items ?? []), ...listing.items].filter(({ kind }) => kind === "tool");
    this.#store.addNew(server, tools.map(pinOf));
  }

  flagOf(capability: Capability): Flag | undefined {
    const server = this.#serverOf(capability);
    if (!server || this.#matched.has(capability)) return undefined;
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
      const command = `autorouter approve ${shellWord(id)}`;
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
    const pinned = this.#store.holdsVerbatim(server, present) ? present : this.#store.get(server, capability.name);
    if (!pinned) return undefined;
    if (!isSameDefinition(pinned, present)) return { id: capability.id, server, pinned, present };
    this.#matched.add(capability);
    return undefined;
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

  close(): Promise<void> {
    return this.#store.close();
  }

  #serverOf({ kind, server }: Capability): ServerView | undefined {
    const { settings, servers } = this.#workspace();
    return kind === "tool" && settings.pinTools !== "off" ? servers.get(server ?? "") : undefined;
  }
}
