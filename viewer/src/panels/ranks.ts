// Which rank the others wait for: a verdict, a map of the time in view, each rank's totals, and their messages.
import type { Command } from "../controls/commands";
import type { RankRow, Ranks, RankSummary, RankTime, Traffic } from "../data/ranks";
import { get, remembering } from "../data/routes";
import { button, chooser, make, named } from "../dom";
import type { Child } from "../dom";
import { bytes, duration, percent } from "../format";
import { isDark } from "../timeline/colours";
import { showTrack } from "../timeline/jump";
import { HeatGrid } from "./heat_grid";
import { MessageMatrix } from "./message_matrix";
import { registerPanel } from "./panel";
import type { Host, Panel } from "./panel";
import { MEASURES, RankMap } from "./rank_map";
import type { Measure } from "./rank_map";
import { numberColumn, sorted, table } from "./table";
import type { Column } from "./table";

const BIN_PX = 4;
const BINS_MAX = 1024;
const CELLS_MAX = 200_000;
/** For the verdict and the key. */
const TEXT_LINES_PX = 56;
const [MEASURE, ORDER] = ["ranks.map", "sort.ranks"];

type Totals = Ranks & { inMpi: NonNullable<RankSummary["ranks"]>; messages: Traffic[] };

function measuresOf({ ranks }: Totals): Measure[] {
  const found = (Object.keys(MEASURES) as Measure[]).filter((part) => ranks.some((rank) => rank[`${part}_ns`]));
  return found.length ? found : ["mpi"];
}

function columnsOf(totals: Totals): Column<RankTime>[] {
  const byRank = new Map(totals.inMpi.map((each) => [each.rank, each]));
  const timeColumn = (part: Measure): Column<RankTime> => ({
    title: MEASURES[part].words,
    value: (row) => (row.present_ns ? row[`${part}_ns`] / row.present_ns : null),
    cell: (row) =>
      row.present_ns ? `${duration(row[`${part}_ns`])}, ${percent(row[`${part}_ns`], row.present_ns)}` : "",
    hint: "With its share of the time in which the rank was recorded, by which it sorts",
    leastFirst: part !== "computing",
  });
  const ofMpi = [
    numberColumn<RankTime>("own work", ({ rank }) => byRank.get(rank)?.work_ns ?? null, duration),
    numberColumn<RankTime>("calls", ({ rank }) => byRank.get(rank)?.mpi_calls ?? null),
    numberColumn<RankTime>("sent", ({ rank }) => byRank.get(rank)?.bytes_sent ?? null, bytes),
    numberColumn<RankTime>("received", ({ rank }) => byRank.get(rank)?.bytes_received ?? null, bytes),
  ];
  return [
    { title: "rank", value: (row) => row.rank, leastFirst: true },
    ...measuresOf(totals).map(timeColumn),
    ...(byRank.size ? ofMpi : []),
    {
      ...numberColumn("recorded", (row) => row.present_ns, duration),
      hint: "Without holes, and without joining and leaving the job",
    },
    ...(totals.ranks.some(({ host }) => host) ? [{ title: "host", value: (row: RankTime) => row.host }] : []),
  ];
}

class RanksPanel implements Panel {
  private readonly verdict = named("rank-verdict", make("span", ""));
  private readonly controls = make("span", "controls");
  private readonly map = new HeatGrid("heat", "Ranks against time");
  private readonly key = named("heat-key", make("p", "heat-key"));
  private readonly list = named("rank-totals", make("div", ""));
  private readonly matrix = new HeatGrid("matrix", "Messages between ranks");
  private readonly matrixKey = named("matrix-key", make("p", "heat-key"));
  private readonly measures = chooser("rank-measure", "Map of time", (value) =>
    this.state.choose(MEASURE, value),
  );
  private readonly sorter = named(
    "rank-order",
    button("Slowest first", () => void this.toggleOrder()),
  );
  private listed?: { totals: Totals; order: string };
  private readonly state: Host["state"];

