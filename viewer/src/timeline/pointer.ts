// The mouse over the timeline. What a drag does depends on where it starts: see `dragFrom`.
import { rangeOfSpan } from "../data/api";
import { eventsOfJob, isJob } from "../data/jobs";
import { getSpan } from "../data/routes";
import { attempt, coalesced } from "../dom";
import type { Host } from "../panels/panel";
import { toggle } from "../state";
import { place, placeCurrentRow, placeCursor, placeHighlight } from "./overlay";
import { rowKinds } from "./row_kind";
import { familyOf, identityOf, isHeading, moveRow } from "./rows";
import type { Row } from "./rows";
import { HEADER_HEIGHT, OVERVIEW_HEIGHT } from "./timeline";
import type { Timeline } from "./timeline";
import { placeTip, showTooltip, spanTip } from "./tooltip";

export interface Point {
  x: number;
  y: number;
}

interface Drag {
  move(to: Point): void;
  end?(at: Point): void;
}

const DRAG_MIN_PX = 4;
const WHEEL_LINE_PX = 16;
const DOUBLE_CLICK_ZOOM = 3;

export class Pointer {
  /** Where it is, on the canvas. */
  at: Point | null = null;
  private press: { from: Point; isMarking: boolean; drag?: Drag } | null = null;
  private readonly timeline: Timeline;
  /** How the picture lay, and which row was under the pointer, when the tooltip was made. */
  private scene = "";
  private rowSeen = "";

  constructor(private readonly host: Host) {
    const { canvas, scroller } = (this.timeline = host.timeline);
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      this.press = { from: this.pointOf(event), isMarking: event.shiftKey };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => this.move(this.pointOf(event));
    canvas.onpointerup = (event) => {
      const { press } = this;
      this.release();
      if (press?.drag) press.drag.end?.(this.pointOf(event));
      else if (press) this.click(press.from);
    };
    canvas.onpointercancel = () => this.release();
    canvas.ondblclick = (event) => attempt(this.doubleClick(this.pointOf(event), event.shiftKey));
    canvas.addEventListener("wheel", (event) => this.turn(event), { passive: false });
    scroller.onpointerleave = () => this.leave();
  }

  leave(): void {
    this.at = null;
    this.look();
  }

