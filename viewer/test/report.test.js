// A saved report against the server: for seeded random questions, it gives the same answer or says that it cannot.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { CORPUS, gpuline, ROOT, serve } from "./harness.js";
import { scratch, writeTrace } from "./page.js";

const ROUNDS = 12;
const CANNOT = /^Error: A report cannot /;

execFileSync(
  "esbuild",
  ["--bundle", "--format=esm", "--log-level=warning", `--outfile=${scratch}/report.mjs`],
  {
    cwd: `${ROOT}/viewer/src`,
    input: ["report/report", "report/contents", "routes"]
      .map((name) => `export * from "./data/${name}";`)
      .join(""),
  },
);
const { Report, unpack, keepDigits } = await import(`${scratch}/report.mjs`);

function seeded(seed) {
  const below = (limit) => Math.floor(((seed = (seed * 48271) % 2147483647) / 2147483647) * limit);
  return { below, pick: (items) => items[below(items.length)] };
}

/** Streams that overlap, calls with no length, names that tie, and a counter with dips. */
function tangledTrace() {
  const { below, pick } = seeded(7);
  const forms = [
    { cat: "kernel", pid: 0, names: ["gemm", "Gemm", "b", "a(1)"] },
    { cat: "gpu_memcpy", pid: 0, names: ["Memcpy HtoD", "Memcpy DtoH"] },
    { cat: "gpu_memset", pid: 0, names: ["Memset"] },
    { cat: "cuda_runtime", pid: 1, names: ["cudaLaunchKernel"] },
    { cat: "user_annotation", pid: 1, names: ["step", "É"] },
  ];
  const spans = Array.from({ length: 1500 }, () => {
    const { cat, pid, names } = pick(forms);
    return {
      ph: "X",
      cat,
      pid,
      tid: 1 + below(3),
      name: pick(names),
      ts: 1 + below(9000),
      dur: below(12),
      args: { n: below(9) },
    };
  });
  const samples = Array.from({ length: 400 }, (_, i) => ({
    ph: "C",
    name: "c",
    pid: 1,
    ts: 1 + 9 * i,
    args: { v: below(50) },
  }));
  return writeTrace("tangled.json", [...spans, ...samples]);
}

async function openBoth(t, trace, ...flags) {
  gpuline("convert", trace, "-o", `${scratch}/both.html`, ...flags);
  const report = new Report(
    await unpack(/id="report">([^<]*)/.exec(readFileSync(`${scratch}/both.html`, "utf8"))[1]),
  );
  const server = await serve(trace);
  t.after(() => server.stop());
  async function served(route, query = {}) {
    const response = await fetch(`${server.url}api/${route}?${new URLSearchParams(query)}`);
    const text = await response.text();
    assert.ok(response.ok, text);
    return JSON.parse(text, ["span", "list", "sorted"].includes(route) ? keepDigits : undefined);
  }
  return { served, saved: (route, query = {}) => report.answer(route, query) };
}

function chunks(numbers, size) {
  return Array.from({ length: numbers.length / size }, (_, i) => numbers.slice(i * size, (i + 1) * size));
}

/** What is drawn of each lane. The two number their labels differently, and the server cuts long ones. */
function drawn({ lanes, labels }) {
  const label = (index) => labels[index].slice(0, 40);
  return lanes.map(({ first, spans, bins, stages }) => ({
    first: spans?.length || bins ? first : null,
    spans: spans && chunks(spans, 5).map(([from, to, look, name, lit]) => [from, to, look, label(name), lit]),
    bins:
      bins && chunks(bins, 4).map(([share, look, name, lit]) => (share ? [share, look, label(name), lit] : [])),
    stages,
  }));
}

/** The server thins a graph. What it keeps must be the report's, and reach as low, as high and as far. */
function assertSameGraph(saved, served) {
  const [all, kept] = [saved, served].map((samples) => chunks(samples, 2));
  const known = new Set(all.map(String));
  assert.deepEqual(
    kept.filter((sample) => !known.has(String(sample))),
    [],
  );
  const outline = (samples) =>
    [Math.min, Math.max].map((extreme) =>
      samples.reduce((so_far, [, value]) => extreme(so_far, value), extreme()),
    );
  assert.deepEqual([outline(all), all.at(-1)], [outline(kept), kept.at(-1)]);
}

/** `actual` without the keys that `shape` lacks. */
function trimmed(actual, shape) {
  if (Array.isArray(actual)) return actual.map((item, i) => trimmed(item, shape[i] ?? item));
  if (typeof actual !== "object" || actual === null) return actual;
  return Object.fromEntries(Object.keys(shape).map((key) => [key, trimmed(actual[key], shape[key])]));
}

async function firstPages(ask, query) {
  const first = await ask("list", { ...query, start: 0, skip: 0 });
  const second = first.next ? (await ask("list", { ...query, ...first.next })).spans : [];
  return [...first.spans, ...second];
}

