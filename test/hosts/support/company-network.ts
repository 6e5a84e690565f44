import "./isolation.ts";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { privateCa } from "../../support/certificates.ts";
import { eventually } from "../../support/servers.ts";
import { administeredSandbox } from "./system-files.ts";

const HOSTS = ["mcp", "login", "api", "hub", "registry", "proxy"].map((name) => `${name}.corp.test`);
/** The proxy connects from this address, which is how a server tells that a request came through it. */
const PROXY_ADDRESS = "127.0.0.9";

export const PASSWORD = "open-sesame";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts the real tinyproxy, which asks for a password. `lines` are added to its config. Gives its host and port. */
export async function tinyproxy(box, lines = []) {
  const port = await freePort();
  const config = [`Port ${port}`, "Listen 127.0.0.1", `Bind ${PROXY_ADDRESS}`, `BasicAuth me ${PASSWORD}`, ...lines];
  const file = box.write(join(box.dir, `tinyproxy-${port}.conf`), `${config.join("\n")}\n`);
  const child = spawn("/usr/bin/tinyproxy", ["-d", "-c", file], { env: {}, stdio: "ignore" });
  await once(child, "spawn");
  box.killAtEnd(child);
  await eventually(() => {
    const socket = connect(port, "127.0.0.1");
    return once(socket, "connect").then(
      () => socket.destroy(),
      () => false,
    );
  });
  return `proxy.corp.test:${port}`;
}

/**
 * A sandbox on a network with a proxy and a private CA, in which the hosts under corp.test lead to loopback. `site(name)` is
 * for `listen`. Call `note(request)` in a server, and `routes()` tells the ways by which requests came since it was last asked.
 */
export async function companyNetwork(t) {
  const box = administeredSandbox(t);
  appendFileSync("/etc/hosts", `\n127.0.0.1 ${HOSTS.join(" ")}\n`);
  const [ca, proxy] = [privateCa(box), await tinyproxy(box)];
  const tls = ca.issue(...HOSTS);
  const seen = [];
  return {
    box,
    ca,
    proxy,
    // The hyphen is escaped to show that a password is decoded.
    proxyUrl: `http://me:${PASSWORD.replace("-", "%2D")}@${proxy}`,
    site: (name, isSecure = true) => ({ host: `${name}.corp.test`, tls: isSecure ? tls : undefined }),
    note: ({ socket }) => void seen.push(socket.remoteAddress === PROXY_ADDRESS ? "proxy" : "direct"),
    routes: () => [...new Set(seen.splice(0))],
  };
}
