import { spawnSync } from "node:child_process";
import { dirname, join } from "node:path";
import { runRoute } from "../../engine/accounts/route-commands.ts";
import type { OwnServers, RouteContext, RouteUi } from "../../engine/accounts/route-session.ts";
import { HostsRefused } from "../../engine/accounts/sandbox-domains.ts";
import { piAgentDir, type Sandbox, sandboxPath } from "../../engine/accounts/sandbox-rules.ts";
import { RouterError } from "../../engine/base/errors.ts";
import { MIB, readText, statIfPresent } from "../../engine/base/files/read.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { windowsProgram } from "../../engine/base/machine.ts";
import { shellWord } from "../../engine/base/text.ts";
import { isRouter } from "../../engine/config/router-command.ts";
import { routedAs } from "../../engine/setup/plan/eligibility.ts";
import { stillLoadedProblems } from "../../engine/workspace/folder-servers.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import { copyToClipboard } from "../clipboard.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import type { Terminal } from "../terminal.ts";

const RESTART_NOTE =
  "Running routers follow the file by themselves. Pi needs /reload for a folder's first rule, and for sandbox rules.";

function routeUi(terminal: Terminal): RouteUi {
  return {
    ask: (question) => terminal.askLine(`${question}:`),
    async choose(question, choices) {
      const answer = await terminal.askLine(`${question} (${choices.join(", ")}) [${choices[0]}]:`);
      return answer || (terminal.streams.stdin.readableEnded ? undefined : choices[0]);
    },
    confirm: (title, text) => terminal.askYesOrNo(`${text}\n${title}`),
  };
}

/** By convention `EDITOR` may hold arguments, as in `code --wait`, so it is run through a shell. */
function editorOf({ env, platform }: Machine, terminal: Terminal): RouteContext["edit"] {
  const isWindows = platform === "win32";
  const editor = env.VISUAL || env.EDITOR || (terminal.isInteractive ? (isWindows ? "notepad" : "vi") : undefined);
  if (!editor) return undefined;
  return async (path) => {
    const { status } = spawnSync(`${editor} ${isWindows ? `"${path}"` : shellWord(path)}`, {
      shell: isWindows ? windowsProgram(env, "cmd.exe") : true,
      // cmd would look for the editor in the working folder first.
      cwd: isWindows ? dirname(path) : undefined,
      stdio: "inherit",
      env,
    });
    if (status !== 0) throw new RouterError("usage", `The editor (${editor}) failed.`);
    return true;
  };
}

/**
 * Detects pi-sandbox from Pi's config files, which is all that can be seen outside Pi. They do not give its version.
 */
function sandboxOf(machine: Machine): Sandbox | undefined {
  const hasFile = (["project", "global"] as const).some((scope) => statIfPresent(sandboxPath(machine, scope)));
  const isInstalled = (dir: string): boolean =>
    readText(join(dir, "settings.json"), MIB)?.includes("pi-sandbox") ?? false;
  return hasFile || [piAgentDir(machine), join(machine.cwd, ".pi")].some(isInstalled)
    ? { merging: "unknown" }
    : undefined;
}

function ownServersAt(machine: Machine, folder: string): OwnServers {
  const workspace = resolveWorkspace(machine, folder);
  const own = workspace.folderServers.filter(({ server }) => !isRouter(server));
  const servers = own.map(({ server, hides }) => {
    const { name, file, parsed } = server;
    const gap = workspace.withheld.find((it) => it.server === name);
    const routed = parsed.state === "ready" ? routedAs(workspace, parsed.spec, server) : undefined;
    const cause = gap?.state === "unapproved" ? `it is not approved (${gap.fix})` : gap?.message;
    const reason = routed ? undefined : (cause ?? (parsed.state === "off" ? "it is turned off" : "it is not approved"));
    return { name: routed?.name ?? name, file, hides: [...new Set(hides.map((it) => it.file))], reason };
  });
  return { servers, warnings: own.flatMap(stillLoadedProblems).map(({ message, fix }) => `${message} ${fix}`) };
}

export async function run({ machine, terminal, words, switches }: Invocation): Promise<ExitCode> {
  const ui = routeUi(terminal);
  const isAgreed = switches.has("yes") && words[0] === "sandbox-domains";
  const context: RouteContext = {
    machine,
    ui: isAgreed ? { ...ui, confirm: async () => true } : terminal.isInteractive ? ui : undefined,
    edit: editorOf(machine, terminal),
    copy: (text) => copyToClipboard(machine, text),
    sandbox: words[0] === "sandbox-domains" ? sandboxOf(machine) : undefined,
    ownServersAt: (folder) => ownServersAt(machine, folder),
    restartNote: RESTART_NOTE,
  };
  const { lines, data } = await runRoute(context, words).catch((error: unknown) => {
    if (error instanceof HostsRefused && !switches.has("json")) terminal.print(error.lines.join("\n"));
    throw error;
  });
  if (switches.has("json")) terminal.printJson(data);
  else terminal.print(lines.join("\n"));
  return 0;
}
