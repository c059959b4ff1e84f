// Frames, process colours, marks, holes, a job's events and counters, from the server and from a saved report.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { gpuline, ROOT } from "./harness.js";
import {
  becomes,
  cells,
  facts,
  FIRST_ROW_Y,
  hash,
  openUrl,
  pixel,
  pointAt,
  scratch,
  viewShared,
  writeTrace,
  xOf,
} from "./page.js";

const GAME = `${ROOT}/docs/examples/game.txt`;
const LAPTOP = { viewport: { width: 1366, height: 640 } };

function kernelTrace(name, events) {
  const lines = events
    .sort((a, b) => a[0] - b[0])
    .map(([ms, task, text]) => `${task} [000] ${(1 + ms / 1000).toFixed(6)}: ${text}\n`);
  writeFileSync(`${scratch}/${name}`, lines.join(""));
  return `${scratch}/${name}`;
}

function openReport(t, trace, fragment, options) {
  gpuline("convert", trace, "-o", `${scratch}/graphics.html`);
  return openUrl(t, `file://${scratch}/graphics.html${fragment}`, options);
}

async function texts(page) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#save-svg")]);
  const svg = (await (await download.createReadStream()).toArray()).join("");
  return [...svg.matchAll(/>([^<>]+)<\/text>/g)].map(([, text]) => text);
}

const request = (stage, ring, seqno) => `i915_request_${stage}: dev=0, ring=${ring}, ctx=7, seqno=${seqno}`;
/** Requests of one context, whose events share their times and their numbers. The last two are merged. */
const CROWDED = kernelTrace("crowded.txt", [
  [0, "game-5", "tracing_mark_write: level loaded"],
  [10, "game-5", request("add", 0, 1)],
  [10, "game-5", request("add", 0, 5)],
  [10, "game-5", "tracing_mark_write: sent"],
  [20, "k-2", request("in", 0, 1)],
  [40, "k-2", request("out", 0, 1)],
  [40, "k-2", request("in", 0, 5)],
  [40.5, "game-5", request("add", 2, 1)],
  [60, "k-2", request("out", 0, 5)],
  [70, "game-5", request("add", 0, 6)],
  [71, "game-5", request("add", 0, 7)],
  [72, "k-2", request("in", 0, 6)],
  [73, "k-2", request("in", 0, 7)],
  [90, "k-2", request("out", 0, 7)],
  [100, "game-5", "tracing_mark_write: done"],
]);

