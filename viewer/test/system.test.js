// Kernel jobs, vblanks, frames and plots, from the server and from a saved report.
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
  xOf,
} from "./page.js";

const TRACE = `${scratch}/system.txt`;
const WHOLE = "#view=0-100000000";
const job = (task, fence, submit, run, end) => [
  [submit, task, `drm_sched_job_queue: dev=d, fence=${fence}, ring=gfx, job count:${submit}`],
  [run, "k-2", `drm_sched_job_run: dev=d, fence=${fence}, ring=gfx`],
  [end, "k-2", `drm_sched_job_done: fence=${fence} signaled`],
];
const events = [
  ...job("hog-6", "40:1", 20, 22, 60),
  ...job("game-5", "30:1900", 25, 35, 70),
  ...[0, 10, 20, 80, 90, 100].map((ms) => [ms, "game-5", "tracing_mark_write: frame"]),
  ...[3, 13, 23, 33, 43, 53, 63, 73, 83, 93].map((ms) => [ms, "<idle>-0", "drm_vblank_event: crtc=0"]),
].sort((a, b) => a[0] - b[0]);
writeFileSync(
  TRACE,
  events.map(([ms, task, text]) => `${task} [000] ${(1 + ms / 1000).toFixed(6)}: ${text}\n`).join(""),
);

function openReport(t, trace, fragment) {
  gpuline("convert", trace, "-o", `${scratch}/system.html`);
  return openUrl(t, `file://${scratch}/system.html${fragment}`);
}

for (const [where, open] of Object.entries({ served: view, saved: openReport })) {
  test(`${where}: a job shows its stages and its events`, async (t) => {
    const page = await open(t, TRACE, WHOLE);
    await page.waitForSelector("#events tbody tr");
    await pointAt(page, await xOf(page, 66e6), FIRST_ROW_Y);
    await becomes(() => page.textContent("#tooltip h3"), "game: ctx=30, seqno=1900");
    const stages = await facts(page, "#tooltip");
    assert.deepEqual(
      [stages["software queue"], stages["hardware queue"], stages.executing],
      ["10 ms", "25 ms", "10 ms"],
    );
    const lit = () =>
      page.$$eval("#events .lit td:last-child", (all) => all.map((cell) => cell.textContent.split(" ")[0]));
    await becomes(lit, ["game", "drm_sched_job_queue", "drm_sched_job_run", "drm_sched_job_done"]);
  });

  test(`${where}: Summary says who held each ring, and leads to their jobs`, async (t) => {
    const page = await open(t, TRACE, "#tab=measure");
    await becomes(
      async () => (await cells(page, "#measure")).map((row) => [row[0].split(" (")[0], ...row.slice(1)]),
      [
        ["38 ms", "1", "2 ms", "0 ns", "gfx", "6", "hog"],
        ["10 ms", "1", "10 ms", "25 ms", "gfx", "5", "game"],
      ],
    );
    await page.click("#measure td:text-is('game')");
    await page.click("[data-tab=selected]");
    await becomes(() => page.textContent("#selected h3"), "game");
  });

  test(`${where}: a strip under the rings says why the GPU was idle for the process`, async (t) => {
    const page = await open(t, TRACE, WHOLE);
    await becomes(async () => /idle for pid 5: other-process/.test(await page.textContent("#legend")), true);
  });

  test(`${where}: processes, stages and vblanks are drawn apart`, async (t) => {
    const page = await open(t, TRACE, WHOLE);
    const at = async (ms, y) => String(await pixel(page, Math.round(await xOf(page, ms * 1e6)), y));
    await becomes(
      async () =>
        new Set([await at(47, FIRST_ROW_Y), await at(67, FIRST_ROW_Y), await at(77, FIRST_ROW_Y)]).size,
      3,
    );
    const secondQueueLane = FIRST_ROW_Y + 26;
    assert.equal(
      new Set([
        await at(30, secondQueueLane + 1),
        await at(47, secondQueueLane + 1),
        await at(67, secondQueueLane + 1),
      ]).size,
      3,
    );
    assert.notEqual(await at(83, 300), await at(85, 300));
  });

  test(`${where}: the frame graph jumps to a late frame`, async (t) => {
    const page = await open(t, TRACE, WHOLE);
    await page.click("[data-tab=frames]");
    await page.click(".frame-graph i.late");
    await becomes(() => hash(page).get("view"), "5000000-95000000");
    assert.match(await page.textContent("#frame-caption"), /60 ms, 5 missed/);
  });

  test(`${where}: fields are found and plotted`, async (t) => {
    const filter = encodeURIComponent("job count>20 && ring=gfx");
    const search = where === "served" ? `argument=${filter}` : "search=job_queue";
    const page = await open(t, TRACE, `${WHOLE}&${search}`);
    await becomes(
      async () => (await cells(page, "#events")).map((row) => row[0]),
      where === "served" ? ["25,000,000"] : ["20,000,000", "25,000,000"],
    );
    await page.click("#events tbody tr");
    await page.click("[data-tab=selected]");
    await page.click("text=Plot job count");
    await becomes(
      async () =>
        String(await pixel(page, await xOf(page, 47e6), 60)) !==
        String(await pixel(page, await xOf(page, 17e6), 60)),
      true,
    );
  });
}

test("a job whose start is not in the trace has none, and its stages have the names of jobs", async (t) => {
  const lines = [
    [0, "a-1", "tracing_mark_write: x"],
    ...job("game-5", "30:1", 10, 20, 60).filter((_, i) => i !== 1),
  ];
  writeFileSync(
    `${scratch}/no-run.txt`,
    lines.map(([ms, task, text]) => `${task} [000] ${(1 + ms / 1000).toFixed(6)}: ${text}\n`).join(""),
  );
  const [expected] = JSON.parse(gpuline("jobs", "--json", `${scratch}/no-run.txt`)).jobs;
  assert.deepEqual([expected.submit_ns, expected.run_ns, expected.start_ns], [10e6, null, null]);
  const page = await view(t, `${scratch}/no-run.txt`, "#kind=job");
  await becomes(
    async () => (await cells(page, "#events")).map((row) => row.slice(0, 3)),
    [["", "60,000,000", "unknown"]],
  );
  await page.click("#events tbody tr");
  await page.click("[data-tab=selected]");
  await page.waitForSelector("#selected td");
  const { submit, run, start, executing, duration } = await facts(page, "#selected");
  assert.deepEqual(
    [submit.split(" ")[0], run, start, executing, duration],
    ["10,000,000", "not in the trace", "not in the trace", "unknown", undefined],
  );
});
