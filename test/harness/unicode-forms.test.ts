// macOS finds a folder by either Unicode form of its name, so a harness may record it in the form that is not on disk.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assistant, auditOf, FOLDER, jsonl } from "../audit/support.ts";
import { sandbox } from "../support/sandbox.ts";
import { workspaceIn } from "../support/workspace.ts";

const DECOMPOSED = "cafe\u0301";

test("on macOS, Claude Code's entry for a project counts under the composed form of its path", (t) => {
  const box = sandbox(t, { project: DECOMPOSED });
  const state = { disabledMcpServers: ["mine"], mcpServers: { client: { command: "client" } } };
  box.write("~/.claude.json", {
    mcpServers: { mine: { command: "mine" } },
    projects: { [box.project.normalize()]: state },
  });
  assert.deepEqual(workspaceIn(box, { platform: "darwin" }).names, ["client"]);
  // There it is another folder's entry.
  assert.deepEqual(workspaceIn(box, { platform: "linux" }).names, ["mine"]);
});

test("audit --project covers the sessions that record the composed form of its path", async (t) => {
  const box = sandbox(t, { project: DECOMPOSED });
  const cwd = box.project.normalize();
  const folder = FOLDER.replace(/[^/]+$/, cwd.replace(/[^A-Za-z0-9]/g, "-"));
  box.write(`${folder}/a.jsonl`, jsonl([assistant("m", { input: 1 }, [], { cwd })]));
  assert.equal((await auditOf(box, { project: box.project })).calls, 1);
});
