// Working the timeline by mouse and by keyboard, and keeping one's place in it.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { CORPUS, gpuline } from "./harness.js";
import {
  becomes,
  cells,
  doubleClickAt,
  dragBetween,
  FIRST_ROW_Y,
  hash,
  pixel,
  pointAt,
  ROW_PITCH,
  view,
  viewShared,
  writeTrace,
  xOf,
} from "./page.js";

const gpu = (name, tid, ts, dur, args = {}) => ({
  ph: "X",
  cat: "kernel",
  name,
  pid: 0,
  tid,
  ts: 1000 + ts,
  dur,
  args,
});
const host = (cat, name, tid, ts, dur, args = {}) => ({
  ph: "X",
  cat,
  name,
  pid: 1,
  tid,
  ts: 1000 + ts,
  dur,
  args,
});
const sixty = Array.from({ length: 60 }, (_, i) => i);
// Three streams, then sixty threads that work, one that launches, and two that only wait. It lasts 1 ms.
const TRACE = writeTrace("handling.json", [
  gpu("first", 7, 100, 100),
  gpu("second", 7, 300, 100, { correlation: 1 }),
  gpu("last", 7, 800, 100),
  gpu("middle", 8, 320, 100),
  gpu("low", 9, 500, 100),
  ...sixty.map((i) => host("cpu_op", `work ${i}`, 10 + i, 200, 400)),
  host("cpu_op", "outer", 90, 240, 50),
  host("cuda_runtime", "cudaLaunchKernel", 90, 250, 20, { correlation: 1 }),
  ...[95, 96].map((tid) => host("cpu_op", `wait ${tid}`, tid, 0, 999.999)),
]);
const WHOLE = "#view=0-1000000"; // a pixel is a microsecond
const X = (us) => 230 + us;
const Y = (row) => FIRST_ROW_Y + row * ROW_PITCH;
const AXIS_Y = 28;
const OVERVIEW_Y = 8;

const open = (t, fragment = WHOLE, options = {}) => viewShared(t, TRACE, fragment, options);
const has = (page, key, value) => becomes(() => hash(page).get(key), value);
const tip = (page, ...names) => becomes(() => page.locator("#tooltip:visible h3").allTextContents(), names);
const isSelected = (page, name) =>
  becomes(() => page.locator("#selected .full-name").allTextContents(), [name]);
const chips = (page) => page.locator("#chips button").allTextContents();
const scrolled = (page) => page.$eval("#scroller", (scroller) => scroller.scrollTop);

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

async function showsAt(page, us, y, name) {
  await pointAt(page, X(us), y);
  await tip(page, name);
}

test("the mouse alone zooms: by the axis, the overview, buttons, a double click and the menu", async (t) => {
  const page = await open(t);
  await dragBetween(page, [X(200), AXIS_Y], [X(500), AXIS_Y]);
  await has(page, "view", "200000-500000");
  await page.click("#zoom-in");
  await has(page, "view", "250000-450000");
  await dragBetween(page, [X(300), OVERVIEW_Y], [X(400), OVERVIEW_Y]);
  await has(page, "view", "350000-550000");
  await dragBetween(page, [X(900), OVERVIEW_Y], [X(700), OVERVIEW_Y]);
  await has(page, "view", "700000-900000");
  await page.click("#zoom-all");
  await has(page, "view", "0-1000000");
  await doubleClickAt(page, X(350), Y(0));
  await has(page, "view", "275000-425000");
  await page.click("#timeline", { position: { x: X(500), y: Y(1) }, button: "right" });
  await page.click("#menu >> text=Start the marked range here");
  await has(page, "measured", "350000-425000");
  await isSelected(page, "middle");
  assert.deepEqual(await chips(page), ["marked: 75 µs"]);
  await page.click("#chips button");
  await has(page, "measured", null);
});

