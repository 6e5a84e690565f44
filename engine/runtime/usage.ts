import type { Machine } from "../base/machine.ts";

/** By name, when each server was last called in the project at `dir`. Nothing records that yet. */
export function lastUses(_machine: Machine, _dir: string): ReadonlyMap<string, number> {
  return new Map();
}
