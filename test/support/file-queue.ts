import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { after, describe } from "node:test";
import { pathToFileURL } from "node:url";

/** Only one process can create the folder, so only one gets the file. */
function claim(folder) {
  try {
    mkdirSync(folder);
    return true;
  } catch (error) {
    if (error.code === "EEXIST") return false;
    throw error;
  }
}

/**
 * What each process of `scripts/test.ts` does. It runs, one at a time and each as a suite, those of `files` that no other
 * process has taken. The processes mark what they take in `claimsDir`.
 */
export async function runUnclaimed(files, claimsDir) {
  // The product runs in this process. Should it, or a library, ever look past its sandbox, it finds no real home folder.
  process.env.HOME = process.env.USERPROFILE = claimsDir;
  for (const [at, file] of files.entries()) {
    if (!claim(join(claimsDir, String(at)))) continue;
    await new Promise((finished) => {
      describe(file, async () => {
        after(finished);
        await import(pathToFileURL(file).href).catch((error) => {
          // Node runs no hook of a suite that failed to load.
          finished();
          throw error;
        });
      });
    });
  }
}
