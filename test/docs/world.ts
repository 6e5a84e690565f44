// Sets up in a sandbox the servers, paths and addresses that the manual's examples mention.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { generateTranscripts } from "../../bench/generated/transcripts.ts";
import { offering, offeringAs, tool } from "../support/offering.ts";
import { addressIn, signInAt } from "../support/person.ts";
import { ENTRY, ROOT, sandbox } from "../support/sandbox.ts";
import { scripted } from "../support/servers.ts";
import { gitRepository } from "../support/workspace.ts";

const TEXT = { type: "string" };

function customers() {
  const row = (n) =>
    `{"id":${9007199254740993n + BigInt(n)},"name":"Customer ${n}","plan":"${n % 3 ? "free" : "pro"}"${["", ',"note":null', ',"note":"late"'][(n + 2) % 3]}}`;
  return `{"object":"list","data":[${Array.from({ length: 2000 }, (_, n) => row(n))}],"has_more":true}`;
}

/** The servers of the person's config. Each is set up only for an example that names it. */
const SERVERS = {
  everything: () => ({ command: "npx", args: ["-y", "@modelcontextprotocol/server-everything"] }),
  bank: (box) => offering(box, [tool("pay_invoice", "Pay an invoice")], { summarises: true }).entry,
  shop: (box) =>
    scripted(box, {
      "tools/list": { tools: [tool("list_customers", "List the customers")] },
      "tools/call": { content: [{ type: "text", text: customers() }] },
    }),
};

function installPrograms(box) {
  symlinkSync(ENTRY, join(box.bin, "autorouter"));
  // This `npx` runs a package from node_modules, and downloads nothing.
  box.program("npx", `[ "$1" = -y ] && shift; it=$1; shift; exec node "${ROOT}/node_modules/$it/dist/index.js" "$@"`);
  const notes = [
    tool("search_notes", "Search the notebook", { query: TEXT }),
    tool("add_note", "Add a note to the notebook", { text: TEXT }),
  ];
  offeringAs(box, "notes-mcp", notes, { summarises: true });
}

async function trackerOrigin(t) {
  const { issuer, protectedServer } = await import("../support/issuer.ts");
  return new URL((await protectedServer(t, await issuer(t))).url).origin;
}

/** Runs a script in `sh`, and signs in at each login address that it prints. Returns stdout and stderr together. */
async function runShell(box, script) {
  const child = spawn("/bin/sh", ["-c", `exec 2>&1\n${script}`], {
    cwd: box.project,
    env: box.env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  box.killAtEnd(child);
  let [output, unread] = ["", ""];
  const signIns = [];
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    output += chunk;
    unread += chunk;
    const address = addressIn(unread);
    if (!address?.startsWith("http://127.0.0.1:")) return;
    unread = "";
    signIns.push(signInAt(address));
  });
  await once(child, "close");
  await Promise.all(signIns);
  return output;
}

/**
 * The person is at /home/me, in the repository /srv/shop, and has `notes` in Claude Code. The rest is set up only if
 * the text `mentions` names it: those of `SERVERS`, `tracker` behind a login, the repository's `db`, and transcripts.
 */
export async function world(t, mentions) {
  const box = sandbox(t, { project: "srv/shop" });
  const names = (word) => new RegExp(`(?<!srv/)\\b(${word})\\b`).test(mentions);
  installPrograms(box);
  gitRepository(box);
  mkdirSync(join(box.dir, "srv/code/acme"), { recursive: true });
  const db = offering(box, [tool("query", "Run SQL", { sql: TEXT })]).entry;
  if (names("db|approve|project")) box.write(".mcp.json", { mcpServers: { db } });
  box.write("~/.claude.json", { mcpServers: { notes: { command: "notes-mcp" } } });
  if (names("audit|compaction")) generateTranscripts(box.path("~/.claude"), { bytes: 3e5, seed: 4, endMs: Date.now() });

  const places = [
    ["/home/me", box.home],
    ["/srv/", `${box.dir}/srv/`],
  ];
  const servers = Object.fromEntries(
    Object.entries(SERVERS).flatMap(([name, entry]) => (names(name) ? [[name, entry(box)]] : [])),
  );
  if (names("tracker")) {
    const origin = await trackerOrigin(t);
    places.push(["https://tracker.example", origin]);
    servers.tracker = { url: `${origin}/mcp` };
  }
  box.config({ servers });
  Object.assign(box.env, { TRACKER_TOKEN: "a-token", TRACKER_SECRET: "a-secret" });

  const real = (text) => places.reduce((next, [shown, actual]) => next.replaceAll(shown, actual), text);
  return Object.assign(box, {
    /** An example's text, with the sandbox's paths and addresses. */
    real,
    /** The reverse, for what the product printed. */
    asShown: (text) => places.reduce((next, [shown, actual]) => next.replaceAll(actual, shown), text),

    /** Runs commands in one shell. Gives the output and the exit status of each. */
    async shell(commands) {
      const script = commands.map((command) => `${real(command)}\necho "@@status $?"`).join("\n");
      assert.doesNotMatch(script, /https?:\/\/(?!127\.0\.0\.1:)/, "The only host here is https://tracker.example");
      const results = [...(await runShell(box, script)).matchAll(/([\s\S]*?)@@status (\d+)\n/g)];
      assert.equal(results.length, commands.length, `The shell did not get through:\n${script}`);
      return results.map(([, output, status]) => ({ output, status: Number(status) }));
    },
  });
}
