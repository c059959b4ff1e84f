// Draws a tree of frames from the top down, each as wide as its time. One frame fills the width, under its callers.
import type { Flame } from "../data/analyses";
import { make } from "../dom";
import { duration, percent, shortName } from "../format";
import { pathKey } from "./analysis";

const ROW_PX = 17;
const NARROWEST_SHARE = 0.0015;
const NAMED_SHARE = 0.015;
const SHADES = 4;
/** A run of frames that only pass their time on is drawn as its first and its last, if it is this long. */
const LONG_RUN = 4;
const PASSED_ON_SHARE = 0.99;

export interface Frame {
  key: string; // of its path; empty for the root
  name: string;
  totalNs: number;
  ownNs: number;
  span: string | null;
  fromNs: number;
  lengthNs: number;
  parent: Frame | null;
  children: Frame[]; // the widest first
}

/** The first is a root above all others. Keys differ by weight, so that another weight opens whole. */
export function framesOf({ total_ns, names, frames }: Flame, weight: string): Frame[] {
  const nowhere = { span: null, fromNs: 0, lengthNs: 0 };
  const all: Frame[] = [
    { key: "", name: "all", totalNs: total_ns, ownNs: 0, ...nowhere, parent: null, children: [] },
  ];
  for (const [above, number, totalNs, ownNs, span, fromNs, lengthNs] of frames) {
    const [parent, name] = [all[(above ?? -1) + 1], names[number]];
    const key = pathKey(parent.key || weight, name);
    const frame = { key, name, totalNs, ownNs, span, fromNs, lengthNs, parent, children: [] };
    parent.children.push(frame);
    all.push(frame);
  }
  return all;
}

/** From the root to the frame itself. */
export function pathOf(frame: Frame): Frame[] {
  const path = [];
  for (let each: Frame | null = frame; each; each = each.parent) path.push(each);
  return path.reverse();
}

/** The frames that pass nearly all their time on, down to one that divides it. None if no such frame follows. */
function runFrom(first: Frame): Frame[] {
  const run = [first];
  for (let next; (next = run[run.length - 1].children.at(0)); run.push(next))
    if (next.totalNs < PASSED_ON_SHARE * first.totalNs) return run;
  return [];
}

/** Python's "models/gpt.py(88): forward" is "forward gpt.py:88", as a bar shows only the start of it. */
function labelOf({ name }: Frame): string {
  return shortName(name).replace(/^(?:.*\/)?([^/]+)\((\d+)\): (.+)$/, "$3 $1:$2");
}

export interface FlameOptions {
  /** Whether the frames without children are the GPU's work. */
  endsOnGpu: boolean;
  /** Whether long runs are shortened. */
  isBrief: boolean;
  onChoose(frame: Frame): void;
}

export class FlameGraph {
  readonly element = make("div", "flame");
  private readonly canvas = Object.assign(make("div", "frames"), { role: "tree", ariaLabel: "Flame graph" });
  private readonly scroller = make("div", "scrolls", this.canvas);
  private readonly caption = make("p", "flame-caption");
  private readonly bars = new Map<Frame, HTMLElement>();
  private rows: Frame[][] = [];

  constructor(
    private readonly root: Frame,
    private opened: Frame,
    private readonly options: FlameOptions,
  ) {
    this.element.append(this.scroller, this.caption);
    this.canvas.onpointerleave = () => this.describe(this.opened);
    this.draw();
    requestAnimationFrame(() => this.scrollToOpened());
  }

  /** One of its callers stays in sight, as the way back. */
  private scrollToOpened(): void {
    this.scroller.scrollTop = (pathOf(this.opened).length - 2) * ROW_PX;
  }

  private words({ totalNs, ownNs, children }: Frame): string {
    const own = children.length && ownNs ? `, ${duration(ownNs)} of it its own` : "";
    return `${duration(totalNs)} (${percent(totalNs, this.root.totalNs)})${own}`;
  }

