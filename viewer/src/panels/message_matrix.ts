// Who sent how much to whom: a row for each sender, and a column for each receiver.
import type { Traffic } from "../data/ranks";
import { facts, make } from "../dom";
import type { Child } from "../dom";
import { bytes, counted, whole } from "../format";
import { readTheme } from "../timeline/colours";
import { ramp } from "./heat_grid";
import type { Cell, Grid } from "./heat_grid";

const SIDE_PX = 520;
const CELL_MAX_PX = { width: 64, height: 18 };
const LABEL_PX = { width: 44, height: 12 };
const STRENGTH = { least: 0.12, under_text: 0.55 };

export class MessageMatrix implements Grid {
  readonly rows: number;
  readonly columns: number;
  readonly left = 64;
  readonly top = 18;
  readonly cellWidth: number;
  readonly cellHeight: number;
  private readonly ranks: number[];
  private readonly cells: (Cell & Traffic)[];
  /** Messages with no size are weighed by their number. */
  private readonly weight: "bytes" | "count";
  private readonly most: number;

  constructor(
    ranks: number[],
    messages: Traffic[],
    private readonly goTo: (rank: number) => void,
  ) {
    // A receiver may be missing from the trace.
    this.ranks = [...new Set([...ranks, ...messages.map(({ to }) => to)])].sort((a, b) => a - b);
    const places = new Map(this.ranks.map((rank, place) => [rank, place]));
    this.cells = messages.map((pair) => ({
      ...pair,
      row: Number(places.get(pair.from)),
      column: Number(places.get(pair.to)),
    }));
    this.rows = this.columns = this.ranks.length;
    this.cellWidth = Math.min(SIDE_PX / this.rows, CELL_MAX_PX.width);
    this.cellHeight = Math.min(this.cellWidth, CELL_MAX_PX.height);
    this.weight = messages.some((pair) => pair.bytes) ? "bytes" : "count";
    this.most = messages.reduce((most, pair) => Math.max(most, pair[this.weight]), 0);
  }

  private get hasTexts(): boolean {
    return this.cellWidth === CELL_MAX_PX.width;
  }

  private text(amount: number): string {
    return this.weight === "bytes" ? bytes(amount) : whole(amount);
  }

  paintCells(put: (cell: Cell, colour: string, strength: number) => void): void {
    const { accent } = readTheme();
    const range = (this.hasTexts ? STRENGTH.under_text : 1) - STRENGTH.least;
    for (const cell of this.cells) put(cell, accent, STRENGTH.least + (range * cell[this.weight]) / this.most);
  }

  paintTexts(context: CanvasRenderingContext2D): void {
    const { left, top, cellWidth, cellHeight, ranks } = this;
    const { ink, faint, line } = readTheme();
    const [x, y] = [
      (column: number) => left + (column + 0.5) * cellWidth,
      (row: number) => top + (row + 0.5) * cellHeight,
    ];
    context.strokeStyle = line;
    context.strokeRect(left + 0.5, top - 0.5, this.columns * cellWidth - 1, this.rows * cellHeight);
    context.fillStyle = faint;
    ranks.forEach((rank, place) => {
      context.textAlign = "right";
      if (place % Math.ceil(LABEL_PX.height / cellHeight) === 0)
        context.fillText(`from ${rank}`, left - 6, y(place));
      context.textAlign = "center";
      if (place % Math.ceil(LABEL_PX.width / cellWidth) === 0)
        context.fillText(`to ${rank}`, x(place), top / 2);
    });
    context.fillStyle = ink;
    for (const cell of this.hasTexts ? this.cells : [])
      context.fillText(this.text(cell[this.weight]), x(cell.column), y(cell.row));
  }

  describe({ row, column }: Cell): Child[] {
    const pair = this.cells.find((cell) => cell.row === row && cell.column === column);
    return [
      make("h3", "", `From rank ${this.ranks[row]} to rank ${this.ranks[column]}`),
      facts([
        ["sent", counted(pair?.count ?? 0, "message")],
        ["bytes", pair ? whole(pair.bytes) : null],
      ]),
    ];
  }

  activate({ row }: Cell): void {
    this.goTo(this.ranks[row]);
  }

  key(): Child[] {
    const words = "Point-to-point messages";
    return this.hasTexts ? [words] : [`${words}: 0`, ramp(readTheme().accent), this.text(this.most)];
  }
}
