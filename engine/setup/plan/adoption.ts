import type { Problem } from "../../base/errors.ts";
import { claudeDir, claudeSettingsPath } from "../../harness/claude/files.ts";
import { activePlugins } from "../../harness/claude/plugins.ts";
import { KEPT } from "./eligibility.ts";
import { held } from "./keep-list.ts";
import { type AdoptOptions, checkKept } from "./options.ts";
import { combined, editOf, type Findings, NO_PLAN, type Plan, skip } from "./plan.ts";
import type { Scene } from "./plan-context.ts";
import { planPlugins } from "./plugins.ts";
import { registrationOf, routerFault, routerSettings } from "./registration.ts";
import { planRegistration, variablesOf } from "./router-entry.ts";
import { planServers, type ServerPlan } from "./servers.ts";
import { hideSkill, overrideIn, skillsIn, unfitSkill } from "./skills.ts";
import { userEntries } from "./user-entries.ts";

function planSkills(scene: Scene, findings: Findings, settingsPath: string, options: AdoptOptions): Plan[] {
  const settings = scene.here.files.document(settingsPath);
  const skills = skillsIn(scene.here, claudeDir(scene.machine));
  const plans = skills
    .filter(({ name }) => overrideIn(settings, name) === undefined)
    .map((skill): Plan => {
      const { name } = skill;
      const refusal = options.keepSkills.includes(name) ? KEPT : unfitSkill(skill, findings);
      if (refusal) return { steps: [skip({ kind: "skill", name }, refusal)], edits: [] };
      const edits = hideSkill(scene.machine, editOf(settingsPath, "harness"), name, options.skillMode);
      return { steps: [{ action: "hide", kind: "skill", name, reason: options.skillMode }], edits };
    });
  return [checkKept("--keep-skill", options.keepSkills, skills), ...plans];
}

function planClaudeExtras(scene: Scene, findings: Findings, options: AdoptOptions): Plan[] {
  const settingsPath = claudeSettingsPath(scene.machine);
  const settings = routerSettings(scene);
  const keep = options.keepPlugins;
  const plugins = activePlugins(scene.anywhere).flatMap(({ id, name }) => [{ name: id }, { name }]);
  return [
    ...planSkills(scene, findings, settingsPath, options),
    checkKept("--keep-plugin", keep, plugins),
    ...planPlugins(scene, findings, { settingsPath, imported: settings.import, keep }),
  ];
}

/** Whether the harness starts `autorouter-mcp`, and an entry has a key that it would ignore, such as a rule. */
export function needsRenewal(scene: Scene, servers: readonly ServerPlan[]): boolean {
  const newKeys = ["adoptedFrom", "inheritEnv", "bearerTokenEnv", "expand"];
  return (
    !!registrationOf(scene)?.isOld &&
    servers.some(({ moved }) => moved.some((entry) => newKeys.some((key) => key in entry)))
  );
}

/** What the router's entry needs in order to serve these servers as their harness did. */
export function registrationFor(scene: Scene, servers: readonly ServerPlan[]): Plan {
  const { name, title } = scene.target;
  const isRenewed = needsRenewal(scene, servers);
  const moved = servers.flatMap((plan) => plan.moved);
  const variables = variablesOf(moved, scene.machine);
  const callTimeoutSec = Math.max(0, ...moved.map(({ toolTimeoutSec }) => Number(toolTimeoutSec ?? 0)));
  const note = { message: `${title} still starts autorouter-mcp.`, fix: `autorouter init --target ${name}` };
  return combined([
    planRegistration(scene, { isRenewed, variables, callTimeoutSec }),
    { ...NO_PLAN, notes: registrationOf(scene)?.isOld && !isRenewed ? [note] : [] },
  ]);
}

/** Says where we looked, for a user whose servers are in another file or under another key. */
function noServers(scene: Scene): Problem[] {
  const { target, machine, here } = scene;
  const [file] = target.files(machine);
  const fault = here.files.watch(file) ? `has no servers under "${target.key}"` : "does not exist";
  return registrationOf(scene) ? [] : [{ message: `${file} ${fault}.` }];
}

/** What the user must see to, once servers have moved. */
function caveats(scene: Scene): Problem[] {
  const { target, workspace } = scene;
  const { name, title } = target;
  const primer = {
    message: `${title} also needs a few lines that tell the model of the router.`,
    fix: `autorouter init --target ${name}`,
  };
  const switches = {
    message: `We cannot see which servers and tools you switched off in ${title}'s own windows.`,
    fix: 'Name them in "exclude".',
  };
  return [
    ...(!registrationOf(scene) && target.primer && workspace.settings.expose !== "all" ? [primer] : []),
    ...(target.hasUnreadSwitches ? [switches] : []),
  ];
}

/** Moves a harness's servers behind the router, and for Claude Code its skills and plugins too. */
export function planAdoption(scene: Scene, findings: Findings, options: AdoptOptions): Plan {
  const { target } = scene;
  const { isForced, keep } = options;
  const declared = userEntries(scene).map((entry) => entry.declared);
  const servers = planServers(scene, findings, {
    isForced,
    stays: (it) => (keep.includes(it.declared.name) ? KEPT : undefined),
  });
  const hasExtras = target.plugins !== undefined && !options.isServersOnly;
  const plan = combined([
    { ...checkKept("--keep", keep, declared), holds: keep.map((name) => held(target.name, "servers", name)) },
    ...servers,
    ...(hasExtras ? planClaudeExtras(scene, findings, options) : []),
  ]);
  // A broken file of rules or servers may be why a server stays, or why it will be withheld once it has moved.
  const unread = { ...NO_PLAN, notes: [...scene.workspace.problems, ...scene.here.files.problems] };
  if (plan.edits.length === 0)
    return combined([plan, unread, { ...NO_PLAN, notes: declared.length > 0 ? [] : noServers(scene) }]);
  const fault = routerFault(scene);
  if (fault) throw fault;
  const advice = { ...NO_PLAN, notes: caveats(scene) };
  return combined([registrationFor(scene, servers), plan, unread, advice]);
}
