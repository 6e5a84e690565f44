import { DEFAULT_HARNESS, HARNESSES } from "../engine/harness/registry.ts";
import type { Command } from "./command.ts";

/** Joins names as in "claude, codex or cursor". */
function either(names: readonly string[]): string {
  return names.join(", ").replace(/, (?=[^,]*$)/, " or ");
}

const AUDITED = HARNESSES.filter(({ transcripts }) => transcripts).map(({ name }) =>
  name === DEFAULT_HARNESS.name ? `${name} (the default)` : name,
);

const JSON_FLAG = { json: "Print JSON" };
const SCOPE_FLAGS = {
  "kind KIND": "Only tool, prompt, resource, skill, command or agent",
  "server NAME": "Only this server or plugin",
};
const TRANSCRIPT_FLAGS = {
  "days N": 'Cover the last N days, or "all" (default 14)',
  "project DIR": "Cover only the sessions started in this folder",
  "harness NAME": `Whose transcripts to read: ${either(AUDITED)}`,
};

const TARGET_HINT = "Name the harness as in --target claude.";
const SETUP_FLAGS = {
  "target NAME": either(HARNESSES.map(({ name }) => name)),
  "harness NAME": "The same as --target",
  "config-dir DIR": "Claude Code's folder, in place of CLAUDE_CONFIG_DIR",
  "dry-run": "Print the plan and write nothing",
  yes: "Do not ask at the terminal",
  ...JSON_FLAG,
};

