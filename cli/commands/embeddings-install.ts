import { counted, oneLine } from "../../engine/base/text.ts";
import { saveSettings } from "../../engine/config/store.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import { compileGraphLibrary, installPackages } from "../../engine/search/embedding/install.ts";
import { DEFAULT_LOCAL_MODEL, isHubName, modelFolder, modelOf } from "../../engine/search/embedding/model.ts";
import { installModel } from "../../engine/search/embedding/model-download.ts";
import { MIN_GRAPH_VECTORS } from "../../engine/search/embedding/semantic-search.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { print, printJson, showProgress, warn } from "../render/output.ts";
import { showEmbeddingProgress, withSession } from "../runtime-wiring.ts";

export async function run({ machine, values, switches }: Invocation): Promise<ExitCode> {
  const installation = { machine, isForced: switches.has("force"), onProgress: showProgress };
  const report = await withSession(machine, async (session) => {
    const configured = session.workspace.settings.embeddings;
    const given = values.model || (configured.provider === "local" && configured.model) || DEFAULT_LOCAL_MODEL;
    const model = isHubName(given) ? given : modelFolder(given, machine);
    const embeddings = { provider: "local", model } as const;
    await installModel(model, installation);
    // This throws if the folder holds no model, so it is called before the slow steps.
    modelOf(embeddings, machine);
    await installPackages(installation);
    const hasGraph = await compileGraphLibrary(installation, process.execPath);
    // The setting is saved only once the model has been seen to work.
    const workspace = session.readWorkspace();
    const trial = { ...workspace, machine, settings: { ...workspace.settings, embeddings } };
    const capabilities = await session.embedCatalog(showEmbeddingProgress, trial);
    await saveSettings(machine, { embeddings });
    const inForce = session.readWorkspace().settings.embeddings;
    if (inForce.provider !== "local" || inForce.model !== model) {
      warn({ message: "Here, an AUTOROUTER_EMBEDDINGS_ variable or the repository's config overrides that setting." });
    }
    return {
      model,
      folder: modelFolder(model, machine),
      capabilities,
      hnsw: hasGraph,
      config: userConfigPath(machine),
    };
  });

  if (switches.has("json")) printJson(report);
  else {
    print(oneLine(`Embedded ${counted(report.capabilities, "capability", "capabilities")} with ${report.model}.`));
    print(oneLine(`Local embeddings are on in ${report.config}.`));
    if (!report.hnsw)
      print(`hnswlib-node did not compile. It only saves time, above ${MIN_GRAPH_VECTORS} capabilities.`);
  }
  return 0;
}
