// Starts gpuline view and Chromium, as a user would.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
process.env.GPULINE_CACHE_SIZE = "0";

export const BUILD = resolve(ROOT, process.env.GPULINE_BUILD ?? "build");
export const GPULINE = `${BUILD}/bin/gpuline`;
export const CORPUS = resolve(ROOT, "../shared/corpus");

export function gpuline(...words) {
  return execFileSync(GPULINE, words, { encoding: "utf8", maxBuffer: 1 << 30, stdio: "pipe" });
}

export function launchBrowser() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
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
