import { isDeepStrictEqual } from "node:util";
import { type JsonObject, listOf, objectOf } from "../../engine/base/formats/json.ts";
import { countTokens } from "../../workers/tokenizer.ts";
import { ENTRY, type Rig } from "../calls/rig.ts";
import { type Finding, ratio } from "../finding.ts";
import { directly, ECHO_SERVER, echoMs, throughRouter } from "../speed/call-speed.ts";
import { elapsedMs, sideBySide } from "../speed/measurement.ts";
import { joinTask } from "./join-task.ts";

const RUNS = 41;
const CALLS = 100;

/** What each way adds to a model's context: its calls' inputs, a script's code included, and their results. */
async function tokensOfJoin(rig: Rig, ordersEach: number): Promise<[script: number, calls: number]> {
  const { servers, calls, code, expected } = joinTask(rig.home.dir, ordersEach);
  rig.home.configure({ servers });
  const router = await rig.direct([ENTRY]);
  const use = async (name: string, input: JsonObject): Promise<{ tokens: number; last: string }> => {
    const { content, isError } = await router.request("tools/call", { name, arguments: input });
    const texts = listOf(content).map((block) => String(objectOf(block).text));
    if (isError) throw new Error(`${name} failed: ${texts.join(" ")}`);
    return { tokens: countTokens(JSON.stringify(input)) + countTokens(texts.join("\n")), last: texts.at(-1) ?? "" };
  };
  const script = await use("run_script", { code });
  if (!isDeepStrictEqual(JSON.parse(script.last), expected)) throw new Error(`The script returned ${script.last}`);
  let oneByOne = 0;
  for (const call of calls) oneByOne += (await use("call_capability", call)).tokens;
  return [script.tokens, oneByOne];
}

export async function scriptTokens(rig: Rig): Promise<Finding[]> {
  return [
    ratio(
      "Tokens of a script, against its 20 calls of 20 rows one by one",
      await tokensOfJoin(rig, 20),
      0.05,
      "tokens",
    ),
    ratio("The same with 3 rows in each", await tokensOfJoin(rig, 3), undefined, "tokens"),
  ];
}

export async function scriptSpeed(rig: Rig): Promise<Finding[]> {
  const router = await rig.router({ echo: [rig.home.write("echo.cjs", ECHO_SERVER)] });
  const code = `let right = 0;
    for (let at = 0; at < ${CALLS}; at++) right += (await call("mcp:echo/echo", { text: "echo " + at })).text === "echo " + at;
    return right;`;
  const script = async (): Promise<void> => {
    const answer = await directly(router)("run_script", { code });
    if (answer !== String(CALLS)) throw new Error(`The script returned: ${answer}`);
  };
  const oneByOne = (): Promise<number> => elapsedMs(() => echoMs(throughRouter(router, "echo"), CALLS));
  await oneByOne();
  const first = await elapsedMs(script);
  const warm = await sideBySide(RUNS, () => elapsedMs(script), oneByOne);
  return [
    ratio("A warm script of 100 small calls, against those calls", warm, 2),
    { name: "A session's first such script", value: first, unit: "ms" },
  ];
}
