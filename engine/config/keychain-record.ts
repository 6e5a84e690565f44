import { join } from "node:path";
import * as z from "zod/mini";
import { digest } from "../base/digest.ts";
import { editFile, OWNER_ONLY } from "../base/files/edit.ts";
import { statIfPresent } from "../base/files/read.ts";
import { SourceFiles } from "../base/files/source-files.ts";
import { ofVersion } from "../base/formats/document.ts";
import { objectOf, tryParse } from "../base/formats/json.ts";
import { type Machine, stateDir } from "../base/machine.ts";
import type { ServerSpec } from "./server-spec.ts";

// What this home folder has put in the keychain. It holds no secret, and lets a search tell without the keychain that a
// migrated entry is still the server that it was.

export interface KeychainRecord {
  /** By name. One that `secret migrate` stored has, until it is replaced, the key that held it and a digest of its value. */
  readonly secrets: Record<string, { readonly key?: string; readonly digest?: string }>;
  /** By the binding of an entry whose header was migrated: the binding that its grants are stored under. */
  readonly bindings: Record<string, string>;
}

const FORMAT_VERSION = 1;

function recordIn(document: unknown): KeychainRecord {
  const secret = z.object({ key: z.optional(z.string()), digest: z.optional(z.string()) });
  const schema = z.object({ secrets: z.record(z.string(), secret), bindings: z.record(z.string(), z.string()) });
  return schema.safeParse(document).data ?? { secrets: {}, bindings: {} };
}

export function keychainRecordPath(machine: Machine): string {
  return join(stateDir(machine), "keychain.json");
}

/** By path, while the file is unchanged. Each entry of a config asks for it. */
const lastRead = new Map<string, { readonly files: SourceFiles; readonly record: KeychainRecord }>();

/** A file that is missing or damaged records nothing. */
export function readKeychainRecord(machine: Machine): KeychainRecord {
  const path = keychainRecordPath(machine);
  if (!statIfPresent(path)) return { secrets: {}, bindings: {} };
  const last = lastRead.get(path);
  if (last?.files.isCurrent()) return last.record;
  const files = new SourceFiles();
  const record = recordIn(files.attempt(() => ofVersion(path, files.document(path), FORMAT_VERSION), {}));
  lastRead.set(path, { files, record });
  return record;
}

export async function editKeychainRecord(machine: Machine, edit: (record: KeychainRecord) => void): Promise<void> {
  const path = keychainRecordPath(machine);
  const change = (text: string): string => {
    const record = recordIn(ofVersion(path, objectOf(tryParse(text)), FORMAT_VERSION));
    edit(record);
    return `${JSON.stringify({ version: FORMAT_VERSION, ...record }, undefined, 2)}\n`;
  };
  await editFile(path, { change, verify: JSON.parse, mode: OWNER_ONLY });
}

/** What a spec has to do with migrated values, whether it takes them from the keychain or still holds a copy. */
export function migrationOf(spec: ServerSpec, machine: Machine): Pick<ServerSpec, "migrated" | "formerBindings"> {
  const plain = spec.transport === "stdio" ? spec.env : spec.headers;
  if (!spec.fetched && Object.keys(plain).length === 0) return {};
  const { secrets, bindings } = readKeychainRecord(machine);
  const migrated = Object.entries(secrets).flatMap(([name, { key = "", digest: moved }]) => {
    const [source, copy] = [spec.fetched?.[key], plain[key]];
    const isFetched = source && "keychain" in source && source.keychain === name && !source.prefix;
    return moved && (isFetched || (typeof copy === "string" && digest(copy) === moved)) ? [[key, moved]] : [];
  });
  return {
    ...(migrated.length > 0 && { migrated: Object.fromEntries(migrated) }),
    ...(spec.fetched && Object.keys(bindings).length > 0 && { formerBindings: bindings }),
  };
}

/** A spec for comparing: each migrated value stands as its digest, so that it is equal to the copy in a harness's file. */
export function comparable<Spec extends ServerSpec>(spec: Spec): Spec {
  const { migrated } = spec;
  if (!migrated) return spec;
  const others = Object.entries(spec.fetched ?? {}).filter(([key]) => !Object.hasOwn(migrated, key));
  const values =
    spec.transport === "stdio" ? { env: { ...spec.env, ...migrated } } : { headers: { ...spec.headers, ...migrated } };
  return { ...spec, ...values, fetched: others.length > 0 ? Object.fromEntries(others) : undefined };
}