  constructor(
    private readonly section: HTMLElement,
    private readonly host: Host,
  ) {
    this.state = host.state;
    this.controls.append(this.measures.element, this.sorter);
    const messages = make("div", "", this.matrixKey, this.matrix.element);
    section.append(
      make("div", "panel-head", this.verdict, this.controls),
      this.map.element,
      this.key,
      make("div", "rank-figures", this.list, messages),
    );
    // The table has sorted itself, and must keep the focus.
    this.list.onclick = () => void (this.listed && (this.listed.order = this.state.choice(ORDER)));
    this.map.canvas.ondblclick = ({ offsetX, shiftKey }) =>
      offsetX >= host.timeline.left && this.state.zoom(shiftKey ? 3 : 1 / 3, host.timeline.timeAt(offsetX));
  }

  subject(): unknown {
    const { state, timeline } = this.host;
    const choices = [MEASURE, ORDER].map((key) => state.choice(key));
    return [
      state.view,
      state.measured,
      choices,
      timeline.left,
      timeline.width,
      this.section.clientHeight,
      isDark(),
    ];
  }

  private readonly askTotals = remembering(
    async (query: { from: number; to: number }, signal): Promise<Totals> => {
      const [ranks, summary] = [await get("ranks", query, signal), await get("summary", query, signal)];
      return { ...ranks, inMpi: summary.ranks ?? [], messages: summary.messages ?? [] };
    },
  );

  private readonly askBins = remembering(async (query: { from: number; to: number; bins: number }, signal) => {
    const rows = new Map<number, RankRow>();
    for (let hasMore = true; hasMore;) {
      const { ranks, has_more } = await get("rank_bins", { ...query, skip: rows.size }, signal);
      for (const row of ranks) rows.set(row.rank, row);
      hasMore = has_more;
    }
    return rows;
  });

  private async totals(signal?: AbortSignal): Promise<Totals> {
    return this.askTotals(this.state.analysed.range, signal);
  }

  /** Unless the user has chosen, it is one in which a rank stands out. */
  private measureOf(totals: Totals): Measure {
    const offered = measuresOf(totals);
    const telling = offered.find((part) => part !== "computing" && totals.least[part]?.stands_out);
    return offered.find((part) => part === this.state.choice(MEASURE)) ?? telling ?? offered[0];
  }

  private slowestFirst(totals: Totals): string {
    const measure = this.measureOf(totals);
    return (measure === "computing" ? "-" : "") + MEASURES[measure].words;
  }

  async toggleOrder(): Promise<void> {
    const order = this.slowestFirst(await this.totals());
    this.state.choose(ORDER, this.state.choice(ORDER) === order ? "" : order);
  }

  async showNextMeasure(): Promise<void> {
    const totals = await this.totals();
    const offered = measuresOf(totals);
    this.state.choose(MEASURE, offered[(offered.indexOf(this.measureOf(totals)) + 1) % offered.length]);
  }

  async goToSlowest(): Promise<void> {
    const totals = await this.totals();
    const measure = this.measureOf(totals);
    const least =
      measure === "computing" ? (totals.least.communicating ?? totals.least.mpi) : totals.least[measure];
    if (least) this.goTo(least.rank, measure);
  }

  async focus(what: "map" | "matrix"): Promise<void> {
    await this.show();
    this[what].canvas.focus();
  }

  private goTo(rank: number, measure: Measure): void {
    const own = this.state.trace.tracks.filter((track) => track.rank === rank);
    const sources = own.map(({ source }) => source);
    const source = this.state.run === "b" ? Math.max(...sources) : Math.min(...sources);
    const fitting = own.filter(({ type }) => type === (measure === "mpi" ? "thread" : "stream"));
    const track = fitting.find((each) => each.source === source) ?? fitting.at(0) ?? own.at(0);
    if (track) showTrack(this.host.timeline, track);
  }

  private verdictOf({ least }: Totals, measure: Measure): Child[] {
    const { measured, analysed } = this.state;
    const when = measured && !analysed.remark ? "In the marked range" : "Over the whole trace";
    const found = measure === "computing" ? null : least[measure];
    const { words } = MEASURES[measure];
    if (!found)
      return [
        measure === "computing"
          ? `${when}, the share of time in which each rank's GPU computed.`
          : `${when}, no two ranks were ${words}.`,
      ];
    const figures = `${words} for ${percent(found.share, 1)} of the time, and the others for ${percent(found.others_share, 1)}.`;
    if (!found.stands_out) return [`${when}, no rank stands out. Rank ${found.rank} is ${figures}`];
    const rank = button(`rank ${found.rank}`, () => this.goTo(found.rank, measure));
    return [
      `${when}, `,
      rank,
      make("b", "", " waits least, so it looks like the slow one"),
      `: it is ${figures}`,
    ];
  }

