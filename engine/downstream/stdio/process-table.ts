export type { Footprint } from "../../processes/process-table.ts";
