import { text } from "node:stream/consumers";
import { RouterError } from "../../engine/base/errors.ts";
import type { Command } from "../command.ts";
import { bash } from "../completion/bash.ts";
import { fish } from "../completion/fish.ts";
import type { Shell } from "../completion/shell.ts";
import { zsh } from "../completion/zsh.ts";
import type { CommandModule, Invocation } from "../invocation.ts";

const SHELLS = new Map(Object.entries({ bash, zsh, fish }));

async function answerOf(
  shell: Shell,
  commands: readonly Command[],
  { machine, terminal }: Invocation,
): Promise<string> {
  // The line comes on stdin, since it may hold a secret, and other users can read a process's arguments.
  const [request, { offerFor }] = await Promise.all([
    text(terminal.streams.stdin),
    import("../completion/candidates.ts"),
  ]);
  try {
    return shell.answer(request, (line) => offerFor(commands, machine, line), machine);
  } catch {
    // A mistyped command or a broken file is reported when the command is run, not in the middle of a line.
    return "";
  }
}

export function completionOf(commands: readonly Command[]): CommandModule {
  return {
    async run(invocation) {
      const { words, switches, terminal } = invocation;
      const shell = SHELLS.get(words[0] ?? "");
      if (!shell) throw new RouterError("usage", `"completion" takes bash, zsh or fish, not "${words[0]}".`);
      terminal.print(switches.has("candidates") ? await answerOf(shell, commands, invocation) : shell.script);
      return 0;
    },
  };
}
