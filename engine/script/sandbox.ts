import { inspect } from "node:util";
import { JSException, type JSValueHandle, QuickJS, type QuickJSOptions } from "quickjs-wasi";
import { RouterError } from "../base/errors.ts";
import { MIB } from "../base/files/read.ts";
import { clip, oneLine } from "../base/text.ts";
import { type Exchange, type Returned, SCRIPT_LIMITS, type ScriptAnswer, type ScriptRequest } from "./messages.ts";
import { PRELUDE } from "./prelude.ts";

const FILE_NAME = "script";
const PLACE = new RegExp(String.raw`\b${FILE_NAME}:(\d+):`);
const MAX_UNHANDLED = 10_000;
const WASI_BAD_DESCRIPTOR = 8;
const MAX_ERROR_CHARS = 2000;
const MAX_LINE_CHARS = 120;

/** What the script threw, with the line at which it did. */
function failureOf({ name, message, stack }: JSException, code: string): RouterError {
  const lines = code.trimEnd().split(/\r\n|[\n\r\u2028\u2029]/);
  // A bracket that is never closed is noticed in the line that we add.
  const number = Math.min(Number(PLACE.exec(stack ?? "")?.[1]), lines.length);
  // QuickJS places a failed destructuring in the statement before it.
  const at = message === "Cannot convert undefined or null to object" ? "at or after" : "at";
  const place = number ? ` ${at} line ${number} (${clip(oneLine(lines[number - 1] ?? ""), MAX_LINE_CHARS)})` : "";
  if (name === "InternalError" && message === "out of memory") {
    const limit = `its limit of ${SCRIPT_LIMITS.memoryBytes / MIB} MiB of memory`;
    return new RouterError("too-large", `The script reached ${limit}${place}.`, { fix: "Keep less at a time." });
  }
  const fix =
    name === "ReferenceError" ? "It has only JavaScript, call and find, and shows what it returns." : undefined;
  const cause = clip(oneLine(name === "Error" ? message : `${name}: ${message}`), MAX_ERROR_CHARS);
  return new RouterError("usage", `The script failed${place}: ${cause}${/[.?!]$/.test(cause) ? "" : "."}`, { fix });
}

/** One script in a QuickJS of its own, whose only ways out are its requests and what it returns. */
class Sandbox {
  readonly #vm: QuickJS;
  readonly #prelude: JSValueHandle;
  #hasReturned = false;
  #failure: JSValueHandle | undefined;
  /** The rejected promises that nothing handles, by identity, each with its reason. */
  readonly #unhandled = new Map<number, { promise: JSValueHandle; reason: JSValueHandle }>();
  #requests: ScriptRequest[] = [];
  #asked = 0;
  #answered = 0;
  returned: Returned | undefined;

  static async create(wasm: WebAssembly.Module): Promise<Sandbox> {
    let sandbox: Sandbox | undefined;
    const options: QuickJSOptions = {
      wasm,
      memoryLimit: SCRIPT_LIMITS.memoryBytes,
      timezoneOffset: 0,
      // The default writes to the process's stdout, which is the protocol's.
      wasi: () => ({ fd_write: () => WASI_BAD_DESCRIPTOR }),
      interruptHandler: () => !!sandbox?.isPastCallLimit,
      onUnhandledRejection: (promise, reason, isHandled) => sandbox?.onRejection(promise, reason, isHandled),
    };
    sandbox = new Sandbox(await QuickJS.create(options));
    return sandbox;
  }

  constructor(vm: QuickJS) {
    this.#vm = vm;
    const request = vm.newFunction("request", (kind, input) => {
      const number = ++this.#asked;
      this.#requests.push({ number, kind: kind.toString() === "find" ? "find" : "call", input: input.toString() });
      return vm.newNumber(number);
    });
    const finish = vm.newFunction("finish", (text, isJson) => {
      this.#hasReturned = true;
      this.returned = text.isString ? { text: text.toString(), isJson: isJson.toBoolean() } : undefined;
      return vm.undefined;
    });
    const fail = vm.newFunction("fail", (reason) => {
      this.#failure = reason.dup();
      return vm.undefined;
    });
    this.#prelude = vm.callFunction(vm.evalCode(PRELUDE, "prelude"), vm.undefined, request, finish, fail);
  }

  get isPastCallLimit(): boolean {
    return this.#asked > SCRIPT_LIMITS.calls;
  }

  /** A script that has returned still waits for the calls that it did not await. */
  get isWaiting(): boolean {
    return this.#answered < this.#asked;
  }

  start(code: string): void {
    // The function opens on the script's first line, so that line numbers are the script's own.
    const script = this.#vm.evalCode(`(async function () {${code.replace(/^#!/, "//")}\n})`, FILE_NAME);
    this.#vm.callFunction(this.#prelude.getProp("run"), this.#vm.undefined, script);
  }

  answer({ number, refusal, text, json, isError }: ScriptAnswer): void {
    const vm = this.#vm;
    this.#answered++;
    const values = [number, refusal, text, json, isError].map((value) => vm.hostToHandle(value));
    this.#prelude.getProp("answer").consume((answer) => vm.callFunction(answer, vm.undefined, ...values));
    for (const value of values) value.dispose();
  }

  /** Runs the script as far as it can go, and gives its new requests. Throws if it has failed. */
  proceed(): ScriptRequest[] {
    this.#vm.executePendingJobs();
    if (this.isPastCallLimit) throw new Error("interrupted");
    if (this.#failure) throw this.#thrown(this.#failure);
    if (!this.isWaiting) {
      const [first] = this.#unhandled.values();
      if (first) throw this.#thrown(first.reason);
      if (!this.#hasReturned) throw new RouterError("usage", "The script awaits a promise that nothing can settle.");
    }
    const requests = this.#requests;
    this.#requests = [];
    return requests;
  }

  close(): void {
    this.#vm.dispose();
  }

  #thrown(reason: JSValueHandle): JSException {
    if (reason.isError) return new JSException(reason);
    return new JSException(this.#vm.newError(`It threw ${inspect(this.#vm.dump(reason))}`));
  }

  onRejection(promise: JSValueHandle, reason: JSValueHandle, isHandled: boolean): void {
    const known = this.#unhandled.get(promise.identity);
    known?.promise.dispose();
    known?.reason.dispose();
    if (isHandled) this.#unhandled.delete(promise.identity);
    else if (this.#unhandled.size < MAX_UNHANDLED)
      this.#unhandled.set(promise.identity, { promise: promise.dup(), reason: reason.dup() });
  }
}

/** Runs the body of an async function to its end. It may never give the thread back, so the caller limits its time. */
export async function runInSandbox(
  wasm: WebAssembly.Module,
  code: string,
  exchange: Exchange,
): Promise<Returned | undefined> {
  const sandbox = await Sandbox.create(wasm);
  try {
    sandbox.start(code);
    for (let requests = sandbox.proceed(); sandbox.isWaiting; requests = sandbox.proceed())
      for (const answer of await exchange(requests)) sandbox.answer(answer);
    return sandbox.returned;
  } catch (error) {
    if (sandbox.isPastCallLimit) {
      const message = `The script was stopped for asking for more than ${SCRIPT_LIMITS.calls} calls.`;
      throw new RouterError("too-large", message, { fix: "Split the work among several scripts." });
    }
    throw error instanceof JSException ? failureOf(error, code) : error;
  } finally {
    sandbox.close();
  }
}
