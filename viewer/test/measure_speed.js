// For `make bench`: prints timings on a trace as JSON. `measure_speed.js TRACE [WHAT]`, with one of MEASURES.
// A browser is already running, with an empty page and nothing cached, when the clock starts.
import { readFileSync } from "node:fs";
import { launchBrowser, serve } from "./harness.js";
import { openInPerfetto, servePerfetto } from "./perfetto_page.js";

const MOVES = [..."wwwwwwwwwwdddddwwwwwwwwwwaaaaawwwwwwwwwwdddddssssssssssdddddssssssssssaaaaassssssssss"];
const [trace, what = "moving"] = process.argv.slice(2);
const SETTLE_MS = 1000;
const EDITIONS = 10;
const percentile95 = (values) => values.sort((a, b) => a - b)[Math.ceil(values.length * 0.95) - 1];

async function residentMegabytes(browser) {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const sizes = processInfo
    .filter(({ type }) => type === "renderer")
    .map(({ id }) => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${id}/status`, "utf8"))[1]));
  return Math.max(...sizes) / 1000;
}

async function inEmptyPage(measure) {
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage({ viewport: { width: 1600, height: 900 } });
    // The page says when it has its picture, since polling for that would take time from it.
    await page.addInitScript(() =>
      new PerformanceObserver((marks) => marks.getEntries().forEach(({ name }) => console.log(name))).observe({
        type: "mark",
      }),
    );
    await page.waitForTimeout(SETTLE_MS);
    return await measure(page, browser);
  } finally {
    await browser.close();
  }
}

/** From the start of `gpuline view`, so with the import. */
async function openViewer(page, trace) {
  const start = performance.now();
  const shown = page
    .waitForEvent("console", { predicate: (message) => message.text() === "first picture", timeout: 0 })
    .then(() => performance.now() - start);
  const { url, stop } = await serve(trace);
  await page.goto(url);
  return { first_ms: await shown, stop };
}

async function measureOpening(page) {
  const { first_ms, stop } = await openViewer(page, trace);
  await stop();
  return { first_ms };
}

async function measureMoving(page, browser) {
  const measures = (name) =>
    page.evaluate((name) => performance.getEntriesByName(name).map((entry) => entry.duration), name);
  const { first_ms, stop } = await openViewer(page, trace);
  await page.mouse.move(900, 30);
  for (const key of MOVES) {
    await page.keyboard.press(key);
    await page.waitForTimeout(150);
  }
  const result = {
    first_ms,
    answer_ms: percentile95(await measures("load")),
    draw_ms: percentile95(await measures("paint")),
    page_mb: await residentMegabytes(browser),
  };
  await stop();
  return result;
}

/** For each of a run's editions: when it was on the screen, and the time of its last event, in seconds. */
async function measureFollowing(page) {
  const { url, stop } = await serve(trace);
  const screens = [];
  await page.goto(url);
  while (screens.length < EDITIONS) {
    const answer = page.waitForResponse(/api\/edition/);
    await page.waitForEvent("console", (message) => message.text() === "new edition");
    const came = Number(process.hrtime.bigint());
    const { trace, to_ns } = await (await answer).json();
    screens.push([came / 1e9, (Number(trace.origin_ns) + to_ns) / 1e9]);
  }
  await stop();
  return screens;
}

async function measurePerfetto(page) {
  const { url, stop } = await servePerfetto();
  const start = performance.now();
  await openInPerfetto(page, url, trace);
  const first_ms = performance.now() - start;
  stop();
  return { first_ms };
}

async function measureDevTools() {
  const { analyzeTrace } = await import("@paulirish/trace_engine/analyze-trace.mjs");
  const start = performance.now();
  await analyzeTrace(trace);
  return { first_ms: performance.now() - start };
}

const MEASURES = {
  opening: () => inEmptyPage(measureOpening),
  moving: () => inEmptyPage(measureMoving),
  following: () => inEmptyPage(measureFollowing),
  perfetto: () => inEmptyPage(measurePerfetto),
  devtools: measureDevTools,
};
console.log(JSON.stringify(await MEASURES[what]()));
