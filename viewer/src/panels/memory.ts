// The figures of `memory`: each pool's peak, its course over time, and the blocks that made up the peak.
import type { Holder, Pool, PoolExtras } from "../data/analyses";
import { get } from "../data/routes";
import { attempt, make } from "../dom";
import { bytes, counted, duration, whole } from "../format";
import type { Range } from "../state";
import { AnalysisPanel, filled, remarkOf, shareColumn } from "./analysis";
import type { Contents } from "./analysis";
import { chart, shape } from "./chart";
import { registerPanel } from "./panel";
import type { Host } from "./panel";
import { numberColumn, table } from "./table";
import type { Column } from "./table";

type Row = Pool & PoolExtras;
type HolderRow = { name: string; bytes: number; blocks: number | null; span: string | null };
interface Series {
  name: string;
  samples: (number | null)[]; // time, value
}

const ID = "memory";
const CHART_BINS = 600;
const MARGIN = { left: 58, right: 8, top: 18, bottom: 16 };

function peakText({ complete, peak_allocated_bytes: peak }: Pool): string {
  return peak === null ? "" : `${complete ? "" : "≥ "}${bytes(peak)}`;
}

const POOL_COLUMNS: Column<Row>[] = [
  { title: "peak", value: (row) => row.peak_allocated_bytes, cell: peakText },
  numberColumn("reserved", (row) => row.peak_reserved_bytes, bytes),
  { title: "memory", value: (row) => row.label },
];

function holderName({ name, source }: Holder): string {
  const place = source?.file ? ` (${source.file}${source.line ? `:${source.line}` : ""})` : "";
  return `${name ?? "(no region or call)"}${source ? ` from ${source.function}${place}` : ""}`;
}

function holdersTable(host: Host, pool: Row): HTMLElement | string {
  const rows: HolderRow[] = pool.holders.map((holder, index) => ({
    ...holder,
    name: holderName(holder),
    span: pool.holder_spans[index],
  }));
  if (pool.unattributed_bytes)
    rows.push({
      name: pool.lacks_addresses ? "(unknown)" : "(its allocation is not in the trace)",
      bytes: pool.unattributed_bytes,
      blocks: null,
      span: null,
    });
  if (!rows.length) return "";
  const { length } = pool.holders;
  return table<HolderRow>({
    id: "holders",
    state: host.state,
    rows: rows.sort((a, b) => b.bytes - a.bytes),
    sortedBy: "at the peak",
    columns: [
      numberColumn("at the peak", (row) => row.bytes, bytes),
      shareColumn("share", (row) => row.bytes, Number(pool.peak_allocated_bytes)),
      numberColumn("blocks", (row) => row.blocks),
      { title: "allocated in", value: (row) => row.name },
    ],
    cut:
      length < pool.holder_count ? `the ${whole(length)} largest, of ${whole(pool.holder_count)}` : undefined,
    action: ({ span }) => (span ? () => host.reveal(span) : null),
  });
}

function poolWords(pool: Row): string {
  const { start_bytes: start, end_bytes: end } = pool;
  const place = pool.peak_in.length ? `, in ${pool.peak_in.slice(-3).join(" > ")}` : "";
  const course = start === null || end === null ? "are here" : `took it from ${bytes(start)} to ${bytes(end)}`;
  return [
    `The peak is at ${duration(pool.peak_at_ns)}${place}.`,
    `${counted(pool.allocations, "allocation")} and ${counted(pool.frees, "free")} ${course}.`,
    pool.complete
      ? ""
      : "What was allocated before the trace began, or in its holes, is unknown and is not counted.",
  ].join(" ");
}

function goToPeak(host: Host, { span, peak_at_ns }: Row): void {
  if (span) host.reveal(span);
  else host.state.pan(peak_at_ns - (host.state.view.from + host.state.view.to) / 2);
}

