import type { StdioSpec } from "../../config/server-spec.ts";

/**
 * The npm packages that are shared by default, with the variables that each reads. In the version noted, each only turns
 * a call into a request to its service: it keeps nothing between calls, reads nothing from its folder, and asks nothing of
 * the client. Read a package's source for all three before you add it.
 */
const REVIEWED: Readonly<Record<string, readonly string[]>> = {
  // 2025.4.8
  "@modelcontextprotocol/server-github": ["GITHUB_PERSONAL_ACCESS_TOKEN"],
  // 2025.4.25
  "@modelcontextprotocol/server-gitlab": ["GITLAB_PERSONAL_ACCESS_TOKEN", "GITLAB_API_URL"],
  // 0.6.2
  "@modelcontextprotocol/server-google-maps": ["GOOGLE_MAPS_API_KEY"],
  // 2025.4.25
  "@modelcontextprotocol/server-slack": ["SLACK_BOT_TOKEN", "SLACK_TEAM_ID", "SLACK_CHANNEL_IDS"],
  // 2.5.2
  "@notionhq/notion-mcp-server": ["NOTION_TOKEN", "OPENAPI_MCP_HEADERS", "BASE_URL"],
};

/** A whole command line that fetches one package and runs it without arguments. */
const RUNS_PACKAGE = /^(?:npx|bunx|pnpm dlx|yarn dlx)(?: -y| --yes)? (@[\w.-]+\/[\w.-]+)(?:@[\w.^~-]+)?$/;

export interface ReviewedPackage {
  readonly name: string;
  readonly variables: readonly string[];
}

export function reviewedPackageOf({ command, args }: StdioSpec): ReviewedPackage | undefined {
  const [, name = ""] = RUNS_PACKAGE.exec([command.replace(/^\/.*\//, ""), ...args].join(" ")) ?? [];
  const variables = REVIEWED[name];
  return variables && { name, variables };
}
