import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { Credentials } from "../../auth/credentials.ts";
import { challengeIn, LoginNeeded } from "../../auth/login-needed.ts";
import { usesOAuth } from "../../auth/store/grant-paths.ts";
import { messageOf, RouterError } from "../../base/errors.ts";
import type { Machine } from "../../base/machine.ts";
import { VERSION } from "../../base/version.ts";
import { connectAttemptMs } from "../../config/environment.ts";
import type { HttpSpec, LaunchableServer } from "../../config/server-spec.ts";
import { connectionLost, quote } from "../failures.ts";
import { MessageBuffer } from "../protocol/message-buffer.ts";
import { tooLarge } from "../protocol/messages.ts";

/** Under the five seconds of common servers: a request on a socket that they are closing has an unknown outcome. */
const IDLE_SOCKET_MS = 4000;
const MAX_REDIRECTS = 5;

interface HttpRequest {
  readonly method: "GET" | "POST" | "DELETE";
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
  /** On the server's own origin. By default its configured address. */
  readonly url?: URL;
  /** Ends the request, and the response if it has begun. */
  readonly signal?: AbortSignal;
}

/**
 * Every HTTP request to one server goes through here, and gets its credentials here. It uses `node:http` because
 * `fetch` ends any response that is silent for five minutes.
 */
export class HttpEndpoint {
  readonly url: URL;
  readonly #server: LaunchableServer;
  readonly #headers: Readonly<Record<string, string>>;
  readonly #client: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #credentials: Credentials | undefined;
  #isClosed = false;

  constructor(server: LaunchableServer, spec: HttpSpec, machine: Machine) {
    if (!URL.canParse(spec.url) || !/^https?:/i.test(spec.url)) {
      throw new RouterError("bad-config", `The url of ${server.name} is not an http or https address.`);
    }
    this.url = new URL(spec.url);
    this.#server = server;
    this.#credentials = usesOAuth(spec) ? new Credentials(machine, server, spec) : undefined;
    this.#headers = { "user-agent": `autorouter/${VERSION}`, ...spec.headers };
    this.#client = this.url.protocol === "https:" ? https : http;
    this.#agent = new this.#client.Agent({
      keepAlive: true,
      timeout: IDLE_SOCKET_MS,
      autoSelectFamilyAttemptTimeout: connectAttemptMs(machine.env),
    });
  }

  /** A request that is refused for its token is sent once more, with a renewed one. Then a 401 throws `needs-login`. */
  async send(request: HttpRequest): Promise<IncomingMessage> {
    const credentials = this.#server.isAnonymous ? undefined : this.#credentials;
    // A goodbye is not worth a refresh, which the end of the process could cut short.
    const isGoodbye = request.method === "DELETE";
    let grant = isGoodbye ? credentials?.stored : await credentials?.current();
    for (let isRetry = false; ; isRetry = true) {
      const token = grant?.tokens?.access_token;
      const response = await this.#follow(
        token ? { ...request, headers: { ...request.headers, authorization: `Bearer ${token}` } } : request,
      );
      if (response.statusCode !== 401 && response.statusCode !== 403) return response;
      const challenge = challengeIn(response.headers["www-authenticate"]);
      const lacksScope = credentials && challenge.error === "insufficient_scope";
      if (response.statusCode === 403 && !lacksScope) return response;
      response.resume();
      if (lacksScope) throw await credentials.lacksScope(challenge);
      const { name } = this.#server;
      if (!this.#credentials) {
        throw new RouterError("server-failed", `${name} answered HTTP 401.`, {
          fix: "Check the credentials in its entry.",
        });
      }
      grant = isRetry || isGoodbye ? undefined : await credentials?.renewed(grant, challenge);
      if (!grant) throw new LoginNeeded(name, challenge);
    }
  }

  /** Follows redirects within the origin, so that no other gets our headers. */
  async #follow(request: HttpRequest): Promise<IncomingMessage> {
    let url = request.url ?? this.url;
    for (let redirects = 0; ; redirects++) {
      const response = await this.#sendOnce(url, request);
      const { statusCode = 0, headers } = response;
      // A 303 says that the request was carried out, so it is not one to send again.
      if (![301, 302, 307, 308].includes(statusCode) || !headers.location || redirects === MAX_REDIRECTS)
        return response;
      response.resume();
      url = this.resolve(headers.location, url);
    }
  }

  configuredHeader(name: string): string | undefined {
    return Object.entries(this.#headers).find(([key]) => key.toLowerCase() === name)?.[1];
  }

  /** An address that the server named. */
  resolve(reference: string, base = this.url): URL {
    const url = URL.canParse(reference, base.href) ? new URL(reference, base) : undefined;
    if (url?.origin === this.url.origin) return url;
    const where = url ? quote(this.#server, url.origin) : "an invalid address";
    throw new RouterError("server-failed", `${this.#server.name} points to ${where}, which is not its own origin.`, {
      fix: "If you trust that address, make it the server's url.",
    });
  }

  /** A whole response body. */
  async read(response: IncomingMessage): Promise<Buffer> {
    let body: Buffer = Buffer.alloc(0);
    const buffer = new MessageBuffer({
      whole: (bytes) => {
        body = bytes;
      },
      tooLarge: () => response.destroy(tooLarge()),
    });
    try {
      for await (const chunk of response) buffer.append(chunk);
    } catch (error) {
      throw error instanceof RouterError ? error : connectionLost(this.#server, error);
    }
    buffer.finish();
    return body;
  }

  close(): void {
    this.#isClosed = true;
    this.#agent.destroy();
  }

  async #sendOnce(url: URL, { method, headers, body, signal }: HttpRequest): Promise<IncomingMessage> {
    if (this.#isClosed) throw connectionLost(this.#server);
    try {
      return await new Promise((resolve, reject) => {
        const options = { method, signal, agent: this.#agent, headers: { ...this.#headers, ...headers } };
        this.#client.request(url, options, resolve).on("error", reject).end(body);
      });
    } catch (error) {
      const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
      if ((cause as NodeJS.ErrnoException).code === "ECONNRESET") throw connectionLost(this.#server, cause);
      const reason = quote(this.#server, messageOf(cause));
      throw new RouterError("server-failed", `${this.#server.name} cannot be reached: ${reason}.`, { cause });
    }
  }
}

export function isOk({ statusCode = 0 }: IncomingMessage): boolean {
  return statusCode >= 200 && statusCode < 300;
}

export function isEventStream(response: IncomingMessage): boolean {
  return isOk(response) && /^\s*text\/event-stream/i.test(response.headers["content-type"] ?? "");
}
