// The only arithmetic of a saved report: cutting stretches of time at the edges of a range, or of its bins. What the
// stretches are, and what they count towards, was decided in C. test/report.test.js holds the result to the server's.
import type { Range } from "../../state";
import { FULL_SHARE } from "../api";
import type { Stretch } from "./contents";

/** A stretch with no length is in a range that holds its instant. */
export function reaches([from, to]: Stretch, range: Range): boolean {
  return from < range.to && (to > range.from || from >= range.from);
}

export function lengthWithin([from, to]: Stretch, range: Range): number {
  return Math.max(Math.min(to, range.to) - Math.max(from, range.from), 0);
}

/** Equal bins over a range, with edges on whole nanoseconds, and how busy each is. */
export class Bins {
  readonly count: number;
  private readonly busyNs: (number | undefined)[]; // undefined until something touches the bin

  constructor(
    private readonly range: Range,
    wanted: number,
  ) {
    this.count = Math.min(wanted, range.to - range.from);
    this.busyNs = Array.from({ length: this.count }, () => undefined);
  }

  /** In two parts, as the plain product could pass 2^53. */
  private edge(bin: number): number {
    const length = this.range.to - this.range.from;
    const rest = length % this.count;
    return this.range.from + ((length - rest) / this.count) * bin + Math.ceil((rest * bin) / this.count);
  }

  binAt(time: number): number {
    const { from, to } = this.range;
    if (time < from) return 0;
    let bin = Math.floor(((time - from) / (to - from)) * this.count);
    while (this.edge(bin) > time) bin--;
    while (this.edge(bin + 1) <= time) bin++;
    return bin;
  }

  /** Calls `visit` with each bin that the stretch touches, and the time that it has there. */
  add(stretch: Stretch, visit?: (bin: number, ns: number) => void): void {
    if (!reaches(stretch, this.range)) return;
    const end = Math.min(stretch[1], this.range.to);
    let from = Math.max(stretch[0], this.range.from);
    let bin = this.binAt(from);
    do {
      const to = Math.min(end, this.edge(bin + 1));
      this.busyNs[bin] = (this.busyNs[bin] ?? 0) + to - from;
      visit?.(bin, to - from);
      bin++;
      from = to;
    } while (from < end);
  }

  /** At least 1 wherever there is anything. */
  shares(): number[] {
    return this.busyNs.map((ns, bin) =>
      ns === undefined ? 0 : Math.max(Math.floor((ns * FULL_SHARE) / (this.edge(bin + 1) - this.edge(bin))), 1),
    );
  }
}
