import { LoginNeeded, loginCommand } from "../auth/login-needed.ts";
import { loneText, saysLoginIsLost } from "../auth/lost-login.ts";
import { grantPlaceOf } from "../auth/store/grant-place.ts";
import { isNotice } from "../base/notice.ts";
import type { ServerSpec, StdioSpec } from "../config/server-spec.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";

const RESTARTED =
  "It is a local program with a sign-in of its own. It was stopped, and its next call starts it afresh. This call was not repeated.";

export function asksForSignIns({ account }: ServerSpec): boolean {
  return (account?.authOnSessionStart ?? "off") !== "off";
}

/** Stopping a program loses its state, so it is done only if words such as "session expired" are known to mean its own sign-in. */
export function signsInAtStart(spec: StdioSpec): boolean {
  return asksForSignIns(spec) || [spec.command, ...spec.args].some((word) => /(^|[/\\])mcp-remote(@|\.|$)/.test(word));
}

/** What mends a lost sign-in. Undefined if the server has none of ours or its own, in which case its error is about some other login. */
function remedyFor({ machine }: Workspace, server: RoutedServer): string | undefined {
  const { name, spec } = server;
  if (spec.transport === "stdio") return signsInAtStart(spec) ? RESTARTED : undefined;
  const place = grantPlaceOf(machine, server);
  return place && (spec.account || place.read()) ? loginCommand(name, "--force") : undefined;
}

/** A tool's error result that reads like a lost sign-in. */
export interface Complaint {
  readonly text: string;
  /** The failure that it amounts to, if it is true. */
  readonly failure: LoginNeeded;
}

export function complaintIn(
  workspace: Workspace,
  server: RoutedServer,
  content: readonly unknown[],
): Complaint | undefined {
  const { name, aliases } = server;
  const text = loneText(content);
  // The card of a large result is short, and quotes its start.
  if (text === undefined || isNotice(text)) return undefined;
  const fix = saysLoginIsLost(text, [name, ...aliases], [...workspace.servers.keys()]) && remedyFor(workspace, server);
  const message = `The error of ${name} reads as if it needs a new login.`;
  return fix ? { text, failure: new LoginNeeded(name, {}, message, fix) } : undefined;
}
