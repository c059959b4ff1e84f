// The first tab, the causes of idle time, what-ifs and the search. The figures are those of docs/explain.md.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gpuline, ROOT } from "./harness.js";
import {
  becomes,
  cells,
  FIRST_ROW_Y,
  hash,
  openUrl,
  pixel,
  pointAt,
  ROW_PITCH,
  scratch,
  view,
  viewShared,
  writeTrace,
  xOf,
} from "./page.js";

const BEFORE = `${ROOT}/docs/examples/before.json`;
const LAPTOP = { viewport: { width: 1366, height: 640 } };
const STRIP_Y = FIRST_ROW_Y + 2 * ROW_PITCH - 10; // its upper edge, where the colours are full
const REPLAY_Y = FIRST_ROW_Y + 21;
const HOST_SYNC = [229, 72, 77];
const HOST_BUSY = [161, 112, 90];
const WHITE = [255, 255, 255];
const explanation = JSON.parse(gpuline("explain", "--json", BEFORE));

const texts = (page, selector) => page.locator(selector).allTextContents();
const has = (page, key, value) => becomes(() => hash(page).get(key), value);
const says = (page, selector, ...expected) => becomes(() => texts(page, selector), expected);
const colourAt = async (page, ns, y) => pixel(page, await xOf(page, ns), y);
const rangeOf = ({ start_ns, end_ns }) => `${start_ns}-${end_ns}`;
const evidenceOf = (place) => explanation.findings[explanation.fixes[place].finding].evidence[0];

function openReport(t, trace, fragment = "", options = {}) {
  gpuline("convert", trace, "-o", `${scratch}/overview.html`);
  return openUrl(t, `file://${scratch}/overview.html${fragment}`, options);
}

async function command(page, words) {
  await page.keyboard.press("Control+k");
  await page.fill("#command-text", words);
  await page.keyboard.press("Enter");
}

for (const [where, open] of Object.entries({ served: viewShared, saved: openReport })) {
  test(`${where}: it opens on the figures of explain, and each leads to its evidence`, async (t) => {
    const page = await open(t, BEFORE, "", LAPTOP);
    await says(page, "#overview .pace h3", "Kernels set the pace", "GPU 0 was idle 18.6% of 49.31 ms");
    await says(
      page,
      "#overview .pace .parts span",
      "kernels 52.3%",
      "copies 29.2%",
      "host 18.6%",
      "host-sync 15.6%",
      "host-busy 3.0%",
    );
    await says(
      page,
      "#overview .pace .remark",
      "Of the critical path from 0 ns to 49.31 ms.",
      "From 0 ns to 49.31 ms.",
    );
    await says(page, "#overview .steps h3", "6 steps of usually 8.215 ms");
    await says(
      page,
      ".fix .headline span",
      "1. host-sync saves 3.908 ms a step",
      "2. pageable-memory saves 2.390 ms a step",
    );
    assert.ok(await page.$eval("#overview", (all) => all.scrollHeight <= all.clientHeight));
    assert.equal((await texts(page, ".fix button")).includes("Replay"), where === "served");

    await page.click(".fix:nth-of-type(2) .message");
    await has(page, "lit", rangeOf(evidenceOf(1)));
    await has(page, "selected", evidenceOf(1).span);
    await page.keyboard.press("1");
    await has(page, "lit", rangeOf(evidenceOf(0)));
    await page.focus(".step-chart span");
    for (const key of ["ArrowRight", "ArrowRight", "Enter"]) await page.keyboard.press(key);
    await has(page, "lit", rangeOf(explanation.steps.list[2]));
    assert.match(await page.textContent(".steps .caption"), /^Step 2 \(step\): 8\.\d+ ms, GPU busy 8\d\.\d%$/);
    await has(page, "tab", "overview");
  });

  test(`${where}: idle time has the colour of its cause, and the key names it`, async (t) => {
    const page = await open(t, BEFORE, "#view=0-20000000");
    await becomes(() => colourAt(page, 700_000, STRIP_Y), HOST_BUSY);
    assert.deepEqual(await colourAt(page, 9_000_000, STRIP_Y), HOST_SYNC);
    assert.notDeepEqual(await colourAt(page, 6_000_000, STRIP_Y), HOST_SYNC);
    const key = (await texts(page, "#legend > span")).filter((words) => words.startsWith("idle"));
    assert.deepEqual(key.sort(), ["idle: host-busy", "idle: host-sync"]);
  });

  test(`${where}: the search counts, marks and steps through the whole trace`, async (t) => {
    const gemms = JSON.parse(gpuline("list", "--json", BEFORE)).spans.filter(({ name }) => name === "gemm");
    const page = await open(t, BEFORE, "#view=20000000-21000000&tab=overview");
    await page.fill("#search", "gemm");
    await says(page, "#match-count", "6 matches");
    await says(page, "#events p", "6 in the whole trace");
    const width = (await page.$eval("#timeline", (canvas) => canvas.clientWidth)) - 230;
    const markAt = (ns) => pixel(page, 230 + Math.floor((width * ns) / explanation.window.end_ns), 13);
    await becomes(() => markAt(gemms[5].start_ns), [194, 65, 12]);
    assert.notDeepEqual(await markAt(gemms[5].end_ns), [194, 65, 12]);
    for (const [act, place] of [
      [() => page.keyboard.press("Enter"), 3],
      [() => page.keyboard.press("Shift+Enter"), 2],
      [() => page.click("#match-previous"), 1],
      [() => page.keyboard.press("b"), 6],
      [() => page.keyboard.press("n"), 1],
    ]) {
      await act();
      await says(page, "#match-count", `${place} of 6`);
      await becomes(() => {
        const [from, to] = hash(page).get("view").split("-").map(Number);
        return from <= gemms[place - 1].start_ns && gemms[place - 1].start_ns < to;
      }, true);
    }
    await page.fill("#search", "absent");
    await says(page, "#match-count", "0 matches");
  });
}