  pointOf(event: MouseEvent): Point {
    const { left, top } = this.timeline.canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  /** What was said of the place under the pointer is void once the picture has moved under it. */
  forgetIfMoved(): void {
    const { state, scroller, rows, left, width } = this.timeline;
    const row = this.at && this.timeline.rowAt(this.at.y);
    const scene = JSON.stringify([state.view, scroller.scrollTop, rows.length, left, width]);
    if (scene !== this.scene || (this.rowSeen && row && identityOf(row) !== this.rowSeen)) {
      showTooltip([], 0, 0);
      placeHighlight(this.timeline, null);
    }
    this.scene = scene;
    this.placeMarks();
  }

  /** The keys act on the row under the pointer again. */
  takeRow(): void {
    if (this.at) this.timeline.current = this.timeline.rowAt(this.at.y);
  }

  look(): void {
    this.placeMarks();
    this.describe();
  }

  private placeMarks(): void {
    const { at, press, timeline } = this;
    placeCursor(timeline, at && at.y >= OVERVIEW_HEIGHT ? at.x : null);
    placeCurrentRow(timeline, at !== null && at.x < timeline.left && !press?.drag);
  }

  private readonly describe = coalesced(async () => {
    const { timeline, scene } = this;
    const at = this.press?.drag ? null : this.at;
    const row = at && timeline.rowAt(at.y);
    const id = at ? await timeline.spanAt(at.x, at.y) : "";
    const span = id ? await getSpan(id) : null;
    const gap = at && !span ? await placeTip(timeline, at.x, at.y) : [];
    if (scene !== this.scene) return; // it is asked again when the new picture has come
    const { left, top } = timeline.canvas.getBoundingClientRect();
    this.rowSeen = row ? identityOf(row) : "";
    showTooltip(span ? spanTip(timeline.state.trace, span) : gap, left + (at?.x ?? 0), top + (at?.y ?? 0));
    placeHighlight(timeline, span);
    const events = span && isJob(span) ? await eventsOfJob(span) : [];
    for (const listener of timeline.onHover) listener(span, events);
  });

  private move(to: Point): void {
    const { press, timeline } = this;
    const hasMoved = to.x !== this.at?.x || to.y !== this.at.y;
    this.at = to;
    if (press && Math.hypot(to.x - press.from.x, to.y - press.from.y) >= DRAG_MIN_PX)
      press.drag ??= this.dragFrom(press.from, press.isMarking);
    press?.drag?.move(to);
    if (hasMoved && !press) this.takeRow();
    timeline.canvas.style.cursor = to.x < timeline.left ? "" : to.y < HEADER_HEIGHT ? "col-resize" : "";
    this.look();
  }

  private release(): void {
    this.press = null;
    place("band", null);
    place("drop", null);
  }

  private overviewTime(x: number): number {
    const { state, left, width } = this.timeline;
    return state.whole.from + ((x - left) / width) * (state.whole.to - state.whole.from);
  }

  private dragFrom(from: Point, isMarking: boolean): Drag {
    const { timeline } = this;
    const { state } = timeline;
    const time = timeline.timeAt(from.x);
    if (from.x < timeline.left) return this.rowDrag(timeline.rowAt(from.y));
    if (from.y < OVERVIEW_HEIGHT) return this.overviewDrag(from);
    if (isMarking)
      return {
        move: ({ x }) => state.measure(time, timeline.timeAt(x)),
        end: () => this.host.showPanel("measure"),
      };
    if (from.y < HEADER_HEIGHT) return this.zoomDrag(from, (x) => timeline.timeAt(x));
    const top = timeline.scroller.scrollTop;
    return {
      move({ x, y }) {
        timeline.scroller.scrollTop = top + from.y - y;
        state.pan(time - timeline.timeAt(x));
      },
    };
  }

  /** The part in view is a handle, unless it fills most of the bar. Elsewhere a drag chooses a new part. */
  private overviewDrag(from: Point): Drag {
    const { state } = this.timeline;
    const { view, whole } = state;
    const time = this.overviewTime(from.x);
    const slack = this.overviewTime(from.x + DRAG_MIN_PX) - time;
    if (time < view.from - slack || time > view.to + slack || view.to - view.from > (whole.to - whole.from) / 2)
      return this.zoomDrag(from, (x) => this.overviewTime(x));
    return { move: ({ x }) => state.pan(view.from + this.overviewTime(x) - time - state.view.from) };
  }

  private zoomDrag(from: Point, timeAt: (x: number) => number): Drag {
    const { left, canvas, state } = this.timeline;
    const edges = (x: number): number[] =>
      [from.x, Math.min(Math.max(x, left), canvas.clientWidth)].sort((a, b) => a - b);
    return {
      move({ x }) {
        const [start, end] = edges(x);
        const height = from.y < OVERVIEW_HEIGHT ? OVERVIEW_HEIGHT : canvas.clientHeight;
        place("band", {
          left: start,
          width: end - start,
          top: from.y < OVERVIEW_HEIGHT ? 0 : OVERVIEW_HEIGHT,
          height,
        });
      },
      end({ x }) {
        const [start, end] = edges(x);
        if (end - start >= DRAG_MIN_PX) state.setView(timeAt(start), timeAt(end));
      },
    };
  }

  private rowDrag(row: Row | undefined): Drag {
    const { timeline } = this;
    const family = row ? familyOf(timeline.state, row.key) : [];
    const memberOf = (each?: Row): string | undefined => (row && isHeading(row) ? each?.group : each?.key);
    let by = 0;
    return {
      move({ y }) {
        const key = memberOf(timeline.rowAt(y));
        if (!row || !key || !family.includes(key)) return;
        by = family.indexOf(key) - family.indexOf(row.key);
        const rows = timeline.rows.filter((each) => memberOf(each) === key);
        const edge = by > 0 ? rows[rows.length - 1] : rows[0];
        place("drop", by ? { left: 0, top: timeline.topOf(edge) + (by > 0 ? edge.height : -2) } : null);
      },
      end() {
        if (row && by) moveRow(timeline.state, row.key, by);
        timeline.state.onChange();
      },
    };
  }

  private click({ x, y }: Point): void {
    const { timeline } = this;
    const { state } = timeline;
    const row = timeline.rowAt(y);
    if (y < OVERVIEW_HEIGHT && x >= timeline.left)
      return state.pan(this.overviewTime(x) - (state.view.from + state.view.to) / 2);
    if (y < HEADER_HEIGHT) return;
    const kind = rowKinds.get(row?.type ?? "");
    if (row && kind?.remove && x < timeline.left) {
      kind.remove(state, row);
    } else if (row?.foldable && (x < timeline.left || row.type !== "lane")) {
      toggle(state.folded, row.key);
      state.onChange();
    } else {
      attempt(timeline.spanAt(x, y).then((id) => this.host.select(id)));
    }
  }

  private async doubleClick({ x, y }: Point, zoomsOut: boolean): Promise<void> {
    const { timeline } = this;
    if (x < timeline.left || y < OVERVIEW_HEIGHT || timeline.rowAt(y)?.source === "") return;
    const id = zoomsOut ? "" : await timeline.spanAt(x, y);
    const range = id ? rangeOfSpan(await getSpan(id)) : null;
    const { view } = timeline.state;
    // Fitting a span that already fills the view would zoom out.
    if (range && range.to > range.from && range.to - range.from < (view.to - view.from) / 2)
      timeline.state.frame(range);
    else timeline.state.zoom(zoomsOut ? DOUBLE_CLICK_ZOOM : 1 / DOUBLE_CLICK_ZOOM, timeline.timeAt(x));
  }

  private turn(event: WheelEvent): void {
    const { timeline } = this;
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PX;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    const { x, y } = this.pointOf(event);
    if (event.shiftKey || Math.abs(across) > Math.abs(down))
      timeline.state.pan((across || down) * timeline.nsPerPixel);
    // A pinch comes as many small steps with Ctrl held, and a wheel as a few large ones.
    else if (event.ctrlKey || event.metaKey || y < HEADER_HEIGHT)
      timeline.state.zoom(
        Math.exp(Math.min(Math.max(down / 100, -0.5), 0.5)),
        timeline.timeAt(Math.max(x, timeline.left)),
      );
    else return;
    event.preventDefault();
  }
}
