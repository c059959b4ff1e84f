// One frame of the timeline: the axis, the rows, and the selection over them.
import { SPAN_FIELDS } from "../data/api";
import type { Span } from "../data/api";
import { duration, tickLabel } from "../format";
import { paintMessages } from "./arrows";
import { isDark, readTheme } from "./colours";
import type { Theme } from "./colours";
import { paintHoles } from "./holes";
import type { Brush, Key } from "./paint_lanes";
import { Pixels } from "./pixels";
import { rowKinds } from "./row_kind";
import { isFolded, isHeading } from "./rows";
import type { Row } from "./rows";
import { contextOf, FONT, printable } from "./surface";
import type { Surface } from "./surface";
import { GUTTER_PX, HEADER_HEIGHT, OVERVIEW_HEIGHT } from "./timeline";
import type { Timeline } from "./timeline";

const TICK_MIN_PX = 120;
const VBLANK_MIN_PX = 6;
const PATH_JOINED_MAX = 40;
const PATH_PIECE_MIN_PX = 2;

const pixels = new Pixels();

export interface Scene extends Brush {
  context: Surface;
  timeline: Timeline;
  theme: Theme;
  height: number;
}

function box({ context }: Scene, colour: string, x: number, y: number, width: number, height: number): void {
  context.fillStyle = colour;
  context.fillRect(x, y, width, height);
}

function write({ context }: Scene, colour: string, text: string, x: number, y: number): void {
  context.fillStyle = colour;
  context.fillText(printable(text), x, y);
}

function clipped(frame: Scene, x: number, y: number, width: number, paintInside: () => void): void {
  frame.context.save();
  frame.context.beginPath();
  frame.context.rect(x, y, width, frame.height);
  frame.context.clip();
  paintInside();
  frame.context.restore();
}

function paintAxis(frame: Scene): void {
  const { timeline, theme } = frame;
  const { view, whole } = timeline.state;
  const least = Math.max(TICK_MIN_PX * timeline.nsPerPixel, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5].map((factor) => factor * power).find((size) => size >= least) ?? 10 * power;
  const first = Math.ceil(view.from / step);
  for (let i = 0; i <= (view.to - view.from) / step; i++) {
    const x = Math.round(frame.x((first + i) * step));
    box(frame, theme.line, x, OVERVIEW_HEIGHT + 4, 1, frame.height);
    const label = tickLabel((first + i) * step, step, view.to);
    // Cut off by the edge, it would read as another time.
    if (x + 4 + frame.context.measureText(label).width <= frame.right)
      write(frame, theme.faint, label, x + 4, HEADER_HEIGHT - 10);
  }
  write(
    frame,
    theme.faint,
    `${duration(Math.max(Math.min(view.to, whole.to) - view.from, 0))} of ${duration(whole.to - whole.from)}`,
    10,
    HEADER_HEIGHT - 10,
  );
}

/** The whole trace, with how busy it was, and the part in view. */
function paintOverview(frame: Scene): void {
  const { timeline, theme, context } = frame;
  const { view, whole } = timeline.state;
  const [top, height] = [2, OVERVIEW_HEIGHT - 2];
  const step = timeline.width / timeline.overview.length;
  box(frame, theme.band, frame.left, top, timeline.width, height);
  context.globalAlpha = 0.5;
  timeline.overview.forEach((share, i) =>
    box(frame, theme.faint, frame.left + i * step, top + height * (1 - share), step, height * share),
  );
  const scale = timeline.width / (whole.to - whole.from);
  const [left, width] = [
    frame.left + (view.from - whole.from) * scale,
    Math.max((Math.min(view.to, whole.to) - view.from) * scale, 2),
  ];
  context.globalAlpha = 0.25;
  box(frame, theme.accent, left, top, width, height);
  context.globalAlpha = 1;
  box(frame, theme.accent, left, top, 1, height);
  box(frame, theme.accent, left + width - 1, top, 1, height);
  timeline.marks.forEach((count, i, { length }) => {
    if (count)
      box(
        frame,
        theme.warn,
        Math.floor(frame.left + (i * timeline.width) / length),
        top + height / 2,
        2,
        height / 2,
      );
  });
  if (timeline.marks.some(Boolean)) frame.key.set("matches", theme.warn);
}

