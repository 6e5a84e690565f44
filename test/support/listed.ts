import { offering } from "./offering.ts";
import { reindex } from "./runtime.ts";
import { sandbox } from "./sandbox.ts";

/** A tool's definition. `more` adds to it, or replaces its schema. */
export function tool(name, description = `Does ${name}`, properties = {}, more = {}) {
  return { name, description, inputSchema: { type: "object", properties }, ...more };
}

/** An offering server that announces its changes and sums up its calls, whose arguments `calls` gives too. */
export function listed(box, tools) {
  const manner = { announces: true, summarises: true };
  const server = offering(box, tools, manner);
  return {
    ...server,
    offer: (next) => server.offer(next, manner),
    calls: () => server.events("call").map(({ name, args }) => ({ name, args })),
  };
}

/** Installs a Claude Code plugin with `files`, by their paths inside it. */
export function installPlugin(box, name, files) {
  const root = `~/.claude/plugins/cache/market/${name}/1.0.0`;
  box.write(`${root}/.claude-plugin/plugin.json`, { name });
  for (const [path, content] of Object.entries(files)) box.write(`${root}/${path}`, content);
  const install = { scope: "user", installPath: box.path(root), version: "1.0.0" };
  box.write("~/.claude/plugins/installed_plugins.json", { version: 2, plugins: { [`${name}@market`]: [install] } });
  box.write("~/.claude/settings.json", { enabledPlugins: { [`${name}@market`]: true } });
  return box.path(root);
}

/** A sandbox with one listed server, `srv`, in a warm catalog. `configure` replaces the other settings. */
export async function routed(t, tools, settings = {}) {
  const box = sandbox(t);
  const server = listed(box, tools);
  const configure = (more) => box.config({ selector: { mode: "off" }, servers: { srv: server.entry }, ...more });
  configure(settings);
  await reindex(box);
  return { box, server, configure };
}

/** The names of the servers' tools in a tool list. */
export const realNames = (tools) => tools.map(({ name }) => name).filter((name) => name.includes("__"));