for (const [where, open] of Object.entries({ served: viewShared, saved: openReport })) {
  test(`${where}: the worst frames are listed, and the chosen one is marked and kept`, async (t) => {
    const page = await open(t, GAME, "#tab=frames", LAPTOP);
    const { series, frames } = JSON.parse(gpuline("frames", "--json", GAME));
    const late = frames.findIndex((frame) => frame.late);
    await becomes(
      async () => (await cells(page, "#worst-frames"))[0],
      ["33.33 ms", "100.1 ms", "1", "queued behind encoder (pid 620)"],
    );
    assert.ok((await page.textContent("#frame-rate")).startsWith(`${series[0].fps.toFixed(1)} fps`));
    assert.equal(await page.textContent("#frame-limit"), series[0].limit_message ?? "");
    assert.equal(await page.$eval("#frames", (all) => all.scrollHeight - all.clientHeight), 0);

    const chosen = () =>
      page.evaluate(() => [
        [...document.querySelectorAll(".frame-bars span")].findIndex((bar) => bar.matches(".chosen")),
        Number(document.querySelector("#worst-frames .chosen")?.dataset.start),
      ]);
    await page.click("#worst-frames tbody tr");
    await becomes(() => hash(page).get("lit"), `${frames[late].start_ns}-${frames[late].end_ns}`);
    await page.reload();
    await becomes(chosen, [late, frames[late].start_ns]);
    await page.keyboard.press("}");
    await becomes(chosen, [late + 1, frames[late + 1].start_ns]);
    await page.keyboard.press("<");
    await becomes(chosen, [late, frames[late].start_ns]);
    await page.focus(".frame-bars .chosen");
    await page.keyboard.press("ArrowLeft");
    await page.keyboard.press("Enter");
    await becomes(chosen, [late - 1, frames[late - 1].start_ns]);
    await page.keyboard.press("Escape");
    await becomes(chosen, [-1, NaN]);
    assert.equal(/needs gpuline view/.test(await page.textContent("#frames")), where === "saved");
  });

  test(`${where}: a process has one colour, whatever is seen first`, async (t) => {
    // Only the encoder's job is in this view, and the game holds the ring longest.
    const page = await open(t, GAME, "#view=105000000-115000000");
    await becomes(() => pixel(page, 900, FIRST_ROW_Y), [230, 159, 0]);
    const swatch = (name) =>
      page.$$eval(
        "#legend .swatch",
        (all, name) => all.find((each) => each.nextSibling.textContent === name)?.style.backgroundColor,
        name,
      );
    await becomes(() => swatch("encoder"), "rgb(230, 159, 0)");
    await page.click("#zoom-all");
    await becomes(
      async () => [await swatch("game"), await swatch("encoder")],
      ["rgb(0, 114, 178)", "rgb(230, 159, 0)"],
    );
  });

  test(`${where}: a hole is shaded, and says why`, async (t) => {
    const page = await open(t, `${ROOT}/docs/examples/lost-work.json`, "#view=0-5910000");
    const isWhite = async (ns) => String(await pixel(page, await xOf(page, ns), FIRST_ROW_Y)) === "255,255,255";
    await becomes(async () => [await isWhite(3.1e6), await isWhite(0.96e6)], [false, true]);
    await pointAt(page, await xOf(page, 3.1e6), FIRST_ROW_Y);
    await becomes(
      () => page.textContent("#tooltip"),
      "Events may be missing from 2 ms to 4.01 msLaunches have no record of their work.",
    );
    await page.click("[data-tab=notes]");
    await becomes(
      () => cells(page, "#holes"),
      [["2.01 ms", "2 ms", "GPU 0", "Launches have no record of their work."]],
    );
    await page.click("#holes td");
    await becomes(() => hash(page).get("lit"), "2000000-4010000");
  });

  test(`${where}: a job's events are its own, show once, and stay while it is selected`, async (t) => {
    const page = await open(t, CROWDED, "#tab=events&view=0-100000000");
    const own = [
      "10,000,000 i915_request_add 1",
      "20,000,000 i915_request_in 1",
      "40,000,000 i915_request_out 1",
    ];
    const lit = async () => {
      const rows = await page.$$eval("#events tr.lit", (all) =>
        all.map((row) => [row.cells[0].textContent, row.lastChild.textContent]),
      );
      return rows
        .filter(([, name]) => !name.startsWith("game"))
        .map(([at, name]) => `${at} ${name.split(" ")[0]} ${/seqno=(\d+)/.exec(name)?.[1]}`)
        .sort();
    };
    await page.waitForSelector("#events tbody tr");
    await pointAt(page, await xOf(page, 30e6), FIRST_ROW_Y);
    await becomes(lit, own);
    const twice = await page.evaluate(() => {
      const foot = document.querySelector("#events tfoot td")?.getBoundingClientRect().top;
      return [...document.querySelectorAll("#events tfoot tr")].filter(
        ({ dataset }) =>
          document.querySelector(`#events tbody [data-id="${dataset.id}"]`)?.getBoundingClientRect().bottom <
          foot,
      ).length;
    });
    assert.equal(twice, 0);
    await page.mouse.down();
    await page.mouse.up();
    await becomes(
      async () => (await cells(page, "#job-events")).map((row) => row[0]),
      own.map((row) => row.split(" ")[0]),
    );
    await page.click("[data-tab=events]");
    await becomes(lit, own);
    await page.keyboard.press("Escape");
    await becomes(lit, []);
    await pointAt(page, await xOf(page, 80e6), FIRST_ROW_Y);
    await becomes(lit, ["70,000,000 i915_request_add 6", "72,000,000 i915_request_in 6"]);
  });

  test(`${where}: a counter has an axis that fits, and a value for the pointer and the keys`, async (t) => {
    const samples = [1000, 1010, 1004, 1004].map((v, i) => ({
      ph: "C",
      name: "clock",
      pid: 1,
      ts: 1 + 1000 * i,
      args: { v },
    }));
    const page = await open(t, writeTrace("counter.json", samples), "#view=0-3000000");
    const y = FIRST_ROW_Y + 10;
    const isFilled = async (ns) => String(await pixel(page, await xOf(page, ns), y)) !== "255,255,255";
    await becomes(async () => [await isFilled(0.7e6), await isFilled(1.7e6)], [false, true]);
    assert.deepEqual(
      (await texts(page)).filter((text) => /^1,?0\d\d$/.test(text)),
      ["1,010", "1,000"],
    );
    await pointAt(page, await xOf(page, 2.7e6), y);
    await becomes(() => page.textContent("#tooltip h3"), "1,004");
    assert.equal((await facts(page, "#tooltip")).since, "2,000,000 ns");
    await page.focus("#timeline");
    await page.keyboard.press("Enter");
    await becomes(async () => (await facts(page, "#selected")).value, "1000");
    await page.keyboard.press(".");
    await becomes(async () => (await facts(page, "#selected")).value, "1010");
  });
}

