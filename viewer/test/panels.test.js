// The panels of the analyses, and the table that they share. Their figures are held against the commands'.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gpuline, IS_FIREFOX, ROOT } from "./harness.js";
import { becomes, cells, digits, facts, hash, openUrl, scratch, viewShared, writeTrace } from "./page.js";

const EXAMPLES = `${ROOT}/docs/examples`;
const [MODEL, TENSORS, RANKS] = ["model.json", "tensors.json", "data-parallel"].map(
  (name) => `${EXAMPLES}/${name}`,
);
const SMALL = { viewport: { width: 1366, height: 640 } };

/**
 * Two steps of 1000 us. Each loads for 300 us, and then has two layers, whose products take 100 and 150 us on the
 * GPU. In the second step they take 10 us more.
 */
function training() {
  const host = (cat, name, ts, dur, args = {}) => ({ ph: "X", cat, name, pid: 1, tid: 1, ts, dur, args });
  const events = [0, 1].flatMap((step) => {
    const start = 1000 * step;
    const layers = [0, 1].flatMap((layer) => {
      const [ts, args] = [start + 400 + 200 * layer, { correlation: 1 + 2 * step + layer }];
      const inputs = {
        "Input Dims": [
          [64, 32],
          [32, 16],
        ],
        "Input type": ["float", "float"],
      };
      const dur = 100 + 50 * layer + 10 * step;
      return [
        host("python_function", `nn.Module: Linear_${layer}`, ts, 50),
        host("python_function", "torch/nn/modules/module.py(1743): _call_impl", ts + 1, 48),
        host("cpu_op", "aten::mm", ts + 10, 30, inputs),
        host("cuda_runtime", "cudaLaunchKernel", ts + 20, 10, args),
        { ph: "X", cat: "kernel", name: "<i>gemm", pid: 0, tid: 7, ts: ts + 30, dur, args },
      ];
    });
    return [
      host("user_annotation", `ProfilerStep#${step}`, start, 1000),
      host("python_function", "train.py(5): load", start + 50, 300),
      host("python_function", "train.py(9): run", start + 390, 400),
      ...layers,
    ];
  });
  return writeTrace("training.json", events);
}
const TRAINING = training();

const tabs = (page) =>
  page.locator("#tabs button:visible").evaluateAll((all) => all.map((tab) => tab.dataset.tab));
const column = async (page, selector, index) => (await cells(page, selector)).map((row) => row.at(index));
const bars = (page) => page.$$eval(".frames > div", (all) => all.map((bar) => bar.ariaLabel));
const bar = (name) => `.frames > [aria-label^="${name}:"]`;

/** The span that the page has selected, as the server describes it. */
async function selection(page, ...keys) {
  const id = hash(page).get("selected");
  if (!id) return null;
  const span = await (await fetch(new URL(`api/span?id=${id}`, page.url()))).json();
  return keys.map((key) => span[key]);
}

async function command(page, words) {
  await page.click("#show-help");
  await page.fill("#command-text", words);
  await page.keyboard.press("Enter");
}

test("a panel is offered only where the trace has something for it, and the tabs fit", async (t) => {
  const analyses = ["ops", "flame", "tree", "memory", "collectives"];
  const hostOnly = writeTrace("host.json", [{ ph: "X", name: "work", pid: 1, tid: 1, ts: 0, dur: 5 }]);
  for (const [trace, expected] of [
    [hostOnly, ["flame", "tree"]],
    [TRAINING, ["ops", "flame", "tree"]],
    [RANKS, ["ops", "collectives"]],
  ]) {
    const page = await viewShared(t, trace, "", SMALL);
    await becomes(async () => (await tabs(page)).filter((id) => analyses.includes(id)), expected);
    assert.equal(await page.$eval("#panel-bar", (bar) => bar.scrollWidth <= bar.clientWidth), true);
  }
});

