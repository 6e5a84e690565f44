import { join, relative, sep } from "node:path";
import { canonicalDigest } from "../base/digest.ts";
import { editFile, OWNER_ONLY } from "../base/files/edit.ts";
import type { Project } from "../base/files/project.ts";
import type { SourceFiles } from "../base/files/source-files.ts";
import { ofVersion } from "../base/formats/document.ts";
import { type JsonObject, objectOf, valueAt } from "../base/formats/json.ts";
import { parseJsonc } from "../base/formats/jsonc.ts";
import { removeMember, setMember } from "../base/formats/jsonc-edit.ts";
import { type Machine, stateDir } from "../base/machine.ts";
import type { ServerSpec } from "../config/server-spec.ts";

/** A server or a set of settings in a repository's file, which takes effect only once the user has approved it. */
export interface Approvable {
  readonly kind: "server" | "settings";
  /** A server's name, or for settings their file's name. */
  readonly name: string;
  readonly file: string;
  /**
   * The entry or settings as written. An approval is a digest of this and `included`, so any change needs a new one.
   */
  readonly written: unknown;
  readonly included?: readonly string[];
}

type Named = Pick<Approvable, "kind" | "name" | "file">;

function approvalDigest({ written, included = [] }: Approvable): string {
  return canonicalDigest([written, ...included]);
}

const FORMAT_VERSION = 1;

function trustPath(machine: Machine): string {
  return join(stateDir(machine), "trust.json");
}

/** An approval's key path in trust.json. It uses the main checkout and a relative path, to hold in every worktree. */
function approvalPath({ root, mainRoot }: Project, { kind, name, file }: Named): string[] {
  const inFile = ["repositories", mainRoot, relative(root, file).replaceAll(sep, "/")];
  return kind === "server" ? [...inFile, "servers", name] : [...inFile, "settings"];
}

/** The stored approvals of one project. If trust.json cannot be read, it approves nothing. */
export class Approvals {
  readonly #machine: Machine;
  readonly #project: Project;
  readonly #files: SourceFiles;

  constructor(machine: Machine, project: Project, files: SourceFiles) {
    this.#machine = machine;
    this.#project = project;
    this.#files = files;
  }

  covers(item: Approvable): boolean {
    return valueAt(this.#record(), approvalPath(this.#project, item)) === approvalDigest(item);
  }

  /** Whether it has been approved, as it is now or as it once was. If trust.json cannot be read, it may have been. */
  hasRecordOf(item: Named): boolean {
    return valueAt(this.#record(), approvalPath(this.#project, item)) !== undefined || this.fault !== undefined;
  }

  /** The main checkouts in which anything has been approved. */
  get repositories(): string[] {
    return Object.keys(objectOf(this.#record().repositories));
  }

  /** Why `covers` could not read trust.json, if it could not. */
  get fault(): string | undefined {
    const path = trustPath(this.#machine);
    return this.#files.failures.find((it) => it.path === path)?.message;
  }

  /**
   * Whether `autorouter-mcp` approved this server. It recorded only a command line or a URL, so its approval does not
   * cover a server that also has `env` or headers.
   */
  coversByOldApproval(name: string, spec: ServerSpec): boolean {
    const path = join(stateDir(this.#machine), "approvals.json");
    const stored = objectOf(this.#files.attempt(() => this.#files.document(path), {})[this.#project.mainRoot])[name];
    if (spec.fetched) return false;
    if (spec.transport !== "stdio") return stored === `http:${spec.url}` && Object.keys(spec.headers).length === 0;
    const isSameCommand =
      typeof stored === "string" && stored.trim() === `stdio:${[spec.command, ...spec.args].join(" ")}`;
    return isSameCommand && Object.keys(spec.env).length === 0;
  }

  #record(): JsonObject {
    const path = trustPath(this.#machine);
    return this.#files.attempt(() => ofVersion(path, this.#files.document(path), FORMAT_VERSION), {});
  }
}

function editTrust(machine: Machine, change: (path: string, text: string) => string): Promise<boolean> {
  const path = trustPath(machine);
  return editFile(path, {
    change(text) {
      ofVersion(path, parseJsonc(path, text), FORMAT_VERSION);
      return change(path, text);
    },
    verify: (text) => parseJsonc(path, text),
    mode: OWNER_ONLY,
  });
}

export async function approve(machine: Machine, project: Project, items: readonly Approvable[]): Promise<void> {
  await editTrust(machine, (path, text) =>
    items.reduce(
      (next, item) => setMember(path, next, approvalPath(project, item), approvalDigest(item)),
      setMember(path, text, ["version"], FORMAT_VERSION),
    ),
  );
}

export async function revoke(machine: Machine, project: Project, items: readonly Approvable[]): Promise<void> {
  await editTrust(machine, (path, text) =>
    items.reduce((next, item) => removeMember(path, next, approvalPath(project, item)), text),
  );
}