test("any mark can mark a frame, with any budget", async (t) => {
  const marks = [0, 10, 20, 50, 60].map((ms) => [ms, "game-5", "tracing_mark_write: flip (left)"]);
  const page = await viewShared(
    t,
    kernelTrace("flips.txt", [...marks, [70, "game-5", "tracing_mark_write: end"]]),
    "#tab=frames",
  );
  await becomes(async () => /^There are no frames here/.test(await page.textContent("#no-frames")), true);
  await page.selectOption("#frame-markers", { label: "flip (left) (5)" });
  const counts = async () => (await page.textContent("#frame-counts")).split(" · ").slice(0, 2);
  await becomes(counts, ["4 frames, median 10 ms", "1 over 15 ms"]);
  await page.fill("#frame-budget", "5ms");
  await page.keyboard.press("Enter");
  await becomes(() => [...hash(page).values()].includes("5ms"), true);
  await page.reload();
  await becomes(counts, ["4 frames, median 10 ms", "4 over 5 ms"]);
  await page.fill("#frame-marker", "flip|end");
  await page.keyboard.press("Enter");
  await becomes(counts, ["5 frames, median 10 ms", "5 over 5 ms"]);
  page.removeAllListeners("console"); // the browser logs each refused request
  await page.fill("#frame-marker", "(");
  await page.keyboard.press("Enter");
  await becomes(async () => (await page.textContent("#no-frames")).startsWith("(: "), true);
});

test("a mark's text is written beside it", async (t) => {
  const page = await viewShared(t, CROWDED, "#view=0-105000000");
  await becomes(
    async () => (await texts(page)).filter((text) => ["level loaded", "sent"].includes(text)),
    ["level loaded", "sent"],
  );
});

test("the costliest passes and a frame that compiles lead to the timeline", async (t) => {
  const span = (cat, name, pid, ts, dur, args) => ({ ph: "X", cat, name, pid, tid: pid + 7, ts, dur, args });
  let ts = 1000;
  const events = Array.from({ length: 120 }, (_, i) => {
    const [start, hitch, args] = [ts, i === 20 ? 90000 : 0, (pass) => ({ correlation: 2 * i + pass })];
    ts += 10000 + hitch;
    return [
      span("user_annotation", "frame", 1, start, 10000 + hitch),
      ...(hitch ? [span("cuda_runtime", "vkCreateGraphicsPipelines", 1, start, hitch)] : []),
      ...[1, 2].map((pass) =>
        span("cuda_runtime", "cudaLaunchKernel", 1, start + hitch + 10 * pass, 5, args(pass)),
      ),
      span("kernel", "shadow", 0, start + hitch + 100, 2000, args(1)),
      span("kernel", "lighting", 0, start + hitch + 2100, 6000, args(2)),
    ];
  });
  const page = await viewShared(t, writeTrace("passes.json", events.flat()), "#tab=frames", LAPTOP);
  await becomes(
    () => cells(page, "#frame-passes"),
    [
      ["6 ms", "75.0%", "120", "lighting"],
      ["2 ms", "25.0%", "120", "shadow"],
    ],
  );
  assert.match(
    await page.textContent("#frame-rate"),
    /^93\.0 fps · 10\.0 at the 1% low · jitter .* · 1 stutter$/,
  );
  await page.click("#worst-frames tbody tr");
  assert.match(
    await page.textContent("#frame-caption"),
    /At 200\.0 ms: 100 ms, 90\.00 ms in 1 pipeline creation/,
  );
  await page.click("#frame-caption button");
  await page.click("#frame-passes tbody tr");
  await becomes(() => hash(page).get("search"), "^lighting$");
  await page.click("[data-tab=selected]");
  await becomes(() => page.textContent("#selected h3"), "vkCreateGraphicsPipelines");
});
