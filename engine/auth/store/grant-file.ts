import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { hasCode, messageOf, RouterError } from "../../base/errors.ts";
import { OWNER_ONLY, replaceFile } from "../../base/files/edit.ts";
import { MAX_CONFIG_BYTES, MIB, readText } from "../../base/files/read.ts";
import { type JsonObject, objectOf } from "../../base/formats/json.ts";
import { parseJsonc } from "../../base/formats/jsonc.ts";
import type { Machine } from "../../base/machine.ts";
import { rememberSecrets } from "../../base/redact.ts";
import { firstIssue } from "../../config/issues.ts";
import { parseOwnJson } from "../../config/own-json.ts";
import { configSchema } from "../../config/schema.ts";
import { userConfigPath } from "../../config/user-path.ts";
import { type Grant, parseGrant, secretsOfGrant } from "./grant.ts";
import { currentKey, type GrantKey, KEY_NAME, keyNow } from "./grant-key.ts";

// A grant's file is plain JSON. With `grantStore: "keychain"` it keeps a few fields, and the rest is in `encrypted`.

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

function encrypted(grant: Grant, { name, bytes }: GrantKey): JsonObject {
  const { boundTo, grantedAt, identity, ...secret } = grant;
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, bytes, nonce);
  const data = Buffer.concat([nonce, cipher.update(JSON.stringify(secret)), cipher.final(), cipher.getAuthTag()]);
  // A grant of autorouter-mcp has no `boundTo` yet, and only this tells which server it is for.
  const discovery = boundTo === undefined ? grant.discovery : undefined;
  return { boundTo, grantedAt, identity, discovery, encrypted: { key: name, data: data.toString("base64") } };
}

function decrypted(machine: Machine, path: string, document: JsonObject): JsonObject {
  const { encrypted, ...open } = document;
  if (encrypted === undefined) return open;
  const damaged = new RouterError("bad-file", `${path}: its encrypted part is damaged.`);
  const name = keyNameIn(document);
  if (!name) throw damaged;
  const key = keyNow(machine, name);
  if (!key) throw new RouterError("bad-file", `${path}: its key is no longer in the keychain.`);
  try {
    const data = Buffer.from(String(objectOf(encrypted).data), "base64");
    const decipher = createDecipheriv(CIPHER, key.bytes, data.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
    decipher.setAuthTag(data.subarray(-TAG_BYTES));
    const text = Buffer.concat([decipher.update(data.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
    return { ...JSON.parse(text.toString()), ...open };
  } catch {
    throw damaged;
  }
}

/** The name of the key that a stored grant is encrypted with. */
export function keyNameIn(stored: JsonObject | undefined): string | undefined {
  return KEY_NAME.exec(String(objectOf(stored?.encrypted).key))?.[0];
}

interface GrantRead {
  readonly grant?: Grant;
  readonly damage?: string;
}

function read(path: string, open: (document: JsonObject) => JsonObject): GrantRead {
  try {
    const text = readText(path, MIB);
    const grant = text === undefined ? undefined : parseGrant(path, open(parseJsonc(path, text)));
    rememberSecrets(secretsOfGrant(grant));
    return { grant };
  } catch (error) {
    if (hasCode(error, "bad-file", "too-large")) return { damage: messageOf(error) };
    throw error;
  }
}

/**
 * A damaged file counts as no grant, as does one whose key is lost, and the next login replaces it. Throws
 * `secret-unavailable` if it is encrypted and the keychain is locked or absent.
 */
export function readGrantFile(machine: Machine, path: string): GrantRead {
  return read(path, (document) => decrypted(machine, path, document));
}

/** Never asks the keychain. Of an encrypted grant it gives `boundTo`, `grantedAt`, `identity` and `encrypted`. */
export function peekGrantFile(path: string): GrantRead {
  return read(path, (document) => document);
}

/** Only the user's own config decides this. If that cannot be read it throws, and so never chooses plain text. */
export function encryptsGrants(machine: Machine): boolean {
  const path = userConfigPath(machine);
  const { grantStore } = parseOwnJson(path, readText(path, MAX_CONFIG_BYTES) ?? "{}");
  const { data, error } = configSchema.shape.grantStore.safeParse(grantStore);
  if (error) throw new RouterError("bad-config", `${path}: grantStore: ${firstIssue(error).cause}.`);
  return data === "keychain";
}

export type GrantWriter = (path: string, grant: Grant) => void;

/**
 * Gets the key that writing a grant needs, if it needs one. Call it before a refresh token is spent or a person signs in,
 * so that a locked keychain loses neither.
 */
export async function grantWriter(machine: Machine, signal?: AbortSignal): Promise<GrantWriter> {
  const key = encryptsGrants(machine) ? await currentKey(machine, signal) : undefined;
  return (path, grant) => {
    rememberSecrets(secretsOfGrant(grant));
    replaceFile(path, `${JSON.stringify(key ? encrypted(grant, key) : grant, undefined, 2)}\n`, OWNER_ONLY);
  };
}
