import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { gpuline } from "./harness.js";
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
  view,
  writeTrace,
  xOf,
} from "./page.js";

/** Five times: a kernel, a wait for it, and 400 us in which the host does something else. */
function syncing(name, origin, kernelUs) {
  const events = [0, 1, 2, 3, 4].flatMap((i) => {
    const [ts, args] = [origin + i * (kernelUs + 410), { correlation: i + 1 }];
    const host = { ph: "X", cat: "cuda_runtime", pid: 1, tid: 1 };
    return [
      { ...host, name: "cudaLaunchKernel", ts, dur: 10, args },
      { ph: "X", cat: "kernel", name: "<b>gemm", pid: 0, tid: 7, ts: ts + 10, dur: kernelUs, args },
      { ...host, name: "cudaStreamSynchronize", ts: ts + 10, dur: kernelUs },
    ];
  });
  return writeTrace(name, events);
}

const trace = syncing("syncing.json", 1000, 1000);

test("a finding jumps to its evidence and lights it", async (t) => {
  const page = await view(t, trace);
  await page.click("[data-tab=findings]");
  assert.match(await page.textContent(".finding h3"), /^host-sync \(GPU 0\): 1.64 ms/);
  await page.focus("#findings th:last-child button");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await becomes(() => hash(page).get("lit"), "1010000-1420000");
  await page.click("[data-tab=selected]");
  await becomes(() => page.textContent("#selected h3"), "cudaStreamSynchronize");
  const [inside, outside] = [await xOf(page, 1233000), await xOf(page, 933000)];
  assert.notDeepEqual(await pixel(page, inside, 300), await pixel(page, outside, 300));
});

test("hovering a gap gives its cause", async (t) => {
  const page = await view(t, trace);
  await pointAt(page, await xOf(page, 2600000), FIRST_ROW_Y);
  await becomes(() => page.textContent("#tooltip h3"), "Idle for 410 µs");
  assert.deepEqual(await cells(page, "#tooltip"), [
    ["410 µs host-sync", "The GPU ran dry because the host waited in cudaStreamSynchronize"],
  ]);
});

test("the critical path is listed and drawn, in a saved report too", async (t) => {
  gpuline("convert", trace, "-o", `${scratch}/findings.html`);
  const page = await openUrl(t, `file://${scratch}/findings.html`);
  await page.click("[data-tab=findings]");
  await page.click("#findings .path button");
  await becomes(async () => (await cells(page, "#findings .path"))[0], ["5 ms", "75.2%", "kernel", "<b>gemm"]);
  assert.equal(await page.textContent(".path h3"), "The critical path is 6.65 ms long");
  assert.deepEqual(await page.locator(".path .key span").allTextContents(), [
    "75.2% on the GPU",
    "24.8% on the host",
    "0% latency",
  ]);
  // Its row is the first: blue under a kernel, and red while the host does something else.
  const colourAt = async (ns) => pixel(page, await xOf(page, ns), 50);
  await becomes(
    async () => [await colourAt(500_000), await colourAt(1_200_000)],
    [
      [0, 114, 178],
      [209, 0, 93],
    ],
  );
});

test("two runs line up, with what changed", async (t) => {
  const page = await view(t, ["--compare", trace, syncing("later.json", 9e9, 1500)], "#tab=events");
  await becomes(async () => (await cells(page, "#events")).filter((row) => row.includes("<b>gemm")).length, 10);
  const [first, second] = (await cells(page, "#events")).filter((row) => row.includes("<b>gemm"));
  assert.equal(first[0], second[0]);
  await page.click("[data-tab=changes]");
  await becomes(
    async () =>
      (await cells(page, "#changes")).some((row) => row.join() === "5 ms,7.5 ms,+2.5 ms,slower,5,kernel,gemm"),
    true,
  );
  // The diff's name for a call is not the trace's own.
  await page.click("#changes td:text-is('gpuLaunchKernel')");
  await page.click("[data-tab=events]");
  await becomes(
    async () => (await cells(page, "#events")).map((row) => row[5]),
    Array(10).fill("cudaLaunchKernel"),
  );
  await page.click("[data-tab=measure]");
  const kernelTotals = async () =>
    (await cells(page, "#measure")).filter((row) => row[4] === "kernel").map((row) => row.slice(0, 2));
  await becomes(kernelTotals, [
    ["5 ms", "5"],
    ["7.5 ms", "5"],
  ]);
  assert.equal(await page.textContent("#measure h3"), "Run A (syncing.json), 15 events");
});

test("two runs open on what changed, and each analysis is of one of them", async (t) => {
  const page = await view(t, ["--compare", trace, syncing("slower.json", 9e9, 1500)]);
  await page.waitForSelector("#changes td");
  assert.equal(await page.isVisible("#runs"), false);
  await page.click("[data-tab=ops]");
  await becomes(async () => (await cells(page, "#ops"))[0].slice(0, 3), ["5 ms", "100%", "5"]);
  await page.click("#runs [value=b]");
  await becomes(async () => (await cells(page, "#ops"))[0].slice(0, 3), ["7.5 ms", "100%", "5"]);
  await page.click("#ops tbody tr");
  await page.click("[data-tab=selected]");
  await becomes(async () => (await facts(page, "#selected")).duration, "1,500,000 ns");
  await page.click("[data-tab=overview]");
  await becomes(() => page.textContent("#overview .pace h3 ~ h3"), "GPU 0 was idle 17.9% of 9.14 ms");
  await page.click("#runs [value=a]");
  await becomes(() => page.textContent("#overview .pace h3 ~ h3"), "GPU 0 was idle 24.7% of 6.64 ms");
});

test("findings say that there is no GPU data, and that the file is cut", async (t) => {
  writeFileSync(
    `${scratch}/cut.json`,
    '{"traceEvents":[{"ph":"X","name":"a","pid":1,"tid":1,"ts":1,"dur":5},{"ph":"X","na',
  );
  const page = await view(t, `${scratch}/cut.json`, "#tab=findings");
  await becomes(
    async () =>
      (await page.locator("#findings .causes p").allTextContents())
        .filter(Boolean)
        .map((text) => text.split(":")[0]),
    ["truncated", "No kernels, copies or memsets"],
  );
});
