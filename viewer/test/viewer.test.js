import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { BUILD, CORPUS, gpuline, ROOT } from "./harness.js";
import {
  becomes,
  cells,
  digits,
  facts,
  FIRST_ROW_Y,
  hash,
  listed,
  openUrl,
  pixel,
  pointAt,
  ROW_PITCH,
  saved,
  scratch,
  view,
  writeTrace,
  xOf,
} from "./page.js";

const MARKUP = '</script><img src=x onerror="alert(1)">';
const ORANGE = [230, 159, 0];
const WHITE = [255, 255, 255];
const skip = !existsSync(CORPUS) && "the corpus (../shared/corpus) is absent";

const span = (cat, name, tid, ts, dur, args = {}) => ({
  ph: "X",
  cat,
  name,
  pid: cat === "cuda_runtime" ? 1 : 0,
  tid,
  ts,
  dur,
  args,
});
const SMALL = writeTrace("small.json", [
  span("cuda_runtime", "cudaLaunchKernel", 1, 1000, 50, { correlation: 1 }),
  span("kernel", "gemm", 7, 1100, 400, { correlation: 1, tile: 64 }),
  span("kernel", MARKUP, 7, 1600, 100),
  span("kernel", "gemm", 7, 1800, 200),
  span("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 8, 1300, 350, { bytes: 4096 }),
  { ph: "C", name: "heap", pid: 1, ts: 1000, args: { used: 5 } },
  { ph: "E", pid: 1, tid: 1, ts: 1900 },
]);
const WHOLE = "#view=0-1000000";
// Two streams, each half busy, whose spans start together; one has a name of its own.
const DENSE = writeTrace(
  "dense.json",
  Array.from({ length: 5000 }, (_, i) => [
    span("gpu_memcpy", i === 2500 ? "Memcpy HtoD rare" : "Memcpy HtoD", 7, 10 + 2 * i, 1),
    span("kernel", "k", 8, 10 + 2 * i, 1),
  ]).flat(),
);
const names = async (page) => (await cells(page, "#events")).map((row) => row[5]);

async function openReport(t, trace, fragment, ...flags) {
  gpuline("convert", trace, "-o", `${scratch}/report.html`, ...flags);
  return openUrl(t, `file://${scratch}/report.html${fragment}`);
}

for (const [source, open] of [
  ["served", view],
  ["report", openReport],
]) {
  test(`${source}: hovering and selecting give exact times, links and durations, and markup stays text`, async (t) => {
    const page = await open(t, SMALL, WHOLE);
    await becomes(async () => (await names(page)).length, 5);
    await pointAt(page, await xOf(page, 650_000), FIRST_ROW_Y);
    await becomes(() => page.locator("#tooltip h3").allTextContents(), [MARKUP]);
    assert.equal((await facts(page, "#tooltip")).started, "600,000 ns  (clock: 1600000)");
    assert.equal(await page.textContent("#events .lit td:last-child"), MARKUP);
    assert.equal(await page.locator("img").count(), 0);

    await pointAt(page, await xOf(page, 200_000), FIRST_ROW_Y);
    await page.mouse.down();
    await page.mouse.up();
    await page.click("text=All with this name");
    await becomes(async () => (await facts(page, "#selected"))["p50, p90, p99"], "200 µs, 400 µs, 400 µs");
    const shown = await facts(page, "#selected");
    assert.deepEqual([shown.tile, shown["launch from"], shown.count], ["64", "cudaLaunchKernel", "2"]);
    await page.keyboard.press(".");
    await becomes(() => page.textContent("#selected .full-name"), MARKUP);
  });

  test(`${source}: a dragged range has its busy time, overlap and sortable totals`, async (t) => {
    const page = await open(t, SMALL, WHOLE);
    await page.keyboard.down("Shift");
    await pointAt(page, await xOf(page, 200_000), FIRST_ROW_Y);
    await page.mouse.down();
    await pointAt(page, await xOf(page, 700_000), FIRST_ROW_Y);
    await page.mouse.up();
    await becomes(
      async () => (await cells(page, "#measure"))[0].slice(0, 4),
      ["500 µs (100% of 500 µs)", "250 µs (71.4% of 350 µs)", "2", "1"],
    );
    assert.deepEqual(
      (await cells(page, "#measure")).slice(1).map((row) => row[0]),
      ["350 µs", "300 µs", "100 µs"],
    );
    await page.click("#measure th button:text-is('name')");
    assert.equal((await cells(page, "#measure"))[1][5], MARKUP);
  });

  test(`${source}: search and filters narrow the list`, async (t) => {
    const page = await open(t, SMALL, WHOLE);
    await page.fill("#search", "(pinned");
    await becomes(() => names(page), ["Memcpy HtoD (Pinned -> Device)"]);
    await page.fill("#search", "^ge|launch");
    await page.check("#regex");
    await becomes(() => names(page), ["cudaLaunchKernel", "gemm", "gemm"]);
    await page.selectOption("#kind", "kernel");
    await becomes(() => names(page), ["gemm", "gemm"]);
    await page.fill("#least", "0.3ms");
    await becomes(() => names(page), ["gemm"]);
  });

  test(`${source}: a dense row shows its busy share and its one match, and the list pages without loss`, async (t) => {
    const page = await open(t, DENSE, "#view=0-9999000");
    await becomes(() => pixel(page, 400, FIRST_ROW_Y + 7), ORANGE);
    assert.deepEqual(await pixel(page, 400, FIRST_ROW_Y - 7), WHITE);
    await becomes(async () => {
      await page.$eval("#events", (list) => (list.scrollTop = list.scrollHeight));
      return (await names(page)).length >= 600;
    }, true);
    const starts = (await cells(page, "#events")).slice(0, 600).map((row) => digits(row[0]));
    assert.deepEqual(
      starts,
      listed(DENSE)
        .slice(0, 600)
        .map((span) => span.start_ns),
    );
    await pointAt(page, 1000, FIRST_ROW_Y + ROW_PITCH);
    await becomes(() => page.locator("#events .lit td:last-child").allTextContents(), ["k"]);
    await pointAt(page, 100, 300);
    await page.fill("#search", "rare");
    await becomes(async () => (await pixel(page, 400, FIRST_ROW_Y + 7))[2] > 200, true);
    assert.deepEqual(await pixel(page, await xOf(page, 5_000_500), FIRST_ROW_Y + 7), ORANGE);
    await page.click("#events tr:has-text('rare')");
    await becomes(() => hash(page).get("view"), "4996750-5004250");
  });
}

for (const [source, open] of [
  ["served", view],
  ["report", openReport],
])
  test(`${source}: a message is an arrow`, async (t) => {
    const page = await open(t, `${ROOT}/tests/fixtures/two-ranks`, "#view=0-1000000");
    // It is sent at 200 us, and received by a call from 100 to 800 us.
    const [sender, receiver] = [FIRST_ROW_Y - 3 + 16, FIRST_ROW_Y - 3 + 16 + 60];
    const x = await xOf(page, 350_000);
    await becomes(async () => {
      const column = await Promise.all(
        [-1, 0, 1].map((dy) => pixel(page, x, sender + (receiver - sender) / 4 + dy)),
      );
      return column.some(([red]) => red < 200);
    }, true);
  });

test("the filter narrows the list, and a malformed one is pointed at", async (t) => {
  const page = await view(t, SMALL, WHOLE);
  await page.fill("#argument", "tile=6");
  await becomes(() => names(page), []);
  await page.fill("#argument", "tile=64 || (bytes>4000 && duration_ns>0.3ms)");
  await becomes(() => names(page), ["gemm", "Memcpy HtoD (Pinned -> Device)"]);
  page.removeAllListeners("console"); // the browser logs each refused request
  await page.fill("#argument", "tile>abc");
  await becomes(
    () => page.textContent("#message"),
    "the filter: at character 6, `abc`: <, <=, > and >= need a number",
  );
});

test("a report says that it has no filter, and that its findings are of all of it", async (t) => {
  const page = await openReport(t, SMALL, `${WHOLE}&measured=100000-200000`);
  await page.click("[data-tab=findings]");
  assert.match(await page.textContent("#findings .remark"), /^These are of the whole report/);
  await page.fill("#argument", "tile=64");
  await becomes(async () => /^A report cannot apply a filter/.test(await page.textContent("#message")), true);
});

for (const [source, open] of [
  ["served", view],
  ["report", openReport],
])
  test(`${source}: one zero among 100,000 counter samples shows`, async (t) => {
    const sample = (_, i) => ({ ph: "C", name: "level", pid: 1, ts: 1 + i, args: { v: i === 60_007 ? 0 : 5 } });
    const page = await open(
      t,
      writeTrace("dip.json", Array.from({ length: 100_000 }, sample)),
      "#view=0-100000000",
    );
    const x = Math.floor(await xOf(page, 60_007_000));
    const isLine = async (dx) => String(await pixel(page, x + dx, FIRST_ROW_Y + 12)) === "0,114,178";
    await becomes(async () => (await Promise.all([-1, 0, 1].map(isLine))).includes(true), true);
    assert.equal(await isLine(10), false);
  });

test("keys, wheel and drag move the view, and the URL and history follow", async (t) => {
  const page = await view(t, SMALL, "#view=400000-500000");
  await page.keyboard.press("d");
  await becomes(() => hash(page).get("view"), "412000-512000");
  await pointAt(page, 730, 300);
  await page.mouse.down();
  await pointAt(page, 850, 300);
  await page.mouse.up();
  await becomes(() => hash(page).get("view"), "400000-500000");
  await page.goBack();
  await page.keyboard.press("d");
  await becomes(() => hash(page).get("view"), "424000-524000");
  await page.keyboard.down("Control");
  for (let i = 0; i < 30; i++) await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  await becomes(
    () =>
      hash(page)
        .get("view")
        .split("-")
        .reduce((from, to) => to - from),
    1,
  );
  await page.keyboard.press("?");
  assert.ok(await page.isVisible("#help"));
});

test("rows move, hide, pin, fold and filter, on a dark HiDPI screen", async (t) => {
  const page = await view(t, SMALL, WHOLE, { colorScheme: "dark", deviceScaleFactor: 2 });
  const x = await xOf(page, 560_000);
  const copyIsAt = (row) => becomes(() => pixel(page, x, FIRST_ROW_Y + row * ROW_PITCH + 8), [245, 176, 41]);
  assert.equal(await page.$eval("#timeline", (canvas) => canvas.width / canvas.clientWidth), 2);
  await copyIsAt(1);
  await pointAt(page, 100, FIRST_ROW_Y);
  await page.keyboard.press("j");
  await copyIsAt(0);
  await pointAt(page, 101, FIRST_ROW_Y);
  await page.keyboard.press("h");
  await becomes(() => pixel(page, x, FIRST_ROW_Y + 8), [20, 23, 28]);
  await page.keyboard.press("u");
  await pointAt(page, 100, FIRST_ROW_Y);
  await page.keyboard.press("j");
  await copyIsAt(1);
  await pointAt(page, 100, FIRST_ROW_Y + ROW_PITCH);
  await page.keyboard.press("p");
  await copyIsAt(0);
  await page.keyboard.press("Escape");
  await page.click("#timeline", { position: { x: 100, y: 48 } });
  await becomes(() => hash(page).get("folded"), "pinned");
  await page.goto(`${page.server.url}${WHOLE}&rows=8`);
  await copyIsAt(0);
});

test("the last of thousands of rows can be reached", async (t) => {
  const trace = writeTrace(
    "rows.json",
    Array.from({ length: 3000 }, (_, i) => span("cuda_runtime", `call ${i}`, i + 1, 10, 5)),
  );
  const page = await view(t, trace);
  await page.$eval("#scroller", (scroller) => (scroller.scrollTop = scroller.scrollHeight));
  const { height } = await page.locator("#scroller").boundingBox();
  let x = 600;
  await becomes(async () => {
    await pointAt(page, x++, height - 8);
    return page.locator("#tooltip h3").allTextContents();
  }, ["call 2999"]);
});

test("rows are grouped by host, and a host folds away", async (t) => {
  mkdirSync(`${scratch}/hosts`);
  ["north", "south", "north"].forEach((host_name, rank) =>
    writeTrace(`hosts/rank${rank}.json`, [span("kernel", `on rank ${rank}`, 7, 10, 5)], { host_name }),
  );
  const page = await view(t, `${scratch}/hosts`);
  const [heading, group] = [22, 22 + 3 + ROW_PITCH + 23];
  async function nameAt(y, name) {
    let x = 600;
    await becomes(async () => {
      await pointAt(page, x++, y);
      return page.locator("#tooltip:visible h3").allTextContents();
    }, [name]);
  }
  await nameAt(FIRST_ROW_Y + heading + group, "on rank 2");
  await page.click("#timeline", { position: { x: 600, y: 48 } });
  await nameAt(FIRST_ROW_Y + 2 * heading, "on rank 1");
});

test("in millions of spans, the strip is drawn and the matches are lit", async (t) => {
  execFileSync(`${BUILD}/bench/generate_store`, ["6000000", `${scratch}/large.gpuline`]);
  const page = await view(t, `${scratch}/large.gpuline`, "#view=0-10000000000&search=Memcpy&regex=1");
  const bottomOf = (row) => pixel(page, 700, FIRST_ROW_Y + row * ROW_PITCH + 8);
  await becomes(() => pixel(page, 700, FIRST_ROW_Y + 4 * ROW_PITCH + 7), [43, 51, 66]);
  // Orange copies are on the first stream and blue kernels on the second. What does not match is pale.
  const areLit = async () => [(await bottomOf(0))[2] < 100, (await bottomOf(1))[0] < 100];
  await becomes(areLit, [true, false]);
  await page.fill("#search", "kernel<.*>");
  await becomes(areLit, [false, true]);
});

test("exports and notes are the command line's", async (t) => {
  const page = await view(t, SMALL, `${WHOLE}&kind=kernel`);
  assert.equal(
    String(await saved(page, "#save-csv")),
    gpuline("list", SMALL, "--format", "csv", "--kind", "kernel"),
  );
  gpuline("timeline", SMALL, "--from", "0", "--to", "1ms", "-o", `${scratch}/a.svg`);
  const route = await fetch(`${page.server.url}timeline.svg?from=0&to=1000000`);
  assert.equal(await route.text(), readFileSync(`${scratch}/a.svg`, "utf8"));
  await page.click("[data-tab=notes]");
  const { notes } = JSON.parse(gpuline("summary", "--json", SMALL));
  assert.ok(notes.length);
  await becomes(
    async () => (await cells(page, "#notes > :not(#holes)")).map((row) => row[2]),
    notes.map((note) => note.message),
  );
});

test("a bad range in the URL and a stopped server each get a message", async (t) => {
  const page = await view(t, SMALL, "#view=9-x");
  await becomes(() => page.textContent("#message"), "The time range in this URL could not be read.");
  await page.server.stop();
  await page.keyboard.press("w");
  await becomes(async () => /has stopped/.test(await page.textContent("#message")), true);
  page.errors = page.errors.filter((error) => !error.includes("Failed to load resource"));
  page.removeAllListeners("console");
});

const REAL = [
  [`${ROOT}/tests/fixtures/version-1.recording`, false],
  ...["kineto-a100-alexnet.json.gz", "kineto-mi250-rocm6.2.json.gz", "rocprof1-hip.json"].map((name) => [
    `${CORPUS}/chrome-json/${name}`,
    skip,
  ]),
];
for (const [trace, skip] of REAL)
  test(
    `${trace.split("/").pop()}: the tooltip equals list, and a report's figures the server's`,
    { skip },
    async (t) => {
      const page = await view(t, trace, "#view=0-999999999999&kind=kernel");
      await page.click("#events tbody tr");
      await becomes(() => hash(page).has("selected"), true);
      await page.keyboard.press("f");

      const [first] = listed(trace, "--kind", "kernel");
      await becomes(
        () =>
          hash(page)
            .get("view")
            .split("-")
            .reduce((from, to) => to - from) <
          2 * first.duration_ns,
        true,
      );
      let row = 0;
      await becomes(async () => {
        await pointAt(
          page,
          await xOf(page, first.start_ns + first.duration_ns / 2),
          FIRST_ROW_Y + (row++ % 12) * 11,
        );
        await page.waitForTimeout(50);
        const shown = await facts(page, "#tooltip");
        return [digits(shown.started), digits(shown.ended), shown.kernel];
      }, [first.start_ns, first.end_ns, `${first.device}, ${first.track}`]);

      const report = await openReport(t, trace, "");
      const figures = [];
      for (const each of [page, report]) {
        await each.click("[data-tab=measure]");
        await each.waitForSelector("#measure td");
        figures.push((await cells(each, "#measure")).map((row) => row.slice(0, 4).join()).sort());
      }
      assert.deepEqual(figures[1], figures[0]);
    },
  );

test("a report of a range holds only that range", async (t) => {
  const page = await openReport(t, SMALL, "#tab=events", "--from", "750us");
  await becomes(() => names(page), ["gemm"]);
  assert.equal(await page.textContent("#title"), "Excerpt of small.json: 750 µs to 1 ms of 1 ms");
  await page.click("[data-tab=measure]");
  await becomes(() => page.textContent("#measure h3"), "This excerpt: 250 µs, 1 event");
  assert.throws(
    () => gpuline("convert", SMALL, "-o", `${scratch}/empty.html`, "--from", "710us", "--to", "790us"),
    /no event lies in this range/,
  );
  assert.ok(!existsSync(`${scratch}/empty.html`));
});
