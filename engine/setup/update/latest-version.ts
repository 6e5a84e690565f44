import spawn from "cross-spawn";
import valid from "semver/functions/valid.js";
import { messageOf, RouterError } from "../../base/errors.ts";
import { stringOf, valueAt } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";

const TIMEOUT_MS = 15_000;

/** Asked of npm from the home folder, so that a repository's `.npmrc` has no say. */
function registryOf({ env, home }: Machine): URL {
  const ask = (): string | undefined =>
    spawn.sync("npm", ["config", "get", "registry"], { env, cwd: home, encoding: "utf8", timeout: TIMEOUT_MS }).stdout;
  const url = URL.parse(
    (env.npm_config_registry || env.NPM_CONFIG_REGISTRY || ask() || "").trim().replace(/\/*$/, "/"),
  );
  if (url) return url;
  throw new RouterError("usage", "The package registry is not known.", {
    fix: "Install npm, or set npm_config_registry.",
  });
}

export async function latestVersion(machine: Machine, name: string): Promise<string> {
  const url = new URL(name.replace("/", "%2f"), registryOf(machine));
  [url.username, url.password] = ["", ""];
  try {
    const headers = { accept: "application/vnd.npm.install-v1+json, application/json" };
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    // It goes on a command line, so nothing but a version will do.
    const version = valid(stringOf(valueAt(await response.json(), ["dist-tags", "latest"])));
    if (!version) throw new Error("it names no version");
    return version;
  } catch (error) {
    const cause = messageOf((error as Error).cause ?? error);
    throw new RouterError("server-failed", `${url.origin} did not give the latest version of ${name} (${cause}).`, {
      cause: error,
    });
  }
}
