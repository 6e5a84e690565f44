// A Windows made of Debian's Wine and conda-forge's Node and PowerShell, in the ignored folder `.wine`.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { installFromConda } from "./conda.ts";

const root = join(import.meta.dirname, "..");
const folder = join(root, ".wine");
const WINE_FOLDER = "/usr/lib/wine";
/** Later versions of Node crash in Wine 8 before any script starts. */
const NODE = "nodejs=22";
const POWERSHELL = "powershell=7.5";
const CIM_SOURCE = join(root, "test", "windows", "support", "cim.cs");
const PRELOAD_SOURCE = join(root, "test", "windows", "support", "keep-objects.c");

export const DRIVE_C = join(folder, "prefix", "drive_c");
export const NODE_EXE = "C:\\Program Files\\nodejs\\node.exe";

/** Wine's `mscoree` has to stay, or no .NET library loads. Its debugger would wait for a person after a crash. */
const ENVIRONMENT = {
  HOME: join(folder, "home"),
  WINEPREFIX: join(folder, "prefix"),
  WINEDEBUG: "-all",
  WINEDLLOVERRIDES: "mshtml,winedbg.exe=",
  LANG: "C.UTF-8",
  PATH: `${WINE_FOLDER}:/usr/sbin:/usr/bin:/sbin:/bin`,
  POWERSHELL_TELEMETRY_OPTOUT: "1",
  POWERSHELL_UPDATECHECK: "Off",
};

/** The exit status that stands for a crash of Wine's server, after which its programs would wait for ever. */
const WINE_CRASHED = 75;
const MAX_TRIES = 3;

/** Windows Node cannot write to a Linux pipe, so the output goes to a file, from which `tail` shows it. */
function supervised(script: string): string {
  return `ip link set lo up || exit
: >"$HOME/output"
LD_PRELOAD="$HOME/keep-objects.so" wineserver64 --persistent || exit
(${script}) </dev/null >>"$HOME/output" 2>&1 &
work=$!
tail -n +1 -s 0.2 -f --pid=$work "$HOME/output" &
shown=$!
while kill -0 $shown 2>/dev/null; do wineserver64 --kill=0 || exit ${WINE_CRASHED}; sleep 0.5; done
wait $work; status=$?
wineserver64 --kill; wineserver64 --wait; exit $status`;
}

/** Runs a shell script in namespaces that reach only loopback, and whose processes end with it. */
async function isolated(script: string, args: readonly string[], env: object = {}): Promise<number> {
  const asRoot = process.getuid?.() === 0 ? [] : ["--map-root-user"];
  const command = [
    ...asRoot,
    "--net",
    "--pid",
    "--mount-proc",
    "--kill-child",
    "sh",
    "-c",
    supervised(script),
    "sh",
    ...args,
  ];
  const cwd = existsSync(DRIVE_C) ? DRIVE_C : folder;
  const child = spawn("unshare", command, { cwd, env: { ...ENVIRONMENT, ...env }, stdio: "inherit" });
  return (await once(child, "exit"))[0] ?? 1;
}

/** Runs a Windows program to its end, and returns its exit status. It starts again only if Wine itself has crashed. */
export async function runInWine(command: readonly string[], env: object = {}): Promise<number> {
  for (let tries = 1; ; tries++) {
    const status = await isolated('wine64 "$@"', command, env);
    if (status !== WINE_CRASHED) return status;
    console.error(`Wine's server crashed, in try ${tries} of ${MAX_TRIES}.`);
    if (tries === MAX_TRIES) return status;
  }
}

function installWine(): void {
  if ([join(WINE_FOLDER, "wine64"), "/usr/bin/gcc"].every(existsSync)) return;
  const [program, ...before] = process.getuid?.() === 0 ? ["apt-get"] : ["sudo", "apt-get"];
  for (const args of [
    ["update"],
    ["install", "--yes", "--no-install-recommends", "wine64", "wine", "iproute2", "gcc", "libc6-dev"],
  ])
    execFileSync(program as string, [...before, "-qq", ...args], { stdio: "inherit" });
}

