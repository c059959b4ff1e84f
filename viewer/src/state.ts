// What the user is looking at. The URL holds it, so a link reopens it, and back and forward work.
import type { Path, Trace } from "./data/api";
import type { DrawnReplay } from "./data/findings";
import { isReport } from "./data/routes";
import type { Selection } from "./data/routes";
import { parseDuration } from "./format";

export interface Range {
  from: number;
  to: number;
}

const NARROWEST_NS = 1;
const FRAME_MARGIN_MIN_NS = 5;
const TEXTS = [
  "search",
  "regex",
  "kind",
  "least",
  "argument",
  "rows",
  "selected",
  "plots",
  "kept",
  "sql",
  "tab",
] as const;
/** In pixels, with what they are at first. A height of 0 leaves it to the style sheet. */
const SIZES = { top: 0, labels: 230, height: 0 };
/** The height of a panel that shows only its tabs. */
export const PANEL_AWAY = 1;
const SIZE_KEYS = Object.keys(SIZES) as (keyof typeof SIZES)[];
const CHOICE_PREFIX = "_";
const PATTERN_NAME_MAX = 400;
/** The choice that says that the view follows the end of a run. */
export const FOLLOWS = "follows";
const MARGIN_SHARE = 0.02;
const SETS = ["folded", "pinned", "hidden", "order"] as const;

