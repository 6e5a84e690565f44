// Advice on the text that every session starts with. Only what a project's latest session was still sent counts, since
// the rest has been removed or shortened already.
import { dirname } from "node:path";
import { unlessItFails } from "../../base/errors.ts";
import { statIfPresent } from "../../base/files/read.ts";
import { groupBy } from "../../base/group.ts";
import { clip, fewOf } from "../../base/text.ts";
import { ROUTER_NAME } from "../../config/router-command.ts";
import { PROSE_BYTES_PER_TOKEN, type SentKind, type SentPart } from "../../harness/transcript-events.ts";
import type { HookRun } from "../model/history.ts";
import type { ReplayModel, Trace } from "../model/replay-model.ts";
import { hasServerOf } from "../model/router-settings.ts";
import { standingTokenCost } from "../model/savings.ts";
import { median, ratio, sumOf } from "../model/statistics.ts";
import { bytesText, countOf, tokensText } from "./figures.ts";
import { adoptAction, type Findings, type Suggestion } from "./suggestion.ts";

// The fraction of a skill's entry in the skill list that is its description. Listing by name removes that much.
const SKILL_DESCRIPTION_PART = 0.9;
// The router's own tools and instructions, which an adopt adds, and one search's answer.
const ROUTER_TOKENS = 600;
const SEARCH_TOKENS = 800;
// About 200 lines, the length that Claude Code's manual advises for an instruction file.
const INSTRUCTION_TOKENS = 2500;

/** By project, the latest conversation that a person started. */
function latestSessions({ traces }: ReplayModel): Map<string, Trace> {
  const started = traces.filter(({ conversation }) => conversation.isFresh && !conversation.context.isSubagent);
  return new Map(
    started
      .sort((a, b) => a.conversation.startMs - b.conversation.startMs)
      .map((trace) => [projectOf(trace), trace] as const),
  );
}

const projectOf = ({ conversation }: Trace): string => conversation.context.project;

/** A part that was in every call of a conversation, and what one of its tokens cost there. */
interface StandingPart extends SentPart {
  readonly trace: Trace;
  readonly tokenCost: number;
}

/** The parts that are still sent, each no larger than it is now. */
function standingParts(model: ReplayModel, kind: SentKind): StandingPart[] {
  const latest = latestSessions(model);
  return model.traces.flatMap((trace) => {
    const parts = trace.conversation.context.sent[kind];
    if (parts.length === 0) return [];
    const today = latest.get(projectOf(trace))?.conversation.context.sent[kind] ?? parts;
    const sizes = new Map(today.map(({ name, tokens }) => [name, tokens]));
    const tokenCost = standingTokenCost(trace, model.calibration);
    return parts
      .map(({ name, tokens }) => ({ name, tokens: Math.min(tokens, sizes.get(name) ?? 0), trace, tokenCost }))
      .filter(({ tokens }) => tokens > 0);
  });
}

const costOf = (parts: readonly StandingPart[]): number => sumOf(parts, ({ tokens, tokenCost }) => tokens * tokenCost);
const namesOf = (parts: readonly StandingPart[]): string[] => [...new Set(parts.map(({ name }) => name))];

/** What the parts come to in a typical conversation that has any. */
function typicalTokens(parts: readonly StandingPart[]): string {
  const sizes = [...groupBy(parts, ({ trace }) => trace).values()].map((own) => sumOf(own, ({ tokens }) => tokens));
  return tokensText(median(sizes) ?? 0);
}

/** What the router would add to every call of a conversation that is not using it yet. */
function routerCost(trace: Trace, { calibration }: ReplayModel, tokens = ROUTER_TOKENS): number {
  return hasRouter(trace) ? 0 : tokens * standingTokenCost(trace, calibration);
}

function hasRouter({ conversation }: Trace): boolean {
  return conversation.context.sent.tools.some(({ name }) => name.startsWith(`mcp__${ROUTER_NAME}__`));
}

