// The strip under a device's streams: how busy it was, and where copies and kernels ran at once.
import { get } from "../../data/routes";
import { paintIdleCauses } from "../idle_causes";
import { paintOverlap } from "../paint_lanes";
import { registerRowKind } from "../row_kind";

registerRowKind("overlap", {
  async load(devices, { range, overlaps }) {
    await Promise.all(
      devices.map(async (device) => overlaps.set(device, await get("device", { ...range, device }))),
    );
  },
  paint(brush, row, top, height) {
    const bins = brush.picture.overlaps.get(row.source);
    paintIdleCauses(brush, row.source, top, height);
    if (bins) paintOverlap(brush, bins, top, height);
  },
});
