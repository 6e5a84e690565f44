import { existsSync } from "node:fs";
import { isAbsolute, parse } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { eitherSignal } from "../base/abort.ts";
import { timeoutSignal, timerMs } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { type Machine, resolveUserPath } from "../base/machine.ts";
import { findProgram } from "../base/programs.ts";
import { redact } from "../base/redact.ts";
import { clipMiddle, oneLine } from "../base/text.ts";
import { secretsInWords } from "../config/secrets.ts";
import { type Exit, runProgram, withoutEnvSecrets } from "../processes/program-run.ts";
import { MAX_SECRET_CHARS, type Patience, UNLOCK_LIMIT_SEC } from "./keychain.ts";
import { secretUnavailable, UNDER_A_HARNESS } from "./unavailable.ts";
import { inTurn } from "./unlock-queue.ts";

const MAX_QUOTE_CHARS = 400;

/** A command's first word, with a leading `~/` expanded, since no shell does that. */
export function programName(word: string, machine: Machine): string {
  return /^~[/\\]/.test(word) ? resolveUserPath(word, machine, machine.home) : word;
}

function located(program: string, machine: Machine): string {
  const name = programName(program, machine);
  if (!isAbsolute(name) && /[/\\]/.test(name)) {
    throw secretUnavailable(`The command ${oneLine(program)} is a relative path.`, "Give its full path.");
  }
  const path = findProgram(name, machine.env);
  if (path) return path;
  throw secretUnavailable(
    `The command ${oneLine(program)} was not found, or is not executable.`,
    /\s/.test(program)
      ? "No shell runs it: make each argument an item of the list."
      : "Install it, or give its full path.",
  );
}

/** What a failed command wrote to stderr. Its stdout may hold part of the secret, so that is redacted and never quoted. */
function complaintOf({ stdout, stderr }: Exit, command: readonly string[], { env }: Machine): string {
  const secrets = [...stdout.split("\n").map((line) => line.trim()), ...secretsInWords(command)];
  const text = oneLine(withoutEnvSecrets(redact(stripVTControlCharacters(stderr), secrets), env));
  return text ? `: ${clipMiddle(text, MAX_QUOTE_CHARS).replace(/\.$/, "")}` : "";
}

/** Commands that are alike up to their first plain argument, such as `pass show`, are taken to open the same store. */
function storeOf(path: string, args: readonly string[], { home }: Machine): string {
  const end = args.findIndex((arg) => !arg.startsWith("-"));
  return JSON.stringify([home, path, ...(end < 0 ? args : args.slice(0, end + 1))]);
}

/** What a command prints. It runs in the home folder, so that no argument can name a file that a repository brought. */
export async function outputOf(
  command: readonly string[],
  machine: Machine,
  { signal, limitSec = UNLOCK_LIMIT_SEC }: Patience,
): Promise<string> {
  const [program = "", ...args] = command;
  const path = located(program, machine);
  const subject = `The command ${oneLine(program)}`;
  const cwd = existsSync(machine.home) ? machine.home : parse(machine.home).root;
  const run = async (): Promise<Exit> => {
    const limit = timeoutSignal(machine.clock, timerMs(limitSec));
    const launch = { path, args, env: {}, cwd, maxOutputChars: MAX_SECRET_CHARS + 1, endsAtMaxOutput: true };
    return runProgram(machine, launch, eitherSignal(limit, signal)).catch((error: unknown) => {
      signal?.throwIfAborted();
      if (!limit.aborted) return { code: null, stdout: "", stderr: messageOf(error) };
      throw secretUnavailable(
        `${subject} did not finish in ${limitSec} s.`,
        'It has no terminal to ask in, so unlock its store first. If it is only slow, raise "startupTimeoutSec".',
      );
    });
  };
  const exit = await inTurn(storeOf(path, args, machine), run, ({ code }) => code === 0, signal);
  if (exit.stdout.length > MAX_SECRET_CHARS) throw secretUnavailable(`${subject} printed more than 64 KiB.`);
  if (exit.code === 0) return exit.stdout;
  throw secretUnavailable(
    `${subject} ${exit.code === null ? "failed" : `exited with code ${exit.code}`}${complaintOf(exit, command, machine)}.`,
    `Check that it works in a terminal, and that its store is unlocked. ${UNDER_A_HARNESS}`,
  );
}
