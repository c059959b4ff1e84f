// The figures of `collectives`. A row leads to the longest part that any rank had in one of them.
import type { Collective } from "../data/analyses";
import { get } from "../data/routes";
import { make } from "../dom";
import { bytes, counted, duration, percent, rate, shortName } from "../format";
import type { Range } from "../state";
import { AnalysisPanel, filled, remarkOf } from "./analysis";
import type { Contents } from "./analysis";
import { registerPanel } from "./panel";
import { numberColumn, table } from "./table";
import type { Column } from "./table";

type Row = Collective & { span: string };

function nameOf({ operation, kernel, form }: Row): string {
  return `${operation ?? shortName(kernel ?? "unknown")}${form === "non-blocking" ? " (async)" : ""}`;
}

const COLUMNS: Column<Row>[] = [
  numberColumn("time", (row) => row.total_ns, duration),
  { ...numberColumn<Row>("waiting", (row) => row.wait_ns, duration), hint: "Until the last rank came" },
  numberColumn("transfer", (row) => row.transfer_ns, duration),
  numberColumn("count", (row) => row.count),
  numberColumn("unmatched", (row) => row.unmatched || null),
  numberColumn("size", (row) => row.bytes, bytes),
  numberColumn("ranks", (row) => row.ranks),
  numberColumn("algorithm GB/s", (row) => row.algorithm_gb_per_s, rate),
  numberColumn("bus GB/s", (row) => row.bus_gb_per_s, rate),
  { title: "group", value: (row) => row.group },
  { title: "operation", value: nameOf },
];

function totalsOf(rows: Row[]): string {
  const sum = (value: (row: Row) => number | null): number =>
    rows.reduce((all, row) => all + Number(value(row)), 0);
  const [waitNs, transferNs] = [sum((row) => row.wait_ns), sum((row) => row.transfer_ns)];
  const of = sum((row) => row.unmatched) ? "the matched ones' time" : "that";
  return [
    `${counted(
      sum((row) => row.count),
      "collective",
    )} took ${duration(sum((row) => row.total_ns))}, summed over the ranks.`,
    waitNs + transferNs ? `${percent(waitNs, waitNs + transferNs)} of ${of} was waiting for other ranks.` : "",
  ].join(" ");
}

class CollectivesPanel extends AnalysisPanel {
  protected async contents(range: Range, signal: AbortSignal): Promise<Contents> {
    const { host } = this;
    const { figures, rows: spans } = await get("panel/collectives", range, signal);
    const rows = figures.rows.map((row, index) => ({ ...row, ...spans[index] }));
    if (!rows.length) return { totals: "", body: [remarkOf("No collective began here.")] };
    const remarks = [
      rows.some((row) => row.unmatched) &&
        "An unmatched collective lacks a rank in the trace, or its ranks' kernels could not be matched. It has no waiting, transfer or bandwidth.",
      figures.never_completed > 0 &&
        `In the whole trace, ${counted(figures.never_completed, "non-blocking call")} never completed, and are in no row.`,
    ];
    const grid = table({
      id: "collectives",
      state: host.state,
      rows,
      columns: filled(COLUMNS, rows),
      sortedBy: "time",
      action: (row) => () => host.reveal(row.span),
    });
    return {
      totals: totalsOf(rows),
      body: [make("div", "scrolls", grid, ...remarks.flatMap((text) => (text ? [remarkOf(text)] : [])))],
    };
  }
}

registerPanel({
  id: "collectives",
  title: "Collectives",
  isOfOneRun: true,
  needs: ({ collectives }) => collectives,
  create: (section, host) => new CollectivesPanel(section, host),
});