  private showFigures(totals: Totals): void {
    const order = this.state.choice(ORDER);
    const goTo = (rank: number): void => this.goTo(rank, this.measureOf(totals));
    if (this.listed?.totals !== totals || this.listed.order !== order) {
      const options = { id: "ranks", state: this.state, rows: totals.ranks, sortedBy: "rank" };
      this.list.replaceChildren(
        table({ ...options, columns: columnsOf(totals), action: (row) => () => goTo(row.rank) }),
      );
    }
    this.listed = { totals, order };
    this.matrix.element.hidden = !totals.messages.length;
    if (!totals.messages.length) return this.matrixKey.replaceChildren("No point-to-point messages are known.");
    const numbers = totals.ranks.map(({ rank }) => rank);
    const matrix = new MessageMatrix(numbers, totals.messages, (rank) => this.goTo(rank, "mpi"));
    this.matrix.show(matrix);
    this.matrixKey.replaceChildren(...matrix.key());
  }

  private async showMap(totals: Totals, measure: Measure, signal?: AbortSignal): Promise<void> {
    const { timeline, state } = this.host;
    const range = { from: Math.floor(state.view.from), to: Math.ceil(state.view.to) };
    const bins = Math.ceil(Math.min(timeline.width / BIN_PX, BINS_MAX, CELLS_MAX / totals.ranks.length));
    const byRank = await this.askBins(
      { ...range, bins, ...(this.state.run && { run: this.state.run }) },
      signal,
    );
    const order = state.choice(ORDER);
    const column = columnsOf(totals).find(({ title }) => title === order.replace(/^-/, ""));
    const rows = (column ? sorted(totals.ranks, column, !order.startsWith("-")) : totals.ranks).flatMap(
      (total) => {
        const row = byRank.get(total.rank);
        return row ? [{ ...row, total }] : [];
      },
    );
    this.map.element.hidden = !rows.length;
    if (!rows.length) return;
    const least = measure === "computing" ? null : totals.least[measure];
    const slowest = least?.stands_out ? least.rank : undefined;
    const room = this.section.clientHeight - TEXT_LINES_PX;
    const map = new RankMap(timeline, { range, rows, measure, slowest, room }, (rank) =>
      this.goTo(rank, measure),
    );
    this.map.show(map);
    this.key.style.marginLeft = `${timeline.left}px`;
    this.key.replaceChildren(...map.key(), state.analysed.remark);
  }

  async show(signal?: AbortSignal): Promise<void> {
    const totals = await this.totals(signal);
    const measure = this.measureOf(totals);
    this.verdict.replaceChildren(...this.verdictOf(totals, measure));
    this.measures.offer(
      measuresOf(totals).map((part) => [part, MEASURES[part].words]),
      measure,
    );
    this.sorter.ariaPressed = String(this.state.choice(ORDER) === this.slowestFirst(totals));
    this.showFigures(totals);
    await this.showMap(totals, measure, signal);
  }
}

let panel: RanksPanel;

function commands(host: Host): Command[] {
  const inPanel = (title: string, run: () => Promise<void>): Command => ({
    title: `Ranks: ${title}`,
    run: () => (host.showPanel("ranks"), run()),
  });
  return [
    inPanel("go to the slowest rank", () => panel.goToSlowest()),
    inPanel("sort with the slowest first, or by rank", () => panel.toggleOrder()),
    inPanel("map the next kind of time", () => panel.showNextMeasure()),
    inPanel("walk the map with the arrows", () => panel.focus("map")),
    inPanel("show the matrix of messages", () => panel.focus("matrix")),
  ];
}

registerPanel({
  id: "ranks",
  title: "Ranks",
  isOfOneRun: true,
  isOffered: (trace) => trace.heat_tracks.length > 1,
  create: (section, host) => (panel = new RanksPanel(section, host)),
  commands,
});
