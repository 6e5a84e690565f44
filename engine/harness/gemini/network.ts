import { joinedEnv } from "../../base/environment.ts";
import { networkVariablesIn } from "../../base/http/network.ts";
import type { HarnessContext, Ruling } from "../harness.ts";
import { harnessNetwork } from "../harness-network.ts";
import { folderDotenv, userDotenv } from "./dotenv.ts";
import { withoutWithheld } from "./environment.ts";

/** The user's `.env` is read here too, since Gemini CLI withholds a CA file's name and a proxy that has a password. */
export function geminiNetwork(context: HarnessContext): Pick<Ruling, "network"> {
  return harnessNetwork(joinedEnv(context.machine, userDotenv(context)?.variables, context.machine.env));
}

/** Names a proxy or CA variable of this project that would not reach the router. */
export function networkFault(context: HarnessContext): string | undefined {
  const { path, variables = {} } = folderDotenv(context) ?? {};
  const name = networkVariablesIn(variables).find((it) => !(it in withoutWithheld(context, variables)));
  return name && `it is reached with ${name} from ${path}, which Gemini CLI keeps from the router`;
}
