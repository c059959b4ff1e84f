// What the browser tests share: a page on a trace, and where things are on it.
import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gpuline, IS_FIREFOX, launchBrowser, serve } from "./harness.js";

export const LABELS_WIDTH = 230;
export const FIRST_ROW_Y = 74;
export const ROW_PITCH = 25;
export const scratch = mkdtempSync(`${tmpdir()}/gpuline-test-`);
const DOWNLOADS = mkdtempSync(`${scratch}/downloads-`);

const browsers = new Map();
const servers = new Map();
after(async () => {
  for (const browser of browsers.values()) await browser.close();
  for (const server of servers.values()) assert.equal(await server.stop(), 0);
  rmSync(scratch, { recursive: true });
});

export const listed = (...words) => JSON.parse(gpuline("list", "--json", ...words)).spans;
export const hash = (page) => new URLSearchParams(new URL(page.url()).hash.slice(1));
export const digits = (text) => Number(text.split(" ")[0].replaceAll(",", ""));

export function writeTrace(name, events, properties = {}) {
  writeFileSync(`${scratch}/${name}`, JSON.stringify({ traceEvents: events, ...properties }));
  return `${scratch}/${name}`;
}

/** Waits until `read` gives `expected`. */
export async function becomes(read, expected) {
  for (let tries = 0; ; tries++) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (tries === 300) throw error;
      await sleep(50);
    }
  }
}

/** `cleanUp` runs after the page has closed. A hook of its own would be skipped if the page had errors. */
export async function openUrl(t, url, options = {}, cleanUp = () => undefined) {
  const scheme = (IS_FIREFOX && options.colorScheme) || "light";
  if (!browsers.has(scheme))
    browsers.set(scheme, await launchBrowser({ colorScheme: scheme, downloadsPath: DOWNLOADS }));
  const browser = browsers.get(scheme);
  const page = await browser.newPage({ viewport: { width: 1230, height: 700 }, ...options });
  page.errors = [];
  page.on("console", (message) => message.type() === "error" && page.errors.push(message.text()));
  page.on("pageerror", (error) => page.errors.push(error.message));
  t.after(async () => {
    await page.close();
    await cleanUp();
    assert.deepEqual(page.errors, []);
  });
  await page.goto(url);
  await page.waitForFunction(() => performance.getEntriesByName("first picture").length);
  return page;
}

export async function view(t, trace, fragment = "", options = {}) {
  const server = await serve(...[trace].flat());
  const stop = async () => assert.equal(await server.stop(), 0);
  const page = await openUrl(t, server.url + fragment, options, stop).catch(async (error) => {
    await server.stop();
    throw error;
  });
  return Object.assign(page, { server });
}

/** As `view`, on a server that all of a file's tests share. */
export async function viewShared(t, trace, fragment = "", options = {}) {
  if (!servers.has(String(trace))) servers.set(String(trace), await serve(...[trace].flat()));
  return openUrl(t, servers.get(String(trace)).url + fragment, options);
}

export async function dragBetween(page, [x0, y0], [x1, y1]) {
  await pointAt(page, x0, y0);
  await page.mouse.down();
  await pointAt(page, x1, y1);
  await page.mouse.up();
}

export async function xOf(page, ns) {
  const [from, to] = hash(page).get("view").split("-").map(Number);
  const width = await page.$eval("#timeline", (canvas) => canvas.clientWidth);
  return LABELS_WIDTH + ((ns - from) / (to - from)) * (width - LABELS_WIDTH);
}

export async function pointAt(page, x, y) {
  await page.mouse.move(x, (await page.locator("#scroller").boundingBox()).y + y);
}

/** Firefox is sent the two clicks apart, and on a busy machine takes them for single ones. It gets the event itself. */
export async function doubleClickAt(page, x, y) {
  if (!IS_FIREFOX) return page.dblclick("#timeline", { position: { x, y } });
  const clientY = (await page.locator("#scroller").boundingBox()).y + y;
  await page.dispatchEvent("#timeline", "dblclick", { clientX: x, clientY });
}

/** The file that a button saves. Playwright is not told of Firefox's, so that is read from its folder. */
export async function saved(page, button) {
  if (!IS_FIREFOX) {
    const [download] = await Promise.all([page.waitForEvent("download"), page.click(button)]);
    return readFileSync(await download.path());
  }
  const files = () => readdirSync(DOWNLOADS).map((name) => `${DOWNLOADS}/${name}`);
  await page.click(button);
  await becomes(() => files().map((file) => !file.endsWith(".part") && statSync(file).size > 0), [true]);
  const [file] = files();
  const contents = readFileSync(file);
  rmSync(file);
  return contents;
}

export function pixel(page, x, y) {
  return page.$eval(
    "#timeline",
    (canvas, [x, y]) => {
      const scale = devicePixelRatio;
      return [
        ...canvas
          .getContext("2d")
          .getImageData(x * scale, y * scale, 1, 1)
          .data.slice(0, 3),
      ];
    },
    [x, y],
  );
}

export function cells(page, selector) {
  return page.$$eval(`${selector} tr:has(td)`, (rows) =>
    rows.map((row) => [...row.children].map((cell) => cell.textContent)),
  );
}

export async function facts(page, selector) {
  return Object.fromEntries(await cells(page, selector));
}