function unusedToolAdvice(tools: readonly StandingPart[], { model, cost }: Findings): Suggestion[] {
  const called = new Set(model.history.sources.map(({ tool }) => tool?.name));
  const unused = tools.filter(
    ({ name, trace }) => !called.has(name) && trace.settings.optionalTools?.names.includes(name),
  );
  const names = namesOf(unused).sort();
  const action = unused[0]?.trace.settings.optionalTools?.turnOff(names);
  if (!action) return [];
  return [
    {
      kind: "tools",
      title: `Turn off ${countOf(names.length, "built-in tool")} that the model never called`,
      reason: `The definitions of ${fewOf(names)} add ${typicalTokens(unused)} tokens to every call.`,
      saving: ratio(costOf(unused), cost),
      actions: [action],
      caveat: "The features behind them stop working until you remove the rules.",
    },
  ];
}

function serverAdvice(tools: readonly StandingPart[], { model, cost }: Findings): Suggestion[] {
  const latest = latestSessions(model);
  const serverOf = (name: string): string => /^mcp__(.+?)__/s.exec(name)?.[1] ?? "";
  const direct = tools.filter(({ name, trace }) => {
    const pattern = serverOf(name) && model.format.patternOf(serverOf(name), "*");
    // A server that is still sent beside the router is one that an adopt has left where it is.
    return pattern && !hasServerOf(model.router, pattern) && !hasRouter(latest.get(projectOf(trace)) ?? trace);
  });
  const traces = new Set(direct.map(({ trace }) => trace));
  const added = sumOf(traces, (trace) => routerCost(trace, model, ROUTER_TOKENS + SEARCH_TOKENS));
  // Where every definition is sent, promoting a tool changes the start of the request, and the whole cache is written again.
  const { config, path: file } = model.router;
  const noPromotion = config.activation === "off" ? [] : [{ setting: '"activation": "off"', file }];
  const servers = [...new Set(namesOf(direct).map(serverOf))];
  return [
    {
      kind: "servers",
      title: `Put ${fewOf(servers)} behind the router`,
      reason: `Their tools' definitions add ${typicalTokens(direct)} tokens to every call. Behind the router they are found by search instead.`,
      saving: ratio(costOf(direct) - added, cost),
      actions: [adoptAction(model), ...noPromotion],
    },
  ];
}

export function toolAdvice(findings: Findings): Suggestion[] {
  const tools = standingParts(findings.model, "tools");
  return [...unusedToolAdvice(tools, findings), ...serverAdvice(tools, findings)];
}

/** The size of an instruction file today. Infinite if its folder is not on this machine. */
function tokensOnDisk(path: string): number {
  const size = unlessItFails(() => statIfPresent(path)?.size ?? (statIfPresent(dirname(path)) && 0));
  return (size ?? Number.POSITIVE_INFINITY) / PROSE_BYTES_PER_TOKEN;
}

export function instructionAdvice({ model, cost }: Findings): Suggestion[] {
  const long = standingParts(model, "instructions").filter(({ tokens }) => tokens > INSTRUCTION_TOKENS);
  return [...groupBy(long, ({ name }) => name)].map(([path, parts]) => {
    const onDisk = tokensOnDisk(path);
    const today = parts.map((part) => ({ ...part, tokens: Math.min(part.tokens, onDisk) }));
    const excess = today.map((part) => ({ ...part, tokens: part.tokens - INSTRUCTION_TOKENS }));
    const command = parts[0]?.trace.settings.instructionsCommand;
    return {
      kind: "instructions",
      title: `Shorten ${path} to about 200 lines`,
      reason:
        `It adds ${typicalTokens(today)} tokens to every call. The saving assumes that ${tokensText(INSTRUCTION_TOKENS)} remain. ` +
        "Move what few tasks need to a skill, or to a file that it names.",
      saving: ratio(costOf(excess), cost),
      actions: command ? [{ command }] : [],
    };
  });
}

