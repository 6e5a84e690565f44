import { readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { statIfPresent } from "../base/files/read.ts";
import { stringOf, stringsOf } from "../base/formats/json.ts";
import type { Plugin } from "../harness/claude/plugins.ts";
import type { AssetPlace } from "./asset-place.ts";

// Finds a plugin's skills, commands and agents where Claude Code does, and works out its name for each.

/** Runs one step of the search, and reports its failure in place of throwing. */
type Attempt = (step: () => void) => void;

const SKILL_FILE = "SKILL.md";
const MARKDOWN = /\.md$/i;
const MAX_DEPTH = 16;

function isFolder(path: string): boolean {
  return statIfPresent(path)?.isDirectory() === true;
}

function hasSkill(folder: string): boolean {
  return isFolder(folder) && statIfPresent(join(folder, SKILL_FILE)) !== undefined;
}

/** `isListed` means that a path names this very folder, and not the folder that holds it. */
function skillIn({ name: plugin, namespace, root }: Plugin, folder: string, isListed: boolean): AssetPlace {
  const name = basename(folder).replace(/[^\w-]/g, "-");
  return {
    kind: "skill",
    plugin,
    path: join(folder, SKILL_FILE),
    // The root of an installed plugin is named after its version.
    ...(folder === resolve(root) && { placeName: plugin }),
    inHarness: { prefix: `${namespace}:`, name, ...(isListed && { isRenamable: true }) },
    policyPath: join(folder, "agents", "openai.yaml"),
  };
}

/** A folder is one skill, or else holds skills one level down. */
function skillsOf(plugin: Plugin, attempt: Attempt): AssetPlace[] {
  const { root, manifest, hasRootSkill } = plugin;
  const found: AssetPlace[] = [];
  attempt(() => {
    if (hasRootSkill && !isFolder(join(root, "skills")) && hasSkill(root))
      found.push(skillIn(plugin, resolve(root), true));
  });
  for (const folder of stringsOf(manifest.skills)) {
    attempt(() => {
      if (hasSkill(folder)) found.push(skillIn(plugin, folder, true));
      else if (isFolder(folder)) {
        for (const inner of readdirSync(folder)
          .sort()
          .map((name) => join(folder, name)))
          attempt(() => hasSkill(inner) && found.push(skillIn(plugin, inner, false)));
      }
    });
  }
  return found;
}

/** The Markdown files under a folder. Among commands, a folder with a SKILL.md counts as that one file. */
function markdownUnder(top: string, kind: AssetPlace["kind"], attempt: Attempt): string[] {
  const found: string[] = [];
  const seen = new Set<string>();
  const visit = (folder: string, depth: number): void => {
    const real = realpathSync.native(folder);
    if (seen.has(real) || depth > MAX_DEPTH) return;
    seen.add(real);
    const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
    const skill = kind === "command" && entries.find(({ name }) => /^skill\.md$/i.test(name));
    for (const entry of skill ? [skill] : entries) {
      const path = join(folder, entry.name);
      attempt(() => {
        if (entry.isSymbolicLink() ? isFolder(path) : entry.isDirectory()) {
          if (entry.name !== "node_modules") visit(path, depth + 1);
        } else if (MARKDOWN.test(entry.name)) found.push(path);
      });
    }
  };
  visit(top, 0);
  return found;
}

/** The folders between `top` and a file, and then its name. A SKILL.md takes the name of its folder. */
function segmentsOf(top: string, path: string): string[] {
  const named = /^skill\.md$/i.test(basename(path)) ? dirname(path) : path.replace(/\.md$/, "");
  return named === top ? [basename(top)] : relative(top, named).split(sep);
}

/** Our id has a file's own name alone, unless another file under the same path has that name too. */
function filesAt(plugin: Plugin, kind: "command" | "agent", place: string, attempt: Attempt): AssetPlace[] {
  const stats = statIfPresent(place);
  if (!stats) return [];
  const [top, paths] = stats.isDirectory() ? [place, markdownUnder(place, kind, attempt)] : [dirname(place), [place]];
  const named = paths.map((path) => {
    const folders = segmentsOf(top, path);
    return { path, name: folders.pop() ?? "", folders };
  });
  const counts = new Map<string, number>();
  for (const { name } of named) counts.set(name, (counts.get(name) ?? 0) + 1);
  return named.map(({ path, name, folders }) => ({
    kind,
    plugin: plugin.name,
    path,
    placeName: [...(counts.get(name) === 1 ? [] : folders), name.replace(MARKDOWN, "")].join(":"),
    inHarness: {
      prefix: `${[plugin.namespace, ...folders].join(":")}:`,
      name,
      ...(kind === "agent" && { isRenamable: true }),
    },
  }));
}

function withDeclaredName({ namespace, namedCommands }: Plugin, command: AssetPlace): AssetPlace {
  const named = namedCommands.find(({ path }) => path === command.path);
  if (!named) return command;
  const { name, fields } = named;
  const declared = { name, description: stringOf(fields.description), argumentHint: stringOf(fields.argumentHint) };
  return { ...command, declared, inHarness: { prefix: `${namespace}:`, name } };
}

export function pluginAssets(plugin: Plugin, attempt: Attempt): AssetPlace[] {
  const filesOf = (kind: "command" | "agent"): AssetPlace[] =>
    stringsOf(plugin.manifest[`${kind}s`]).flatMap((place) => {
      let found: AssetPlace[] = [];
      attempt(() => {
        found = filesAt(plugin, kind, place, attempt);
      });
      return found;
    });
  // If two paths lead to one command, the nearer names it, as it nearly always does in Claude Code.
  const depthOf = ({ inHarness }: AssetPlace): number => inHarness?.prefix.split(":").length ?? 0;
  return [
    ...skillsOf(plugin, attempt),
    ...filesOf("command")
      .sort((a, b) => depthOf(a) - depthOf(b))
      .map((command) => withDeclaredName(plugin, command)),
    ...filesOf("agent"),
  ];
}
