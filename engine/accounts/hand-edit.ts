import { existsSync, lstatSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { hasCode, messageOf, RouterError } from "../base/errors.ts";
import { editFile, OWNER_ONLY } from "../base/files/edit.ts";
import type { Machine } from "../base/machine.ts";
import { oneLine } from "../base/text.ts";
import { done, type RouteReport, type RouteSession } from "./route-session.ts";
import { usage } from "./route-words.ts";
import { checkRouting, readRouting, routingPath, routingText } from "./routing.ts";
import { EMPTY_ROUTING } from "./routing-store.ts";

/** In a shared temporary folder, someone else may have made a folder of that name first. */
function runtimeDir({ env }: Machine): string {
  const uid = process.getuid?.();
  const dir = env.XDG_RUNTIME_DIR
    ? join(env.XDG_RUNTIME_DIR, "pi-mcp-router")
    : join(env.TMPDIR || tmpdir(), `pi-mcp-router-${uid ?? "user"}`);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const stats = lstatSync(dir);
  if (stats.isDirectory() && (uid === undefined || (stats.uid === uid && !(stats.mode & 0o077)))) return dir;
  throw new RouterError("cannot-write", `${dir} is not a folder of yours alone.`, {
    fix: "Remove it, or set XDG_RUNTIME_DIR.",
  });
}

function save(machine: Machine, file: string, before: string, after: string): Promise<boolean> {
  return editFile(file, {
    change(text) {
      if (text === before) return after;
      throw new RouterError("cannot-write", `${file} was changed while you edited it.`);
    },
    verify: (text) => checkRouting(readRouting(machine, (path) => (path === file ? text : routingText(path)))),
    mode: OWNER_ONLY,
    isBackedUp: true,
  });
}

/** Has the person edit a private copy, which replaces the routing file only if it is sound. */
export async function edit({ machine, ui, edit: editor }: RouteSession): Promise<RouteReport> {
  const file = routingPath(machine);
  if (!editor) throw usage("There is no editor here.", `Set EDITOR, or edit ${file} yourself.`);
  const before = routingText(file) ?? "";
  const shown = before || EMPTY_ROUTING;
  const draft = join(mkdtempSync(join(runtimeDir(machine), "edit-")), basename(file));
  writeFileSync(draft, shown, { mode: OWNER_ONLY });
  const discard = (): void => rmSync(dirname(draft), { recursive: true, force: true });
  for (;;) {
    try {
      const after = ((await editor(draft)) ? routingText(draft) : undefined) ?? shown;
      const changed = after !== shown && (await save(machine, file, before, after));
      discard();
      return done(changed ? `Saved ${file}.` : "Nothing was changed.", changed);
    } catch (error) {
      const message = `Not saved. ${messageOf(error)}`;
      if (hasCode(error, "bad-file", "bad-config") && (await ui?.confirm("Edit it again?", oneLine(message)))) continue;
      // A copy holds the file's secrets, so it stays only if it holds the person's work too.
      const isWorkedOn = existsSync(draft) && readFileSync(draft, "utf8") !== shown;
      if (!isWorkedOn) discard();
      throw new RouterError("bad-config", message, { fix: isWorkedOn ? `Your text is kept in ${draft}` : undefined });
    }
  }
}
