// Imports go one way: down FOLDERS, and inside the engine only to an earlier row of ENGINE.
const FOLDERS = ["cli", "bench", "workers", "engine", "wasm"];
const ENGINE = [
  ["base"],
  ["capability"],
  ["config"],
  ["processes"],
  ["secrets"],
  ["harness", "accounts", "auth"],
  ["workspace", "downstream"],
  ["search", "results", "script", "audit"],
  ["catalog"],
  ["setup"],
  ["runtime"],
  ["session"],
  ["mcp", "status"],
];

const forbid = (name, from, to) => ({ name, severity: "error", from, to });

module.exports = {
  forbidden: [
    ...FOLDERS.map((folder, at) =>
      forbid(
        `${folder}-imports-downward`,
        { path: `^${folder}/` },
        { path: `^(${["test", "scripts", ...FOLDERS.slice(0, at)].join("|")})/` },
      ),
    ),
    ...ENGINE.flatMap((row, at) =>
      row.map((area) =>
        forbid(
          `engine-${area}-imports-downward`,
          { path: `^engine/${area}/` },
          { path: "^engine/", pathNot: `^engine/(${[area, ...ENGINE.slice(0, at).flat()].join("|")})/` },
        ),
      ),
    ),
    forbid("engine-area-has-a-layer", { path: "^engine/", pathNot: `^engine/(${ENGINE.flat().join("|")})/` }, {}),
    forbid("engine-starts-no-threads", { path: "^engine/" }, { path: "^(node:)?worker_threads$|/piscina/" }),
    forbid("no-cycles", {}, { circular: true }),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "require", "node"] },
  },
};
