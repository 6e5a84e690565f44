import type { ScanJob, ScannedRange } from "../../engine/audit/read/range-reader.ts";
import { scanRanges } from "../../engine/audit/read/range-reader.ts";
import { job } from "../job.ts";

export default job((input: ScanJob): Promise<ScannedRange[]> => scanRanges(input));