async function compareRange({ saved, served }, trace, range, { below, pick }) {
  const query = { ...range, bins: pick([1, 7, 64, 1000]) };
  const search = pick([
    {},
    { name: "e" },
    { name: "^(GEMM|mpi_.*)$|[a-c]{2}|\\(" },
    { kind: "kernel", least: 2000 },
    { name: "é" },
    { name: "^..$" },
  ]);
  const allLanes = trace.tracks.flatMap(({ id, depths }) => depths.map((depth) => `${id}.${depth}`));
  const lanes = { ...query, ...search, lanes: Array.from({ length: 40 }, () => pick(allLanes)).join() };
  const [savedLanes, servedLanes] = [saved("lanes", lanes), await served("lanes", lanes)];
  assert.deepEqual(drawn(savedLanes), drawn(servedLanes));
  servedLanes.lanes.forEach(
    ({ samples }, i) => samples && assertSameGraph(savedLanes.lanes[i].samples, samples),
  );

  for (const device of new Set(trace.tracks.flatMap((track) => track.overlap_device ?? [])))
    assert.deepEqual(saved("device", { ...query, device }), await served("device", { ...query, device }));
  const map = { ...query, skip: 0 };
  if (trace.heat_tracks.length > 1) assert.deepEqual(saved("rank_bins", map), await served("rank_bins", map));
  const arrows = ({ arrows, too_many }) => [arrows.map(String).sort(), too_many];
  assert.deepEqual(arrows(saved("messages", range)), arrows(await served("messages", range)));

  const summary = saved("summary", range);
  assert.deepEqual(summary, trimmed(await served("summary", range), summary));
  const listed = await firstPages(served, { ...range, ...search });
  assert.deepEqual(await firstPages(saved, { ...range, ...search }), listed);
  const order = pick(["", "-"]) + pick(["start_ns", "end_ns", "duration_ns", "kind", "track", "name"]);
  const sorted = { ...range, ...search, order };
  assert.deepEqual(saved("sorted", sorted), await served("sorted", sorted));
  for (const { id } of listed.filter(({ kind }) => kind === "kernel").slice(-2))
    assert.deepEqual(saved("panel/origin", { id }), await served("panel/origin", { id }));
  const span = listed[below(listed.length)];
  const place = span && below(2) ? { id: span.id } : { at: range.from + below(range.to - range.from) };
  const asked = { ...query, ...search, ...place, back: below(2) };
  for (const route of ["search", "next"]) assert.deepEqual(saved(route, asked), await served(route, asked));
  const field = Object.keys(span?.args ?? {}).find(
    (key) => Number.isFinite(span.args[key]) && !key.endsWith("_ns"),
  );
  const plot = { ...query, ...search, field };
  if (field) assertSameGraph(saved("plot", plot).samples, (await served("plot", plot)).samples);
  return span;
}

function randomRange({ start_ns, end_ns }, { below }) {
  const length = 1 + Math.floor((end_ns - start_ns - 1) / 3 ** below(6));
  const from = start_ns + below(end_ns - start_ns - length + 1);
  return { from, to: from + length };
}

const absent = !existsSync(CORPUS) && "the corpus (../shared/corpus) is absent";
const TRACES = [
  [tangledTrace(), false],
  ...["two-ranks", "durations.log", "version-1.recording"].map((name) => [
    `${ROOT}/tests/fixtures/${name}`,
    false,
  ]),
  [`${ROOT}/docs/examples/game.txt`, false],
  [`${ROOT}/docs/examples/solver`, false],
  ...["chrome-json/kineto-mi250-rocm6.2.json.gz", "otf2/ping-pong", "nsys/2023.2-t4-2streams.sqlite"].map(
    (name) => [`${CORPUS}/${name}`, absent],
  ),
];

for (const [path, skip] of TRACES) {
  test(`${path.split("/").pop()}: a report gives the server's answers`, { skip }, async (t) => {
    const both = await openBoth(t, path);
    const { saved, served } = both;
    const trace = await served("trace");
    assert.deepEqual(saved("trace"), trace);
    const whole = { from: 0, to: trace.end_ns };
    for (const route of ["summary", "explain", "path", "frames"])
      assert.deepEqual(saved(route, whole), await served(route, whole));
    for (const device of new Set(trace.tracks.flatMap((track) => track.overlap_device ?? [])))
      assert.deepEqual(saved("gaps", { device }), await served("gaps", { ...whole, bins: 1, device }));
    const random = seeded(1);
    for (let round = 0; round < ROUNDS; round++) {
      const span = await compareRange(both, trace, randomRange(trace, random), random);
      for (const route of span ? ["span", "durations"] : [])
        assert.deepEqual(saved(route, { id: span.id }), await served(route, { id: span.id }));
    }
  });

  test(`${path.split("/").pop()}: so does an excerpt, within its range`, { skip }, async (t) => {
    const { spans } = JSON.parse(gpuline("list", "--json", path));
    const [from, to] = [0.3, 0.7].map(
      (share) => spans[Math.floor(spans.length * share)].start_ns ?? Math.floor(share * 1e4),
    );
    const both = await openBoth(t, path, "--from", String(from), "--to", String(to + 1));
    const trace = both.saved("trace");
    const whole = { from: trace.start_ns, to: trace.end_ns };
    for (const route of ["summary", "explain", "path", "frames"])
      assert.deepEqual(both.saved(route, whole), await both.served(route, whole));
    const random = seeded(2);
    for (let round = 0; round < ROUNDS / 2; round++)
      await compareRange(both, trace, randomRange(trace, random), random);
  });
}

test("a report says what it cannot answer", async (t) => {
  const { saved } = await openBoth(t, TRACES[0][0], "--from", "1ms", "--to", "5ms");
  const part = { from: 2e6, to: 3e6, start: 0, skip: 0 };
  for (const route of ["explain", "path", "frames", "gap", "sql"])
    assert.throws(() => saved(route, part), CANNOT);
  assert.throws(() => saved("summary", { from: 0, to: 3e6 }), CANNOT);
  assert.throws(() => saved("span", { id: "0.0.99999" }), CANNOT);
  assert.throws(() => saved("list", { ...part, argument: "n>3" }), CANNOT);
  for (const name of ["\\d", "\\<a", "[[:digit:]]", "[]a]", "[\\.]", "(?=a)", "a+?", "a{,2}"])
    assert.throws(() => saved("list", { ...part, name }), CANNOT, name);
  for (const name of ["a\\(1\\)", "x\\[\\]", "\\(\\?", "\\+\\?\\{", "\\\\d"]) saved("list", { ...part, name });
});