test("the keyboard alone reaches spans, rows, events and every command", async (t) => {
  const page = await open(t);
  await page.focus("#labels-grip");
  await press(page, "Tab");
  await isSelected(page, "first");
  await press(page, "ArrowRight", "ArrowDown");
  await isSelected(page, "middle");
  await press(page, "Enter");
  await has(page, "view", "295000-445000");
  await press(page, "+");
  await has(page, "view", "320000-420000");
  await press(page, "Escape", "ArrowRight");
  await has(page, "view", "332000-432000");
  await press(page, "-");
  await has(page, "view", "307000-457000");

  await press(page, "Control+k");
  await page.keyboard.type("open events");
  await press(page, "Enter");
  await page.waitForSelector("#events tbody tr");
  await page.focus("[data-tab=notes]");
  await press(page, ...Array(7).fill("Tab")); // the panel's size, and the six headings
  await press(page, "Tab", "ArrowDown", "ArrowDown", "Enter");
  await has(page, "selected", await page.getAttribute("#events tbody tr:nth-child(3)", "data-id"));

  // Past a row's last span, nothing happens.
  await page.click("#zoom-all");
  await page.click("#timeline", { position: { x: X(150), y: Y(0) } });
  await isSelected(page, "first");
  await press(page, ".", ".", ".", ",");
  await isSelected(page, "second");
  assert.ok(await page.isHidden("#message"));
});

test("a second range is its own, and Esc takes a filter off", async (t) => {
  const page = await open(t);
  for (const [from, to] of [
    [100, 200],
    [500, 700],
    [20, 50],
  ]) {
    await pointAt(page, X(from), AXIS_Y);
    await press(page, "[");
    await pointAt(page, X(to), AXIS_Y);
    await press(page, "]");
    await has(page, "measured", `${from}000-${to}000`);
  }
  for (const [field, key, words] of [
    ["#search", "search", "name: low"],
    ["#row-filter", "rows", "rows: low"],
  ]) {
    await page.fill(field, "low");
    await has(page, key, "low");
    assert.deepEqual(await chips(page), ["marked: 30 µs", words]);
    await press(page, "Escape");
    await has(page, key, null);
    assert.equal(await page.inputValue(field), "");
  }
});

test("the tooltip, highlight and cursor are of what is under the pointer now, and the list stays", async (t) => {
  const page = await open(t, "#view=0-500000");
  await page.waitForSelector("#events tbody tr");
  await page.$eval("#events", (list) => (list.scrollTop = 600));
  await showsAt(page, 390, Y(0), "first");
  assert.equal(await page.textContent("#cursor-time"), "195.0 µs");
  const { x, width } = await page.locator("#hovered").boundingBox();
  assert.deepEqual([x, width], [X(200), 200]);
  await becomes(() => page.locator("#events .lit td:last-child").allTextContents(), ["first"]);
  assert.equal(await page.$eval("#events", (list) => list.scrollTop), 600);
  await press(page, "d", "d");
  await tip(page, "second");
  await page.$eval("#scroller", (scroller) => (scroller.scrollTop = 25));
  await has(page, "top", "25");
  await press(page, "d");
  await tip(page, "middle");
});

test("rows move, pin and hide by keys, buttons and dragging", async (t) => {
  const page = await open(t);
  await pointAt(page, 100, Y(0));
  await press(page, "j", "j");
  await showsAt(page, 150, Y(2), "first");
  await dragBetween(page, [100, Y(2)], [100, Y(0)]);
  await showsAt(page, 150, Y(0), "first");
  await pointAt(page, 100, Y(2));
  await page.click("#row-pin");
  await showsAt(page, 550, Y(0), "low");
  await pointAt(page, 100, 48); // the heading of the pinned rows cannot be hidden
  await press(page, "h");
  await showsAt(page, 551, Y(0), "low");
  await press(page, "h");
  await showsAt(page, 150, Y(0), "first");
  assert.deepEqual(await chips(page), ["1 row hidden"]);
  await page.click("#chips button");

  // The pinned row and the heading of the threads stay while they scroll, and after a reload.
  await page.$eval("#scroller", (scroller) => (scroller.scrollTop = 500));
  await has(page, "top", "500");
  await page.reload();
  await becomes(() => scrolled(page), 500);
  await showsAt(page, 550, Y(0), "low");
  await becomes(() => pixel(page, X(400), Y(1)), [238, 241, 245]);
});

