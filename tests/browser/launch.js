// Starts the system's Chromium, headless, for the tests that need a real browser.
import { existsSync } from "node:fs";
import path from "node:path";
import process from "node:process";
import { chromium } from "playwright-core";

const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  // Tests only ever reach loopback, whatever a page or the browser itself asks for.
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
];

/** A Playwright `Browser` with an empty profile. The caller closes it. */
export function launch() {
  const executablePath = (process.env.PATH ?? "")
    .split(path.delimiter)
    .map((directory) => path.join(directory, "chromium"))
    .find(existsSync);
  if (!executablePath) throw new Error("chromium is not on PATH: run tests/install");
  return chromium.launch({ executablePath, args: FLAGS });
}
