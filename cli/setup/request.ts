import { realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { RouterError } from "../../engine/base/errors.ts";
import { realPathIfPresent } from "../../engine/base/files/project.ts";
import { type Machine, resolveUserPath } from "../../engine/base/machine.ts";
import { TARGETS } from "../../engine/harness/targets/registry.ts";
import { type Launch, TARGET_NAMES, type TargetName } from "../../engine/harness/targets/target.ts";
import type { Request } from "../../engine/setup/plan/plan-context.ts";
import { defaultProjectDir } from "../../engine/workspace/host.ts";
import { type Invocation, oneOf } from "../invocation.ts";

/**
 * How a harness starts this copy. The paths are absolute, since an editor has no shell's PATH. Homebrew's real path
 * to Node holds its version and goes at the next upgrade, so its link on PATH is used.
 */
export function thisLaunch({ env }: Machine): Launch {
  const links = process.execPath.includes("/Cellar/")
    ? (env.PATH ?? "").split(delimiter).map((dir) => join(dir, "node"))
    : [];
  const command = links.find((link) => realPathIfPresent(link) === process.execPath) ?? process.execPath;
  return { command, args: [realpathSync(process.argv[1] ?? ""), "serve"] };
}

export function requestFor(machine: Machine, target: TargetName, dir = defaultProjectDir(machine)): Request {
  return { machine, target: TARGETS[target], dir, launch: thisLaunch(machine) };
}

function targetOf(invocation: Invocation): TargetName {
  const [target, harness] = ["target", "harness"].map((flag) => oneOf(invocation, flag, TARGET_NAMES));
  const name = target ?? harness;
  if (target && harness && target !== harness) throw new RouterError("usage", "--target and --harness disagree.");
  if (invocation.values.project !== undefined) {
    if (name && name !== "claude") throw new RouterError("usage", "--project works for Claude Code only.");
    return "claude";
  }
  if (name) return name;
  throw new RouterError("usage", "Say which harness with --target.", {
    fix: `It takes one of ${TARGET_NAMES.join(", ")}.`,
  });
}

export function requestOf(invocation: Invocation): Request {
  const { machine: given, values } = invocation;
  const target = targetOf(invocation);
  if (values["config-dir"] && target !== "claude")
    throw new RouterError("usage", "--config-dir works for Claude Code only.");
  const configDir = values["config-dir"] && resolveUserPath(values["config-dir"], given, given.cwd);
  const machine = configDir ? { ...given, env: { ...given.env, CLAUDE_CONFIG_DIR: configDir } } : given;
  return requestFor(machine, target, values.project && resolveUserPath(values.project, machine, machine.cwd));
}
