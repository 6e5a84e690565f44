// These tests need a package registry, so `npm test` leaves them out.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { keyring } from "../hosts/support/secret-stores.ts";
import { offering, tool } from "../support/offering.ts";
import { builtSandbox, ROOT } from "../support/sandbox.ts";
import { gitRepository } from "../support/workspace.ts";

const run = promisify(execFile);
const [README_INSTALL] = /^npm install .*/m.exec(readFileSync(join(ROOT, "README.md"), "utf8"));
const NETWORK_VARIABLES = /^(npm_config_(registry|cafile)|NODE_EXTRA_CA_CERTS|(https?|no)_proxy)$/i;

/** A sandbox whose project is a committed copy of this working tree, with npm on its PATH. */
async function withSource(t) {
  const box = builtSandbox(t);
  const git = gitRepository(box);
  const { stdout } = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: ROOT });
  for (const file of stdout.split("\0").filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), box.path(file));
  }
  git("add", ".");
  git("commit", "-qm", "Source");
  // The last three are for the shell scripts of git.
  for (const name of ["npm", "sh", "sed", "basename", "uname"]) {
    const program = process.env.PATH.split(delimiter)
      .map((dir) => join(dir, name))
      .find(existsSync);
    symlinkSync(realpathSync(program), join(box.bin, name));
  }
  const network = Object.entries(process.env).filter(([name]) => NETWORK_VARIABLES.test(name));
  const env = {
    ...box.env,
    ...Object.fromEntries(network),
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
  };
  const npm = async (cwd, ...args) => (await run("npm", args, { cwd, env })).stdout;
  const elsewhere = join(box.dir, "else where é");
  mkdirSync(elsewhere);
  return { box, npm, elsewhere, url: `git+file://${box.project}` };
}

/** A search, with the index and the tokenizer in the pool, and a call, through the installed command. */
async function assertRoutes(box, command, args = []) {
  const long = Object.fromEntries(
    Array.from({ length: 20 }, (_, n) => [`field${n}`, { type: "string", description: "A field" }]),
  );
  box.config({ servers: { s: offering(box, [tool("send_invoice", "Sends an invoice", long), "other"]).entry } });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, env: box.env, cwd: box.home }));
  box.defer(() => client.close());
  const found = await client.callTool({ name: "find_capabilities", arguments: { query: "invoices" } });
  assert.match(found.content[0].text, /^1\. mcp:s\/send_invoice .*\n.*\n {3}input: \{"type"/);
  const called = await client.callTool({
    name: "call_capability",
    arguments: { id: "mcp:s/send_invoice", arguments: { field1: "x" } },
  });
  assert.match(called.content[1].text, /"field1":"x"/);
  // A router that still ran could save its bytecode in a package that the test is removing.
  await client.close();
}

test("the packed tarball works when installed globally, with no install script, and its spare works without it", async (t) => {
  const { box, npm, elsewhere } = await withSource(t);
  await npm(box.project, "ci");
  const tarball = box.path((await npm(box.project, "pack", "--silent")).trim());
  await npm(elsewhere, "install", "--global", "--prefix", elsewhere, "--ignore-scripts", tarball);
  await assertRoutes(box, join(elsewhere, "bin", "autorouter"));

  await run(join(elsewhere, "bin", "autorouter"), ["init", "--target", "cursor"], { cwd: box.home, env: box.env });
  for (const folder of [elsewhere, box.path("~/.cache")]) rmSync(folder, { recursive: true });
  const { command, args } = JSON.parse(readFileSync(box.path("~/.cursor/mcp.json"), "utf8")).mcpServers.autorouter;
  await assertRoutes(box, command, args);

  const options = { cwd: box.home, env: { ...box.env, ...(await keyring(box)).env } };
  const { stdout } = await run(command, args.with(-1, "secret").concat("list"), options);
  assert.match(stdout, /The keychain has no secrets/);
});

test("the README's install gives a copy that needs the clone no more, and a second one replaces it", async (t) => {
  const { box, npm, elsewhere } = await withSource(t);
  const install = () => npm(box.project, ...README_INSTALL.split(" ").slice(1), "--prefix", elsewhere);
  await npm(box.project, "ci");
  await install();
  box.write("docs/newer.md", "");
  await install();
  assert.ok(existsSync(join(elsewhere, "lib", "node_modules", "autorouter-engine", "docs", "newer.md")));
  rmSync(box.project, { recursive: true });
  await assertRoutes(box, join(elsewhere, "bin", "autorouter"));
});

test("a git URL works as a dependency, and nothing that it brings has an install script", async (t) => {
  const { box, npm, elsewhere, url } = await withSource(t);
  box.write(join(elsewhere, "package.json"), { private: true });
  await npm(elsewhere, "install", url);
  await assertRoutes(box, join(elsewhere, "node_modules", ".bin", "autorouter"));
  const { packages } = JSON.parse(readFileSync(join(elsewhere, "package-lock.json"), "utf8"));
  assert.deepEqual(
    Object.keys(packages).filter((name) => packages[name].hasInstallScript),
    [],
  );
});

test("a git URL works globally, with --install-links", async (t) => {
  const { box, npm, elsewhere, url } = await withSource(t);
  await npm(elsewhere, "install", "--global", "--prefix", elsewhere, "--install-links", url);
  await assertRoutes(box, join(elsewhere, "bin", "autorouter"));
});
