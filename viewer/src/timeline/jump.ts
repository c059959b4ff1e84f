// Brings a span into sight, across and down, with the other end of the jump if it has one.
import { rangeOfSpan } from "../data/api";
import type { Span, Track } from "../data/api";
import type { Jump } from "../panels/panel";
import type { Range } from "../state";
import { HEADING_HEIGHT, TRACK_GAP, trackOf, uncover } from "./rows";
import type { Timeline } from "./timeline";

const REVEALED_MIN_PX = 4;

export function showTimeOf(timeline: Timeline, span: Span, { hold, otherEnd }: Jump): void {
  const { state } = timeline;
  const { view } = state;
  const [own, other] = [rangeOfSpan(span), otherEnd && rangeOfSpan(otherEnd)];
  if (!own) return;
  const { from, to } = own;
  const isOutside = (range: Range): boolean => range.to < view.from || range.from > view.to;
  if (hold === "view") {
    for (const end of [own, other])
      if (end && isOutside(end))
        state.frame({ from: Math.min(state.view.from, end.to), to: Math.max(state.view.to, end.from) });
  } else if (other) {
    const both = { from: Math.min(from, other.from), to: Math.max(to, other.to) };
    if (isOutside(own) || isOutside(other) || both.to - both.from < REVEALED_MIN_PX * timeline.nsPerPixel)
      state.frame(both);
  } else if (to > from && to - from < REVEALED_MIN_PX * timeline.nsPerPixel) {
    state.frame({ from: from - 2 * (to - from), to: to + 2 * (to - from) });
  } else if (from < view.from || from > view.to) {
    state.pan(from - (view.from + view.to) / 2);
  }
}

/** Brings a track to the top of the rows, under its heading. */
export function showTrack(timeline: Timeline, { id, depths }: Track): void {
  const { state, scroller } = timeline;
  const first = `${id}.${depths[0]}.0`;
  uncover(state, first);
  timeline.layOut();
  if (!timeline.rowOf(first)) state.rows = "";
  timeline.layOut();
  const row = (timeline.current = timeline.rowOf(first));
  if (row && !timeline.staysPut(row))
    scroller.scrollTop = row.top - timeline.fixedHeight - HEADING_HEIGHT - TRACK_GAP;
  state.top = Math.round(scroller.scrollTop);
  state.onChange();
}

/** If the two rows are too far apart, one is held among the pinned ones. */
export function showRowOf(timeline: Timeline, span: Span, otherEnd?: Span): void {
  const { state } = timeline;
  const ends = otherEnd ? [span, otherEnd] : [span];
  function show(): boolean {
    for (const { id } of ends) uncover(state, id);
    timeline.layOut();
    return timeline.scrollTo(...ends.flatMap(({ id }) => timeline.rowOf(id) ?? []));
  }
  if (otherEnd) state.kept = "";
  if (!show() && otherEnd) {
    // The thread with fewer lanes leaves more room.
    const lanes = ({ id }: Span): number => timeline.rows.filter((row) => row.key === trackOf(id)).length;
    state.kept = trackOf((lanes(otherEnd) <= lanes(span) ? otherEnd : span).id);
    if (!show()) {
      state.kept = "";
      ends.pop();
      show();
    }
  }
  timeline.current = timeline.rowOf(span.id);
}
