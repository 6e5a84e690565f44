/** Where the person must go to sign in. */
export interface SignInStep {
  /** What to do there. It ends with the address. */
  readonly text: string;
  readonly url: string;
}

/** How a login reaches the person: a terminal, Pi's dialogs or a harness's forms. */
export interface SignInUi {
  /** It rejects if the person gives up. `signal` aborts when the login is over. */
  show(step: SignInStep, signal: AbortSignal): Promise<void>;
  /** Shows the step, and asks for what the browser was sent on to. Undefined means that the person gave up. */
  askRedirect(step: SignInStep, signal: AbortSignal): Promise<string | undefined>;
  /** Asks whether to keep a sign-in that is, or may be, someone else's. Undefined means that nobody is there to ask. */
  confirmIdentity?(question: string, signal: AbortSignal): Promise<boolean | undefined>;
}
