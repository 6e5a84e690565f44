// The client that the conformance suite runs for its OAuth scenarios. It plays a person who uses the built command, and
// signs in when it tells them to. Usage: conformance-login-client.ts URL
import { login } from "../support/person.ts";
import { builtSandbox } from "../support/sandbox.ts";

const { MCP_CONFORMANCE_CONTEXT = "{}", MCP_CONFORMANCE_PROTOCOL_VERSION: version } = process.env;
const { client_id: clientId, client_secret: clientSecret } = JSON.parse(MCP_CONFORMANCE_CONTEXT);
const MAX_LOGINS = 3;
let cleanUp;
const box = builtSandbox({ after: (cleanup) => (cleanUp = cleanup) });

const headers = version === "2026-07-28" ? { "MCP-Protocol-Version": version } : {};
// The suite compares this address, and never fetches it.
const oauth = { clientId, clientSecret, clientMetadataUrl: "https://conformance-test.local/client-metadata.json" };
box.config({ import: [], servers: { subject: { url: process.argv.at(-1), headers, oauth } } });

try {
  for (let logins = 0; ; logins++) {
    const { code, stderr } = await box.run(["call", "mcp:subject/test-tool"]);
    if (code === 0) break;
    if (logins === MAX_LOGINS || !stderr.includes("autorouter login subject")) throw new Error(stderr);
    const signedIn = await login(box, ["subject", "--no-reindex"], { env: { DISPLAY: ":0" } });
    if (signedIn.code !== 0) throw new Error(signedIn.stderr);
  }
} finally {
  await cleanUp();
}
