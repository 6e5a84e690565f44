import { routeAt } from "./route-reports.ts";
import type { RouteContext, RouteReport } from "./route-session.ts";
import { usage } from "./route-words.ts";
import { offerHosts } from "./sandbox-edit.ts";
import { DEFAULT_ALLOWED, dnsHostsOf, readSandboxRules, sandboxPath, verdictOn } from "./sandbox-rules.ts";

async function copy(context: RouteContext, hosts: readonly string[], index: string | undefined): Promise<string[]> {
  const chosen = index === undefined ? hosts.join("\n") : /^\d+$/.test(index) ? hosts[Number(index) - 1] : undefined;
  if (chosen === undefined) throw usage(`INDEX is a number from 1 to ${hosts.length}.`);
  return [(await context.copy(chosen)) ? "Copied:" : "There is no clipboard here. Copy this:", ...chosen.split("\n")];
}

export async function sandboxDomains(context: RouteContext, words: readonly string[]): Promise<RouteReport> {
  const [action = "allow", argument] = words;
  const scope = words.length === 0 ? "project" : (["project", "global"] as const).find((it) => it === argument);
  if (action !== "copy" && !(action === "allow" && scope)) {
    throw usage("Give nothing, copy [INDEX], allow project or allow global.");
  }
  const { machine, sandbox, ui } = context;
  const hosts = dnsHostsOf(routeAt(machine, machine.cwd).servers);
  const report = (lines: readonly string[], changed = false): RouteReport => ({ lines, data: { hosts, changed } });
  if (hosts.length === 0) return report(["No server of this folder is reached at a DNS host."]);
  if (action === "copy" || !scope) return report(await copy(context, hosts, argument));

  const rules = sandbox && readSandboxRules(machine, sandbox);
  const listed = [
    ...hosts.map((host, at) => `${at + 1}. ${host}${rules ? ` (${verdictOn(host, rules)})` : ""}`),
    ...(rules?.problems.map(({ message, fix = "" }) => `${message} ${fix}`) ?? []),
  ];
  if (!sandbox || !rules?.isEnabled || !ui) {
    const snippet = hosts.map((host) => JSON.stringify(host)).join(", ");
    return report([
      ...listed,
      `To allow them, add this to network.allowedDomains in ${sandboxPath(machine, scope)}:`,
      snippet,
    ]);
  }
  const allowed = scope === "global" ? (rules.allowedIn.global ?? DEFAULT_ALLOWED) : rules.allowed;
  const wanted = hosts.filter((host) => verdictOn(host, { ...rules, allowed }) !== "allowed");
  if (wanted.length === 0) return report([...listed, "All are allowed already."]);
  const told = await offerHosts({ machine, sandbox, ui }, scope, wanted);
  return report([...listed, ...(told ?? ["Nothing was changed."])], told !== undefined);
}
