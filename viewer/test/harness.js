// Starts gpuline view and a browser, as a user would: Chromium, or Firefox if TEST_BROWSER says so.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium, firefox } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
process.env.GPULINE_CACHE_SIZE = "0";

export const BUILD = resolve(ROOT, process.env.GPULINE_BUILD ?? "build");
export const GPULINE = `${BUILD}/bin/gpuline`;
export const CORPUS = resolve(ROOT, "../shared/corpus");

export function gpuline(...words) {
  return execFileSync(GPULINE, words, { encoding: "utf8", maxBuffer: 1 << 30, stdio: "pipe" });
}

export const IS_FIREFOX = process.env.TEST_BROWSER === "firefox";

const which = (program) => execFileSync("which", [program], { encoding: "utf8" }).trim();

/** Playwright is held at 1.64: 1.66 sends emulation.setMediaFeaturesOverride, which Firefox 153 does not know. */
export function launchBrowser({ colorScheme, downloadsPath } = {}) {
  if (IS_FIREFOX)
    return firefox.launch({
      channel: "moz-firefox", // an unpatched one, over WebDriver BiDi
      executablePath: process.env.FIREFOX ?? which("firefox-esr"),
      downloadsPath,
      firefoxUserPrefs: {
        // With no names to look up and no proxy, its own services reach nothing.
        "network.dns.disabled": true,
        "network.trr.mode": 5,
        "network.proxy.type": 0,
        // Playwright cannot set this for one page.
        "layout.css.prefers-color-scheme.content-override": colorScheme === "dark" ? 0 : 1,
        "ui.useOverlayScrollbars": 1, // they take no width, as in a headless Chromium
      },
      env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: "1" }, // it aborts rather than connect elsewhere
    });
  return chromium.launch({
    // The full browser draws a toolbar for each page, which costs more than most tests.
    executablePath: process.env.CHROMIUM ?? which("chromium-headless-shell"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}

export async function serve(...words) {
  const server = spawn(GPULINE, ["view", "--no-open", ...words], { stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(server, "exit");
  const [url] = await Promise.race([once(createInterface(server.stdout), "line"), exited]);
  if (typeof url !== "string") throw new Error(`gpuline view ended with status ${url}`);
  async function stop() {
    server.kill("SIGINT");
    return (await exited)[0];
  }
  return { url, stop };
}
