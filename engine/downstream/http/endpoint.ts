import { Credentials } from "../../auth/credentials.ts";
import { challengeIn, LoginNeeded } from "../../auth/login-needed.ts";
import { usesOAuth } from "../../auth/store/grant-paths.ts";
import { hasCode, messageOf, RouterError } from "../../base/errors.ts";
import { HttpClient, type HttpRequest, type HttpResponse } from "../../base/http/client.ts";
import { networkOf } from "../../base/http/network.ts";
import type { Machine } from "../../base/machine.ts";
import type { HttpSpec, LaunchableServer } from "../../config/server-spec.ts";
import { connectionLost, quote } from "../failures.ts";
import { MessageBuffer } from "../protocol/message-buffer.ts";
import { tooLarge } from "../protocol/messages.ts";

const MAX_REDIRECTS = 5;

interface ServerRequest extends HttpRequest {
  /** On the server's own origin. By default its configured address. */
  readonly url?: URL;
}

/** Every HTTP request to one server goes through here, and gets the server's headers and credentials here. */
export class HttpEndpoint {
  readonly url: URL;
  readonly #server: LaunchableServer;
  readonly #headers: Readonly<Record<string, string>>;
  readonly #http: HttpClient;
  readonly #credentials: Credentials | undefined;
  #isClosed = false;

  constructor(server: LaunchableServer, spec: HttpSpec, machine: Machine) {
    if (!URL.canParse(spec.url) || !/^https?:/i.test(spec.url)) {
      throw new RouterError("bad-config", `The url of ${server.name} is not an http or https address.`);
    }
    this.url = new URL(spec.url);
    this.#server = server;
    this.#credentials = usesOAuth(spec) ? new Credentials(machine, server, spec) : undefined;
    this.#headers = spec.headers;
    // An event stream may be silent for hours, and each request has the protocol's time limit.
    this.#http = new HttpClient(networkOf(machine.env), { hasNoTimeouts: true });
  }

  /** A request that is refused for its token is sent once more, with a renewed one. Then a 401 throws `needs-login`. */
  async send(request: ServerRequest): Promise<HttpResponse> {
    const credentials = this.#server.isAnonymous ? undefined : this.#credentials;
    // No token is refreshed just to end a session: the process may exit before the new token is saved.
    const isEnding = request.method === "DELETE";
    let grant = isEnding ? credentials?.stored : await credentials?.current();
    for (let isRetry = false; ; isRetry = true) {
      const token = grant?.tokens?.access_token;
      const response = await this.#follow(
        token ? { ...request, headers: { ...request.headers, authorization: `Bearer ${token}` } } : request,
      );
      if (response.status !== 401 && response.status !== 403) return response;
      const challenge = challengeIn(response.headers["www-authenticate"]);
      const lacksScope = credentials && challenge.error === "insufficient_scope";
      if (response.status === 403 && !lacksScope) return response;
      response.body.resume();
      if (lacksScope) throw await credentials.lacksScope(challenge);
      const { name } = this.#server;
      if (!this.#credentials) {
        throw new RouterError("server-failed", `${name} answered HTTP 401.`, {
          fix: "Check the credentials in its entry.",
        });
      }
      grant = isRetry || isEnding ? undefined : await credentials?.renewed(grant, challenge);
      if (!grant) throw new LoginNeeded(name, challenge);
    }
  }

  /** Follows redirects within the origin, so that no other origin gets our headers. */
  async #follow(request: ServerRequest): Promise<HttpResponse> {
    let url = request.url ?? this.url;
    for (let redirects = 0; ; redirects++) {
      const response = await this.#sendOnce(url, request);
      const { status, headers } = response;
      // A 303 says that the request was carried out, so it is not one to send again.
      if (![301, 302, 307, 308].includes(status) || !headers.location || redirects === MAX_REDIRECTS) return response;
      response.body.resume();
      url = this.resolve(headers.location, url);
    }
  }

  configuredHeader(name: string): string | undefined {
    return Object.entries(this.#headers).find(([key]) => key.toLowerCase() === name)?.[1];
  }

  /** Resolves an address that the server named, and refuses one on another origin. */
  resolve(reference: string, base = this.url): URL {
    const url = URL.canParse(reference, base.href) ? new URL(reference, base) : undefined;
    if (url?.origin === this.url.origin) return url;
    const where = url ? quote(this.#server, url.origin) : "an invalid address";
    throw new RouterError("server-failed", `${this.#server.name} points to ${where}, which is not its own origin.`, {
      fix: "If you trust that address, make it the server's url.",
    });
  }

  /** A whole response body. */
  async read(response: HttpResponse): Promise<Buffer> {
    let body: Buffer = Buffer.alloc(0);
    const buffer = new MessageBuffer({
      whole: (bytes) => {
        body = bytes;
      },
      tooLarge: () => response.body.destroy(tooLarge()),
    });
    try {
      for await (const chunk of response.body) buffer.append(chunk);
    } catch (error) {
      throw error instanceof RouterError ? error : connectionLost(this.#server, error);
    }
    buffer.finish();
    return body;
  }

  close(): void {
    this.#isClosed = true;
    this.#http.close();
  }

  async #sendOnce(url: URL, request: HttpRequest): Promise<HttpResponse> {
    try {
      return await this.#http.send(url, { ...request, headers: { ...this.#headers, ...request.headers } });
    } catch (cause) {
      if (this.#isClosed) throw connectionLost(this.#server);
      if (hasCode(cause, "ECONNRESET", "UND_ERR_SOCKET")) throw connectionLost(this.#server, cause);
      const reason = quote(this.#server, messageOf(cause));
      throw new RouterError("server-failed", `${this.#server.name} cannot be reached: ${reason}.`, { cause });
    }
  }
}

export function isEventStream(response: HttpResponse): boolean {
  return response.isOk && /^\s*text\/event-stream/i.test(response.headers["content-type"] ?? "");
}
