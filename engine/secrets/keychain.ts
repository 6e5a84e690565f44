import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { builtFile } from "../../wasm/built-files.ts";
import { eitherSignal } from "../base/abort.ts";
import { timeoutSignal, timerMs } from "../base/clock.ts";
import { digest } from "../base/digest.ts";
import { AS_PLAIN_NODE, joinedEnv } from "../base/environment.ts";
import { hasCode, messageOf, RouterError } from "../base/errors.ts";
import { MIB } from "../base/files/read.ts";
import { tryParse } from "../base/formats/json.ts";
import type { Machine } from "../base/machine.ts";
import { rememberSecrets } from "../base/redact.ts";
import { clip, oneLine } from "../base/text.ts";
import { editKeychainRecord, readKeychainRecord } from "../config/keychain-record.ts";
import { KEYCHAIN_NAME, KEYCHAIN_NAME_RULE } from "../config/secret-source.ts";
import { type ProgramRun, runProgram } from "../processes/program-run.ts";
import { secretUnavailable, UNDER_A_HARNESS } from "./unavailable.ts";
import { inTurn } from "./unlock-queue.ts";

// The system keychain. Each request runs in a process of its own (workers/keychain-process.ts), because the native
// library cannot be interrupted while an unlock dialog waits, and finds its bus in the process's own environment.

/** The keychain's `service` of the values that entries name, and of the key that encrypts grants. */
export const SECRETS = "autorouter";
export const GRANT_KEYS = "autorouter-grants";

export interface KeychainRequest {
  readonly action: "get" | "set" | "remove" | "list";
  readonly service: typeof SECRETS | typeof GRANT_KEYS;
  readonly name?: string;
  readonly value?: string;
}

export interface KeychainAnswer {
  /** Of `get`. Absent if there is no such item. */
  readonly value?: string;
  /** The items that `list` found, or that `remove` removed. */
  readonly names?: readonly string[];
  readonly failure?: { readonly stage: "load" | "use"; readonly message: string };
}

export interface Patience {
  readonly signal?: AbortSignal;
  readonly limitSec?: number;
}

/** Long enough for a person to answer an unlock dialog. */
export const UNLOCK_LIMIT_SEC = 30;
export const MAX_SECRET_CHARS = 64 * 1024;

const UNLOCK = "Unlock the keychain, and try again.";

/** Whether there is a keychain to ask. Given no address of a session bus, the library would guess one or start its own. */
function hasKeychain({ env, platform }: Machine): boolean {
  if (platform === "darwin" || platform === "win32" || env.DBUS_SESSION_BUS_ADDRESS) return true;
  return !!env.XDG_RUNTIME_DIR && existsSync(join(env.XDG_RUNTIME_DIR, "bus"));
}

function runOf(machine: Machine, request: KeychainRequest): ProgramRun {
  if (!hasKeychain(machine)) {
    throw secretUnavailable(
      "The keychain cannot be reached: there is no session bus, since DBUS_SESSION_BUS_ADDRESS is not set.",
      `It needs a desktop session with a secret service, such as GNOME Keyring. ${UNDER_A_HARNESS}`,
    );
  }
  const script = builtFile("keychain-process.cjs");
  return {
    path: process.execPath,
    args: [script],
    env: AS_PLAIN_NODE,
    cwd: dirname(script),
    input: JSON.stringify(request),
    maxOutputChars: MIB,
  };
}

function answerIn(stdout: string): KeychainAnswer {
  const answer = tryParse(stdout.slice(stdout.lastIndexOf("\n") + 1)) as KeychainAnswer | undefined;
  if (!answer) throw secretUnavailable("The keychain cannot be used: the process that asks it gave no answer.");
  if (answer.value) rememberSecrets([answer.value]);
  if (!answer.failure) return answer;
  const reason = clip(oneLine(answer.failure.message), 300);
  if (answer.failure.stage === "use") {
    throw secretUnavailable(`The keychain is locked, or cannot be reached (${reason}).`, UNLOCK);
  }
  throw secretUnavailable(
    `The keychain cannot be used: the optional package @napi-rs/keyring does not load (${reason}).`,
    'Install autorouter again with its optional dependencies, then run "autorouter init".',
  );
}

