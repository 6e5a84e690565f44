// Installs a program that the slow suites need from conda-forge, into the ignored folder `.conda` of the repository.
import { spawnSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Where `installFromConda` puts a package. `spec` is as micromamba takes it, such as `nodejs=22`. */
export function condaPrefix(spec: string, platform?: string): string {
  return join(import.meta.dirname, "..", ".conda", [spec.replace("=", "-"), platform].filter(Boolean).join("-"));
}

/** Does nothing if the package is there already. Without `platform`, the package is for this machine. */
export function installFromConda(spec: string, platform?: string): string {
  const prefix = condaPrefix(spec, platform);
  const stamp = join(prefix, ".installed");
  if (existsSync(stamp)) return prefix;
  rmSync(prefix, { recursive: true, force: true });
  const flags = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge", `--prefix=${prefix}`];
  const args = ["create", ...flags, ...(platform ? [`--platform=${platform}`] : []), spec];
  const { status, error } = spawnSync("micromamba", args, { stdio: "inherit" });
  if (error) throw new Error(`Installing ${spec} needs micromamba on the PATH: ${error.message}`);
  if (status !== 0) throw new Error(`micromamba could not install ${spec}.`);
  writeFileSync(stamp, "");
  return prefix;
}