test("operators have the figures of ops, and a roofline on which they lie where they should", async (t) => {
  const page = await viewShared(t, MODEL, "#tab=ops", SMALL);
  await becomes(
    () => cells(page, "#ops"),
    [
      ["445 µs", "40.9%", "4", "617.7", "829.4", "62% flop", "GEMM", "aten::mm"],
      ["382 µs", "35.1%", "8", "0.44", "2460", "73% mem", "elementwise", "aten::mul"],
      ["206 µs", "18.9%", "4", "", "2606", "78% mem", "elementwise", "aten::silu"],
      ["56 µs", "5.1%", "4", "", "2397", "72% mem", "elementwise", "aten::pow"],
    ],
  );
  await becomes(
    () => page.locator("#ops circle").allTextContents(),
    [
      "aten::mm\n617.7 TFLOP/s at 744.7 FLOPs for each byte",
      "aten::mul\n0.44 TFLOP/s at 0.18 FLOPs for each byte",
    ],
  );
  assert.deepEqual(await page.locator("#ops .roof title").allTextContents(), ["FP16, BF16: 989.4 TFLOP/s"]);
  const [product, multiply] = await page.$$eval("#ops circle", (all) => all.map((dot) => dot.cy.baseVal.value));
  const roof = await page.$eval("#ops .roof", (line) => line.getBBox().y);
  const decades = Math.log10(989.4 / 617.7) / Math.log10(617.7 / 0.44);
  assert.ok(Math.abs((product - roof) / (multiply - product) - decades) < 0.002);

  await page.click("#ops circle[data-name='aten::mm']");
  const longest = "SELECT max(duration_ns) AS ns FROM kernels WHERE operator = 'aten::mm'";
  const [{ ns }] = JSON.parse(gpuline("sql", "--json", MODEL, longest)).rows;
  await becomes(() => selection(page, "kind", "duration_ns"), ["kernel", ns]);

  await command(page, "peaks roofline");
  await page.keyboard.type("1235.4TFLOP/s\n");
  await becomes(async () => (await cells(page, "#ops"))[0][5], "50% flop");
  await page.keyboard.press("Control+a");
  await page.keyboard.type("fast\n");
  await becomes(async () => (await page.textContent("#ops .analysis-body")).slice(0, 17), '"fast" is no peak');
  if (!IS_FIREFOX) assert.match(page.errors.pop(), /400/); // Firefox does not log a refused request
});

test("a table sorts by mouse and by keyboard, keeps that in the URL, and is one stop for Tab", async (t) => {
  const page = await viewShared(t, MODEL, "#tab=ops");
  const names = () => column(page, "#ops", -1);
  await page.click("#ops th:has-text('TFLOP/s') button");
  assert.deepEqual(await names(), ["aten::mm", "aten::mul", "aten::silu", "aten::pow"]);
  await page.keyboard.press("Enter");
  assert.deepEqual(await names(), ["aten::mul", "aten::mm", "aten::silu", "aten::pow"]); // the unknown stay last
  await becomes(() => hash(page).get("_sort.ops"), "TFLOP/s");
  await page.click("#ops th:has-text('name') button");
  await becomes(() => hash(page).get("_sort.ops"), "name");
  await page.reload();
  await becomes(names, ["aten::mm", "aten::mul", "aten::pow", "aten::silu"]);
  await page.goBack();
  await becomes(names, ["aten::mul", "aten::mm", "aten::silu", "aten::pow"]);
  assert.equal(await page.textContent("#ops [aria-sort=ascending]"), "TFLOP/s");

  await page.focus("#ops th:has-text('name') button");
  for (const key of ["Tab", "End", "ArrowUp", "Enter"]) await page.keyboard.press(key);
  await becomes(() => selection(page, "kind"), ["kernel"]);
  assert.equal(await page.locator("#ops tbody [tabindex='0']").count(), 1);
  await page.click("[data-tab=selected]");
  await becomes(async () => (await facts(page, "#origin")).operator, "aten::silu");
});

test("the panels follow the marked range, and say so", async (t) => {
  const page = await viewShared(t, TRAINING, "#tab=ops&measured=1000000-1500000");
  await becomes(() => page.textContent("#ops h3"), "The marked range: 500 µs");
  assert.deepEqual(await column(page, "#ops", 0), ["70 µs"]);
  await command(page, "GPU time by module");
  await becomes(() => column(page, "#ops", -1), ["Linear"]);
  await command(page, "clear the selection");
  await becomes(() => page.textContent("#ops h3"), "The whole trace: 2 ms");
  assert.deepEqual(await column(page, "#ops", 0), ["520 µs"]);
  assert.equal(hash(page).get("_ops.by"), "module");
});

