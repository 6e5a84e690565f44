import { join, relative, sep } from "node:path";
import { hasCode } from "../../base/errors.ts";
import { objectOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import { cacheDir, claudeDir, resolveUserPath } from "../../base/machine.ts";
import { providerVariables } from "../../config/provider-variables.ts";
import { userConfigPath } from "../../config/user-path.ts";
import { claudeSettingsPath } from "../../harness/claude/records.ts";
import { TARGETS } from "../../harness/targets/registry.ts";
import { combined, editOf, NO_PLAN, type Plan } from "./plan.ts";
import type { Scene } from "./plan-context.ts";
import { registrationOf, routerBan } from "./registration.ts";
import { planRegistration, variablesOf } from "./router-entry.ts";
import { withBlock } from "./text-blocks.ts";
import { userEntries } from "./user-entries.ts";

const SELECTOR_MODEL_VARIABLE = "AUTOROUTER_SELECTOR_MODEL";

export const PRIMER = `MCP tools and skills are behind the \`autorouter\` server. Before you decide that you lack a tool, search with its
\`find_capabilities\`, then run a hit by id with \`call_capability\`.`;

export interface InitOptions {
  readonly selectorModel?: string;
  readonly allowsReading: boolean;
}

/** The rule that lets Claude Code read saved results unasked. One slash would start from the settings file's folder. */
export function readRule({ machine, workspace }: Scene): string {
  const { resultsDir } = workspace.settings;
  const dir = resultsDir ? resolveUserPath(resultsDir, machine, machine.home) : join(cacheDir(machine), "results");
  const isInHome = !machine.env.AUTOROUTER_HOME && dir.startsWith(machine.home + sep);
  const path = isInHome
    ? `~/${relative(machine.home, dir)}`
    : `/${dir.replace(/^(\w):/, (_, drive) => `/${drive.toLowerCase()}`)}`;
  return `Read(${path.replaceAll(sep, "/")}/**)`;
}

export function lacksReadRule(scene: Scene): boolean {
  if (scene.target.name !== "claude") return false;
  const settings = scene.here.files.document(claudeSettingsPath(scene.machine));
  return !stringsOf(valueAt(settings, ["permissions", "allow"])).includes(readRule(scene));
}

/** Claude Code's cheapest model is known. Any other harness's depends on the user's plan. */
export function lacksSelectorModel(scene: Scene): boolean {
  const { target, workspace } = scene;
  const { mode, model } = workspace.settings.selector;
  const stored = valueAt(registrationOf(scene)?.entry, [target.envKey, SELECTOR_MODEL_VARIABLE]);
  return target.name !== "claude" && mode !== "off" && !model && !stored;
}

/** The entries in the user's config, for every project and for single ones. */
export function ownEntries({ machine, here }: Scene): unknown[] {
  const config = here.files.document(userConfigPath(machine));
  return [config, ...Object.values(objectOf(config.projects))].flatMap((it) =>
    Object.values(objectOf(objectOf(it).servers)),
  );
}

function inOurSyntax({ target, machine }: Scene, entry: unknown): unknown {
  try {
    return target.translate(objectOf(entry), machine);
  } catch (error) {
    // It is read in place all the same, and `adopt` says why it cannot move.
    if (hasCode(error, "bad-config")) return {};
    throw error;
  }
}

/** The variables that the servers behind the router refer to: ours, and those read in place from each harness. */
export function neededVariables(scene: Scene): string[] {
  const { machine, here, workspace } = scene;
  const imported = Object.values(TARGETS)
    .filter(({ name }) => workspace.settings.import.includes(name))
    .map((target) => ({ ...scene, target }))
    .flatMap((its) => here.files.attempt(() => userEntries(its), []).map(({ value }) => inOurSyntax(its, value)));
  return [...variablesOf([...ownEntries(scene), ...imported], machine), ...providerVariables(workspace.settings)];
}

/** Claude Code shows the model our instructions, so it needs no primer, and loses one that an older version wrote. */
function planPrimer({ target, machine, here, workspace }: Scene): Plan {
  const wanted = target.primer?.(machine, here.project);
  const path = target.name === "claude" ? join(claudeDir(machine), "CLAUDE.md") : wanted?.path;
  const body = wanted && workspace.settings.expose !== "all" ? PRIMER : undefined;
  const text = (path && here.files.text(path)) ?? "";
  if (!path || withBlock(text, body) === text) return NO_PLAN;
  return {
    steps: [{ action: body ? "write" : "remove", kind: "primer", name: path }],
    edits: [editOf(path, undefined, { kind: "primer", body, opening: wanted?.opening })],
  };
}

function planReadRule(scene: Scene, isAllowed: boolean): Plan {
  if (!lacksReadRule(scene)) return NO_PLAN;
  const [rule, path] = [readRule(scene), claudeSettingsPath(scene.machine)];
  const note = {
    message: `To let Claude Code read large results unasked, add "${rule}" to permissions.allow in ${path}.`,
  };
  if (!isAllowed) return { steps: [], edits: [], notes: [note] };
  const edit = editOf(path, "harness", { kind: "item", path: ["permissions", "allow"], item: rule });
  return { steps: [{ action: "write", kind: "rule", name: rule }], edits: [edit] };
}

/** Registers the router. It never approves the router's tools in advance, since they can run anything behind it. */
export function planInit(scene: Scene, { selectorModel, allowsReading }: InitOptions): Plan {
  const wish = {
    isRenewed: true,
    variables: scene.target.forward ? neededVariables(scene) : [],
    env: selectorModel ? { [SELECTOR_MODEL_VARIABLE]: selectorModel } : undefined,
  };
  const ban = routerBan(scene, scene.anywhere);
  return combined([
    planRegistration(scene, wish),
    { ...NO_PLAN, notes: ban ? [{ message: `${scene.target.title} will not use the router: ${ban}.` }] : [] },
    planPrimer(scene),
    planReadRule(scene, allowsReading),
  ]);
}
