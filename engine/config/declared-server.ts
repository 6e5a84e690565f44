import { messageOf } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import type { Allows, ToolPolicy } from "../capability/guards.ts";
import { issueText } from "./issues.ts";
import { sourcesIn } from "./secret-source.ts";
import { type EntryContext, entryIssue, isTurnedOff, type ServerEntry, specOf } from "./server-entry.ts";
import type { ServerSpec } from "./server-spec.ts";

/** The result of parsing a server's entry. A `reason` completes the sentence "the server cannot be used: …". */
export type ParsedEntry =
  | {
      readonly state: "ready";
      readonly spec: ServerSpec;
      readonly description?: string;
      /** Why `adopt` must leave it, if the cause lies outside the entry's own text. It is still read in place. */
      readonly staysBecause?: string;
    }
  | { readonly state: "off" }
  | { readonly state: "unusable"; readonly reason: string };

/** What a source's rules say about one of its servers. */
export interface Restrictions {
  readonly policies?: readonly ToolPolicy[];
  /** Set if the server must not be routed, because a rule forbids it or because we cannot enforce a rule on it. */
  readonly barredBy?: string;
  /** Without it, the harness is taken to prompt for everything. */
  readonly allows?: Allows;
}

/** Details of a server that is declared in a repository's file, and so needs approval. */
export interface FromRepository {
  /** The entry as written, before variables are expanded. */
  readonly written: unknown;
  /** The text of each file that the entry reads values from, such as an `envFile`. */
  readonly included?: readonly string[];
  /** Set if it seems to have been routed before its repository was moved. It hides the user's server while it waits. */
  readonly wasInUse?: boolean;
  /** Whether the person has trusted the folder, and approved this server, in the harness that reads the file. */
  readonly harnessTrust?: { readonly title: string; readonly isTrusted: boolean; isApproved(): boolean };
}

/** A server as one file declares it, before approvals are checked and name clashes are resolved. */
export interface DeclaredServer extends Restrictions {
  readonly name: string;
  /** A name in `import`, or `config` for our own files. */
  readonly source: string;
  readonly file: string;
  readonly parsed: ParsedEntry;
  readonly fromRepository?: FromRepository;
  /** The harnesses that an adopt moved it out of. Their rules still apply to it. */
  readonly adoptedFrom?: ServerEntry["adoptedFrom"];
  /** What each of those harnesses would run of it without a prompt. */
  readonly formerlyAllowed?: readonly { readonly harness: string; readonly name: string; readonly allows?: Allows }[];
  /** Whether the user has it for this project only. */
  readonly isPrivate?: boolean;
  /** The folder whose own server it is. A repository's is given as in the main checkout, so that worktrees agree. */
  readonly folder?: string;
  /** Set if a folder's own server of its name hides it. */
  readonly isHidden?: boolean;
}

/** Parses an entry whose types have already been validated. */
export function readCheckedEntry(entry: ServerEntry, context: EntryContext): ParsedEntry {
  if (isTurnedOff(entry)) return { state: "off" };
  try {
    return { state: "ready", spec: specOf(entry, context), description: entry.description };
  } catch (error) {
    return { state: "unusable", reason: messageOf(error) };
  }
}

/** Validates and parses an entry in our config's format. A fault makes that server unusable, and does not throw. */
export function readEntry(entry: JsonObject, context: EntryContext): ParsedEntry {
  const [path] = (!context.allowsSources && sourcesIn(entry)[0]) || [];
  const cause = "expected text, since only autorouter's own files can name a command or the keychain";
  const issue = isTurnedOff(entry) ? undefined : path ? { path, cause } : entryIssue(entry);
  return issue ? { state: "unusable", reason: issueText(issue) } : readCheckedEntry(entry, context);
}
