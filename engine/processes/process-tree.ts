import type { Footprint } from "./process-table.ts";

export const END_OF_INPUT_GRACE_MS = 500;
export const TERMINATE_GRACE_MS = 1000;

/**
 * A server's process and all that it started, including those that left its process group, as browsers do. Its waits are
 * for the operating system, so they use real time and not the machine's clock.
 */
export interface ProcessTree {
  readonly pid: number | undefined;
  /** Records the processes that are alive now as the server's own: its launchers and helpers. */
  markOriginal(): Promise<void>;
  /** Whether a process started since `markOriginal` is alive. True too if that cannot be told this time. */
  hasGrown(): Promise<boolean>;
  /** Undefined if the system does not let us list processes. */
  footprint(): Promise<Footprint | undefined>;
  /** Called for each request to the server and each message from it, since that is when it starts processes. */
  noteTraffic(isRequest: boolean): void;
  /** Closes the root's input, and then ends the whole tree. */
  end(): Promise<void>;
}
