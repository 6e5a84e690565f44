import { STATUS_CODES } from "node:http";
import { Credentials } from "../../auth/credentials.ts";
import { challengeIn, LoginNeeded } from "../../auth/login-needed.ts";
import { usesOAuth } from "../../auth/store/grant-paths.ts";
import type { Clock } from "../../base/clock.ts";
import { RouterError } from "../../base/errors.ts";
import { objectOf, stringOf, tryParse } from "../../base/formats/json.ts";
import { boundedText, HttpClient, type HttpRequest, type HttpResponse } from "../../base/http/client.ts";
import { NotSent, throughProxy } from "../../base/http/network.ts";
import { isDeferral, retryAfterMs, waitingOut } from "../../base/http/retry-after.ts";
import type { Machine } from "../../base/machine.ts";
import { networkFor } from "../../config/server-network.ts";
import type { HttpSpec, LaunchableServer } from "../../config/server-spec.ts";
import { connectionLost, HttpFailure, quote, RateLimited, SessionExpired, Unreachable } from "../failures.ts";
import { MessageBuffer } from "../protocol/message-buffer.ts";
import { tooLarge } from "../protocol/messages.ts";
import type { Cookies } from "./cookies.ts";
import type { FetchedHeaders } from "./fetched-headers.ts";

const MAX_REDIRECTS = 5;
const MAX_REFUSAL_BYTES = 64 * 1024;
/** The requests that change nothing if they are carried out twice. */
const HARMLESS_METHOD = /^(initialize|ping|server\/discover|notifications\/initialized|.+\/list)$/;

interface ServerRequest extends HttpRequest {
  /** On the server's own origin. By default its configured address. */
  readonly url?: URL;
}

function isHarmless({ method, body = "" }: HttpRequest): boolean {
  return method === "GET" || HARMLESS_METHOD.test(stringOf(objectOf(tryParse(body)).method) ?? "");
}

/** Every HTTP request to one server goes through here, and gets the server's headers, credentials and cookies here. */
export class HttpEndpoint {
  readonly url: URL;
  /** A sentence to end a timeout's message with, if a proxy may be its cause. */
  readonly proxyNote: string;
  readonly #server: LaunchableServer;
  readonly #headers: Readonly<Record<string, string>>;
  readonly #fetched: FetchedHeaders | undefined;
  readonly #http: HttpClient;
  readonly #credentials: Credentials | undefined;
  readonly #clock: Clock;
  readonly #closed = new AbortController();
  /** Made at the first cookie. `login` tells the grant that they were set under, since a new login may be another person's. */
  #cookies: { readonly login: string | undefined; readonly jar: Promise<Cookies> } | undefined;

  constructor(server: LaunchableServer, spec: HttpSpec, machine: Machine, fetched?: FetchedHeaders) {
    if (!URL.canParse(spec.url) || !/^https?:/i.test(spec.url)) {
      throw new RouterError("bad-config", `The url of ${server.name} is not an http or https address.`);
    }
    this.url = new URL(spec.url);
    this.#server = server;
    this.#credentials = usesOAuth(spec)
      ? new Credentials(machine, server, spec, () => new SessionExpired(server))
      : undefined;
    // A server that compresses only when asked may hold events back to do so. What comes compressed anyway is read.
    this.#headers = { "accept-encoding": "identity", ...spec.headers };
    this.#fetched = fetched;
    this.#clock = machine.clock;
    const network = networkFor(spec, machine.env);
    const through = throughProxy(this.url, network);
    this.proxyNote = through && ` It is reached${through.slice(1)}.`;
    // An event stream may be silent for hours, and each request has the protocol's time limit.
    this.#http = new HttpClient(network, { hasNoTimeouts: true, clock: machine.clock });
  }