/** How much a hook would print today in a project, judged by its runs there. */
function bytesToday(runs: readonly HookRun[], trace: Trace | undefined): number {
  const last = runs.reduce((latest, run) => (run.timeMs >= latest.timeMs ? run : latest));
  if (!trace) return last.stdoutBytes;
  const isMissed = runs.some(({ event }) => event.endsWith(":startup")) && last.timeMs < trace.conversation.startMs;
  const isGone = isMissed && !runs.some(({ context }) => context === trace.conversation.context);
  return isGone || (trace.isHere && !trace.settings.hooks?.isSet(last.command)) ? 0 : last.stdoutBytes;
}

export function hookAdvice({ model, blocksOf, cost }: Findings): Suggestion[] {
  const { history, traces, format } = model;
  const command = traces[0]?.settings.hooks?.command;
  if (!command) return [];
  const latest = latestSessions(model);
  // A hook's output is not always recorded under its name, so a context's hooks share its cost by their bytes.
  const ofHooks = groupBy(
    blocksOf(({ kind }) => kind === "startHook"),
    ({ trace }) => trace.conversation.context,
  );
  const byteCosts = new Map(
    [...groupBy(history.startHooks, ({ context }) => context)].map(([context, runs]) => {
      const spent = sumOf(ofHooks.get(context) ?? [], ({ tokens, tokenCost }) => tokens * tokenCost);
      return [
        context,
        ratio(
          spent,
          sumOf(runs, ({ stdoutBytes }) => stdoutBytes),
        ),
      ];
    }),
  );
  return [...groupBy(history.startHooks, (run) => run.command)].map(([hook, runs]) => {
    const today = [...groupBy(runs, ({ context }) => context.project)].flatMap(([project, own]) => {
      const most = bytesToday(own, latest.get(project));
      return most > 0 ? own.map(({ context, stdoutBytes }) => ({ context, bytes: Math.min(stdoutBytes, most) })) : [];
    });
    const printed = bytesText(median(today.map(({ bytes }) => bytes)) ?? 0);
    return {
      kind: "hook",
      title: `Silence or shorten the SessionStart hook ${clip(hook, 60)}`,
      reason:
        `It printed ${printed} on each of ${countOf(today.length, "run")}, and every later call re-read that. ` +
        `The saving is for no output at all. In ${format.title}, ${command} shows where it is set.`,
      saving: ratio(
        sumOf(today, ({ context, bytes }) => bytes * (byteCosts.get(context) ?? 0)),
        cost,
      ),
      actions: [{ command }],
    };
  });
}

export function skillAdvice({ model, blocksOf, cost }: Findings): Suggestion[] {
  const latest = latestSessions(model);
  const lists = blocksOf(({ kind }) => kind === "skillList");
  const savings = [...groupBy(lists, ({ trace }) => projectOf(trace))].map(([project, own]) => {
    const session = latest.get(project);
    const skills = own[0]?.trace.settings.skills;
    if (!skills || skills.areNamedOnly()) return 0;
    const sentToday = own.filter(({ trace }) => !session || trace === session);
    const most = sentToday.reduce((largest, { tokens }) => Math.max(largest, tokens), 0);
    const saved = sumOf(
      own,
      ({ tokens, tokenCost }) => Math.max(Math.min(tokens, most) - skills.builtInTokens, 0) * tokenCost,
    );
    const added = sumOf(new Set(own.map(({ trace }) => trace)), (trace) => routerCost(trace, model));
    return saved * SKILL_DESCRIPTION_PART - added;
  });
  return [
    {
      kind: "skills",
      title: "List skills by name only",
      reason: "Every call re-reads the description of every skill. Behind the router they are found by search instead.",
      saving: ratio(
        sumOf(savings, (saving) => saving),
        cost,
      ),
      actions: [adoptAction(model)],
    },
  ];
}
