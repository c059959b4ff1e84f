// Rates of arithmetic against intensity, both on logarithmic scales, under the roofs that the device's peaks make.
import type { Roofs } from "../data/analyses";
import { amount, rate } from "../format";
import { chart, shape } from "./chart";

export interface Point {
  name: string;
  flopsPerByte: number;
  tflops: number;
  share: number; // of the time, which gives its size
  go: () => void;
}

const MARGIN = { left: 44, right: 8, top: 16, bottom: 30 };
const RADIUS = { least: 3, most: 12 };
const TICK_ROOM = { x: 44, y: 18 };
const LABEL_ROOM_PX = 11;
const ROOF_LABELS_PX = 96;

/** Whole decades around some values. */
class Scale {
  private readonly low: number;
  private readonly high: number;

  constructor(
    values: number[],
    private readonly fromPx: number,
    private readonly toPx: number,
  ) {
    this.low = Math.floor(Math.log10(Math.min(...values) / 1.3));
    this.high = Math.max(Math.log10(Math.max(...values) * 2), this.low + 1);
  }

  get least(): number {
    return 10 ** this.low;
  }

  get most(): number {
    return 10 ** this.high / 2;
  }

  at(value: number): number {
    return this.fromPx + ((Math.log10(value) - this.low) / (this.high - this.low)) * (this.toPx - this.fromPx);
  }

  ticks(roomPx: number): number[] {
    const step = Math.ceil((roomPx * (this.high - this.low)) / Math.max(Math.abs(this.toPx - this.fromPx), 1));
    const count = Math.floor((this.high - this.low) / step) + 1;
    return Array.from({ length: count }, (_, i) => 10 ** (this.low + i * step));
  }
}

/** Types that have one peak share a roof. The highest comes first. */
function ceilingsOf(roofs: Roofs | null): [tflops: number, types: string][] {
  const all = Object.entries(roofs?.tflops ?? {});
  return [...new Set(all.map(([, tflops]) => tflops))]
    .sort((a, b) => b - a)
    .map((peak) => {
      const types = all.filter(([, tflops]) => tflops === peak).map(([type]) => type);
      return [peak, types.length > 4 ? "peak" : types.join(", ")];
    });
}

function axes(x: Scale, y: Scale, width: number, height: number): SVGElement[] {
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  return [
    ...x
      .ticks(TICK_ROOM.x)
      .flatMap((tick) => [
        shape("path", { class: "rule", d: `M${x.at(tick)} ${MARGIN.top}V${bottom}` }),
        shape("text", { x: x.at(tick), y: bottom + 13, "text-anchor": "middle" }, amount(tick)),
      ]),
    ...y
      .ticks(TICK_ROOM.y)
      .flatMap((tick) => [
        shape("path", { class: "rule", d: `M${MARGIN.left} ${y.at(tick)}H${right}` }),
        shape("text", { x: MARGIN.left - 4, y: y.at(tick) + 4, "text-anchor": "end" }, amount(tick)),
      ]),
    shape("text", { x: right, y: height - 3, "text-anchor": "end" }, "FLOPs for each byte"),
    shape("text", { x: 0, y: 11 }, "TFLOP/s"),
  ];
}

function roofLines(roofs: Roofs | null, x: Scale, y: Scale, right: number): SVGElement[] {
  const bandwidth = roofs?.tb_per_s ?? Infinity;
  const ceilings = ceilingsOf(roofs);
  const lines: SVGElement[] = [];
  let labelledY = -Infinity;
  for (const [tflops, types] of ceilings) {
    const [start, level] = [x.at(Math.max(tflops / bandwidth, x.least)), y.at(tflops)];
    const words = `${types}: ${rate(tflops)} TFLOP/s`;
    lines.push(shape("path", { class: "roof", d: `M${start} ${level}H${right}` }, shape("title", {}, words)));
    if (level - labelledY < LABEL_ROOM_PX) continue;
    lines.push(shape("text", { x: right + 4, y: level + 4 }, `${types} ${rate(tflops)}`));
    labelledY = level;
  }
  if (bandwidth === Infinity) return lines;
  const from = Math.max(x.least, y.least / bandwidth);
  const to = (ceilings.at(0)?.[0] ?? y.most) / bandwidth;
  const d = `M${x.at(from)} ${y.at(from * bandwidth)}L${x.at(to)} ${y.at(to * bandwidth)}`;
  const middle = Math.sqrt(from * to);
  const place = { x: x.at(middle) - 8, y: y.at(middle * bandwidth) - 6, "text-anchor": "end" };
  return [
    ...lines,
    shape("path", { class: "roof", d }),
    shape("text", place, `memory ${rate(bandwidth)} TB/s`),
  ];
}

function dot(point: Point, x: Scale, y: Scale): SVGElement {
  const { name, flopsPerByte, tflops, share } = point;
  const r = RADIUS.least + (RADIUS.most - RADIUS.least) * Math.sqrt(share);
  const words = `${name}\n${rate(tflops)} TFLOP/s at ${rate(flopsPerByte)} FLOPs for each byte`;
  const circle = shape(
    "circle",
    { class: "point", cx: x.at(flopsPerByte), cy: y.at(tflops), r },
    shape("title", {}, words),
  );
  circle.dataset.name = name;
  circle.onclick = point.go;
  return circle;
}

/** `points` have the largest first, so that the small ones lie on top. */
export function roofline(points: Point[], roofs: Roofs | null): HTMLElement {
  const peaks = ceilingsOf(roofs).map(([tflops]) => tflops);
  const rates = [...points.map(({ tflops }) => tflops), ...peaks];
  const ridges = roofs?.tb_per_s ? [(Math.max(...rates) / roofs.tb_per_s) * 2] : [];
  return chart("Roofline", (width, height) => {
    const right = width - MARGIN.right - (peaks.length ? ROOF_LABELS_PX : 0);
    const x = new Scale([...points.map(({ flopsPerByte }) => flopsPerByte), ...ridges], MARGIN.left, right);
    const y = new Scale(rates, height - MARGIN.bottom, MARGIN.top);
    return [
      ...axes(x, y, right + MARGIN.right, height),
      ...roofLines(roofs, x, y, right),
      ...points.map((point) => dot(point, x, y)),
    ];
  });
}
