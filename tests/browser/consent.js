// A user who follows a consent link to oidc-provider, and then opens the link again.
// Usage: node consent.js LINK allow|deny
// Prints the heading of the page at which each visit ends.
import { argv } from "node:process";
import { launch } from "./launch.js";

const [link, choice] = argv.slice(2);
const browser = await launch();
try {
  const page = await browser.newPage();
  const heading = () => page.locator("h1").filter({ hasNotText: "Connecting" }).textContent();

  await page.goto(link);
  if (choice === "allow") {
    await page.locator("[name=login]").fill("ada");
    await page.locator("[name=password]").fill("any");
    await page.getByRole("button", { name: "Sign-in" }).click();
    await page.getByRole("button", { name: "Continue" }).click();
  } else {
    await page.getByRole("link", { name: "Cancel" }).click();
  }
  await page.waitForURL("**/callback/oidc?*");
  const result = await heading();

  await page.goto(link);
  console.log(JSON.stringify([result, await heading()]));
} finally {
  await browser.close();
}
