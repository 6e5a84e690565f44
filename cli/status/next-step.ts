import type { Problem } from "../../engine/base/errors.ts";
import { DASHES } from "../../engine/base/shell-quoting.ts";
import { commandFor, counted, fewOf } from "../../engine/base/text.ts";
import { HARNESSES } from "../../engine/harness/registry.ts";
import { isKept, keepEntry, readKeepList } from "../../engine/setup/plan/keep-list.ts";
import { type PlanContext, readPlanContext } from "../../engine/setup/plan/plan-context.ts";
import { registrationOf } from "../../engine/setup/plan/registration.ts";
import { understand } from "../../engine/setup/plan/servers.ts";
import { userEntries } from "../../engine/setup/plan/user-entries.ts";
import type { Status } from "../../engine/status/status-report.ts";
import type { Workspace } from "../../engine/workspace/types.ts";
import type { Surroundings } from "../invocation.ts";
import { requestFor } from "../setup/request.ts";

/** How far one harness on this machine is set up. */
interface Standing {
  readonly name: string;
  readonly title: string;
  readonly hasRouter: boolean;
  /** The servers that it starts by itself, and that nothing in its files keeps from moving. */
  readonly movable: readonly string[];
}

function standingOf(context: PlanContext): Standing {
  const { harness, here, workspace } = context;
  const kept = readKeepList(here);
  const movable = userEntries(context)
    .filter((entry) => entry.project === undefined && "ours" in understand(context, entry))
    .map(({ declared }) => declared.name)
    .filter((name) => !isKept(kept, keepEntry(harness.name, "servers", name)) && !workspace.disabled.has(name));
  return { name: harness.name, title: harness.title, hasRouter: !!registrationOf(context), movable };
}

/** A harness whose files are broken is left out. `status` has reported that already. */
function standings(surroundings: Surroundings, workspace: Workspace): Standing[] {
  return HARNESSES.flatMap((harness) => {
    const context = readPlanContext(requestFor(surroundings, harness), workspace);
    const { files } = context.here;
    const isFound = harness.files(context.machine).some((path) => files.watch(path));
    return isFound ? files.attempt(() => [standingOf(context)], []) : [];
  });
}

function adoptStep(harnesses: readonly Standing[]): Problem | undefined {
  const [first, another] = harnesses.filter(({ movable }) => movable.length > 0);
  if (!first) return undefined;
  const { name, title, movable } = first;
  return {
    message: `${title} still starts ${fewOf(movable, 4)} by itself in every session. Move ${movable.length === 1 ? "it" : "them"} behind the router, which "autorouter restore" undoes.`,
    fix: another ? "autorouter adopt" : `autorouter adopt --target ${name}`,
  };
}

function initStep([first]: readonly Standing[]): Problem {
  const names = HARNESSES.map(({ name }) => name).join(", ");
  return first
    ? {
        message: `No harness uses the router yet. Register it in ${first.title}.`,
        fix: `autorouter init --target ${first.name}`,
      }
    : {
        message: `No harness uses the router yet. Register it in yours: ${names}.`,
        fix: "autorouter init --target NAME",
      };
}

function serverStep({ servers }: Status): Problem | undefined {
  const steps = [
    ["needs-login", "needs you to sign in", "login"],
    ["unapproved", "comes from this repository, and starts only once you approve it", "approve"],
  ] as const;
  for (const [state, text, command] of steps) {
    const name = servers.find((server) => server.state === state)?.name;
    if (name !== undefined) return { message: `${name} ${text}.`, fix: commandFor(command, name) };
  }
  const failed = servers.filter(({ state }) => state === "failed").length;
  if (failed > 0)
    return {
      message: `${counted(failed, "server")} cannot be used. Check again, and see why.`,
      fix: "autorouter doctor",
    };
  const [first] = servers;
  if (!first)
    return {
      message: "Add your first server, by its command or with --url.",
      fix: `autorouter add NAME ${DASHES} COMMAND`,
    };
  const areAllOff = servers.every(({ state }) => state === "disabled");
  return areAllOff ? { message: "Every server here is disabled.", fix: first.problem?.fix } : undefined;
}

/** The one thing that a newcomer should do now. It reads files, and starts nothing. */
export function nextStep(surroundings: Surroundings, workspace: Workspace, status: Status): Problem {
  const harnesses = standings(surroundings, workspace);
  // Pi, and any client that was set up by hand, shows only as a session.
  const isInUse =
    harnesses.some(({ hasRouter }) => hasRouter) || status.sessions.length > 0 || workspace.hasAccountRules;
  if (!isInUse) return adoptStep(harnesses) ?? initStep(harnesses);
  const search = { message: "All is set up. Try a search, as your agent does.", fix: "autorouter search WORDS" };
  return serverStep(status) ?? adoptStep(harnesses) ?? search;
}
