// The figures of a range: each device's, and totals by name.
import type { NameTotal, RingShare, Span, Summary, Trace } from "../data/api";
import { get } from "../data/routes";
import { attempt, make } from "../dom";
import type { Child } from "../dom";
import { counted, duration, percent, shortName, whole } from "../format";
import { literal } from "../state";
import type { Range } from "../state";
import { rangeTitle } from "./analysis";
import { revealFirst } from "./leads";
import { registerPanel } from "./panel";
import type { Host } from "./panel";
import { numberColumn, table } from "./table";

type Total = NameTotal & { kind: string; mean_ns: number };
type Device = Summary["devices"][number];

/** Where a summary is shown, and what it is of. */
interface Scope {
  host: Host;
  range: Range;
  run: string; // "a" or "b" of two that are compared, or ""
}

const TOP_NAMES = 100;
const SEARCHED_NAME_MAX = 200;

function goToLongest({ host, range }: Scope, { name, max_ns }: Total): Promise<void> {
  const within = ({ start_ns, end_ns }: Span): number =>
    Math.min(Number(end_ns), range.to) - Math.max(Number(start_ns), range.from);
  const pattern = `^${literal([...name].slice(0, SEARCHED_NAME_MAX).join(""))}`;
  return revealFirst(
    host,
    { ...range, name: pattern, least: max_ns },
    (span) => span.name === name && within(span) === max_ns,
  );
}

function totalsTable(scope: Scope, totals: Total[], isCut: boolean): HTMLElement {
  return table<Total>({
    id: `names${scope.run}`,
    state: scope.host.state,
    rows: totals.sort((a, b) => b.total_ns - a.total_ns),
    columns: [
      numberColumn("total", (row) => row.total_ns, duration),
      numberColumn("count", (row) => row.count),
      numberColumn("mean", (row) => row.mean_ns, duration),
      numberColumn("longest", (row) => row.max_ns, duration),
      { title: "kind", value: (row) => row.kind },
      { title: "name", value: (row) => row.name, cell: (row) => shortName(row.name) },
    ],
    sortedBy: "total",
    cut: isCut ? `the ${TOP_NAMES} names of each kind with most time` : undefined,
    action: (row) => () => attempt(goToLongest(scope, row)),
  });
}

function share(ns: number | null, baseNs: number | null): string {
  return duration(ns) + (ns === null || !baseNs ? "" : ` (${percent(ns, baseNs)} of ${duration(baseNs)})`);
}

/** Only the first track of a group has its name. */
function tracksOfGroup({ tracks }: Trace, wanted: string): Set<number> {
  let name: string | undefined;
  return new Set(tracks.flatMap(({ id, group }) => ((name = group ?? name) === wanted ? [id] : [])));
}

function devicesTable({ host, range, run }: Scope, devices: Device[]): HTMLElement {
  return table<Device>({
    id: `devices${run}`,
    state: host.state,
    rows: devices,
    columns: [
      {
        title: "busy, of first operation to last",
        value: (row) => row.busy_ns,
        cell: (row) => share(row.busy_ns, Number(row.busy_ns) + Number(row.idle_ns)),
      },
      {
        title: "copy/kernel overlap, of the time copying",
        value: (row) => row.overlap_ns,
        cell: (row) => share(row.overlap_ns, row.copying_ns),
      },
      numberColumn("kernels", (row) => row.kernels),
      numberColumn("copies", (row) => row.copies),
      { title: "device", value: (row) => row.name },
    ],
    action:
      ({ name, kernels, copies }) =>
      () => {
        const tracks = tracksOfGroup(host.state.trace, name);
        const kind = kernels ? "kernel" : copies ? "copy" : "memset";
        attempt(revealFirst(host, { ...range, kind }, ({ id }) => tracks.has(parseInt(id))));
      },
  });
}

function deviceFigures(scope: Scope, { devices }: Summary): Child[] {
  const blits = devices
    .filter((device) => device.blit_copies + device.blit_fills)
    .map(({ name, blit_copies, blit_fills, overlap_with_blits_ns }) =>
      make(
        "p",
        "remark",
        `Of the kernels on ${name}, ${whole(blit_copies)} are blits that copy and ${whole(blit_fills)} are blits that fill. Counting them as the copies and fills that they are, the overlap is ${duration(overlap_with_blits_ns)}.`,
      ),
    );
  return devices.length ? [devicesTable(scope, devices), ...blits] : [];
}

/** Who held each ring of a system trace. */
function ringFigures({ host, range, run }: Scope, { shares, shares_over_ns, jobs_left_out }: Summary): Child[] {
  if (!shares?.length) return [];
  const rings = table<RingShare>({
    id: `rings${run}`,
    state: host.state,
    rows: shares,
    columns: [
      {
        ...numberColumn("executing", (row) => row.executing_ns),
        cell: (row) => share(row.executing_ns, shares_over_ns ?? null),
      },
      numberColumn("jobs", (row) => row.jobs),
      numberColumn("software queue", (row) => row.software_queue_ns || null, duration),
      numberColumn("hardware queue", (row) => row.hardware_queue_ns, duration),
      { title: "ring", value: (row) => row.ring },
      { title: "pid", value: (row) => row.pid },
      { title: "process", value: (row) => row.process ?? "unknown" },
    ],
    action:
      ({ ring, process }) =>
      () => {
        const name = process === null ? "" : `^${literal(process)}`;
        attempt(
          revealFirst(host, { ...range, name }, (span) => span.track_type === "ring" && span.track === ring),
        );
      },
  });
  const leftOut = `Left out: ${counted(Number(jobs_left_out), "job")} where events are missing.`;
  return [rings, jobs_left_out ? make("p", "remark", leftOut) : ""];
}

function summaryBlock(scope: Scope, summary: Summary, title: string): HTMLElement {
  const groups = {
    kernel: summary.top_kernels,
    copy: summary.top_copies,
    call: summary.top_calls,
    region: summary.top_regions,
  };
  const totals = Object.entries(groups).flatMap(([kind, names]) =>
    names.map((total) => ({
      ...total,
      kind,
      mean_ns: (total.total_ns + (total.nested_ns ?? 0)) / total.count,
    })),
  );
  const isCut = Object.values(groups).some(({ length }) => length >= TOP_NAMES);
  return make(
    "div",
    "",
    make("h3", "", `${title}, ${counted(summary.events, "event")}`),
    ...deviceFigures(scope, summary),
    ...ringFigures(scope, summary),
    totals.length ? totalsTable(scope, totals, isCut) : "",
  );
}

/** Two runs that are compared have a block each. */
async function showSummary(section: HTMLElement, host: Host, signal: AbortSignal): Promise<void> {
  const { state } = host;
  const range = state.measured ?? state.whole;
  const title = rangeTitle(state, state.measured);
  const diff = await get("diff", {});
  if (!diff)
    return section.replaceChildren(
      summaryBlock({ host, range, run: "" }, await get("summary", range, signal), title),
    );
  const blocks = [];
  for (const run of ["a", "b"] as const) {
    const name = `Run ${run.toUpperCase()} (${diff[run].name.split("/").at(-1)})`;
    blocks.push(
      summaryBlock(
        { host, range, run },
        await get("summary", { ...range, run }, signal),
        state.measured ? `${name}. ${title}` : name,
      ),
    );
  }
  section.replaceChildren(...blocks);
}

registerPanel({
  id: "measure",
  title: "Summary",
  create: (section, host) => ({
    subject: () => host.state.measured,
    show: (signal) => showSummary(section, host, signal),
  }),
});
