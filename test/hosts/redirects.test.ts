// A client that is registered for a harness works only with the redirect that the harness sends. Ours must be that one.
import "./support/isolation.ts";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { FILES } from "../adopt/support.ts";
import { provider } from "../auth/providers.ts";
import { addServer, edit } from "../leaving/support.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { eventually } from "../support/servers.ts";
import { harness } from "./support/harness.ts";
import { LAUNCHES } from "./support/launches.ts";

const COMMANDS = { codex: ["mcp", "login", "crm"], opencode: ["mcp", "auth", "crm"] };
const NAMES_ITS_ISSUER = { metadata: () => ({ authorization_response_iss_parameter_supported: true }) };

/** The redirect in the sign-in address that a program prints, or gives to the browser. The program is then ended. */
async function redirectSentBy(child, opened) {
  const [ended, printed] = [once(child, "close"), []];
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => printed.push(chunk));
  const found = () => /redirect_uri=([^&\s]+)[&\s]/.exec(printed.join("") + opened())?.[1];
  await eventually(() => found() || child.exitCode !== null, 120_000);
  child.kill("SIGKILL");
  await ended;
  return decodeURIComponent(found() ?? assert.fail(printed.join("")));
}

for (const [target, oauth, settings = {}] of [
  ["codex", { client_id: "id" }, { mcp_oauth_callback_port: 7744 }],
  ["codex", { client_id: "id", callback_port: 7755 }, { mcp_oauth_callback_port: 7744 }],
  ["codex", { client_id: "id" }, { mcp_oauth_callback_url: "http://localhost:7766/back/" }],
  ["codex", { client_id: "id" }, { mcp_oauth_callback_url: "https://dev.example/back", mcp_oauth_callback_port: 7744 }],
  ["codex", { client_id: "id", callback_url: "http://127.0.0.1/own", callback_port: 7755 }],
  ["opencode", { clientId: "id" }],
  ["opencode", { clientId: "id", callbackPort: 7733 }],
  ["opencode", { client_id: "id", callback_port: 7733, redirect_uri: "http://127.0.0.1:7734/back" }],
]) {
  const skip = target === "opencode" && !process.env.ALL_HOSTS && "set ALL_HOSTS=1";
  test(`${target}: ${JSON.stringify({ ...settings, ...oauth })}`, { skip }, async (t) => {
    const [box, { url }] = [builtSandbox(t), await provider(t, NAMES_ITS_ISSUER)];
    const own = target === "codex" && { mcp_oauth_credentials_store: "file" };
    for (const [key, value] of Object.entries({ ...own, ...settings })) edit(box, FILES[target], [key], value);
    addServer(box, target, "crm", { ...(target === "opencode" && { type: "remote" }), url, oauth });
    const log = box.write("opened", "");
    box.program("xdg-open", `echo "$1" > ${log}`);
    const opened = () => readFileSync(log, "utf8");

    const ours = await redirectSentBy(box.spawn(["login", "crm", "--manual"]), opened);
    const env = harness(box, target).environment(url);
    const real = spawn(LAUNCHES[target].program, COMMANDS[target], { cwd: box.project, env });
    assert.equal(ours, await redirectSentBy(real, opened));
  });
}
