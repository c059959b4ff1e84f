// A counter or a plotted field: its graph, its axis, and its value under the pointer.
import { facts, make } from "../dom";
import type { Child } from "../dom";
import { amount, bytes, duration, whole } from "../format";
import type { Brush } from "./paint_lanes";
import { pixelOf } from "./pixels";
import type { Row } from "./rows";
import type { Picture } from "./timeline";

export const GRAPH_HEIGHT = 42;
const MARGIN_PX = 3;
const [AREA_PIXEL, LINE_FILLS] = [pixelOf("#56b4e9"), ["#0072b2", "#8fd0f7"]];
const AREA_ALPHAS = [0.4, 0.22];

interface Sample {
  time: number;
  value: number | null;
}

function samplesOf(picture: Picture, row: Row): Sample[] {
  const flat = picture.lanes.get(row.source)?.samples ?? [];
  return Array.from({ length: flat.length / 2 }, (_, i) => ({
    time: Number(flat[2 * i]),
    value: flat[2 * i + 1],
  }));
}

function extremes(samples: Sample[]): [least: number, most: number] | null {
  const values = samples.flatMap(({ value }) => value ?? []);
  return values.length
    ? [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))]
    : null;
}

/** The values in view. It reaches to zero, unless that would leave them under half of the height. */
function fittedRange(samples: Sample[]): [low: number, high: number] | null {
  const range = extremes(samples);
  if (!range) return null;
  const [low, high] = [Math.min(range[0], 0), Math.max(range[1], 0)];
  return range[0] < range[1] && range[1] - range[0] < (high - low) / 2 ? range : [low, high];
}

function withUnit(value: number, { unit }: Row): string {
  return `${amount(value)} ${unit ?? ""}`.trim();
}

/** The top's and the bottom's value, as short as still tells them apart. */
export function graphAxis(picture: Picture, row: Row): string[] {
  const [low, high] = fittedRange(samplesOf(picture, row)) ?? [];
  if (low === undefined || high === undefined) return [];
  if (row.unit === "bytes" && low >= 0 && bytes(low) !== bytes(high)) return [bytes(high), bytes(low)];
  return [low === high ? "" : withUnit(high, row), withUnit(low, row)];
}

/** A line over an area. A dip that is thinner than a pixel shows by the line alone. */
export function paintGraph(brush: Brush, row: Row, top: number, height: number): void {
  const samples = samplesOf(brush.picture, row);
  const [low, high] = fittedRange(samples) ?? [0, 0];
  if (!samples.length && brush.picture.lanes.has(row.source))
    brush.texts.push({ text: "no value in view", colour: brush.faint, x: brush.left + 6, y: top + height / 2 });
  const line = pixelOf(LINE_FILLS[Number(brush.isDark)]);
  const bottom = top + height;
  const y = (value: number): number =>
    bottom - MARGIN_PX - ((value - low) / (high - low || 1)) * (height - 2 * MARGIN_PX);
  const base = low > 0 ? bottom : high < 0 ? top : y(0);
  const end = Math.min(brush.x(brush.state.whole.to), brush.right);
  samples.forEach(({ time, value }, i) => {
    if (value === null) return;
    const before = (i ? samples[i - 1].value : null) ?? value;
    const left = Math.max(brush.x(time), brush.left - 2);
    const right = i + 1 < samples.length ? brush.x(samples[i + 1].time) : end;
    brush.pixels.fill(
      AREA_PIXEL,
      AREA_ALPHAS[Number(brush.isDark)],
      left,
      right,
      Math.min(y(value), base),
      Math.max(y(value), base),
    );
    brush.pixels.fill(line, 1, left, right, y(value), y(value) + 1);
    brush.pixels.fill(line, 1, left, left, y(Math.max(value, before)), y(Math.min(value, before)));
  });
}

/** Only a bin's last sample is sure to be in the picture, so this speaks of the whole bin under the pointer. */
export function graphTip(picture: Picture, row: Row, time: number): Child[] {
  const { from, to, bins } = picture.range;
  const width = (to - from) / bins;
  const start = from + Math.floor((time - from) / width) * width;
  const earlier = samplesOf(picture, row).filter((sample) => sample.time < start + width);
  const last = earlier.at(-1);
  if (!last) return [];
  const isCrowded = earlier.some((sample) => sample.time >= start && sample.time !== last.time);
  const [least, most] = (isCrowded && extremes(earlier.filter((sample) => sample.time >= start))) || [];
  return [
    make("h3", "", last.value === null ? "not a number" : withUnit(last.value, row)),
    facts([
      ["of", row.label.replace(/^× /, "")],
      ["since", `${whole(last.time)} ns`],
      [
        `greatest in these ${duration(width)}`,
        most === undefined || most === last.value ? null : withUnit(most, row),
      ],
      ["dips to", least === undefined || least >= Number(last.value) ? null : withUnit(least, row)],
    ]),
  ];
}
