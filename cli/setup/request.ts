import { withVariables } from "../../engine/base/environment.ts";
import { RouterError } from "../../engine/base/errors.ts";
import { type Machine, resolveUserPath } from "../../engine/base/machine.ts";
import type { Harness } from "../../engine/harness/harness.ts";
import { DEFAULT_HARNESS, HARNESSES, harnessNamed } from "../../engine/harness/registry.ts";
import { canUseLauncher } from "../../engine/setup/launcher/files.ts";
import type { Request } from "../../engine/setup/plan/plan-context.ts";
import { defaultProjectDir } from "../../engine/workspace/harness-variables.ts";
import { type Invocation, oneOf, type Surroundings } from "../invocation.ts";
import { thisLaunch } from "./this-launch.ts";

export function requestFor(surroundings: Surroundings, harness: Harness, dir?: string): Request {
  const { machine } = surroundings;
  const [launch, usesLauncher] = [thisLaunch(surroundings), canUseLauncher(machine)];
  return { machine, harness, dir: dir ?? defaultProjectDir(machine), launch, usesLauncher };
}

function unsupported(flag: string, supporting: readonly Harness[]): RouterError {
  return new RouterError("usage", `${flag} works for ${supporting.map(({ title }) => title).join(" and ")} only.`);
}

function harnessOf(invocation: Invocation): Harness {
  const names = HARNESSES.map(({ name }) => name);
  const [target, harness] = ["target", "harness"].map((flag) => oneOf(invocation, flag, names));
  if (target && harness && target !== harness) throw new RouterError("usage", "--target and --harness disagree.");
  const isProject = invocation.values.project !== undefined;
  const name = target ?? harness ?? (isProject ? DEFAULT_HARNESS.name : undefined);
  if (!name) {
    throw new RouterError("usage", "Say which harness with --target.", { fix: `It takes one of ${names.join(", ")}.` });
  }
  const named = harnessNamed(name);
  if (!isProject || named.adoptsProjects) return named;
  throw unsupported(
    "--project",
    HARNESSES.filter(({ adoptsProjects }) => adoptsProjects),
  );
}

/** The machine as the harness would see it if its folder were `configDir`. */
function withConfigDir(machine: Machine, { takesConfigDir, homeVariable }: Harness, configDir: string): Machine {
  if (!takesConfigDir || !homeVariable) {
    throw unsupported(
      "--config-dir",
      HARNESSES.filter((harness) => harness.takesConfigDir),
    );
  }
  return withVariables(machine, { [homeVariable]: resolveUserPath(configDir, machine, machine.cwd) });
}

export function requestOf(invocation: Invocation): Request {
  const { machine: given, values } = invocation;
  const harness = harnessOf(invocation);
  const machine = values["config-dir"] ? withConfigDir(given, harness, values["config-dir"]) : given;
  return requestFor(
    { ...invocation, machine },
    harness,
    values.project && resolveUserPath(values.project, machine, machine.cwd),
  );
}
