// Opens a trace in Perfetto's own page, which scripts/install-perfetto puts under build/perfetto.
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { createServer } from "node:http";
import { extname } from "node:path";
import { BUILD } from "./harness.js";

const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".wasm": "application/wasm",
};
/** The page would otherwise look for analytics, and for a trace processor on another port. */
const POLICY = "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'";

export async function servePerfetto() {
  const server = createServer((request, response) => {
    const path = new URL(request.url, "http://localhost").pathname.replace(/\/$/, "/index.html");
    response.setHeader("Content-Security-Policy", POLICY);
    response.setHeader("Content-Type", TYPES[extname(path)] ?? "application/octet-stream");
    createReadStream(`${BUILD}/perfetto${path}`)
      .on("error", () => response.writeHead(404).end())
      .pipe(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    stop: () => server.close().closeAllConnections(),
  };
}

/** Chooses the file as a user would, and waits until the rows are there and no query for them is left. */
export async function openInPerfetto(page, url, trace) {
  await page.goto(url);
  await page.setInputFiles("input.trace_file", trace);
  await page.waitForFunction(
    () => document.querySelector(".track-group-panel") && !document.querySelector(".progress-anim"),
    null,
    { timeout: 0 },
  );
}
