// The bars, bins and graphs within one row.
import { BIN_FIELDS, FULL_SHARE, OVERLAP, SPAN_FIELDS } from "../data/api";
import type { DeviceBins, Look } from "../data/api";
import { shortName } from "../format";
import type { State } from "../state";
import { colourOf, inkOn, isTask, shadeOf } from "./colours";
import { pixelOf } from "./pixels";
import type { Pixels } from "./pixels";
import type { Picture } from "./timeline";

/** The legend: words, and the colour that they explain, or "" for a remark. */
export type Key = Map<string, string>;

export interface Brush {
  key: Key; // whatever paints a colour names it here
  isDark: boolean;
  hasDevices: boolean;
  state: State;
  pixels: Pixels;
  texts: { text: string; colour: string; x: number; y: number; width?: number }[]; // to go over the bars
  faint: string;
  picture: Picture;
  looks: Look[];
  ink: string;
  left: number;
  right: number;
  x: (ns: number) => number;
}

const UNMATCHED_ALPHA = 0.15;
const STAGE_ALPHAS = [0.45, 0.45, 1];
const THIN_PX = 3;
const MARK_RADIUS_PX = 3;
const LABEL_MIN_PX = 24;
const CHARACTER_PX = 6.4;
const BUSY_FILLS = ["#a3adbb", "#667285"];

/** A process keeps its colour in every view. Those that hold the rings least share one. */
function ownerOf({ state, isDark }: Brush, name: string): [words: string, colour: string] {
  const owner = state.trace.owners.find((each) => each.name === name);
  return owner ? [name, isDark ? owner.dark_fill : owner.fill] : ["other processes", "#8793a5"];
}

const knownShades = new WeakMap<Brush, Map<number, { pixel: number; ink: string }>>();

function shade(brush: Brush, look: number, label: number, isThin = false): { pixel: number; ink: string } {
  let shades = knownShades.get(brush);
  if (!shades) knownShades.set(brush, (shades = new Map<number, never>()));
  const index = (label * brush.looks.length + look) * 2 + Number(isThin);
  let found = shades.get(index);
  if (found) return found;
  const [style, name] = [brush.looks[look], brush.picture.labels[label]];
  const owner = style.meaning === "GPU job" ? ownerOf(brush, name) : null;
  const colour = owner?.[1] ?? shadeOf(style, name, brush.isDark, isThin || !brush.hasDevices);
  if (isTask(style, name)) brush.key.set("on the CPUs, a shade for each task", "");
  else brush.key.set(...(owner ?? [style.meaning, colourOf(style, brush.isDark)]));
  shades.set(index, (found = { pixel: pixelOf(colour), ink: inkOn(colour) }));
  return found;
}

function fill(brush: Brush, look: number, label: number): number {
  return shade(brush, look, label).pixel;
}

function addLabel(
  brush: Brush,
  look: number,
  label: number,
  alpha: number,
  left: number,
  right: number,
  y: number,
): void {
  const x = Math.max(left, brush.left) + 3;
  const width = Math.min(right, brush.right) - x - 3;
  if (width < LABEL_MIN_PX) return;
  const name = shortName(brush.picture.labels[label]);
  const room = Math.floor(width / CHARACTER_PX);
  const text = name.length > room ? `${name.slice(0, room - 1)}…` : name;
  brush.texts.push({ text, colour: alpha < 1 ? brush.faint : shade(brush, look, label).ink, x, y, width });
}

/** A diamond, so that it is not taken for a short span, nor a crowd of marks for a long one. */
function paintMark(brush: Brush, pixel: number, alpha: number, x: number, y: number): void {
  for (let across = 0; across <= MARK_RADIUS_PX; across++) {
    const up = MARK_RADIUS_PX - across;
    brush.pixels.fill(pixel, alpha, x - across, x + across + 1, y - up - 0.5, y + up + 0.5);
  }
}

