import { lstatSync } from "node:fs";
import { dirname } from "node:path";
import { RouterError } from "../base/errors.ts";
import { editFile, OWNER_ONLY } from "../base/files/edit.ts";
import { appendItem, setMember } from "../base/formats/jsonc-edit.ts";
import type { Machine } from "../base/machine.ts";
import type { RouteUi } from "./route-session.ts";
import {
  DEFAULT_ALLOWED,
  listIn,
  parseSandboxFile,
  readSandboxRules,
  type Sandbox,
  type SandboxRules,
  type SandboxScope,
  sandboxPath,
  sandboxText,
  verdictOn,
} from "./sandbox-rules.ts";

const EXACT_HOST = /^[a-z0-9_-]+(\.[a-z0-9_-]+)*$/;
const ALLOWED = ["network", "allowedDomains"];
const WHOLE_HOST = "This opens each whole host, with all its ports and paths, to sandboxed commands too.";

export function deniedError(hosts: readonly string[]): RouterError {
  const message = `A deny rule of pi-sandbox covers ${hosts.join(", ")}, and nothing is written against it.`;
  return new RouterError("refused", message, { fix: "Take it out of network.deniedDomains first." });
}

function refuseConflicts(hosts: readonly string[], denied: readonly string[]): void {
  const odd = hosts.find((host) => !EXACT_HOST.test(host));
  if (odd !== undefined)
    throw new RouterError("refused", `${odd} is not an exact host name, and wildcards are never written.`);
  const barred = hosts.filter((host) => verdictOn(host, { allowed: [], denied }) === "denied");
  if (barred.length > 0) throw deniedError(barred);
}

/** The hosts to copy into a new `allowedDomains` list, because it will replace the global or default list. */
function inherited({ allowedIn }: SandboxRules, { merging }: Sandbox, scope: SandboxScope): readonly string[] {
  if (scope === "global" || !allowedIn.global) return DEFAULT_ALLOWED;
  return merging === "unite" ? [] : allowedIn.global;
}

/** For a file in a project's `.pi` folder. A repository could point it at the global one, or at any other. */
export function refuseLinks(path: string): void {
  if ([path, dirname(path)].some((it) => lstatSync(it, { throwIfNoEntry: false })?.isSymbolicLink()))
    throw new RouterError("refused", `${path} is reached through a link, so nothing was written.`);
}

async function append(
  machine: Machine,
  sandbox: Sandbox,
  scope: SandboxScope,
  hosts: readonly string[],
): Promise<void> {
  const path = sandboxPath(machine, scope);
  if (scope === "project") refuseLinks(path);
  await editFile(path, {
    change(text) {
      const document = parseSandboxFile(path, sandboxText(path));
      const rules = readSandboxRules(machine, sandbox);
      refuseConflicts(hosts, [...rules.denied, ...(listIn(document, "deniedDomains") ?? [])]);
      const own = listIn(document, "allowedDomains");
      if (!own) return setMember(path, text, ALLOWED, [...new Set([...inherited(rules, sandbox, scope), ...hosts])]);
      return hosts
        .filter((host) => !own.includes(host))
        .reduce((next, host) => appendItem(path, next, ALLOWED, host), text);
    },
    verify: (text) => parseSandboxFile(path, text),
    mode: OWNER_ONLY,
    isBackedUp: true,
  });
}

/** Asks once, then adds `hosts` to a sandbox file. Returns what to tell the person, or nothing if they said no. */
export async function offerHosts(
  { machine, sandbox, ui }: { machine: Machine; sandbox: Sandbox; ui: Pick<RouteUi, "confirm"> },
  scope: SandboxScope,
  hosts: readonly string[],
): Promise<string[] | undefined> {
  const path = sandboxPath(machine, scope);
  // A file that cannot be changed is refused before the person is asked.
  parseSandboxFile(path, sandboxText(path));
  const rules = readSandboxRules(machine, sandbox);
  refuseConflicts(hosts, rules.denied);
  const isCarrying = !rules.allowedIn[scope] && inherited(rules, sandbox, scope).length > 0;
  const text = [
    ...(scope === "global"
      ? ["Warning: the global file applies to every project on this machine, whatever its account."]
      : []),
    `Add to ${path}:`,
    ...hosts.map((host) => `  ${host}`),
    WHOLE_HOST,
    ...(isCarrying ? ["The hosts that are allowed now are copied there too, since the new list replaces them."] : []),
  ];
  const title = scope === "global" ? "Allow these hosts in every project?" : "Allow these hosts in this project?";
  if (!(await ui.confirm(title, text.join("\n")))) return undefined;
  await append(machine, sandbox, scope, hosts);
  const after = readSandboxRules(machine, sandbox);
  const isHidden = hosts.some((host) => verdictOn(host, after) !== "allowed");
  return [
    `Added ${hosts.join(", ")} to ${path}. ${WHOLE_HOST} Run /reload in Pi for it to take effect.`,
    ...(isHidden
      ? ["This project's own list may replace the global one. If so, allow the hosts for the project too."]
      : []),
  ];
}
