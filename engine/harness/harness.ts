import type { Project } from "../base/files/project.ts";
import type { SourceFiles } from "../base/files/source-files.ts";
import type { JsonObject } from "../base/formats/json.ts";
import type { Machine } from "../base/machine.ts";
import type { AssetPolicy } from "../capability/asset-rules.ts";
import type { DeclaredServer, ParsedEntry, Restrictions } from "../config/declared-server.ts";
import type { TranscriptFormat } from "./transcript-format.ts";

// The descriptor of a harness. Each folder here exports one, and registry.ts lists them.

/** The machine and the project for which a harness's files are read. */
export interface HarnessContext {
  readonly machine: Machine;
  readonly project: Project;
  /** Every file is read through this, so that a change to any of them is noticed. */
  readonly files: SourceFiles;
}

/** What a harness's rules say about one server. */
export interface Ruling extends Restrictions {
  readonly isOff?: boolean;
  /** Whether `barredBy` stops the server in the harness too. If not, it is a rule that the router cannot honour. */
  readonly isBanned?: boolean;
}

/** Applies a harness's rules to a server, which its files need not declare. A private server is for this project only. */
export type Judge = (name: string, parsed: ParsedEntry, isPrivate?: boolean) => Ruling;

/** A place that servers are read from. Its name is a value of the setting `import`. */
export interface Source {
  readonly name: string;
  /** Throws if a file that may hold rules cannot be read: without the rules, none of its servers is routed. */
  servers(context: HarnessContext): DeclaredServer[];
  /** Its rules, for servers that an adopt moved out of it. Throws as `servers` does. */
  judge?(context: HarnessContext): Judge;
  /** `autorouter-mcp` did not mark what it adopted. If it left a backup of this source, the rules apply by name alone. */
  readonly judgesUnmarkedServers?: true;
  /** Its own skill folders. A relative one is looked for in the project. */
  skillPaths?(machine: Machine): string[];
  /** Its rules about skills. Throws as `servers` does. */
  skillRules?(context: HarnessContext): AssetPolicy[];
  /** Whether the settings bring in its skills even if it is not imported, so that `skillRules` must apply. */
  suppliesSkills?(imported: readonly string[], skillPaths: readonly string[]): boolean;
}

/** What an MCP client does. No client declares these, so they go by its name. */
export interface ClientTraits {
  /** Its model can open a file on this machine. */
  readonly readsFiles: boolean;
  /** It shows a result's structured content in place of its text. */
  readonly hidesTextBehindStructure: boolean;
  /** It fetches the tool list again when told that the list changed. */
  readonly refetchesTools: boolean;
  /** It goes on sending the model a tool that was removed, so removing one saves nothing. */
  readonly keepsRemovedTools: boolean;
  /** It gives a prompt one word for each argument that the prompt declares, and drops the rest. */
  readonly splitsPromptArguments: boolean;
  /** It has no project, and the folder in which it starts a server means nothing. */
  readonly hasNoProject: boolean;
}

/** A program that can start the router as its MCP server. */
export interface Client {
  readonly client: {
    /** The `clientInfo.name` that it sends. */
    readonly name: string;
    /** Matches that name, and those of its variants. */
    readonly pattern: RegExp;
    /** The traits that it has. Any other is false. */
    traits(clientInfo: { readonly name: string; readonly version: string }): Partial<ClientTraits>;
  };
}

/** The command that starts this copy of the router. */
export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
}

/** A value to set in the router's entry. Undefined removes it. */
export type EntrySetting = readonly [path: readonly string[], value: unknown];

/** A table of servers that the user's own file keeps for one project only. */
export interface PrivateTable {
  readonly dir: string;
  /** The keys that lead to the object which holds the table. */
  readonly within: readonly string[];
}

/** Where a harness needs a few lines that tell the model of the router. */
export interface Primer {
  readonly path: string;
  /** How the file starts, if it has to be created. */
  readonly opening?: string;
}

/** The rule that lets a harness's model read saved results without asking. */
export interface ReadPermission {
  readonly file: string;
  /** The keys of the list that holds such rules. */
  readonly list: readonly string[];
  readonly rule: string;
}

export interface SentTool {
  readonly name: string;
  readonly description: string;
  readonly schemaText?: string;
}

