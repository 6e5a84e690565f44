import { hasCode, type Problem, problemOf, RouterError } from "../../engine/base/errors.ts";
import { DEFAULT_HARNESS, HARNESSES } from "../../engine/harness/registry.ts";
import { namesIn } from "../../engine/setup/plan/adoption.ts";
import { type AdoptOptions, checkKept, NAME_FLAGS } from "../../engine/setup/plan/options.ts";
import { type PlanContext, readPlanContext } from "../../engine/setup/plan/plan-context.ts";
import { registrationOf } from "../../engine/setup/plan/registration.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { type Adopted, adopt, warnOfUnreachable } from "./adoption.ts";
import { withHealthChecker } from "./health-checker.ts";
import { type PlanJson, planJson, report } from "./plan-report.ts";
import { requestFor } from "./request.ts";

// `adopt` with no target: each harness that is set up on this machine is offered in turn.

interface HarnessReport extends PlanJson {
  readonly harness: string;
  readonly error?: Problem;
}

/** One report in the shape of a single harness's, with what belongs to each harness under `harnesses`. */
function joined(reports: readonly HarnessReport[]): PlanJson & { harnesses: object[] } {
  return {
    steps: reports.flatMap(({ harness, steps }) => steps.map((step) => ({ harness, ...step }))),
    files: [...new Set(reports.flatMap(({ files }) => files))],
    notes: reports.flatMap(({ harness, notes }) => notes.map((note) => ({ harness, ...note }))),
    harnesses: reports.map(({ harness, backup, gain, error }) => ({ harness, backup, gain, error })),
  };
}

function isFound(context: PlanContext): boolean {
  const { harness, machine, here } = context;
  const { skill, plugin } = namesIn(context);
  return harness.files(machine).some((path) => here.files.watch(path)) || skill.length + plugin.length > 0;
}

/** The options for one harness. A name in a flag may be another harness's, so it is checked against them all. */
function optionsFor(context: PlanContext, options: AdoptOptions): AdoptOptions {
  const present = namesIn(context);
  const own = NAME_FLAGS.map(({ option, kind }) => [
    option,
    options[option].filter((it) => present[kind].includes(it)),
  ]);
  return { ...options, ...Object.fromEntries(own), writesPrimer: true };
}

function withHint(adopted: Adopted, context: PlanContext): Adopted {
  if (context.here.files.attempt(() => registrationOf(context), undefined)) return adopted;
  const nothing = `Nothing to adopt. To use the router there all the same: autorouter init --target ${context.harness.name}`;
  return { ...adopted, closing: { ...adopted.closing, nothing } };
}

export async function adoptEveryHarness(invocation: Invocation, options: AdoptOptions): Promise<ExitCode> {
  const { terminal, switches } = invocation;
  const base = readPlanContext(requestFor(invocation, DEFAULT_HARNESS));
  const found = HARNESSES.map((harness) => ({ ...base, harness })).filter(isFound);
  if (found.length === 0) {
    throw new RouterError("usage", "No harness is set up here.", {
      fix: `To register the router in one of ${HARNESSES.map(({ name }) => name).join(", ")}: autorouter init --target NAME`,
    });
  }
  const notes = NAME_FLAGS.flatMap(({ flag, option, kind }) => {
    const present = found.flatMap((it) => namesIn(it)[kind]).map((name) => ({ name }));
    return checkKept(flag, options[option], present).notes ?? [];
  });
  for (const note of notes) terminal.warn(note);
  // An offer needs an answer, so without a terminal or --yes only the plans are shown.
  const isUnanswered = !terminal.isInteractive && !switches.has("yes") && !switches.has("dry-run");
  const [isDryRun, isJson] = [switches.has("dry-run") || isUnanswered, switches.has("json")];
  const reports: HarnessReport[] = [];
  let [hasFailed, hasPlan] = [false, false];

  await withHealthChecker(invocation, base, isDryRun, async (checker) => {
    for (const [at, context] of found.entries()) {
      const { name, title } = context.harness;
      if (!isJson) terminal.print(`${at > 0 ? "\n" : ""}${terminal.paint("bold", title)}`);
      try {
        const request = requestFor(invocation, context.harness);
        const adopted = withHint(
          await adopt(invocation, request, optionsFor(context, options), checker, isDryRun),
          context,
        );
        if (isJson) reports.push({ harness: name, ...planJson(adopted.outcome) });
        else report(invocation, adopted.outcome, adopted.closing, isDryRun);
        hasPlan ||= adopted.outcome.edits.length > 0;
        if (!isDryRun && warnOfUnreachable(invocation, adopted)) hasFailed = true;
      } catch (error) {
        if (!(error instanceof RouterError)) throw error;
        // One harness's fault does not keep the others from being offered.
        hasFailed ||= !hasCode(error, "declined");
        reports.push({ harness: name, steps: [], files: [], notes: [], error: problemOf(error) });
        terminal.warn(problemOf(error));
      }
    }
  });
  if (isJson) terminal.printJson({ dryRun: isDryRun, ...joined(reports) });
  if (isUnanswered && hasPlan)
    throw new RouterError("usage", "Nothing was changed, since nobody could be asked.", {
      fix: "Add --yes to adopt from all of these, or name one with --target.",
    });
  return hasFailed ? 1 : 0;
}
