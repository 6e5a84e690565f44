import { setMaxListeners } from "node:events";
import { unescape as percentDecoded } from "node:querystring";
import type { Readable } from "node:stream";
import type { buildConnector, Dispatcher } from "undici";
import { unlessAborted } from "../abort.ts";
import { MIB } from "../files/read.ts";
import { VERSION } from "../version.ts";
import { type Network, proxyFor } from "./network.ts";

/**
 * Common servers close an idle socket after five seconds. We close it sooner, because a request that is sent on a
 * closing socket may or may not have been carried out.
 */
const IDLE_SOCKET_MS = 4000;
const MAX_DOWNLOAD_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];

export interface HttpRequest {
  readonly method: "GET" | "POST" | "DELETE";
  /** Of two names that differ only in case, the later wins. */
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
  /** Ends the request, and the response if it has begun. */
  readonly signal?: AbortSignal;
}

export interface HttpResponse {
  readonly status: number;
  readonly isOk: boolean;
  /** By lower-case name. The values of a repeated header are joined with commas. */
  readonly headers: Readonly<Record<string, string | undefined>>;
  /** It holds its socket until it is read, resumed or destroyed. */
  readonly body: Readable;
}

interface HttpOptions {
  /** Turns off undici's own limits (10 s to connect, 5 minutes of silence), for a caller that sets its own. */
  readonly hasNoTimeouts?: boolean;
}

/**
 * The HTTP client for servers, OAuth, model providers, downloads and the package registry. It follows no redirect by
 * itself, since each caller has its own rule for where its credentials may go.
 */
export class HttpClient {
  readonly #network: Network;
  readonly #options: HttpOptions;
  /** By the proxy's address, which is undefined for direct connections. */
  readonly #dispatchers = new Map<string | undefined, Promise<Dispatcher>>();
  readonly #closed = new AbortController();

  constructor(network: Network, options: HttpOptions = {}) {
    this.#network = network;
    this.#options = options;
    // Every socket listens to it.
    setMaxListeners(0, this.#closed.signal);
  }

  /** Resolves when the response's headers have come. A user name and password in `url` are sent as Basic credentials. */
  async send(url: URL, { method, headers, body, signal }: HttpRequest): Promise<HttpResponse> {
    const dispatcher = await this.#dispatcherFor(url);
    this.#closed.signal.throwIfAborted();
    const path = url.pathname + url.search;
    const sent = dispatcher.request({
      origin: url.origin,
      path,
      method,
      headers: headersFor(url, headers),
      body,
      signal,
    });
    // undici notices an abort only once it has connected.
    const response = await unlessAborted(sent, signal).catch((error: unknown) => {
      // A host with several addresses fails with one error for each, and with no message of its own.
      throw error instanceof AggregateError ? error.errors[0] : error;
    });
    const received = Object.entries(response.headers).map(([name, value]) => [name, [value].flat().join(", ")]);
    return {
      status: response.statusCode,
      isOk: response.statusCode >= 200 && response.statusCode < 300,
      headers: Object.fromEntries(received),
      // Whoever reads the body gets its error. Without a listener, an error in a discarded body would end the process.
      body: response.body.on("error", () => {}),
    };
  }

  /** A GET that follows redirects to any origin, so its headers must hold no secret. */
  async download(address: URL, request: Pick<HttpRequest, "headers" | "signal"> = {}): Promise<HttpResponse> {
    let url = address;
    for (let redirects = 0; redirects <= MAX_DOWNLOAD_REDIRECTS; redirects++) {
      const response = await this.send(url, { ...request, method: "GET" });
      if (!REDIRECTS.includes(response.status) || !response.headers.location) return response;
      response.body.resume();
      url = new URL(response.headers.location, url);
    }
    throw new Error("it redirects too often");
  }

  /** Ends every request and closes every socket, including those that are still connecting. */
  close(): void {
    // A dispatcher that could not be made has already failed the request that needed it.
    void Promise.allSettled([...this.#dispatchers.values()].map(async (made) => (await made).destroy()));
    this.#closed.abort();
  }

  #dispatcherFor(url: URL): Promise<Dispatcher> {
    const proxy = proxyFor(url, this.#network);
    const dispatcher = this.#dispatchers.get(proxy) ?? this.#makeDispatcher(proxy);
    this.#dispatchers.set(proxy, dispatcher);
    return dispatcher;
  }

  async #makeDispatcher(proxy: string | undefined): Promise<Dispatcher> {
    const { Agent, Pool, ProxyAgent } = await import("undici");
    const timeout = this.#options.hasNoTimeouts ? 0 : undefined;
    const { connectAttemptMs } = this.#network;
    const connect = { timeout, signal: this.#closed.signal, autoSelectFamilyAttemptTimeout: connectAttemptMs };
    const options = {
      headersTimeout: timeout,
      bodyTimeout: timeout,
      keepAliveTimeout: IDLE_SOCKET_MS,
      keepAliveMaxTimeout: IDLE_SOCKET_MS,
    };
    if (!proxy) return new Agent({ ...options, connect });
    return new ProxyAgent({
      uri: proxy,
      proxyTls: connect,
      requestTls: connect,
      // Plain http is forwarded, since many proxies open tunnels only to port 443.
      proxyTunnel: false,
      factory: (origin, given) => {
        const throughProxy = (given as { connect: buildConnector.connector }).connect;
        return new Pool(origin, { ...options, connect: withoutRetries(throughProxy) });
      },
    });
  }
}

/** undici reconnects without end after a socket error, as when a proxy hangs up on CONNECT. Any other error fails the request. */
function withoutRetries(connect: buildConnector.connector): buildConnector.connector {
  return (target, done) =>
    connect(target, (cause, socket) =>
      cause ? done(new Error(`${cause.message}, through the proxy`, { cause }), null) : done(null, socket),
    );
}

/** Runs `work` with a client of its own, and then closes that. */
export async function withHttpClient<Value>(
  network: Network,
  work: (http: HttpClient) => Promise<Value>,
): Promise<Value> {
  const http = new HttpClient(network);
  try {
    return await work(http);
  } finally {
    http.close();
  }
}

/** The text of a response. One over `maxBytes` throws before it is all read. */
export async function boundedText({ body }: HttpResponse, maxBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new Error(`its answer is over ${maxBytes / MIB} MiB`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function headersFor({ username, password }: URL, given: HttpRequest["headers"]): Record<string, string> {
  const login = Buffer.from(percentDecoded(`${username}:${password}`)).toString("base64");
  const all = Object.entries({
    "user-agent": `autorouter/${VERSION}`,
    ...((username || password) && { authorization: `Basic ${login}` }),
  }).concat(Object.entries(given ?? {}));
  return Object.fromEntries(new Map(all.map((header) => [header[0].toLowerCase(), header])).values());
}
