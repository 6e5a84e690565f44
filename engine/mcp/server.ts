import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { type Timer, waitAtMost } from "../base/clock.ts";
import { messageOf, type Problem, problemOf } from "../base/errors.ts";
import { isObject, type JsonObject, listOf, objectOf, stringOf } from "../base/formats/json.ts";
import type { Reword } from "../base/notice.ts";
import { VERSION } from "../base/version.ts";
import { LOG_LEVELS } from "../downstream/protocol/constants.ts";
import { ProtocolError } from "../downstream/protocol/protocol.ts";
import { claude } from "../harness/claude/descriptor.ts";
import { ROUTER_HOOK_TOOL } from "../harness/hooks.ts";
import { harnessOfClient } from "../harness/registry.ts";
import { textBlock } from "../results/tool-result.ts";
import type { Session } from "../session/session.ts";
import { Host, type HostRequest, type RequestContext } from "./host.ts";
import { acceptableToSdk } from "./host-transport.ts";
import { readLink } from "./links.ts";
import type { PermissionHook } from "./permission-hook.ts";
import { type Mode, ToolList } from "./promotion/tool-list.ts";
import { Prompts } from "./prompts.ts";
import { answerToolCall, instructions, routerTools } from "./surface.ts";
import { textResult } from "./tools/result.ts";

type Method = (params: JsonObject, request: RequestContext) => JsonObject | Promise<JsonObject>;

/** A host that declares roots and then does not give them holds up the first tool call no longer than this. */
const ROOTS_WAIT_MS = 2000;
const REFRESH_AFTER_MS = 100;
const USES_RULES = ["tools/call", "prompts/get", "resources/read"];

export const SERVER_INFO = { name: "autorouter", version: VERSION };
export const CAPABILITIES = { tools: { listChanged: true }, prompts: { listChanged: true }, logging: {} };

/** The router's MCP methods for one session, whatever carries the requests. */
export interface Front {
  readonly mode: Mode;
  /** Takes what a host says of itself, as in `initialize`. Returns the revision to speak. */
  greet(params: JsonObject): string;
  has(method: string): boolean;
  /** `params` is as `acceptableToSdk` leaves it. */
  answer(method: string, params: JsonObject, request: RequestContext): Promise<JsonObject>;
  followRoots(): void;
  close(): void;
}

export interface ServeOptions {
  readonly reword?: Reword;
  /** Given the client's name at the handshake. */
  readonly onGreeted?: (client: string) => void;
  /** Given while the harness's command line is being read. It may hold rules, so nothing is found or run until then. */
  readonly ancestorsRead?: Promise<void>;
}

