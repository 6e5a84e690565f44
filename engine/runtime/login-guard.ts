import { LoginNeeded } from "../auth/login-needed.ts";
import type { SignInUi } from "../auth/sign-in-ui.ts";
import type { Connections, RequestOptions } from "../downstream/connections.ts";
import type { ToolResult } from "../results/tool-result.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";
import type { Reauthentication, Reconnect } from "./reauthentication.ts";
import type { SignIns } from "./sign-ins.ts";

export interface AccessOptions {
  workspace(): Workspace;
  connections(): Promise<Connections>;
  readonly reindex: Reconnect;
  /** A front end's own dialogs. Without them, those of the host that made the call are used. */
  readonly ui?: SignInUi;
}

/** The router's way to sign-ins. None of their code is loaded until one is needed. */
export class Access {
  readonly #options: AccessOptions;
  #signIns: Promise<SignIns> | undefined;
  #reauthentication: Promise<Reauthentication> | undefined;

  constructor(options: AccessOptions) {
    this.#options = options;
  }

  signIns(): Promise<SignIns> {
    this.#signIns ??= Promise.all([import("./sign-ins.ts"), this.#options.connections()]).then(
      ([{ SignIns }, connections]) => new SignIns(this.#options.workspace, connections),
    );
    return this.#signIns;
  }

  /** Runs one step of a call. If the server wants a login, the person is signed in where the entry allows, and it fails. */
  async guard<Value>(
    server: RoutedServer,
    call: RequestOptions | undefined,
    step: () => Promise<Value>,
  ): Promise<Value> {
    const startedAt = performance.now();
    try {
      return await step();
    } catch (error) {
      if (!call || !(error instanceof LoginNeeded)) throw error;
      this.#reauthentication ??= Promise.all([import("./reauthentication.ts"), this.signIns()]).then(
        ([{ Reauthentication }, signIns]) => new Reauthentication(signIns, this.#options.reindex),
      );
      const { elicitation, signal } = call;
      const ui =
        this.#options.ui ?? (elicitation && (await import("./elicited-sign-in.ts")).elicitedSignIn(elicitation));
      throw await (await this.#reauthentication).recover({ server, startedAt, ui, signal }, error);
    }
  }

  /** As `guard`, for the step whose error result may also say that the sign-in is lost. */
  guardResult<Result extends ToolResult>(
    server: RoutedServer,
    call: RequestOptions,
    step: () => Promise<Result>,
  ): Promise<Result> {
    if (server.spec.transport === "stdio" && !server.spec.account) return step();
    return this.guard(server, call, async () => {
      const result = await step();
      if (!result.isError) return result;
      const lost = (await import("./reauthentication.ts")).lostLoginIn(
        this.#options.workspace(),
        server,
        result.content,
      );
      return lost ? Promise.reject(lost) : result;
    });
  }

  async close(): Promise<void> {
    (await this.#signIns)?.cancel();
  }
}
