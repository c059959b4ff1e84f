// What follows the pointer or the keys. These are elements over the canvas, so that moving them paints nothing.
import type { Span } from "../data/api";
import { byId } from "../dom";
import { tickLabel } from "../format";
import { canHide, isPinned } from "./rows";
import { GUTTER_PX, HEADER_HEIGHT, OVERVIEW_HEIGHT } from "./timeline";
import type { Timeline } from "./timeline";

const ROW_BUTTONS_PX = 92;
const CURSOR_LABEL_PX = 110;

export function place(
  id: string,
  box: { left: number; top: number; width?: number; height?: number } | null,
): void {
  const element = byId(id);
  element.hidden = !box;
  for (const [side, pixels] of Object.entries(box ?? {})) element.style.setProperty(side, `${pixels}px`);
}

export function placeCursor(timeline: Timeline, x: number | null): void {
  place("cursor", x !== null && x >= timeline.left ? { left: x, top: OVERVIEW_HEIGHT + 3 } : null);
  if (x === null) return;
  byId("cursor").classList.toggle("flipped", x > timeline.canvas.clientWidth - CURSOR_LABEL_PX);
  byId("cursor-time").textContent = tickLabel(
    timeline.timeAt(x),
    Math.max(timeline.nsPerPixel, 1),
    timeline.state.view.to,
  );
}

export function placeHighlight(timeline: Timeline, span: Span | null): void {
  const row = span && timeline.rowOf(span.id);
  if (!row || span.start_ns === null || span.end_ns === null) return place("hovered", null);
  const left = Math.max(timeline.xOf(span.start_ns), timeline.left);
  const width = Math.max(Math.min(timeline.xOf(span.end_ns), timeline.canvas.clientWidth) - left, 2);
  place("hovered", { left, top: timeline.topOf(row), width, height: row.height - 1 });
}

/** Marks the row that keys act on, and with `hasButtons` offers what can be done to it. */
export function placeCurrentRow(timeline: Timeline, hasButtons: boolean): void {
  const { current: row, left, canvas, state } = timeline;
  byId("overlay").style.height = `${canvas.clientHeight}px`;
  place("labels-grip", { left: left - GUTTER_PX - 5, top: HEADER_HEIGHT });
  const isStuck = row === timeline.stuckHeading;
  const top = row && (isStuck ? HEADER_HEIGHT + timeline.fixedHeight : timeline.topOf(row));
  const box = row && top && (isStuck || timeline.isInSight(row)) ? { top, height: row.height } : null;
  place("current-row", box && { ...box, left: 0, width: left - GUTTER_PX });
  place(
    "row-buttons",
    box && hasButtons && row && canHide(row)
      ? { ...box, left: Math.max(left - GUTTER_PX - ROW_BUTTONS_PX - 6, 0) }
      : null,
  );
  byId("row-pin").hidden = row?.type !== "lane";
  byId("row-pin").textContent = row && isPinned(state, row.key) ? "unpin" : "pin";
}
