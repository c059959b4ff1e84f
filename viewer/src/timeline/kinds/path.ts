// The critical path as one row. Each column of pixels is split by what the path was on in that time.
import { registerRowKind } from "../row_kind";
import { ColumnShares } from "../shares";

const HEIGHT = 24;
const PART_FIELDS = 3;
export const PATH_PARTS = [
  { key: "device_ns", words: "on the GPU", fill: "#0072b2" },
  { key: "host_ns", words: "on the host", fill: "#d1005d" },
  { key: "latency_ns", words: "latency", fill: "#98a2b3" },
] as const;

registerRowKind("path", {
  ownRows: (state) => (state.path ? [{ label: "× critical path", source: "", height: HEIGHT }] : []),
  remove(state) {
    state.path = null;
    state.choose("path", "");
  },
  paint(brush, _row, top, height) {
    const shares = new ColumnShares(brush);
    const parts = brush.state.path?.parts ?? [];
    for (let i = 0; i < parts.length; i += PART_FIELDS) shares.add(parts[i + 2], parts[i], parts[i + 1]);
    const fills = PATH_PARTS.map(({ fill }) => fill);
    for (const part of shares.paint(fills, top + height, -height))
      brush.key.set(`path: ${PATH_PARTS[part].words}`, fills[part]);
  },
});
