// Windows ignores case in the names of variables, and spells some of them `Path` and `ComSpec`. `process.env` knows that,
// but a copy made by spreading it does not. So environments are copied and joined only here.

import type { Env, Machine } from "./machine.ts";

/** Pi may be a compiled Bun program, and an editor's Node is Electron. With these, `process.execPath` runs a script. */
export const AS_PLAIN_NODE = { BUN_BE_BUN: "1", ELECTRON_RUN_AS_NODE: "1" };

function ignoringCase(layers: readonly (Env | undefined)[]): Env {
  const spellings = new Map<string, string>();
  const values: Record<string, string> = {};
  for (const [name, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    const spelling = spellings.get(name.toUpperCase()) ?? name;
    spellings.set(name.toUpperCase(), spelling);
    if (value === undefined) delete values[spelling];
    else values[spelling] = value;
  }
  const spelt = (key: string | symbol): string | symbol =>
    typeof key === "string" ? (spellings.get(key.toUpperCase()) ?? key) : key;
  return new Proxy(values, {
    get: (target, key) => Reflect.get(target, spelt(key)),
    has: (target, key) => Reflect.has(target, spelt(key)),
    getOwnPropertyDescriptor: (target, key) => Reflect.getOwnPropertyDescriptor(target, spelt(key)),
  });
}

/** A later layer wins, and an undefined value removes its variable. On Windows a name keeps its first spelling. */
export function joinedEnv({ platform }: Pick<Machine, "platform">, ...layers: readonly (Env | undefined)[]): Env {
  if (platform === "win32") return ignoringCase(layers);
  const all = Object.entries<string | undefined>(Object.assign({}, ...layers));
  return Object.fromEntries(all.filter(([, value]) => value !== undefined));
}

/** An environment in which each of `names` is undefined. As a layer, it removes them. */
export function unsetting(names: readonly string[]): Env {
  return Object.fromEntries(names.map((name) => [name, undefined]));
}

export function withVariables(machine: Machine, variables: Env): Machine {
  return { ...machine, env: joinedEnv(machine, machine.env, variables) };
}