function paintName(frame: Scene, row: Row, top: number): void {
  const indent = isHeading(row) ? 8 : 18;
  if (isHeading(row))
    box(frame, row.type === "host" ? frame.theme.line : frame.theme.band, 0, top, frame.right, row.height);
  const arrow = isFolded(frame.state, row.key) ? "▸" : "▾";
  if (row.foldable) write(frame, frame.theme.faint, arrow, indent, top + row.height / 2);
  frame.context.font = isHeading(row) ? `600 ${FONT}` : FONT;
  const isFaint = row.type === "overlap" || row.type === "idle";
  write(frame, isFaint ? frame.theme.faint : frame.ink, row.label, indent + 12, top + row.height / 2);
  frame.context.font = FONT;
  frame.context.textAlign = "right";
  rowKinds
    .get(row.type)
    ?.axis?.(frame.picture, row)
    .forEach((text, i) =>
      write(frame, frame.theme.faint, text, frame.left - GUTTER_PX - 6, top + (i ? row.height - 7 : 7)),
    );
  frame.context.textAlign = "left";
}

function paintRows(frame: Scene, rows: Row[]): void {
  const { timeline, context, left, right } = frame;
  pixels.clear(timeline.canvas.width, timeline.canvas.height, devicePixelRatio);
  frame.texts = [];
  // A rule between tracks leads the eye from a name to its spans.
  rows.forEach((row, i) => {
    const y = timeline.topOf(row) - 2;
    if (i > 0 && row.type === "lane" && row.label && !isHeading(rows[i - 1]) && y > HEADER_HEIGHT)
      box(frame, frame.theme.band, 0, y, right, 1);
  });
  for (const row of rows)
    clipped(frame, 0, HEADER_HEIGHT, isHeading(row) ? right : left - GUTTER_PX - 4, () =>
      paintName(frame, row, timeline.topOf(row)),
    );
  clipped(frame, left, HEADER_HEIGHT, right, () => {
    paintHoles(frame, rows);
    for (const row of rows) rowKinds.get(row.type)?.paint(frame, row, timeline.topOf(row), row.height - 1);
    pixels.drawOn(context);
    for (const { text, colour, x, y, width } of frame.texts) {
      context.fillStyle = colour;
      context.fillText(printable(text), x, y, width);
    }
  });
}

/** Over the rows that scroll: the pinned ones, and under them the heading of what comes next. */
function paintFixed(frame: Scene, rows: Row[]): void {
  const { fixedHeight, stuckHeading } = frame.timeline;
  if (stuckHeading) paintName(frame, stuckHeading, HEADER_HEIGHT + fixedHeight);
  if (!fixedHeight) return;
  box(frame, frame.theme.page, 0, HEADER_HEIGHT, frame.right, fixedHeight);
  paintRows(frame, rows);
  box(frame, frame.theme.faint, 0, HEADER_HEIGHT + fixedHeight - 1, frame.right, 1);
}

/** Draws a span's outline, and returns the middle of its left edge. */
function outline(frame: Scene, span: Span): [number, number] | null {
  const row = frame.timeline.rowOf(span.id);
  if (!row || span.start_ns === null || span.end_ns === null) return null;
  const within = (ns: number): number => Math.min(Math.max(frame.x(ns), -1e5), 1e5);
  const [left, top] = [within(span.start_ns), frame.timeline.topOf(row)];
  if (frame.timeline.staysPut(row) || top + row.height > frame.timeline.openTop)
    frame.context.strokeRect(left, top, Math.max(within(span.end_ns) - left, 1), row.height - 1);
  return [left, top + row.height / 2];
}

function paintArrow({ context }: Scene, [x0, y0]: [number, number], [x1, y1]: [number, number]): void {
  context.beginPath();
  context.moveTo(x0, y0);
  context.bezierCurveTo(x0 + 30, y0, x1 - 40, y1, x1, y1);
  context.moveTo(x1 - 6, y1 - 4);
  context.lineTo(x1, y1);
  context.lineTo(x1 - 6, y1 + 4);
  context.stroke();
}

/** Underlines what is on the path. It joins the pieces only where few are in view, as many would hide the rows. */
function paintPath({ context, timeline, theme, x, left, right }: Scene): void {
  const { path, view } = timeline.state;
  if (!path) return;
  const rows = new Map(
    timeline.rows.flatMap((row) => (row.type === "lane" ? [[row.source, row] as const] : [])),
  );
  const pieces = path.pieces.filter(([, from, to]) => to > view.from && from < view.to);
  const isJoined = pieces.length <= PATH_JOINED_MAX;
  context.beginPath();
  for (const [lane, from, to] of pieces) {
    if (!isJoined && x(to) - x(from) < PATH_PIECE_MIN_PX) continue;
    // A folded thread has only its first lane.
    const row = rows.get(lane) ?? rows.get(`${parseInt(lane)}.0`);
    if (!row) continue;
    const y = timeline.topOf(row) + row.height - 2;
    context[isJoined ? "lineTo" : "moveTo"](Math.max(x(from), left - 2), y);
    context.lineTo(Math.min(x(to), right + 2), y);
  }
  context.strokeStyle = theme.path;
  context.lineWidth = 2;
  context.stroke();
  context.lineWidth = 1;
}