test("a flame graph joins steps and layers, opens a frame, and leads to that frame's span", async (t) => {
  const page = await viewShared(t, TRAINING, "#tab=flame");
  const names = ["ProfilerStep", "train.py(9): run", "Linear", "aten::mm", "cudaLaunchKernel", "<i>gemm"];
  await becomes(
    async () => (await bars(page)).slice(3),
    names.map((name) => `${name}: 520 µs (100%)`),
  );
  await page.click(bar("Linear"));
  await becomes(() => selection(page, "name", "start_ns"), ["nn.Module: Linear_1", 1600000]);
  for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key);
  await becomes(() => selection(page, "name", "start_ns"), ["aten::mm", 1610000]);
  await page.reload();
  await becomes(() => page.textContent(".flame-caption"), "520 µs (100%) aten::mm");

  await page.click("#flame button:text('idle time')");
  await becomes(
    async () => (await bars(page)).filter((label) => label.includes("load")),
    ["train.py(5): load: 300 µs (35.7%)"],
  );
  const [part, all] = await Promise.all(
    [bar("train.py(5): load"), bar("all")].map((each) => page.locator(each).boundingBox()),
  );
  assert.ok(Math.abs(part.width / all.width - 300 / 840) < 0.002);
  await page.click(bar("train.py(5): load"));
  await becomes(() => hash(page).get("lit"), "1050000-1350000");
});

test("with every frame, a flame graph is the folded stacks", async (t) => {
  for (const weight of ["gpu", "idle", "time"]) {
    const path = `${scratch}/${weight}.folded`;
    gpuline("convert", TRAINING, "-o", path, "--weight", weight, "--from", "500us", "--to", "1700us");
    const totals = new Map();
    for (const line of readFileSync(path, "utf8").trim().split("\n")) {
      const [, stack, ns] = /^(.*) (\d+)$/.exec(line);
      const frames = ["all", ...stack.split(";")];
      if (frames[1].startsWith("GPU")) continue; // host time has no streams
      for (const prefix of frames.map((_, depth) => frames.slice(0, depth + 1).join(";")))
        totals.set(prefix, (totals.get(prefix) ?? 0) + Number(ns));
    }
    const page = await viewShared(
      t,
      TRAINING,
      `#tab=flame&measured=500000-1700000&_flame.weight=${weight}&_flame.every=1`,
    );
    const words = (ns) => (ns < 1e6 ? `${ns / 1e3} µs` : `${ns / 1e6} ms`);
    const expected = [...totals].map(([stack, ns]) => `${stack.split(";").at(-1)}: ${words(ns)}`).sort();
    await becomes(
      async () => (await bars(page)).map((label) => label.replace(/ \([\d.<>]+%\).*/, "")).sort(),
      expected,
    );
  }
});

test("a kernel has its operator, line and stack, and a region the flame graph of what it launched", async (t) => {
  const page = await viewShared(t, TRAINING, "#tab=ops");
  await page.click("#ops tbody tr");
  await becomes(() => selection(page, "duration_ns"), [160000]);
  await page.click("[data-tab=selected]");
  await becomes(() => facts(page, "#origin"), {
    operator: "aten::mm",
    inputs: "f32[64,32] f32[32,16]",
    module: "Linear",
    line: "train.py:9 run",
    step: "ProfilerStep#1",
    category: "GEMM",
  });
  const stack = () => page.locator("#origin li").allTextContents();
  assert.deepEqual(await stack(), ["aten::mm", "nn.Module: Linear_1", "train.py(9): run", "ProfilerStep#1"]);
  await page.click("#origin button:text('and 1 of libraries')");
  assert.equal((await stack())[1], "torch/nn/modules/module.py(1743): _call_impl");

  await page.click("#origin li:text('Linear_1')");
  await page.click("#origin button:text('Flame graph')");
  await becomes(() => page.textContent("#flame h3"), "Within nn.Module: Linear_1: 50 µs");
  assert.equal((await bars(page)).at(-1), "<i>gemm: 160 µs (100%)"); // though it ran past the module's end
  await page.click("#flame button:text('Back to the range')");
  await becomes(async () => (await bars(page)).at(-1), "<i>gemm: 520 µs (100%)");
});