/** The handshake and the tool list wait for no index, worker or child. */
export function openFront(
  session: Session,
  host: Host,
  log: (problem: Problem) => void,
  { reword, onGreeted, ancestorsRead }: ServeOptions = {},
): Front {
  if (reword) host.reword = reword;
  const toolList = new ToolList(session, host, routerTools, log);
  const prompts = new Prompts(session, host);
  session.allowance.realNameOf = (tool) => toolList.realTools.nameOf(tool);
  let hook: Promise<PermissionHook> | undefined;
  let refreshTimer: Timer | undefined;
  let isWorkspaceNew = false;
  /** Resolves once the host has named its roots, or has had its time to. */
  let rootsKnown = Promise.resolve();
  let rootsAsked = 0;

  function followRoots(): void {
    // A remote client's folders are not this machine's, and must not choose an account.
    if (session.isRemote) return;
    const asked = ++rootsAsked;
    let isAnswered = false;
    const apply = (change: () => void): void => {
      // A late answer must not undo a newer one.
      if (asked !== rootsAsked) return;
      change();
      if (session.isOutdated) onWorkspace();
    };
    const answered = host.roots().then(
      (roots) => {
        isAnswered = true;
        apply(() => session.setRoots(roots));
      },
      (error) => host.transport && log({ message: `The host's roots are unknown: ${messageOf(error)}` }),
    );
    rootsKnown = waitAtMost(session.clock, ROOTS_WAIT_MS, answered).then(() => {
      if (!isAnswered) apply(() => session.forgetRoots());
      // The host has changed its roots again meanwhile.
      return asked === rootsAsked ? undefined : rootsKnown;
    });
  }

  /** Checks a little later whether the tool and prompt lists have changed, once for all the causes that come together. */
  function refreshSoon(): void {
    const refresh = (): void => {
      const refreshes = [toolList.refresh(), isWorkspaceNew && prompts.refresh()];
      [refreshTimer, isWorkspaceNew] = [undefined, false];
      Promise.all(refreshes).catch((error) => host.transport && log(problemOf(error)));
    };
    refreshTimer ??= session.clock.after(REFRESH_AFTER_MS, refresh, { isBackground: true });
  }

  function onWorkspace(): void {
    isWorkspaceNew = true;
    refreshSoon();
  }

  function greet(params: JsonObject): string {
    const protocolVersion = host.greet(params);
    session.allowance.harness = harnessOfClient(host.name);
    onGreeted?.(host.name);
    session.offer(host.offered);
    return protocolVersion;
  }

  const methods: Readonly<Record<string, Method>> = {
    initialize: (params) => ({
      protocolVersion: greet(params),
      capabilities: CAPABILITIES,
      serverInfo: SERVER_INFO,
      instructions: instructions(toolList.mode),
    }),
    "tools/list": () => ({ tools: toolList.fetch() }),
    async "tools/call"({ name, arguments: input, progressToken, toolUseId, meta }, request) {
      await rootsKnown;
      // A call that has the id of a tool use is the model's, and not the hook's.
      if (
        name === ROUTER_HOOK_TOOL &&
        toolUseId === undefined &&
        session.allowance.harness === claude &&
        !session.isRemote
      ) {
        hook ??= import("./permission-hook.ts").then(({ PermissionHook }) => new PermissionHook(session, toolList));
        return textResult(JSON.stringify(await (await hook).answer(objectOf(input))));
      }
      toolList.freezeServerNames();
      // Another process may have changed the catalog or the pins.
      if (name === "find_capabilities") refreshSoon();
      const tool = stringOf(name) ?? "";
      const call = (consent?: HostRequest["consent"]): Promise<JsonObject> =>
        answerToolCall({ session, host, toolList }, tool, input, {
          ...request,
          progressToken,
          meta: isObject(meta) ? meta : undefined,
          consent,
        });
      const result = await (hook
        ? (await hook).settle(stringOf(toolUseId) ?? "", tool, objectOf(input), call)
        : call());
      if (request.signal.aborted || host.undelivered.length === 0) return result;
      return { ...result, content: [...listOf(result.content), ...host.undelivered.splice(0).map(textBlock)] };
    },
    async "prompts/list"() {
      // This may scan skill folders, so a tool list that was asked for at the same time goes first.
      await new Promise(setImmediate);
      return { prompts: await prompts.fetch() };
    },
    async "prompts/get"(params, request) {
      await rootsKnown;
      return prompts.get(params, request);
    },
    "resources/read": ({ uri }, request) => readLink(session, host.caller(request), stringOf(uri) ?? ""),
    "logging/setLevel"({ level }) {
      const known = LOG_LEVELS.find((it) => it === level);
      if (!known)
        throw new ProtocolError(ErrorCode.InvalidParams, `The level must be one of ${LOG_LEVELS.join(", ")}.`);
      host.logLevel = known;
      return {};
    },
  };

  const flagsKnown = ancestorsRead?.then(() => {
    session.noteCommandLine();
    onWorkspace();
  });
  const has = (method: string): boolean => Object.hasOwn(methods, method);
  session.events.on("workspace", onWorkspace).on("listed", refreshSoon);
  return {
    get mode() {
      return toolList.mode;
    },
    greet,
    has,
    async answer(method, params, request) {
      const answer = has(method) ? methods[method] : undefined;
      // A host that opens with `server/discover` falls back to `initialize` when it gets this error.
      if (!answer) throw new ProtocolError(ErrorCode.MethodNotFound, "Method not found");
      if (flagsKnown && USES_RULES.includes(method)) await flagsKnown;
      return answer(params, request);
    },
    followRoots,
    close() {
      session.events.off("workspace", onWorkspace).off("listed", refreshSoon);
      refreshTimer?.cancel();
    },
  };
}

/** Serves `session` until the transport closes. */
export async function serve(
  session: Session,
  transport: Transport,
  log: (problem: Problem) => void,
  options: ServeOptions = {},
): Promise<void> {
  const host = new Host();
  const front = openFront(session, host, log, options);
  host.fallbackRequestHandler = ({ method, params }, { signal, requestId }) =>
    front.answer(method, objectOf(params), { signal, channel: host.channelOf(requestId) });
  host.fallbackNotificationHandler = async ({ method }) => {
    if (method === "notifications/initialized" || method === "notifications/roots/list_changed") front.followRoots();
  };
  host.onerror = (error) => log({ message: error.message });

  const closed = new Promise<void>((resolve) => {
    host.onclose = resolve;
  });
  await host.connect(acceptableToSdk(transport));
  await closed;
  front.close();
}
