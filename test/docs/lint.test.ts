// Delete this file once `npm run check` runs these two.
import "./links.lint.ts";
import "./reference.lint.ts";