export const COMMANDS: readonly Command[] = [
  {
    name: "serve",
    summary: "Run the MCP server on stdio (the default).",
    load: () => import("./commands/serve.ts"),
  },
  {
    name: "search",
    words: "<words...>",
    summary: "Find capabilities, best first.",
    hint: "Words that start with a dash go after --.",
    flags: { "limit N": "How many hits", ...SCOPE_FLAGS, raw: "The index's own order, with scores", ...JSON_FLAG },
    load: () => import("./commands/search.ts"),
  },
  {
    name: "describe",
    words: "<id>",
    summary: "Show a capability's whole schema or text.",
    flags: JSON_FLAG,
    load: () => import("./commands/describe.ts"),
  },
  {
    name: "call",
    words: "<id> [key=value...]",
    summary: "Call a tool, get a prompt, read a resource or print a skill.",
    hint: "Its arguments are written key=value.",
    flags: { "args JSON": "The arguments, as one object", yes: "Confirm a call that needs it", ...JSON_FLAG },
    load: () => import("./commands/call.ts"),
  },
  {
    name: "list",
    summary: "List every capability.",
    flags: { ...SCOPE_FLAGS, ...JSON_FLAG },
    load: () => import("./commands/list.ts"),
  },
  {
    name: "doctor",
    summary: "Check every server, and show what each harness still spends context on.",
    flags: JSON_FLAG,
    load: () => import("./commands/doctor.ts"),
  },
  {
    name: "init",
    summary: "Register the router in a harness.",
    hint: TARGET_HINT,
    flags: { ...SETUP_FLAGS, "selector-model NAME": "The cheap model that reorders hits in this harness" },
    load: () => import("./commands/init.ts"),
  },
  {
    name: "adopt",
    summary: "Move your servers, skills and plugins behind the router.",
    hint: "Without --target, it offers every harness that it finds.",
    flags: {
      ...SETUP_FLAGS,
      "project [DIR]": "Route a repository's own servers and skills instead",
      "servers-only": "Leave skills and plugins as they are",
      "skill-mode MODE": "name-only (the default), user-invocable-only or off",
      "keep NAMES": "Servers that stay, separated by commas",
      "keep-skill NAMES": "Skills that stay",
      "keep-plugin NAMES": "Plugins that stay",
      "move-plugin NAMES": "Plugins that move although they lose something",
      "replace NAMES": "Servers whose entry in the harness replaces the one in your config",
      force: "Also move servers that cannot be reached",
      "no-check": "Do not ask the harness's own program whether it accepts the result",
    },
    load: () => import("./commands/adopt.ts"),
  },
  {
    name: "restore",
    summary: "Undo the latest adopt.",
    hint: TARGET_HINT,
    flags: { ...SETUP_FLAGS, "project [DIR]": "Give a repository's servers and skills back instead" },
    load: () => import("./commands/restore.ts"),
  },
  {
    name: "uninstall",
    summary: "Undo every init and adopt, in every harness and repository.",
    hint: "To undo one adopt, use restore.",
    flags: {
      purge: "Also delete our config, backups, sign-ins and cache",
      "move-to NAME": "The harness that gets the servers which are only in your config",
      force: "Move such a server even if the harness would not apply its guards",
      "config-dir DIR": "One more folder of Claude Code to clear",
      "dry-run": SETUP_FLAGS["dry-run"],
      yes: SETUP_FLAGS.yes,
      ...JSON_FLAG,
    },
    load: () => import("./commands/uninstall.ts"),
  },
  {
    name: "repair",
    summary: "Put back what older versions of autorouter-mcp misplaced.",
    flags: { apply: "Make the changes, which are otherwise only listed", ...JSON_FLAG },
    load: () => import("./commands/repair.ts"),
  },
  {
    name: "export",
    summary: "Print your set-up as a config for a teammate, without your secrets.",
    flags: { json: "Print the config, its variables and the notes as one object" },
    load: () => import("./commands/export.ts"),
  },
  {
    name: "add",
    words: "[name]",
    summary: "Add a server to your config.",
    hint: "Give its command after --, or use --url or --json.",
    flags: {
      "url URL": "An HTTP server",
      "command LINE": "A stdio server's command line",
      "json SNIPPET": "An entry, or an mcpServers block from a README; - reads it from stdin",
      "env NAME=VALUE...": "A variable of a stdio server",
      "header NAME:VALUE...": "A header of an HTTP server",
      "secret NAME[=COMMAND]...":
        "A variable or header that comes from a command, or is asked for and kept in the keychain",
      "project [DIR]": "Only in this project, or with --account: let this folder use the account",
      "account NAME": "In this account, which is made if it is new",
      global: "In every folder, even if this one has its own of that name",
    },
    takesRest: true,
    takesSecrets: true,
    load: () => import("./commands/add.ts"),
  },
  {
    name: "remove",
    alias: "rm",
    words: "<name>",
    summary: "Remove a server from your config.",
    flags: {
      "project [DIR]": "This project's own",
      "account NAME": "This account's",
      global: "The one for every folder, even if this one has its own",
      ...JSON_FLAG,
    },
    load: () => import("./commands/remove.ts"),
  },
  {
    name: "approve",
    words: "[names...]",
    summary: "Let this repository's servers start, or accept changed tools.",
    hint: "Without names, it takes all that wait.",
    flags: {
      "project DIR": "Another project than this folder",
      "dry-run": "Only show what waits",
      revoke: "Withdraw the approval of a repository's server",
      yes: "Do not ask at the terminal",
      ...JSON_FLAG,
    },
    load: () => import("./commands/approve.ts"),
  },
  {
    name: "allow",
    words: "[patterns...]",
    summary: "Let tools run without a prompt from the harness.",
    hint: "Quote a pattern that has a * in it. Without patterns, it prints the list.",
    flags: { project: "Only in this project", remove: "Take the patterns off the list", ...JSON_FLAG },
    load: () => import("./commands/allow.ts"),
  },
  {
    name: "reindex",
    summary: "Read every server's lists afresh.",
    flags: { forget: "Also forget what was learnt from past searches", ...JSON_FLAG },
    load: () => import("./commands/reindex.ts"),
  },
  {
    name: "embeddings install",
    summary: "Fetch a small model that runs on this machine, and switch on search by meaning.",
    flags: {
      "model NAME": "Another model on Hugging Face, or the path of a folder",
      force: "Fetch again what is installed",
      ...JSON_FLAG,
    },
    load: () => import("./commands/embeddings-install.ts"),
  },
  {
    name: "login",
    words: "[name]",
    summary: "Sign in to a server, or list who needs a login.",
    flags: {
      device: "Enter a code on another device",
      manual: "Paste the address that the browser ends on",
      "port N": "The port of the browser's redirect (33418)",
      "list-scopes": "List the server's scopes, and sign in to nothing",
      "scopes LIST": "Ask for these scopes only, now and later",
      "read-only": "Leave out scopes that write",
      "all-scopes": "Ask for every scope, and forget an earlier choice",
      force: "Authorise again, even if the grant works",
      switch: "Sign in as someone else than before",
      "client-id ID": "A client registered beforehand",
      "client-secret SECRET": "Its secret",
      "no-reindex": "Do not read the server's lists afterwards",
      ...JSON_FLAG,
    },
    load: () => import("./commands/login.ts"),
  },
  {
    name: "logout",
    words: "<name>",
    summary: "Revoke a server's grant where the provider allows it, and forget it.",
    flags: { "no-revoke": "Only forget it", ...JSON_FLAG },
    load: () => import("./commands/logout.ts"),
  },
  {
    name: "secret set",
    words: "<name>",
    summary: "Store a value in the system keychain.",
    hint: 'The value is typed without echo, or piped in. An entry names it as {"keychain": "NAME"}.',
    flags: JSON_FLAG,
    takesSecrets: true,
    load: () => import("./commands/secret-set.ts"),
  },
  {
    name: "secret list",
    summary: "List the names in the keychain, and the servers that use each.",
    flags: JSON_FLAG,
    load: () => import("./commands/secret-list.ts"),
  },
  {
    name: "secret remove",
    words: "<name>",
    summary: "Remove a value from the keychain.",
    flags: JSON_FLAG,
    load: () => import("./commands/secret-remove.ts"),
  },
  {
    name: "secret migrate",
    words: "[servers...]",
    summary: "Move the plain tokens of your config and accounts to the keychain.",
    flags: { "dry-run": "Print the plan and write nothing", yes: "Do not ask", ...JSON_FLAG },
    load: () => import("./commands/secret-migrate.ts"),
  },
  {
    name: "route",
    words: "[words...]",
    summary: "Choose the accounts of folders.",
    flags: { yes: "Do not ask before sandbox-domains writes", ...JSON_FLAG },
    load: () => import("./commands/route.ts"),
  },
  {
    name: "audit",
    summary: "Show where your tokens went, and what to change.",
    flags: {
      ...TRANSCRIPT_FLAGS,
      exact: "Count every block with tiktoken instead of estimating it (slow; the totals are exact either way)",
      "html FILE": "Also write the report as one page with charts",
      ...JSON_FLAG,
    },
    load: () => import("./commands/audit.ts"),
  },
  {
    name: "bench",
    summary: "Recommend settings, from your own searches and transcripts.",
    flags: { ...TRANSCRIPT_FLAGS, ...JSON_FLAG },
    load: () => import("./commands/bench.ts"),
  },
  {
    name: "bench compaction",
    summary: "Replay your sessions at many compaction windows and spill thresholds.",
    flags: {
      "windows LIST": "The windows to try, such as 120k,160k,200k",
      ...TRANSCRIPT_FLAGS,
      ...JSON_FLAG,
    },
    load: () => import("./commands/bench-compaction.ts"),
  },
  {
    name: "bench retrieval",
    summary: "Measure how well each stage of search ranks your past searches, or labelled queries.",
    flags: {
      "data DIR": "A folder with tools.jsonl and queries.jsonl, or a folder of such folders",
      "queries FILE": "Labelled queries, in place of your past searches or the folder's",
      tune: "Try other weights on half the queries, and judge them on the rest",
      apply: "Tune, and save the weights if their gain is real",
      "selector N": "Also ask the selector, for this many queries of each set",
      ...JSON_FLAG,
    },
    load: () => import("./commands/bench-retrieval.ts"),
  },
  {
    name: "bench speed",
    summary: "Measure this machine's start-up, search and more, each against its floor.",
    flags: {
      "tools N": "Size of the generated catalog (10000)",
      "mb N": "Size of the generated transcripts (200)",
      "runs N": "Timings per median (21)",
      ...JSON_FLAG,
    },
    load: () => import("./commands/bench-speed.ts"),
  },
  {
    name: "update",
    alias: "upgrade",
    summary: "Upgrade with the package manager that installed this copy.",
    flags: {
      check: "Only say whether there is a newer version",
      "dry-run": "Print the command and run nothing",
      force: "Install the latest version even if this is it",
      ...JSON_FLAG,
    },
    load: () => import("./commands/update.ts"),
  },
  {
    name: "version",
    summary: "Print the version.",
    flags: JSON_FLAG,
    load: () => import("./commands/version.ts"),
  },
  {
    name: "help",
    words: "[command...]",
    summary: "List the commands, or the flags of one.",
    load: async () => (await import("./commands/help.ts")).helpOn(COMMANDS),
  },
];