export function paintSpans(brush: Brush, spans: number[], top: number, height: number): void {
  for (let i = 0; i < spans.length; i += SPAN_FIELDS) {
    const left = Math.max(brush.x(spans[i]), brush.left - 2);
    const right = Math.min(brush.x(spans[i + 1]), brush.right + 2);
    if (right < left) continue;
    // A span thinner than a pixel is drawn paler, so that many of them do not look busier than they are.
    const thinness = spans[i] === spans[i + 1] ? 1 : Math.min(1, 0.5 + right - left);
    const alpha = spans[i + 4] ? thinness : UNMATCHED_ALPHA;
    const gap = right - left > 6 ? 1 : 0;
    const { pixel } = shade(brush, spans[i + 2], spans[i + 3], right - left < THIN_PX);
    if (spans[i] === spans[i + 1] && brush.looks[spans[i + 2]].meaning === "mark")
      paintMark(brush, pixel, alpha, left, top + height / 2);
    else brush.pixels.fill(pixel, alpha, left, right - gap, top, top + height);
    addLabel(brush, spans[i + 2], spans[i + 3], alpha, left, right, top + height / 2);
  }
}

/** Each job in its process's colour: thin in the software queue, pale on the ring, and full as it executes. */
export function paintQueue(brush: Brush, spans: number[], stages: number[], top: number, height: number): void {
  const look = brush.looks.findIndex(({ meaning }) => meaning === "GPU job");
  if (spans.length) brush.key.set("in a queue, thin: software; pale: hardware; full: executing", "");
  for (let i = 0, job = 0; i < spans.length; i += SPAN_FIELDS, job += 2) {
    const edges = [spans[i], stages[job], stages[job + 1], spans[i + 1]].map((ns) =>
      Math.min(Math.max(brush.x(ns), brush.left - 2), brush.right + 2),
    );
    STAGE_ALPHAS.forEach((alpha, stage) => {
      if (edges[stage + 1] > edges[stage])
        brush.pixels.fill(
          fill(brush, look, spans[i + 3]),
          spans[i + 4] ? alpha : alpha * UNMATCHED_ALPHA,
          edges[stage],
          edges[stage + 1],
          top + (stage ? 0 : height / 3),
          top + height - (stage ? 0 : height / 3),
        );
    });
  }
}

function binEdges(brush: Brush, count: number): (index: number) => number {
  const { from, to } = brush.picture.range;
  const [left, width] = [brush.x(from), (brush.x(to) - brush.x(from)) / count];
  return (index) => left + index * width;
}

/** A bin's height is its busy share. */
function heightOf(share: number, height: number): number {
  return share ? Math.max((height * share) / FULL_SHARE, 1.5) : 0;
}

export function paintBins(brush: Brush, bins: number[], top: number, height: number): void {
  const edge = binEdges(brush, bins.length / BIN_FIELDS);
  const bottom = top + height;
  const alike = (a: number, b: number): boolean =>
    bins[a] === bins[b] &&
    bins[a + 1] === bins[b + 1] &&
    bins[a + 2] === bins[b + 2] &&
    bins[a + 3] === bins[b + 3];
  for (let first = 0, end = 0; first < bins.length; first = end) {
    while (end < bins.length && alike(first, end)) end += BIN_FIELDS;
    if (!bins[first]) continue;
    const left = edge(first / BIN_FIELDS);
    const right = edge(end / BIN_FIELDS);
    const alpha = bins[first + 3] ? 1 : UNMATCHED_ALPHA;
    const pixel = fill(brush, bins[first + 1], bins[first + 2]);
    brush.pixels.fill(pixel, alpha, left, right, bottom - heightOf(bins[first], height), bottom);
    if (bins[first] === FULL_SHARE)
      addLabel(brush, bins[first + 1], bins[first + 2], alpha, left, right, top + height / 2);
  }
}

export function paintOverlap(brush: Brush, { busy, overlap }: DeviceBins, top: number, height: number): void {
  const edge = binEdges(brush, busy.length);
  const bottom = top + height;
  const look = brush.looks.find(({ meaning }) => meaning === OVERLAP);
  const fills = [BUSY_FILLS[Number(brush.isDark)], look ? colourOf(look, brush.isDark) : ""];
  const [either, both] = fills.map(pixelOf);
  if (busy.some(Boolean)) brush.key.set("device busy", fills[0]);
  if (overlap.some(Boolean)) brush.key.set(OVERLAP, fills[1]);
  for (let i = 0; i < busy.length; i++) {
    brush.pixels.fill(either, 1, edge(i), edge(i + 1), bottom - heightOf(busy[i], height), bottom);
    brush.pixels.fill(both, 1, edge(i), edge(i + 1), bottom - heightOf(overlap[i], height), bottom);
  }
}