/** As a regular expression that matches just this text. */
export function literal(text: string): string {
  return text.replace(/[.*+?^$(){|[\\]/g, "\\$&");
}

/** A regular expression for just this name, or for its beginning if it is too long for one. */
export function wholeName(name: string): string {
  const [line] = name.split("\n");
  const start = [...line].slice(0, PATTERN_NAME_MAX).join("");
  return `^${literal(start)}${start === name ? "$" : ""}`;
}

export class State {
  view: Range = { from: 0, to: 1 };
  measured: Range | null = null;
  lit: Range | null = null; // the evidence of a finding
  selected = "";
  search = "";
  regex = "";
  kind = "";
  least = "";
  argument = "";
  rows = "";
  plots = ""; // a line for each: an event's name, a tab, and one of its fields
  kept = ""; // the track at the far end of the last jump, which is held in sight like a pinned one
  sql = ""; // the query that was last run
  tab = "";
  top = SIZES.top; // how far the rows are scrolled
  labels = SIZES.labels; // the width of the rows' names
  height = SIZES.height; // of the panel
  path: Path | null = null; // the critical path, while it is drawn
  replay: DrawnReplay | null = null; // likewise a what-if
  order = new Set<string>(); // of the rows that the user has moved, and their neighbours
  folded = new Set<string>();
  pinned = new Set<string>();
  hidden = new Set<string>();
  choicesRead = 0; // how often the URL has brought other choices, after which the panels start afresh
  private choices = new Map<string, string>();
  onChange: () => void = () => undefined;

  /** The trace is replaced while a run is followed. */
  constructor(public trace: Trace) {}

  /** A panel's own setting, such as the order of a table, or "". */
  choice(key: string): string {
    return this.choices.get(CHOICE_PREFIX + key) ?? "";
  }

  choose(key: string, value: string): void {
    if (value) this.choices.set(CHOICE_PREFIX + key, value);
    else this.choices.delete(CHOICE_PREFIX + key);
    this.onChange();
  }

  get whole(): Range {
    return { from: this.trace.start_ns, to: Math.max(this.trace.end_ns, this.trace.start_ns + NARROWEST_NS) };
  }

  /** Of two runs that are compared, the one that the analyses are of. */
  get run(): "a" | "b" | undefined {
    if (!this.trace.is_comparison) return undefined;
    return this.choice("run") === "b" ? "b" : "a";
  }

  /** What findings and frames are of. A report has them for its whole range alone, and then says so. */
  get analysed(): { range: Range & { run?: "a" | "b" }; remark: string } {
    const { run, measured } = this;
    if (!measured || !isReport)
      return { range: { ...(measured ?? this.whole), ...(run && { run }) }, remark: "" };
    return {
      range: this.whole,
      remark: "These are of the whole report: it cannot give them for the marked range.",
    };
  }

  /** Keeps the width where it can, and stays within the trace and a margin after it. */
  setView(from: number, to: number): void {
    const width = this.allowedWidth(to - from);
    const start = Math.min(Math.max(from, this.whole.from), this.latest - width);
    this.view = { from: start, to: start + width };
    this.onChange();
  }

  private get latest(): number {
    const end = Math.max(this.whole.to, this.replay ? this.replay.end_ns - this.replay.saving_ns : 0);
    return end + Math.floor((end - this.whole.from) * MARGIN_SHARE);
  }

  get firstView(): Range {
    const { view_from_ns: from, view_to_ns: to } = this.trace;
    // The server leaves room before it.
    return { from, to: to + Math.floor((to - from) * MARGIN_SHARE) };
  }

  private allowedWidth(width: number): number {
    return Math.min(Math.max(width, NARROWEST_NS), this.latest - this.whole.from);
  }

  zoom(factor: number, around: number): void {
    const { from, to } = this.view;
    const width = this.allowedWidth((to - from) * factor);
    const start = around - ((around - from) / (to - from)) * width;
    this.setView(start, start + width);
  }

  pan(ns: number): void {
    this.setView(this.view.from + ns, this.view.to + ns);
  }

  frame(range: Range): void {
    const margin = Math.max((range.to - range.from) / 4, FRAME_MARGIN_MIN_NS);
    this.setView(range.from - margin, range.to + margin);
  }

  measure(one: number, other: number): void {
    const clamp = (ns: number): number => Math.min(Math.max(Math.round(ns), this.whole.from), this.whole.to);
    const from = clamp(Math.min(one, other));
    this.measured = { from, to: Math.max(clamp(Math.max(one, other)), from + 1) };
    this.onChange();
  }

  /** The other end stays if it lies on the proper side, and else starts afresh at the edge of the view. */
  markStart(time: number): void {
    this.measure(time, this.measured && this.measured.to > time ? this.measured.to : this.view.to);
  }

  markEnd(time: number): void {
    this.measure(this.measured && this.measured.from < time ? this.measured.from : this.view.from, time);
  }

  /** A range in whole nanoseconds, with the search and its filters. */
  query(range: Range): Selection {
    const name = this.regex ? this.search : literal(this.search);
    const least = parseDuration(this.least) || 0;
    return {
      from: Math.floor(range.from),
      to: Math.ceil(range.to),
      name,
      kind: this.kind,
      least,
      argument: this.argument,
    };
  }

  searchFor(name: string): void {
    Object.assign(this, { search: wholeName(name), regex: "1" }).onChange();
  }

  togglePlot(plot: string): void {
    const plots = new Set(this.plots.split("\n").filter(Boolean));
    toggle(plots, plot);
    this.plots = [...plots].join("\n");
    this.onChange();
  }

  toHash(): string {
    const fields = new URLSearchParams({ view: `${Math.round(this.view.from)}-${Math.round(this.view.to)}` });
    if (this.measured) fields.set("measured", `${this.measured.from}-${this.measured.to}`);
    if (this.lit) fields.set("lit", `${this.lit.from}-${this.lit.to}`);
    for (const key of TEXTS) if (this[key]) fields.set(key, this[key]);
    for (const key of SETS) if (this[key].size) fields.set(key, [...this[key]].join("_"));
    for (const key of SIZE_KEYS) if (this[key] !== SIZES[key]) fields.set(key, String(this[key]));
    for (const [key, value] of this.choices) fields.set(key, value);
    return `#${fields.toString()}`;
  }

  /** False if a range in it could not be read. */
  fromHash(hash: string): boolean {
    const fields = new URLSearchParams(hash.slice(1));
    const range = (key: string): Range | null => {
      const match = /^(\d{1,18})-(\d{1,18})$/.exec(fields.get(key) ?? "");
      return match && Number(match[1]) < Number(match[2])
        ? { from: Number(match[1]), to: Number(match[2]) }
        : null;
    };
    for (const key of TEXTS) this[key] = fields.get(key) ?? "";
    for (const key of SETS) this[key] = new Set(fields.get(key)?.split("_"));
    for (const key of SIZE_KEYS) this[key] = Number(/^\d{1,8}$/.exec(fields.get(key) ?? "")?.[0] ?? SIZES[key]);
    const choices = [...fields].filter(([key]) => key.startsWith(CHOICE_PREFIX));
    if (JSON.stringify(choices) !== JSON.stringify([...this.choices])) this.choicesRead++;
    this.choices = new Map(choices);
    this.measured = range("measured");
    this.lit = range("lit");
    const view = range("view") ?? this.firstView;
    this.setView(view.from, view.to);
    return ["view", "measured"].every((key) => !fields.has(key) || range(key));
  }
}

export function toggle(set: Set<string>, key: string): void {
  if (!set.delete(key)) set.add(key);
}

/** Scrolling, resizing, choosing a tab and following a run change the URL, but are no step for Back to undo. */
export function isSameStep(oneHash: string, otherHash: string): boolean {
  const [one, other] = [oneHash, otherHash].map((hash) => {
    const fields = new URLSearchParams(hash.slice(1));
    for (const key of [...SIZE_KEYS, "tab"]) fields.delete(key);
    if (fields.has(CHOICE_PREFIX + FOLLOWS)) fields.delete("view");
    return fields.toString();
  });
  return one === other;
}
