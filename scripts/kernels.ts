import { execFile } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { digest } from "../engine/base/digest.ts";
import { removeTree } from "../engine/base/files/in-use.ts";

const FLAGS = ["-O3", "--runtime", "stub", "--enable", "simd", "--noAssert", "--use", "abort="];

/** Compiles each file at the top of `wasm/kernels`. That is most of a build, so the result is kept until a source changes. */
export async function buildKernels(root: string, distDir: string): Promise<void> {
  const [folder, compiler] = [join(root, "wasm", "kernels"), join(root, "node_modules", "assemblyscript")];
  const sources = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".ts"))
    .sort();
  const texts = [join(compiler, "package.json"), ...sources.map((name) => join(folder, name))].map((path) =>
    readFileSync(path, "utf8"),
  );
  const cache = join(root, "node_modules", ".cache", "kernels");
  const built = join(cache, digest(JSON.stringify([FLAGS, sources, texts])));
  if (!existsSync(built)) {
    removeTree(cache);
    mkdirSync(cache, { recursive: true });
    const draft = mkdtempSync(join(cache, "draft-"));
    // Run as a program: importing the compiler would bring AssemblyScript's globals into our type check.
    const compile = (name: string): Promise<unknown> => {
      const outFile = join(draft, `${basename(name, ".ts")}.wasm`);
      return promisify(execFile)(process.execPath, [
        join(compiler, "bin", "asc.js"),
        join(folder, name),
        "--outFile",
        outFile,
        ...FLAGS,
      ]);
    };
    await Promise.all(sources.filter((name) => name === basename(name)).map(compile));
    renameSync(draft, built);
  }
  for (const name of readdirSync(built)) copyFileSync(join(built, name), join(distDir, name));
}
