// Lint, for `npm run check`: what the manual links to or names must exist.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { test } from "node:test";
import { ROOT } from "../support/sandbox.ts";
import { anchorsIn, codeSpansOf, PAGES, proseOf, textOf } from "./pages.ts";

test("every link in the manual leads to a page and a heading", () => {
  const broken = PAGES.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? posix.join(posix.dirname(page), file) : page;
      return existsSync(join(ROOT, target)) && (!anchor || anchorsIn(proseOf(target)).includes(anchor))
        ? []
        : `${page}: ${link}`;
    }),
  );
  assert.deepEqual(broken, []);
});

test("the README links every page", () => {
  assert.deepEqual(
    PAGES.filter((page) => page !== "README.md" && !proseOf("README.md").includes(`(${page})`)),
    [],
  );
});

test("every source file that the manual names exists", () => {
  const paths = PAGES.flatMap(codeSpansOf).filter((span) =>
    /^(bench|cli|engine|scripts|test|wasm|workers)\/[\w./-]*$/.test(span),
  );
  assert.deepEqual(
    paths.filter((path) => !/[A-Z]{3}/.test(path) && ![path, `${path}.ts`].some((it) => existsSync(join(ROOT, it)))),
    [],
  );
});

test("every test that is cited for an invariant exists", () => {
  const cited = [...textOf("CONTRIBUTING.md").matchAll(/^- `(test\/.*)`: "(.*)"$/gm)];
  assert.ok(cited.length >= 3);
  assert.deepEqual(
    cited.filter(([, file, title]) => !textOf(file).includes(title)).map(([line]) => line),
    [],
  );
});
