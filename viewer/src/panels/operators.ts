// GPU time by what launched it, as `ops` gives it, with a roofline of the rows whose FLOPs and bytes are known.
import type { Ops, OpsExtras, OpsRow, Roofs } from "../data/analyses";
import { get, isReport } from "../data/routes";
import { byId, make, named } from "../dom";
import { duration, rate, shortName, whole } from "../format";
import type { Range } from "../state";
import { AnalysisPanel, Choice, filled, press, remarkOf, shareColumn } from "./analysis";
import type { Contents } from "./analysis";
import { knownOffers } from "./offers";
import { registerPanel } from "./panel";
import type { Host } from "./panel";
import { roofline } from "./roofline";
import { numberColumn, table } from "./table";
import type { Column } from "./table";

type Row = OpsRow & OpsExtras;

const ID = "ops";
const GROUPINGS = {
  op: "operator",
  shape: "shape",
  module: "module",
  line: "line",
  category: "category",
  forward: "forward operator",
};
const POINTS_MAX = 300;
const MATRIX_CATEGORIES = ["GEMM", "attention", "convolution"];

const groupingOf = (host: Host): Choice => new Choice(host, ID, "by", GROUPINGS);

/** Work that was launched before the trace began is not in the shares. */
function attributedNs({ figures }: Ops): number {
  return figures.gpu_ns - figures.unattributed.no_launch_ns;
}

function columnsOf(ops: Ops, by: string): Column<Row>[] {
  const peak = ({ share_of_peak, peak }: Row): string =>
    share_of_peak === null ? "" : `${Math.round(100 * share_of_peak)}% ${peak}`;
  return [
    numberColumn("GPU time", (row) => row.gpu_ns, duration),
    shareColumn("share", (row) => row.gpu_ns, attributedNs(ops)),
    numberColumn("calls", (row) => row.calls),
    numberColumn("backward", (row) => row.backward_ns || null, duration),
    numberColumn("TFLOP/s", (row) => (row.has_flops_rate ? Number(row.flops_per_s) / 1e12 : null), rate),
    numberColumn("GB/s", (row) => (row.has_bytes_rate ? Number(row.bytes_per_s) / 1e9 : null), rate),
    {
      title: "of peak",
      hint: "The nearer of the two peaks: flop for arithmetic in the inputs' type, mem for memory bandwidth",
      value: (row) => row.share_of_peak,
      cell: peak,
    },
    { title: "category", value: (row) => (by === "category" ? null : row.category) },
    { title: "name", value: (row) => row.name, cell: (row) => shortName(row.name) },
  ];
}

function outsideWords(by: string, hasRows: boolean): string {
  if (by === "module")
    return hasRows
      ? "was launched outside any module."
      : "has no module. Modules come from record --pytorch, or a profiler's with_stack=True.";
  if (by === "line")
    return hasRows
      ? "was launched from no line of your code or of a model's."
      : "has no line. Lines come from record --stacks, or a profiler's with_stack=True.";
  return "was launched outside any operator or region. It still has a category.";
}

function remarksOf({ figures }: Ops, by: string): string[] {
  const { no_launch_ns, no_capture_ns, outside_ns } = figures.unattributed;
  const parts: [number, string][] = [
    [no_launch_ns, "has no launch in the trace, and is not in the shares."],
    [no_capture_ns, "ran in graphs. For their operators, open the trace of their capture too."],
    [outside_ns, outsideWords(by, figures.row_count > 0)],
    [figures.ambiguous_capture_ns, "ran in graphs that captures of different shapes fit, so it has no shapes."],
  ];
  return [
    ...(figures.sampled ? ["The rows are estimates from a sample. Those of a shorter range are exact."] : []),
    ...parts.filter(([ns]) => ns > 0).map(([ns, words]) => `${duration(ns)} ${words}`),
  ];
}

/** Of the types' peaks, those to which a product of matrices is held, if there are any such. */
function roofsInUse({ figures, roofs }: Ops): Roofs | null {
  if (!roofs) return null;
  const held = figures.rows
    .filter((row) => row.share_of_peak_flops && MATRIX_CATEGORIES.includes(row.category))
    .map((row) => Number(row.flops_per_s) / Number(row.share_of_peak_flops) / 1e12);
  const all = Object.entries(roofs.tflops);
  const isPeak = (tflops: number, peak: number): boolean => Math.abs(tflops / peak - 1) < 0.01;
  // A row of mixed types is held to something between two peaks, and then all are drawn.
  if (!held.length || !held.every((tflops) => all.some(([, peak]) => isPeak(tflops, peak)))) return roofs;
  const used = all.filter(([, peak]) => held.some((tflops) => isPeak(tflops, peak)));
  return { ...roofs, tflops: Object.fromEntries(used) };
}

