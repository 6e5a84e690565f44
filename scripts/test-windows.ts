// Packs the package, installs it with Windows npm, and runs the `test/windows` files that are named, or all of them, with
// Windows Node under Wine.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, win32 } from "node:path";
import { build } from "esbuild";
import { DRIVE_C, NODE_EXE, prepareWindows, runInWine } from "./wine.ts";

const root = join(import.meta.dirname, "..");
const suite = join(DRIVE_C, "suite");
const SUITE = "C:\\suite";
/** The package is installed under this folder, and every test's home folder and project are made under it. */
const AWKWARD = "Dossier d'été (1)";

function npm(cwd: string, ...args: string[]): string {
  return execFileSync("npm", args, { cwd, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] }).trim();
}

const ENVIRONMENT = {
  SUITE_FOLDER: `${SUITE}\\${AWKWARD}`,
  WINEPATH: win32.dirname(NODE_EXE),
  npm_config_prefix: `${SUITE}\\${AWKWARD}\\npm`,
  npm_config_cache: `${SUITE}\\cache`,
  // The cache files its answers by their address.
  npm_config_registry: npm(root, "config", "get", "registry"),
  npm_config_offline: "true",
  npm_config_update_notifier: "false",
};

/** Wine has no network, so this machine's npm fills the cache from which the other installs. */
async function installPackage(): Promise<void> {
  const tarball = npm(root, "pack", "--silent", `--pack-destination=${suite}`);
  const fetched = join(suite, "fetched");
  const forWindows = ["--os=win32", "--cpu=x64", "--ignore-scripts", "--no-audit", "--silent"];
  npm(suite, "install", ...forWindows, `--cache=${join(suite, "cache")}`, `--prefix=${fetched}`, `./${tarball}`);
  rmSync(fetched, { recursive: true });
  const install = `cd ${SUITE} && npm install --global ./${tarball}`;
  const status = await runInWine(["cmd", "/d", "/c", install], ENVIRONMENT);
  if (status !== 0) throw new Error("Windows npm could not install the package.");
}

/** Each file is bundled with its support, so that Windows needs none of the development packages. */
async function bundleTests(files: readonly string[]): Promise<string[]> {
  cpSync(join(root, "test", "fixtures"), join(suite, "test", "fixtures"), { recursive: true });
  writeFileSync(join(suite, "package.json"), "{}");
  await build({
    entryPoints: [...files],
    outdir: suite,
    bundle: true,
    platform: "node",
    mainFields: ["module", "main"],
    external: ["piscina", "tiktoken", "jq-wasm", "@napi-rs/keyring"],
    define: { "import.meta.dirname": JSON.stringify(`${SUITE}\\test\\support`) },
    logLevel: "error",
  });
  return files.map((file) => `${SUITE}\\${basename(file, ".ts")}.js`);
}

const folder = join(root, "test", "windows");
const all = readdirSync(folder).flatMap((name) => (name.endsWith(".test.ts") ? join(folder, name) : []));
const chosen = process.argv.slice(2);
await prepareWindows();
rmSync(suite, { recursive: true, force: true });
mkdirSync(join(suite, AWKWARD), { recursive: true });
await installPackage();
const bundles = await bundleTests(chosen.length > 0 ? chosen : all);
const flags = ["--test", "--test-reporter=spec", "--test-timeout=600000"];
for (const bundle of bundles) {
  console.log(`\n${win32.basename(bundle)}`);
  if ((await runInWine([NODE_EXE, ...flags, bundle], ENVIRONMENT)) !== 0) process.exitCode = 1;
}
