// A what-if: under each stream, its operations as the replay played them. They are drawn as the real ones are.
import { FULL_SHARE } from "../../data/api";
import { REPLAYED_FIELDS } from "../../data/findings";
import type { Replayed } from "../../data/findings";
import { Bins, reaches } from "../../data/report/cut";
import { duration } from "../../format";
import { paintBins, paintSpans } from "../paint_lanes";
import type { Brush } from "../paint_lanes";
import { pixelOf } from "../pixels";
import { registerRowKind } from "../row_kind";
import type { Picture } from "../timeline";

const HEIGHT = 20;
const SAVED_ALPHA = 0.16;
const WORDS_PX = 110;

interface Cut {
  spans?: number[];
  bins?: number[];
}

/** The replay in the range of one picture, with its own labels. Its rows are cut as they come into sight. */
let shown: { of: Picture; replay: Replayed; picture: Picture; rows: Cut[] } | undefined;

function cutRow(all: number[], { range }: Picture): Cut {
  const starts: number[] = [];
  for (let i = 0; i < all.length; i += REPLAYED_FIELDS)
    if (reaches([all[i], all[i + 1]], range)) starts.push(i);
  if (starts.length <= range.bins)
    return { spans: starts.flatMap((i) => [...all.slice(i, i + REPLAYED_FIELDS), 1]) };
  const bins = new Bins(range, range.bins);
  const longest = Array.from({ length: bins.count }, () => ({ ns: -1, at: starts[0] }));
  for (const at of starts)
    bins.add([all[at], all[at + 1]], (bin, ns) => {
      if (ns > longest[bin].ns) longest[bin] = { ns, at };
    });
  const full = (share: number): number => Math.min(share, FULL_SHARE);
  return {
    bins: bins
      .shares()
      .flatMap((share, bin) => [full(share), all[longest[bin].at + 2], all[longest[bin].at + 3], 1]),
  };
}

/** Shades the time between the two ends, and says how long it is. */
function paintEnd(brush: Brush, { end_ns, saving_ns }: Replayed, top: number, height: number): void {
  const within = (ns: number): number => Math.min(Math.max(brush.x(ns), brush.left), brush.right);
  const [start, end] = [within(end_ns), within(end_ns - saving_ns)].sort((a, b) => a - b);
  if (start === end) return;
  brush.pixels.fill(pixelOf(brush.faint.trim()), SAVED_ALPHA, start, end, top, top + height);
  if (saving_ns > 0 && end - start >= WORDS_PX)
    brush.texts.push({
      text: `ends ${duration(saving_ns)} sooner`,
      colour: brush.ink,
      x: start + 6,
      y: top + height / 2,
    });
}

registerRowKind("replay", {
  rowsUnder: ({ replay }, track) =>
    (replay?.rowsOfTrack.get(track) ?? []).map((index) => ({
      label: replay?.rows[index].is_aside ? "× its copies, on a stream of their own" : `× ${replay?.title}`,
      source: String(index),
      height: HEIGHT,
    })),
  remove(state) {
    state.replay = null;
    state.choose("what_if", "");
    state.choose("without", "");
  },
  paint(brush, row, top, height) {
    const { picture, state } = brush;
    const [replay, index] = [state.replay, Number(row.source)];
    if (!replay) return;
    if (shown?.of !== picture || shown.replay !== replay)
      shown = { of: picture, replay, picture: { ...picture, labels: replay.labels }, rows: [] };
    const { spans, bins } = (shown.rows[index] ??= cutRow(replay.rows[index].spans, picture));
    const own = { ...brush, picture: shown.picture };
    if (replay.drawn_until_ns === null) paintEnd(brush, replay, top, height);
    if (spans) paintSpans(own, spans, top, height);
    else if (bins) paintBins(own, bins, top, height);
  },
});