test("a what-if is drawn under the real run, and a reload keeps it", async (t) => {
  const page = await viewShared(t, BEFORE);
  await command(page, "ask what if");
  await page.keyboard.type("gemm");
  await page.keyboard.press("Enter");
  const verdict = "The run would take 41.55 ms instead of 49.3 ms: 7.753 ms less (15.7%)";
  await says(page, "#what-if h3", verdict);
  await has(page, "_what_if", "gemm=2x");
  await page.reload();
  await says(page, "#what-if h3", verdict);
  // The last kernels now run at 39 ms, where the real stream had begun its fifth step's, and none at 43 ms.
  const isKernel = async (ns, y) => (await colourAt(page, ns, y + 7))[0] < 100;
  await becomes(
    () => Promise.all([isKernel(41_000_000, REPLAY_Y), isKernel(47_000_000, REPLAY_Y)]),
    [true, false],
  );
  assert.ok(await isKernel(47_000_000, FIRST_ROW_Y));

  await pointAt(page, await xOf(page, 4_500_000), FIRST_ROW_Y);
  await page.mouse.down({ button: "right" });
  await page.mouse.up({ button: "right" });
  await page.click("#menu >> text=were gone");
  await has(page, "_what_if", "gemm=2x\n^conv2d$=gone");
  await says(page, "#what-if .buttons button", "× gemm=2x", "× ^conv2d$=gone");
  await pointAt(page, 60, REPLAY_Y);
  await says(page, "#what-if h3", "The run would take 33.08 ms instead of 49.3 ms: 16.22 ms less (32.9%)");
  await page.mouse.down();
  await page.mouse.up();
  await has(page, "_what_if", null);
  await says(page, "#what-if h3");
});

test("a fix is replayed from the overview, and saves what explain says", async (t) => {
  const page = await viewShared(t, BEFORE);
  await page.click(".fix >> text=Replay");
  await has(page, "_without", "host-sync");
  await says(page, "#what-if h3", "The run would take 29.71 ms instead of 49.31 ms: 19.61 ms less (39.8%)");
  await command(page, "replay second best");
  await says(page, "#what-if h3", "The run would take 37.29 ms instead of 49.31 ms: 12.02 ms less (24.4%)");
});