function unanswered(limitSec: number): RouterError {
  return secretUnavailable(`The keychain did not answer in ${limitSec} s. It may be locked.`, UNLOCK);
}

/** Throws `secret-unavailable` if the keychain is absent or locked. It never turns to another store. */
export function askKeychain(
  machine: Machine,
  request: KeychainRequest,
  { signal, limitSec = UNLOCK_LIMIT_SEC }: Patience = {},
): Promise<KeychainAnswer> {
  const ask = async (): Promise<KeychainAnswer> => {
    const run = runOf(machine, request);
    const limit = timeoutSignal(machine.clock, timerMs(limitSec));
    const { stdout } = await runProgram(machine, run, eitherSignal(limit, signal)).catch((error: unknown) => {
      signal?.throwIfAborted();
      throw limit.aborted
        ? unanswered(limitSec)
        : secretUnavailable(`The keychain cannot be used: ${messageOf(error)}.`);
    });
    return answerIn(stdout);
  };
  return inTurn(`keychain ${machine.home}`, ask, () => true, signal);
}

/** As `askKeychain`, for a command that has nothing else to do meanwhile. It blocks the thread, up to the time limit. */
export function askKeychainNow(machine: Machine, request: KeychainRequest): KeychainAnswer {
  const { path, args, env, cwd, input } = runOf(machine, request);
  // Loaded here, since `status` reads grants and starts no process.
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  const { stdout, error } = spawnSync(path, args, {
    env: joinedEnv(machine, machine.env, env),
    cwd,
    input,
    encoding: "utf8",
    timeout: timerMs(UNLOCK_LIMIT_SEC),
    killSignal: "SIGKILL",
    windowsHide: true,
  });
  if (hasCode(error, "ETIMEDOUT")) throw unanswered(UNLOCK_LIMIT_SEC);
  return answerIn(stdout ?? "");
}

/** Stores a value, and reads it back to be sure. */
export async function storeItem(
  machine: Machine,
  item: Required<Omit<KeychainRequest, "action">>,
  patience?: Patience,
): Promise<void> {
  const { value, ...place } = item;
  rememberSecrets([value]);
  await askKeychain(machine, { action: "set", ...item }, patience);
  if ((await askKeychain(machine, { action: "get", ...place }, patience)).value === value) return;
  throw secretUnavailable(`The keychain did not keep the value of ${item.name}.`);
}

export function checkSecretName(name: string): void {
  if (KEYCHAIN_NAME.test(name)) return;
  throw new RouterError("usage", `A secret's name is ${KEYCHAIN_NAME_RULE}.`);
}

/** Stores the value of `{"keychain": name}`, in place of any that it had. */
export async function storeSecret(machine: Machine, name: string, value: string): Promise<void> {
  checkSecretName(name);
  if (!value.trim()) throw new RouterError("usage", "The value is empty, so nothing is stored.");
  if (value.includes("\0") || value.length > MAX_SECRET_CHARS) {
    throw new RouterError("usage", "A secret is text of up to 64 KiB, with no NUL character.");
  }
  await storeItem(machine, { service: SECRETS, name, value });
  await editKeychainRecord(machine, ({ secrets }) => {
    if (secrets[name]?.digest !== digest(value)) secrets[name] = {};
  });
}

/** Returns whether there was one. */
export async function removeSecret(machine: Machine, name: string): Promise<boolean> {
  checkSecretName(name);
  const { names = [] } = await askKeychain(machine, { action: "remove", service: SECRETS, name });
  if (readKeychainRecord(machine).secrets[name])
    await editKeychainRecord(machine, ({ secrets }) => delete secrets[name]);
  return names.length > 0;
}

export async function secretNames(machine: Machine): Promise<readonly string[]> {
  return (await askKeychain(machine, { action: "list", service: SECRETS })).names ?? [];
}

/** Undefined if the keychain has none of that name. */
export async function readSecret(machine: Machine, name: string, patience?: Patience): Promise<string | undefined> {
  return (await askKeychain(machine, { action: "get", service: SECRETS, name }, patience)).value;
}
