import { dropOldest } from "../base/bounded.ts";
import { sleep } from "../base/clock.ts";
import { hasCode, problemOf } from "../base/errors.ts";
import { SourceFiles } from "../base/files/source-files.ts";
import { type JsonObject, listOf, stringOf } from "../base/formats/json.ts";
import { notice } from "../base/notice.ts";
import { oneLine } from "../base/text.ts";
import { isGuarded } from "../capability/guards.ts";
import { SAVED_RESULT } from "../capability/id.ts";
import { claudeToolName } from "../harness/claude/names.ts";
import { mayDemandPrompt, otherHook } from "../harness/claude/permissions.ts";
import { filesAllowing, replaceRule } from "../harness/claude/saved-rule.ts";
import type { HarnessContext } from "../harness/harness.ts";
import { textBlock } from "../results/tool-result.ts";
import type { Session } from "../session/session.ts";
import type { Callee } from "../workspace/types.ts";
import type { HostRequest } from "./host.ts";
import type { ToolList } from "./promotion/tool-list.ts";
import { isSet } from "./tools/input.ts";

/** What the hook says of one use of a tool. `tool` is its name in the router, and `id` what it would call. */
interface HookEvent {
  readonly router: string;
  readonly mode: string;
  readonly tool: string;
  readonly id: string;
}

interface Decision {
  readonly answer?: "allow" | "ask" | "deny";
  readonly reason?: string;
  /** Claude Code's prompt is the approval that an ask rule demands. */
  readonly meetsAskRule?: boolean;
}

/** A use of a tool that the hook has announced, and whose call has not come yet. */
interface Use extends HookEvent, Decision {
  readonly callee?: Callee;
  /** Set once Claude Code prompts for it: the files that allowed `call_capability` before the person answered. */
  prompt?: { readonly allowing: readonly string[] };
}

const CALL = "call_capability";
/** The call of a use that was turned down never comes, so the oldest are forgotten. */
const MAX_USES = 500;
/** Claude Code saves a rule while it sends the call, some 20 to 50 ms after the call has arrived. */
const SAVE_WAIT_MS = 600;
const SAVE_POLL_MS = 20;

/**
 * Answers the hook that init writes into Claude Code's settings, so that Claude Code prompts for a call as it would for
 * the server's own tool. It allows nothing that `call_allowed` would not run, and without it every call is only stricter.
 */
export class PermissionHook {
  readonly #session: Session;
  readonly #toolList: ToolList;
  /** By the id that Claude Code gives both to the hook and, in `_meta`, to the call. A model can set neither. */
  readonly #uses = new Map<string, Use>();
  /** Claude Code goes on applying a rule until it notices that the file has changed, and does not say when that is. */
  #hasNarrowedRule = false;

  constructor(session: Session, toolList: ToolList) {
    this.#session = session;
    this.#toolList = toolList;
  }

