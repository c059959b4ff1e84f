// Why a device was idle, in colour. The causes hang from the top of its strip, and so fill what its busy time leaves.
import { edition } from "../data/edition";
import { GAP_FIELDS } from "../data/findings";
import type { Gaps } from "../data/findings";
import { get } from "../data/routes";
import type { Host } from "../panels/panel";
import type { Range } from "../state";
import type { Brush } from "./paint_lanes";
import { ColumnShares } from "./shares";

const BINS_MAX = 4096;
/** Idle time is pale under a full edge, so that it is not taken for work. */
const IDLE_ALPHA = 0.45;

/** The host's causes are warm but never the orange of uploads, and the device's cool. What was not recorded is not known to be idle, and has none. */
export const CAUSE_FILLS: Record<string, string | undefined> = {
  "host-sync": "#e5484d",
  "launch-bound": "#a3b32e",
  "host-busy": "#a1705a",
  "host-blocked": "#b0367c",
  allocation: "#f58fb8",
  dependency: "#1fa39a",
  "other-process": "#6e6ade",
  "queue-latency": "#8fd3e8",
  paced: "#a9d8b8",
  unknown: "#cdbb8a",
};

/** By device. */
const known = new Map<string, Gaps & Range & { edition: number }>();

export function followIdleCauses(host: Host): void {
  const { state, timeline } = host;
  const devices = (): string[] =>
    timeline.visibleRows().flatMap(({ type, source }) => (type === "overlap" ? [source] : []));
  host.errands.add({
    subject: () => [state.view, timeline.width, devices()],
    async run(signal) {
      const [from, to] = [Math.floor(state.view.from), Math.ceil(state.view.to)];
      const bins = Math.min(Math.ceil(timeline.width), BINS_MAX);
      for (const device of devices()) {
        const old = known.get(device)?.edition === edition ? known.get(device) : undefined;
        const isSame = old?.from === from && old.to === to;
        if (isSame || (old?.is_exact && old.from <= from && old.to >= to)) continue;
        known.set(device, { from, to, edition, ...(await get("gaps", { from, to, bins, device }, signal)) });
        host.redraw();
      }
    },
  });
}

export function paintIdleCauses(brush: Brush, device: string, top: number, height: number): void {
  const gaps = known.get(device);
  if (!gaps) return;
  const { pieces, causes, pid } = gaps;
  const shares = new ColumnShares(brush);
  for (let i = 0, from = 0; i < pieces.length; i += GAP_FIELDS) {
    from += pieces[i];
    shares.add(pieces[i + 2], from, from + pieces[i + 1], pieces[i + 3] / pieces[i + 1]);
  }
  const fills = causes.map((cause) => CAUSE_FILLS[cause]);
  for (const cause of shares.paint(fills, top, height, IDLE_ALPHA))
    brush.key.set(`${pid === null ? "idle" : `idle for pid ${pid}`}: ${causes[cause]}`, fills[cause] ?? "");
  if (gaps.too_many)
    brush.texts.push({
      text: "Zoom in to see why it was idle.",
      colour: brush.ink,
      x: brush.left + 3,
      y: top + height / 2,
    });
}
