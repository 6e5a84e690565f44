// Runs the quick tests, or those under the paths given, on the later versions of Node that the package supports.
import { spawnSync } from "node:child_process";
import { delimiter, join } from "node:path";
import { installFromConda } from "./conda.ts";

for (const version of [22, 24]) {
  const bin = join(installFromConda(`nodejs=${version}`), "bin");
  const env = { ...process.env, PATH: [bin, process.env.PATH].join(delimiter) };
  const args = ["--import", "tsx", join(import.meta.dirname, "test.ts"), ...process.argv.slice(2)];
  console.log(`\nNode ${version}`);
  if (spawnSync(join(bin, "node"), args, { env, stdio: "inherit" }).status !== 0) process.exitCode = 1;
}
