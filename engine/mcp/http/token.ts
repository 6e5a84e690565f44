import { chmodSync } from "node:fs";
import { join } from "node:path";
import { randomHex } from "../../base/digest.ts";
import { type Problem, RouterError } from "../../base/errors.ts";
import { OWNER_ONLY, rewriteFile } from "../../base/files/edit.ts";
import { readText, statIfPresent } from "../../base/files/read.ts";
import { type Machine, stateDir } from "../../base/machine.ts";

export const TOKEN_VARIABLE = "AUTOROUTER_HTTP_TOKEN";
const TOKEN_BYTES = 32;
const MAX_FILE_BYTES = 1024 * 1024;
/** Node refuses a request whose headers are over 16 KiB. */
const TOKEN = /^[\x21-\x7e]{1,4096}$/;

export interface Token {
  readonly value: string;
  /** The variable or the file that has it. */
  readonly source: string;
  readonly warning?: Problem;
}

function checked(text: string, source: string, fix: string): Token {
  const value = text.trim();
  if (TOKEN.test(value)) return { value, source };
  const message = `${source}: must hold the token alone, as one word of at most 4096 ASCII characters.`;
  throw new RouterError("bad-config", message, { fix });
}

/** The token that clients must send. Without the variable, one is made at the first start and kept. */
export async function httpToken(machine: Machine): Promise<Token> {
  const given = machine.env[TOKEN_VARIABLE]?.trim();
  if (given) return checked(given, TOKEN_VARIABLE, "Unset it to have one made.");
  const path = join(stateDir(machine), "http-token");
  if (!statIfPresent(path)) await rewriteFile(path, (text) => text ?? `${randomHex(TOKEN_BYTES)}\n`, OWNER_ONLY);
  const token = checked(readText(path, MAX_FILE_BYTES) ?? "", path, "Delete it to have one made.");
  if (machine.platform === "win32" || !((statIfPresent(path)?.mode ?? 0) & 0o077)) return token;
  chmodSync(path, OWNER_ONLY);
  const message = `${path} was open to other users, and now is not.`;
  return { ...token, warning: { message, fix: "If one may have read it, delete it to have a new token made." } };
}
