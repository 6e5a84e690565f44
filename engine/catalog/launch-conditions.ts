import { canonicalDigest } from "../base/digest.ts";
import type { Machine } from "../base/machine.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import { environmentOf } from "../downstream/stdio/environment.ts";
import { pathWithNodeFolder } from "../processes/launch.ts";

/**
 * Variables that only tell one terminal or session from the next. One that is missing here costs a launch, whereas a
 * pattern such as `*SESSION*` would also match the tokens of password managers.
 */
const OF_ONE_SESSION = new RegExp(
  `^(${[
    "_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|SSH_(TTY|CLIENT|CONNECTION)|SECURITYSESSIONID|XDG_SESSION_ID",
    "TMUX|TMUX_PANE|STY|WINDOW|WINDOWID|I?TERM_SESSION_ID|WT_SESSION|GNOME_TERMINAL_SCREEN|STARSHIP_SESSION_KEY",
    "(KITTY|ALACRITTY)_WINDOW_ID|WEZTERM_PANE|ZELLIJ_PANE_ID|CMUX_[A-Z]+_ID",
    "CLAUDE_PID|CLAUDE_CODE_(SESSION_ID|SSE_PORT|MESSAGING_\\w+)|CODEX_THREAD_ID",
  ].join("|")})$`,
);

/**
 * A digest of what can make a server fail in one session and work in another that has the same key: the router's
 * variables, what lies beside its Node, and the parts of the entry that are not in the key, such as its time limit.
 */
export function launchConditions({ spec, folder }: LaunchableServer, machine: Machine): string {
  const { env, cwd } = machine;
  const path =
    spec.transport === "stdio" &&
    pathWithNodeFolder({ ...spec, env: environmentOf(spec, machine), cwd: folder ?? cwd }, machine);
  const variables = Object.entries(env).filter(([name, value]) => value !== undefined && !OF_ONE_SESSION.test(name));
  return canonicalDigest([Object.fromEntries(variables), path || null, spec]).slice(0, 16);
}
