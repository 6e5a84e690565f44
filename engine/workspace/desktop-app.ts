import { delimiter, isAbsolute, join } from "node:path";
import { realPathIfPresent } from "../base/files/project.ts";
import { MIB, readText } from "../base/files/read.ts";
import type { SourceFiles } from "../base/files/source-files.ts";
import type { Machine } from "../base/machine.ts";
import type { ServerSpec } from "../config/server-spec.ts";

function plistValue(plist: string, key: string): string | undefined {
  const found = new RegExp(`<key>${key}</key>\\s*(?:<(true|false)\\s*/>|<(?:string|integer)>([^<]*))`).exec(plist);
  return found?.[1] ?? found?.[2];
}

/** Whether a command is the main program of a macOS app with windows. Starting it would only open the app. */
export function opensDesktopApp(spec: ServerSpec, { env, platform }: Machine, files: SourceFiles): boolean {
  if (spec.transport !== "stdio" || platform !== "darwin") return false;
  const { command } = spec;
  const candidates = isAbsolute(command)
    ? [command]
    : (env.PATH ?? "").split(delimiter).map((dir) => join(dir, command));
  return files.attempt(() => {
    const real = candidates.map(realPathIfPresent).find(Boolean) ?? "";
    const [, contents, program] = /^(.*\.app\/Contents)\/MacOS\/([^/]+)$/.exec(real) ?? [];
    const plist = contents && readText(join(contents, "Info.plist"), MIB);
    if (!plist || plistValue(plist, "CFBundleExecutable") !== program) return false;
    return !["LSUIElement", "LSBackgroundOnly"].some((key) => /^(true|yes|1)$/i.test(plistValue(plist, key) ?? ""));
  }, false);
}
