import { availableParallelism } from "node:os";
import { measureAudit } from "../../bench/speed/audit-speed.ts";
import { measureCall } from "../../bench/speed/call-speed.ts";
import type { Measurement, SpeedOptions } from "../../bench/speed/measurement.ts";
import { measureRouter, measureSurface } from "../../bench/speed/router-speed.ts";
import { routerJobs } from "../../workers/router-jobs.ts";
import { type ExitCode, type Invocation, positiveInteger } from "../invocation.ts";
import { tableLines } from "../render/table.ts";

function figure(value: number, unit: string): string {
  return `${value.toFixed(unit === "tokens" || value >= 100 ? 0 : value >= 1 ? 1 : 3)} ${unit}`;
}

function rowOf({ name, value, unit, floor, megabytesPerSecond }: Measurement): string[] {
  const against = floor ? [`${(value / floor.value).toFixed(2)}x`, figure(floor.value, unit), floor.name] : [];
  const rate = megabytesPerSecond ? ` (${megabytesPerSecond.toFixed(0)} MB/s)` : "";
  return [name + rate, figure(value, unit), ...against];
}

async function measureAll(options: SpeedOptions, { terminal, pool }: Invocation): Promise<Measurement[]> {
  const steps: Record<string, () => Promise<Measurement | Measurement[]>> = {
    "indexing, start-up and search": () => measureRouter(options),
    "call overhead": () => measureCall(options),
    "the surface": () => measureSurface(options, routerJobs(pool).countTokens),
    "the audit": () => measureAudit(options),
  };
  const measurements: Measurement[] = [];
  for (const [name, measure] of Object.entries(steps)) {
    terminal.showProgress(`Measuring ${name}`);
    measurements.push(...[await measure()].flat());
  }
  return measurements;
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const toolCount = positiveInteger(invocation, "tools") ?? 10_000;
  const runs = positiveInteger(invocation, "runs") ?? 21;
  const megabytes = positiveInteger(invocation, "mb") ?? 200;
  const { terminal, entry } = invocation;
  const measurements = await measureAll({ entry, toolCount, megabytes, runs }, invocation);
  const setting = { tools: toolCount, runs, node: process.version, cores: availableParallelism() };
  if (invocation.switches.has("json")) {
    const withRatios = measurements.map((one) => ({ ...one, ratio: one.floor && one.value / one.floor.value }));
    terminal.printJson({ ...setting, measurements: withRatios });
  } else {
    terminal.print(`${toolCount} tools, medians of ${runs} runs, Node ${setting.node}, ${setting.cores} cores\n`);
    terminal.print(
      tableLines([["Measure", "autorouter", "Ratio", "Floor", ""], ...measurements.map(rowOf)], [0, 4]).join("\n"),
    );
  }
  return 0;
}
