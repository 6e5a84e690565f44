// The person's part in a login.
import { once } from "node:events";

/** Goes through the issuer's pages as a person would. Returns the address that it sends the browser on to, if any. */
export async function visit(address, { user = "ada", answer = "allow" } = {}) {
  const cookies = new Map();
  let [url, body] = [new URL(address), undefined];
  for (const { origin } = url; url.origin === origin; ) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const line of response.headers.getSetCookie()) cookies.set(line.split("=")[0], line.split(";")[0]);
    const html = await response.text();
    const fields = [...html.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map(([, name, value]) => [
      name,
      value,
    ]);
    body = undefined;
    if (response.headers.has("location")) url = new URL(response.headers.get("location"), url);
    else if (html.includes('name="user"')) url = new URL(`?user=${user}&answer=${answer}`, url);
    else if (fields.length > 1) [url, body] = [new URL(/action="([^"]+)"/.exec(html)[1]), new URLSearchParams(fields)];
    else return undefined;
  }
  return url.href;
}

/** The sign-in address in what the person was told. */
export const addressIn = (text) => /^http\S+(?=\n)/m.exec(`${text}`)?.[0];

/** Does the person's part, whichever flow `address` begins. */
export async function signInAt(address, person) {
  const redirect = await visit(address, person);
  return redirect && (await fetch(redirect)).text();
}

/** Runs `autorouter login`, and plays the person. `tamper` changes the redirect on its way back. */
export async function login(box, args, { tamper = (redirect) => redirect, isAway, cwd, env, clock, ...person } = {}) {
  const child = box.start(["login", ...args], { cwd, clock, env: { AUTOROUTER_OAUTH_PORT: "0", ...env } });
  const result = { stdout: "", stderr: "", address: undefined, page: undefined };
  let acted;
  const act = async () => {
    const redirect = await visit(result.address, person);
    if (redirect && result.stderr.includes("paste")) child.stdin.write(`${tamper(redirect)}\n`);
    else if (redirect) result.page = await (await fetch(tamper(redirect))).text();
  };
  child.stdout.on("data", (chunk) => {
    result.stdout += chunk;
  });
  child.stderr.on("data", (chunk) => {
    result.stderr += chunk;
    result.address ??= addressIn(result.stderr);
    if (result.address && !isAway) acted ??= act().catch((error) => child.emit("error", error));
  });
  const code = (await once(child, "close"))[0];
  await acted;
  return { ...result, code };
}
