// A mark has no width to hold its name, so that is written beside it, as far as the next span allows.
import { SPAN_FIELDS } from "../data/api";
import type { Brush } from "./paint_lanes";

const TEXT_MIN_PX = 24;
const CHARACTER_PX = 6.4;

export function paintMarkTexts(brush: Brush, spans: number[], y: number): void {
  for (let i = 0; i < spans.length; i += SPAN_FIELDS) {
    const x = brush.x(spans[i]) + 7;
    if (spans[i] !== spans[i + 1] || x < brush.left || brush.looks[spans[i + 2]].meaning !== "mark") continue;
    const next = i + SPAN_FIELDS < spans.length ? brush.x(spans[i + SPAN_FIELDS]) : Infinity;
    const width = Math.min(next, brush.right) - x - 5;
    if (width < TEXT_MIN_PX) continue;
    const [name, room] = [brush.picture.labels[spans[i + 3]], Math.floor(width / CHARACTER_PX)];
    const text = name.length > room ? `${name.slice(0, room - 1)}…` : name;
    brush.texts.push({ text, colour: spans[i + 4] ? brush.ink : brush.faint, x, y, width });
  }
}
