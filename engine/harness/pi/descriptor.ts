import type { Client } from "../harness.ts";

/** Pi as an MCP client. Nothing is read or adopted from it; the extension for Pi is in cli/pi. */
export const pi: Client = {
  client: {
    name: "pi",
    // pi-mcp-adapter calls itself `pi-mcp-SERVER`, and does not fetch a changed tool list.
    pattern: /^pi($|-)/i,
    traits: ({ name }) => ({ readsFiles: true, refetchesTools: name.toLowerCase() === "pi" }),
  },
};
