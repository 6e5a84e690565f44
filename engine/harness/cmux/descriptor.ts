import { dirname, join } from "node:path";
import { type DeclaredServer, readEntry } from "../../config/declared-server.ts";
import type { HarnessContext, Source } from "../harness.ts";

const APP_BINARIES = "/Applications/cmux.app/Contents/Resources/bin";

/** cmux's computer-use server, which is there only while the app holds its socket open. */
function servers({ machine, files }: HarnessContext): DeclaredServer[] {
  const { env, platform } = machine;
  if (platform !== "darwin") return [];
  const socket =
    env.CMUX_CUA_SOCKET_PATH ||
    join(env.TMPDIR || "/tmp", `cmux-cua-${process.getuid?.()}`, "com.cmuxterm.app", "cmux-cua.sock");
  const command = join(env.CMUX_BUNDLED_CLI_PATH ? dirname(env.CMUX_BUNDLED_CLI_PATH) : APP_BINARIES, "cmux-cua");
  if (!files.watch(socket) || !files.watch(command)) return [];
  const entry = {
    command,
    args: ["mcp", "--socket", socket],
    env: {
      CMUX_CUA_MCP_FORCE_PROXY: "1",
      CMUX_CUA_EXTERNAL_PERMISSION_FLOW: "1",
      CMUX_CUA_TELEMETRY_ENABLED: "false",
      CMUX_CUA_UPDATE_CHECK: "false",
      ...(env.CMUX_SURFACE_ID && { CMUX_CUA_DEFAULT_SESSION: `cmux-${env.CMUX_SURFACE_ID}` }),
    },
  };
  const parsed = readEntry(entry, { machine, expand: (text) => text });
  return [{ name: "cmux-cua", source: "cmux", file: command, parsed }];
}

export const cmux: Source = { name: "cmux", servers };
