// The critical path as one row. Each column of pixels is split by what the path was on in that time.
import type { Brush } from "../paint_lanes";
import { pixelOf } from "../pixels";
import { registerRowKind } from "../row_kind";

const HEIGHT = 24;
const PART_FIELDS = 3;
export const PATH_PARTS = [
  { key: "device_ns", words: "on the GPU", fill: "#0072b2" },
  { key: "host_ns", words: "on the host", fill: "#d1005d" },
  { key: "latency_ns", words: "latency", fill: "#98a2b3" },
] as const;

/** For each part, the share of each column that it has. */
function columnShares({ left, right, x }: Brush, parts: number[]): Float32Array[] {
  const shares = PATH_PARTS.map(() => new Float32Array(Math.ceil(right)));
  for (let i = 0; i < parts.length; i += PART_FIELDS) {
    const [from, to] = [Math.max(x(parts[i]), left), Math.min(x(parts[i + 1]), right)];
    for (let column = Math.floor(from); column < to; column++)
      shares[parts[i + 2]][column] += Math.min(to, column + 1) - Math.max(from, column);
  }
  return shares;
}

registerRowKind("path", {
  ownRows: (state) => (state.path ? [{ label: "× critical path", source: "", height: HEIGHT }] : []),
  remove(state) {
    state.path = null;
    state.onChange();
  },
  paint(brush, _row, top, height) {
    const shares = columnShares(brush, brush.state.path?.parts ?? []);
    for (const { words, fill } of PATH_PARTS) brush.key.set(`path: ${words}`, fill);
    const fills = PATH_PARTS.map(({ fill }) => pixelOf(fill));
    for (let column = brush.left; column < brush.right; column++) {
      let bottom = top + height;
      shares.forEach((part, i) => {
        brush.pixels.fill(fills[i], 1, column, column + 1, bottom - part[column] * height, bottom);
        bottom -= part[column] * height;
      });
    }
  },
});
