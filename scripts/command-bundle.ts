import { mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { type BuildOptions, build, type Metafile, transform } from "esbuild";
import { CHUNK_FOLDER, MAIN_CHUNK, packPath, type Role } from "../cli/bundle.ts";

/** The modules whose code, with all that they import at once, makes up each role's pack. */
const PACKED: Readonly<Record<Role, readonly string[]>> = {
  serve: ["cli/commands/serve.ts"],
  search: ["cli/commands/search.ts", "engine/search/learning/lesson-cache.ts"],
  audit: ["cli/commands/audit.ts"],
  command: ["cli/commands/search.ts"],
};

const EXPORT_LIST = /^export \{([^}]*)\};\s*$/m;

/**
 * Converted as it is, each export becomes a getter, which is slow to define and to call. Plain values do as well, unless
 * the chunk may assign to one of them later.
 */
function withPlainExports(code: string): string {
  const exported = (EXPORT_LIST.exec(code)?.[1]?.split(",") ?? []).map((item) => item.trim().split(" as "));
  const isAssigned = (name = ""): boolean => {
    const word = `(?<![\\w$.])${name.replaceAll("$", "\\$")}(?![\\w$])`;
    return new RegExp(`(?<!^var )${word} ?([-+*|&?]*=[^=>]|\\+\\+|--)|(\\+\\+|--)${word}|^var ${word};`, "m").test(
      code,
    );
  };
  if (exported.some(([local]) => isAssigned(local))) return code;
  const members = exported.map(([local, name = local]) => `${name}: ${local}`);
  return code.replace(EXPORT_LIST, () => `module.exports = { __esModule: true, ${members.join(", ")} };`);
}

/** A chunk as one function expression. The bundler splits only ES modules, and Node is slow to load those. */
async function asFunction(code: string, { minify, target }: BuildOptions): Promise<string> {
  const converted = await transform(withPlainExports(code), {
    format: "cjs",
    minify,
    target,
    supported: { "dynamic-import": false },
  });
  return `(function (module, exports, require, __dirname) {${converted.code}})`;
}

function chunksLoadedWith({ outputs }: Metafile, entryPoints: readonly string[]): string[] {
  const paths = new Set(Object.keys(outputs).filter((path) => entryPoints.includes(outputs[path]?.entryPoint ?? "")));
  for (const path of paths) {
    for (const { path: imported, kind, external } of outputs[path]?.imports ?? []) {
      if (kind === "import-statement" && !external) paths.add(imported);
    }
  }
  return [...paths].map((path) => basename(path));
}

/** Bundles the command, split at each `import()`, in the form that `cli/bundle.ts` loads. */
export async function bundleCommand(options: BuildOptions, distDir: string): Promise<{ metafile: Metafile }> {
  const { outputFiles, metafile } = await build({
    ...options,
    entryPoints: { [basename(MAIN_CHUNK, ".js")]: "cli/main.ts" },
    format: "esm",
    splitting: true,
    minify: false,
    supported: {},
    outExtension: {},
    write: false,
    metafile: true,
  });
  const chunks = new Map<string, string>();
  mkdirSync(join(distDir, CHUNK_FOLDER));
  for (const { path, text } of outputFiles) chunks.set(basename(path), await asFunction(text, options));
  for (const [name, code] of chunks) writeFileSync(join(distDir, CHUNK_FOLDER, name), code);
  for (const [role, modules] of Object.entries(PACKED) as [Role, string[]][]) {
    const members = chunksLoadedWith(metafile, ["cli/main.ts", ...modules]).map(
      (name) => `"${name}": ${chunks.get(name)}`,
    );
    writeFileSync(packPath(distDir, role), `({${members.join(",\n")}})`);
  }
  return { metafile };
}