test("a link into a folded thread far below shows both ends, and Back returns", async (t) => {
  const page = await open(t);
  await page.click("#timeline", { position: { x: X(350), y: Y(0) } });
  const launch = await page.getAttribute("#selected tr[data-id]", "data-id");
  const thread = launch.split(".")[0];
  await becomes(() => hash(page).has("selected"), true);
  const kernel = hash(page).get("selected");
  await page.goto(`${page.url()}&folded=${thread}`);
  await page.click("#selected tr[data-id]");
  await has(page, "selected", launch);
  assert.equal(hash(page).get("folded"), null);
  await showsAt(page, 350, Y(0), "second");
  const { height } = await page.locator("#scroller").boundingBox();
  await showsAt(page, 260, height - 8, "cudaLaunchKernel");
  await page.goBack();
  await has(page, "selected", kernel);
  await becomes(() => scrolled(page), 0);
});

test("at 1366 by 640 the first view has a margin and folds idle threads, and the parts resize", async (t) => {
  const page = await open(t, "", { viewport: { width: 1366, height: 640 } });
  await has(page, "view", "84000-916321");
  assert.deepEqual(await page.$eval("html", (all) => [all.scrollWidth, all.scrollHeight]), [1366, 640]);
  await page.$eval("#scroller", (scroller) => (scroller.scrollTop = scroller.scrollHeight));
  const { y, height } = await page.locator("#scroller").boundingBox();
  await page.click("#timeline", { position: { x: 100, y: height - 8 } });
  await becomes(() => hash(page).get("folded")?.[0], "i");
  await page.$eval("#scroller", (scroller) => (scroller.scrollTop = scroller.scrollHeight));
  await pointAt(page, await xOf(page, 500_000), height - 8);
  await tip(page, "wait 96");

  await dragBetween(page, [219, 200], [322, 200]);
  await has(page, "labels", "330");
  const grip = (await page.locator("#panel-grip").boundingBox()).y - y;
  await dragBetween(page, [600, grip + 2], [600, grip - 100]);
  await page.focus("#panel-grip");
  await press(page, "ArrowUp");
  await becomes(
    async () => Math.round(((await page.locator("#panel-grip").boundingBox()).y - y - grip) / 20) * 20,
    -140,
  );
});

test("Summary has the shares of summary with their bases, and its line on blits", async (t) => {
  const trace = writeTrace("blits.json", [
    host("cpu_op", "long", 1, 0, 5000),
    gpu("solve", 7, 100, 400),
    gpu("__amd_rocclr_copyBuffer", 8, 200, 50),
    { ...gpu("Memcpy HtoD", 9, 450, 200), cat: "gpu_memcpy" },
    gpu("solve", 7, 1000, 100),
  ]);
  const page = await view(t, trace, "#tab=measure");
  await becomes(
    async () => (await cells(page, "#measure"))[0].slice(0, 2),
    ["650 µs (65.0% of 1 ms)", "50 µs (25.0% of 200 µs)"],
  );
  assert.match(
    await page.textContent("#measure .remark"),
    /1 are blits that copy and 0 .* the overlap is 100 µs\.$/,
  );
});

const skip = !existsSync(CORPUS) && "the corpus (../shared/corpus) is absent";
test("Summary's shares of a real trace are the command's", { skip }, async (t) => {
  const trace = `${CORPUS}/nsys/2023.2-t4-2streams.sqlite`;
  const text = gpuline("summary", trace);
  const expected = [/busy .* (\S+%) of/, /overlap .* (\S+%) of/].map((form) => form.exec(text)[1]);
  const page = await view(t, trace, "#tab=measure");
  await becomes(
    async () => (await cells(page, "#measure"))[0].slice(0, 2).map((cell) => /\((\S+%)/.exec(cell)[1]),
    expected,
  );
});
