// Loaded first in every Node process and thread of the macOS imitation.
const { appendFileSync, realpathSync } = require("node:fs");
const { basename } = require("node:path");
const { isMainThread } = require("node:worker_threads");

Object.defineProperty(process, "platform", { value: "darwin" });
// Without /proc, Linux's Node gives the path by which it was started. On macOS it resolves the links.
process.execPath = realpathSync(process.execPath);
appendFileSync("/proc/preloaded", `${process.pid} ${isMainThread ? basename(process.argv[1] ?? "") : "thread"}\n`);
