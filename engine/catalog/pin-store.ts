import { join } from "node:path";
import { digest } from "../base/digest.ts";
import { type Problem, problemOf, RouterError } from "../base/errors.ts";
import { editFile, OWNER_ONLY } from "../base/files/edit.ts";
import { SourceFiles } from "../base/files/source-files.ts";
import { ofVersion } from "../base/formats/document.ts";
import { objectOf } from "../base/formats/json.ts";
import { parseJsonc } from "../base/formats/jsonc.ts";
import { type Machine, stateDir } from "../base/machine.ts";
import { fileNamePart } from "../base/text.ts";
import type { Pin } from "../capability/pin.ts";
import type { ServerSpec } from "../config/server-spec.ts";

type Pins = ReadonlyMap<string, Pin>;

type PinnedServer = { readonly name: string } & ({ readonly spec: ServerSpec } | { readonly pinsName: string });

/** A server's file, which is parsed only when its text alone cannot answer. */
interface PinFile {
  readonly files: SourceFiles;
  readonly text: string | undefined;
  pins?: Pins;
  /** How often its text has been searched. */
  scans?: number;
}

const FORMAT_VERSION = 1;
/** Past this many searches of a file's text, as when every tool is listed, parsing it once is cheaper. */
const MAX_SCANS = 64;

/** The name of a server's file. It leaves out variables and headers, so that a renewed token does not make every tool new. */
export function pinsNameOf(server: PinnedServer): string {
  if ("pinsName" in server) return server.pinsName;
  const { name, spec } = server;
  const target = spec.transport === "stdio" ? [spec.command, spec.args, spec.cwd ?? null] : [spec.url];
  return `${fileNamePart(name)}-${digest(JSON.stringify([name, ...target]))}`;
}

export function pinsPath(machine: Machine, server: PinnedServer): string {
  return join(stateDir(machine), "pins", `${pinsNameOf(server)}.json`);
}

export function pinsText(server: string, tools: readonly Pin[]): string {
  return `${JSON.stringify({ version: FORMAT_VERSION, server, tools }, undefined, 2)}\n`;
}

/** How `pinsText` begins a pin. No other part of it is indented so, and no string holds a line break. */
function openingOf({ name, description, schemaText }: Pin): string {
  return `\n${JSON.stringify({ name, description, schemaText }, undefined, 2).slice(0, -2).replace(/^/gm, "    ")}`;
}

function isPin(value: unknown): value is Pin {
  const { name, description, schemaText } = objectOf(value);
  return [name, description, schemaText].every((field) => typeof field === "string");
}

function parsePins(path: string, text: string | undefined): Map<string, Pin> {
  if (!text) return new Map();
  const { tools } = ofVersion(path, parseJsonc(path, text), FORMAT_VERSION);
  if (!Array.isArray(tools) || !tools.every(isPin))
    throw new RouterError("bad-file", `${path}: is not a list of pins.`);
  return new Map(tools.map((pin) => [pin.name, pin]));
}

/** The pins of each server's tools, a file for each server. They are what a person has accepted, so they are no cache. */
export class PinStore {
  readonly #machine: Machine;
  readonly #paths = new WeakMap<PinnedServer, string>();
  readonly #read = new Map<string, PinFile>();
  /** First sightings that are on their way to the disk, or could not be saved. They hold for this process all the same. */
  readonly #unsaved = new Map<string, Pins>();
  #saving: Promise<void> = Promise.resolve();
  /** Why the last sighting could not be saved. */
  problem: Problem | undefined;

  constructor(machine: Machine) {
    this.#machine = machine;
  }

  #pathOf(server: PinnedServer): string {
    let path = this.#paths.get(server);
    if (path === undefined) {
      path = pinsPath(this.#machine, server);
      this.#paths.set(server, path);
    }
    return path;
  }

  /** A quick yes for a tool that is pinned to the letter. Parsing a large server's file would be most of a search. */
  holdsVerbatim(server: PinnedServer, pin: Pin): boolean {
    const file = this.#file(this.#pathOf(server));
    const { text, pins, scans = 0 } = file;
    if (pins || scans === MAX_SCANS) return false;
    file.scans = scans + 1;
    const isAsWritten = text?.startsWith(`{\n  "version": ${FORMAT_VERSION},\n`) && text.endsWith("\n}\n");
    return isAsWritten === true && text?.includes(openingOf(pin)) === true;
  }

  /** Throws if the server's file is damaged. */
  get(server: PinnedServer, tool: string): Pin | undefined {
    const path = this.#pathOf(server);
    return this.#saved(path).get(tool) ?? this.#unsaved.get(path)?.get(tool);
  }

  /** Pins, in the background, those of `seen` that have no pin yet. Of two with one name, the first counts. */
  addNew(server: PinnedServer, seen: readonly Pin[]): void {
    const path = this.#pathOf(server);
    const unsaved = new Map(this.#unsaved.get(path));
    for (const pin of seen) if (!unsaved.has(pin.name)) unsaved.set(pin.name, pin);
    this.#unsaved.set(path, unsaved);
    this.#saving = this.#saving.then(async () => {
      try {
        const saved = this.#saved(path);
        const isNew = [...unsaved.keys()].some((name) => !saved.has(name));
        if (isNew) await this.#edit(server, (pins) => new Map([...unsaved, ...pins]));
        if (this.#unsaved.get(path) === unsaved) this.#unsaved.delete(path);
      } catch (error) {
        this.problem = problemOf(error);
      }
    });
  }

  replace(server: PinnedServer, approved: readonly Pin[]): Promise<void> {
    return this.#edit(server, (pins) => new Map([...pins, ...approved.map((pin) => [pin.name, pin] as const)]));
  }

  close(): Promise<void> {
    return this.#saving;
  }

  #file(path: string): PinFile {
    const known = this.#read.get(path);
    if (known?.files.isCurrent()) return known;
    const files = new SourceFiles();
    const file = { files, text: files.text(path) };
    this.#read.set(path, file);
    return file;
  }

  #saved(path: string): Pins {
    const file = this.#file(path);
    file.pins ??= parsePins(path, file.text);
    return file.pins;
  }

  async #edit(server: PinnedServer, change: (pins: Pins) => Pins): Promise<void> {
    const path = this.#pathOf(server);
    await editFile(path, {
      change: (text) => pinsText(server.name, [...change(parsePins(path, text)).values()]),
      verify: (text) => parsePins(path, text),
      mode: OWNER_ONLY,
    });
  }
}
