// Checks workflow files with GitHub's own parser. Usage: node check-workflows.mjs PARSER_PACKAGE FILE...
import { readFileSync } from "node:fs";
import { registerHooks } from "node:module";
import { pathToFileURL } from "node:url";

// The package is made for bundlers, and imports its schema without the attribute that Node demands.
registerHooks({
  load: (url, context, next) =>
    next(url, url.endsWith(".json") ? { ...context, importAttributes: { type: "json" } } : context),
});

const [parserPackage, ...files] = process.argv.slice(2);
const parser = await import(pathToFileURL(`${parserPackage}/dist/index.js`));
for (const name of files) {
  const file = { name, content: readFileSync(name, "utf8") };
  const { context, value } = parser.parseWorkflow(file, new parser.NoOperationTraceWriter());
  if (value) await parser.convertWorkflowTemplate(context, value);
  for (const error of context.errors.getErrors()) {
    console.error(error.message);
    process.exitCode = 1;
  }
}
