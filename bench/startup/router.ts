import { ENTRY } from "../calls/rig.ts";
import { type Finding, ratio } from "../finding.ts";
import type { Measurement } from "../speed/measurement.ts";
import { searchProcesses, startUp, withCatalog } from "../speed/router-speed.ts";

const RUN = { entry: ENTRY, runs: 41 };

function againstFloor(name: string, { value, floor }: Measurement, atMost?: number): Finding {
  return ratio(name, [value, floor?.value ?? Number.NaN], atMost);
}

export async function start(): Promise<Finding[]> {
  const [time, memory] = await withCatalog({ ...RUN, toolCount: 10_000 }, startUp);
  const detail = `where that server has ${memory.floor?.value.toFixed(0)} MiB`;
  return [
    againstFloor("Start to tools/list, 10,000 tools, against a bare Node server", time, 2.5),
    { name: "Idle memory", value: memory.value, unit: "MiB", atMost: 60, detail },
  ];
}

async function searchOf(toolCount: number, atMost: number): Promise<Finding[]> {
  const [usual, afterChange] = await withCatalog({ ...RUN, toolCount }, searchProcesses);
  return [
    againstFloor(`Whole search process, ${toolCount.toLocaleString("en")} tools, against an empty Node`, usual, atMost),
    againstFloor("The same, first after a config file has changed", afterChange),
  ];
}

export async function search(): Promise<Finding[]> {
  return [...(await searchOf(10_000, 2)), ...(await searchOf(100_000, 3))];
}