export interface SentServer {
  readonly name: string;
  readonly tools: readonly SentTool[];
  readonly instructions?: string;
  /** Its entry in the harness. */
  readonly entry?: JsonObject;
}

/** A skill or a command, or with `isAgent` a subagent. Without a description only its name is listed. */
export interface SentAsset {
  readonly name: string;
  readonly description?: string;
  readonly isAgent?: boolean;
}

export interface Sent {
  readonly servers: readonly SentServer[];
  readonly assets: readonly SentAsset[];
}

/** What a harness puts into every model request for its servers and skills. `doctor` counts the tokens of this. */
export interface RequestCost {
  /** False if this rests on the harness's documentation, and not on requests that it was seen to send. */
  readonly isMeasured: boolean;
  /** Whether it keeps schemas out of the request by itself. */
  hidesSchemas(context: HarnessContext): boolean;
  text(sent: Sent, context: HarnessContext): string[];
}

export interface SelectorCall {
  readonly system: string;
  readonly prompt: string;
  readonly model: string | undefined;
  readonly machine: Machine;
}

/** How the selector asks a harness's own program one question, with no tools, servers, hooks or project. */
export interface SelectorCli {
  readonly program: string;
  /** Its cheapest model, if that does not depend on the user's plan. */
  readonly defaultModel?: string;
  /** `input` goes to its standard input. */
  command(call: SelectorCall): { readonly args: readonly string[]; readonly input: string };
  /** A flag that older versions refuse, and can safely run without. */
  readonly optionalFlag?: string;
}

/** A harness that the router reads, registers in and adopts from. */
export interface Harness extends Source, Client {
  readonly title: string;

  // Its files.

  /** The user's own files of servers. The router is registered in the first. */
  files(machine: Machine): [string, ...string[]];
  /** The key of its table of servers. */
  readonly key: string;
  /** The key of an entry's variables. */
  readonly envKey: string;
  /** The variable that moves its files. A harness that withholds variables is told to pass it on to the router. */
  readonly homeVariable?: string;
  /** Whether `--config-dir` may set `homeVariable`. */
  readonly takesConfigDir?: true;
  privateTables?(context: HarnessContext): PrivateTable[];
  /** The folders that it has been used in. */
  knownProjects?(context: HarnessContext): string[];
  /** The names of a repository's servers that it has been told not to start. */
  hiddenServers?(context: HarnessContext): string[];
  /** The files of instructions that it shows the model, which may name tools. */
  instructionFiles?(context: HarnessContext): string[];
  /** The source of its plugins' servers. `adopt` then also moves the user's skills and plugins. */
  readonly plugins?: Source;
  /** Whether `adopt --project` can route a repository's servers and skills. */
  readonly adoptsProjects?: true;

  // What `init` writes.

  /** The part of the router's entry that starts it. */
  launch(launch: Launch): JsonObject;
  /** The part that makes the harness wait for the router, and show the router's tools at once if `isShown`. */
  entryOptions?(isShown: boolean): JsonObject;
  /** For a harness that withholds variables from servers: the edits that make it pass these on to the router. */
  forward?(entry: JsonObject, names: readonly string[], machine: Machine): EntrySetting[];
  /** For a harness that times each server's calls: the key, its units in a second, and the default in seconds. */
  readonly callTimeout?: { readonly key: string; readonly perSecond: number; readonly defaultSec: number };
  primer?(machine: Machine, project: Project): Primer;
  /** The file in which `autorouter-mcp` wrote a primer that this harness does not need. `init` removes it. */
  formerPrimer?(machine: Machine): string;
  readPermission?(machine: Machine, resultsDir: string): ReadPermission;

  // What `adopt` must know.

  /** An entry in the shape of ours, with its variables still unexpanded. Throws if it has no such shape. */
  translate(entry: JsonObject, machine: Machine): JsonObject;
  /** Finds what in its files names a server or its tools, and would stop working if the server moved. */
  obstacles?(context: HarnessContext): (name: string, tools: readonly string[]) => string | undefined;
  /** Whether it can show a person the router's question. Without that, a server with an ask rule cannot move. */
  readonly canAsk: boolean;
  /** Its windows have switches for servers and tools, which it stores where we cannot read them. */
  readonly hasUnreadSwitches?: true;

  // For `doctor`, the selector and `audit`.

  readonly requestCost: RequestCost;
  readonly selector?: SelectorCli;
  readonly transcripts?: TranscriptFormat;
}
