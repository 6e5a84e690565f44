import { join } from "node:path";
import { digest } from "../base/digest.ts";
import { problemOf } from "../base/errors.ts";
import type { SourceFiles } from "../base/files/source-files.ts";
import { type Machine, stateDir } from "../base/machine.ts";
import { fileNamePart } from "../base/text.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import type { ConfigFiles } from "../config/load.ts";
import type { Account, AuthMode, ServerSpec } from "../config/server-spec.ts";
import { readAdapterEntry } from "./adapter-entry.ts";
import {
  type AccountServer,
  accountsAt,
  checkRouting,
  joinRouting,
  NO_ROUTING,
  parseRouting,
  type Routing,
  routedName,
  routingPath,
  serversOf,
} from "./routing.ts";

/** What accounts bring to a workspace. */
export interface AccountServers {
  readonly servers: readonly DeclaredServer[];
  /** Whether another project could get other accounts. */
  readonly hasRules: boolean;
  /** Whether the project may have accounts whose servers are left out. */
  readonly isIncomplete: boolean;
}

function ofAccount(spec: ServerSpec, account: Account, machine: Machine): ServerSpec {
  if (spec.transport !== "stdio") return { ...spec, account };
  // mcp-remote stores tokens by URL alone, so each account gets its own folder. The digest tells `Acme` from `acme` where
  // file names ignore case.
  const folder = `${fileNamePart(account.name)}-${digest(account.name).slice(0, 8)}`;
  const MCP_REMOTE_CONFIG_DIR = join(stateDir(machine), "accounts", folder, "mcp-remote");
  return { ...spec, account, env: { MCP_REMOTE_CONFIG_DIR, ...spec.env } };
}

export function declareAccountServer(server: AccountServer, machine: Machine, files: SourceFiles): DeclaredServer {
  const { entry, file } = server;
  const name = routedName(server);
  const parsed = readAdapterEntry({ name, file, entry }, machine, files);
  const account = {
    name: server.account,
    server: server.name,
    authOnSessionStart: (entry.authOnSessionStart ?? "off") as AuthMode,
  };
  const own = parsed.state === "ready" ? { ...parsed, spec: ofAccount(parsed.spec, account, machine) } : parsed;
  return { name, source: "config", file, parsed: own };
}

function mentionsAccounts({ written }: ConfigFiles["user"]): boolean {
  return "accounts" in written || "access" in written;
}

/** Any fault turns off all accounts, because with only some of the rules a folder could get the wrong account. */
function checkedRouting(machine: Machine, { user }: ConfigFiles, files: SourceFiles): Routing | undefined {
  const path = routingPath(machine);
  try {
    const text = path === user.path ? undefined : files.text(path);
    const routing = joinRouting([
      text === undefined ? NO_ROUTING : parseRouting(path, text),
      mentionsAccounts(user) ? parseRouting(user.path, files.text(user.path) ?? "{}") : NO_ROUTING,
    ]);
    for (const rule of routing.rules) files.follow(rule.path);
    for (const message of routing.warnings) files.report({ message });
    checkRouting(routing);
    return routing;
  } catch (error) {
    files.blame(error);
    const { message, fix } = problemOf(error);
    files.report({ message: `No account's servers are routed. ${message}`, fix });
    return undefined;
  }
}

/** The servers of the accounts that every one of `roots` has. Without a root the project is unknown, and has none. */
export function accountServers(
  machine: Machine,
  config: ConfigFiles,
  roots: readonly string[],
  files: SourceFiles,
): AccountServers {
  for (const { path } of config.project.filter(mentionsAccounts)) {
    files.report({ message: `${path}: "accounts" and "access" are ignored in a repository's config.` });
  }
  const routing = checkedRouting(machine, config, files);
  if (!routing?.rules.length) return { servers: [], hasRules: false, isIncomplete: !routing };
  const byRoot = roots.map((root) => new Set(files.attempt(() => accountsAt(routing, root), [])));
  const wanted = [...new Set(byRoot.flatMap((accounts) => [...accounts]))];
  const isAgreed = (account: string): boolean => byRoot.every((accounts) => accounts.has(account));
  const disputed = wanted.filter((account) => !isAgreed(account));
  if (roots.length === 0)
    files.report({ message: "The harness names no project folder, so no account's servers are routed." });
  if (disputed.length > 0) {
    files.report({
      message: `Not every open folder may use ${disputed.join(", ")}, so no server of theirs is routed.`,
      fix: 'Open the folders apart, or give them the same accounts with "autorouter route allow".',
    });
  }
  const servers = serversOf(routing, wanted.filter(isAgreed));
  return {
    servers: servers.map((server) => declareAccountServer(server, machine, files)),
    hasRules: true,
    isIncomplete: roots.length === 0 || disputed.length > 0,
  };
}
