// What passes between a session and the thread that runs its script. All of it is plain data.

import { RouterError } from "../base/errors.ts";
import { MIB } from "../base/files/read.ts";

export const SCRIPT_LIMITS = {
  codeBytes: 256 * 1024,
  /** Searches count too. */
  calls: 1000,
  memoryBytes: 64 * MIB,
  /** The time that it computes. Waiting for a call or a person does not count. */
  cpuSec: 30,
};

/** One use of `call` or `find`. `input` is the JSON of the list of its arguments. */
export interface ScriptRequest {
  readonly number: number;
  readonly kind: "call" | "find";
  readonly input: string;
}

/** For `find`, `json` is the hits. For `call`, it is the structured content, and without it `data` comes from `text`. */
export interface ScriptValue {
  readonly text?: string;
  readonly json?: string;
  readonly isError?: boolean;
}

/** With `refusal` the script's promise is rejected. */
export interface ScriptAnswer extends ScriptValue {
  readonly number: number;
  readonly refusal?: string;
}

/** Called each time that the script can only wait, with the requests that it has made since. Gives at least one answer. */
export type Exchange = (requests: readonly ScriptRequest[]) => Promise<readonly ScriptAnswer[]>;

/** A string that the script returned, or the JSON of any other value. */
export interface Returned {
  readonly text: string;
  readonly isJson: boolean;
}

export interface ScriptJobs {
  /** Throws if the script fails. `onStart` is called when it has stopped waiting for a thread, which aborting ends. */
  runScript(code: string, exchange: Exchange, signal: AbortSignal, onStart: () => void): Promise<Returned | undefined>;
}

export function assertScriptFits(bytes: number): void {
  if (bytes <= SCRIPT_LIMITS.codeBytes) return;
  throw new RouterError("too-large", `The script is over the limit of ${SCRIPT_LIMITS.codeBytes / 1024} KiB.`);
}
