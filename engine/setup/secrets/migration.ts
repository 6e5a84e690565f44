import { convertGrants, grantsToConvert } from "../../auth/store/grant-encryption.ts";
import { digest } from "../../base/digest.ts";
import { type Problem, RouterError } from "../../base/errors.ts";
import { editFile, OWNER_ONLY, refuseReadOnly } from "../../base/files/edit.ts";
import { editMembers } from "../../base/formats/jsonc-edit.ts";
import { lineEndOf, type MemberEdit } from "../../base/formats/splice.ts";
import type { Machine } from "../../base/machine.ts";
import { editKeychainRecord, readKeychainRecord } from "../../config/keychain-record.ts";
import { parseOwnJson } from "../../config/own-json.ts";
import { readSecret, storeSecret } from "../../secrets/keychain.ts";
import {
  bindingChange,
  filesWithCopies,
  isStillThere,
  keyOf,
  type Move,
  type PlainToken,
  plainTokensIn,
  reasonToStay,
  sourceOf,
  unmovableNotes,
} from "./migration-plan.ts";
import { keychainNames, keychainUses, labelOf, storedEntries } from "./stored-entries.ts";

/** What `secret migrate` will do, or has done. */
export interface Migration {
  readonly moves: readonly Move[];
  /** The files of grants that are not stored as `grantStore` says. */
  readonly grants: readonly string[];
  /** The files that still hold a moved token. */
  readonly copies: readonly string[];
  readonly notes: readonly Problem[];
}

/** Gives each token the first name that no entry or other token has, and that `isFree` accepts. */
async function named(
  machine: Machine,
  tokens: readonly PlainToken[],
  isFree: (name: string, value: string) => boolean | Promise<boolean>,
): Promise<Move[]> {
  const taken = new Set(keychainUses(storedEntries(machine)).keys());
  const moves: Move[] = [];
  for (const token of tokens) {
    for (const name of keychainNames(token.stored, keyOf(token.path))) {
      if (taken.has(name) || !(await isFree(name, token.value))) continue;
      taken.add(name);
      moves.push({ ...token, name });
      break;
    }
  }
  return moves;
}

/** Plans for these servers, or for all if none is named. It never asks the keychain. */
export async function planMigration(machine: Machine, servers: readonly string[]): Promise<Migration> {
  const all = storedEntries(machine);
  const unknown = servers.find((server) => !all.some(({ name }) => name === server));
  if (unknown !== undefined) {
    throw new RouterError("usage", `Your config and accounts have no server named ${unknown}.`, {
      fix: "A server in a harness's file must be adopted first.",
    });
  }
  const entries = all.filter(({ name }) => servers.length === 0 || servers.includes(name));
  const notes = unmovableNotes(entries);
  const tokens = entries.flatMap((stored) => {
    const plain = plainTokensIn(stored);
    const reason = plain.length > 0 && reasonToStay(machine, stored);
    if (reason) notes.push({ message: `${labelOf(stored)} stays as it is: ${reason}.` });
    return reason ? [] : plain;
  });
  const { secrets } = readKeychainRecord(machine);
  const moves = await named(
    machine,
    tokens,
    (name, value) => !Object.hasOwn(secrets, name) || secrets[name]?.digest === digest(value),
  );
  return { moves, grants: grantsToConvert(machine), copies: filesWithCopies(machine, moves), notes };
}

function replaceTokens(file: string, moves: readonly Move[]): Promise<boolean> {
  return editFile(file, {
    change(text) {
      const document = parseOwnJson(file, text);
      if (!moves.every((move) => isStillThere(document, move))) {
        throw new RouterError("cannot-write", `${file}: has just been changed by another program.`, {
          fix: "Run the command again.",
        });
      }
      const edits = moves.map((move): MemberEdit => [[...move.stored.path, ...move.path], sourceOf(move)]);
      return editMembers(file, text, edits, lineEndOf(text));
    },
    verify: (text) => parseOwnJson(file, text),
    mode: OWNER_ONLY,
  });
}

/**
 * Every value is stored and read back before any file loses it, so a run that fails or is killed can be repeated. A name
 * that the keychain has with another value is passed over.
 */
export async function migrate(machine: Machine, plan: Migration): Promise<Migration> {
  const files = new Set(plan.moves.map(({ stored }) => stored.config));
  for (const file of files) refuseReadOnly(file);
  const moves = await named(
    machine,
    plan.moves,
    async (name, value) => ((await readSecret(machine, name)) ?? value) === value,
  );
  for (const { name, value } of moves) await storeSecret(machine, name, value);
  const movesOf = (isMeant: (move: Move) => boolean): Move[] => moves.filter(isMeant);
  const bindings = [...new Set(moves.map(({ stored }) => stored))].flatMap((stored) =>
    bindingChange(
      machine,
      stored,
      movesOf((move) => move.stored === stored),
    ),
  );
  if (moves.length > 0) {
    await editKeychainRecord(machine, (record) => {
      for (const { name, path, value } of moves) record.secrets[name] = { key: keyOf(path), digest: digest(value) };
      Object.assign(record.bindings, Object.fromEntries(bindings));
    });
  }
  for (const file of files)
    await replaceTokens(
      file,
      movesOf(({ stored }) => stored.config === file),
    );
  return { ...plan, moves, grants: await convertGrants(machine) };
}
