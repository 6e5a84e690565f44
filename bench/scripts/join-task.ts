// A task for one script or twenty calls: the sum of open orders by customers' tier, from two real servers.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sumOf } from "../../engine/audit/model/statistics.ts";
import type { JsonObject } from "../../engine/base/formats/json.ts";
import { groupBy } from "../../engine/base/group.ts";
import { officialServer } from "../calls/rig.ts";
import { Random } from "../generated/random.ts";

const CUSTOMERS = 19;

export interface JoinTask {
  /** The entries of `server-memory`, which has the customers, and `server-filesystem`, which has each one's orders. */
  readonly servers: JsonObject;
  /** The calls that the script makes. */
  readonly calls: readonly { readonly id: string; readonly arguments: JsonObject }[];
  readonly code: string;
  /** What the script must return, worked out from the data. */
  readonly expected: JsonObject;
}

const CODE = `const { entities } = (await call("mcp:crm/read_graph")).data;
const open = {};
for (const { name, observations: [tier] } of entities) {
  const { text } = await call("mcp:files/read_text_file", { path: "orders/" + name + ".json" });
  for (const order of JSON.parse(text)) if (order.status === "open") open[tier] = (open[tier] ?? 0) + order.cents;
}
return open;`;

/** Writes the task's data into `dir`. */
export function joinTask(dir: string, ordersEach = 20): JoinTask {
  const random = new Random(1);
  const customers = Array.from({ length: CUSTOMERS }, (_, at) => ({
    name: `customer-${at + 1}`,
    tier: random.pick(["gold", "silver", "bronze"]),
    orders: Array.from({ length: ordersEach }, (_, order) => ({
      id: `order-${at + 1}-${order + 1}`,
      date: `2026-11-${10 + order}`,
      item: random.pick(["desk lamp", "office chair", "notebook", "monitor arm", "cable tray"]),
      status: order === 0 ? "open" : random.pick(["open", "shipped", "delivered"]),
      cents: Math.ceil(random.next() * 50_000),
    })),
  }));
  const [folder, memory] = [join(dir, "orders"), join(dir, "customers.jsonl")];
  mkdirSync(folder, { recursive: true });
  for (const { name, orders } of customers) writeFileSync(join(folder, `${name}.json`), JSON.stringify(orders));
  const entities = customers.map(({ name, tier }) => ({
    type: "entity",
    name,
    entityType: "customer",
    observations: [tier],
  }));
  writeFileSync(memory, entities.map((entity) => JSON.stringify(entity)).join("\n"));

  const open = customers.flatMap(({ tier, orders }) =>
    orders.flatMap((it) => (it.status === "open" ? { tier, ...it } : [])),
  );
  const byTier = [...groupBy(open, ({ tier }) => tier)];
  return {
    servers: {
      crm: { command: process.execPath, args: [officialServer("memory")], env: { MEMORY_FILE_PATH: memory } },
      files: { command: process.execPath, args: [officialServer("filesystem"), dir] },
    },
    calls: [
      { id: "mcp:crm/read_graph", arguments: {} },
      ...customers.map(({ name }) => ({ id: "mcp:files/read_text_file", arguments: { path: `orders/${name}.json` } })),
    ],
    code: CODE,
    expected: Object.fromEntries(byTier.map(([tier, orders]) => [tier, sumOf(orders, ({ cents }) => cents)])),
  };
}
