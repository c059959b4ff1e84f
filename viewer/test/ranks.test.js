// The Ranks panel, and what else names a rank, from the server and from a saved report.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { gpuline, ROOT } from "./harness.js";
import { becomes, cells, facts, hash, openUrl, scratch, viewShared, writeTrace } from "./page.js";

const SOLVER = `${ROOT}/docs/examples/solver`;
const LAPTOP = { viewport: { width: 1366, height: 640 } };
const [PURPLE, MPI, AMBER] = ["156,63,176", "165,71,111", "242,161,0"];

/** Every GPU is always busy: the slow rank computes for 9 ms of each 10, and the others for 4, and then wait. */
function trainingJob(name, size, slow) {
  mkdirSync(`${scratch}/${name}`);
  for (let rank = 0; rank < size; rank++) {
    const work = rank === slow ? 9000 : 4000;
    const kernel = (name, tid, ts, dur) => ({ ph: "X", cat: "kernel", name, pid: 0, tid, ts, dur });
    const events = [1000, 11000].flatMap((ts) => [
      kernel("gemm", 7, ts, work),
      kernel("ncclDevKernel_AllReduce", 8, ts + work - 500, 10500 - work),
    ]);
    writeTrace(`${name}/${rank}.json`, events, { distributedInfo: { rank, world_size: size } });
  }
  return `${scratch}/${name}`;
}
const TRAINING = trainingJob("training", 4, 1);

/** Rank 0 sends `count` messages to rank 1, and every millisecond they are in MPI for 2 and 30 us. */
function chatter(count) {
  mkdirSync(`${scratch}/chatter`);
  const keys = [
    "time.offset.ns",
    "mpi.rank",
    "mpi.msg.dst",
    "mpi.msg.src",
    "mpi.msg.size",
    "mpi.comm.is_world",
  ];
  const head = [
    "node,id=20,attr=10,data=85,parent=2",
    ...keys.map((key, i) => `node,id=${21 + i},attr=8,data=${key},parent=20`),
    "node,id=30,attr=10,data=84,parent=3",
    ...["begin", "end"].map((edge, i) => `node,id=${33 + i},attr=8,data=event.${edge}#mpi.function,parent=30`),
  ];
  for (const [rank, call, ns] of [
    [0, "MPI_Send", 2000],
    [1, "MPI_Recv", 30000],
  ]) {
    const lines = Array.from({ length: count }, (_, i) => [
      `ctx,attr=21=22=33,data=${i * 1e6}=${rank}=${call}`,
      `ctx,attr=21=22=${23 + rank}=25=26,data=${i * 1e6 + 1000}=${rank}=${1 - rank}=8=true`,
      `ctx,attr=21=22=34,data=${i * 1e6 + ns}=${rank}=${call}`,
    ]);
    writeFileSync(
      `${scratch}/chatter/${rank}.cali`,
      [...head, ...lines.flat()].map((line) => `__rec=${line}\n`).join(""),
    );
  }
  return `${scratch}/chatter`;
}
const CHATTER = chatter(1100);

function openReport(t, trace, fragment, options) {
  gpuline("convert", trace, "-o", `${scratch}/ranks.html`);
  return openUrl(t, `file://${scratch}/ranks.html${fragment}`, options);
}

/** The colour and the opacity of each row of the map, at a share of the way along the time. */
function column(page, share, rows) {
  return page.$eval(
    "#heat",
    (canvas, [share, rows]) =>
      Array.from({ length: rows }, (_, row) => {
        const [x, y] = [230 + share * (canvas.width - 230), ((row + 0.4) * canvas.height) / rows];
        const [red, green, blue, alpha] = canvas.getContext("2d").getImageData(x, y, 1, 1).data;
        return alpha === 255 ? String([red, green, blue]) : alpha / 255;
      }),
    [share, rows],
  );
}

async function command(page, words) {
  await page.keyboard.press("Control+k");
  await page.keyboard.type(words);
  await page.keyboard.press("Enter");
}