test("a report says that it cannot replay", async (t) => {
  const page = await openReport(t, BEFORE, "#tab=what-if&_what_if=gemm%3D2x");
  await says(page, "#what-if p", "A report cannot replay the run; gpuline view can.");
});

test("the path says how much start-up it has, and without that agrees with the pace", async (t) => {
  const events = [0, 1, 2, 3, 4].flatMap((i) => {
    const [ts, args] = [5000 + 1000 * i, { correlation: i + 1 }];
    return [
      { ph: "X", cat: "cuda_runtime", name: "cudaLaunchKernel", pid: 1, tid: 1, ts, dur: 10, args },
      { ph: "X", cat: "kernel", name: "k", pid: 0, tid: 7, ts: ts + 10, dur: 1000 - 10 * i, args },
    ];
  });
  const load = { ph: "X", cat: "user_annotation", name: "load", pid: 1, tid: 1, ts: 0, dur: 5000 };
  const page = await view(t, writeTrace("start-up.json", [load, ...events]), "#tab=findings");
  await page.keyboard.press("c");
  await has(page, "_path", "1");
  await becomes(async () => (await cells(page, "#findings .path"))[0], ["5 ms", "50.2%", "region", "load"]);
  assert.match(await page.textContent("#findings .path"), /This has 5.01 ms of start-up/);
  await page.click("text=Leave that out");
  await says(page, ".path h3", "The critical path is 4.96 ms long");
  const pace = /([\d.]+%) of the critical path/.exec(await page.textContent("#findings .causes"))[1];
  assert.ok((await texts(page, ".path .key span")).some((words) => words.startsWith(pace)));
});

test("a span at time 0 stands clear of the names", async (t) => {
  const page = await viewShared(t, BEFORE, "#view=0-20000000");
  const edge = await page.locator("#labels-grip").boundingBox();
  assert.equal((await xOf(page, 0)) - edge.x - edge.width, 8);
  await becomes(() => Promise.all([226, 232].map((x) => pixel(page, x, STRIP_Y))), [WHITE, HOST_BUSY]);
});

test("with no steps each device is idle of its own time, and unknown time is owned up to", async (t) => {
  const kernel = (device, ts, dur) => ({
    ph: "X",
    cat: "kernel",
    name: `k${ts}`,
    pid: device,
    tid: 7,
    ts,
    dur,
    args: { device },
  });
  const events = [kernel(0, 0, 100), kernel(0, 900, 100), kernel(1, 400, 150), kernel(1, 650, 150)];
  const page = await view(t, writeTrace("apart.json", events), "", LAPTOP);
  await says(page, "#overview .device > :last-child", "80.0% of 1 ms", "25.0% of 400 µs");
  assert.equal(
    (await texts(page, "#overview .pace .remark")).at(-1),
    "Each from its first operation to its last.",
  );
  assert.match(await page.textContent("#overview .lead"), /^900 µs is unknown: /);
  await page.click("#overview .lead button");
  await has(page, "lit", "100000-900000");
});

test("a slow step has its name on the timeline, and late frames are named where nothing sets the pace", async (t) => {
  const starts = [0, 10, 20, 30, 40, 90, 100, 110, 120].map((ms) => 1000 * ms);
  const events = starts.slice(0, -1).flatMap((ts, i) => [
    {
      ph: "X",
      cat: "user_annotation",
      name: `ProfilerStep#${i + 5}`,
      pid: 1,
      tid: 1,
      ts,
      dur: starts[i + 1] - ts,
    },
    { ph: "i", name: "frame", pid: 1, tid: 2, ts },
  ]);
  const page = await view(t, writeTrace("hitch.json", events));
  await becomes(
    async () => /^Step 4 \(ProfilerStep#9\) is slow/.test(await page.textContent(".caption")),
    true,
  );
  assert.equal(await page.textContent("#overview .pace h3"), "1 of 7 frames was late");
  await page.click("#overview .pace .link");
  await has(page, "tab", "frames");
});
