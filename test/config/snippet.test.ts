import assert from "node:assert/strict";
import { test } from "node:test";
import { serversInSnippet } from "../../engine/config/new-servers.ts";

const NAMED = '"db": {"command": "run", "args": [3.10]}';

test("a snippet reads the same in each form that READMEs give", () => {
  for (const snippet of [
    NAMED,
    `// in your settings\n${NAMED},`,
    `"mcpServers": {${NAMED}}`,
    `{"inputs": [], "servers": {${NAMED}}}`,
    `{"mcp": {"servers": {${NAMED}}}}`,
    `{"mcpServers": {}, "servers": {${NAMED}}}`,
    `\`\`\`json\r\n{"mcpServers": {${NAMED}}}\r\n\`\`\`\r\n`,
  ]) {
    assert.deepEqual([...serversInSnippet(snippet)], [["db", { command: "run", args: ["3.10"] }]], snippet);
  }
});

test("a snippet that would be read in part is refused, with the cause", () => {
  for (const [snippet, message] of [
    [`${NAMED},\n${NAMED}`, /:2:1: "db" is given twice/],
    [`${NAMED}, "web": {"serverUrl": "https://web.example"}`, /"web" is not a server .*it has serverUrl/],
    ["", /holds no server/],
  ]) {
    assert.throws(() => serversInSnippet(snippet), { message });
  }
});
