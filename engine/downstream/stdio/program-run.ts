export { inScratchFolder, runProgram, withoutEnvSecrets } from "../../processes/program-run.ts";
