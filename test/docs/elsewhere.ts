// Commands of the manual that need a network, a terminal or minutes. Each is given with the file that runs it, and the text there.
export const ELSEWHERE = [
  ["npm ci", ".ci/run", "npm ci"],
  ["npm test", ".ci/run", "npm test"],
  ["npm run check", ".ci/run", "npm run check"],
  ["npm install --global --install-links --ignore-scripts .", "test/install/install.test.ts", "README_INSTALL"],
  ["autorouter adopt", "test/adopt/every-harness.test.ts", '["adopt"], { terminals'],
  ["autorouter status --watch", "test/status/status.test.ts", '["status", "--watch"]'],
  ["autorouter serve --http", "test/support/http-host.ts", '["serve", "--http"'],
  ["autorouter logs notes --follow", "test/status/logs.test.ts", '"notes", "--follow"'],
  ["autorouter embeddings install", "test/model/local-model.test.ts", '"embeddings", "install"'],
  ["autorouter secret set tracker", "test/hosts/keychain.test.ts", '["secret", "set", name]'],
  ["autorouter secret list", "test/hosts/keychain.test.ts", '["secret", "list"]'],
  ["autorouter secret remove tracker", "test/hosts/keychain.test.ts", '["secret", "remove", "crm"]'],
  ["pi install /path/to/autorouter", "test/hosts/pi.test.ts", '["install", PACKAGE]'],
  ["/reload", "test/hosts/pi.test.ts", "no process outlives a reload"],
];
