import spawn from "cross-spawn";
import valid from "semver/functions/valid.js";
import { timeoutSignal } from "../../base/clock.ts";
import { problemOf, RouterError, unlessItFails } from "../../base/errors.ts";
import { MIB } from "../../base/files/read.ts";
import { stringOf, valueAt } from "../../base/formats/json.ts";
import { boundedText, statusFailure, withHttpClient } from "../../base/http/client.ts";
import { networkOf } from "../../base/http/network.ts";
import type { Machine } from "../../base/machine.ts";
import { resolveOnPath } from "../../processes/launch.ts";

const TIMEOUT_MS = 15_000;
const MAX_ANSWER_BYTES = 64 * MIB;

/** npm runs in the home folder, so that a repository's `.npmrc` cannot choose the registry. */
function registryOf(machine: Machine): URL {
  const { env, home } = machine;
  const ask = (): string | undefined => {
    const npm = resolveOnPath({ command: "npm", args: ["config", "get", "registry"], env, cwd: home }, machine);
    return spawn.sync(npm.command, npm.args, { env: npm.env, cwd: home, encoding: "utf8", timeout: TIMEOUT_MS }).stdout;
  };
  const url = URL.parse(
    (env.npm_config_registry || env.NPM_CONFIG_REGISTRY || unlessItFails(ask) || "").trim().replace(/\/*$/, "/"),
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
    const text = await withHttpClient(
      networkOf(machine.env),
      async (http) => {
        const response = await http.download(url, { headers, signal: timeoutSignal(machine.clock, TIMEOUT_MS) });
        if (!response.isOk) throw statusFailure(response, machine.clock);
        return boundedText(response, MAX_ANSWER_BYTES);
      },
      machine.clock,
    );
    // The version goes onto a command line, so anything but valid semver is refused.
    const version = valid(stringOf(valueAt(JSON.parse(text), ["dist-tags", "latest"])));
    if (!version) throw new Error("it names no version");
    return version;
  } catch (error) {
    const { message, fix } = problemOf(error);
    const cause = message.replace(/\.$/, "");
    throw new RouterError("server-failed", `${url.origin} did not give the latest version of ${name} (${cause}).`, {
      fix,
      cause: error,
    });
  }
}
