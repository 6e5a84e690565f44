import type { Machine } from "../../engine/base/machine.ts";
import type { Offer } from "./candidate.ts";
import type { TypedLine } from "./shell-words.ts";

/** One shell's script, and the other end of the request that the script makes at each Tab. */
export interface Shell {
  readonly script: string;
  /** `request` is what the script wrote to stdin. */
  answer(request: string, offerFor: (line: TypedLine) => Offer, machine: Machine): string;
}
