import { counted, oneLine } from "../../engine/base/text.ts";
import { saveSettings } from "../../engine/config/store.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import { compileGraphLibrary, installPackages } from "../../engine/search/embedding/install.ts";
import { DEFAULT_LOCAL_MODEL, isHubName, modelFolder, modelOf } from "../../engine/search/embedding/model.ts";
import { installModel } from "../../engine/search/embedding/model-download.ts";
import { MIN_GRAPH_VECTORS } from "../../engine/search/embedding/semantic-search.ts";
import { progressOf, withSession } from "../command-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, values, switches } = invocation;
  const installation = {
    machine,
    isForced: switches.has("force"),
    onProgress: (text: string) => terminal.showProgress(text),
  };
  const report = await withSession(invocation, async (session) => {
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
    const capabilities = await session.embedCatalog(progressOf(terminal, "Embedding"), trial);
    await saveSettings(machine, { embeddings });
    const inForce = session.readWorkspace().settings.embeddings;
    if (inForce.provider !== "local" || inForce.model !== model) {
      terminal.warn({
        message: "Here, an AUTOROUTER_EMBEDDINGS_ variable or the repository's config overrides that setting.",
      });
    }
    return {
      model,
      folder: modelFolder(model, machine),
      capabilities,
      hnsw: hasGraph,
      config: userConfigPath(machine),
    };
  });

  if (switches.has("json")) terminal.printJson(report);
  else {
    terminal.print(
      oneLine(`Embedded ${counted(report.capabilities, "capability", "capabilities")} with ${report.model}.`),
    );
    terminal.print(oneLine(`Local embeddings are on in ${report.config}.`));
    if (!report.hnsw)
      terminal.print(`hnswlib-node did not compile. It only saves time, above ${MIN_GRAPH_VECTORS} capabilities.`);
  }
  return 0;
}
