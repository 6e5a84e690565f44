import type { ScanJob, ScanResults } from "../../engine/audit/read/range-reader.ts";
import { job } from "../job.ts";
import { countTokens } from "../tokenizer.ts";
import { runScanJob } from "../transcript-job.ts";

export default job((input: ScanJob): Promise<ScanResults> => runScanJob(input, countTokens));