  /** A short `Retry-After` is waited out. A longer one throws `RateLimited`. */
  async send(request: ServerRequest): Promise<HttpResponse> {
    const signals = [this.#closed.signal, request.signal];
    const patience = { clock: this.#clock, signals, isHarmless: () => isHarmless(request) };
    const response = await waitingOut(() => this.#sendSignedIn(request), patience);
    const { status, proxyNote } = response;
    if (isDeferral(response, patience)) {
      const text = await boundedText(response, MAX_REFUSAL_BYTES).catch(() => "");
      throw new RateLimited(this.#server, status, text, retryAfterMs(response, this.#clock));
    }
    if (!proxyNote) return response;
    response.body.destroy();
    throw new HttpFailure(this.#server, status, `${STATUS_CODES[status] ?? "An error"}${proxyNote}.`);
  }

  /** A request that is refused for its token or a fetched header is sent once more, with a new one. Then a 401 throws `needs-login`. */
  async #sendSignedIn(request: ServerRequest): Promise<HttpResponse> {
    const credentials = this.#server.isAnonymous ? undefined : this.#credentials;
    // No token is refreshed just to end a session: the process may exit before the new token is saved.
    const isEnding = request.method === "DELETE";
    let grant = isEnding ? credentials?.stored : await credentials?.current();
    for (let [hasNewHeaders, hasNewToken] = [false, false]; ; ) {
      const token = grant?.tokens?.access_token;
      const sent = this.#fetched?.current;
      const response = await this.#follow(
        token ? { ...request, headers: { ...request.headers, authorization: `Bearer ${token}` } } : request,
        grant?.grantedAt,
      );
      if (response.status !== 401 && response.status !== 403) return response;
      const challenge = challengeIn(response.headers["www-authenticate"]);
      const lacksScope = credentials && challenge.error === "insufficient_scope";
      if (response.status === 403 && !lacksScope) return response;
      response.body.resume();
      if (lacksScope) throw await credentials.lacksScope(challenge);
      const { name } = this.#server;
      if (sent && !hasNewHeaders && !isEnding) {
        hasNewHeaders = (await this.#fetched?.renew(sent)) ?? false;
        if (hasNewHeaders) continue;
      }
      if (!this.#credentials) {
        const fix = sent
          ? `Check what its entry fetches for ${Object.keys(sent).join(", ")}.`
          : "Check the credentials in its entry.";
        throw new RouterError("server-failed", `${name} answered HTTP 401.`, { fix });
      }
      grant = hasNewToken || isEnding ? undefined : await credentials?.renewed(grant, challenge);
      if (!grant) throw credentials?.needsLogin(challenge) ?? new LoginNeeded(name, challenge);
      hasNewToken = true;
    }
  }

  /** Follows redirects within the origin, so that no other origin gets our headers. */
  async #follow(request: ServerRequest, login: string | undefined): Promise<HttpResponse> {
    let url = request.url ?? this.url;
    for (let redirects = 0; ; redirects++) {
      const response = await this.#sendOnce(url, request, login);
      const { status, headers } = response;
      // A 303 says that the request was carried out, so it is not one to send again.
      if (![301, 302, 307, 308].includes(status) || !headers.location || redirects === MAX_REDIRECTS) return response;
      response.body.resume();
      url = this.resolve(headers.location, url);
    }
  }

  configuredHeader(name: string): string | undefined {
    return Object.entries({ ...this.#headers, ...this.#fetched?.current }).find(
      ([key]) => key.toLowerCase() === name,
    )?.[1];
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
    this.#closed.abort(connectionLost(this.#server));
    this.#http.close();
  }

  async #sendOnce(url: URL, request: HttpRequest, login: string | undefined): Promise<HttpResponse> {
    if (this.#cookies?.login !== login) this.#cookies = undefined;
    const cookie = await (await this.#cookies?.jar)?.header(url, this.configuredHeader("cookie"));
    const headers = { ...this.#headers, ...this.#fetched?.current, ...request.headers, ...(cookie && { cookie }) };
    const response = await this.#http.send(url, { ...request, headers }).catch((cause: unknown) => {
      if (this.#closed.signal.aborted) throw connectionLost(this.#server);
      if (cause instanceof NotSent) throw new Unreachable(this.#server, cause.message, { fix: cause.fix, cause });
      throw connectionLost(this.#server, cause);
    });
    if (response.setCookies.length > 0) {
      this.#cookies ??= { login, jar: import("./cookies.ts").then(({ Cookies }) => new Cookies()) };
      if (this.#cookies.login === login) await (await this.#cookies.jar).keep(url, response.setCookies);
    }
    return response;
  }
}

export function isEventStream(response: HttpResponse): boolean {
  return response.isOk && /^\s*text\/event-stream/i.test(response.headers["content-type"] ?? "");
}
