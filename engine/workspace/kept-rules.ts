import type { Problem } from "../base/errors.ts";
import { distinctData } from "../base/formats/json.ts";
import { memoize } from "../base/memoize.ts";
import type { AssetPolicy } from "../capability/asset-rules.ts";
import type { Allows } from "../capability/guards.ts";
import { PINNING } from "../config/load.ts";
import type { Harness } from "../harness/harness.ts";
import type { LostFile } from "./file-memory.ts";
import type { RoutedServer, Uncovered, Workspace } from "./types.ts";

/** Three readings of one project, made while a session has lost some of its files. */
export interface Views {
  /** Of the files as they are. */
  readonly now: Workspace;
  /** With each lost file as it last was. */
  readonly kept: Workspace;
  /** What the session was using until now. */
  readonly previous: Workspace;
}

function union<Item>(...lists: (readonly Item[] | undefined)[]): Item[] {
  return distinctData(lists.flatMap((list = []) => list));
}

function both(one: Allows | undefined, other: Allows | undefined): Allows {
  const allows: Allows = (capability) => !!one?.(capability) && !!other?.(capability);
  const verdict: Allows["verdict"] = (capability) => {
    const verdicts = [one, other].map((it) => it?.verdict?.(capability));
    return (["deny", "ask", undefined, "allow"] as const).find((effect) => verdicts.includes(effect));
  };
  return Object.assign(allows, { verdict });
}

function stricterServer(kept: RoutedServer, now: RoutedServer): RoutedServer {
  const harnesses = union([...kept.allowances.keys()], [...now.allowances.keys()]);
  return {
    ...kept,
    aliases: union(kept.aliases, now.aliases, [now.name]).filter((alias) => alias !== kept.name),
    policies: union(kept.policies, now.policies),
    allowances: new Map(harnesses.map((name) => [name, both(kept.allowances.get(name), now.allowances.get(name))])),
  };
}

function byIdentity({ servers }: Workspace): Map<string, RoutedServer> {
  return new Map([...servers.values()].map((server) => [server.identity, server]));
}

// `restore` removes a settings file that an adopt made, along with the record which says that the file's switches were
// ours. In `kept` those switches then look like the user's. So a lost file turns off nothing that was on until now.

function stricterServers({ now, kept, previous }: Views): Map<string, RoutedServer> {
  const present = byIdentity(now);
  const pairs = [...new Map([...byIdentity(previous), ...byIdentity(kept)])].flatMap(([identity, former]) => {
    const server = present.get(identity);
    return server ? [[former.name, stricterServer(former, server)] as const] : [];
  });
  return new Map(pairs);
}

function stricterAssetPolicies({ now, kept, previous }: Views): AssetPolicy[] {
  const inForce = new Set(previous.settings.assetPolicies?.flat().map((rule) => JSON.stringify(rule)));
  const lasting = kept.settings.assetPolicies?.map((policy) =>
    policy.filter((rule) => rule.effect === "allow" || inForce.has(JSON.stringify(rule))),
  );
  return union(now.settings.assetPolicies, lasting);
}

function stricterSettings(views: Views): Workspace["settings"] {
  const [now, kept] = [views.now.settings, views.kept.settings];
  return {
    ...kept,
    exclude: union(kept.exclude, now.exclude),
    confirm: union(kept.confirm, now.confirm),
    ask: union(kept.ask, now.ask),
    assetPolicies: stricterAssetPolicies(views),
    pinTools: PINNING.indexOf(now.pinTools) > PINNING.indexOf(kept.pinTools) ? now.pinTools : kept.pinTools,
    allow: now.allow.filter((pattern) => kept.allow.includes(pattern)),
    allowReadOnly: now.allowReadOnly && kept.allowReadOnly,
    allowAddServer: now.allowAddServer && kept.allowAddServer,
    autoAdopt: now.autoAdopt && kept.autoAdopt,
    autoAdoptProject: now.autoAdoptProject && kept.autoAdoptProject,
  };
}

function restrictionsOf({ servers, settings, plugins, skillPaths }: Workspace): string {
  const { exclude, confirm, ask, assetPolicies, pinTools } = settings;
  const policies = [...servers.values()].map(({ name, policies: its }) => JSON.stringify([name, union(its)])).sort();
  const guards = [exclude, confirm, ask].map((patterns) => union(patterns).sort());
  return JSON.stringify([policies, guards, union(assetPolicies), pinTools, plugins.length, skillPaths]);
}

/**
 * The workspace that refuses whatever `now` or `kept` refuses, and grants only what both grant. `losses` gives the lost
 * files that `kept` has read.
 */
export function withKeptRules(views: Views, lostFiles: () => readonly LostFile[]): Workspace {
  const { now, kept, previous } = views;
  const losses = (withPartial = true): Problem[] =>
    lostFiles()
      .filter(({ isPartial }) => withPartial || !isPartial)
      .sort((a, b) => Number(a.isPartial) - Number(b.isPartial))
      .map(({ problem }) => problem);
  let keepsRouterRule = false;
  const servers = stricterServers(views);
  const explained = union(now.withheld, kept.withheld).filter(({ server }) => !servers.has(server));
  const routed = new Set([...servers.values()].map(({ identity }) => identity));
  const dropped = [...kept.servers.values(), ...now.servers.values()]
    .filter(({ name, identity }) => !routed.has(identity) && !explained.some(({ server }) => server === name))
    .map(({ name }): Uncovered => ({ server: name, state: "not-routed", message: "", ...losses()[0] }));
  const combined: Workspace = {
    ...now,
    settings: stricterSettings(views),
    servers,
    disabled: new Map([...kept.disabled, ...now.disabled].filter(([name]) => !servers.has(name))),
    secrets: union(now.secrets, kept.secrets),
    withheld: union(explained, dropped),
    skillPaths: now.skillPaths.filter((path) => kept.skillPaths.includes(path)),
    plugins: now.plugins.filter(({ id }) => [...kept.plugins, ...previous.plugins].some((it) => it.id === id)),
    hasAccountRules: now.hasAccountRules || kept.hasAccountRules,
    faults: () => [...losses(keepsRouterRule || restrictionsOf(kept) !== restrictionsOf(now)), ...now.faults()],
    routerRules: memoize((harness: Harness) => {
      const [present, former] = [now.routerRules(harness), kept.routerRules(harness)];
      const policies = union(former.policies, present.policies);
      keepsRouterRule ||= policies.length > union(present.policies).length;
      return {
        ...present,
        barredBy: present.barredBy ?? former.barredBy,
        checkOnCallOnly: present.checkOnCallOnly ?? former.checkOnCallOnly,
        checkOnEachCall: () => present.checkOnEachCall?.() ?? former.checkOnEachCall?.(),
        policies,
        allows: present.allows && both(former.allows, present.allows),
      };
    }),
  };
  // A search mentions the lost files only if they make a difference.
  const untold = losses().filter(({ message }) => !now.problems.some((it) => it.message === message));
  const makesDifference = restrictionsOf(combined) !== restrictionsOf(now);
  return makesDifference ? { ...combined, problems: [...now.problems, ...untold] } : combined;
}