for (const [where, open] of Object.entries({ served: viewShared, saved: openReport })) {
  test(`${where}: the map shows the slow rank among GPUs that are all busy`, async (t) => {
    const page = await open(t, TRAINING, "#tab=ranks&view=0-20000000", LAPTOP);
    await becomes(
      () => page.textContent("#rank-verdict"),
      "Over the whole trace, rank 1 waits least, so it looks like the slow one: " +
        "it is in exposed communication for 10.0% of the time, and the others for 60.0%.",
    );
    await becomes(() => column(page, 0.33, 4), [PURPLE, AMBER, PURPLE, PURPLE]);
    assert.deepEqual(await column(page, 0.1, 4), [0, 0, 0, 0]);
    assert.deepEqual(await column(page, 0.975, 4), [PURPLE, PURPLE, PURPLE, PURPLE]);
    assert.deepEqual((await cells(page, "#rank-totals")).slice(0, 2), [
      ["0", "12 ms, 60.0%", "8 ms, 40.0%", "20 ms"],
      ["1", "2 ms, 10.0%", "18 ms, 90.0%", "20 ms"],
    ]);

    await page.click("#rank-order");
    await becomes(() => column(page, 0.33, 4), [AMBER, PURPLE, PURPLE, PURPLE]);
    await page.selectOption("#rank-measure", "computing");
    await becomes(() => [...hash(page).values()].includes("computing"), true);
    await page.reload();
    await becomes(() => column(page, 0.33, 4), ["0,114,178", 0, 0, 0]);
    assert.deepEqual(
      (await cells(page, "#rank-totals")).map(([rank]) => rank),
      ["1", "0", "2", "3"],
    );
  });

  test(`${where}: totals and messages are those of summary, and the keys walk the map and the matrix`, async (t) => {
    const page = await open(t, SOLVER, "#tab=ranks", LAPTOP);
    const { ranks, messages } = JSON.parse(gpuline("summary", "--json", SOLVER));
    assert.deepEqual([ranks[2].mpi_ns, ranks[2].work_ns, ranks[2].bytes_sent], [780e3, 96e6, 480e3]);
    await becomes(
      async () => (await cells(page, "#rank-totals"))[2],
      ["2", "780 µs, 0.8%", "96 ms", "18", "480 kB", "480 kB", "96.78 ms", "node2"],
    );
    await becomes(() => column(page, 0.13, 4), [MPI, MPI, AMBER, MPI]);

    await command(page, "walk the map");
    await page.waitForSelector("#heat:focus");
    for (const key of ["ArrowDown", "ArrowDown", ...Array(4).fill("Shift+ArrowRight")])
      await page.keyboard.press(key);
    assert.equal(await page.textContent("#tooltip h3"), "rank 2, on node2");
    const tip = await facts(page, "#tooltip");
    assert.deepEqual([tip["in MPI"], tip["the others, in MPI"]], ["0%", "100%"]);
    await page.keyboard.press("Enter");
    await page.focus("#timeline");
    await page.keyboard.press("Enter");
    await becomes(async () => /^rank 2, /.test((await facts(page, "#selected")).region), true);

    await command(page, "matrix of messages");
    await page.waitForSelector("#matrix:focus");
    await page.keyboard.press("ArrowRight");
    assert.equal(await page.textContent("#tooltip h3"), "From rank 0 to rank 1");
    assert.deepEqual(messages[0], { from: 0, to: 1, count: 6, bytes: 480000 });
    assert.deepEqual(await facts(page, "#tooltip"), { sent: "6 messages", bytes: "480,000" });
    await page.keyboard.press("ArrowRight");
    assert.deepEqual(await facts(page, "#tooltip"), { sent: "0 messages" });
  });
}

test("the totals follow the marked range, and a report says that its do not", async (t) => {
  const marked = "#tab=ranks&measured=0-3000000";
  const page = await viewShared(t, TRAINING, marked);
  await becomes(async () => (await cells(page, "#rank-totals"))[0], ["0", "3 ms, 100%", "3 ms"]);
  const report = await openReport(t, TRAINING, marked);
  await becomes(async () => /These are of the whole report/.test(await report.textContent("#heat-key")), true);
});

test("hundreds of ranks all have a row, and the slow one can be put first", async (t) => {
  const page = await viewShared(t, trainingJob("large", 260, 258), "#tab=ranks&view=0-20000000", LAPTOP);
  await becomes(async () => (await column(page, 0.33, 260)).indexOf(AMBER), 258);
  await command(page, "slowest first");
  await becomes(async () => (await column(page, 0.33, 260)).lastIndexOf(AMBER), 0);
});

test("two runs that are compared each have their own ranks", async (t) => {
  const page = await viewShared(t, ["--compare", TRAINING, trainingJob("other", 4, 3)], "#tab=ranks");
  await becomes(() => page.textContent("#rank-verdict button"), "rank 1");
  await page.click("#runs [value=b]");
  await becomes(() => page.textContent("#rank-verdict button"), "rank 3");
});

test("a small share of time in MPI gets a scale that fits", async (t) => {
  const page = await viewShared(t, CHATTER, "#tab=ranks");
  await becomes(async () => /^in MPI: 05% or more/.test(await page.textContent("#heat-key")), true);
  const [sender, receiver] = await column(page, 0.5, 2);
  assert.ok(sender > 0.4 && receiver > 0.4, `${sender} and ${receiver} are too pale`);
});

test("the picture says when arrows are left out", async (t) => {
  const page = await viewShared(t, CHATTER);
  async function remark() {
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("#save-svg")]);
    const svg = (await (await download.createReadStream()).toArray()).join("");
    return />([^<>]*left out[^<>]*)</.exec(svg)?.[1];
  }
  await becomes(remark, "Arrows are left out: too much is in view. Zoom in to see the messages.");
  await page.evaluate(() => (location.hash = "view=500000-3500000"));
  await becomes(remark, undefined);
  await page.fill("#row-filter", "rank 1");
  await becomes(remark, "3 arrows left out, to or from rows that are not shown.");
});

test("lists and links name the rank", async (t) => {
  const page = await viewShared(t, SOLVER, "#tab=events&search=MPI_Send");
  await page.waitForSelector("#events tbody tr");
  assert.match((await cells(page, "#events"))[0].join("|"), /\|rank 0, /);
  await page.click("#events tbody tr");
  await page.click("[data-tab=selected]");
  await becomes(async () => /rank 1, /.test(await page.textContent("#selected tr[data-id]")), true);
});
