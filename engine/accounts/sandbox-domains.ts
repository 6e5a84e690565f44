import { RouterError } from "../base/errors.ts";
import { problemText } from "../base/notice.ts";
import { oneLine } from "../base/text.ts";
import { routeAt } from "./route-reports.ts";
import type { RouteContext, RouteReport } from "./route-session.ts";
import { usage } from "./route-words.ts";
import { deniedError, offerHosts } from "./sandbox-edit.ts";
import { DEFAULT_ALLOWED, dnsHostsOf, readSandboxRules, sandboxPath, verdictOn } from "./sandbox-rules.ts";

/** A write was refused. `lines` is the report that a front end still shows, with the list of hosts. */
export class HostsRefused extends RouterError {
  readonly lines: readonly string[];

  constructor(cause: RouterError, lines: readonly string[]) {
    super(cause.code, cause.message, { fix: cause.fix, cause });
    this.lines = lines.map(oneLine);
  }
}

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
  const denied = rules?.isEnabled ? hosts.filter((host) => verdictOn(host, rules) === "denied") : [];
  const others = hosts.filter((host) => !denied.includes(host));
  if (!sandbox || !rules?.isEnabled || !ui) {
    const advice = [
      `To allow ${denied.length > 0 ? "the others" : "them"}, add this to network.allowedDomains in ${sandboxPath(machine, scope)}:`,
      others.map((host) => JSON.stringify(host)).join(", "),
    ];
    return report([
      ...listed,
      ...(denied.length > 0 ? [problemText(deniedError(denied))] : []),
      ...(others.length > 0 ? advice : []),
    ]);
  }
  const allowed = scope === "global" ? (rules.allowedIn.global ?? DEFAULT_ALLOWED) : rules.allowed;
  const wanted = others.filter((host) => verdictOn(host, { ...rules, allowed }) !== "allowed");
  const refused = (error: unknown): never => {
    throw error instanceof RouterError ? new HostsRefused(error, listed) : error;
  };
  const told = wanted.length > 0 ? await offerHosts({ machine, sandbox, ui }, scope, wanted).catch(refused) : undefined;
  if (denied.length > 0) throw new HostsRefused(deniedError(denied), [...listed, ...(told ?? [])]);
  if (wanted.length === 0) return report([...listed, "All are allowed already."]);
  return report([...listed, ...(told ?? ["Nothing was changed."])], told !== undefined);
}