/** A click brings that time to the middle of the timeline. */
function courseChart(host: Host, pool: Row, range: Range, all: Series[]): HTMLElement {
  const values = all.flatMap(({ samples }) => samples.filter((_, index) => index % 2).map(Number));
  const most = values.reduce((a, b) => Math.max(a, b), Math.max(Number(pool.peak_allocated_bytes), 1));
  return chart(`${pool.label} over time`, (width, height) => {
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const nsPerPixel = (range.to - range.from) / (right - MARGIN.left);
    const x = (ns: number): number => MARGIN.left + Math.max(ns - range.from, 0) / nsPerPixel;
    const y = (value: number): number => bottom - (value / most) * (bottom - MARGIN.top);
    const lines = all.map(({ name, samples }) => {
      let steps = "";
      for (let i = 0; i < samples.length; i += 2)
        steps += `H${x(Number(samples[i]))}V${y(Number(samples[i + 1]))}`;
      const start = `M${x(Number(samples[0]))} ${bottom}`;
      const isReserve = name.endsWith("reserved");
      return shape("path", {
        class: isReserve ? "reserve" : "area",
        d: `${start}${steps}H${right}${isReserve ? "" : `V${bottom}`}`,
      });
    });
    const ground = shape("rect", {
      class: "ground",
      x: MARGIN.left,
      y: 0,
      width: right - MARGIN.left,
      height: bottom,
    });
    ground.onclick = ({ offsetX }) =>
      host.state.pan(
        range.from + (offsetX - MARGIN.left) * nsPerPixel - (host.state.view.from + host.state.view.to) / 2,
      );
    const peak = shape(
      "circle",
      { class: "point lit", cx: x(pool.peak_at_ns), cy: y(Number(pool.peak_allocated_bytes)), r: 4 },
      shape("title", {}, `The peak: ${peakText(pool)}`),
    );
    peak.onclick = () => goToPeak(host, pool);
    return [
      ...[0, most].flatMap((value) => [
        shape("path", { class: "rule", d: `M${MARGIN.left} ${y(value)}H${right}` }),
        shape("text", { x: MARGIN.left - 4, y: y(value) + 4, "text-anchor": "end" }, bytes(value)),
      ]),
      shape(
        "text",
        { x: MARGIN.left, y: 11 },
        all.length > 1 ? "allocated, and reserved (dashed)" : "allocated",
      ),
      shape("text", { x: MARGIN.left, y: height - 3 }, duration(range.from)),
      shape("text", { x: right, y: height - 3, "text-anchor": "end" }, duration(range.to)),
      ...lines,
      ground,
      peak,
    ];
  });
}

async function seriesOf({ state }: Host, pool: Row, range: Range): Promise<Series[]> {
  const tracks = state.trace.tracks.filter(({ id }) => pool.counters.includes(id));
  if (!tracks.length) return [];
  const names = tracks.map(({ id, depths }) => `${id}.${depths[0]}`).join();
  const { lanes } = await get("lanes", { ...range, bins: CHART_BINS, lanes: names });
  return tracks
    .map(({ name }, i) => ({ name, samples: lanes[i].samples ?? [] }))
    .filter(({ samples }) => samples.length);
}

class MemoryPanel extends AnalysisPanel {
  protected async contents(range: Range, signal: AbortSignal): Promise<Contents> {
    const { host } = this;
    const { figures, rows: extras } = await get("panel/memory", range, signal);
    const rows = [...figures.devices, ...figures.hosts].map((pool, index) => ({ ...pool, ...extras[index] }));
    if (!rows.length)
      return { totals: "", body: [remarkOf("Nothing was allocated by the end of this range.")] };
    const [words, holders, course] = [remarkOf(""), make("div", "scrolls"), make("div", "course")];
    let chosen = rows.find(({ label }) => label === host.state.choice("memory.of")) ?? rows[0];

    async function showChosen(): Promise<void> {
      const pool = chosen;
      for (const line of pools.tBodies[0].rows) line.classList.toggle("lit", line.dataset.pool === pool.label);
      words.textContent = poolWords(pool);
      const doubt = `${pool.holders.length ? "Some" : "The"} allocations have no address, so nothing tells which of them were alive at the peak.`;
      holders.replaceChildren(holdersTable(host, pool), pool.lacks_addresses ? remarkOf(doubt) : "");
      const series = await seriesOf(host, pool, range);
      if (pool === chosen) course.replaceChildren(series.length ? courseChart(host, pool, range, series) : "");
    }
    const pools = table({
      id: "pools",
      state: host.state,
      rows,
      columns: filled(POOL_COLUMNS, rows),
      action: (pool) => () => {
        chosen = pool;
        host.state.choose("memory.of", pool.label);
        goToPeak(host, pool);
        attempt(showChosen());
      },
      decorate(line, pool) {
        line.dataset.pool = pool.label;
        line.classList.toggle("lit", pool === chosen);
      },
    });
    await showChosen();
    return { totals: "", body: [make("div", "scrolls", pools, words), holders, course] };
  }
}

registerPanel({
  id: ID,
  title: "Memory",
  isOfOneRun: true,
  needs: ({ memory }) => memory,
  create: (section, host) => new MemoryPanel(section, host),
});
