// Mocks of authorization servers, each with the departures from the standards that its provider is known for.
import { createHash, randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { httpServer, listen } from "../support/http-server.ts";
import { sendJson } from "../support/issuer.ts";
import { login } from "../support/person.ts";
import { sandbox } from "../support/sandbox.ts";
import { DESKTOP } from "./support.ts";

export const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.${randomUUID()}`;
const words = (query, name) => query.get(name)?.split(" ") ?? [];
/** A user is written `person` or `person.tenant`. */
const partsOf = (user) => ({ person: user.split(".")[0], tenant: user.split(".")[1] ?? "acme" });

export const ENTRA = {
  named: "/organizations/v2.0",
  scopes: ["api://boards/user_impersonation"],
  metadata: (origin) => ({
    issuer: `${origin}/{tenantid}/v2.0`,
    code_challenge_methods_supported: undefined,
    registration_endpoint: undefined,
    revocation_endpoint: undefined,
    subject_types_supported: ["pairwise"],
    scopes_supported: ["openid", "profile", "email", "offline_access"],
  }),
  iss: (origin, user) => `${origin}/${partsOf(user).tenant}/v2.0`,
  refuses: (query) =>
    (query.has("resource") && "invalid_target") ||
    (words(query, "prompt").includes("consent") && "consent_required") ||
    (words(query, "prompt").length > 1 && "invalid_request") ||
    (query.has("prompt") && query.has("login_hint") && "invalid_request"),
  isOffline: (query) => words(query, "scope").includes("offline_access"),
  answer: (user, query) => {
    const { person, tenant } = partsOf(user);
    const profile = words(query, "scope").includes("profile") && {
      oid: `${person}-${tenant}`,
      preferred_username: `${person}@acme.example`,
    };
    const claims = { sub: `${user}-for-${query.get("client_id")}`, tid: tenant, ...profile };
    return words(query, "scope").includes("openid") ? { id_token: jwt(claims) } : {};
  },
};

export const GOOGLE = {
  scopes: ["https://www.googleapis.com/auth/gmail.readonly"],
  listsToAnyone: true,
  metadata: (origin) => ({
    issuer: "https://accounts.google.com",
    registration_endpoint: undefined,
    device_authorization_endpoint: `${origin}/device`,
    scopes_supported: ["openid", "email", "profile"],
  }),
  refuses: (query) =>
    (words(query, "scope").includes("offline_access") && "invalid_scope") ||
    (words(query, "prompt").includes("login") && "invalid_request"),
  isOffline: (query) => query.get("access_type") === "offline" && words(query, "prompt").includes("consent"),
  answer: (user, query) => {
    const email = words(query, "scope").includes("email") ? `${user}@mail.example` : undefined;
    return words(query, "scope").includes("openid") ? { id_token: jwt({ sub: `1-${user}`, email }) } : {};
  },
};

export const ATLASSIAN = {
  named: "/VCeDsk8Z",
  scopes: ["read:jira-work", "offline_access"],
  iss: (origin) => origin,
  isOffline: (query) => words(query, "scope").includes("offline_access"),
  answer: (user) => ({ access_token: jwt({ sub: `712020:${user}` }) }),
};

/** As Notion does, it names the person and the workspace beside the token. */
export const WORKSPACES = {
  answer: (user) => {
    const { person, tenant } = partsOf(user);
    const owner = { user: { id: person, person: { email: `${person}@mail.example` } } };
    return { owner, workspace_id: `id-${tenant}`, workspace_name: tenant };
  },
};

function authorizationServer(shape, self) {
  const [waiting, codes] = [[], new Map()];
  const redirect = (response, location) => response.writeHead(302, { location }).end();
  const sendBack = (response, query, fields) =>
    redirect(response, `${query.get("redirect_uri")}?${new URLSearchParams({ state: query.get("state"), ...fields })}`);
  const allow = (response, query) => {
    const code = randomUUID();
    codes.set(code, { user: self.session, query });
    sendBack(response, query, { code, ...(shape.iss && { iss: shape.iss(self.origin, self.session) }) });
  };
  const issue = (response, login) => {
    const refresh_token = (shape.isOffline?.(login.query) ?? true) ? randomUUID() : undefined;
    const answer = { access_token: randomUUID(), refresh_token, ...shape.answer?.(login.user, login.query) };
    self.accessTokens.set(answer.access_token, login);
    if (refresh_token) self.refreshTokens.set(refresh_token, login);
    sendJson(response, 200, { token_type: "Bearer", expires_in: 3600, ...answer });
  };
  const routes = {
    "/authorize"(response, query) {
      self.asked.push(query);
      const error = shape.refuses?.(query);
      if (error) sendBack(response, query, { error });
      else if (self.session && !/select_account|login/.test(query.get("prompt"))) allow(response, query);
      else redirect(response, `/choose/${waiting.push(query) - 1}`);
    },
    "/choose"(response, query, request) {
      if (!query.has("user")) return response.end('<input name="user">');
      self.session = query.get("user");
      allow(response, waiting[Number.parseInt(request.url.split("/")[2], 10)]);
    },
    "/token"(response, form, request) {
      self.secretsSent.push(
        form.get("client_secret") ?? atob(request.headers.authorization?.slice(6) ?? "").split(":")[1],
      );
      const [logins, key] = form.has("code") ? [codes, "code"] : [self.refreshTokens, "refresh_token"];
      const login = logins.get(form.get(key));
      logins.delete(form.get(key));
      const challenge = createHash("sha256")
        .update(`${form.get("code_verifier")}`)
        .digest("base64url");
      const isGood = login && (key !== "code" || challenge === login.query.get("code_challenge"));
      const error = isGood ? shape.refuses?.(form) : "invalid_grant";
      return error ? sendJson(response, 400, { error }) : issue(response, login);
    },
    "/register": (response) => sendJson(response, 201, { client_id: randomUUID() }),
    "/device": (response) => sendJson(response, 401, { error: "invalid_client" }),
    "/revoke"(response, form) {
      for (const tokens of [self.accessTokens, self.refreshTokens]) tokens.delete(form.get("token"));
      self.revoked.push(form.get("token_type_hint"));
      response.writeHead(self.isDown ? 503 : 200).end();
    },
    "/userinfo"(response, _query, request) {
      const login = self.accessTokens.get(request.headers.authorization.slice(7));
      sendJson(response, login ? 200 : 401, login ? { sub: login.user, email: `${login.user}@mail.example` } : {});
    },
  };
  return async (request, response) => {
    const { origin } = self;
    const { pathname, searchParams } = new URL(request.url, origin);
    const fields = request.method === "POST" ? new URLSearchParams(await text(request)) : searchParams;
    if (!pathname.includes("/.well-known/")) return routes[/^\/\w+/.exec(pathname)[0]](response, fields, request);
    sendJson(response, 200, {
      issuer: origin,
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      registration_endpoint: `${origin}/register`,
      revocation_endpoint: `${origin}/revoke`,
      response_types_supported: ["code"],
      code_challenge_methods_supported: ["S256"],
      ...shape.metadata?.(origin),
    });
  };
}

/**
 * An authorization server of that shape, and a server behind it that has a tool `whoami` and one named after the user.
 * As many do, that server ties a session to whoever opened it, unless anyone may open one. `session` is whom the browser is signed in as: that user
 * is signed in unasked, unless the request has a `prompt`. `asked` holds the authorization requests.
 */
export async function provider(t, shape = {}) {
  const self = { asked: [], revoked: [], secretsSent: [], accessTokens: new Map(), refreshTokens: new Map() };
  self.origin = (await listen(t, authorizationServer(shape, self))).origin;
  let caller;
  const create = () => {
    const [server, user] = [new McpServer({ name: "service", version: "1" }), caller];
    const answer = () =>
      self.reply?.() ?? { content: [{ type: "text", text: `You are ${shape.listsToAnyone ? caller : user}` }] };
    for (const name of ["whoami", `files_of_${user}`])
      server.registerTool(name, { description: "Name the user" }, answer);
    return server;
  };
  const intercept = (request, response, body) => {
    if (request.url.startsWith("/.well-known/")) {
      const authorization_servers = [self.named ?? self.origin + (shape.named ?? "")];
      const scopes_supported = shape.scopes ?? ["read"];
      return sendJson(response, 200, { resource: self.url, authorization_servers, scopes_supported });
    }
    caller = self.accessTokens.get(request.headers.authorization?.slice(7))?.user;
    if (caller || (shape.listsToAnyone && body?.method !== "tools/call")) return false;
    return !!response.writeHead(401, { "www-authenticate": "Bearer" }).end();
  };
  return Object.assign(self, await httpServer(t, { create, intercept }));
}

/** A sandbox whose config has the servers `crm` and `other`, both at one such provider. */
export async function withProvider(t, shape, oauth) {
  const [box, at] = [sandbox(t), await provider(t, shape)];
  const configure = (settings) => {
    const entry = { url: at.url, oauth: settings };
    box.config({ import: [], servers: { crm: entry, other: entry } });
  };
  configure(typeof oauth === "function" ? oauth(at) : oauth);
  const folder = "~/.autorouter/oauth";
  const files = () => readdirSync(box.path(folder)).map((name) => box.path(`${folder}/${name}`));
  return {
    box,
    at,
    configure,
    files,
    stored: () => files().map((file) => readFileSync(file, "utf8")),
    /** `user` is whom the person picks, if the provider asks. */
    login: (user, ...args) => login(box, args[0]?.match(/^\w/) ? args : ["crm", ...args], { user, env: DESKTOP }),
    async whoami(name = "crm") {
      const { stdout, stderr } = await box.run(["call", `mcp:${name}/whoami`]);
      return /You are (\S+)/.exec(stdout)?.[1] ?? stderr;
    },
  };
}
