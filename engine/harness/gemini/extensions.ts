import { join } from "node:path";
import { stringOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import { memoize } from "../../base/memoize.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import type { HarnessContext } from "../harness.ts";
import type { Layer } from "../layers.ts";
import { commandLineOf } from "./command-line.ts";
import { geminiDir } from "./settings.ts";

/** An extension's manifest, and the folder that holds its policies, hooks and subagents. */
export interface Extension extends Layer {
  readonly dir: string;
}

function isEnabled({ machine, project, files }: HarnessContext, root: string, name: string): boolean {
  const { list, isDoubtful } = commandLineOf(machine);
  const chosen = ["e", "extensions"].flatMap((flag) => (isDoubtful(flag) ? [] : (list(flag) ?? [])));
  if (chosen.length > 0) return chosen.some((it) => it.toLowerCase() === name.toLowerCase());
  const overrides = stringsOf(valueAt(files.document(join(root, "extension-enablement.json")), [name, "overrides"]));
  const here = `/${project.dir.replaceAll("\\", "/")}/`.replace(/^\/+/, "/");
  const spelt = (path: string): string => (machine.platform === "win32" ? path.toLowerCase() : path);
  return !overrides.findLast((rule) => matchesGlob(spelt(rule.replace(/^!/, "")), spelt(here)))?.startsWith("!");
}

/** The extensions that are active in the project. They can restrict any server, so a broken one throws. */
export const activeExtensions = memoize((context: HarnessContext): Extension[] => {
  const { machine, files } = context;
  const root = join(geminiDir(machine), "extensions");
  return files.names(root).flatMap((name) => {
    const installed = join(root, name);
    if (files.names(installed).length === 0) return [];
    const { type, source } = files.document(join(installed, ".gemini-extension-install.json"));
    const dir = (type === "link" && stringOf(source)) || installed;
    const path = join(dir, "gemini-extension.json");
    const document = files.document(path);
    return typeof document.name === "string" && isEnabled(context, root, document.name) ? { dir, path, document } : [];
  });
});
