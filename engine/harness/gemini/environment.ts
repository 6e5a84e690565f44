import { joinedEnv } from "../../base/environment.ts";
import { type JsonObject, objectOf } from "../../base/formats/json.ts";
import type { Env, Machine } from "../../base/machine.ts";
import { memoize } from "../../base/memoize.ts";
import type { EntrySetting, HarnessContext } from "../harness.ts";
import { userDotenv } from "./dotenv.ts";
import { geminiLayers, layerSetting, listIn, type SettingsLayer } from "./settings.ts";
import { valueIn } from "./variables.ts";

// Which variables Gemini CLI gives a server, and which it withholds. Names are compared in upper case.

const names = (text: string): Set<string> => new Set(text.split(/\s+/));

/** These reach a server also in a GitHub workflow, where all others are withheld. */
const ALWAYS_GIVEN = names(`PATH HOME LANG SHELL TMPDIR USER LOGNAME TERM COLORTERM SYSTEMROOT COMSPEC PATHEXT WINDIR
  TEMP TMP USERPROFILE SYSTEMDRIVE ADDITIONAL_CONTEXT AVAILABLE_LABELS BRANCH_NAME DESCRIPTION EVENT_NAME GITHUB_ENV
  IS_PULL_REQUEST ISSUES_TO_TRIAGE ISSUE_BODY ISSUE_NUMBER ISSUE_TITLE PULL_REQUEST_NUMBER REPOSITORY TITLE
  TRIGGERING_ACTOR`);
/** The MCP SDK adds these, whatever the settings block. */
const ADDED_BY_SDK = names("HOME LOGNAME PATH SHELL TERM USER");
const SECRET_NAMES = names(`CLIENT_ID DB_URI CONNECTION_STRING AWS_DEFAULT_REGION AZURE_CLIENT_ID AZURE_TENANT_ID
  SLACK_WEBHOOK_URL TWILIO_ACCOUNT_SID DATABASE_URL GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_ACCOUNT FIREBASE_PROJECT_ID`);
const SECRET_NAME = /TOKEN|SECRET|PASSWORD|PASSWD|KEY|AUTH|CREDENTIAL|CREDS|PRIVATE|CERT/;
/** A PEM block, a URL with a password, and the keys of GitHub, Google, AWS, JWT, Stripe and Slack. */
const SECRET_VALUES = [
  /-----BEGIN ((RSA|OPENSSH|EC|PGP) PRIVATE KEY|CERTIFICATE)-----/i,
  /(https?|ftp|smtp):\/\/[^:\s]{1,1024}:[^@\s]{1,1024}@/i,
  /(gh[pousr]|github_pat)_\w{36}/i,
  /AIzaSy[\w\\-]{33}/i,
  /AKIA[A-Z\d]{16}/i,
  /eyJ[\w-]{0,10240}\.[\w-]{0,10240}\./i,
  /[sr]k_(live|test)_[a-z\d]{24}/i,
  /xox[abpr]-[a-z\d-]/i,
];
/** A variable with such a name may come to hold a URL with a password. */
const MAY_HOLD_PASSWORD = /ur[il]|dsn|connection/i;

/** An entry's `env` cannot set these, because they make a program load other code. */
const REFUSED = names(`NODE_OPTIONS NODE_CLI_FLAGS _FORCE_NODE_OPTIONS NODE_PATH ELECTRON_RUN_AS_NODE PYTHONPATH
  PYTHONSTARTUP RUBYOPT RUBYLIB PERL5OPT PERL5LIB PERL5DB LD_PRELOAD LD_AUDIT LD_DEBUG LD_PROFILE LD_LIBRARY_PATH
  DYLD_INSERT_LIBRARIES DYLD_FORCE_FLAT_NAMESPACE DYLD_LIBRARY_PATH DYLD_FRAMEWORK_PATH DYLD_FALLBACK_LIBRARY_PATH
  DYLD_FALLBACK_FRAMEWORK_PATH BASH_ENV ENV JAVA_TOOL_OPTIONS _JAVA_OPTIONS CLASSPATH DOTNET_STARTUP_HOOKS
  CORECLR_PROFILER_PATH CORECLR_ENABLE_PROFILING`);

export function isRefusedInEntry(name: string): boolean {
  return REFUSED.has(name.toUpperCase());
}

/** The lists under `security.environmentVariableRedaction`. Its `enabled` does not apply to servers. */
interface Redaction {
  readonly allowed: readonly string[];
  readonly blocked: readonly string[];
}

function isWithheld(written: string, env: Env, { allowed, blocked }: Redaction): boolean {
  const name = written.toUpperCase();
  const value = valueIn(env, written) ?? "";
  if (name.startsWith("GEMINI_CLI_") || ADDED_BY_SDK.has(written)) return false;
  if (SECRET_VALUES.some((pattern) => pattern.test(value))) return true;
  if (name.startsWith("GIT_CONFIG_") || allowed.includes(name)) return false;
  if (blocked.includes(name)) return true;
  if (ALWAYS_GIVEN.has(name)) return false;
  return SECRET_NAMES.has(name) || SECRET_NAME.test(name) || !!env.GITHUB_SHA || env.SURFACE === "Github";
}

/** A repository's file can block more variables, and can allow none. */
export const redactionOf = memoize((context: HarnessContext): Redaction => {
  const layers = geminiLayers(context);
  const own = layers.filter(({ scope }) => scope !== "workspace");
  const listOf = (some: readonly SettingsLayer[], key: string): string[] => {
    const path = ["security", "environmentVariableRedaction", key];
    const layer = layerSetting(some, ...path);
    return layer ? listIn(layer, context.machine, ...path).map((name) => name.toUpperCase()) : [];
  };
  return { allowed: listOf(own, "allowed"), blocked: [...listOf(own, "blocked"), ...listOf(layers, "blocked")] };
});

export function withoutWithheld(context: HarnessContext, env: Env): Env {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !isWithheld(name, env, redactionOf(context))));
}

/** What a server inherits, with undefined for what is withheld. */
export const inheritedVariables = memoize((context: HarnessContext): Env => {
  const { env } = context.machine;
  // If Gemini CLI started this process, the right `.env` file is in the environment already.
  const all = env.GEMINI_CLI === "1" ? env : joinedEnv(context.machine, userDotenv(context)?.variables, env);
  const given = withoutWithheld(context, all);
  return Object.fromEntries(Object.keys(all).map((name) => [name, valueIn(given, name)]));
});

/** Whether Gemini CLI, with its usual settings, hands the router this variable only if the router's entry names it. */
export function isUsuallyWithheld(name: string, env: Env): boolean {
  return isWithheld(name, env, { allowed: [], blocked: [] });
}

export function isForwarded(name: string, env: Env): boolean {
  return isUsuallyWithheld(name, env) || MAY_HOLD_PASSWORD.test(name);
}

export function forward(entry: JsonObject, needed: readonly string[], { env }: Machine): EntrySetting[] {
  return needed
    .filter((name) => isForwarded(name, env) && !Object.hasOwn(objectOf(entry.env), name))
    .map((name) => [["env", name], `\${${name}}`]);
}