  /** The hook's output. An empty one leaves the call to Claude Code's own rules. */
  async answer(input: JsonObject): Promise<JsonObject> {
    const field = (name: string): string => stringOf(input[name])?.trim() ?? "";
    const [router, hookEventName] = [field("router"), field("event")];
    const prefix = claudeToolName(router, "");
    if (!field("tool").startsWith(prefix)) return {};
    const tool = field("tool").slice(prefix.length);
    const event = { router, mode: field("mode"), tool, id: this.#realId(tool) ?? field("id") };
    try {
      if (hookEventName === "PermissionRequest") {
        this.#notePrompt(event);
        const isWaived = event.mode === "plan" && (await this.#suitsPlanMode(event, isSet(input, "auto")));
        return isWaived ? { hookSpecificOutput: { hookEventName, decision: { behavior: "allow" } } } : {};
      }
      if (hookEventName !== "PreToolUse" || !field("use")) return {};
      const { answer, reason } = await this.#announce(field("use"), event);
      if (!answer) return {};
      return { hookSpecificOutput: { hookEventName, permissionDecision: answer, permissionDecisionReason: reason } };
    } catch {
      // The call meets the same broken file or server, and reports it.
      return {};
    }
  }

  /** Makes a call with the consent that the hook's answer and the person's have given it. */
  async settle(
    toolUseId: string,
    tool: string,
    input: JsonObject,
    call: (consent?: HostRequest["consent"]) => Promise<JsonObject>,
  ): Promise<JsonObject> {
    const use = this.#uses.get(toolUseId);
    this.#uses.delete(toolUseId);
    if (!use) return call();
    const isSameCall = use.tool === tool && (tool !== CALL || use.id === stringOf(input.id)?.trim());
    const consent = {
      // The gate checks again: the tool may have changed meanwhile, or another hook may have rewritten the id.
      ...(use.answer === "allow" && { isUnprompted: true }),
      ...(use.prompt && use.meetsAskRule && isSameCall && { askPerson: async () => true }),
    };
    // The result waits for this, so that no later call runs under the saved rule.
    const [news, result] = await Promise.all([
      tool === CALL && use.prompt && this.#narrowSavedRule(use, use.prompt.allowing),
      call(consent).catch((error: unknown) => {
        // Claude Code repeats a call whose server first wanted a page visited, and does not run the hook again.
        this.#uses.set(toolUseId, use);
        throw error;
      }),
    ]);
    return news ? { ...result, content: [...listOf(result.content), textBlock(notice(oneLine(news)))] } : result;
  }

  async #announce(useId: string, event: HookEvent): Promise<Decision> {
    if (event.tool !== CALL && !this.#realId(event.tool)) return {};
    // Kept even if the id cannot be resolved, since a person may still answer "don't ask again".
    let use: Use = { ...event, ...this.#undecided(event) };
    try {
      const callee = event.id.startsWith(SAVED_RESULT) ? undefined : await this.#session.resolve(event.id);
      use = { ...event, callee, ...this.#decide(event, callee) };
    } catch (error) {
      // An excluded tool is unknown too. Nobody need approve a call that the gate will refuse.
      if (hasCode(error, "unknown-id")) use = { ...event, ...this.#decide(event, undefined) };
    }
    if (use.answer === "deny") this.#session.noteDenied(event.id, use.callee);
    this.#uses.set(useId, use);
    dropOldest(this.#uses, MAX_USES);
    return use;
  }

  /** Without a callee the call reaches no server: it reads a saved result, or is refused. */
  #decide(event: HookEvent, callee: Callee | undefined): Decision {
    const { mode, router, tool, id } = event;
    if (this.#isAllowed(callee)) {
      // Claude Code before 2.1.299 let a hook's approval override plan mode.
      return mode === "plan" ? {} : { answer: "allow" };
    }
    if (!callee) return this.#undecided(event);
    if (this.#session.allowance.hasRealNameRule("deny", callee.capability)) return this.#decide(event, undefined);
    if (!this.#hasAskRule(callee)) return this.#undecided(event);
    const reason = `A rule says to ask before each call of ${oneLine(id)}.`;
    // In this mode a hook's "ask" would still prompt, where an ask rule refuses.
    if (mode === "dontAsk") return { answer: "deny", reason };
    // Another hook could answer the prompt, knowing only the router's name for the tool.
    const meetsAskRule = !otherHook(this.#files, ["PermissionRequest"], claudeToolName(router, tool));
    return meetsAskRule ? { answer: "ask", reason, meetsAskRule } : this.#undecided(event);
  }

  #undecided({ mode, tool, id }: HookEvent): Decision {
    const isStale = this.#hasNarrowedRule && tool === CALL && !this.#session.allowance.runsUnprompted(CALL);
    if (!isStale || mode === "bypassPermissions") return {};
    return { answer: mode === "dontAsk" ? "deny" : "ask", reason: `No rule allows ${oneLine(id)}.` };
  }

  #isAllowed(callee: Callee | undefined): boolean {
    const { allowance } = this.#session;
    return allowance.runsUnprompted("call_allowed") && !(callee && allowance.objectionTo(callee));
  }

  /** Whether only a harness's rule asks. Our own `ask` and a tool's mark demand a person, and a program may answer a prompt. */
  #hasAskRule({ capability, server }: Callee): boolean {
    const { allowance, workspace } = this.#session;
    const ours = { ...workspace.settings, assetPolicies: [] };
    if (isGuarded("ask", capability, ours, server && { ...server, policies: [] })) return false;
    return isGuarded("ask", capability, workspace.settings, server) || allowance.hasRealNameRule("ask", capability);
  }

  /** This event has no id of a use, so the latest like it is meant. Of two alike, each is prompted for. */
  #notePrompt({ tool, id, router }: HookEvent): void {
    const use = [...this.#uses.values()].findLast((it) => it.tool === tool && it.id === id && !it.prompt);
    if (use) use.prompt = { allowing: filesAllowing(this.#files, claudeToolName(router, CALL)) };
  }

  /** Plan mode prompts for every tool that is not marked read-only, allowed or not, and the router's tools cannot be so marked. */
  async #suitsPlanMode({ router, tool, id }: HookEvent, isAuto: boolean): Promise<boolean> {
    this.#session.readWorkspace();
    if (mayDemandPrompt(this.#files, router, tool)) return false;
    if (tool === "find_capabilities" || tool === "activate_capabilities")
      return !isAuto && this.#session.allowance.runsUnprompted(tool);
    if (tool !== CALL && tool !== "call_allowed" && !this.#realId(tool)) return false;
    if (id.startsWith(SAVED_RESULT)) return this.#isAllowed(undefined);
    const callee = await this.#session.resolve(id);
    const { kind, annotations } = callee.capability;
    return this.#isAllowed(callee) && (kind !== "tool" || annotations?.readOnlyHint === true);
  }

  /** If the person answered "don't ask again", makes the saved rule cover only the tool that they saw. Returns what it did. */
  async #narrowSavedRule({ router, id, callee }: Use, allowing: readonly string[]): Promise<string | undefined> {
    const { clock } = this.#session;
    const rule = claudeToolName(router, CALL);
    const end = clock.monotonicMs() + SAVE_WAIT_MS;
    let file: string | undefined;
    while (!file && clock.monotonicMs() < end) {
      await sleep(clock, SAVE_POLL_MS);
      const context = this.#files;
      file = context.files.attempt(() => filesAllowing(context, rule), []).find((path) => !allowing.includes(path));
    }
    if (!file) return undefined;
    this.#hasNarrowedRule = true;
    try {
      const tool = callee?.capability.kind === "tool" && this.#toolList.realTools.nameOf(callee.capability);
      if (!(await replaceRule(file, rule, tool ? claudeToolName(router, tool) : undefined))) return undefined;
      return tool
        ? `The rule that Claude Code saved in ${file} now allows only ${id}.`
        : `The rule that Claude Code saved in ${file} was removed: it allowed every tool. To allow ${id}, the user can run autorouter allow.`;
    } catch (error) {
      return `Tell the user that the rule ${rule} in ${file} allows every tool. ${problemOf(error).message}`;
    }
  }

  /** Looking up a name that is not there composes the whole tool list, so the router's own are ruled out first. */
  #realId(tool: string): string | undefined {
    return tool.includes("__") ? this.#toolList.idOf(tool) : undefined;
  }

  /** Claude Code's files as they are now. */
  get #files(): HarnessContext {
    const { machine, project } = this.#session.workspace;
    return { machine, project, files: new SourceFiles(machine.clock) };
  }
}
