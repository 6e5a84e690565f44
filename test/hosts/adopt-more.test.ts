// These two harnesses are slow to start, so their round trips run only with ALL_HOSTS=1.
import { test } from "node:test";
import { data, FILES } from "../adopt/support.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { harness } from "./support/harness.ts";
import { roundTrip, succeeds, typicalServers } from "./support/round-trip.ts";

const skip = !process.env.ALL_HOSTS && "set ALL_HOSTS=1";

test("Gemini CLI: servers move behind the router and back", { skip }, async (t) => {
  const box = builtSandbox(t);
  const typical = typicalServers(box);
  box.write(FILES.gemini, { privacy: { usageStatisticsEnabled: false }, general: { enableAutoUpdate: false } });
  for (const [name, { command, args }] of Object.entries(typical.servers)) {
    await succeeds(harness(box, "gemini").cli(["mcp", "add", "--scope", "user", name, command, ...args]));
  }
  const settings = data(box, FILES.gemini);
  settings.mcpServers.probe.excludeTools = ["counter"];
  settings.mcpServers.everything.env = { GIVEN: "$MY_TOKEN" };
  box.write(FILES.gemini, settings);
  const more = { "mcp:everything/get-env": [{}, /^(?!.*MY_TOKEN).*"GIVEN\\?": \\?"yes/s] };
  // Without a terminal it offers only the tools that need no approval.
  await roundTrip(t, box, "gemini", typical, {
    more,
    options: { args: ["--approval-mode", "yolo"], env: { MY_TOKEN: "yes" } },
  });
});

test("opencode: servers move behind the router and back", { skip }, async (t) => {
  const box = builtSandbox(t);
  const typical = typicalServers(box);
  const entries = Object.entries(typical.servers).map(([name, { command, args }]) => [
    name,
    { type: "local", command: [command, ...args] },
  ]);
  box.write(FILES.opencode, { mcp: Object.fromEntries(entries), permission: { probe_counter: "deny" } });
  await roundTrip(t, box, "opencode", typical);
});
