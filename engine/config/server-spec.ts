export const AUTH_MODES = ["off", "if-needed", "always"] as const;
export type AuthMode = (typeof AUTH_MODES)[number];

/** Whose server it is. Grants, processes and cached lists are never shared between accounts. */
export interface Account {
  readonly name: string;
  /** The server's name within the account. */
  readonly server: string;
  readonly authOnSessionStart: AuthMode;
}

export interface OAuthSettings {
  readonly clientId?: string;
  readonly clientSecret?: string;
  readonly clientMetadataUrl?: string;
  readonly callbackPort?: number;
  readonly authServerMetadataUrl?: string;
  readonly scopes?: readonly string[];
}

/** For an entry that gives none. */
export const STARTUP_TIMEOUT_SEC = 30;
export const TOOL_TIMEOUT_SEC = 120;

interface CommonSpec {
  readonly account?: Account;
  readonly startupTimeoutSec?: number;
  readonly toolTimeoutSec?: number;
  /** Never stopped for being idle. */
  readonly keepAlive?: boolean;
}

export interface StdioSpec extends CommonSpec {
  readonly transport: "stdio";
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** Absolute. Without it the server starts in the project's folder. */
  readonly cwd?: string;
  /** What it gets of the router's environment besides `env`: all, all but secret-looking names, or those listed. */
  readonly inherit: "all" | "all-but-secrets" | readonly string[];
}

export interface HttpSpec extends CommonSpec {
  readonly transport: "http" | "sse";
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  /** False means that we never sign in to it. */
  readonly oauth?: OAuthSettings | false;
}

/** How to reach a server, with every variable expanded. */
export type ServerSpec = StdioSpec | HttpSpec;

declare const permitted: unique symbol;

/** A server that has passed the trust check. Only `workspace/resolve` makes one. */
export interface LaunchableServer {
  readonly [permitted]: true;
  readonly name: string;
  readonly spec: ServerSpec;
  /** Where a local program starts: its entry's `cwd`, or else the project's folder. */
  readonly folder?: string;
  /** A hash of its launch as resolved: command, arguments, environment, folder and account. One key, one process. */
  readonly key: string;
  /** The same hash without the project's folder, so it is equal in every project that has this entry. */
  readonly specKey: string;
  /** Values to keep out of all that we print or log about this server. */
  readonly secrets: readonly string[];
  /** The names under which autorouter-mcp may have stored its grant. */
  readonly formerNames?: readonly string[];
  /** Only a repository declares it. */
  readonly isFromRepository?: boolean;
  /** Connect without a token, to get the server's OAuth challenge. */
  readonly isAnonymous?: boolean;
}
