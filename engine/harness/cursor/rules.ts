import { join, resolve } from "node:path";
import { stringsOf, valueAt } from "../../base/formats/json.ts";
import { type Machine, policyDir } from "../../base/machine.ts";
import { fewOf } from "../../base/text.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import type { Capability } from "../../capability/types.ts";
import { hooksIn } from "../copilot/rules.ts";
import { replacingEntry } from "../editor-entry.ts";
import type { Harness, HarnessContext, Judge, Permissions } from "../harness.ts";
import { firesOn, type HookGroup, hookOnCallOnly, hookOnEachCall, missedBy } from "../hooks.ts";
import { type Layer, ruleLayers, serverLayers } from "../layers.ts";
import { cursorServerFiles, SERVERS_KEY } from "./servers.ts";

/** Cursor's editor and its CLI share their servers, but each has its own list of the tools that need no prompt. */
interface AllowList {
  readonly title: string;
  readonly userFile: string;
  readonly path: readonly string[];
  /** How the list writes `SERVER:TOOL`. */
  spell(subject: string): string;
  /** Its entries for MCP tools, as `SERVER:TOOL`: those in the user's file, and those in any file. */
  readonly own: readonly string[];
  readonly all: readonly string[];
}

type AllowLists = readonly [editor: AllowList, cli: AllowList];

const ENTERPRISE_DIRS = {
  linux: "/etc/cursor",
  darwin: "/Library/Application Support/Cursor",
  win32: "C:\\ProgramData\\Cursor",
};

/** The CLI's own config, and then its usual place, whose deny rules count even if a variable has moved it. */
function cliFiles({ env, home, cwd, platform }: Machine): [string, string] {
  const xdg = platform === "linux" && !env.AUTOROUTER_HOME && env.XDG_CONFIG_HOME;
  const dir = env.CURSOR_CONFIG_DIR || (xdg ? join(xdg, "cursor") : join(home, ".cursor"));
  return [resolve(cwd, dir, "cli-config.json"), join(home, ".cursor", "cli-config.json")];
}

function cliLayers(context: HarnessContext): Layer[] {
  return ruleLayers(context, { user: [...new Set(cliFiles(context.machine))], project: [".cursor/cli.json"] });
}

/** What is inside each `Mcp(…)` of one of the CLI's lists. */
function cliSubjects({ document }: Layer, list: "allow" | "deny"): string[] {
  return stringsOf(valueAt(document, ["permissions", list])).flatMap(
    (rule) => /^Mcp\((.*)\)$/i.exec(rule.trim())?.[1] ?? [],
  );
}

function allowLists(context: HarnessContext): AllowLists {
  const [cliFile] = cliFiles(context.machine);
  const editorFile = join(context.machine.home, ".cursor", "permissions.json");
  const entries = (
    layers: readonly Layer[],
    entriesIn: (layer: Layer) => string[],
  ): Pick<AllowList, "own" | "all"> => ({
    own: layers.filter(({ folder }) => folder === undefined).flatMap(entriesIn),
    all: layers.flatMap(entriesIn),
  });
  return [
    {
      title: "editor",
      userFile: editorFile,
      path: ["mcpAllowlist"],
      spell: (subject) => subject,
      ...entries(serverLayers(context, { user: [editorFile], project: [".cursor/permissions.json"] }), ({ document }) =>
        stringsOf(document.mcpAllowlist),
      ),
    },
    {
      title: "CLI",
      userFile: cliFile,
      path: ["permissions", "allow"],
      spell: (subject) => `Mcp(${subject})`,
      ...entries(
        cliLayers(context).filter(({ path, folder }) => folder !== undefined || path === cliFile),
        (layer) => cliSubjects(layer, "allow"),
      ),
    },
  ];
}

function globsFor(subjects: readonly string[], server: string): string[] {
  return subjects.flatMap((subject) => {
    const [, its, glob = ""] = /^([^:]*):(.*)$/s.exec(subject) ?? [];
    return its !== undefined && matchesGlob(its, server) ? glob : [];
  });
}

function isListed(subjects: readonly string[], server: string, tool: string): boolean {
  return globsFor(subjects, server).some((glob) => matchesGlob(glob, tool));
}

/**
 * The router cannot tell the editor from the CLI, so a tool must be on every list that is in use. Without a file, the
 * editor goes by a list in its settings, and a repository's rules for the CLI must not add to that.
 */
function isAllowed([editor, cli]: AllowLists, server: string, tool: string): boolean {
  if (editor.all.length === 0) return isListed(cli.own, server, tool);
  return isListed(editor.all, server, tool) && (cli.all.length === 0 || isListed(cli.all, server, tool));
}

