import { hasCode, messageOf } from "../../base/errors.ts";
import { OWNER_ONLY, replaceFile } from "../../base/files/edit.ts";
import { MIB, readText } from "../../base/files/read.ts";
import { parseJsonc } from "../../base/formats/jsonc.ts";
import type { Machine } from "../../base/machine.ts";
import { rememberSecrets } from "../../base/redact.ts";
import { type Grant, parseGrant, secretsOfGrant } from "./grant.ts";

/** A damaged file counts as no grant, and the next login replaces it. */
export function readGrantFile(_machine: Machine, path: string): { grant?: Grant; damage?: string } {
  try {
    const text = readText(path, MIB);
    const grant = text === undefined ? undefined : parseGrant(path, parseJsonc(path, text));
    rememberSecrets(secretsOfGrant(grant));
    return { grant };
  } catch (error) {
    if (hasCode(error, "bad-file", "too-large")) return { damage: messageOf(error) };
    throw error;
  }
}

export function writeGrantFile(_machine: Machine, path: string, grant: Grant): void {
  rememberSecrets(secretsOfGrant(grant));
  replaceFile(path, `${JSON.stringify(grant, undefined, 2)}\n`, OWNER_ONLY);
}
