// A client's folder reaches the same account in a real harness before and after its global server is adopted.
import "./support/isolation.ts";
import assert from "node:assert/strict";
import { test } from "node:test";
import { stringify } from "smol-toml";
import { QUIET, repository, TOKEN_SERVER, whoIn, withToken } from "../accounts/support.ts";
import { FILES } from "../adopt/support.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { gitRepository } from "../support/workspace.ts";
import { harness } from "./support/harness.ts";
import { call } from "./support/pi.ts";
import { succeeds, WAITS_FOR_SERVERS } from "./support/round-trip.ts";

const crm = (token) => ({ crm: withToken(token) });
const local = (TOKEN) => ({ mcp: { crm: { type: "local", command: ["node", TOKEN_SERVER], environment: { TOKEN } } } });

/** Gives the harness a personal `crm`, and the project the client's. */
const LAYOUTS = {
  claude(box) {
    box.write(".mcp.json", { mcpServers: crm("client") });
    const state = { hasTrustDialogAccepted: true, enabledMcpjsonServers: ["crm"] };
    box.write(FILES.claude, { mcpServers: crm("personal"), projects: { [box.project]: state } });
  },
  codex(box) {
    box.write(".codex/config.toml", stringify({ mcp_servers: crm("client") }));
    const projects = { [box.project]: { trust_level: "trusted" } };
    box.write(FILES.codex, stringify({ mcp_servers: crm("personal"), projects }));
  },
  gemini(box) {
    box.write(".gemini/settings.json", { mcpServers: crm("client") });
    box.write(FILES.gemini, { mcpServers: crm("personal") });
  },
  opencode(box) {
    box.write("opencode.json", local("client"));
    box.write(FILES.opencode, local("personal"));
  },
};

function world(t, target) {
  const box = builtSandbox(t);
  gitRepository(box);
  const host = harness(box, target);
  box.config({ ...QUIET, activation: "off" });
  LAYOUTS[target](box);
  const whoAnswers = async (step, allow, cwd) => {
    const args = target === "gemini" ? ["--approval-mode", "yolo"] : [];
    const { results } = await host.session({ script: [step], allow, args, cwd, env: WAITS_FOR_SERVERS });
    return whoIn(results[0]?.replace(/\\n|["<]/g, " ") ?? "") ?? "nobody";
  };
  return {
    box,
    direct: (cwd) => whoAnswers({ tool: "whoami", input: {} }, ["crm"], cwd),
    routed: (cwd) => whoAnswers(call("crm/whoami", {}), ["autorouter"], cwd),
  };
}

for (const target of Object.keys(LAYOUTS)) {
  const skip = ["gemini", "opencode"].includes(target) && !process.env.ALL_HOSTS && "set ALL_HOSTS=1";
  test(`${target}: the project's server hides the personal one, also behind the router`, { skip }, async (t) => {
    const { box, direct, routed } = world(t, target);
    const elsewhere = repository(box, "elsewhere");
    assert.equal(await direct(), "client");
    // Where adopt knows of the project, it may leave the personal server, which the router then reads in place.
    for (const command of ["init", "adopt"])
      await succeeds(box.run([command, "--target", target, "--yes"], { cwd: elsewhere }));
    // Claude Code's own approval counts. For the others, the router has none yet.
    assert.deepEqual(
      [await routed(), await routed(elsewhere)],
      [target === "claude" ? "client" : "nobody", "personal"],
    );
    await succeeds(box.run(["approve", "crm", "--yes"]));
    assert.equal(await routed(), "client");
  });
}

test("Claude Code would start the personal server if only the project's were routed, so that one stays", async (t) => {
  const { box, direct } = world(t, "claude");
  await succeeds(box.run(["init", "--target", "claude", "--yes"]));
  assert.match((await box.run(["adopt", "--project", "--yes"])).stdout, /hides your own crm/);
  assert.equal(await direct(), "client");
  box.write(".claude/settings.local.json", { disabledMcpjsonServers: ["crm"] });
  assert.equal(await direct(), "personal");
});