function paintLit(frame: Scene): void {
  const { lit } = frame.timeline.state;
  if (!lit) return;
  const [left, right] = [Math.max(frame.x(lit.from), 0), Math.min(frame.x(lit.to), frame.right)];
  if (left > right) return;
  // Its edges show it, since a strong tint would change the colours of what it is meant to show.
  frame.context.globalAlpha = 0.06;
  box(frame, frame.theme.path, left, 0, right - left, frame.height);
  frame.context.globalAlpha = 1;
  box(frame, frame.theme.path, left, HEADER_HEIGHT, right - left, 3);
  for (const x of [left - 1, right]) box(frame, frame.theme.path, x, 0, 1, frame.height);
}

function paintVblanks(frame: Scene): void {
  const spans = frame.timeline.vblankLanes.flatMap((lane) => frame.picture.lanes.get(lane)?.spans ?? []);
  if ((spans.length / SPAN_FIELDS) * VBLANK_MIN_PX > frame.timeline.width) return;
  if (spans.length) frame.key.set("vblank", frame.theme.vblank);
  frame.context.globalAlpha = 0.45;
  for (let i = 0; i < spans.length; i += SPAN_FIELDS)
    box(frame, frame.theme.vblank, Math.round(frame.x(spans[i])), 0, 1, frame.height);
  frame.context.globalAlpha = 1;
}

function paintSelection(frame: Scene): void {
  const { selection } = frame.timeline;
  frame.context.strokeStyle = frame.ink;
  frame.context.lineWidth = 2;
  const here = selection && outline(frame, selection);
  frame.context.lineWidth = 1;
  if (!here) return;
  for (const link of selection.links) {
    const there = outline(frame, link);
    if (there) paintArrow(frame, link.is_cause ? there : here, link.is_cause ? here : there);
  }
}

function paintMeasured(frame: Scene): void {
  const { measured } = frame.timeline.state;
  if (!measured) return;
  const [left, right] = [Math.max(frame.x(measured.from), 0), Math.min(frame.x(measured.to), frame.right + 20)];
  if (left > right) return;
  frame.context.globalAlpha = 0.12;
  box(frame, frame.theme.accent, left, 0, right - left, frame.height);
  frame.context.globalAlpha = 1;
  for (const [x, name] of [
    [left, "["],
    [right, `]  ${duration(measured.to - measured.from)}`],
  ] as const) {
    const width = frame.context.measureText(name).width + 8;
    const start = name === "[" ? x - width : x;
    box(frame, frame.theme.accent, x, OVERVIEW_HEIGHT, 1, frame.height);
    box(frame, frame.theme.accent, start, OVERVIEW_HEIGHT + 4, width, 16);
    write(frame, frame.theme.page, name, start + 4, HEADER_HEIGHT - 10);
  }
}

export function paint(timeline: Timeline): Key {
  const { canvas } = timeline;
  return paintOn(contextOf(canvas, canvas.clientWidth, canvas.clientHeight), timeline);
}

/** Returns what the colours that it used mean. */
export function paintOn(context: Surface, timeline: Timeline): Key {
  const { canvas, picture, state, nsPerPixel, left } = timeline;
  const [right, height] = [canvas.clientWidth, canvas.clientHeight];
  context.font = FONT;
  const theme = readTheme();
  const x = (ns: number): number => left + (ns - state.view.from) / nsPerPixel;
  const { looks } = state.trace;
  const frame: Scene = {
    context,
    pixels,
    texts: [],
    key: new Map(),
    isDark: isDark(),
    hasDevices: state.trace.tracks.some(({ type }) => type === "stream" || type === "ring"),
    faint: theme.faint,
    picture,
    looks,
    ink: theme.ink,
    left,
    state,
    right,
    x,
    timeline,
    theme,
    height,
  };
  const rows = timeline.visibleRows();
  box(frame, theme.page, 0, 0, right, height);
  paintAxis(frame);
  paintOverview(frame);
  paintRows(
    frame,
    rows.filter((row) => !timeline.staysPut(row)),
  );
  clipped(frame, left, HEADER_HEIGHT, right, () => {
    paintMessages(frame);
    paintPath(frame);
  });
  paintFixed(
    frame,
    rows.filter((row) => timeline.staysPut(row)),
  );
  clipped(frame, left, HEADER_HEIGHT, right, () => {
    paintVblanks(frame);
    paintLit(frame);
    paintSelection(frame);
  });
  clipped(frame, left, OVERVIEW_HEIGHT, right, () => paintMeasured(frame));
  return frame.key;
}