test("the tree folds, sorts within each node, and leads to the longest span of a node", async (t) => {
  const page = await viewShared(t, `${EXAMPLES}/solver`, "#tab=tree");
  const names = async () => (await column(page, "#tree", -1)).map((name) => name.replace(/^[▾▸]/, ""));
  await becomes(names, ["step", "solve", "MPI_Allreduce", "MPI_Recv", "MPI_Send"]);
  assert.deepEqual((await cells(page, "#tree"))[1], [
    "276 ms",
    "276 ms",
    "24",
    "60 ms",
    "69 ms",
    "96 ms",
    "2",
    "solve",
  ]);
  await page.click("#tree td:has-text('solve')");
  await becomes(() => selection(page, "name", "duration_ns"), ["solve", 16e6]);
  await page.click("#tree th:has-text('least') button");
  assert.deepEqual(await names(), ["step", "solve", "MPI_Recv", "MPI_Send", "MPI_Allreduce"]);
  await page.focus("#tree tr:has-text('MPI_Send')");
  for (const key of ["ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  assert.deepEqual(await names(), ["step"]);
  await becomes(() => hash(page).has("_tree.flipped"), true);
  await page.reload();
  await becomes(names, ["step"]);
  await page.click("#tree .twisty");
  assert.equal((await names()).length, 5);
});

test("memory has its peak, its course and its holders", async (t) => {
  const page = await viewShared(t, TENSORS, "#tab=memory");
  await becomes(
    () => cells(page, "[data-table=pools]"),
    [["1.275 GB", "1.611 GB", "GPU 0 tensors of python (pid 100)"]],
  );
  assert.deepEqual(await cells(page, "[data-table=holders]"), [
    ["419.4 MB", "32.9%", "", "(its allocation is not in the trace)"],
    ["402.7 MB", "31.6%", "1", "aten::log_softmax"],
    ["251.7 MB", "19.7%", "3", "aten::linear"],
    ["201.3 MB", "15.8%", "2", "aten::gelu"],
  ]);
  assert.equal(await page.isVisible("[data-tab=memory]"), true);
  const top = (selector) => page.$eval(`#memory ${selector}`, (shape) => Math.round(shape.getBBox().y));
  await page.waitForSelector("#memory .area");
  assert.equal(await top(".area"), (await top("circle")) + 4);
  await page.click("#memory td:text('aten::gelu')");
  await becomes(() => selection(page, "name"), ["aten::gelu"]);
  await page.click("#memory circle");
  await becomes(() => selection(page, "name"), ["aten::log_softmax"]);
});

test("collectives have the figures of their command, and lead to the longest wait", async (t) => {
  const page = await viewShared(t, RANKS, "#tab=collectives");
  await becomes(
    () => cells(page, "#collectives"),
    [
      ["4.04 ms", "3 ms", "1.04 ms", "2", "26.21 MB", "2", "100.8", "100.8", "0", "allreduce"],
      ["880 µs", "600 µs", "280 µs", "2", "4.194 MB", "2", "59.9", "59.9", "0", "allreduce"],
      ["140 µs", "40 µs", "100 µs", "2", "200 kB", "2", "8.00", "8.00", "0", "broadcast"],
    ],
  );
  assert.equal(
    await page.textContent("#collectives .totals"),
    gpuline("collectives", RANKS).split("\n")[0].replace("5.060", "5.06"),
  );
  await page.click("#collectives tbody tr");
  await becomes(() => selection(page, "kind", "duration_ns"), ["kernel", 1760000]);
});

test("a report has the panels for its whole range, and says what it lacks", async (t) => {
  gpuline("convert", TRAINING, "-o", `${scratch}/panels.html`);
  const page = await openUrl(
    t,
    `file://${scratch}/panels.html#tab=ops&_ops.by=module&measured=1000000-1500000`,
  );
  await becomes(() => column(page, "#ops", 0), ["520 µs"]);
  assert.equal(await page.textContent("#ops h3"), "The whole trace: 2 ms");
  assert.match(await page.textContent("#ops .totals"), /^These are of the whole report/);
  await page.click("[data-tab=tree]");
  await becomes(
    async () => (await cells(page, "#tree"))[0],
    ["2 ms", "600 µs", "520 µs", "2", "▾ProfilerStep"],
  );
  await page.click("[data-tab=flame]");
  await page.click(bar("<i>gemm"));
  await becomes(() => hash(page).has("selected"), true);
  await page.click("[data-tab=selected]");
  await becomes(async () => (await facts(page, "#origin")).line, "train.py:9 run");
  await page.click("#origin li:text('Linear_1')");
  await becomes(async () => (await page.textContent("#origin")).includes("needs gpuline view"), true);
});

test("a summary that is cut says so, is sorted as a whole, and leads to a name's longest span", async (t) => {
  const span = (name, ts, dur) => ({ ph: "X", name, pid: 1, tid: 1, ts, dur });
  const names = Array.from({ length: 250 }, (_, i) => span(`part (${i})`, 1000 * i, i + 1));
  const trace = writeTrace("many.json", [...names, span("part (249)", 300000, 700)]);
  const page = await viewShared(t, trace, "#tab=measure");
  await page.click("#measure td:text-is('part (249)')");
  await becomes(() => selection(page, "start_ns"), [300e6]);
  assert.equal(
    await page.textContent("#measure caption"),
    "These are the 100 names of each kind with most time. Sorting orders only these.",
  );

  // A long table makes its rows a page at a time.
  await page.click("[data-tab=tree]");
  await page.click("#tree th:has-text('inclusive') button");
  assert.deepEqual(
    [(await cells(page, "#tree")).length, (await column(page, "#tree", -1))[0]],
    [200, "part (0)"],
  );
  await page.click("#tree button:text('Show more (50 left)')");
  assert.equal((await column(page, "#tree", -1)).at(-1), "part (249)");
  assert.equal(await page.locator("#tree caption").count(), 0);
});

test("an SQL column leads to a span if it comes from one, whatever it is called", async (t) => {
  const page = await viewShared(t, TRAINING, "#tab=sql");
  async function leads(query) {
    await page.evaluate(() => document.getElementById("query-rows").replaceChildren());
    await page.fill("#query-text", query);
    await page.click("#query-run");
    await page.waitForSelector("#query-rows td");
    return (await page.locator("#query-rows .jumps").count()) > 0;
  }
  assert.equal(await leads("SELECT track_id AS span_id FROM spans"), false);
  assert.equal(await leads("SELECT id + 1 id FROM spans"), false);
  assert.equal(await leads("SELECT id FROM spans UNION SELECT id FROM tracks"), false);
  assert.equal(await leads("SELECT call_id AS launch FROM kernels"), true);
  assert.equal(
    await leads("SELECT s.id AS which, s.duration_ns FROM kernels s JOIN tracks t ON t.id = s.track_id"),
    true,
  );
  await page.click("#query-rows th:has-text('duration_ns') button");
  await page.click("#query-rows tbody tr");
  await becomes(() => selection(page, "duration_ns"), [160000]);

  await leads("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS duration_ns FROM n");
  assert.equal((await cells(page, "#query-rows"))[0][0], "1"); // the last query's order is gone
  assert.match(await page.textContent("#query-rows caption"), /^These are the first 1,000 rows/);
});

for (const where of ["served", "saved"])
  test(`${where}: the events sort as a whole, though they come a page at a time`, async (t) => {
    const lengthOf = (i) => 1 + ((i * 377) % 900); // each of 1 to 900 once
    const spans = Array.from({ length: 900 }, (_, i) => ({
      ts: 1000 * i,
      dur: lengthOf(i),
      name: `n${i % 7}`,
    }));
    const trace = writeTrace(
      "shuffled.json",
      spans.map((span) => ({ ph: "X", pid: 1, tid: 1, ...span })),
    );
    gpuline("convert", trace, "-o", `${scratch}/shuffled.html`);
    const page = await (where === "served"
      ? viewShared(t, trace, "#tab=events")
      : openUrl(t, `file://${scratch}/shuffled.html#tab=events`));
    const starts = async () => (await column(page, "#events tbody", 0)).slice(0, 200).map(digits);
    const first = (compare) =>
      [...spans]
        .sort(compare)
        .slice(0, 200)
        .map(({ ts }) => 1000 * ts);
    for (const [title, compare] of [
      ["start", (a, b) => b.ts - a.ts],
      ["name", (a, b) => a.name.localeCompare(b.name)],
      ["duration", (a, b) => b.dur - a.dur],
      ["duration", (a, b) => a.dur - b.dur],
    ]) {
      await page.click(`#events th:has-text('${title}') button`);
      await becomes(starts, first(compare));
    }
    assert.equal(await page.textContent("#events > p"), "The first 200 in this order, of 900 in this range");
    await becomes(() => hash(page).get("_sort.events"), "duration_ns");
    await page.reload();
    await page.click("#events tbody tr:nth-child(2)");
    await page.click("[data-tab=selected]");
    await becomes(async () => (await facts(page, "#selected")).duration, "2,000 ns");
  });
