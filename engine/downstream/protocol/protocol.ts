import { Protocol } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { JSONRPCMessage, Notification, Request, RequestId, Result } from "@modelcontextprotocol/sdk/types.js";
import type { RouterError } from "../../base/errors.ts";
import type { ProcessTree } from "../../processes/process-tree.ts";

/** The SDK's protocol layer without its checks of capabilities: a proxy leaves it to the two ends to say what they support. */
export class Peer extends Protocol<Request, Notification, Result> {
  protected assertCapabilityForMethod(): void {}
  protected assertNotificationCapability(): void {}
  protected assertRequestHandlerCapability(): void {}
  protected assertTaskCapability(): void {}
  protected assertTaskHandlerCapability(): void {}
}

/** Thrown by the handler of a request, it becomes the error response. The SDK's own class would put the code in the text. */
export class ProtocolError extends Error {
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

export type ServerProcesses = Pick<ProcessTree, "pid" | "markOriginal" | "hasGrown" | "footprint">;

/** Where a server runs. Empty for a remote one. */
export interface Placement {
  /** The process from which all of a local server's descend. For a shared one, that is its holder. */
  readonly pid?: number;
  readonly isShared?: boolean;
  /** Why it runs for this process alone although it was to be shared. It completes "not shared: …". */
  readonly whyPrivate?: string;
}

/** A transport to a downstream server. */
export interface ServerTransport {
  start(): Promise<void>;
  send(message: JSONRPCMessage): Promise<void>;
  /** Resolves once its processes and sockets are gone. */
  close(): Promise<void>;
  /** `causeId` is the id of our request on whose response stream the message came, if the transport has such streams. */
  onmessage?: (message: JSONRPCMessage, causeId?: RequestId) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
  setProtocolVersion?(version: string): void;
  /** Whether the configuration asks for the 2026-07-28 revision, which is otherwise tried only after `initialize`. */
  readonly prefersStateless?: boolean;
  /** Why it closed, if it did so by itself. Set before `onclose`. */
  readonly failure: RouterError | undefined;
  /** Whether all answers come on one stream over a network, which can die without a sign while requests still get through. */
  readonly canDieSilently?: boolean;
  /** Whether it is about to close, and only reads what is left. */
  readonly isEnding?: boolean;
  /** Opens anew the streams that it keeps open, as they may be dead. The session stays. */
  reopenStreams?(): Promise<void>;
  /** Absent for a remote server. */
  readonly processes?: ServerProcesses;
  /** How long ago a shared server had shaken hands when we joined it. */
  readonly ageMs?: number;
  /** Given the tool's input schema before each call, for a transport that builds headers from the arguments. */
  noteSchema?(tool: string, schemaText: string): void;
  /** Why a tool with this input schema cannot be called over this transport, if it cannot. */
  schemaFault?(inputSchema: unknown): string | undefined;
  /** What may explain a silence, to append to an error message: the server's latest output, or the proxy on the way. */
  excerpt?(): string;
}
