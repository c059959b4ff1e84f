// A row in which each column of pixels is split among several colours, by their shares of its time.
import type { Brush } from "./paint_lanes";
import { pixelOf } from "./pixels";

const EDGE_PX = 3;

export class ColumnShares {
  private readonly parts: (Float32Array | undefined)[] = [];

  constructor(private readonly brush: Brush) {}

  /** A part has `share` of a stretch of time. */
  add(part: number, fromNs: number, toNs: number, share = 1): void {
    const { x, left, right } = this.brush;
    const [from, to] = [Math.max(x(fromNs), left), Math.min(x(toNs), right)];
    if (from >= to) return;
    const columns = (this.parts[part] ??= new Float32Array(Math.ceil(right)));
    for (let column = Math.floor(from); column < to; column++)
      columns[column] += share * (Math.min(to, column + 1) - Math.max(from, column));
  }

  /**
   * Stacks the parts from `base` on, upwards if `height` is negative. Each has `alpha` below its upper edge. Gives
   * those that show.
   */
  paint(fills: (string | undefined)[], base: number, height: number, alpha = 1): Set<number> {
    const { left, right, pixels } = this.brush;
    const edges = new Float32Array(Math.ceil(right)).fill(base);
    const seen = new Set<number>();
    this.parts.forEach((columns, part) => {
      const fill = fills[part];
      if (!columns || !fill) return;
      const pixel = pixelOf(fill);
      for (let column = left; column < right; column++) {
        const [start, end] = [edges[column], (edges[column] += columns[column] * height)];
        if (Math.round(start) === Math.round(end)) continue;
        const [top, bottom] = [Math.min(start, end), Math.max(start, end)];
        pixels.fill(pixel, alpha, column, column + 1, top, bottom);
        pixels.fill(pixel, 1, column, column + 1, top, Math.min(top + EDGE_PX, bottom));
        seen.add(part);
      }
    });
    return seen;
  }
}
