import type { Network } from "../base/http/network.ts";
import type { Machine } from "../base/machine.ts";
import type { OAuthSettings } from "./oauth-entry.ts";
import type { SecretSource } from "./secret-source.ts";

export const AUTH_MODES = ["off", "if-needed", "always"] as const;
export type AuthMode = (typeof AUTH_MODES)[number];

export const SHARE_MODES = ["user", "project", "off"] as const;
export type ShareMode = (typeof SHARE_MODES)[number];

/** The account that a server belongs to. Grants, processes and cached lists are never shared between accounts. */
export interface Account {
  readonly name: string;
  /** The server's name within the account. */
  readonly server: string;
  readonly authOnSessionStart: AuthMode;
}

/** The default timeouts of an entry. */
export const STARTUP_TIMEOUT_SEC = 30;
export const TOOL_TIMEOUT_SEC = 120;
/** The longest limit that an entry can have, since Node's timers overflow past 24 days. It stands for no limit. */
export const MAX_LIMIT_SEC = 2_000_000;

interface CommonSpec {
  readonly account?: Account;
  readonly startupTimeoutSec?: number;
  readonly toolTimeoutSec?: number;
  /** A limit on a whole call, which progress does not extend. */
  readonly maxCallSec?: number;
  /** Whether it is offered the session's roots. */
  readonly roots?: boolean;
  /** Never stopped for being idle. */
  readonly keepAlive?: boolean;
  /** The variables of a local program, or the headers of an HTTP server, whose values are fetched only to connect. */
  readonly fetched?: Readonly<Record<string, SecretSource>>;
  /** By variable or header: a digest of each value that `secret migrate` moved, whether this has it fetched or plain. */
  readonly migrated?: Readonly<Record<string, string>>;
  /** By the binding of a migrated entry: the one that it had, which its grants keep. */
  readonly formerBindings?: Readonly<Record<string, string>>;
  /** Variables that its entry needs, and that are not set. */
  readonly missing?: readonly string[];
}

export interface StdioSpec extends CommonSpec {
  readonly transport: "stdio";
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** Variables that it does not inherit. */
  readonly unset?: readonly string[];
  /** Absolute. Without it the server starts in the project's folder. */
  readonly cwd?: string;
  /** Which of the router's variables it inherits besides `env`: all, all but secret-looking names, or those listed. */
  readonly inherit: "all" | "all-but-secrets" | readonly string[];
  /** What its harness adds to the variables that it inherits. An undefined value removes one. Not part of its key. */
  readonly inherited?: Readonly<Record<string, string | undefined>>;
  /** Which sessions may use one process of it, if the person has said. Not part of its key. */
  readonly share?: ShareMode;
}

export interface HttpSpec extends CommonSpec {
  readonly transport: "http" | "sse";
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  /** False means that we never sign in to it. */
  readonly oauth?: OAuthSettings | false;
  /** The absolute path of a file of CAs to trust for it and its sign-in, besides the usual ones. */
  readonly caFile?: string;
  /** How its harness connects to it, if that has a proxy or CAs. Not part of its key. */
  readonly network?: Network;
}

/** How to reach a server, with every variable expanded. */
export type ServerSpec = StdioSpec | HttpSpec;

/** What tells the logins to one address apart. Each name has its own, and so has each folder's own server. */
export interface Login {
  /** The name in its entry, whatever a clash has added to the name in its ids. */
  readonly name: string;
  /** Absent for a global server, or an account's. */
  readonly folder?: string;
}

declare const permitted: unique symbol;

/** A server that has passed the trust check. Only `workspace/resolve` makes one. */
export interface LaunchableServer {
  readonly [permitted]: true;
  readonly name: string;
  readonly spec: ServerSpec;
  /** Where a local program starts: its entry's `cwd`, or else the project's folder. */
  readonly folder?: string;
  /** The folder of the project in which it was resolved. */
  readonly projectDir?: string;
  /** A hash of its resolved launch: command, arguments, environment, folder and account. Equal keys share a process. */
  readonly key: string;
  /** The same hash without the project's folder, so it is equal in every project that has this entry. */
  readonly specKey: string;
  /** What the setting `sharing` says of it. That reaches the servers whose entries are not ours to edit. */
  readonly share?: ShareMode;
  /** Values to keep out of all that we print or log about this server. */
  readonly secrets: readonly string[];
  /** A hash of where it is declared, so it is equal in every environment and project that has that entry. */
  readonly entry?: string;
  /** Absent for a local program, or an entry with credentials of its own. */
  readonly login?: Login;
  /** The person's servers in every folder that is on record. It is slow, and needed once for a grant of release 0.1. */
  everywhere?(machine: Machine): readonly LaunchableServer[];
  /** The names under which autorouter-mcp may have stored its grant. */
  readonly formerNames?: readonly string[];
  /** Whether it is declared only in a repository's files. */
  readonly isFromRepository?: boolean;
  /** Connect without a token, to get the server's OAuth challenge. */
  readonly isAnonymous?: boolean;
}
