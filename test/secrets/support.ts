import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { httpServer } from "../support/http-server.ts";
import { programmed } from "../support/servers.ts";

export const TOKEN = "tok-7Hq2xV9mKd41ZpLw";
export const OTHER_TOKEN = "tok-3Rn8cY5sBf60WtJe";

/** What `tokenServer` answers if its variable has this value. It does not print the value itself. */
export const proofOf = (value) => `has ${createHash("sha256").update(value).digest("hex").slice(0, 12)}`;

/** A local server that logs its `TOKEN`, as careless servers do. Its tool `proof` shows which value a variable has. */
export function tokenServer(box, env, entry = {}) {
  const script = `console.error("starting with", process.env.TOKEN);
    const hash = (value) => require("node:crypto").createHash("sha256").update(value).digest("hex").slice(0, 12);
    server.tools.proof = ({ name = "TOKEN" }) => (name in process.env ? "has " + hash(process.env[name]) : "lacks it");
    server.tools.crash = () => process.exit(1);`;
  return programmed(box, script, { env, ...entry });
}

/** An HTTP server that answers 401 unless `header` has the value `accepted`, which a test may change. */
export async function guardedServer(t, header, accepted) {
  const intercept = (request, response) =>
    request.headers[header] !== web.accepted && !!response.writeHead(401).end(`bad ${request.headers[header]}`);
  const web = Object.assign(await httpServer(t, { intercept }), { accepted });
  return web;
}

/** The files under `folder` that hold `secret`. */
export function filesWith(folder, secret) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return paths.filter((path) => readFileSync(path).includes(secret));
}
