import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { hasCode, messageOf, RouterError } from "../../base/errors.ts";

export const CALLBACK_PATH = "/callback";
const PAGE_HEADERS = { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store", connection: "close" };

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

  /** Port 0 takes any that is free. A browser may mean either family by `localhost`, so both must be ours. */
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

  /** Tells the browser how the login ended. The page holds none of the server's words. */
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
