import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { RouterError } from "../../base/errors.ts";
import type { ProcessTree } from "../stdio/process-tree.ts";

/** A transport to a downstream server. Its `close` resolves once nothing of it is left. */
export interface ServerTransport extends Transport {
  /** Whether the configuration asks for the 2026-07-28 revision, which is otherwise the second choice. */
  readonly prefersStateless?: boolean;
  /** Why it closed, if it did so by itself. Set before `onclose`. */
  readonly failure: RouterError | undefined;
  /** The server's processes, if we started it. */
  readonly processes?: ProcessTree;
  /** Set by a transport whose requests depend on the tool's input schema. It is told the schema before each call. */
  noteSchema?(tool: string, schemaText: string): void;
  /** Why a tool with this input schema cannot be called over this transport, if it cannot. */
  schemaFault?(inputSchema: unknown): string | undefined;
  /** Lines to end an error with, from what the server printed. */
  excerpt?(): string;
}
