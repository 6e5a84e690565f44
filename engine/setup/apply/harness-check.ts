import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { timeoutSignal } from "../../base/clock.ts";
import { messageOf, RouterError } from "../../base/errors.ts";
import { findProgram } from "../../base/programs.ts";
import { redact } from "../../base/redact.ts";
import { clip, oneLine } from "../../base/text.ts";
import { ROUTER_NAME } from "../../config/router-command.ts";
import type { CheckRun } from "../../harness/harness.ts";
import { inScratchFolder, runProgram, withoutEnvSecrets } from "../../processes/program-run.ts";
import { type Request, readPlanContext } from "../plan/plan-context.ts";
import { registrationOf } from "../plan/registration.ts";
import type { Outcome } from "./execute.ts";
import { discardJournal, exclusively, readJournal } from "./journal.ts";
import { undo } from "./transaction.ts";

const RUN_LIMIT_SEC = 60;
/** opencode prints its whole config. */
const MAX_OUTPUT_CHARS = 2_000_000;
const MAX_FAULT_CHARS = 400;
/** A router that the harness starts for the check must not adopt, nor start a model. */
const QUIET_ROUTER = {
  AUTOROUTER_AUTO_ADOPT: "0",
  AUTOROUTER_AUTO_ADOPT_PROJECT: "0",
  AUTOROUTER_SELECTOR_MODE: "off",
};

async function faultOfRun({ machine }: Request, path: string, run: CheckRun, cwd: string): Promise<string | undefined> {
  for (const [name, text] of Object.entries(run.scratchFiles ?? {})) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  // `AUTOROUTER_HOME` moves the files that we edit, and the harness must be asked about those.
  const home = machine.env.AUTOROUTER_HOME ? { HOME: machine.home, USERPROFILE: machine.home } : {};
  const env = { ...home, ...QUIET_ROUTER, ...run.env };
  const signal = timeoutSignal(machine.clock, RUN_LIMIT_SEC * 1000);
  try {
    return run.fault(
      await runProgram(machine, { path, args: run.args, env, cwd, maxOutputChars: MAX_OUTPUT_CHARS }, signal),
    );
  } catch (error) {
    return signal.aborted ? `it did not answer in ${RUN_LIMIT_SEC} s` : messageOf(error);
  }
}

/** What the harness's own program finds wrong with its config. Undefined if nothing, or if it is not on `PATH`. */
async function harnessFault(request: Request): Promise<string | undefined> {
  const { harness, machine } = request;
  const check = harness.configCheck;
  const path = check && findProgram(check.program, machine.env);
  if (!check || !path) return undefined;
  const context = readPlanContext(request);
  return inScratchFolder("check", async (dir) => {
    for (const run of check.runs(context.anywhere, registrationOf(context)?.name ?? ROUTER_NAME, dir)) {
      const fault = await faultOfRun(request, path, run, dir);
      if (!fault) continue;
      const said = redact(withoutEnvSecrets(fault, machine.env), context.workspace.secrets);
      return `"${[check.program, ...run.args].join(" ")}": ${clip(oneLine(said), MAX_FAULT_CHARS).replace(/\.$/, "")}`;
    }
    return undefined;
  });
}

/**
 * Gives the harness the last word on what these runs wrote. If its program rejects the result, they are undone and this
 * throws with the reason. The program runs without our lock, since it can take seconds.
 */
export async function confirmWithHarness(request: Request, outcomes: readonly Outcome[]): Promise<void> {
  const journals = outcomes.flatMap(({ backup }) => backup ?? []);
  const fault = journals.length > 0 ? await harnessFault(request) : undefined;
  if (!fault) return;
  await exclusively(request.machine, async () => {
    for (const path of journals.toReversed()) {
      await undo(readJournal(path));
      discardJournal(path);
    }
  });
  const { title } = request.harness;
  throw new RouterError("rejected", `${title} did not accept the result, so the adopt was undone. ${fault}.`, {
    fix: `Mend that or update ${title}, then run the command again. If only the check is at fault, add --no-check.`,
  });
}
