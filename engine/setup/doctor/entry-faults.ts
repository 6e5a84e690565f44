import { isAbsolute } from "node:path";
import type { Problem } from "../../base/errors.ts";
import { stringsOf, valueAt } from "../../base/formats/json.ts";
import { addressVariables } from "../../config/provider-variables.ts";
import { launcherPath, readLauncher } from "../launcher/files.ts";
import { versionFolderOf } from "../launcher/script.ts";
import { isSpareWhole } from "../launcher/spare.ts";
import { neededVariables, ownEntries } from "../plan/init.ts";
import type { PlanContext } from "../plan/plan-context.ts";
import { launchToWrite, type Registration, registrationOf, routerFault } from "../plan/registration.ts";
import { runsLauncher } from "../plan/router-entry.ts";

function launcherFault({ harness: { title }, machine, here }: PlanContext): string | undefined {
  const record = readLauncher(machine);
  if (!record) return `${title} starts the router with ${launcherPath(machine)}, which is damaged.`;
  const isInstalled = !!record.copy && !!here.files.follow(record.copy);
  if (isSpareWhole(record.spare)) {
    return isInstalled
      ? undefined
      : `${title} runs a spare copy of the router, since the installed one was removed. Install it again first.`;
  }
  return `The router's spare copy is missing or damaged, so ${title} cannot start the router without the installed one.`;
}

/** What could keep the entry's command from starting, given that each file that it names exists. */
function launchFault(context: PlanContext, { launch }: Registration): string | undefined {
  if (runsLauncher(context, launch)) return launcherFault(context);
  const managed = [launch.command, ...launch.args].find(versionFolderOf);
  return managed && runsLauncher(context, launchToWrite(context))
    ? `${context.harness.title} starts the router with ${managed}, which goes when that version of Node is removed.`
    : undefined;
}

/** A file that the router's entry names and that is gone, as after a restore of an entry whose Node was removed since. */
export function missingEntryFile(context: PlanContext): Problem | undefined {
  const { name, title } = context.harness;
  const entry = registrationOf(context)?.entry ?? {};
  const gone = [...stringsOf(entry.command), ...stringsOf(entry.args)].find(
    (word) => isAbsolute(word) && !context.here.files.follow(word),
  );
  if (!gone) return undefined;
  return {
    message: `${title} starts the router with ${gone}, which does not exist.`,
    fix: `autorouter init --target ${name}`,
  };
}

/** What is wrong with the router's own entry in a harness. */
export function entryFaults(context: PlanContext): Problem[] {
  const { harness, machine } = context;
  const { name, title } = harness;
  const fix = `autorouter init --target ${name}`;
  const registration = registrationOf(context);
  if (!registration) {
    const hasAdopted = ownEntries(context).some((entry) => valueAt(entry, ["adoptedFrom", name]));
    return hasAdopted
      ? [{ message: `${title} has no router, so it lacks the servers that were adopted from it.`, fix }]
      : [];
  }
  const { entry = {}, isOld } = registration;
  const gone = missingEntryFile(context);
  const needed = registration.entry && harness.forward ? neededVariables(context) : [];
  const addresses = addressVariables(needed, machine.env).filter((variable) => machine.env[variable]);
  const withheld = registration.entry && harness.forward?.(entry, [...needed, ...addresses], machine).length;
  const fault = routerFault(context);
  return [
    isOld && `${title} still starts autorouter-mcp.`,
    gone?.message,
    !gone && !isOld && registration.entry && launchFault(context, registration),
    withheld && `${title} withholds variables from the router that servers behind it refer to.`,
  ]
    .flatMap((message): Problem[] => (message ? [{ message, fix }] : []))
    .concat(fault ? { message: fault.message, fix: fault.fix } : []);
}
