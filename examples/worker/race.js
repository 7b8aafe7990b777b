// Runs the Worker in several isolates of a local workerd, calls them all at once, and prints their answers.
// The Worker's settings come from the environment.

import process from "node:process";

import { Log, LogLevel, Miniflare } from "miniflare";

const ISOLATES = 8;

const names = Array.from({ length: ISOLATES }, (_, number) => `isolate-${number}`);
const settings = ["LEDGER_URL", "LEDGER_KEY", "CONNECTION", "API_URL"].map((name) => {
  const value = process.env[name];
  if (!value) throw new Error(`set ${name}`);
  return [name, value];
});

const runtime = new Miniflare({
  // Or it would download a sample `request.cf` from Cloudflare.
  cf: false,
  log: new Log(LogLevel.NONE),
  workers: names.map((name) => ({
    name,
    modules: true,
    modulesRoot: import.meta.dirname,
    scriptPath: `${import.meta.dirname}/worker.js`,
    compatibilityDate: "2026-04-01",
    bindings: Object.fromEntries(settings),
    routes: [`*/${name}`],
  })),
});

try {
  const responses = await Promise.all(names.map((name) => runtime.dispatchFetch(`http://localhost/${name}`)));
  for (const response of responses) console.log(response.status, await response.text());
} finally {
  await runtime.dispose();
}
