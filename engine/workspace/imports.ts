import { basename } from "node:path";
import { messageOf } from "../base/errors.ts";
import { isWithin } from "../base/files/project.ts";
import { type Failure, type Reading, SourceFiles, SubstitutedFiles } from "../base/files/source-files.ts";
import type { ToolPolicy } from "../capability/guards.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import type { Harness, HarnessContext, Source } from "../harness/harness.ts";
import { harnessOfSource } from "../harness/registry.ts";
import { type Declaration, formerDeclarations, launchDigest } from "./declarations.ts";
import { type RouterRules, routerRulesOf } from "./harness-permissions.ts";

// Reads the harnesses' servers so that a broken file lifts no rule. Leaving out its harness's servers would not do: one
// that another harness has too would come through that entry, and a namesake would get its name.

/** What one source gave. */
export interface Import {
  readonly source: string;
  readonly servers: readonly DeclaredServer[];
  readonly failures: readonly Failure[];
  /** Its rules are unknown, so all its servers are barred. */
  readonly isBroken: boolean;
}

const EMPTY: Reading = { text: "", document: {}, names: [] };

/** Runs `read` with every file that it fails on taken as empty. Gives undefined if it fails all the same. */
function withoutBrokenFiles<Result>(
  context: HarnessContext,
  read: (context: HarnessContext) => Result,
): Result | undefined {
  const emptied = new Map<string, Reading>();
  for (;;) {
    const files = new SubstitutedFiles(context.files, emptied);
    try {
      return read({ ...context, files });
    } catch (error) {
      files.blame(error);
      const fresh = files.failures.filter(({ path }) => !emptied.has(path));
      if (fresh.length === 0) return undefined;
      context.files.failures.push(...fresh);
      for (const { path } of fresh) emptied.set(path, EMPTY);
    }
  }
}

export function importFrom(context: HarnessContext, source: Source): Import {
  const { files } = context;
  const start = files.failures.length;
  const found = (servers: readonly DeclaredServer[], isBroken: boolean): Import => ({
    source: source.name,
    servers,
    failures: files.failures.slice(start),
    isBroken,
  });
  try {
    return found(source.servers(context), false);
  } catch (error) {
    const message = messageOf(error);
    files.report({ message, fix: `Until that is mended, no server of "${source.name}" is routed.` });
    const barredBy = `the rules of ${source.name} cannot be read: ${message}`;
    const servers = withoutBrokenFiles(context, (lenient) => source.servers(lenient));
    if (!servers) {
      // No file can be blamed, so nothing that its files of servers declare is known.
      const paths = harnessOfSource(source.name)?.files(context.machine) ?? [];
      files.failures.push(...paths.map((path) => ({ path, message })));
    }
    return found(
      (servers ?? []).map((server) => ({ ...server, barredBy })),
      true,
    );
  }
}

/** The text of a file that does not parse. Undefined if it cannot be read at all. */
function rawText(path: string): string | undefined {
  const files = new SourceFiles();
  return files.attempt(() => files.text(path), undefined);
}

/** Whether a text that does not parse has a server's name as a key, or the words of its launch. */
function mayDeclare(text: string, { name, parsed }: DeclaredServer, doesNameCount: boolean): boolean {
  const key = name.replace(/[^\w-]/g, ".");
  if (doesNameCount && new RegExp(`(["']|\\.)${key}["']?\\s*([:=]\\s*\\{|[{\\]])`).test(text)) return true;
  if (parsed.state !== "ready") return false;
  const { spec } = parsed;
  const words = spec.transport === "stdio" ? [basename(spec.command), ...spec.args] : [spec.url];
  return words.every((word) => text.includes(word) || text.includes(JSON.stringify(word)));
}

function isInRepository({ machine, project }: HarnessContext, path: string): boolean {
  return isWithin(project.root, path) && !isWithin(project.root, machine.home);
}

