import { type Project, projectFiles } from "../base/files/project.ts";
import type { SourceFiles } from "../base/files/source-files.ts";
import { type JsonObject, merged, stringsOf } from "../base/formats/json.ts";
import type { Machine } from "../base/machine.ts";
import { type ConfigFile, parseConfigFile } from "./config-file.ts";
import { environmentLayers } from "./environment.ts";
import { type Config, type ConfigSchema, configSchema } from "./schema.ts";
import { userConfigPath, usualPaths } from "./user-path.ts";

export interface ProjectConfigFile extends ConfigFile {
  readonly folder: string;
}

export interface ConfigFiles {
  /** The schema that the files were validated against. */
  readonly schema: ConfigSchema;
  readonly user: ConfigFile;
  /** The repository's config files, outermost first. */
  readonly project: readonly ProjectConfigFile[];
}

/** The settings after all layers are merged. Servers are not merged here, since each must remember its own file. */
export type Settings = Omit<
  Config,
  "servers" | "projects" | "accounts" | "access" | "grantStore" | "prices" | "$schema"
>;

const GUARD_LISTS = ["exclude", "confirm", "ask"] as const;
const USERS_ONLY = ["grantStore", "sharing", "prices"];
export const PINNING = ["off", "warn", "block"] as const;

export function readConfigFiles(
  machine: Machine,
  project: Project,
  files: SourceFiles,
  schema: ConfigSchema,
): ConfigFiles {
  const exists = (path: string): boolean => files.watch(path);
  const read = (path: string): ConfigFile => {
    const file = parseConfigFile(path, files.text(path) ?? "{}", schema);
    for (const warning of file.warnings) files.report(warning);
    return file;
  };
  const userPath = userConfigPath(machine, exists);
  if (machine.env.AUTOROUTER_CONFIG && !exists(userPath)) {
    files.report({ message: `AUTOROUTER_CONFIG names ${userPath}, which does not exist.` });
  }
  const [usual, dotfile] = usualPaths(machine);
  if (userPath === usual && exists(dotfile) && files.follow(dotfile) !== files.follow(usual)) {
    files.report({ message: `${dotfile} is not read, since ${usual} comes first.`, fix: "Move what it holds there." });
  }
  const found = projectFiles(
    project,
    ["autorouter.json", ".autorouter.json"],
    [userPath, ...usualPaths(machine)],
    exists,
  );
  const user = read(userPath);
  const ofProject = found.map(({ path, folder }) => ({ ...read(path), folder }));
  for (const { path, config, written } of ofProject) {
    for (const key of USERS_ONLY.filter((it) => written[it]))
      files.report({ message: `${path}: "${key}" counts only in your own config.` });
    if (Object.keys(config.projects).length === 0) continue;
    files.report({ message: `${path}: "projects" counts only in your own config.`, fix: 'Here, use "servers".' });
  }
  return { schema, user, project: ofProject };
}

/** A file's settings, without servers, accounts, guards and `pinTools`. A repository's need approval to apply. */
export function plainSettings({ written }: ConfigFile): JsonObject {
  const apart: readonly string[] = [
    "$schema",
    "servers",
    "projects",
    "accounts",
    "access",
    ...USERS_ONLY,
    "pinTools",
    ...GUARD_LISTS,
  ];
  return Object.fromEntries(
    Object.entries(written).filter(([key]) => Object.hasOwn(configSchema.shape, key) && !apart.includes(key)),
  );
}

/**
 * Merges the user's file, the repository's approved settings and the environment, in that order. Guard lists are
 * concatenated, and so are the files' `allow` lists. A repository can only make `pinTools` stricter. `projectKeys` are
 * the keys of `projects` that apply here.
 */
export function settingsOf(
  machine: Machine,
  files: ConfigFiles,
  isApproved: (file: ConfigFile) => boolean,
  projectKeys: readonly string[] = [],
): Settings {
  const { schema, user, project } = files;
  const ofEnvironment = environmentLayers(machine.env, schema);
  const approved = project.filter(isApproved);
  const layers = [...approved.map(plainSettings), ...ofEnvironment];
  const own = { ...plainSettings(user), pinTools: user.config.pinTools, sharing: user.config.sharing };
  const settings = layers.length > 0 ? schema.parse(layers.reduce(merged, own)) : { ...user.config };
  const guarding = [user.config, ...project.map(({ config }) => config), ...ofEnvironment];
  for (const guard of GUARD_LISTS) settings[guard] = guarding.flatMap((layer) => stringsOf(layer[guard]));
  if (!ofEnvironment.some(({ allow }) => allow)) {
    const granting = [
      user.config,
      ...projectKeys.map((key) => user.config.projects[key]),
      ...approved.map(({ config }) => config),
    ];
    settings.allow = granting.flatMap((layer) => layer?.allow ?? []);
  }
  for (const { written, config } of project) {
    const isStricter = PINNING.indexOf(config.pinTools) > PINNING.indexOf(settings.pinTools);
    if (written.pinTools && isStricter) settings.pinTools = config.pinTools;
  }
  return settings;
}