  private describe(frame: Frame): void {
    if (frame === this.root)
      this.caption.textContent = "A click or Enter opens a frame, and shows it on the timeline.";
    else this.caption.replaceChildren(make("b", "", this.words(frame)), " ", frame.name);
  }

  private draw(): void {
    const path = pathOf(this.opened);
    this.bars.clear();
    this.rows = [];
    path.slice(0, -1).forEach((frame, depth) => this.addBar(frame, depth, 0, 1).classList.add("caller"));
    const waiting = [{ frame: this.opened, depth: path.length - 1, left: 0 }];
    // The list grows as it is walked, a row at a time.
    for (const { frame, depth, left } of waiting) {
      const bar = this.addBar(frame, depth, left, frame.totalNs / this.opened.totalNs);
      const run = this.options.isBrief && (frame !== this.opened || !frame.parent) ? runFrom(frame) : [];
      if (run.length >= LONG_RUN) {
        bar.append(make("span", "", `and ${run.length - 2} more frames…`));
        waiting.push({ frame: run[run.length - 1], depth: depth + 1, left });
        continue;
      }
      let edge = left;
      for (const child of frame.children) {
        const width = child.totalNs / this.opened.totalNs;
        if (width < NARROWEST_SHARE) break;
        waiting.push({ frame: child, depth: depth + 1, left: edge });
        edge += width;
      }
    }
    this.canvas.style.height = `${this.rows.length * ROW_PX}px`;
    this.canvas.replaceChildren(...this.bars.values());
    this.bars.get(this.opened)?.setAttribute("tabindex", "0");
    this.describe(this.opened);
  }

  private addBar(frame: Frame, depth: number, left: number, width: number): HTMLElement {
    const isOurs = frame.name.startsWith("(") || pathOf(frame).length <= 3; // all, a process, a thread
    const isOnGpu = this.options.endsOnGpu && frame.ownNs === frame.totalNs;
    const shade = parseInt(pathKey("", frame.name), 36) % SHADES;
    const bar = make("div", isOnGpu ? "on-gpu" : isOurs ? "plain" : "");
    if (width >= NAMED_SHARE) bar.append(labelOf(frame), make("span", "", duration(frame.totalNs)));
    Object.assign(bar.style, { top: `${depth * ROW_PX}px`, left: `${100 * left}%`, width: `${100 * width}%` });
    bar.style.setProperty("--shade", String(shade));
    Object.assign(bar, { role: "treeitem", tabIndex: -1, ariaLevel: depth + 1 });
    bar.ariaLabel = `${frame.name}: ${this.words(frame)}`;
    bar.onpointerenter = bar.onfocus = () => this.describe(frame);
    bar.onclick = () => this.open(frame);
    bar.onkeydown = (event) => this.onKey(event, frame, depth);
    this.bars.set(frame, bar);
    (this.rows[depth] ??= []).push(frame);
    return bar;
  }

  private open(frame: Frame): void {
    this.opened = frame;
    this.draw();
    this.scrollToOpened();
    this.bars.get(frame)?.focus();
    this.options.onChoose(frame);
  }

  private onKey(event: KeyboardEvent, frame: Frame, depth: number): void {
    const row = this.rows[depth];
    const targets: Record<string, Frame | null | undefined> = {
      ArrowUp: pathOf(frame)
        .slice(0, -1)
        .reverse()
        .find((caller) => this.bars.has(caller)),
      ArrowDown: this.rows.at(depth + 1)?.find((below) => pathOf(below).includes(frame)),
      ArrowLeft: row[row.indexOf(frame) - 1],
      ArrowRight: row[row.indexOf(frame) + 1],
      Home: this.root,
    };
    const target = targets[event.key];
    if (event.altKey || (event.key !== "Enter" && !(event.key in targets))) return;
    event.preventDefault();
    if (event.key === "Enter") this.open(frame);
    else if (target) this.bars.get(target)?.focus();
  }
}
