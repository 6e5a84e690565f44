import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { hasCode, messageOf, RouterError } from "../../base/errors.ts";
import type { Machine } from "../../base/machine.ts";
import { isSwitchOn } from "../../config/environment.ts";

export const CALLBACK_PATH = "/callback";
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
  if (platform === "win32")
    return [`${env.SystemRoot ?? "C:\\Windows"}\\System32\\rundll32.exe`, "url.dll,FileProtocolHandler", url.href];
  return [platform === "darwin" ? "open" : "xdg-open", url.href];
}

/**
 * Returns whether a program started. The browser may outlive us. The `open` package is not used, because it always
 * starts the program with this process's own environment.
 */
export function openBrowser(machine: Machine, address: string): Promise<boolean> {
  const [command, ...args] = browserCommand(machine, address);
  const child = spawn(command, args, { env: machine.env, stdio: "ignore", detached: true });
  child.unref();
  return once(child, "spawn").then(
    () => true,
    () => false,
  );
}

/** Takes the browser's redirect, on loopback only. */
export class CallbackServer {
  /** The query of the first redirect. */
  readonly redirect: Promise<URLSearchParams>;
  port = 0;

  readonly #servers: Server[] = [];
  readonly #waiting: ServerResponse[] = [];
  #deliver: ((query: URLSearchParams) => void) | undefined;

  constructor() {
    this.redirect = new Promise((resolve) => {
      this.#deliver = resolve;
    });
  }

  /** Port 0 takes any that is free. A browser may resolve `localhost` to IPv4 or IPv6, so it listens on both. */
  async listen(port: number): Promise<void> {
    this.port = port;
    for (const host of ["127.0.0.1", "::1"]) {
      const server = createServer((request, response) => this.#answer(request, response));
      try {
        await once(server.listen(this.port, host), "listening");
      } catch (error) {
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

  /** Tells the browser how the login ended. The page is fixed text, with nothing from the server in it. */
  async close(isSignedIn: boolean): Promise<void> {
    const page = isSignedIn
      ? "Signed in. You can close this tab."
      : "The sign-in failed. The reason is shown where you started it.";
    const open = this.#waiting.filter((response) => !response.closed);
    await Promise.all(
      open.map((response) => once(response.writeHead(isSignedIn ? 200 : 400, PAGE_HEADERS).end(`${page}\n`), "close")),
    );
    for (const server of this.#servers) server.close().closeAllConnections();
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    const url = URL.parse(request.url ?? "", "http://localhost");
    if (url?.pathname === CALLBACK_PATH && (url.searchParams.has("code") || url.searchParams.has("error"))) {
      this.#waiting.push(response);
      this.#deliver?.(url.searchParams);
    } else response.writeHead(404, PAGE_HEADERS).end("Not found\n");
  }
}