/** A deny rule is read loosely: it may leave out the tool, or have a comma for the colon. */
function deniedGlobs(layer: Layer, server: string): string[] {
  return cliSubjects(layer, "deny").flatMap((subject) => {
    const [, its = "", tool = "*"] = /^([^:,]*)(?:[:,](.*))?$/s.exec(subject.replaceAll("?", "*")) ?? [];
    return matchesGlob(its.trim(), server) ? tool.trim() : [];
  });
}

function enterpriseHooksPath(machine: Machine): string {
  return join(policyDir(machine, ENTERPRISE_DIRS), "hooks.json");
}

/** The hooks that can stop a call of an MCP tool. */
function callHooks(context: HarnessContext): HookGroup[] {
  const { machine } = context;
  const user = [enterpriseHooksPath(machine), join(machine.home, ".cursor", "hooks.json")];
  const hooks = hooksIn(ruleLayers(context, { user, project: [".cursor/hooks.json"] }));
  return hooks.filter(({ event }) => event === "beforeMCPExecution" || event === "preToolUse");
}

/** A matcher sees `MCP:TOOL`, without the server's name. */
function fires({ event, matcher }: HookGroup, name: string): boolean {
  return firesOn(matcher, `MCP:${name}`) || (event === "beforeMCPExecution" && firesOn(matcher, name));
}

function hookOn(hooks: readonly HookGroup[], tool: string): HookGroup | undefined {
  return hooks.find((hook) => fires(hook, tool) && !fires(hook, "call_capability"));
}

export function cursorJudge(context: HarnessContext): Judge {
  const [layers, hooks] = [cliLayers(context), callHooks(context)];
  // An administrator's hook on every MCP call judges it by its server and tool, and would see only the router's.
  const enterprise = enterpriseHooksPath(context.machine);
  const governing = hooks.find(({ path, event }) => path === enterprise && event === "beforeMCPExecution");
  let lists: AllowLists | undefined;
  return (name) => {
    const allows = (capability: Capability): boolean => {
      lists ??= allowLists(context);
      return capability.kind === "tool" && isAllowed(lists, name, capability.name);
    };
    const verdict = ({ kind, name: tool }: Capability): "deny" | undefined =>
      kind === "tool" && hookOn(hooks, tool) ? "deny" : undefined;
    return {
      policies: layers.map((layer) => ({ rules: deniedGlobs(layer, name).map((glob) => ({ effect: "deny", glob })) })),
      barredBy: governing && missedBy(governing),
      allows: Object.assign(allows, { verdict }),
    };
  };
}

export const cursorObstacles: Harness["obstacles"] = (context) => {
  const [hooks, layers] = [callHooks(context), cursorServerFiles(context)];
  return (name, tools) => {
    const hook = tools.map((tool) => hookOn(hooks, tool)).find(Boolean);
    return hook ? missedBy(hook) : replacingEntry(layers, SERVERS_KEY, name);
  };
};

export const cursorPermissions: Permissions = {
  // Only a list that is in use is added to. A new `mcpAllowlist` would replace the list in the editor's settings.
  settings: (context, router, tools, standing) =>
    allowLists(context)
      .filter(({ own }) => own.length > 0)
      .flatMap(({ userFile, path, spell, own }) => {
        const real = standing.flatMap((server) => globsFor(own, server).map((glob) => `${server}__${glob}`));
        return [...tools, ...real].map((tool) => ({ file: userFile, path, item: spell(`${router}:${tool}`) }));
      }),

  checkOnCallOnly: (context) => hookOnCallOnly(callHooks(context), fires),
  checkOnEachCall: (context) => hookOnEachCall(callHooks(context), fires),

  losses(context) {
    const lists = allowLists(context);
    const general = callHooks(context).find(
      (it) => it.event === "beforeMCPExecution" && firesOn(it.matcher, "call_capability"),
    );
    return (name, tools) => [
      ...lists.flatMap((list) => {
        const listed = tools.map((tool) => tool.name).filter((tool) => isListed(list.all, name, tool));
        if (listed.length > 0 && list.own.length === 0)
          return `Cursor's ${list.title} will ask about ${fewOf(listed)} until you allow the router's call_allowed there`;
        const lost = listed.filter((tool) => !isAllowed(lists, name, tool));
        return lost.length > 0 ? `${fewOf(lost)} will ask, since Cursor's ${list.title} alone allows that` : [];
      }),
      ...(general ? [`the hook in ${general.path} will see the router's tool names in place of this server's`] : []),
    ];
  },

  caveat: () => ({
    message:
      "Cursor will prompt again for tools that you allowed in its settings and not in a file. We cannot see those, nor a team's rules on its dashboard.",
    fix: 'Allow find_capabilities, describe_capability and call_allowed there, and name such tools with "autorouter allow".',
  }),
};
