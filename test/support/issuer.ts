import { generateKeyPairSync } from "node:crypto";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import Provider from "oidc-provider";
import { httpServer, listen } from "./http-server.ts";

const SCOPES = ["issues:read", "issues:write", "admin"];
const KEY = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const page = (body) => `<!doctype html><title>Issuer</title>${body}`;
export const sendJson = (response, status, body) =>
  !!response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));

/** The provider's own store is shared by all providers of a process, and forgets what is old. */
function storeIn(records) {
  return (model) => {
    const findBy = (field) => async (value) =>
      [...records].find(([key, record]) => key.startsWith(`${model}:`) && record[field] === value)?.[1];
    return {
      upsert: async (id, record) => void records.set(`${model}:${id}`, record),
      find: async (id) => records.get(`${model}:${id}`),
      findByUid: findBy("uid"),
      findByUserCode: findBy("userCode"),
      consume: async (id) => void Object.assign(records.get(`${model}:${id}`), { consumed: Date.now() / 1000 }),
      destroy: async (id) => void records.delete(`${model}:${id}`),
      async revokeByGrantId(grantId) {
        for (const [key, record] of records) if (record.grantId === grantId) records.delete(key);
      },
    };
  };
}

function providerSettings(
  records,
  { hasDevice = true, accessTokenSec = 3600, clients = [], hasIntrospection = false },
) {
  const day = 86_400;
  return {
    adapter: storeIn(records),
    clients,
    jwks: { keys: [KEY] },
    cookies: { keys: ["test"] },
    scopes: ["openid", "offline_access", ...SCOPES],
    ttl: {
      AccessToken: accessTokenSec,
      DeviceCode: 600,
      Grant: day,
      Interaction: day,
      RefreshToken: day,
      Session: day,
      IdToken: day,
    },
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    issueRefreshToken: () => true,
    rotateRefreshToken: true,
    expiresWithSession: () => false,
    clientBasedCORS: () => false,
    renderError: (context, out) => Object.assign(context, { body: page(JSON.stringify(out)) }),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      introspection: { enabled: hasIntrospection },
      deviceFlow: {
        enabled: hasDevice,
        userCodeInputSource: (context, form) => Object.assign(context, { body: page(form) }),
        userCodeConfirmSource: (context, form) => Object.assign(context, { body: page(form) }),
        successSource: (context) => Object.assign(context, { body: page("Done") }),
      },
      resourceIndicators: {
        useGrantedResource: () => true,
        getResourceServerInfo: (_context, audience) => ({
          audience,
          scope: SCOPES.join(" "),
          accessTokenFormat: "opaque",
        }),
      },
    },
  };
}

/** One page asks who the person is, and whether they allow it. */
async function interact(provider, request, response, query) {
  const { params, prompt, session } = await provider.interactionDetails(request, response);
  // The browser's session answers by itself, unless the provider has been asked for a login.
  const accountId = prompt.name === "login" ? query.get("user") : session.accountId;
  if (accountId === null) {
    const buttons =
      '<button name="answer" value="allow">Allow</button><button name="answer" value="deny">Deny</button>';
    return response
      .writeHead(200, { "content-type": "text/html" })
      .end(page(`<form><input name="user">${buttons}</form>`));
  }
  if (query.get("answer") === "deny") {
    return provider.interactionFinished(request, response, {
      error: "access_denied",
      error_description: "The person said no",
    });
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  return provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

/**
 * A real authorization server on loopback, with registration, device flow and refresh tokens that rotate and are
 * revoked on reuse. Set `intercept(request, response)` to take a request over by returning true.
 */
export async function issuer(t, options = {}) {
  const records = new Map();
  const serve = async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, origin);
    if (await self.intercept?.(request, response)) return;
    if (pathname.startsWith("/interaction/")) await interact(provider, request, response, searchParams);
    else await handle(request, response);
  };
  const { origin } = await listen(t, serve, options.site);
  const provider = new Provider(origin, providerSettings(records, options));
  provider.use(async (context, next) => {
    await next();
    const { route, params } = context.oidc ?? {};
    if (route === "device_authorization" && context.status === 200) context.body.interval = 0.05;
    if (route === "registration") self.events.push("registration");
    if (route === "token") self.events.push(params?.grant_type?.split(":").at(-1));
    for (const name of ["access_token", "refresh_token", "device_code", "client_secret"]) {
      if (context.body?.[name]) self.secrets.push(context.body[name]);
    }
  });
  const handle = provider.callback();
  const forget = (...models) => {
    for (const key of records.keys()) if (models.includes(key.split(":")[0])) records.delete(key);
  };
  const self = {
    origin,
    provider,
    intercept: undefined,
    /** `registration`, and the grant type of each token request. */
    events: [],
    count: (event) => self.events.filter((it) => it === event).length,
    /** Every token and secret that it gave out. */
    secrets: [],
    expireAccessTokens: () => forget("AccessToken"),
    revokeAll: () => forget("AccessToken", "RefreshToken"),
  };
  return self;
}

/**
 * A real MCP server that takes only this issuer's tokens. `whoami` answers with the token's owner. `state.reply`, if
 * set, is its error text instead, and `state.scope` a scope that calls need. `calls` holds the owner of each call that ran.
 */
export async function protectedServer(t, as, site) {
  const state = { reply: undefined, scope: undefined, intercept: undefined };
  const calls = [];
  const create = () => {
    const server = new McpServer({ name: "tracker", version: "1.0.0" });
    server.registerTool(
      "whoami",
      { description: "Name the signed-in member of the issue tracker" },
      async ({ authInfo }) => {
        calls.push(authInfo.extra.user);
        const reply = await state.reply?.();
        return { content: [{ type: "text", text: reply ?? `You are ${authInfo.extra.user}` }], isError: !!reply };
      },
    );
    return server;
  };
  const intercept = async (request, response, body) => {
    const { origin } = new URL(web.url);
    if (request.url.startsWith("/.well-known/")) {
      if (request.url !== "/.well-known/oauth-protected-resource/mcp") return sendJson(response, 404, {});
      return sendJson(response, 200, {
        resource: origin,
        authorization_servers: [as.origin],
        scopes_supported: SCOPES,
      });
    }
    if (await state.intercept?.(request, response, body)) return true;
    const refuse = (status, more) => {
      const challenge = `Bearer ${more}, resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp"`;
      return !!response.writeHead(status, { "www-authenticate": challenge }).end();
    };
    const value = request.headers.authorization?.replace("Bearer ", "");
    const token = value && (await as.provider.AccessToken.find(value));
    if (token?.aud !== origin) return refuse(401, 'error="invalid_token"');
    if (body?.method === "tools/call" && state.scope && !token.scopes.has(state.scope)) {
      return refuse(403, `error="insufficient_scope", scope="${state.scope}"`);
    }
    request.auth = {
      token: value,
      clientId: token.clientId,
      scopes: [...token.scopes],
      extra: { user: token.accountId },
    };
    return false;
  };
  const web = await httpServer(t, { create, intercept, site });
  return { ...web, state, calls };
}
