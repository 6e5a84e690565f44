import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { systemClock, waitAtMost } from "../base/clock.ts";
import { messageOf, type Problem, problemOf } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { objectOf, stringOf } from "../base/formats/json.ts";
import { VERSION } from "../base/version.ts";
import type { Router } from "../session/router.ts";
import { openFastLane } from "./fast-lane.ts";
import { Host } from "./host.ts";
import type { Prompts } from "./prompts.ts";
import { instructions } from "./surface.ts";
import { ToolList } from "./tool-list.ts";
import { toolCalls } from "./tools.ts";

type Method = (params: JsonObject, signal: AbortSignal) => JsonObject | Promise<JsonObject>;

/** A host that declares roots and then does not give them holds up the first tool call no longer than this. */
const ROOTS_WAIT_MS = 2000;
const REFRESH_AFTER_MS = 100;

/** Serves `router` until the transport closes. The handshake and the tool list wait for no index, worker or child. */
export async function serve(router: Router, transport: Transport, log: (problem: Problem) => void): Promise<void> {
  const host = new Host();
  const tools = new ToolList(router, host, log);
  const session = { router, host, tools };
  const answerCall = toolCalls(session);
  let prompts: Promise<Prompts> | undefined;
  let refreshTimer: NodeJS.Timeout | undefined;
  let isWorkspaceNew = false;
  /** Set while the host's roots are waited for. */
  let located: Promise<void> | undefined;
  let rootsAsked = 0;

  function followRoots(): void {
    const asked = ++rootsAsked;
    let isAnswered = false;
    const moved = host.roots().then(
      (roots) => {
        isAnswered = true;
        // A late answer must not undo a newer one.
        if (asked !== rootsAsked) return;
        router.workspace.moveTo(roots?.find(Boolean));
        router.workspace.setRoots(roots);
        if (router.workspace.isOutdated) refreshLists("workspace");
      },
      (error) => host.transport && log({ message: `The host's roots are unknown: ${messageOf(error)}` }),
    );
    located = waitAtMost(systemClock, ROOTS_WAIT_MS, moved).then(() => {
      if (asked !== rootsAsked) return;
      located = undefined;
      if (isAnswered) return;
      router.workspace.setRoots([]);
      if (router.workspace.isOutdated) refreshLists("workspace");
    });
  }

  /** Looks a little later whether the lists have changed, once for all the causes that come together. */
  function refreshLists(cause: "workspace" | "listing"): void {
    isWorkspaceNew ||= cause === "workspace";
    refreshTimer ??= setTimeout(() => {
      const refreshes = [tools.refresh(), isWorkspaceNew && prompts?.then((list) => list.refresh())];
      [refreshTimer, isWorkspaceNew] = [undefined, false];
      Promise.all(refreshes).catch((error) => host.transport && log(problemOf(error)));
    }, REFRESH_AFTER_MS).unref();
  }
  router.onChange = refreshLists;

  function loadPrompts(): Promise<Prompts> {
    // A turn later, so that a tool list asked for at the same time goes first.
    prompts ??= new Promise((resolve) => setImmediate(resolve)).then(
      async () => new (await import("./prompts.ts")).Prompts(session),
    );
    return prompts;
  }

  const callTool: Method = (params, signal) => {
    if (located) return located.then(() => callTool(params, signal));
    const { name, arguments: input, _meta } = params;
    tools.freezeServerNames();
    // Another process may have changed the catalog or the pins.
    if (name === "find_capabilities") refreshLists("listing");
    return answerCall(stringOf(name) ?? "", input, { signal, progressToken: objectOf(_meta).progressToken });
  };

  const methods = new Map<string, Method>([
    [
      "initialize",
      (params) => ({
        protocolVersion: host.greet(params),
        capabilities: { tools: { listChanged: true }, prompts: { listChanged: true } },
        serverInfo: { name: "autorouter", version: VERSION },
        instructions: instructions(tools.mode),
      }),
    ],
    ["tools/list", async () => ({ tools: await tools.fetch() })],
    ["prompts/list", async () => ({ prompts: await (await loadPrompts()).fetch() })],
    [
      "prompts/get",
      async (params, signal) => {
        await located;
        return (await loadPrompts()).get(params, { signal });
      },
    ],
  ]);

  host.fallbackRequestHandler = async ({ method, params }, { signal }) => {
    const answer = methods.get(method);
    // Hosts that open with `server/discover` take this answer as their cue to send `initialize`.
    if (!answer) throw Object.assign(new Error("Method not found"), { code: ErrorCode.MethodNotFound });
    return answer(objectOf(params), signal);
  };
  host.fallbackNotificationHandler = async ({ method }) => {
    if (method === "notifications/initialized" || method === "notifications/roots/list_changed") followRoots();
  };
  host.onerror = (error) => log({ message: error.message });

  const closed = new Promise<void>((resolve) => {
    host.onclose = resolve;
  });
  await host.connect(transport);
  openFastLane(transport, "tools/call", callTool);
  await closed;
  router.onChange = undefined;
  clearTimeout(refreshTimer);
}
