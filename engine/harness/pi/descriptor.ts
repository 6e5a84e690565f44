import type { Audited, Client } from "../harness.ts";
import { PI_TRANSCRIPTS } from "./transcripts.ts";

/** Pi as an MCP client, and its transcripts. No server is read or adopted from it; the extension for Pi is in cli/pi. */
export const pi: Client & Audited = {
  name: "pi",
  title: "Pi",
  client: {
    name: "pi",
    // pi-mcp-adapter calls itself `pi-mcp-SERVER`, and does not fetch a changed tool list.
    pattern: /^pi($|-)/i,
    traits: ({ name }) => ({ readsFiles: true, refetchesTools: name.toLowerCase() === "pi", hasOwnScripts: true }),
  },
  transcripts: PI_TRANSCRIPTS,
};
