import type { Env } from "../machine.ts";

const LOOPBACK = /^(localhost|.+\.localhost|127(\.\d+){3}|\[::1\])$/;
/** As a destination, these mean this machine too. People set `OLLAMA_HOST` to the first. */
const UNSPECIFIED = ["0.0.0.0", "[::]"];
const DEFAULT_PORTS: Readonly<Record<string, string>> = { "http:": "80", "https:": "443" };

/** How connections are made. It is plain data, so that it can be sent to a worker. */
export interface Network {
  /** How long each of a host's addresses is tried. */
  readonly connectAttemptMs: number;
  readonly httpProxy?: string;
  readonly httpsProxy?: string;
  readonly noProxy?: string;
}

export function networkOf(env: Env): Network {
  return {
    // Node's own 250 ms is too little for a distant host.
    connectAttemptMs: Number(env.AUTOROUTER_CONNECT_ATTEMPT_TIMEOUT_MS) || 5000,
    httpProxy: env.http_proxy || env.HTTP_PROXY,
    httpsProxy: env.https_proxy || env.HTTPS_PROXY,
    noProxy: env.no_proxy || env.NO_PROXY,
  };
}

export function isLoopback({ hostname }: URL): boolean {
  return LOOPBACK.test(hostname);
}

/** The proxy that a request to `url` goes through, if any. */
export function proxyFor(url: URL, { httpProxy, httpsProxy, noProxy = "" }: Network): string | undefined {
  const proxy = (url.protocol === "https:" ? httpsProxy : httpProxy)?.trim();
  if (!proxy || isLoopback(url) || UNSPECIFIED.includes(url.hostname) || isExempt(url, noProxy)) return undefined;
  const address = URL.parse(proxy.includes("://") ? proxy : `http://${proxy}`);
  if (address && address.protocol in DEFAULT_PORTS) return address.href;
  // The value is not quoted, since it may hold a password.
  throw new Error(`${url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY"} is not an http or https address`);
}

/** An entry of `NO_PROXY` is `*`, or a host with an optional port. A host covers its subdomains. */
function isExempt({ hostname, port, protocol }: URL, noProxy: string): boolean {
  const names = [`.${hostname}`, `.${hostname}:${port || DEFAULT_PORTS[protocol]}`];
  return noProxy
    .toLowerCase()
    .split(/[\s,]+/)
    .some((entry) => {
      const host = entry.replace(/^\*?\./, "");
      return entry === "*" || hostname === `[${entry}]` || (host && names.some((name) => name.endsWith(`.${host}`)));
    });
}
