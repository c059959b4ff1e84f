// Coloured cells on a canvas. The pointer or the arrows choose one, which is then described, and a click or Enter
// acts on it.
import { make, named } from "../dom";
import type { Child } from "../dom";
import { pixelOf, Pixels } from "../timeline/pixels";
import { contextOf, FONT } from "../timeline/surface";
import { showTooltip } from "../timeline/tooltip";

const LONG_STEP = 10;
const GAP_FROM_PX = 6;

export interface Cell {
  row: number;
  column: number;
}

export interface Grid {
  rows: number;
  columns: number;
  // In pixels; the labels lie to the left and above.
  left: number;
  top: number;
  cellWidth: number;
  cellHeight: number;
  paintCells(put: (cell: Cell, colour: string, strength: number) => void): void;
  paintTexts(context: CanvasRenderingContext2D): void;
  describe(cell: Cell): Child[];
  activate(cell: Cell): void;
}

export class HeatGrid {
  readonly canvas: HTMLCanvasElement;
  readonly element: HTMLElement;
  private readonly outline = make("i", "");
  private readonly pixels = new Pixels();
  private grid?: Grid;
  private chosen: Cell = { row: 0, column: 0 };

  constructor(id: string, label: string) {
    const canvas = (this.canvas = named(id, make("canvas", "")));
    Object.assign(canvas, { tabIndex: 0, role: "application", ariaLabel: label });
    this.outline.hidden = true;
    this.element = make("div", "heat-grid", canvas, this.outline);
    canvas.onpointermove = (event) => this.choose(this.cellAt(event));
    canvas.onclick = (event) => this.grid?.activate(this.cellAt(event));
    canvas.onkeydown = (event) => this.onKey(event);
    canvas.onfocus = () => canvas.matches(":focus-visible") && this.choose(this.chosen);
    canvas.onpointerleave = canvas.onblur = () => this.leave();
  }

  show(grid: Grid): void {
    const { left, top, cellWidth, cellHeight } = (this.grid = grid);
    const [width, height] = [left + grid.columns * cellWidth, top + grid.rows * cellHeight].map(Math.round);
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    const context = contextOf(this.canvas, width, height);
    context.clearRect(0, 0, width, height);
    this.pixels.clear(this.canvas.width, this.canvas.height, devicePixelRatio);
    const filled = Math.max(cellHeight - Number(cellHeight >= GAP_FROM_PX), 1);
    grid.paintCells(({ row, column }, colour, strength) => {
      const [x, y] = [left + column * cellWidth, top + row * cellHeight];
      this.pixels.fill(pixelOf(colour), Math.min(strength, 1), x, x + cellWidth, y, y + filled);
    });
    this.pixels.drawOn(context);
    context.font = FONT;
    grid.paintTexts(context);
    if (!this.outline.hidden) this.choose(this.chosen);
  }

  private within({ row, column }: Cell): Cell {
    const clamp = (value: number, count = 1): number => Math.max(Math.min(Math.floor(value), count - 1), 0);
    return { row: clamp(row, this.grid?.rows), column: clamp(column, this.grid?.columns) };
  }

  private cellAt({ offsetX, offsetY }: MouseEvent): Cell {
    if (!this.grid) return this.chosen;
    const { left, top, cellWidth, cellHeight } = this.grid;
    return this.within({ row: (offsetY - top) / cellHeight, column: (offsetX - left) / cellWidth });
  }

  private choose(cell: Cell, scrolls = false): void {
    if (!this.grid) return;
    const { left, top, cellWidth, cellHeight } = this.grid;
    const { row, column } = (this.chosen = this.within(cell));
    const box = {
      left: left + column * cellWidth,
      top: top + row * cellHeight,
      width: cellWidth,
      height: cellHeight,
    };
    for (const [side, pixels] of Object.entries(box)) this.outline.style.setProperty(side, `${pixels}px`);
    this.outline.hidden = false;
    if (scrolls) this.outline.scrollIntoView({ block: "nearest" });
    const { right, top: y } = this.outline.getBoundingClientRect();
    showTooltip(this.grid.describe(this.chosen), right, y);
  }

  private leave(): void {
    this.outline.hidden = true;
    showTooltip([], 0, 0);
  }

  private onKey(event: KeyboardEvent): void {
    const { row, column } = this.chosen;
    const step = event.shiftKey ? LONG_STEP : 1;
    const moves: Record<string, Cell | undefined> = {
      ArrowUp: { row: row - step, column },
      ArrowDown: { row: row + step, column },
      ArrowLeft: { row, column: column - step },
      ArrowRight: { row, column: column + step },
      Home: { row, column: 0 },
      End: { row, column: Infinity },
    };
    const move = moves[event.key];
    if (event.altKey || (!move && event.key !== "Enter")) return;
    event.preventDefault();
    if (move) this.choose(move, true);
    else this.grid?.activate(this.chosen);
  }
}

/** A strip that runs from no colour to all of it. */
export function ramp(colour: string): HTMLElement {
  const element = make("i", "ramp");
  element.style.background = `linear-gradient(to right, transparent, ${colour})`;
  return element;
}