/** Returns a check that gives the failure which may hide a server's entry, or a rule that bars it, in this source. */
function suspicion(
  context: HarnessContext,
  { source, servers, failures, isBroken }: Import,
): (server: DeclaredServer) => Failure | undefined {
  const former = formerDeclarations(context, source);
  const unseen = former.filter(
    (it) => (isBroken || !it.isSuperseded) && !servers.some(({ name, file }) => name === it.name && file === it.file),
  );
  const texts = new Map(failures.map(({ path }) => [path, rawText(path) ?? ""]));
  return (server) => {
    const launch = launchDigest(server);
    // A repository's entry takes a name from one of the user's servers only if it is known to have hidden it.
    const doesNameCount = (path: string): boolean => !!server.fromRepository || !isInRepository(context, path);
    const isSame = (it: Declaration): boolean =>
      it.launch === launch || (it.name === server.name && (it.isHiding || doesNameCount(it.file)));
    const barring = failures.find(({ path }) =>
      former.some((it) => it.launch === launch && it.barredBy?.includes(path)),
    );
    // The source's own rules have been applied to these.
    if (barring || server.source === source || server.adoptedFrom?.[source]) return barring;
    const hidden = unseen.find(isSame);
    if (hidden) return failures.find(({ path }) => path === hidden.file) ?? failures[0];
    return failures.find(({ path }) => mayDeclare(texts.get(path) ?? "", server, doesNameCount(path)));
  };
}

/**
 * Bars each server that a broken file may declare too, or whose name it may give to another. What the file declares is
 * known from the cache, and guessed from its text.
 */
export function barringSuspects(
  context: HarnessContext,
  imports: readonly Import[],
  declared: readonly DeclaredServer[],
): readonly DeclaredServer[] {
  const checks = imports.filter(({ failures }) => failures.length > 0).map((it) => suspicion(context, it));
  if (checks.length === 0) return declared;
  return declared.map((server) => {
    const failure = server.barredBy ? undefined : checks.map((check) => check(server)).find(Boolean);
    if (!failure) return server;
    return { ...server, barredBy: `a file that may name it too cannot be read: ${failure.message}` };
  });
}

/** An entry with a fault has no launch to compare. Its harness's rules go to the servers of its name, which may be it. */
export function withRulesOfUnusable(declared: readonly DeclaredServer[]): readonly DeclaredServer[] {
  const unusable = declared.filter(({ parsed, policies }) => parsed.state === "unusable" && policies?.length);
  if (unusable.length === 0) return declared;
  return declared.map((server) => {
    const namesakes = unusable.filter(({ name, source }) => name === server.name && source !== server.source);
    return { ...server, policies: [server, ...namesakes].flatMap(({ policies = [] }) => policies) };
  });
}

/** `routerRulesOf`. If a file is broken, the other files' restrictions hold, and each real tool that it names is denied. */
export function closedRouterRules(harness: Harness, context: HarnessContext, imports: readonly Import[]): RouterRules {
  const { failures } = context.files;
  const start = failures.length;
  const imported = imports.flatMap(({ servers, isBroken }) => (isBroken ? [] : servers));
  const rules = routerRulesOf(harness, context, imported);
  if (!rules.barredBy) return rules;
  const { policies = [] } =
    withoutBrokenFiles(context, (lenient) => {
      const readable = routerRulesOf(harness, lenient, []);
      if (readable.barredBy) throw new Error(readable.barredBy);
      return readable;
    }) ?? {};
  const named = failures
    .slice(start)
    .flatMap(({ path }) => rawText(path)?.match(/[\w*-]+__[\w*-]+/g) ?? [])
    .map((name) => name.replace(/^(mcp_+)?autorouter_+/, ""));
  const guessed: ToolPolicy = { rules: [...new Set(named)].map((glob) => ({ effect: "deny", glob })) };
  return { ...rules, policies: [...policies, guessed] };
}
