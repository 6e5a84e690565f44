import { memoizeOnAncestors, startedBy } from "../../base/ancestors.ts";
import type { Machine } from "../../base/machine.ts";

const PROGRAM = /(^|[/\\])copilot$/;

/** The arguments of the Copilot CLI that started this process. There are none if it did not, or they cannot be read. */
const copilotArguments = memoizeOnAncestors((machine: Machine): readonly string[] => {
  if (!machine.env.COPILOT_AGENT_SESSION_ID && !machine.env.COPILOT_CLI_BINARY_VERSION) return [];
  return startedBy(machine, PROGRAM)?.slice(1) ?? [];
});

/** The values of a flag, which may be repeated, take several words, or take one with commas in it. */
export function flagValues(machine: Machine, flag: string): string[] {
  const args = copilotArguments(machine);
  return args
    .flatMap((word, at) => {
      if (word.startsWith(`${flag}=`)) return word.slice(flag.length + 1);
      if (word !== flag) return [];
      const end = args.findIndex((later, its) => its > at && later.startsWith("-"));
      return args.slice(at + 1, end < 0 ? undefined : end);
    })
    .flatMap((value) => value.split(",").map((item) => item.trim()));
}

/** The tools of a server that a flag names, as `SERVER(TOOL)`. `SERVER` alone gives `*`. */
export function toolsInFlag(machine: Machine, flag: string, server: string): string[] {
  return flagValues(machine, flag).flatMap((value) => {
    if (value === server) return "*";
    return value.startsWith(`${server}(`) && value.endsWith(")") ? value.slice(server.length + 1, -1) || "*" : [];
  });
}
