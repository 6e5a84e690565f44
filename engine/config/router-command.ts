import type { DeclaredServer } from "./declared-server.ts";
import type { ServerSpec } from "./server-spec.ts";

/** The name under which `init` registers the router. */
export const ROUTER_NAME = "autorouter";

// Launchers and their subcommands. They are skipped to find the program that a command line really runs.
const RUNNERS = new Set([
  ...["node", "nodejs", "bun", "deno", "tsx", "npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "dlx", "exec", "run", "x"],
  ...["env", "cmd", "/c", "/d", "/s", "wsl", "sh", "bash", "zsh"],
]);
const ROUTER_PROGRAM = /(^|[/:])autorouter(-mcp|-engine)?(@[^/]*|\.(cjs|mjs|js|cmd|exe))?$/;
const ROUTER_PACKAGE = /(^|\/)autorouter(-mcp|-engine)\/(dist|bin)\//;

/** Whether a spec starts this router or `autorouter-mcp`. It goes by the command, since the entry can have any name. */
export function isRouterCommand(spec: ServerSpec): boolean {
  if (spec.transport !== "stdio" || !/autorouter/i.test(`${spec.command} ${spec.args}`)) return false;
  // After a shell's -c, one argument holds the whole command line.
  const args = spec.args.flatMap((arg, at) => (/^(-l?c|\/c)$/i.test(spec.args[at - 1] ?? "") ? arg.split(/\s+/) : arg));
  const program = [spec.command, ...args]
    .map((word) => word.replaceAll("\\", "/").replace(/["']/g, "").toLowerCase())
    .find((word) => {
      const name = word.replace(/^.*\/|\.(exe|cmd)$/g, "");
      return !(RUNNERS.has(word) || RUNNERS.has(name) || word.startsWith("-") || /^\w+=/.test(word));
    });
  return program !== undefined && (ROUTER_PROGRAM.test(program) || ROUTER_PACKAGE.test(program));
}

export function isRouter({ parsed }: Pick<DeclaredServer, "parsed">): boolean {
  return parsed.state === "ready" && isRouterCommand(parsed.spec);
}

/**
 * Whether an entry starts the router, or is a harness's way to `serve --http`. Of the latter only the name tells, and it
 * may well be unusable here, since the token's variable is not set for us.
 */
export function leadsToRouter(server: DeclaredServer): boolean {
  const { name, source, parsed } = server;
  const isRemote = parsed.state === "ready" ? parsed.spec.transport !== "stdio" : parsed.state === "unusable";
  return isRouter(server) || (name === ROUTER_NAME && source !== "config" && isRemote);
}
