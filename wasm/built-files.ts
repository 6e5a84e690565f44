// The build puts its files in `dist/build-HASH`, named after their content. A router that outlives an upgrade therefore
// finds its own files or none, and never those of another build.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

/** In a bundle, the folder that it was loaded from. Not defined when the source runs, as in tests. */
declare const BUNDLE_FOLDER: string | undefined;

function buildFolder(): string {
  if (typeof BUNDLE_FOLDER === "string") return BUNDLE_FOLDER;
  const dist = join(import.meta.dirname, "..", "dist");
  const name = existsSync(dist) && readdirSync(dist).find((entry) => entry.startsWith("build-"));
  if (!name) throw new Error('Nothing is built. Run "npm run build".');
  return join(dist, name);
}

/** The path of one of this build's files. If the file is gone, the error says to restart. */
export function builtFile(name: string, folder: string = buildFolder()): string {
  const path = join(folder, name);
  if (existsSync(path)) return path;
  throw new Error(
    "autorouter was upgraded or removed while it was running. Restart this session, or reconnect to autorouter.",
  );
}
