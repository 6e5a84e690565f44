import { dirname, join } from "node:path";
import { isSpare } from "../launcher/spare.ts";

/** How a copy was installed, with the `command` that upgrades it, or `why` there is no such command. */
export type Installation =
  | { readonly layout: string; readonly command: readonly [string, ...string[]]; readonly cwd?: string }
  | { readonly layout: string; readonly command?: undefined; readonly why: string };

const RUNNER_CACHES: readonly (readonly [string, RegExp])[] = [
  ["npx", /\/_npx\//],
  ["bunx", /\/bunx-[^/]*\/|\/\.bun\/install\/cache\//],
  ["dlx", /\/dlx(-[^/]*)?\//],
];

const GLOBAL: readonly (readonly [string, RegExp, readonly [string, ...string[]]])[] = [
  ["volta", /\/\.?volta\/tools\/image\/packages\//i, ["volta", "install"]],
  ["pnpm", /\/pnpm(\/global|-global)\//, ["pnpm", "add", "--global"]],
  ["yarn", /\/yarn\/(data\/)?global\//i, ["yarn", "global", "add"]],
  ["bun", /\/\.bun\/install\/global\//, ["bun", "add", "--global"]],
];

const BY_LOCKFILE: readonly (readonly [string, readonly [string, ...string[]]])[] = [
  ["pnpm-lock.yaml", ["pnpm", "add"]],
  ["yarn.lock", ["yarn", "add"]],
  ["bun.lock", ["bun", "add"]],
  ["bun.lockb", ["bun", "add"]],
  ["package-lock.json", ["npm", "install"]],
];

/** The package runner, such as npx, whose cache holds `path`, if any. */
export function packageRunnerOf(path: string): string | undefined {
  return RUNNER_CACHES.find(([, pattern]) => pattern.test(path.replaceAll("\\", "/")))?.[0];
}

/** Infers the installation from `root`, the package's real path. `spec` is the package and version to install. */
export function installationOf(root: string, spec: string, exists: (path: string) => boolean): Installation {
  const path = `${root.replaceAll("\\", "/")}/`;
  const runner = packageRunnerOf(path);
  if (runner) return { layout: runner, why: `${runner} keeps this copy in its cache. Have it run ${spec} instead.` };
  if (isSpare(join(root, "dist", "autorouter.cjs"))) {
    return { layout: "spare", why: `This is the launcher's spare copy. Install ${spec} again.` };
  }
  const global = GLOBAL.find(([, pattern]) => pattern.test(path));
  if (global) return { layout: global[0], command: [...global[2], spec] };

  const at = path.indexOf("/node_modules/");
  if (at < 0 && exists(join(root, ".git"))) {
    return { layout: "git", why: `This copy is a git checkout. In ${root}, run "git pull", then "npm ci".` };
  }
  const holder = at < 0 ? undefined : root.slice(0, at);
  const local = holder && BY_LOCKFILE.find(([lockfile]) => exists(join(holder, lockfile)));
  if (local) return { layout: "project", command: [...local[1], spec], cwd: holder };
  // The prefix is passed explicitly, since the npm on PATH may belong to another Node.
  const prefix = holder && (/[/\\]lib$/.test(holder) ? dirname(holder) : /[/\\]npm$/.test(holder) && holder);
  if (prefix) return { layout: "npm", command: ["npm", "install", "--global", `--prefix=${prefix}`, spec] };
  return {
    layout: "unknown",
    why: `No package manager that we know installs into ${root}. Upgrade it the way you installed it.`,
  };
}
