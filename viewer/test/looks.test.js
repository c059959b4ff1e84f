// Colours, the legend, and the two exports of the picture.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gpuline } from "./harness.js";
import {
  becomes,
  FIRST_ROW_Y,
  hash,
  openUrl,
  pixel,
  ROW_PITCH,
  saved,
  scratch,
  viewShared,
  writeTrace,
  xOf,
} from "./page.js";

const ODD_NAME = '</text><a href="x">&\u0001';
const span = (cat, name, pid, tid, ts, dur, args = {}) => ({ ph: "X", cat, name, pid, tid, ts, dur, args });
const thread = (tid, name) => ({ ph: "M", name: "thread_name", pid: 1, tid, args: { name } });
const TRACE = writeTrace("looks.json", [
  thread(1, "main"),
  thread(2, "loader"),
  span("kernel", "gemm", 0, 7, 100, 400, { correlation: 1, tile: 64 }),
  span("kernel", ODD_NAME, 0, 7, 600, 300),
  span("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 0, 8, 300, 150, { bytes: 4096 }),
  span("kernel", "ncclDevKernel_AllReduce_Sum_f32_RING_LL", 0, 9, 600, 400),
  span("cpu_op", "forward", 1, 1, 0, 1000),
  span("cuda_runtime", "cudaLaunchKernel", 1, 1, 10, 80, { correlation: 1 }),
  span("cpu_op", "decode", 1, 2, 100, 500),
]);
const WHOLE = "#view=0-1000000";
const MEANINGS = ["kernel", "host to device", "communication", "device busy", "copy and kernel at once"];

const legend = (page) => page.locator("#legend > span").allTextContents();
const brightness = ([red, green, blue]) => 0.2126 * red + 0.7152 * green + 0.0722 * blue;
const distance = (one, other) => Math.hypot(...one.map((value, i) => value - other[i]));

/** Decodes a file. Gives the share of the screen's pixels that differ from it, and the colours of its footer. */
function besideScreen(page, type, file) {
  return page.$eval(
    "#timeline",
    async (screen, url) => {
      const image = Object.assign(new Image(), { src: url });
      await image.decode();
      const { width, height } = screen;
      const context = new OffscreenCanvas(width, (image.height * width) / image.width).getContext("2d");
      context.drawImage(image, 0, 0, width, context.canvas.height);
      const ours = screen.getContext("2d").getImageData(0, 0, width, height).data;
      const theirs = context.getImageData(0, 0, width, context.canvas.height).data;
      let differing = 0;
      for (let i = 0; i < ours.length; i += 4)
        differing += [0, 1, 2].some((part) => Math.abs(ours[i + part] - theirs[i + part]) > 4);
      const footer = new Set();
      for (let i = ours.length; i < theirs.length; i += 4)
        footer.add(`rgb(${theirs.slice(i, i + 3).join(", ")})`);
      return { differing: differing / (width * height), footer: [...footer] };
    },
    `data:${type};base64,${file.toString("base64")}`,
  );
}

function textsOf(page, svg) {
  return page.evaluate((text) => {
    const parsed = new DOMParser().parseFromString(text.replace(/ style="[^"]*"/g, ""), "image/svg+xml");
    return [...parsed.querySelectorAll("text, parsererror")].map((element) => element.textContent);
  }, svg.toString());
}

for (const colorScheme of ["light", "dark"])
  test(`${colorScheme}: each kind of the GPU's work has a colour of its own, and stands out more than the host's`, async (t) => {
    const page = await viewShared(t, TRACE, WHOLE, { colorScheme });
    const ofWork = async () => (await legend(page)).filter((words) => !words.startsWith("idle"));
    await becomes(ofWork, [...MEANINGS, "region", "API call"]);
    await page.waitForURL(/view=/);
    const at = async (us, row) => pixel(page, await xOf(page, us * 1000), FIRST_ROW_Y + row * ROW_PITCH + 6);
    const work = [await at(480, 0), await at(440, 1), await at(990, 2)];
    const [overlap, region, ground] = [await at(400, 3), await at(990, 4.6), await at(30, 0)];
    for (const [i, one] of [...work, overlap].entries())
      for (const other of work.slice(0, i)) assert.ok(distance(one, other) > 100, `${one} is near ${other}`);
    const contrast = (colour) => Math.abs(brightness(colour) - brightness(ground));
    assert.ok(contrast(region) > 15);
    for (const colour of work) assert.ok(contrast(colour) > 1.5 * contrast(region), `${colour} and ${region}`);
  });

test("the PNG and the SVG are the picture on the screen, with its legend", async (t) => {
  const page = await viewShared(t, TRACE, `${WHOLE}&measured=200000-700000`, { colorScheme: "dark" });
  const tracks = (await (await fetch(new URL("api/trace", page.url()))).json()).rows;
  const idOf = (words) => tracks.find(({ type, label }) => type !== "heading" && label.includes(words)).id;
  await page.evaluate(
    (rows) => (location.hash += rows),
    `&pinned=${idOf("main")}&folded=${idOf("main")}&hidden=${idOf("loader")}&plots=gemm%09tile`,
  );
  await page.click("[data-tab=findings]");
  await page.click("#findings .path button");
  for (const late of ["path: on the GPU", "idle: "])
    await becomes(async () => (await legend(page)).some((words) => words.startsWith(late)), true);
  await becomes(async () => (await textsOf(page, await saved(page, "#save-svg"))).includes("gemm"), true);

  const [png, svg] = [await saved(page, "#save-png"), await saved(page, "#save-svg")];
  const texts = await textsOf(page, svg);
  const places = ["gemm: tile", "critical path", "Pinned", "main", "forward", "stream 7"].map((words) =>
    texts.findIndex((text) => text.includes(words)),
  );
  assert.ok(!places.includes(-1), String(texts));
  assert.ok(texts.includes(ODD_NAME.replace("\u0001", "\uFFFD")));
  assert.ok(!texts.some((text) => /loader|decode|cudaLaunch/.test(text)));
  const words = await legend(page);
  assert.deepEqual(texts.slice(-words.length - 1), ["looks.json · gpuline", ...words]);

  const swatches = await page.$$eval("#legend .swatch", (all) => all.map((each) => each.style.backgroundColor));
  const [raster, shapes] = [
    await besideScreen(page, "image/png", png),
    await besideScreen(page, "image/svg+xml", svg),
  ];
  assert.equal(raster.differing, 0);
  assert.ok(shapes.differing < 0.02, `${shapes.differing} differ, which is more than the edges of letters`);
  for (const { footer } of [raster, shapes])
    for (const swatch of swatches) assert.ok(footer.includes(swatch), swatch);
});

test("a report saves its picture as SVG too", async (t) => {
  gpuline("convert", TRACE, "-o", `${scratch}/looks.html`);
  const page = await openUrl(t, `file://${scratch}/looks.html${WHOLE}`);
  const texts = await textsOf(page, await saved(page, "#save-svg"));
  for (const words of ["gemm", "forward", "decode", ...MEANINGS]) assert.ok(texts.includes(words), words);
});

// No GPU. The thread works in the first fifth and the last, and the mark of the whole trace is before the first view.
const HOST_TRACE = writeTrace("host.json", [
  thread(1, "main"),
  span("cpu_op", "step 9", 1, 1, 0, 200),
  span("cpu_op", "step 10", 1, 1, 800, 200),
  span("cpu_op", "inner", 1, 1, 850, 100),
  { ph: "i", name: "tick", pid: 1, tid: 1, ts: 500, s: "t" },
]);
const WHITE = [255, 255, 255];

test("without a GPU, steps share a strong colour, a mark is a diamond, and the bar shows the threads", async (t) => {
  const page = await viewShared(t, HOST_TRACE, WHOLE);
  await page.waitForURL(/view=/);
  const at = async (us, y) => pixel(page, await xOf(page, us * 1000), y);
  const top = FIRST_ROW_Y - 11;
  const step = await at(190, top + 7);
  assert.deepEqual(await at(990, top + 7), step);
  assert.ok(brightness(step) < 180, String(step));
  const x = Math.floor(await xOf(page, 500_000));
  const grey = [85, 91, 99];
  assert.deepEqual([await pixel(page, x - 2, top + 7), await pixel(page, x - 2, top + 3)], [grey, WHITE]);
  const isBusy = async (us, y) => brightness(await at(us, y)) < brightness(await at(400, y)) - 20;
  await becomes(
    async () => [await isBusy(100, 13), await isBusy(100, 4), await isBusy(900, 4), await isBusy(600, 13)],
    [true, false, true, false],
  );
});

test("all rows fold at once, and the panel goes away until something is selected", async (t) => {
  const page = await viewShared(t, HOST_TRACE, WHOLE);
  await page.waitForURL(/view=/);
  const inner = async () => String(await pixel(page, await xOf(page, 940_000), FIRST_ROW_Y + 12));
  assert.notEqual(await inner(), String(WHITE));
  await page.click("#fold-all");
  await becomes(inner, String(WHITE));
  await page.keyboard.press("t");
  await becomes(() => hash(page).get("folded"), null);

  const height = () => page.$eval("#scroller", (scroller) => scroller.clientHeight);
  const [before, panel] = [await height(), (await page.locator("#panels").boundingBox()).height];
  await page.click("#panel-toggle");
  await becomes(height, Math.round(before + panel));
  await page.click("#timeline", { position: { x: await xOf(page, 100_000), y: FIRST_ROW_Y - 4 } });
  await becomes(height, before);
});

test("a process with nothing in the first view goes last", async (t) => {
  const trace = writeTrace("late.json", [
    { ph: "i", name: "start", pid: "", tid: "", ts: 0, s: "g" },
    span("cpu_op", "launch", 1, 1, 5000, 100),
    span("kernel", "gemm", 0, 7, 5000, 400),
  ]);
  const page = await viewShared(t, trace);
  const texts = await textsOf(page, await saved(page, "#save-svg"));
  const names = texts.filter((text) => /^(GPU|process|whole trace)/.test(text));
  assert.deepEqual(names, ["GPU 0", "process 1", "whole trace"]);
});

test("the first picture waits for its rows alone, and not for the overview", async (t) => {
  const page = await viewShared(t, TRACE);
  await page.waitForSelector("#overview h3");
  const routes = await page.evaluate(() => {
    const [{ startTime }] = performance.getEntriesByName("first picture");
    const earlier = performance.getEntriesByType("resource").filter((entry) => entry.startTime < startTime);
    return earlier.flatMap(({ name }) => /api\/([^?]*)/.exec(name)?.[1] ?? []);
  });
  assert.deepEqual([...new Set(routes)].sort(), ["device", "lanes", "trace"]);
});
