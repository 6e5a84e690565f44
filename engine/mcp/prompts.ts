import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { problemOf, RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { objectOf, stringOf } from "../base/formats/json.ts";
import { notice, problemText } from "../base/notice.ts";
import { clip, oneLine } from "../base/text.ts";
import { joinedWords } from "../capability/instructions.ts";
import type { Capability, Kind } from "../capability/types.ts";
import { textBlock } from "../results/tool-result.ts";
import { isClaudeCode } from "./client-profile.ts";
import { searchText } from "./search-text.ts";
import { callerOf, type Session, type Turn } from "./session.ts";
import { sanitised } from "./tool-names.ts";

const FIND = "find";
const MAX_NAME_CHARS = 64;
const DESCRIPTION_CHARS = 120;
/** Claude Code gives each declared argument one word and drops the rest, so this is the longest input there. */
const MAX_WORDS = 256;
const LATER_WORDS = Array.from({ length: MAX_WORDS - 1 }, (_, at) => `w${at + 2}`);

/** In order of precedence, so that offering skills too renames no command. */
const KINDS_OFFERED: readonly Kind[] = ["command", "agent", "skill"];

function promptNames(assets: readonly Capability[]): Map<string, Capability> {
  const named = new Map<string, Capability>();
  // Names in another script are all respelt alike, so counting goes on where it stopped.
  const lastCounts = new Map<string, number>();
  for (const asset of assets) {
    const spelt = sanitised([asset.server, asset.name].filter(Boolean).join("_")).replace(/_+/g, "_");
    const base = (spelt === "_" ? asset.kind : spelt).slice(0, MAX_NAME_CHARS);
    let [name, count] = [base, lastCounts.get(base) ?? 1];
    while (name === FIND || named.has(name)) {
      const suffix = `_${++count}`;
      name = base.slice(0, MAX_NAME_CHARS - suffix.length) + suffix;
    }
    lastCounts.set(base, count);
    named.set(name, asset);
  }
  return named;
}

/** A plugin's skill that a model may not start is a command in all but name: once its plugin is off, this is its only way in. */
function isCommand({ kind, server, isForPeopleOnly }: Capability): boolean {
  return kind !== "skill" || (server !== undefined && isForPeopleOnly === true);
}

/** `find`, and the commands, agents and skills that `promptMode` offers as prompts. Listing them launches no server. */
export class Prompts {
  readonly #session: Session;
  /** The list as the host has fetched it, or has been told to. */
  #known: string | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  async fetch(): Promise<JsonObject[]> {
    this.#session.router.workspace.current();
    const prompts = await this.#compose();
    this.#known = JSON.stringify(prompts);
    if (!isClaudeCode(this.#session.host.name)) return prompts;
    const later = LATER_WORDS.map((name) => ({ name }));
    return prompts.map((prompt) => ({ ...prompt, arguments: [...prompt.arguments, ...later] }));
  }

  /** Tells the host if the list has changed. */
  async refresh(): Promise<void> {
    if (this.#known === undefined) return;
    const present = JSON.stringify(await this.#compose());
    if (present !== this.#known) this.#session.host.tell("notifications/prompts/list_changed", {});
    this.#known = present;
  }

  /** A prompt has no error result, so a failure is a protocol error, which the host shows to the person. */
  async get({ name, arguments: given }: JsonObject, turn: Turn): Promise<JsonObject> {
    const values = objectOf(given);
    const words = [name === FIND ? "query" : "arguments", ...LATER_WORDS].map((key) => stringOf(values[key]));
    // Claude Code takes the quotes off a phrase that it hands over as one word.
    const input = joinedWords(words.filter((word) => word !== undefined));
    try {
      const content =
        name === FIND ? [await this.#find(input, turn)] : await this.#instructions(stringOf(name) ?? "", input, turn);
      const cut = `Claude Code passes on only ${MAX_WORDS} words, so the input above may have lost its end.`;
      const blocks = words.at(-1) === undefined ? content : [...content, textBlock(notice(cut))];
      return { messages: blocks.map((block) => ({ role: "user", content: block })) };
    } catch (error) {
      throw Object.assign(new Error(problemText(problemOf(error))), { code: ErrorCode.InvalidParams });
    }
  }

  async #find(query: string, { signal }: Turn): Promise<JsonObject> {
    if (!query) throw new RouterError("usage", `Say what you want to do after "${FIND}".`);
    const { router, host } = this.#session;
    const found = await router.find(query, { asker: host.asker, signal });
    const lead = notice("These capabilities may serve. Use the one that fits, through call_capability.");
    return textBlock(`${query}\n\n${lead}\n${await searchText(found.value, found, router.countTokens)}`);
  }

  async #instructions(name: string, input: string, turn: Turn): Promise<readonly JsonObject[]> {
    const { router, host } = this.#session;
    router.workspace.current();
    const capability = (await this.#offered()).get(name);
    if (!capability) throw new RouterError("unknown-id", `There is no prompt named ${clip(name, 200)}.`);
    const howToConfirm = "Ask the model to run it, or use: autorouter call --yes";
    const caller = { ...callerOf(host, turn), isByModel: false, howToConfirm };
    return (await router.call({ capability }, { arguments: input }, caller)).content;
  }

  async #offered(): Promise<Map<string, Capability>> {
    const { router } = this.#session;
    const { settings, plugins } = router.workspace.last;
    const { promptMode } = settings;
    // Only plugins have commands and agents, so without any there is no catalog to open.
    if (promptMode === "none" || (promptMode === "commands" && plugins.length === 0)) return new Map();
    const assets = (await router.assets()).filter(({ isForModelsOnly }) => !isForModelsOnly);
    const ordered = KINDS_OFFERED.flatMap((kind) => assets.filter((asset) => asset.kind === kind));
    const skills = promptMode === "all" ? ordered.filter((asset) => !isCommand(asset)) : [];
    return promptNames([...ordered.filter(isCommand), ...skills]);
  }

  async #compose(): Promise<{ name: string; description: string; arguments: JsonObject[] }[]> {
    const brief = (text: string): string => clip(oneLine(text), DESCRIPTION_CHARS);
    const offered = [...(await this.#offered())].map(([name, { description, argumentHint }]) => ({
      name,
      description: brief(description),
      arguments: [{ name: "arguments", description: argumentHint && brief(argumentHint), required: false }],
    }));
    const query = { name: "query", description: "What you want to do", required: true };
    return [{ name: FIND, description: "Find the tool or skill for a task", arguments: [query] }, ...offered];
  }
}
