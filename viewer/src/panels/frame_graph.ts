// Each frame's time as a bar, with an axis. Where there are too many, a bar is the longest of its neighbours.
import type { Frame, Series } from "../data/frames";
import { activates, make } from "../dom";
import { duration, tickLabel } from "../format";

const BARS_MAX = 300;
/** Bars are cut at this many times the limit, so that one long hitch does not flatten the rest. */
const CEILING = 3;

export const lengthOf = (frame: Frame): number => frame.end_ns - frame.start_ns;

/** To a tenth of a millisecond, however late in the trace. */
export function startText(ns: number): string {
  return tickLabel(ns, 1e5, Math.max(ns, 1e6));
}

export function frameWords(frame: Frame): string {
  const missed = frame.missed_vblanks ? `${frame.missed_vblanks} missed` : "";
  const words = [duration(frame.duration_ns), missed, frame.message].filter(Boolean).join(", ");
  return `At ${startText(frame.start_ns)}: ${words}`;
}

export class FrameGraph {
  readonly element: HTMLElement;
  private readonly bars: HTMLElement[];
  private readonly step: number;

  constructor(series: Series, frames: Frame[], choose: (frame: Frame) => void) {
    const step = (this.step = Math.ceil(frames.length / BARS_MAX));
    const limit = series.late_after_ns;
    const ceilingNs = CEILING * Math.max(limit ?? 0, series.median_ns);
    const tallestNs = Math.max(Math.min(series.longest_ns, ceilingNs), limit ?? 0, 1);
    const heightOf = (ns: number): string => `${100 * Math.min(ns / tallestNs, 1)}%`;
    this.bars = Array.from({ length: Math.ceil(frames.length / step) }, (_, i) => {
      const some = frames.slice(i * step, (i + 1) * step);
      const frame = some.reduce((a, b) =>
        (Number(b.late) - Number(a.late) || lengthOf(b) - lengthOf(a)) > 0 ? b : a,
      );
      const fill = make("i", frame.late ? "late" : "");
      fill.style.height = `max(2px, ${heightOf(lengthOf(frame))})`;
      const bar = activates(make("span", "", fill), () => choose(frame));
      bar.title = bar.ariaLabel = frameWords(frame);
      bar.tabIndex = i ? -1 : 0;
      return bar;
    });
    const line = (ns: number, text: string, className: string): HTMLElement => {
      const element = make("div", className, make("b", "", text));
      element.style.bottom = heightOf(ns);
      return element;
    };
    const top = `${series.longest_ns > tallestNs ? "≥ " : ""}${duration(tallestNs)}`;
    this.element = make(
      "div",
      "frame-graph",
      make("div", "frame-bars", ...this.bars),
      (limit ?? 0) > tallestNs * (1 - 1 / CEILING) ? "" : line(tallestNs, top, "frame-tick"),
      line(0, "0", "frame-tick"),
      limit === null ? "" : line(limit, duration(limit), "frame-limit"),
    );
    this.element.classList.toggle("crowded", this.bars.length > BARS_MAX / 2);
  }

  /** By its place among the frames, or -1 for none. Tab stops at that bar alone. */
  mark(place: number): void {
    const chosen = Math.floor(place / this.step);
    this.bars.forEach((bar, i) => {
      bar.classList.toggle("chosen", i === chosen);
      bar.tabIndex = i === Math.max(chosen, 0) ? 0 : -1;
    });
  }
}