function installNode(from: string): void {
  const to = join(DRIVE_C, "Program Files", "nodejs");
  cpSync(from, to, { recursive: true });
  // Wine's cmd prints a `::` comment that stands above `@ECHO OFF`.
  for (const path of ["npm.cmd", "npx.cmd"].map((name) => join(to, name)))
    writeFileSync(path, readFileSync(path, "utf8").replace(/^::.*\r?\n/, ""));
}

/** Programs in Rust and Go, such as the keychain's library, need this one function, which Wine 8 has by another name. */
function installRandomNumbers(): void {
  const cwd = ENVIRONMENT.HOME;
  const dll = join(DRIVE_C, "windows", "system32", "bcryptprimitives.dll");
  writeFileSync(join(cwd, "exports.def"), "EXPORTS\nProcessPrng = advapi32.SystemFunction036\n");
  execFileSync("ld", ["-m", "i386pep", "--shared", "--entry=0", "exports.def", "-o", dll], { cwd });
}

/** PowerShell 7 takes the place of Windows PowerShell. Wine has no CIM, so `cim.cs` stands in for that module. */
async function installPowerShell(from: string): Promise<void> {
  const to = join(DRIVE_C, "windows", "system32", "WindowsPowerShell", "v1.0");
  const module = join(to, "Modules", "CimCmdlets");
  cpSync(join(from, "powershell"), to, { recursive: true });
  renameSync(join(to, "pwsh.exe"), join(to, "powershell.exe"));
  cpSync(CIM_SOURCE, join(module, "cim.cs"));
  const manifest =
    "@{ RootModule='cim.dll'; ModuleVersion='1.0'; CompatiblePSEditions='Core'; CmdletsToExport='Get-CimInstance' }";
  writeFileSync(join(module, "CimCmdlets.psd1"), manifest);
  const compile = "cd $PSHOME/Modules/CimCmdlets; Add-Type -Path cim.cs -OutputAssembly cim.dll -ErrorAction Stop";
  // PowerShell does nothing without a console, and Node gives it one.
  const start = 'child_process.execFileSync("powershell", ["-Command", process.argv[1]], { windowsHide: true })';
  await runInWine([NODE_EXE, "-e", start, compile]);
  if (!existsSync(join(module, "cim.dll"))) throw new Error(`${CIM_SOURCE} could not be compiled.`);
}

/** Installs what is missing. It does nothing while this file and the two sources are unchanged. */
export async function prepareWindows(): Promise<void> {
  installWine();
  const stamp = join(folder, "stamp");
  const wanted = [import.meta.filename, CIM_SOURCE, PRELOAD_SOURCE].map((path) => readFileSync(path, "utf8")).join();
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  rmSync(folder, { recursive: true, force: true });
  for (const path of [ENVIRONMENT.HOME, ENVIRONMENT.WINEPREFIX]) mkdirSync(path, { recursive: true });
  execFileSync("gcc", ["-shared", "-fPIC", PRELOAD_SOURCE, "-o", join(ENVIRONMENT.HOME, "keep-objects.so")]);
  const boot = "wine64 wineboot -i && wine64 winecfg -v win10";
  // With `mscoree`, the first start would offer to download Mono.
  if ((await isolated(boot, [], { WINEDLLOVERRIDES: "mscoree,mshtml=" })) !== 0) throw new Error("Wine did not start.");
  // Drive Z: is this machine's root folder.
  const drives = join(ENVIRONMENT.WINEPREFIX, "dosdevices");
  for (const name of readdirSync(drives)) if (name !== "c:") rmSync(join(drives, name));
  installRandomNumbers();
  installNode(installFromConda(NODE, "win-64"));
  await installPowerShell(installFromConda(POWERSHELL, "win-64"));
  writeFileSync(stamp, wanted);
}
