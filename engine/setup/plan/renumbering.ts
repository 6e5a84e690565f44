import { objectOf, stringsOf } from "../../base/formats/json.ts";
import { hasEffect, runsUnprompted, toolNamed } from "../../capability/guards.ts";
import { capabilityId, serverNameInIds } from "../../capability/id.ts";
import { possibleNames } from "../../capability/tool-names.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import type { ServerSpec } from "../../config/server-spec.ts";
import { userConfigPath } from "../../config/user-path.ts";
import { HARNESSES } from "../../harness/registry.ts";
import { disabledGap } from "../../workspace/disabled-servers.ts";
import { routedAs } from "./eligibility.ts";
import type { Findings, Refusal } from "./plan.ts";
import type { PlanContext } from "./plan-context.ts";

/** An `allow` pattern, of this project or any other, that names one of these servers. */
function allowPatternFor({ workspace, machine, here }: PlanContext, servers: readonly string[]): string | undefined {
  const projects = Object.values(objectOf(here.files.document(userConfigPath(machine)).projects));
  const patterns = [workspace.settings, ...projects].flatMap((it) => stringsOf(objectOf(it).allow));
  const serverIn = (pattern: string): string =>
    pattern
      .trim()
      .toLowerCase()
      .replace(/^(mcp|prompt|resource):/, "");
  return patterns.find((pattern) =>
    servers.some((server) => ["/", "."].some((end) => serverIn(pattern).startsWith(server.toLowerCase() + end))),
  );
}

/** A harness whose rules on real tools tell these two names apart. */
function harnessWithRuleFor(
  { workspace }: PlanContext,
  findings: Findings,
  servers: readonly string[],
): string | undefined {
  const tools = servers.flatMap((name) => {
    const server = workspace.servers.get(name);
    const health = server && findings.healthOf(server);
    return health && !health.failure ? health.tools : [];
  });
  return HARNESSES.find((harness) => {
    const rules = workspace.routerRules(harness);
    const effectsOn = (server: string, name: string): string => {
      const names = possibleNames({ id: capabilityId("tool", server, name), server, name }).all.map((it) =>
        toolNamed(it),
      );
      const { policies = [] } = rules;
      return names
        .map((it) => [runsUnprompted(rules, it), hasEffect("ask", policies, it), hasEffect("deny", policies, it)])
        .join();
    };
    return tools.some(({ name }) => new Set(servers.map((server) => effectsOn(server, name))).size > 1);
  })?.title;
}

/**
 * Refuses to move a server known as `NAME-2` if a rule uses either name. In our config it would become `NAME`, so it
 * would change rules with the server that has that name now.
 */
export function renumbering(
  context: PlanContext,
  findings: Findings,
  declared: DeclaredServer,
  spec: ServerSpec,
): Refusal | undefined {
  const { workspace } = context;
  const own = serverNameInIds(declared.name);
  const now = routedAs(workspace, spec, declared)?.name;
  if (!now?.startsWith(`${own}-`)) return undefined;
  const choice = workspace.choices.find(({ name }) => name === own || name === now);
  if (choice) {
    return {
      message: `it is ${now} here, and under its own name it would change places with a server that is disabled`,
      fix: `Rename it, or first run: ${disabledGap(choice.name, choice).fix}`,
    };
  }
  const { exclude, confirm, ask } = workspace.settings;
  const guard = [...exclude, ...confirm, ...ask].find((it) => it.toLowerCase().includes(`${own}-`.toLowerCase()));
  const pattern = allowPatternFor(context, [own, now]);
  const harness = guard || pattern ? undefined : harnessWithRuleFor(context, findings, [own, now]);
  const rule =
    (guard && `the guard "${guard}"`) ??
    (pattern && `the allow pattern "${pattern}"`) ??
    (harness && `a rule of ${harness} for a real tool`);
  if (!rule) return undefined;
  return {
    message: `it is ${now} here, and under its own name ${rule} would cover another server`,
    fix: "Rename it, and the rule with it.",
  };
}