class Operators extends AnalysisPanel {
  private readonly grouping = groupingOf(this.host);
  private readonly buttons = this.grouping.buttons();
  private readonly peak = named("ops-peak", make("input", ""));

  constructor(section: HTMLElement, host: Host) {
    super(section, host);
    Object.assign(this.peak, {
      placeholder: "peaks: 989TFLOP/s,3.35TB/s",
      title: "The device's peaks, or a model such as MI300X",
      ariaLabel: "Peaks",
      hidden: true,
      onchange: () => host.state.choose("ops.peak", this.peak.value.trim()),
    });
    this.controls.append(this.peak, "by", this.buttons);
  }

  protected settings(): { by: string; peak: string } {
    return { by: this.grouping.chosen, peak: this.host.state.choice("ops.peak") };
  }

  /** Unless the user chose, a trace without operators opens on its categories. */
  private async ask(range: Range, signal: AbortSignal): Promise<[Ops, by: string]> {
    const { by, peak } = this.settings();
    const ops = await get("panel/ops", { ...range, by: by || "op", peak }, signal);
    if (by || ops.rows.length || !ops.figures.operations) return [ops, by || "op"];
    return [await get("panel/ops", { ...range, by: "category", peak }, signal), "category"];
  }

  private rooflineOf(ops: Ops, rows: Row[]): HTMLElement | null {
    const points = rows
      .filter((row) => row.flops_per_byte !== null)
      .slice(0, POINTS_MAX)
      .map((row) => ({
        name: row.name,
        flopsPerByte: Number(row.flops_per_byte),
        tflops: Number(row.flops_per_s) / 1e12,
        share: Math.min(row.gpu_ns / attributedNs(ops), 1),
        go: () => this.host.reveal(row.span),
      }));
    return points.length ? roofline(points, roofsInUse(ops)) : null;
  }

  protected async contents(range: Range, signal: AbortSignal): Promise<Contents> {
    const { host } = this;
    this.peak.value = this.settings().peak;
    this.peak.hidden &&= !this.peak.value;
    const [ops, by] = await this.ask(range, signal);
    press(this.buttons, by);
    const { gpu_ns, operations, row_count } = ops.figures;
    if (!operations) return { totals: "", body: [remarkOf("No kernel, copy or memset ran here.")] };
    const rows = ops.figures.rows.map((row, index) => ({ ...row, ...ops.rows[index] }));
    const picture = this.rooflineOf(ops, rows);
    const remarks = remarksOf(ops, by);
    if (picture && !ops.roofs) remarks.push("No roof is drawn: the devices' peaks are unknown, or differ.");
    const lacksPeak = rows.some((row) => row.flops_per_byte !== null && row.share_of_peak === null);
    this.peak.hidden &&= isReport || !lacksPeak;
    function light(name: string | null): void {
      for (const point of picture?.querySelectorAll("circle") ?? [])
        point.classList.toggle("lit", point.dataset.name === name);
    }
    const grid = table({
      id: ID,
      state: host.state,
      rows,
      columns: filled(columnsOf(ops, by), rows),
      sortedBy: "GPU time",
      cut:
        rows.length < row_count
          ? `the ${whole(rows.length)} with most time, of ${whole(row_count)}`
          : undefined,
      action: (row) => () => host.reveal(row.span),
      decorate(line, row) {
        line.onpointerenter = line.onfocus = () => light(row.name);
        line.onpointerleave = line.onblur = () => light(null);
      },
    });
    return {
      totals: [`${duration(gpu_ns)} of GPU time.`, ...(rows.length ? remarks.slice(0, 1) : [])].join(" "),
      body: [make("div", "scrolls", rows.length ? grid : "", ...remarks.map(remarkOf)), picture ?? ""],
    };
  }
}

registerPanel({
  id: ID,
  title: "Operators",
  isOfOneRun: true,
  needs: ({ gpu }) => gpu,
  create: (section, host) => new Operators(section, host),
  commands: (host) => [
    ...groupingOf(host).commands(
      (label) => `Add up GPU time by ${label}`,
      () => knownOffers?.gpu === true,
    ),
    {
      title: "Give the device's peaks for the roofline",
      applies: () => !isReport && knownOffers?.gpu === true,
      run() {
        host.showPanel(ID);
        byId("ops-peak").hidden = false;
        byId("ops-peak").focus();
      },
    },
  ],
});
