import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { hasCode, messageOf, RouterError } from "../../base/errors.ts";
import { type Machine, windowsProgram } from "../../base/machine.ts";
import { isSwitchOn } from "../../config/environment.ts";
import type { Redirect } from "./redirect.ts";

/** Fixed text, with nothing from the server in it. */
const PAGES = {
  "signed-in": "Signed in. You can close this tab.",
  unconfirmed: "Go back to where you started the sign-in, to see whether it is kept.",
  failed: "The sign-in failed. The reason is shown where you started it.",
};
const PAGE_HEADERS = { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store", connection: "close" };

/** Whether the person could not see a browser that we open, as over SSH. */
export function isHeadless({ env, platform }: Machine): boolean {
  if (env.AUTOROUTER_ASSUME_HEADLESS) return isSwitchOn(env.AUTOROUTER_ASSUME_HEADLESS);
  if (platform === "darwin" || platform === "win32") return !!env.SSH_CONNECTION;
  return !env.DISPLAY && !env.WAYLAND_DISPLAY;
}

/** The address is one argument of a program, and never passes through a shell, which would cut it at `&`. */
export function browserCommand({ env, platform }: Machine, address: string): [string, ...string[]] {
  const url = URL.parse(address);
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw new RouterError("login-failed", "The sign-in address is not http(s).");
  }
  if (env.BROWSER) return [env.BROWSER, url.href];
  if (platform === "win32") return [windowsProgram(env, "rundll32.exe"), "url.dll,FileProtocolHandler", url.href];
  return [platform === "darwin" ? "open" : "xdg-open", url.href];
}

/**
 * Returns whether a program started. The browser may outlive us. The `open` package is not used, because it always
 * starts the program with this process's own environment.
 */
export function openBrowser(machine: Machine, address: string): Promise<boolean> {
  const [command, ...args] = browserCommand(machine, address);
  // Windows looks for a program in the working folder first, and the browser would keep that folder from being removed.
  const cwd = machine.platform === "win32" ? windowsProgram(machine.env, "") : undefined;
  const child = spawn(command, args, { env: machine.env, cwd, stdio: "ignore", detached: true });
  child.unref();
  return once(child, "spawn").then(
    () => true,
    () => false,
  );
}

/** Takes the browser's redirect, on loopback only. */
export class CallbackServer {
  port = 0;

  readonly #servers: Server[] = [];
  readonly #waiting: ServerResponse[] = [];
  #path = "";
  #deliver: ((query: URLSearchParams) => void) | undefined;

  /** A browser may resolve `localhost` to IPv4 or IPv6, so it listens on both. The port is free once `signal` has aborted. */
  async listen({ port = 0, path }: Redirect, signal: AbortSignal): Promise<void> {
    [this.port, this.#path] = [port, path];
    for (const host of ["127.0.0.1", "::1"]) {
      const server = createServer((request, response) => this.#answer(request, response));
      try {
        await once(server.listen({ port: this.port, host, signal }), "listening", { signal });
      } catch (error) {
        signal.throwIfAborted();
        if (host === "::1" && hasCode(error, "EADDRNOTAVAIL", "EAFNOSUPPORT")) continue;
        const cause = hasCode(error, "EADDRINUSE") ? "is in use" : `cannot be opened (${messageOf(error)})`;
        throw new RouterError("login-failed", `Port ${this.port} ${cause}, so the browser's answer cannot arrive.`, {
          fix: "Choose another with --port or AUTOROUTER_OAUTH_PORT, or use --manual.",
        });
      }
      this.#servers.push(server);
      this.port = (server.address() as AddressInfo).port;
    }
  }

  /** The query of the next redirect. */
  nextRedirect(): Promise<URLSearchParams> {
    return new Promise((resolve) => {
      this.#deliver = resolve;
    });
  }

  /** Answers the last redirect with another address. */
  sendBrowserTo(location: string): void {
    for (const response of this.#waiting.splice(0)) response.writeHead(302, { ...PAGE_HEADERS, location }).end();
  }

  /** Tells the browser how the login ended. Only the first call does anything. */
  async close(ending: keyof typeof PAGES): Promise<void> {
    const servers = this.#servers.splice(0);
    for (const server of servers) server.close();
    const open = this.#waiting.splice(0).filter((response) => !response.closed);
    const status = ending === "failed" ? 400 : 200;
    await Promise.all(
      open.map((response) => once(response.writeHead(status, PAGE_HEADERS).end(`${PAGES[ending]}\n`), "close")),
    );
    for (const server of servers) server.closeAllConnections();
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    const url = URL.parse(request.url ?? "", "http://localhost");
    if (url?.pathname === this.#path && (url.searchParams.has("code") || url.searchParams.has("error"))) {
      this.#waiting.push(response);
      this.#deliver?.(url.searchParams);
    } else response.writeHead(404, PAGE_HEADERS).end("Not found\n");
  }
}
