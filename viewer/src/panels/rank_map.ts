// Ranks against time, on the timeline's axis. The slow rank is the one that does not wait, so where a rank waits
// less than half as long as the others, its cell turns from the colour of waiting to amber.
import { FULL_SHARE } from "../data/api";
import type { RankRow, RankTime } from "../data/ranks";
import { facts, make, swatch } from "../dom";
import type { Child } from "../dom";
import { duration, percent, tickLabel } from "../format";
import type { Range } from "../state";
import { colourOf, readTheme } from "../timeline/colours";
import type { Timeline } from "../timeline/timeline";
import { ramp } from "./heat_grid";
import type { Cell, Grid } from "./heat_grid";

export const MEASURES = {
  communicating: { words: "in exposed communication", look: "communication" },
  mpi: { words: "in MPI", look: "MPI" },
  computing: { words: "computing", look: "kernel" },
};
export type Measure = keyof typeof MEASURES;

const SCALES = [10, 20, 50, 100, 200, 500, FULL_SHARE];
/** This share of the coloured cells is within the scale, so that a few peaks do not leave the rest white. */
const FITTED_SHARE = 0.9;
const ABSENT_STRENGTH = 0.25;
const ROW_MAX_PX = 18;
const LABEL_PX = 12;
const [NAME_X, BAR_X, SHARE_PX] = [10, 80, 52];

export interface MapContents {
  range: Range;
  rows: (RankRow & { total: RankTime })[]; // in the order shown
  measure: Measure;
  slowest?: number;
  room: number; // the height that there is
}

function isAbsent(row: RankRow, bin: number): boolean {
  return 2 * (row.unrecorded[bin] + row.setup[bin]) > FULL_SHARE;
}

export class RankMap implements Grid {
  readonly rows: number;
  readonly columns: number;
  readonly left: number;
  readonly top = 0;
  readonly cellWidth: number;
  readonly cellHeight: number;
  private readonly colours: { own: string; slow: string; absent: string };
  /** For each bin, of the ranks that were recorded in it. */
  private readonly sums: { share: number; ranks: number }[];
  private readonly scale: number;

  constructor(
    timeline: Timeline,
    private readonly contents: MapContents,
    private readonly goTo: (rank: number) => void,
  ) {
    const { rows, measure, room } = contents;
    [this.rows, this.columns] = [rows.length, rows[0][measure].length];
    this.left = timeline.left;
    this.cellWidth = timeline.width / this.columns;
    this.cellHeight = Math.max(1, Math.min(ROW_MAX_PX, Math.round(room / rows.length)));
    const look = timeline.state.trace.looks.find(({ meaning }) => meaning === MEASURES[measure].look);
    const { slow, faint, accent } = readTheme();
    this.colours = { own: look ? colourOf(look) : accent, slow, absent: faint };
    this.sums = Array.from({ length: this.columns }, (_, bin) => {
      const present = rows.filter((row) => !isAbsent(row, bin));
      return { share: present.reduce((sum, row) => sum + row[measure][bin], 0), ranks: present.length };
    });
    const shares = Uint16Array.from(rows.flatMap((row) => row[measure].filter(Boolean))).sort();
    this.scale =
      SCALES.find((scale) => scale >= shares[Math.floor(shares.length * FITTED_SHARE)]) ?? FULL_SHARE;
  }

  /** The mean of the other ranks; null if this one or all of them were not recorded. */
  private othersShare(row: RankRow, bin: number): number | null {
    const { share, ranks } = this.sums[bin];
    return isAbsent(row, bin) || ranks < 2 ? null : (share - row[this.contents.measure][bin]) / (ranks - 1);
  }

  paintCells(put: (cell: Cell, colour: string, strength: number) => void): void {
    const { rows, measure } = this.contents;
    const { own, slow, absent } = this.colours;
    rows.forEach((shares, row) =>
      shares[measure].forEach((share, column) => {
        const lead = measure === "computing" ? 0 : (this.othersShare(shares, column) ?? 0) - share;
        if (isAbsent(shares, column)) put({ row, column }, absent, ABSENT_STRENGTH);
        else if (lead > share) put({ row, column }, slow, lead / this.scale);
        else if (share) put({ row, column }, own, share / this.scale);
      }),
    );
  }

  /** Each rank's name, and its total as a bar and a share. */
  paintTexts(context: CanvasRenderingContext2D): void {
    const { rows, measure, slowest } = this.contents;
    const { cellHeight, left } = this;
    const { ink, warn } = readTheme();
    const shareOf = ({ total }: (typeof rows)[0]): number => total[`${measure}_ns`] / (total.present_ns || 1);
    const most = rows.reduce((so_far, row) => Math.max(so_far, shareOf(row)), 0);
    // Where rows are thinner than their names, the slowest is among those that have one.
    const every = Math.ceil(LABEL_PX / cellHeight);
    const named =
      Math.max(
        rows.findIndex(({ rank }) => rank === slowest),
        0,
      ) % every;
    rows.forEach((row, place) => {
      const middle = (place + 0.5) * cellHeight;
      const thickness = Math.ceil(cellHeight / 2);
      context.fillStyle = this.colours.own;
      context.fillRect(
        BAR_X,
        middle - thickness / 2,
        Math.max(left - BAR_X - SHARE_PX, 0) * (shareOf(row) / (most || 1)),
        thickness,
      );
      if (place % every !== named) return;
      const y = Math.min(Math.max(middle, LABEL_PX / 2), rows.length * cellHeight - LABEL_PX / 2);
      context.fillStyle = row.rank === slowest ? warn : ink;
      context.textAlign = "left";
      context.fillText(`rank ${row.rank}`, NAME_X, y);
      context.textAlign = "right";
      if (left > BAR_X + SHARE_PX && row.total.present_ns)
        context.fillText(percent(row.total[`${measure}_ns`], row.total.present_ns), left - 8, y);
    });
  }

  describe({ row, column }: Cell): Child[] {
    const { range, rows, measure } = this.contents;
    const shares = rows[row];
    const width = (range.to - range.from) / this.columns;
    const text = (share: number | null): string | null => (share === null ? null : percent(share, FULL_SHARE));
    const parts = (Object.keys(MEASURES) as Measure[]).filter(
      (part) => part === measure || shares[part][column],
    );
    return [
      make("h3", "", [`rank ${shares.rank}`, shares.total.host].filter(Boolean).join(", on ")),
      facts([
        ["time", `${duration(width)} from ${tickLabel(range.from + column * width, width, range.to)}`],
        ...parts.map((part): [string, string | null] => [MEASURES[part].words, text(shares[part][column])]),
        [`the others, ${MEASURES[measure].words}`, text(this.othersShare(shares, column))],
        ["joining or leaving the job", text(shares.setup[column] || null)],
        ["not recorded", text(shares.unrecorded[column] || null)],
      ]),
    ];
  }

  activate({ row }: Cell): void {
    this.goTo(this.contents.rows[row].rank);
  }

  key(): Child[] {
    const { own, slow, absent } = this.colours;
    const { measure } = this.contents;
    const top = `${(100 * this.scale) / FULL_SHARE}%${this.scale < FULL_SHARE ? " or more" : ""}`;
    const grey = swatch(absent);
    grey.style.opacity = String(ABSENT_STRENGTH);
    return [
      make("span", "", `${MEASURES[measure].words}: 0`, ramp(own), top),
      measure === "computing"
        ? ""
        : make("span", "", "the others wait longer than this rank, by 0", ramp(slow), top),
      make("span", "", grey, "not recorded, or not in the job"),
    ];
  }
}
