// Walks the console's main paths. `tests/e2e/console/browser.rs` sets the scene and runs this.
import assert from "node:assert/strict";
import process from "node:process";
import { launch } from "./launch.js";

const { CONSOLE_URL, KEY, HOSTILE } = process.env;

const browser = await launch();
const page = await browser.newPage();
const link = (name) => page.getByRole("link", { name, exact: true }).first();
const press = (name) => page.getByRole("button", { name, exact: true }).click();
const shown = (text) => page.getByText(text, { exact: true }).first().waitFor();

// A blocked script or style shows as an error on the browser's console.
const faults = [];
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
page.on("request", (request) => request.url().startsWith(CONSOLE_URL) || faults.push(request.url()));

const visited = new Set();
page.on("load", () => visited.add(page.url()));

const paths = {
  async overview() {
    await page.goto(`${CONSOLE_URL}?period=day`);
    await page.locator("input:focus").pressSequentially(KEY);
    await page.keyboard.press("Enter");
    await page.waitForURL(`${CONSOLE_URL}?period=day`);
    assert.equal(await page.evaluate("document.cookie"), "");
    await shown(HOSTILE);
    while ((await page.locator("rect.uncertain").count()) === 0) await page.reload();
    assert.ok((await page.locator("rect.succeeded").boundingBox()).height > 10);

    await page.keyboard.press("Tab");
    assert.equal(await page.locator(":focus").textContent(), "Skip to content");
    await link("Providers").click();
    await shown("Sending");
  },

  async search() {
    await link("Connections").click();
    await shown("calendar");
    await page.getByLabel("Start of a name").fill(HOSTILE);
    await page.getByLabel("Status").selectOption("uncertain");
    await press("Search");
    await page.waitForURL(/status=uncertain/);
    assert.deepEqual(await page.getByRole("rowheader").allTextContents(), [HOSTILE]);
    assert.equal(await page.getByLabel("Start of a name").inputValue(), HOSTILE);
  },

  async incident() {
    await link("Incidents").click();
    await link("Outcome uncertain").click();
    for (const [action, result] of [["Acknowledge", "Acknowledged"], ["Resolve", "Resolved"]]) {
      await page.getByLabel("Note").fill(HOSTILE);
      await press(action);
      await shown(result);
    }
    await page.waitForLoadState();
    assert.deepEqual(await page.locator("blockquote").allTextContents(), [HOSTILE, HOSTILE]);
  },

  async resend() {
    await link(HOSTILE).click();
    await page.getByText("Resend the held token").press("Enter");
    assert.equal(await page.locator("h1").textContent(), HOSTILE);
    const titles = await page.locator(".timeline b").allTextContents();
    assert.deepEqual(titles.slice(2, 6), ["Uncertain", "Sent", "Requested", "Succeeded"]);
    await page.getByLabel("Note").fill(HOSTILE);
    await press("Send it once more");
    await shown("Resend allowed");
  },

  async revoke() {
    await link("Connections").click();
    await page.getByLabel("Owner").fill("payments");
    await press("Search");
    await page.waitForURL(/owner=payments/);
    await page.getByRole("rowheader").getByRole("link").click();
    await page.getByText("Revoke this connection").click();
    await page.getByLabel("Reason").selectOption("compromised");
    await press("Revoke");
    await shown("Token compromised");
  },

  async phone() {
    await page.setViewportSize({ width: 360, height: 740 });
    for (const url of [...visited]) {
      await page.goto(url);
      assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360, `${url} is too wide`);
      assert.equal(await page.locator("script, [onerror]").count(), 0, url);
    }
    await page.locator(".account summary").click();
    await page.getByLabel("Tenant").fill("acme");
    await press("Switch");
    await shown("No refreshes in this period.");
    await page.locator(".account summary").click();
    await press("Sign out");
    await shown("Sign in");
  },
};

try {
  for (const [name, walk] of Object.entries(paths)) {
    await walk();
    assert.deepEqual(faults, []);
    console.log(`passed: ${name}`);
  }
} finally {
  await browser.close();
}
