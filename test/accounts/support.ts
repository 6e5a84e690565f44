import { join } from "node:path";
import { ROOT } from "../support/sandbox.ts";

export const TOKEN_SERVER = join(ROOT, "test", "fixtures", "token-server.cjs");
export const QUIET = { selector: { mode: "off" }, autoAdopt: false, autoAdoptProject: false, learn: false };

/** An entry of a server whose tool `whoami` answers with `token`. */
export const withToken = (TOKEN, ...args) => ({ command: "node", args: [TOKEN_SERVER, ...args], env: { TOKEN } });

/** Whose answer a text holds, if it holds one. */
export const whoIn = (text) => /You are (\S+)/.exec(text)?.[1];

/** Who answers for a server in a folder, or else the error. */
export async function who(box, server, cwd = box.project) {
  const { stdout, stderr } = await box.run(["call", `mcp:${server}/whoami`], { cwd });
  return whoIn(stdout) ?? stderr;
}

/** Makes a repository beside the project, and returns its path. */
export function repository(box, name) {
  box.write(join(box.dir, name, ".git", "HEAD"), "");
  return join(box.dir, name);
}
