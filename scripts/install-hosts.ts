// Installs what the tests in test/hosts run against, inside that folder and `.conda`. Each part is skipped while its list is unchanged.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { installFromConda } from "./conda.ts";

const hosts = join(import.meta.dirname, "..", "test", "hosts");

function install(list: string, folder: string, commands: readonly (readonly [string, ...string[]])[]): void {
  const wanted = readFileSync(join(hosts, list), "utf8");
  const stamp = join(hosts, folder, ".installed");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  for (const [command, ...args] of commands) execFileSync(command, args, { cwd: hosts, stdio: "inherit" });
  writeFileSync(stamp, wanted);
}

install("package-lock.json", "node_modules", [["npm", "ci", "--ignore-scripts", "--no-audit", `--prefix=${hosts}`]]);
install("requirements.txt", ".venv", [
  ["python3", "-m", "venv", "--clear", ".venv"],
  [".venv/bin/pip", "install", "--quiet", "--disable-pip-version-check", "--requirement", "requirements.txt"],
]);
installFromConda("powershell");
